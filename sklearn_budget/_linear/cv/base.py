"""What the cross-validated estimators share: scoring a grid of penalties, and choosing one."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from ..._common.checks import check_option
from ..._common.classes import class_totals
from ..._common.progress import Bar
from ..._design import Array, filled, kept, per_row, side_by_side
from ...exceptions import GridEdgeWarning
from ..estimators.penalised import PenalisedModel, TrainingSet, check_l1_ratio
from ..path.routes import PathSolver, route, shares_passes, solve
from ..penalty import ElasticNet
from ..solvers.solver import Solver
from .folds import ranks_in_class
from .grid import AutomaticGrid
from .leave_one_out import LeaveOneOut
from .scoring import HeldOutScorer
from .splits import Split, weighted_splits

_TOGETHER = 12  # splits that share the passes over X
_GROUPS = 10  # of rows, whose leave-one-out scores give a standard error
_CROWDED = 1 / 3  # active coefficients for each row
# A gain in the score counts if it is above both of these shares: of the score, and of its range.
_GAIN_OF_SCORE, _GAIN_OF_RANGE = 1e-3, 1e-4
_STRETCH = 1e3  # the factor by which an end of an automatic grid is moved


def check_l1_ratios(name: str, given: Any) -> Array:
    if not len(listed := np.asarray(given, dtype=object).ravel()):
        raise ValueError(f"{name} must not be empty.")
    return np.array([check_l1_ratio(name, ratio) for ratio in listed])


@dataclass(frozen=True)
class Grid:
    l1_ratios: Array
    alphas: Array  # a row for each ratio
    is_automatic: bool
    may_stretch: bool = False  # whether its ends are ours to move

    def stretched(self, edge: str) -> Self:
        """As many alphas, which reach further beyond the "smallest" or the "largest"."""
        down, up = (_STRETCH, 1) if edge == "smallest" else (1, _STRETCH)
        rows = [np.geomspace(row[0] * up, row[-1] / down, len(row)) for row in self.alphas]
        return replace(self, alphas=np.array(rows))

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

    @property
    def chosen(self) -> tuple[int, int]:
        """The place of the best score that can be believed, or else of the best."""
        reliable = np.where(self.is_reliable, self.means, -np.inf)
        return self.best(reliable if np.isfinite(reliable).any() else self.means)

    def is_worthwhile(self, gain: float) -> bool:
        spread = np.ptp(self.means[np.isfinite(self.means)])
        least = max(_GAIN_OF_SCORE * abs(self.means[self.chosen]), _GAIN_OF_RANGE * spread)
        return bool(gain > least)

    def edge(self) -> str | None:
        """The end of the grid at which the chosen alpha lies, if one beyond it may do better."""
        row, column = self.chosen
        alphas, means = self.grid.alphas[row], self.means[row]
        if len(distinct := np.unique(alphas)) < 2 or not np.isfinite(means[column]):
            return None
        if alphas[column] == distinct[0] > 0:
            name, neighbour = "smallest", distinct[1]
        elif alphas[column] == distinct[-1] and self.whole[row, column].slopes.any():
            name, neighbour = "largest", distinct[-2]
        else:
            return None
        gain = means[column] - means[alphas == neighbour][0]
        return name if not self.grid.is_automatic or self.is_worthwhile(gain) else None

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
        eps: float | None,
        usual_eps: float,
    ) -> Grid:
        if not isinstance(alphas, int):
            return Grid(l1_ratios, np.tile(alphas, (len(l1_ratios), 1)), False)
        grid = AutomaticGrid(training, solver)
        rows = [grid.alphas(alphas, ratio, eps, usual_eps) for ratio in l1_ratios]
        return Grid(l1_ratios, np.array(rows), True, may_stretch=eps is None)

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
        """The result has the grid that was used. It is stretched for as long as that gains."""
        scorer = HeldOutScorer(self, training, scoring)
        if isinstance(self.cv, str):
            check_option("cv, unless None, a number or a splitter,", self.cv, ("alo",))
            if groups is not None:
                raise ValueError("groups needs a cv that gives splits; got cv='alo'.")
        counted = scorer.row_weights
        splitter = None if isinstance(self.cv, str) else self._splitter(training, counted)

        def scored(grid: Grid) -> Validation:
            if splitter is None:
                parts = self._row_groups(training, counted) if self.selection_rule != "best" else []
                return _by_leaving_out(training, solver, grid, scorer, parts, bar)
            splits = self._splits(training, splitter, groups, counted)
            return _by_splits(training, solver, grid, scorer, splits, bar, keep=keep_splits)

        with Bar.of(solver.stopping.name, solver.stopping.verbose) as bar:
            found = scored(grid)
            while grid.may_stretch and (edge := found.edge()):
                wider = scored(found.grid.stretched(edge))
                if not found.is_worthwhile(wider.means[wider.chosen] - found.means[found.chosen]):
                    break
                found = wider
            bar.show(1, f"{grid.alphas.size} penalties")
        return found

    def _splitter(self, training: TrainingSet, counted: Array | None) -> Any:
        data, cv = training.data, self.cv
        if cv is None and data.classes is not None:  # Stratified folds need a class with a row each
            is_counted = filled(data.y, True) if counted is None else counted > 0
            cv = int(
                np.clip(class_totals(data.datafit.y, is_counted, len(data.classes)).max(), 2, 5)
            )
        return check_cv(cv, [0, 1], classifier=is_classifier(self))  # which only asks y's kind

    def _splits(
        self, training: TrainingSet, splitter: Any, groups: Any, counted: Array | None
    ) -> Iterator[Split]:
        data = training.data
        splits = weighted_splits(splitter, data.X, data.y, groups, counted)
        for number, (train, test) in enumerate(splits):
            weights = data.weights * train
            if not weights.any():
                raise ValueError(f"Split {number} of cv has no training row with weight.")
            if (
                data.classes is not None
                and (class_totals(data.datafit.y, weights, len(data.classes)) > 0).sum() < 2
            ):
                raise ValueError(
                    f"Split {number} of cv trains on only one class. Use a stratified splitter, "
                    "with no more folds than the rarest class has rows."
                )
            is_bounded = data.classes is None and data.datafit.is_likelihood
            if is_bounded and data.y.any() and not data.y.any(where=weights > 0):
                raise ValueError(
                    f"Split {number} of cv trains only on rows where y is 0. Use a splitter that "
                    "spreads the others, such as KFold(shuffle=True)."
                )
            yield train, test

    def _row_groups(self, training: TrainingSet, counted: Array | None) -> list[Array]:
        """Masks of the rows with weight, which are dealt out in turn, and class by class."""
        data = training.data
        is_counted = (data.weights if counted is None else counted) > 0
        labels = filled(data.y, 0) if data.classes is None else data.datafit.y
        ranks, sizes = ranks_in_class(
            labels, is_counted, 1 if data.classes is None else len(data.classes)
        )
        turns = kept((ranks + per_row((np.cumsum(sizes) - sizes).take, labels)) % _GROUPS)
        return [is_counted & (turns == turn) for turn in range(min(_GROUPS, sizes.sum()))]

    def _choose(self, training: TrainingSet, solver: Solver, found: Validation) -> None:
        """Apply the selection rule, and store its model."""
        means = found.means
        if not np.isfinite(means).any():
            raise ValueError("No penalty got a finite score on every split.")
        row, column = found.chosen
        is_reliable = np.broadcast_to(found.is_reliable, means.shape)[row, column]
        if means[row, column] < means.max() or not is_reliable:
            warnings.warn(
                "cv='alo' is unreliable for L1 penalties that leave a third as many coefficients "
                "as there are rows. Those scored best, and were passed over if any others were "
                "tried. Use a number of folds.",
                stacklevel=3,
            )
        if not found.grid.may_stretch and (edge := found.edge()):
            warnings.warn(
                f"The best alpha, {found.grid.alphas[row, column]:g}, is at the edge of the grid: "
                f"it is the {edge} of those tried. One beyond it may do better.",
                GridEdgeWarning,
                stacklevel=3,
            )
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
        path = PathSolver(training.path_problem(kept(side_by_side(*trains))), solver)
        out = np.empty((len(trains), *grid.alphas.shape), dtype=object)
        for row, order, penalties in paths:
            for column, solutions in zip(order, path.follow(penalties), strict=True):
                out[:, row, column] = solutions
                bar.approach(1, 0.7 / grid.alphas.size, f"alpha {grid.alphas[row, column]:.3g}")
        return out

    scores, by_split, whole = [], [], None
    while batch := list(islice(splits, _TOGETHER if together else 1)):
        trains = [train for train, _ in batch]
        if together and whole is None:  # The fit on all rows goes along as one more split.
            *solutions, whole = solved([*trains, training.every_row[:, 0]])
        else:
            solutions = list(solved(trains))
        for own, (_, test) in zip(solutions, batch, strict=True):
            scores.append(np.reshape(scorer.of_solutions(list(own.flat), test), own.shape))
        by_split += solutions if keep else []
    whole = solved([training.every_row[:, 0]])[0] if whole is None else whole
    table = np.array(scores)
    return Validation(
        grid, table, standard_error(table), whole, np.array(by_split) if keep else None
    )


def _by_leaving_out(
    training: TrainingSet,
    solver: Solver,
    grid: Grid,
    scorer: HeldOutScorer,
    parts: list[Array],
    bar: Bar,
) -> Validation:
    left_out, rows = LeaveOneOut(training, solver), training.every_row[:, 0]
    scores, by_part = np.empty(grid.alphas.shape), np.empty((len(parts), *grid.alphas.shape))
    whole = np.empty(grid.alphas.shape, dtype=object)
    for row, order, penalties in grid.paths(training):
        for column, (solution, z) in zip(order, left_out.follow(penalties), strict=True):
            whole[row, column], scores[row, column] = solution, scorer.of_predictors(z, rows)
            by_part[:, row, column] = [scorer.of_predictors(z, part) for part in parts]
            bar.approach(1, 2 / grid.alphas.size, f"alpha {grid.alphas[row, column]:.3g}")
    # One Newton step keeps the active columns, but where they are many, each row changes them.
    active = np.vectorize(lambda solution: np.count_nonzero(solution.slopes))(whole)
    is_crowded = active > _CROWDED * (training.rows.weights > 0).sum()
    is_reliable = ~(is_crowded & (grid.l1_ratios[:, None] * grid.alphas > 0))
    return Validation(grid, scores[None], standard_error(by_part), whole, whole[None], is_reliable)
