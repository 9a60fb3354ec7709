"""A fold's encodings of the matrix. Each is learned from that fold's training rows alone.

The table comes first: it drops constant columns, finds codes, numbers the levels by how common they
are, and reduces text to a few coordinates. A view then suits the table to one kind of model. Their
states are plain containers and arrays, so a stored model names no class.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._design import Array, spans
from .basis import in_basis, learn_basis
from .codes import code_places, code_slots, find_codes
from .constructed import Constructor
from .schema import MatrixLayout
from .screening import most_telling
from .tfidf import tf_idf, vocabulary_of

State = dict[str, Any]

MOST_LEVELS = 4000  # among which a tree can split. Rarer ones still have their target encoding
# A word has so little variance that the penalty which suits a scaled column would erase it.
WORD_SCALE = 4
_MOST_SPARSE_COLUMNS = 10_000  # for trees, whose time grows with the columns however empty they are
_MOST_WORDS, _TEXT_COORDINATES, _TEXT_ROWS = 10_000, 16, 10_000
PRIOR_ROWS, FOLDS, _MOST_ENCODED_CLASSES = 10.0, 5, 8  # of the target encoding
_MEDIAN_ENTRIES = 200_000


@dataclass(frozen=True)
class Table:
    """The last `n_categories` columns of `values` are codes, with NaN for a rare or unseen level.

    `words` is the tf-idf matrix of all the text, if there is any. For each column of text,
    `documents` has the distinct texts and each row's place among them.
    """

    values: Any
    n_categories: int
    words: Any = None
    documents: Sequence[tuple[list[str], Array]] = ()

    @property
    def categories(self) -> list[int]:
        return list(range(self.values.shape[1] - self.n_categories, self.values.shape[1]))


def _informative(X: Array, columns: list[int]) -> list[int]:
    """The columns that vary, and do not repeat an earlier one."""
    first: dict[int, int] = {}
    for span in spans(0, len(columns), 2**20 // len(X) + 1):
        block = np.ascontiguousarray(X[:, columns[span]].T)
        block[np.isnan(block)] = np.inf
        for place in np.flatnonzero((block != block[:, :1]).any(axis=1)).tolist():
            first.setdefault(hash(block[place].tobytes()), columns[span.start + place])
    return list(first.values())


def _typical(X: Array, columns: list[int]) -> Array:
    """The median of each column in which no value is missing, and NaN for any other."""
    some = X[:: len(X) // max(_MEDIAN_ENTRIES // (len(columns) + 1), 200) + 1][:, columns]
    return np.where(np.isnan(X.max(axis=0)[columns]), np.nan, np.median(some, axis=0))


def _by_frequency(codes: Array) -> Array:
    """Each code's new number. The last entry is for any code beyond those seen."""
    counts = np.append(np.bincount(codes.astype(np.intp)), 0)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
    numbers = np.full(len(counts), np.nan)
    numbers[order] = np.arange(len(order))
    return numbers


