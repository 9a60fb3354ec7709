"""Tf-idf of words, from plain arrays."""

import re
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from .._design import Array

_WORD = re.compile(r"(?u)\b\w\w+\b")


class Vocabulary(TypedDict):
    """Each word's column, and each column's inverse document frequency."""

    places: dict[str, int]
    idf: Array


def vocabulary_of(vectorizer: Any) -> Vocabulary:
    """Of scikit-learn's fitted `TfidfVectorizer`, with `sublinear_tf`."""
    places = {str(word): int(place) for word, place in vectorizer.vocabulary_.items()}
    return {"places": places, "idf": np.array(vectorizer.idf_, np.float32)}


def tf_idf(vocabulary: Vocabulary, documents: list[str]) -> sparse.csr_matrix:
    """As that vectorizer's `transform`, to the last digit, on which a tree may have split."""
    place_of, columns, ends = vocabulary["places"], list[int](), [0]
    for document in documents:
        columns += [place_of[word] for word in _WORD.findall(document.lower()) if word in place_of]
        ends.append(len(columns))
    counts = np.ones(len(columns), np.float32), np.array(columns, np.int32), ends
    words = sparse.csr_matrix(counts, (len(documents), len(place_of)))
    words.sum_duplicates()
    words.data = (np.log(words.data) + 1) * vocabulary["idf"][words.indices]
    rows = np.repeat(np.arange(len(documents)), np.diff(words.indptr))
    words.data /= np.sqrt(np.bincount(rows, np.square(words.data)))[rows]
    return words
