"""A blend as the engine sees it: from the checked data to the planner and the workers' job."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import FitFailedWarning

from .._design import Array
from .._engine.journal import Entry, EntryTypes
from .._engine.lifecycle import BudgetedFit, Client
from .._engine.messages import Due
from .._engine.samples import Samples
from .._engine.splits import Splits
from .._engine.timing import LearnedCosts
from .._engine.trials import FINAL
from .._migrate.checkpoints import blend_entry, is_temperature_scaled, validates_as_used
from .._table.frames import Frame
from .._table.reader import read
from ..exceptions import BudgetTooSmallError, PartialRefitWarning
from .blending import Blend, Blender
from .calibration import class_shares
from .candidates import Candidates
from .checks import check_of_final_fit
from .data import Training, schema_with_codes
from .distinct import DistinctRows, distinct_rows
from .families import Models
from .families.base import Streamed
from .goal import Goal, scorer_of, stated_objective
from .held import FoldModels
from .job import FoldJob, FoldTask
from .latest import LatestRows
from .leaks import warn_of_leaks
from .objectives import BlendObjective, SquaredErrorObjective, best_bend
from .objectives.names import ranking_of_scorer
from .planner import BlendPlanner
from .race import Race
from .results import Judges, fitted_attributes
from .scoring import UsersScorer
from .seen import SeenRows
from .sizing import Sizing, affordable_columns, shape_of
from .splits import MOST_HELD_OUT, dealt_splits, latest_split
from .streaming.rest import Rest
from .trials import LATEST, BlendHistory, BlendOutcome, BlendTrial

_MOST_PREDICTED, _MOST_TEST_ROWS = 300_000, 40_000  # numbers, and rows, that one trial sends back
_LEAST_ROWS = 100  # of a fit
_TIMED_ROWS, _LEAST_ROW_SECONDS = 8000, 1e-15
_LEAST_POWER = 0.5


def entry_types(models: Any) -> EntryTypes[BlendTrial]:
    upgrade = partial(blend_entry, has_built_in_families=bool(Models.of(models).kinds))
    return EntryTypes(BlendTrial, BlendOutcome, upgrade)


class BlendClient(Client[BlendTrial, Blend]):
    history: BlendHistory
    planner: BlendPlanner
    models: FoldModels
    job: FoldJob
    _due: list[Due]

    def __init__(
        self, estimator: Any, given: Training, fit: BudgetedFit, rest: Rest | None
    ) -> None:
        as_used = fit.journal is None or validates_as_used(fit.journal.format)
        distinct, models = DistinctRows(given, given), Models.of(estimator.models)
        if as_used:
            merges = not models.own
            distinct = fit.budget.spend_on(
                "finding copies",
                partial(distinct_rows, given, estimator.column_types or {}, merges=merges),
            )
        if distinct.outliers is not None:
            distinct.outliers.warn(stacklevel=5)
        warn_of_leaks(data := distinct.data)
        if rest is not None and data.layout.sources != given.layout.sources:
            rest.streamed = None  # it has learned from an id that is now ignored
        self._rest = rest
        self._schema = fit.budget.spend_on("reading X", partial(schema_with_codes, data))
        self._estimator, self._data, self._budget = estimator, data, fit.budget
        scorer = None
        # The loss's own scorer needs no calls, unless that loss is not the one to be minimised.
        if estimator.scoring not in (None, data.objective.scorer_name if as_used else None):
            scorer = UsersScorer(estimator, distinct, fit.budget)
        goal = _goal(estimator, data, scorer, as_used=as_used)
        y, objective, families = data.y, goal.objective, models.families(goal)
        candidates = Candidates(families, len(y))
        seconds, n_splits_compared = fit.budget.total, None
        is_scaled = objective.is_classification and any(f.is_temperature_scaled for f in families)
        if (journal := fit.journal) is not None:
            journal.resume(candidates.space, fit.budget)
            seconds = journal.finished.budget if journal.finished else seconds
            if journal.ending is not None:
                n_splits_compared = journal.ending.conclusion["n_splits_compared"]
            is_scaled &= is_temperature_scaled(journal.format)

        most = min(_MOST_TEST_ROWS, _MOST_PREDICTED // objective.n_outputs)
        splits = data.splits or fit.budget.spend_on(
            "splitting", partial(self._own_splits, distinct, fit.seed, most if as_used else None)
        )
        # Dealt folds that happen to follow the rows' order say nothing about time.
        forward = data.splits is not None and splits.run_forward
        classes = y if objective.is_classification else None
        self._samples = samples = Samples(data.matrix, splits, classes, fit.seed, data.groups)
        samples.follow(fit.sample_rules)
        test_sizes = [min(size, most) for size in splits.test_sizes]
        self._test_rows = cache(lambda split: samples.test(split, test_sizes[split]))

        latest = seen = None
        if as_used:
            latest = fit.budget.spend_on(
                "splitting", partial(LatestRows.of, data, objective, fit.seed)
            )
        # Groups and splits of the user's own say that the rows to predict are new.
        are_new = data.splits is not None or data.groups is not None
        if distinct.copies and estimator.ensemble and not (are_new or goal.signs):
            seen = fit.budget.spend_on("finding copies", partial(SeenRows, distinct, objective))
        self._judges = Judges(distinct, goal, latest, seen, is_current=as_used)

        self._row_seconds = row_seconds = _row_seconds(estimator.predict_budget, distinct.given)
        blender = Blender(
            *(y, data.weights, self._test_rows, splits.order, scorer),
            objective=objective,
            single=not estimator.ensemble,
            class_shares=_known_shares(data, objective, splits, forward) if is_scaled else None,
            # A booster that follows the ranking may go on until it is too bold.
            least_power=_LEAST_POWER if goal.ranking else 1.0,
            mean=goal.mean,
            least=objective.least_prediction(y),
            row_cost=self._row_cost if row_seconds < math.inf else None,
        )
        sides, most_numbers = splits.train_sizes, data.matrix.shape[1]
        if not sparse.issparse(data.matrix):
            most_numbers = affordable_columns(most_numbers, max(sides), seconds)
        shape = shape_of(data, objective, most_numbers, seconds, is_sample=rest is not None)
        only_racers = rest is not None and not forward
        families = candidates.keep_suited(shape, models.optional, only_racers=only_racers)
        # The sample of a source is not all the rows, so a fit on the whole of it would gain little.
        refits = forward or (not estimator.ensemble and rest is None)
        may_race = shape.is_heavy and not refits and bool(models.kinds)
        sizing = Sizing(
            *(families, seconds, fit.slots, sides, test_sizes, shape.width, n_splits_compared),
            race=shape if may_race else None,
            row_seconds=row_seconds,
        )
        self.history = BlendHistory(sides, splits.order)
        is_thrifty = as_used and row_seconds == math.inf and not models.own
        self.models = FoldModels(refits=refits, is_thrifty=is_thrifty)
        self.planner = BlendPlanner(
            *(candidates, samples, test_sizes, sizing, blender, self.models),
            slots=fit.slots,
            n_earlier=latest.n_earlier if latest else 0,
            race=self._race(candidates, sizing, blender) if sizing.racers else None,
        )
        self.job = FoldJob(
            data.matrix,
            y,
            weights=data.weights,
            groups=data.groups,
            layout=data.layout,
            goal=goal,
            families=candidates.families,
            runs_forward=forward,
            seed=fit.seed,
            most_numbers=most_numbers,
            row_seconds=row_seconds,
        )

    def _row_cost(self, candidate: int) -> float:
        return self.models.row_time(candidate) / self._row_seconds

    def _own_splits(self, distinct: DistinctRows, seed: int, n_judged: int | None) -> Splits:
        """A large table holds out no more than `n_judged` rows. An old checkpoint has None."""
        data, rest = distinct.data, self._rest
        most = MOST_HELD_OUT if n_judged is None else n_judged * 9 // 10
        if rest is not None and rest.holds_out_latest:
            return latest_split(len(data.y), most)
        return dealt_splits(
            *(self._estimator.cv, data.y, data.groups, distinct.same_x, seed),
            is_classification=data.classes is not None,
            is_sample=rest is not None,
            most_held_out=most,
            puts_rare_first=n_judged is not None,
        )

    def _race(self, candidates: Candidates, sizing: Sizing, blender: Blender) -> Race:
        costs = LearnedCosts(candidates.space, self.history, _LEAST_ROWS, len(self._data.y))
        errors = blender.trial_error, blender.constant_error()
        return Race(sizing, costs, *errors, may_stream=bool(self._rest and self._rest.awaits_pass))

    def _after_pass(self, trial: BlendTrial) -> tuple[float, Streamed | None]:
        """Make any pass that the trial asks for. It gives the fit's seconds and its start."""
        if (rest := self._rest) is None or not self.job.families[trial.family].streams:
            return trial.seconds, None
        if trial.streaming and rest.awaits_pass:
            held_out = self._samples.splits.side(trial.split, False)
            rest.learn(self._judges.distinct, held_out, trial.streaming)
        # A pass has seen rows of the latest dates, so it cannot be judged on those.
        streamed = None if trial.split == LATEST else rest.streamed
        return trial.seconds - (rest.seconds if trial.streaming else 0), streamed

    def task(self, trial: BlendTrial) -> FoldTask:
        seconds, streamed = self._after_pass(trial)
        task = partial(
            FoldTask,
            params=trial.params,
            home=(trial.split, trial.n_samples),  # a worker keeps the encodings of its folds
            split=trial.split,
            seconds=seconds,
            streamed=streamed,
            rounds=0,
            times_prediction=trial.split == self._samples.splits.order[0],
        )

        def with_rows() -> FoldTask:
            if trial.split == LATEST and (latest := self._judges.latest) is not None:
                train = latest.train(trial.n_samples)
                return task(train=train, test=latest.test, timeline=latest.earlier)
            train = self._samples.train(trial.split, trial.n_samples)
            if trial.split != FINAL:
                return task(train=train, test=self._test_rows(trial.split))
            scored = self.models.trials()[trial.candidate]
            test, most_loss, correction = check_of_final_fit(
                *(self.planner.blender, scored, self._data, self.job.goal.objective),
                runs_forward=self.job.runs_forward,
            )
            return task(
                train=train,
                test=test,
                correction=correction,
                most_loss=most_loss if self.job.families[trial.family].may_diverge else math.inf,
                rounds=self.models.final_rounds(trial.candidate),
                times_prediction=not trial.is_required,  # which must not be made late by timing it
            )

        return self._budget.spend_on("drawing a sample", with_rows)

    def result(self) -> Blend | None:
        return self.planner.blend(self.history)

    def why_no_result(self, first_exception: BaseException | None) -> BaseException:
        if failed := self._failed():
            family, error = failed[0].family, failed[0].outcome.error
            return ValueError(f"No model could be fitted. The first to fail, of {family}: {error}")
        budget = self._budget.fresh
        return BudgetTooSmallError(
            f"No fit could finish within the budget of {budget:g} s. The first search in a process "
            f"spends a few seconds starting its workers. Try budget={max(4 * budget, 10):g}."
        )

    def publish(self, result: Blend) -> None:
        given = self.planner, self.history, self._judges, self._budget, self.job.most_numbers
        class_weight = getattr(self._estimator, "class_weight", None)
        fitted, self._due = fitted_attributes(result, *given, self._rest, class_weight)
        estimator = self._estimator
        fitted["_recipe"]["models"] = Models.of(estimator.models).own
        given_too = {name: getattr(estimator, name) for name in ("monotonic_cst", "column_types")}
        vars(estimator).update(fitted, _fitted_with=given_too)
        self._estimator._keep_schema(self._schema, self._data.given.shape[1])

    def conclusion(self, result: Blend) -> Entry:
        return {"n_splits_compared": self.planner.sizing.n_splits_compared}

    def warnings(self, result: Blend) -> Iterator[Due]:
        if failed := self._failed():
            family, error = failed[0].family, failed[0].outcome.error
            text = f"{len(failed)} fits failed, and were left out. The first, of {family}: {error}"
            yield FitFailedWarning, text
        yield from self._due
        if self._row_seconds < math.inf and (cost := sum(map(self._row_cost, result.weights))) > 1:
            promised = self._estimator.predict_budget
            seconds = promised + (cost - 1) * self._row_seconds
            text = f"With the quickest model, a row takes {seconds:.2g} s to read and predict."
            yield UserWarning, f"predict_budget={promised:g} cannot be kept. {text}"
        yield from () if self._rest is None else self._rest.warnings
        n_rows, fitted = len(self._data.y), self._estimator
        members = fitted.leaderboard_["candidate"][: len(fitted.weights_)].tolist()
        rows = min(self.history[member].fitted_rows for member in members)
        if self.models.refits and rows < n_rows:
            has_failed = any(trial.split == FINAL for trial in failed)
            cause = "A fit failed" if has_failed else "There was no time to fit again"
            yield PartialRefitWarning, f"{cause} on all {n_rows:,} rows, so a model has {rows:,}."

    def _failed(self) -> list[BlendTrial]:
        return [trial for trial in self.history.every_trial if trial.outcome.status == "failed"]


