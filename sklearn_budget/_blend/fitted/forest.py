"""A forest as a few flat arrays.

scikit-learn stores 64 bytes and a value for every class at every node, so a forest of 26 classes
takes ten times the room that it does here, where a leaf lists only the classes that it holds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..._design import Array, spans

#: Nodes are numbered through all the trees. "roots" has each tree's first. For each node, "columns"
#: and "thresholds" give its test, "children" the next node if that passes and if it fails, and
#: "values" a row that is empty unless the node is a leaf. A leaf is its own child. The columns are
#: those of `_with_gaps_at_both_ends`. "units" are those of `units_of`, and "floor" is added to
#: the mean of the trees' values.
Forest = dict[str, Any]

_LARGEST = np.finfo(np.float32).max
_WALKERS = 2**15  # pairs of a row and a tree that descend together, so that they stay in the cache
_STRIDE = 3  # levels between looks at which of them have reached a leaf


def flatten(tree: Any) -> Forest:
    """A forest of one of scikit-learn's fitted trees."""
    nodes = tree.tree_
    is_leaf, own = nodes.children_left < 0, np.arange(nodes.node_count)
    children = np.column_stack([nodes.children_left, nodes.children_right])
    columns = nodes.feature + tree.n_features_in_ * (nodes.missing_go_to_left == 0)
    # Rounding down leaves every value of single precision on the side where it was.
    exact = np.minimum(nodes.threshold, _LARGEST)
    thresholds = exact.astype(np.float32)
    thresholds[thresholds > exact] = np.nextafter(thresholds[thresholds > exact], -_LARGEST)
    return {
        "roots": np.zeros(1, np.int32),
        "columns": np.where(is_leaf, 0, columns).astype(np.int32),
        "thresholds": thresholds,
        "children": np.where(is_leaf[:, None], own[:, None], children).astype(np.int32),
        "values": sparse.csr_matrix(nodes.value[:, 0].astype(np.float32) * is_leaf[:, None]),
    }


def joined(trees: Sequence[Forest], units: tuple[Any, Any], floor: Array | float) -> Forest:
    """One forest of those that `flatten` has made."""
    roots = np.cumsum([0, *(len(tree["columns"]) for tree in trees[:-1])], dtype=np.int32)
    children = [tree["children"] + root for tree, root in zip(trees, roots, strict=True)]
    return {
        "roots": roots,
        "columns": np.concatenate([tree["columns"] for tree in trees]),
        "thresholds": np.concatenate([tree["thresholds"] for tree in trees]),
        "children": np.concatenate(children),
        "values": sparse.vstack([tree["values"] for tree in trees], "csr"),
        "units": units,
        "floor": floor,
    }


def units_of(X: Any) -> tuple[Any, Any]:
    """A centre and a scale for each column. The trees cannot tell values apart to under 1e-7."""
    if sparse.issparse(X):
        sizes = np.asarray(abs(as_single(X, 0, np.ones(X.shape[1]))).max(axis=0).todense()).ravel()
        return 0, np.where(sizes > 0, np.minimum(sizes, 1), 1)
    some = np.ma.masked_invalid(X[:: len(X) // 200 + 1].astype(np.float64))
    centres = np.ma.median(some, axis=0).filled(0)
    spreads = np.ma.median(np.ma.masked_equal(abs(some - centres), 0), axis=0)
    return centres, spreads.filled(1)


def as_single(X: Any, centres: Any, scales: Any) -> Any:
    """As the trees are fitted on it. They take no gaps in a sparse matrix, so those become 0."""
    if not sparse.issparse(X):
        return np.clip((X - centres) / scales, -_LARGEST, _LARGEST).astype(np.float32)
    values = np.nan_to_num(as_single(X.data, 0, scales[X.indices]))
    return sparse.csr_matrix((values, X.indices, X.indptr), X.shape)


def _with_gaps_at_both_ends(X: Array) -> Array:
    """X with −∞ in its gaps, beside X with +∞. A node sends gaps its own way by choosing a half.

    It is stored by rows, or else each `take` would copy it.
    """
    gaps = np.isnan(X := np.ascontiguousarray(X))
    return np.hstack([np.where(gaps, -np.inf, X), np.where(gaps, np.inf, X)])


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


def predict(forest: Forest, X: Any) -> Array:
    """A column of numbers, or for each class a number in proportion to its probability."""
    roots, values, parts = forest["roots"], forest["values"], []
    width = X.size // X.shape[0] + 1
    for span in spans(0, X.shape[0], min(_WALKERS // 4, 2**22 // width + 1)):
        rows = as_single(X[span], *forest["units"])
        rows = rows if sparse.issparse(rows) else _with_gaps_at_both_ends(rows)
        groups = spans(0, len(roots), _WALKERS // rows.shape[0])
        leaves = np.vstack([_leaves(forest, rows, roots[group]) for group in groups])
        reached = values[leaves.T.ravel()]
        # Giving a row the entries of all its leaves adds them up.
        sums = reached.data.astype(np.float64), reached.indices, reached.indptr[:: len(roots)]
        parts.append(sparse.csr_matrix(sums, (rows.shape[0], values.shape[1])).toarray())
    return np.vstack(parts) / len(roots) + forest["floor"]