def _learn_text(texts: list[str], codes: Array) -> tuple[Any, Any] | None:
    # These would slow the start of a process that only predicts.
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    documents = [texts[code] for code in codes[:: len(codes) // _TEXT_ROWS + 1].astype(np.intp)]
    vectorizer = TfidfVectorizer(
        min_df=2, max_features=_MOST_WORDS, sublinear_tf=True, dtype=np.float32
    )
    try:
        words = vectorizer.fit_transform(documents)
    except ValueError:  # no word occurs twice
        return None
    if min(words.shape) < 2:
        return None
    reducer = TruncatedSVD(min(_TEXT_COORDINATES, *words.shape), n_iter=2, random_state=0)
    # The share of variance divides by 0 if all texts have the same words.
    with np.errstate(invalid="ignore", divide="ignore"):
        return vocabulary_of(vectorizer), reducer.fit(words).components_.T


def learn_table(X: Any, layout: MatrixLayout, targets: Array, most_numbers: int) -> State:
    """`targets` are from `codes.as_targets`.

    They decide which whole numbers are codes, and which columns of numbers are kept if there are
    more than `most_numbers`.
    """
    if sparse.issparse(X):
        return {}
    codes = find_codes(X, layout, targets)
    others = {*layout.categories, *layout.texts, *(j for j in codes if codes[j].is_only_code)}
    numbers = [j for j in range(X.shape[1]) if j not in others]
    numbers = _informative(X, most_telling(X, numbers, targets, most_numbers))
    levels = {j: X[:, j] for j in _informative(X, list(layout.categories))}
    levels |= {j: code_places(X[:, j], codes[j].values) for j in codes}
    texts = {j: _learn_text(listed, X[:, j]) for j, listed in layout.texts.items()}
    return {
        "numbers": numbers,
        "typical": _typical(X, numbers),
        "codes": {j: codes[j].values for j in codes},
        "levels": {j: _by_frequency(found) for j, found in levels.items()},
        "texts": {j: learned for j, learned in texts.items() if learned},
    }


def make_table(state: State, X: Any, layout: MatrixLayout) -> Table:
    if not state:
        return Table(sparse.csr_matrix(X), 0)
    X = X.toarray() if sparse.issparse(X) else X
    parts, words, documents = [X.take(state["numbers"], axis=1)], [], {}
    for column, listed in layout.texts.items():
        used, places = np.unique(X[:, column].astype(np.intp), return_inverse=True)
        documents[column] = [listed[code] for code in used.tolist()], places
    np.copyto(parts[0], state["typical"], where=np.isnan(parts[0]))
    for column, (vocabulary, directions) in state["texts"].items():
        distinct, places = documents[column]
        words.append(tf_idf(vocabulary, distinct)[places])
        parts.append(words[-1] @ directions)
    for column, numbers in state["levels"].items():
        codes = X[:, column]
        codes = code_places(codes, state["codes"][column]) if column in state["codes"] else codes
        parts.append(numbers.take(codes.astype(np.intp), mode="clip")[:, None])
    values = np.hstack(parts) if len(parts) > 1 else parts[0]
    if not values.shape[1]:  # a model can then only learn a constant
        values = np.zeros((len(values), 1))
    joined = sparse.hstack(words, "csr") if words else None
    return Table(values, len(state["levels"]), joined, list(documents.values()))


def _codes(table: Table, column: int) -> Array:
    """With 0 for a rare or unseen level."""
    return code_slots(table.values[:, column])


def _for_trees(table: Table) -> Any:
    """The values, with NaN for all but the commonest levels."""
    if not table.n_categories or not (table.values[:, -table.n_categories :] >= MOST_LEVELS).any():
        return table.values
    values = table.values.copy()
    (codes := values[:, -table.n_categories :])[codes >= MOST_LEVELS] = np.nan
    return values


def _level_means(codes: Array, Y: Array, weights: Array, size: int) -> Array:
    sums = np.column_stack([np.bincount(codes, weights * y, size) for y in Y.T])
    return sums / (np.bincount(codes, weights, size) + PRIOR_ROWS)[:, None]


def centred_targets(Y: Array, weights: Array) -> Array:
    """The columns that vary most come first."""
    Y = Y - np.average(Y, axis=0, weights=weights)
    return Y[:, np.argsort(-Y.var(axis=0), kind="stable")]


def dealt_folds(units: Array) -> Array:
    """For cross-fitting. Rows of one unit share a fold."""
    return np.random.default_rng(0).integers(FOLDS, size=units.max() + 1)[units]


def _target_encoded(table: Table, Y: Array, weights: Array, units: Array) -> tuple[State, Any]:
    """A training row gets the means of the other folds."""
    Y, folds = centred_targets(Y, weights)[:, :_MOST_ENCODED_CLASSES], dealt_folds(units)
    weights = weights / weights.mean()
    means, parts = [], [_for_trees(table)]
    for column in table.categories:
        size = (codes := _codes(table, column)).max() + 1
        means.append(_level_means(codes, Y, weights, size))
        apart = [_level_means(codes, Y, weights * (folds != f), size) for f in range(FOLDS)]
        parts.append(np.array(apart)[folds, codes])
    return {"means": means}, np.hstack(parts)


def learn_view(
    view: str, table: Table, Y: Array, weights: Array, units: Array
) -> tuple[State, Any]:
    """The view's state, and the training rows in it. Y has the target, or class indicators.

    "codes" is the table itself, and "frame" is the same with pandas's categories. "target" adds
    each level's mean target. "plain" has indicators for levels, and none missing. "splines" adds a
    basis of hat functions for each number, and every word. "texts" is that without the words.
    """
    if view == "target" and table.n_categories:
        return _target_encoded(table, Y, weights, units)
    state: State = {}
    if sparse.issparse(table.values) and table.values.shape[1] > _MOST_SPARSE_COLUMNS:
        counts = np.bincount(table.values.indices, minlength=table.values.shape[1])
        n_kept = _MOST_SPARSE_COLUMNS if view in ("codes", "target") else np.count_nonzero(counts)
        state["columns"] = np.sort(np.argsort(-counts, kind="stable")[: max(n_kept, 1)])
        table = Table(table.values[:, state["columns"]], 0)
    if view in ("plain", "splines", "texts"):
        has_splines = view != "plain"
        basis, rows = learn_basis(_for_trees(table), table.n_categories, has_splines=has_splines)
        if view == "splines" and table.words is not None:
            rows = sparse.hstack([sparse.csr_matrix(rows), WORD_SCALE * table.words], "csr")
        return state | {"basis": basis}, rows
    if view == "frame" and table.n_categories:
        frame = pd.DataFrame(table.values)
        return state, frame.astype(dict.fromkeys(table.categories, "category"))
    return state, _viewed(view, {}, table)


def viewer(view: str, state: State) -> Callable[[Table], Any]:
    """What gives a table's rows to predict for.

    "frame" gives an array. "splines" gives the values and the words, and "texts" the values and the
    documents. Any "constructed" features of the state follow the view's other columns.
    """
    plain = partial(_viewed, view, state)
    if "constructed" not in state:
        return plain
    constructor = Constructor(state["constructed"])
    return lambda table: np.hstack([plain(table), constructor(table.values)])


def _viewed(view: str, state: State, table: Table) -> Any:
    if "columns" in state:
        table = Table(table.values[:, state["columns"]], 0)
    if view == "splines":
        return _for_trees(table), table.words
    if view == "texts":
        return _for_trees(table), table.documents
    if view == "plain":
        return in_basis(state["basis"], _for_trees(table))
    if "means" in state:
        pairs = zip(state["means"], table.categories, strict=True)
        encoded = (means[_codes(table, column)] for means, column in pairs)
        return np.hstack([_for_trees(table), *encoded])
    return table.values if view == "frame" else _for_trees(table)