def _row_seconds(predict_budget: float | None, given: Training) -> float:
    """What it leaves for the models, once a row has been read."""
    if predict_budget is None:
        return math.inf
    if given.schema is None:
        return max(predict_budget, _LEAST_ROW_SECONDS)
    weights = given.observed[1]
    counted = np.arange(len(given.y)) if weights is None else np.flatnonzero(weights)
    frame = Frame(given.given).rows(np.resize(counted[:_TIMED_ROWS], _TIMED_ROWS))
    times = []
    for _ in range(2):
        fresh = frame.rows(np.arange(_TIMED_ROWS))  # since a frame keeps what it has parsed
        began = time.perf_counter()
        read(fresh, given.schema)
        times.append(time.perf_counter() - began)
    reading = min(times) / _TIMED_ROWS
    return max(predict_budget - reading, 1e-3 * predict_budget, _LEAST_ROW_SECONDS)


def _goal(estimator: Any, data: Training, scorer: UsersScorer | None, *, as_used: bool) -> Goal:
    """A checkpoint from before there was a choice of losses goes on with the one that it had."""
    if not as_used:
        return Goal(SquaredErrorObjective() if data.classes is None else data.objective)
    if data.classes is not None:
        ranking = ranking_of_scorer(scorer_of(estimator)) if len(data.classes) == 2 else None
        return Goal(data.objective, data.signs, ranking)
    mean = (
        None
        if data.splits and data.splits.run_forward
        else np.average(data.y, weights=data.weights)
    )
    goal = Goal(data.objective, data.signs, bend=best_bend(data.y), mean=mean)
    if scorer is None or stated_objective(estimator, has_offset=data.counts is not None):
        return goal
    closest = scorer.closest_objective()
    # The rows already have the weights that Poisson's loss gives them for their exposures.
    is_usable = data.counts is None or closest.exposure_power == 1
    return replace(goal, objective=closest if is_usable else data.objective, is_guessed=True)


def _known_shares(
    data: Training, objective: BlendObjective, splits: Splits, runs_forward: bool
) -> Array:
    """The classes' shares. The scores of early rows must not depend on the labels of later rows."""
    known = splits.side(splits.order[-1], True) if runs_forward else slice(None)
    weights = None if data.weights is None else data.weights[known]
    return class_shares(data.y[known], weights, objective.n_outputs)
