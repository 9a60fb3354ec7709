"""Rows of the matrix as fields and bags."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypedDict

import numpy as np
from scipy import sparse

from .._design import Array
from .._table.schema import N_LEVEL_HASHES, MatrixLayout
from .slots import N_HASHES, mixed
from .words import word_bags

_COARSE_BINS, _FINE_BINS = 16, 512
_REPEATED_SHARE = 0.1  # of all the rows: whole numbers that repeat in so many may be codes


class Fields(TypedDict):
    """Field 0 is constant. Then come the `exact` columns, and then the `binned` ones.

    A column may have several fields. `edges` has a row for each binned one, filled up with
    infinity, of which the first `n_edges` count. `sizes` are rough counts of all fields' values.
    The entries of a sparse matrix are multiplied by `scales`: one for each column, or one for all.
    """

    exact: Array
    binned: Array
    edges: Array
    n_edges: Array
    sizes: Array
    scales: Array | None


@dataclass(frozen=True)
class Batch:
    values: Array  # a column for each field
    bags: sparse.csr_array

    def take(self, rows: Array) -> "Batch":
        bags = self.bags[rows] if self.bags.nnz else _no_bags(len(rows))
        return Batch(self.values.take(rows, axis=0), bags)

    @classmethod
    def stacked(cls, parts: list[Self]) -> Self:
        bags = sparse.vstack([part.bags for part in parts], "csr")
        return cls(np.concatenate([part.values for part in parts]), bags)


def _no_bags(n_rows: int) -> sparse.csr_array:
    return sparse.csr_array((n_rows, N_HASHES), dtype=np.float32)


#: Writes the bins of the `binned` columns of X into the last columns of its last argument.
Binner = Callable[[Array, Array, Array, Array, Array], None]


def learn_fields(X: Any, layout: MatrixLayout, numbers: list[int], n_rows: int) -> Fields:
    """From a sample of `n_rows`. `numbers` are the columns of numbers to use."""
    share, sizes, binned, edges = X.shape[0] / n_rows, [], [], []
    exact = {column: _n_values(X[:, column], share) for column in layout.categories}
    for column in numbers:
        known = np.sort(X[:, column][~np.isnan(X[:, column])].astype(np.float64))
        n_distinct = np.count_nonzero(np.diff(known)) + 1
        if n_distinct == 1 and len(known) in (0, len(X)):
            continue
        recur = len(known) - n_distinct > _REPEATED_SHARE * share * len(known)
        if column in layout.whole and recur and n_distinct > _FINE_BINS:
            exact[column] = _n_values(known, share)
        for count in (_FINE_BINS, _COARSE_BINS)[: 1 + (n_distinct > 2 * _COARSE_BINS)]:
            binned.append(column)
            edges.append(_edges(known, count))
            sizes.append(len(edges[-1]) + 2)
    padded = np.full((len(edges), _FINE_BINS), np.inf)
    for row, own in zip(padded, edges, strict=True):
        row[: len(own)] = own
    return {
        "exact": np.array(list(exact), np.intp),
        "binned": np.array(binned, np.intp),
        "edges": padded,
        "n_edges": np.array([len(own) for own in edges], np.intp),
        "sizes": np.array([1, *exact.values(), *sizes], np.float64),
        "scales": _scales(X) if sparse.issparse(X) else None,
    }


def _n_values(sample: Array, share: float) -> float:
    """In all the rows, by Charikar, Chaudhuri, Motwani and Narasayya's estimator."""
    counts = np.unique(sample, return_counts=True)[1]
    return float(np.where(counts == 1, share**-0.5, 1).sum())


def _edges(known: Array, n_bins: int) -> Array:
    """Halfway between values, so that rounding in a file moves no value to another bin."""
    distinct = known[np.append(True, np.diff(known) > 0)]
    halfway = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= n_bins:
        return halfway
    places = np.searchsorted(distinct, known[np.arange(1, n_bins) * len(known) // n_bins])
    return halfway[np.unique(np.maximum(places - 1, 0))]


def _scales(X: Any) -> Array:
    """One over each column's largest size. A column that the sample lacks gets the usual one."""
    sizes = np.zeros(X.shape[1])
    np.maximum.at(sizes, X.indices, np.fmax(np.abs(X.data), 0.0, dtype=np.float64))
    usual = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    scales = (1 / np.maximum(np.where(sizes > 0, sizes, usual), 1e-30)).astype(np.float32)
    return scales if np.ptp(scales) else scales[:1]


def _bin_by_searching(X: Array, columns: Array, edges: Array, n_edges: Array, out: Array) -> None:
    for place, column in enumerate(columns.tolist()):
        bins = np.searchsorted(edges[place, : n_edges[place]], X[:, column])
        out[:, place - len(columns)] = np.where(np.isnan(X[:, column]), 0, bins + 1)


def as_batch(
    fields: Fields, X: Any, layout: MatrixLayout, binner: Binner = _bin_by_searching
) -> Batch:
    n_rows, exact = X.shape[0], fields["exact"]
    values = np.zeros((n_rows, len(fields["sizes"])), np.uint32)
    if (scales := fields["scales"]) is not None:
        X = sparse.csr_array(X)
        if not (X.has_canonical_format and X.data.all()):  # an entry counts as a term that is seen
            X = X.copy()
            X.sum_duplicates()
            X.eliminate_zeros()
        sizes = X.data * (scales if len(scales) == 1 else scales.take(X.indices))
        sizes = sizes.clip(-2, 2, out=sizes).astype(np.float32, copy=False)
        sizes[np.isnan(sizes)] = 0
        return Batch(values, sparse.csr_array((sizes, X.indices, X.indptr), (n_rows, N_HASHES)))
    X = X.toarray() if sparse.issparse(X) else X
    for place, column in enumerate(exact.tolist(), 1):
        own = X[:, column]
        if column not in layout.categories:  # adding 0 turns -0 into 0, and NaN has many forms
            values[:, place] = mixed(np.fmax(own + np.float64(0), -np.inf).view(np.uint64))
        elif own[0] % 1:
            values[:, place] = (own * N_LEVEL_HASHES).astype(np.int64) & (N_LEVEL_HASHES - 1)
        else:
            values[:, place] = own
    binner(X, fields["binned"], fields["edges"], fields["n_edges"], values)
    bags = []
    for column, texts in layout.texts.items():
        used, places = np.unique(X[:, column].astype(np.intp), return_inverse=True)
        bags.append(word_bags([texts[code] for code in used.tolist()], salt=column << 48)[places])
    return Batch(values, _side_by_side(bags, n_rows))


def _side_by_side(bags: list[sparse.csr_array], n_rows: int) -> sparse.csr_array:
    """Without sorting the entries, as adding the matrices would."""
    if len(bags) < 2:
        return bags[0] if bags else _no_bags(n_rows)
    rows = sparse.vstack(bags, "csr")[np.arange(len(bags) * n_rows).reshape(-1, n_rows).T.ravel()]
    return sparse.csr_array(
        (rows.data, rows.indices, rows.indptr[:: len(bags)]), (n_rows, N_HASHES)
    )
