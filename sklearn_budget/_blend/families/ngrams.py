"""The linear model, with pairs of words and character n-grams of each text.

It has so many terms that it is fitted by L-BFGS in single precision, as far as time allows.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._common.lbfgs import lbfgs_solve
from ..._design import Array
from ..._table.ngrams import learn_terms
from ..fitted.forms import OfNgrams
from ..objectives import BlendObjective
from .base import Family, FitRequest, FitResult, Settings, Shape
from .pacing import StopsAtDeadline

_KINDS = {"words": ["words"], "characters": ["characters"], "both": ["words", "characters"]}
_MOST_STEPS, _MEMORY, _MOST_HALVINGS = 200, 5, 20
_PROGRESS, _LAST_STEPS = 0.002, 3  # the share of the loss that so many steps must remove
_CURVATURE = 0.02  # that is assumed of the loss, in scaling the columns
_PRIOR_ROWS = 2.0


class NgramFamily(Family):
    name, pace = "n-grams", StopsAtDeadline()
    promise, cost, share = 0.3, 1.0, 0.3

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        self.space = {
            "terms": list(_KINDS),
            "alpha": [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0],
            "emphasis": [0.0, 0.5, 1.0],
        }
        alpha = 0.3 if objective.is_classification else 3.0
        rows = [("both", alpha, 0.5), ("words", alpha, 0.5), ("characters", alpha, 0.0)]
        self.portfolio = [dict(zip(self.space, row, strict=True)) for row in rows]
        self.repeats = max(objective.n_outputs / 2, 1)

    def suits(self, shape: Shape) -> bool:
        return shape.has_prose

    def view(self, settings: Settings) -> str:
        return "texts"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        fold, y, objective = request.fold, request.y, request.fold.objective
        blocks, terms = [sparse.csr_matrix(request.rows, dtype=np.float32)], []
        for place, (documents, rows) in enumerate(fold.table[1].documents):
            for kind in _KINDS[settings["terms"]]:
                own, weighed = fold.shared((place, kind), partial(learn_terms, kind, documents))
                blocks.append(weighed[rows])
                terms.append((place, own))
        weights = np.ones(len(y)) if fold.unit_weights is None else fold.unit_weights
        offsets = objective.raw_start(y, weights)[0]
        start = objective.raw_slopes(np.tile(offsets, (len(y), 1)), y) * weights[:, None]
        X = sparse.hstack([*blocks, np.ones((len(y), 1), np.float32)], "csr")
        ends = np.cumsum([block.shape[1] for block in blocks])
        # The other columns have the penalty that suits the linear family, and the intercept none.
        penalties = np.full(X.shape[1], 30.0)
        penalties[ends[0] : -1], penalties[-1] = settings["alpha"], 0
        if terms and settings["emphasis"]:
            penalties[ends[0] : -1] /= _tellingness(X, start)[ends[0] : -1] ** (
                2 * settings["emphasis"]
            )

        def loss_and_slopes(raw: Array) -> tuple[float, Array]:
            slopes = objective.raw_slopes(raw := offsets + raw, y) * weights[:, None]
            return float(objective.raw_losses(raw, y) @ weights), slopes.astype(np.float32)

        n_steps, was_hurried = 0, False
        for coef in _descend(X, loss_and_slopes, penalties, len(offsets)):  # noqa: B007
            n_steps += 1
            if (was_hurried := request.seconds_left < 0) or n_steps == (
                request.size or _MOST_STEPS
            ):
                break
        slopes, *of_terms, intercept = np.split(coef, ends)
        form = OfNgrams(
            basis=fold.view("texts")[0]["basis"],
            slopes=slopes.astype(np.float64),
            offsets=offsets + intercept[0],
            terms=terms,
            of_terms=of_terms,
        )
        return FitResult(form, "n-grams", was_hurried, size=n_steps)


def _tellingness(X: Any, residuals: Array) -> Array:
    """How far y differs in the rows that have each term, relative to the usual term.

    Such terms get a lighter penalty, as in Wang and Manning's NBSVM.
    """
    has_term = sparse.csr_matrix((np.ones_like(X.data), X.indices, X.indptr), X.shape)
    counts = np.bincount(X.indices, minlength=X.shape[1])
    sizes = np.linalg.norm(has_term.T @ residuals.astype(np.float32), axis=1) / (
        counts + _PRIOR_ROWS
    )
    return 0.25 + 0.75 * sizes / (np.average(sizes, weights=counts) or 1)


def _descend(
    X: Any,
    loss_and_slopes: Callable[[Array], tuple[float, Array]],
    penalties: Array,
    n_outputs: int,
) -> Iterator[Array]:
    """The coefficients after each step, until steps gain little. There is at least one."""
    penalties = penalties.astype(np.float32)[:, None]
    squares = np.bincount(X.indices, np.square(X.data), X.shape[1])[:, None]
    scales = (1 / (penalties + _CURVATURE * squares)).astype(np.float32)
    coef, raw = np.zeros((X.shape[1], n_outputs), np.float32), np.zeros((X.shape[0], n_outputs))
    loss, slopes = loss_and_slopes(raw)
    gradient, pairs, losses = X.T @ slopes, deque[tuple[Array, Array]](maxlen=_MEMORY), [loss]
    seed = 0.1 * scales
    while True:
        step = -lbfgs_solve(partial(np.multiply, seed), pairs, gradient)
        image = X @ step
        for _ in range(_MOST_HALVINGS):
            loss, slopes = loss_and_slopes(raw + image)
            pull = penalties * (moved := coef + step)
            if (loss := loss + float(np.vdot(pull, moved)) / 2) <= losses[-1]:
                break
            step, image = step / 2, image / 2
        coef, raw, before, gradient = moved, raw + image, gradient, X.T @ slopes + pull
        yield coef
        losses.append(loss)
        curvature = np.vdot(step, change := gradient - before)
        is_slow = len(losses) > _LAST_STEPS and loss > (1 - _PROGRESS) * losses[-1 - _LAST_STEPS]
        if is_slow or not curvature > 0:
            return
        pairs.append((step, change))
        seed = scales * (curvature / np.vdot(change, scales * change))
