"""Tf-idf of words with their pairs, and of character n-grams, for all the texts at once.

A term is known by its hash. Fitted models store those, so the value for a term must never change.
"""

import sys
from collections.abc import Iterator
from functools import cache
from typing import TypedDict

import numpy as np
from scipy import sparse

from .._design import Array
from .key_index import KeyIndex

_BASE, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_SHORTEST, _LONGEST = 2, 5  # characters of an n-gram
_LETTERS_AT_ONCE = 2**16
_LETTERS_LEARNED, _MOST_TERMS = 3_000_000, 150_000
_TABULATED = 0x3000  # code points, up to the first of the East Asian scripts


class Terms(TypedDict):
    """Of one `kind`: the terms' sorted hashes, and their inverse document frequencies."""

    kind: str
    keys: Array
    idf: Array


def _letters(documents: list[str]) -> tuple[Array, Array]:
    """The code points of all of them, each between spaces, and the document that each is in."""
    spaced = [f" {' '.join(document.lower().split())} " for document in documents]
    text = "".join(spaced).encode(f"utf-32-{sys.byteorder[0]}e", "surrogatepass")
    lengths = np.fromiter(map(len, spaced), np.intp, len(spaced))
    return np.frombuffer(text, np.uint32), np.repeat(np.arange(len(spaced)), lengths)


def _character_ngrams(letters: Array, owners: Array) -> tuple[Array, Array]:
    """They may span words, but not documents."""
    hashes, found = letters.astype(np.uint64), []
    for length in range(2, _LONGEST + 1):
        hashes = hashes[:-1] * _BASE + letters[length - 1 :]
        if length >= _SHORTEST:
            is_whole = owners[: len(hashes)] == owners[length - 1 :]
            found.append((hashes[is_whole], owners[length - 1 :][is_whole]))
    return np.concatenate([h for h, _ in found]), np.concatenate([o for _, o in found])


@cache
def _is_tabulated_letter() -> Array:
    return np.array([chr(point).isalnum() for point in range(_TABULATED)] + [True])


def _words_and_pairs(letters: Array, owners: Array) -> tuple[Array, Array]:
    """A word is a run of letters and digits. Any other sign is a word of its own."""
    is_letter = _is_tabulated_letter().take(letters, mode="clip")
    kept = np.flatnonzero(letters != ord(" "))
    is_first = ~(is_letter[kept] & is_letter[kept - 1])
    if not len(firsts := np.flatnonzero(is_first)):
        return np.empty(0, np.uint64), firsts
    depths = np.arange(len(kept)) - firsts[np.cumsum(is_first) - 1]
    powers = np.cumprod(np.full(depths.max() + 1, _BASE))
    words, owners = np.add.reduceat(letters[kept] * powers[depths], firsts), owners[kept[firsts]]
    is_pair = owners[1:] == owners[:-1]
    pairs = (words[:-1] * _MIXER + words[1:])[is_pair]
    return np.concatenate([words, pairs]), np.concatenate([owners, owners[1:][is_pair]])


KINDS = {"words": _words_and_pairs, "characters": _character_ngrams}


def _counted(kind: str, documents: list[str]) -> Iterator[tuple[Array, Array, Array]]:
    """For some documents at a time: each one's number of distinct terms, their keys and counts."""
    ends = np.cumsum(np.fromiter(map(len, documents), np.intp, len(documents)) + 2)
    cuts = np.flatnonzero(np.diff(ends // _LETTERS_AT_ONCE)) + 1
    for first, last in zip([0, *cuts], [*cuts, len(documents)], strict=True):
        hashes, owners = KINDS[kind](*_letters(documents[first:last]))
        keys = (hashes ^ (hashes >> 32)) * _MIXER >> 32
        entries, counts = np.unique(owners.view(np.uint64) << 32 | keys, return_counts=True)
        sizes = np.bincount((entries >> 32).view(np.intp), minlength=last - first)
        yield sizes, entries.astype(np.uint32), counts


def learn_terms(kind: str, documents: list[str]) -> tuple[Terms, sparse.csr_matrix]:
    """The commonest of the terms that are in two of the documents, and the documents' tf-idf."""
    parts = list(_counted(kind, documents))
    some = parts[:: len(parts) * _LETTERS_AT_ONCE // _LETTERS_LEARNED + 1]
    keys, counts = np.unique(np.concatenate([keys for _, keys, _ in some]), return_counts=True)
    least = np.partition(counts, -_MOST_TERMS)[-_MOST_TERMS] if len(keys) > _MOST_TERMS else 1
    n_documents = sum(len(sizes) for sizes, *_ in some)
    idf = np.log((1 + n_documents) / (1 + counts[counts > least])) + 1
    terms = Terms(kind=kind, keys=keys[counts > least], idf=idf.astype(np.float16))
    weigher = TermWeigher(terms)
    return terms, sparse.vstack([weigher.weighed(*part) for part in parts], "csr")


class TermWeigher:
    """A count is logged and multiplied by the idf. Each document then has a length of 1."""

    def __init__(self, terms: Terms) -> None:
        self._kind, self._index = terms["kind"], KeyIndex(terms["keys"])
        self._idf = terms["idf"].astype(np.float32)

    def products(self, documents: list[str], slopes: Array) -> Array:
        """Their tf-idf, which is never formed whole, times the slopes."""
        return np.vstack([self.weighed(*part) @ slopes for part in _counted(self._kind, documents)])

    def weighed(self, sizes: Array, keys: Array, counts: Array) -> sparse.csr_matrix:
        places = self._index.places(keys)
        known = np.flatnonzero(places < len(self._idf))
        rows, places = np.repeat(np.arange(len(sizes)), sizes)[known], places[known]
        values = (1 + np.log(counts[known].astype(np.float32))) * self._idf.take(places)
        values /= np.sqrt(np.bincount(rows, np.square(values))).astype(np.float32)[rows]
        ends = known.searchsorted(np.append(0, np.cumsum(sizes)))
        return sparse.csr_matrix((values, places, ends), (len(sizes), len(self._idf)))
