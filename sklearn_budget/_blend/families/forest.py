"""Extremely randomised trees, kept as the flat arrays of `_trees.forest`."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..._design import Array
from ..._design.threads import thread_cap
from ..._trees.forest import LARGEST, Forest, as_single
from ..calibration import class_shares
from ..objectives import BlendObjective
from .base import Family, FitRequest, FitResult, Settings, Shape
from .pacing import StopsAtDeadline

_TREES_A_BATCH, _MOST_NODES = 8, 600_000


class ForestFamily(Family):
    """A fold has few trees, since the folds' forests are averaged.

    The trees have no least size of a leaf. scikit-learn does not redraw a cut that would break that
    limit, so a tree of skewed columns would often end at its root.
    """

    name, pace, cost = "forest", StopsAtDeadline(), 1.5
    most_losses, can_be_monotone = 2, True
    needs, varies_by_seed = ("sklearn.ensemble",), True

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        self.space = {
            "max_features": [0.15, 0.3, 0.5, 0.8, 1.0],
            "min_samples_split": [3, 6, 12, 24, 48],
        }
        self.portfolio = [{"max_features": 0.5, "min_samples_split": rows} for rows in (6, 24)]
        self.promise, self.share = (0.3, 0.35) if self.has_many_classes else (0.004, 0.1)
        self._n_trees = 128 if self.has_many_classes else 48

    def races(self, shape: Shape) -> bool:
        return self.has_many_classes and not shape.is_sparse

    def view(self, settings: Settings) -> str:
        """scikit-learn's monotone trees take no missing value."""
        return "plain" if self.is_monotone else "target"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        units, fold, y = units_of(request.rows), request.fold, request.y
        rows = as_single(request.rows, *units)
        rows = rows.tocsc() if sparse.issparse(rows) else rows
        batch = (ExtraTreesClassifier if self.objective.is_classification else ExtraTreesRegressor)(
            _TREES_A_BATCH,
            max_features=min(math.ceil(settings["max_features"] * rows.shape[1]), 100),
            min_samples_split=max(settings["min_samples_split"], len(y) // 6000),
            monotonic_cst=fold.signs(self.view(settings), rows.shape[1]),
            n_jobs=thread_cap(),
            random_state=np.random.RandomState(fold.seed),  # so that each batch differs
        )
        trees: list[Forest] = []
        hurried, n_nodes, n_trees = False, 0, request.size or self._n_trees
        while len(trees) < n_trees and n_nodes < _MOST_NODES and not hurried:
            began = time.perf_counter()
            trees += map(flatten, batch.fit(rows, y, fold.weights).estimators_)
            n_nodes = sum(len(tree["columns"]) for tree in trees)
            hurried = request.seconds_left < time.perf_counter() - began
        floor: Any = 0.0
        if self.objective.is_classification:
            # Half a vote for the average class, so that no class is ruled out.
            shares = class_shares(y, fold.weights, y.max() + 1)
            floor = 0.5 * len(shares) * shares / len(trees)
        was_hurried = hurried and len(trees) < n_trees
        return FitResult(joined(trees, units, floor), "forest", was_hurried, size=len(trees))


def flatten(tree: Any) -> Forest:
    """A forest of one of scikit-learn's fitted trees."""
    nodes = tree.tree_
    is_leaf, own = nodes.children_left < 0, np.arange(nodes.node_count)
    children = np.column_stack([nodes.children_left, nodes.children_right])
    columns = nodes.feature + tree.n_features_in_ * (nodes.missing_go_to_left == 0)
    # Rounding down leaves every value of single precision on the side where it was.
    exact = np.minimum(nodes.threshold, LARGEST)
    thresholds = exact.astype(np.float32)
    thresholds[thresholds > exact] = np.nextafter(thresholds[thresholds > exact], -LARGEST)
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
