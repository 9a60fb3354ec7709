"""What the cross-validated estimators share: scoring a grid of penalties, and choosing one."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from ..._common.checks import check_option
from ..._common.inputs import gathered
from ..._common.progress import Bar
from ..._design import Array, RemoteRows
from ...exceptions import GridEdgeWarning
from ..path.routes import PathSolver, route, shares_passes, solve
from ..penalised import PenalisedModel, TrainingSet, check_l1_ratio
from ..penalty import ElasticNet
from ..solver import Solver
from .grid import AutomaticGrid
from .leave_one_out import LeaveOneOut
from .scoring import HeldOutScorer

_TOGETHER = 12  # splits that share the passes over X
_GROUPS = 10  # of rows, whose leave-one-out scores give a standard error
_CROWDED = 1 / 3  # active coefficients for each row
_STILL_GAINING = 1e-3  # of the score, in the last step of an automatic grid

Split = tuple[Array, Array]  # how many times each row is trained on, and tested on


def check_l1_ratios(name: str, given: Any) -> Array:
    if not len(listed := np.asarray(given, dtype=object).ravel()):
        raise ValueError(f"{name} must not be empty.")
    return np.array([check_l1_ratio(name, ratio) for ratio in listed])


@dataclass(frozen=True)
class Grid:
    l1_ratios: Array
    alphas: Array  # a row for each ratio
    is_automatic: bool

    def paths(self, training: TrainingSet) -> Iterator[tuple[int, Array, list[ElasticNet]]]:
        """For each ratio: its place, the places of its alphas from the strongest, and those."""
        for row, (l1_ratio, alphas) in enumerate(zip(self.l1_ratios, self.alphas, strict=True)):
            order = np.argsort(-alphas, kind="stable")
            yield row, order, [training.penalty(alpha, l1_ratio) for alpha in alphas[order]]


@dataclass(frozen=True)
class Validation:
    """Arrays end in the grid's two axes. Those of solutions hold objects."""

    grid: Grid
    scores: Array  # for each split
    errors: Array  # the standard error of their mean, or NaN
    whole: Array  # the solutions on all rows
    by_split: Array | None  # the solutions on each split, if they were asked for
    is_reliable: Array | bool = True  # whether the score can be believed

    @property
    def means(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(self.scores.mean(axis=0), nan=-np.inf, neginf=-np.inf)

    def best(self, scores: Array) -> tuple[int, int]:
        """The place of the highest of these; of equals, the first ratio's strongest penalty."""
        row = int(scores.max(axis=1).argmax())
        return row, self.strongest(row, scores[row] == scores[row].max())

    def strongest(self, row: int, allowed: Array) -> int:
        return int(np.where(allowed, self.grid.alphas[row], -1).argmax())


def standard_error(scores: Array) -> Array:
    if len(scores) < 2:
        return np.full(scores.shape[1:], np.nan)
    with np.errstate(invalid="ignore"):
        return scores.std(axis=0, ddof=1) / len(scores) ** 0.5


def stacked(solutions: Array, training: TrainingSet) -> tuple[Array, Array]:
    """The slopes and the intercepts of an array of solutions, for the data as it was given."""
    outputs = training.datafit.n_outputs
    slopes = np.empty((*solutions.shape, outputs, training.data.X.shape[1]))
    intercepts = np.empty(slopes.shape[:-1])
    for place, solution in np.ndenumerate(solutions):
        restored = training.restored(solution)
        slopes[place], intercepts[place] = restored.slopes, restored.intercept
    return slopes, intercepts


class CrossValidated(PenalisedModel):
    cv: Any
    selection_rule: str

    def _check_parameters(self) -> Solver:
        check_option("selection_rule", self.selection_rule, ("best", "one_standard_error"))
        return super()._check_parameters()

    def _grid(
        self,
        training: TrainingSet,
        solver: Solver,
        alphas: int | Array,
        l1_ratios: Array,
        eps: float,
    ) -> Grid:
        if not isinstance(alphas, int):
            return Grid(l1_ratios, np.tile(alphas, (len(l1_ratios), 1)), False)
        grid = AutomaticGrid(training, solver)
        return Grid(l1_ratios, np.array([grid.alphas(alphas, r, eps) for r in l1_ratios]), True)

    def _validate(
        self,
        training: TrainingSet,
        solver: Solver,
        grid: Grid,
        scoring: Any,
        groups: Any,
        *,
        keep_splits: bool = False,
    ) -> Validation:
        scorer = HeldOutScorer(self, training, scoring)
        with Bar.of(solver.stopping.name, solver.stopping.verbose) as bar:
            if not isinstance(self.cv, str):
                splits = self._splits(training, groups)
                found = _by_splits(training, solver, grid, scorer, splits, bar, keep=keep_splits)
            else:
                check_option("cv, unless None, a number or a splitter,", self.cv, ("alo",))
                if groups is not None:
                    raise ValueError("groups needs a cv that gives splits; got cv='alo'.")
                parts = self._row_groups(training) if self.selection_rule != "best" else []
                found = _by_leaving_out(training, solver, grid, scorer, parts, bar)
            bar.show(1, f"{grid.alphas.size} penalties")
        return found

    def _splits(self, training: TrainingSet, groups: Any) -> Iterator[Split]:
        data = training.data
        cv = self.cv
        if (
            cv is None and data.classes is not None
        ):  # Stratified folds need a class with a row each.
            cv = int(np.clip(np.bincount(data.datafit.y).max(), 2, 5))
        splitter = check_cv(cv, data.y, classifier=is_classifier(self))
        divided = data.y if isinstance(data.X, RemoteRows) else data.X
        for number, sides in enumerate(splitter.split(divided, data.y, gathered(groups))):
            train, test = (_counts(side, len(data.y)) for side in sides)
            weights = data.weights * train
            held = test if data.sample_weight is None else test * data.sample_weight
            if not (weights.any() and held.any()):
                side = "test" if weights.any() else "training"
                raise ValueError(f"Split {number} of cv has no {side} row with weight.")
            if data.classes is not None and not np.ptp(data.datafit.y[weights > 0]):
                raise ValueError(
                    f"Split {number} of cv trains on only one class. Use a stratified splitter, "
                    "with no more folds than the rarest class has rows."
                )
            is_bounded = data.classes is None and data.datafit.is_likelihood
            if is_bounded and data.y.any() and not data.y[weights > 0].any():
                raise ValueError(
                    f"Split {number} of cv trains only on rows where y is 0. Use a splitter that "
                    "spreads the others, such as KFold(shuffle=True)."
                )
            yield train, test

    def _row_groups(self, training: TrainingSet) -> list[Array]:
        """The rows with weight, dealt out in turn, and class by class."""
        data = training.data
        rows = np.flatnonzero(data.weights if data.sample_weight is None else data.sample_weight)
        if data.classes is not None:
            rows = rows[np.argsort(data.datafit.y[rows], kind="stable")]
        return [rows[first::_GROUPS] for first in range(min(_GROUPS, len(rows)))]

    def _choose(self, training: TrainingSet, solver: Solver, found: Validation) -> None:
        """Apply the selection rule, and store its model."""
        means = found.means
        if not np.isfinite(means).any():
            raise ValueError("No penalty got a finite score on every split.")
        row, column = found.best(reliable := np.where(found.is_reliable, means, -np.inf))
        if not np.isfinite(reliable).any():
            row, column = found.best(means)
        if means[row, column] < means.max() or not np.isfinite(reliable).any():
            warnings.warn(
                "cv='alo' is unreliable for L1 penalties that leave a third as many coefficients "
                "as there are rows. Those scored best, and were passed over if any others were "
                "tried. Use a number of folds.",
                stacklevel=3,
            )
        _warn_at_edge(found, row, column)
        if self.selection_rule == "one_standard_error":
            if np.isnan(error := found.errors[row, column]):
                raise ValueError(
                    "selection_rule='one_standard_error' needs 2 splits or more; with cv='alo', it "
                    "needs a score for each of ten groups of the rows, such as the log loss gives."
                )
            column = found.strongest(row, means[row] >= means[row, column] - error)
        self.alpha_ = float(found.grid.alphas[row, column])
        self.l1_ratio_ = float(found.grid.l1_ratios[row])
        solution = found.whole[row, column]
        if solution.history[-1] > solver.tol and isinstance(self.cv, str):
            penalty = training.penalty(self.alpha_, self.l1_ratio_)
            problem = training.path_problem(training.every_row)
            solution = solve(problem, penalty, solver.quiet, (solution.slopes, solution.intercept))
        self._keep(training.restored(solution), training.data)


def _counts(side: Any, n_rows: int) -> Array:
    rows = np.arange(n_rows)[side if isinstance(side, slice) or len(side) else slice(0)]
    counts = np.bincount(rows, minlength=n_rows)
    return counts.astype(np.min_scalar_type(counts.max()))


def _by_splits(
    training: TrainingSet,
    solver: Solver,
    grid: Grid,
    scorer: HeldOutScorer,
    splits: Iterator[Split],
    bar: Bar,
    *,
    keep: bool,
) -> Validation:
    paths, problem = list(grid.paths(training)), training.path_problem(training.every_row)
    together = any(shares_passes(route(problem, penalties[0], solver)) for *_, penalties in paths)

    def solved(trains: Sequence[Array]) -> Array:
        path = PathSolver(training.path_problem(np.array(trains).T), solver)
        out = np.empty((len(trains), *grid.alphas.shape), dtype=object)
        for row, order, penalties in paths:
            for column, solutions in zip(order, path.follow(penalties), strict=True):
                out[:, row, column] = solutions
                bar.approach(1, 0.7 / grid.alphas.size, f"alpha {grid.alphas[row, column]:.3g}")
        return out

    scores, kept, whole = [], [], None
    while batch := list(islice(splits, _TOGETHER if together else 1)):
        trains = [train for train, _ in batch]
        if together and whole is None:  # The fit on all rows goes along as one more split.
            *solutions, whole = solved([*trains, training.every_row[:, 0]])
        else:
            solutions = list(solved(trains))
        for own, (_, test) in zip(solutions, batch, strict=True):
            scores.append(np.reshape(scorer.of_solutions(list(own.flat), test), own.shape))
        kept += solutions if keep else []
    if not scores:
        raise ValueError("cv gave no splits.")
    whole = solved([training.every_row[:, 0]])[0] if whole is None else whole
    table = np.array(scores)
    return Validation(grid, table, standard_error(table), whole, np.array(kept) if keep else None)


def _by_leaving_out(
    training: TrainingSet,
    solver: Solver,
    grid: Grid,
    scorer: HeldOutScorer,
    parts: list[Array],
    bar: Bar,
) -> Validation:
    left_out, rows = LeaveOneOut(training, solver), np.arange(len(training.data.y))
    scores, by_part = np.empty(grid.alphas.shape), np.empty((len(parts), *grid.alphas.shape))
    whole = np.empty(grid.alphas.shape, dtype=object)
    for row, order, penalties in grid.paths(training):
        for column, (solution, z) in zip(order, left_out.follow(penalties), strict=True):
            whole[row, column], scores[row, column] = solution, scorer.of_predictors(z, rows)
            by_part[:, row, column] = [scorer.of_predictors(z[part], part) for part in parts]
            bar.approach(1, 2 / grid.alphas.size, f"alpha {grid.alphas[row, column]:.3g}")
    # One Newton step keeps the active columns, but where they are many, each row changes them.
    active = np.vectorize(lambda solution: np.count_nonzero(solution.slopes))(whole)
    is_crowded = active > _CROWDED * np.count_nonzero(training.rows.weights)
    is_reliable = ~(is_crowded & (grid.l1_ratios[:, None] * grid.alphas > 0))
    return Validation(grid, scores[None], standard_error(by_part), whole, whole[None], is_reliable)


def _warn_at_edge(found: Validation, row: int, column: int) -> None:
    alphas, means, solution = found.grid.alphas[row], found.means[row], found.whole[row, column]
    if len(distinct := np.unique(alphas)) < 2:
        return
    best = alphas[column]
    if best == distinct[0] and best > 0:
        name, neighbour = "smallest", distinct[1]
    elif best == distinct[-1] and solution.slopes.any():
        name, neighbour = "largest", distinct[-2]
    else:
        return
    gain = means[column] - means[alphas == neighbour][0]
    if not found.grid.is_automatic or gain > _STILL_GAINING * abs(means[column]):
        warnings.warn(
            f"The best alpha, {best:g}, is at the edge of the grid: it is the {name} of those "
            "tried. One beyond it may do better.",
            GridEdgeWarning,
            stacklevel=4,
        )
