"""Signs that an unpenalised logistic model has no finite optimum."""

from itertools import islice

import numpy as np
from scipy.special import softmax

from ..._common.classes import class_scores
from ..._design import Array, Design, by_part, kept, per_row, row_range
from ..hessian import hessian_product
from ..preconditioners.factors import dots
from ..preconditioners.schedule import Schedule
from .cg import conjugate_gradient
from .objective import Objective, Point

_FEW_ROWS = 20


def separated(objective: Objective, point: Point) -> bool:
    """Whether the loss is so small that every row must be classified, and confidently."""
    return bool(point.value < 1e-3 * objective.least_weight)


def _still_widening(objective: Objective, point: Point, schedule: Schedule) -> bool:
    """Whether Newton's step still widens some rows' margins by much, and narrows none.

    Along such a direction the loss falls for ever, though too slowly to show in the error.
    """
    product = hessian_product(point.hessian, objective.flat_penalty)
    preconditioner = schedule.build(point.hessian, objective.penalty)
    steps = conjugate_gradient(product, preconditioner, 0 * point.coef, -point.gradient)
    first = step = next(steps)
    if preconditioner.exact or preconditioner.crowding:
        # A factor's first guess at the step is right to within a few times.
        guess = objective.design.forward(objective.by_output(first.solved))
        if np.abs(guess).max() < 1e-3:
            return False
    for step in islice(steps, 200):
        if dots(step.residual, step.solved) <= 1e-8 * dots(first.residual, first.solved):
            break
    change = objective.design.forward(objective.by_output(step.x))
    gains, counted = per_row(_gains, change, objective.data), objective.weights[:, None] > 0
    most = gains.max(where=counted, initial=0)
    return bool(most > 0.3 and gains.min(where=counted, initial=0) > -0.05 * most)


def _gains(change: Array, data: Array) -> Array:
    """Of each row's margin over each other class."""
    if change.shape[1] == 1:
        return data * change
    return np.take_along_axis(change, data.astype(np.intp), axis=1) - change


def _fills_every_column(design: Design, is_chosen: Array) -> bool:
    """Whether a few of these rows show that no column is zero in all of them."""
    first = by_part(
        lambda mask, rows: np.flatnonzero(mask)[:_FEW_ROWS] + rows.start,
        *(is_chosen, row_range(is_chosen)),
    )
    return bool((design.X[np.concatenate(first)[:_FEW_ROWS]] != design.shift).any(axis=0).all())


def _column_excludes_a_class(objective: Objective, point: Point) -> bool:
    """Whether a column is zero throughout one class, and the fit rules that class out elsewhere.

    This is the common case, a rare level, and needs no linear system to be solved.
    """
    design, weights, labels = objective.design, objective.weights, objective.data[:, 0]
    n_classes = max(point.by_row.shape[1], 2)
    labels = labels > 0 if point.by_row.shape[1] == 1 else labels
    if not design.is_sparse and all(
        _fills_every_column(design, weights * (labels == label)) for label in range(n_classes)
    ):
        return False
    scores = design.forward(objective.by_output(point.coef))
    if objective.offset.size:
        scores += objective.offset
    chances = kept(per_row(lambda part: softmax(class_scores(part), axis=1), scores))
    squares = design.moments(weights)[1]
    for label in range(n_classes):
        absent = design.moments(weights * (labels == label))[1] == 0
        absent &= objective.penalty.diagonal == 0
        if np.any(absent & (design.moments(weights * chances[:, label])[1] < 1e-5 * squares)):
            return True
    return False


def partly_separated(objective: Objective, point: Point, schedule: Schedule) -> bool:
    """Whether some rows are separable, at a point where the solver sees no more to gain."""
    return _column_excludes_a_class(objective, point) or _still_widening(objective, point, schedule)
