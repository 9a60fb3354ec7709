"""What one more row of a large batch costs a model to predict: by estimate, or by the clock.

By default a built-in model's time is estimated, so that no accident of timing changes which models
are kept. The constants are seconds on the machine of benchmarks/serving.py.
"""

import time
from typing import Any

import numpy as np

from .._design import Array
from .._table.schema import MatrixLayout
from .._trees import ensemble, forest
from .fitted.model import FoldModel
from .fitted.predictor import Predictor

_COLUMN, _LOOKUP, _LETTER, _HASHED_TERM = 5e-9, 2.5e-8, 3e-8, 2.5e-8
_KERNEL_VALUE, _PRODUCT = 1.8e-9, 2e-11  # in single precision; twice that in double
_COSINE = 6e-10
_NGRAMS = {"words": 1.5, "characters": 5}  # times what the table spends on a text
_TIMED_ROWS, _CLOSELY_TIMED_ROWS, _TIMED_ENTRIES = 800, 3000, 2_000_000


def estimated(model: FoldModel, X: Any, layout: MatrixLayout) -> float | None:
    """For rows like those of X. None for an estimator of the user's own."""
    own, width, k = model.estimator, X.size / X.shape[0], model.objective.n_outputs
    codes = {j: X[:: X.shape[0] // 100 + 1, j].astype(np.intp).tolist() for j in layout.texts}
    words = _LETTER * sum(np.mean([len(layout.texts[j][c]) for c in codes[j]]) for j in codes)
    if features := model.view_state.get("constructed"):
        words += _COLUMN * (width + len(features["gains"]))
        words += _LOOKUP * len(features["crosses"]["columns"])
    if model.form == "booster":
        return words + _of_trees(own)
    shared = words + width * _COLUMN
    if model.form == "forest":
        return shared + forest.row_seconds(own)
    if model.form == "stack":
        n_terms = len(own["hashed"]["recipe"]["terms"]) + width
        return shared + n_terms * _HASHED_TERM + (_of_trees(own["trees"]) if own["trees"] else 0)
    if model.form == "kernel":
        return shared + _of_kernel(own["expansion"])
    if model.form == "network":
        weights = own["weights"]
        n_products = sum(each.size for name, each in weights.items() if name.startswith("layer"))
        return shared + n_products * _PRODUCT + weights["waves"].size * _COSINE
    if model.form in ("linear", "n-grams"):
        shared += words * sum(_NGRAMS[terms["kind"]] for _, terms in own.get("terms", ()))
        n_curves = len(own["basis"]["curves"]) if isinstance(own["basis"], dict) else 0
        return shared + n_curves * _LOOKUP * (1 + k / 2)
    return shared + k * (_COLUMN + width * _PRODUCT) if model.form == "affine" else None


def _of_trees(trees: Any) -> float:
    return min(ensemble.row_seconds(trees, trees["columns"]))


def _of_kernel(state: dict[str, Any]) -> float:
    (n_landmarks, n_outputs), transform = state["coef"].shape, state["kernel"]["transform"]
    width = state["points"].size / n_landmarks
    values = n_landmarks * (_KERNEL_VALUE + (width + n_outputs) * _PRODUCT)
    n_lookups = len(transform["encoding"]["lookups"]) + len(transform["metric"]["warps"])
    return values * np.dtype(state["dtype"]).itemsize / 4 + n_lookups * _LOOKUP + width * _COLUMN


def timed(model: FoldModel, X: Any, rows: Array, layout: MatrixLayout, *, closely: bool) -> float:
    """On these rows of X. `closely` is for a promise: it is timed warm, and on more rows."""
    predict = Predictor([[model]]).means

    def seconds(n_rows: int) -> float:
        some, began = X[np.resize(rows[:n_rows], n_rows)], time.perf_counter()
        predict(some, layout)
        return time.perf_counter() - began

    most = _TIMED_ENTRIES * X.shape[0] // max(X.size, 1) + 2
    if closely:
        seconds(n_rows := min(_CLOSELY_TIMED_ROWS, most))
        return min(seconds(n_rows), seconds(n_rows)) / n_rows
    # The slow first call must not count for one row. If a call is most of the time, its noise would
    # hide the rows, so more are timed.
    many, one = seconds(n_rows := min(_TIMED_ROWS, most)), seconds(1)
    if many < 2 * one:
        many = seconds(n_rows := 4 * n_rows)
    return max(many - one, 0) / n_rows
