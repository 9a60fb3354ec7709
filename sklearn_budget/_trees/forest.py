"""A forest as a few flat arrays.

scikit-learn stores 64 bytes and a value for every class at every node, so a forest of 26 classes
takes ten times the room that it does here, where a leaf lists only the classes that it holds.
"""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array, map_ranges, spans
from .compiler import compiled_kernels

#: Nodes are numbered through all the trees. "roots" has each tree's first. For each node, "columns"
#: and "thresholds" give its test, "children" the next node if that passes and if it fails, and
#: "values" a row that is empty unless the node is a leaf. A leaf is its own child. The columns are
#: those of `_with_missing_at_both_ends`. "units" are the arguments of `as_single`, and "floor" is
#: added to the mean of the trees' values.
Forest = dict[str, Any]

LARGEST = np.finfo(np.float32).max
_WALKERS = 2**15  # pairs of a row and a tree that descend together, so that they stay in the cache
_TILE_ENTRIES = 2**16
_DEPTH = 3  # of a tree, over a booster's
_LEVEL_SECONDS = 4e-9  # for each doubling of a tree, on the machine of benchmarks/serving.py
_STRIDE = 3  # levels between looks at which of them have reached a leaf


def as_single(X: Any, centres: Any, scales: Any) -> Any:
    """X as the trees are fitted on it. In a sparse matrix, a missing value must become 0."""
    if not sparse.issparse(X):
        return np.clip((X - centres) / scales, -LARGEST, LARGEST).astype(np.float32)
    X = X.tocsr()
    values = np.nan_to_num(as_single(X.data, 0, scales[X.indices]))
    return sparse.csr_matrix((values, X.indices, X.indptr), X.shape)


def _with_missing_at_both_ends(X: Array) -> Array:
    """X with −∞ for its missing values, beside X with +∞.

    A node sends missing values its own way by choosing a half. The result is stored by rows, or
    else each `take` would copy it.
    """
    missing = np.isnan(X := np.ascontiguousarray(X))
    return np.hstack([np.where(missing, -np.inf, X), np.where(missing, np.inf, X)])


def _leaves(forest: Forest, X: Any, roots: Array) -> Array:
    """The leaf that each row reaches from each root, as an array of (root, row)."""
    n_rows, width = X.shape
    children, columns, thresholds = (forest[k] for k in ("children", "columns", "thresholds"))
    nodes, rows = np.repeat(roots, n_rows), np.tile(np.arange(n_rows), len(roots))
    leaves, places = np.empty_like(nodes), np.arange(len(nodes))
    while len(nodes):
        starts = rows * width
        for _ in range(_STRIDE):
            if sparse.issparse(X):
                values = np.asarray(X[rows, columns.take(nodes) % width]).ravel()
            else:
                values = X.take(starts + columns.take(nodes))
            nodes = children.take(2 * nodes + (values > thresholds.take(nodes)))
        leaves[places] = nodes
        going = np.flatnonzero(children.take(2 * nodes) != nodes)
        nodes, rows, places = nodes.take(going), rows.take(going), places.take(going)
    return leaves.reshape(len(roots), n_rows)


def _compiled_sums(kernels: ModuleType, forest: Forest, X: Array) -> Array:
    values, out = forest["values"], np.zeros((len(X), forest["values"].shape[1]))
    nodes = forest["roots"], forest["columns"], forest["thresholds"], forest["children"].ravel()
    leaves = values.indptr.astype(np.int32, copy=False), values.indices.astype(np.int32, copy=False)

    def work(start: int, stop: int) -> None:
        for span in spans(start, stop, _TILE_ENTRIES // X.shape[1] + 1):
            rows = _with_missing_at_both_ends(as_single(X[span], *forest["units"]))
            kernels.forest_sums(rows, *nodes, *leaves, values.data, out[span])

    map_ranges(work, len(X), at_most=X.size // _TILE_ENTRIES)
    return out


def row_seconds(forest: Forest) -> float:
    """What a row of a large batch is expected to take."""
    n_trees = len(forest["roots"])
    return n_trees * np.log2(len(forest["columns"]) / n_trees + 1) * _LEVEL_SECONDS


def predict(forest: Forest, X: Any) -> Array:
    """A column of numbers, or for each class a number in proportion to its probability."""
    roots, values, parts = forest["roots"], forest["values"], []
    width = X.size // X.shape[0] + 1
    if not sparse.issparse(X) and (kernels := compiled_kernels(len(X), _DEPTH * len(roots))):
        return _compiled_sums(kernels, forest, X) / len(roots) + forest["floor"]
    for span in spans(0, X.shape[0], min(_WALKERS // 4, 2**22 // width + 1)):
        rows = as_single(X[span], *forest["units"])
        rows = rows if sparse.issparse(rows) else _with_missing_at_both_ends(rows)
        groups = spans(0, len(roots), _WALKERS // rows.shape[0])
        leaves = np.vstack([_leaves(forest, rows, roots[group]) for group in groups])
        reached = values[leaves.T.ravel()]
        # Giving a row the entries of all its leaves adds them up.
        sums = reached.data.astype(np.float64), reached.indices, reached.indptr[:: len(roots)]
        parts.append(sparse.csr_matrix(sums, (rows.shape[0], values.shape[1])).toarray())
    return np.vstack(parts) / len(roots) + forest["floor"]
