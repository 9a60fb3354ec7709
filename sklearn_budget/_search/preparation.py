"""From the user's data and settings to a problem for the planner and a job for the workers."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import _safe_indexing, get_tags, indexable

from .._common.checks import check_flag, check_number, check_option
from .._common.offsets import is_offset, takes_offset
from .._engine.budget import Budget
from .._engine.costs import PerCandidate
from .._engine.lifecycle import start_budget
from .._engine.running.job import count_rows
from .._engine.samples import Samples
from .._engine.space import Space
from .._engine.splits import MANY_ROWS, Folds, Splits, are_plain_folds, choose_splitter
from .._engine.strata import class_codes
from .._engine.trials import FINAL
from .fitting.curve import Growth
from .fitting.early_stopping import is_booster
from .fitting.job import SearchJob, SearchTask
from .fitting.rows import is_pairwise, require_square
from .messages import plain
from .planning.problem import Problem
from .reference import final_check
from .reuse.kinship import Kinship
from .reuse.sharing import follows_splits
from .rounds import Rounds
from .scoring import reads_only_predictions, route, several_scorers
from .trials import SearchHistory, SearchTrial

_MOST_SHARED_SPLITS = 16
MINORITY_ROWS = 50  # a thinned validation side keeps about so many rows outside the largest class


@dataclass
class Setup:
    """One search's candidates, what its fits share, and the rows that each is to get."""

    space: Space
    job: SearchJob
    samples: Samples
    penalty: PerCandidate | None
    train_scores: bool  # whether the user wants them of every fit
    kinship: Kinship | None = None
    rounds: Rounds | None = None

    def task(
        self,
        budget: Budget,
        history: SearchHistory,
        trial: SearchTrial,
        keep_from: float,
        slots: int,
    ) -> SearchTask:
        def with_rows() -> SearchTask:
            if trial.split == FINAL:
                return self._final_task(budget, history, trial)
            return self._scored_task(trial, keep_from)

        # Finding the levels of a wide table is as slow as drawing from a long one.
        if self.samples.n_rows < MANY_ROWS and math.prod(getattr(self.job.X, "shape", ())) < 10**6:
            task = with_rows()
        else:
            task = budget.spend_on("drawing a sample", with_rows)
        if self.rounds is not None and trial.rounds is not None:
            seconds = budget.left - trial.reserve + trial.is_last * budget.grace
            seconds = seconds if trial.keep or trial.patience < math.inf else math.inf
            stops = self.rounds.stops(trial.candidate) if trial.rounds == "free" else ()
            rival = trial.rival if self.rounds.are_scored else None
            growth = Growth(
                min(trial.patience, seconds), rival, trial.tolerance, stops, trial.may_abandon
            )
            task = replace(task, growth=growth)
        if (kin := self.kinship) is None:
            return task
        sharing = kin.sharing(trial, exact=budget.in_order)
        if sharing and slots == 1 and self._can_fit_every_split(budget, history, trial):
            sharing = replace(sharing, splits=self._packed_splits)
        return replace(task, sharing=sharing, home=kin.home(trial))

    def _can_fit_every_split(
        self, budget: Budget, history: SearchHistory, trial: SearchTrial
    ) -> bool:
        """Whether one path may serve all splits: there is time for them even as plain fits."""
        n_splits = len(self.samples.splits.train_sizes)
        is_eligible = follows_splits(self.job.estimator) and 1 < n_splits <= _MOST_SHARED_SPLITS
        scored = (t for t in reversed(history.trials) if t.outcome.status == "scored")
        if budget.in_order or not (is_eligible and history.is_whole(trial)):
            return False
        if (latest := next(scored, None)) is None:
            return False
        seconds = latest.outcome.fit_time * trial.n_samples / latest.n_samples
        return seconds * self.space.n_listed * n_splits < budget.left

    @cached_property
    def _packed_splits(self) -> np.ndarray | None:
        """None if a split trains on some row twice."""
        splits = self.samples.splits
        masks = np.zeros((len(splits.train_sizes), self.samples.n_rows), bool)
        for split, mask in enumerate(masks):
            mask[splits.side(split, training=True)] = True
        is_plain = np.array_equal(masks.sum(axis=1), splits.train_sizes)
        return np.packbits(masks, axis=1) if is_plain else None

    def _final_task(self, budget: Budget, history: SearchHistory, trial: SearchTrial) -> SearchTask:
        has_all_rows = trial.n_samples == self.samples.n_rows
        train = None if has_all_rows else self.samples.train(FINAL, trial.n_samples)
        if self.penalty is not None:  # a training score falls with more rows, so none compares
            return SearchTask(trial.params, train, None)
        test, check = final_check(trial, history, self.samples, budget)
        return SearchTask(trial.params, train, test, check=check)

    def _scored_task(self, trial: SearchTrial, keep_from: float) -> SearchTask:
        train = self.samples.train(trial.split, trial.n_samples)
        if self.penalty is not None:
            charge = self.penalty(trial.params, trial.n_samples)
            return SearchTask(trial.params, train, train, charge, keep_from=keep_from)
        test = self.samples.test(trial.split, trial.n_test_samples)
        train_score = self.train_scores or trial.train_score
        return SearchTask(
            trial.params, train, test, None, train_score, keep_from, trial.baseline, trial.predict
        )


def check_settings(search: Any) -> Budget:
    """Check what can be checked without the data, and start the budget."""
    if not hasattr(search.estimator, "fit"):
        raise ValueError(f"estimator must have a fit method; got {search.estimator!r}.")
    for name in ("cost", "penalty"):
        if (function := getattr(search, name)) is not None and not callable(function):
            raise ValueError(
                f"{name} must be None or a function of (params, n_samples); got {function!r}."
            )
    if not callable(search.refit) and not isinstance(search.refit, str):
        check_flag("refit", search.refit)
    check_option("refit_rows", search.refit_rows, ("affordable", "all"))
    check_flag("reuse", search.reuse)
    check_flag("return_train_score", search.return_train_score)
    if search.error_score != "raise" and not isinstance(search.error_score, Real):
        raise ValueError(f"error_score must be 'raise' or a number; got {search.error_score!r}.")
    if (scorers := several_scorers(search.estimator, search.scoring)) is not None:
        if search.penalty is not None and len(scorers) > 1:
            raise ValueError("penalty works with one metric only, but scoring names several.")
        if search.refit and not callable(search.refit) and search.refit not in scorers:
            raise ValueError(
                f"With several metrics, refit must be one of their names ({', '.join(scorers)}), "
                f"a callable or False; got {search.refit!r}."
            )
    return start_budget(search, _checked("cost", search.cost))


def gather(
    search: Any, space: Space, X: Any, y: Any, params: Any, seed: int, budget: Budget
) -> Setup:
    estimator = clone(search.estimator)
    tags = get_tags(estimator)
    if y is None and tags.target_tags.required:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    X, y = indexable(X, y)
    n_rows = count_rows(X) or 0
    params = {name: _indexable(value, n_rows) for name, value in params.items()}
    first = clone(estimator).set_params(**clone(space.params[0], safe=False))
    if is_pairwise(estimator) and is_pairwise(first):
        require_square(X)
    scorer = check_scoring(estimator, search.scoring, raise_exc=search.error_score == "raise")
    scorers = several_scorers(estimator, search.scoring) or {"score": scorer}
    fit_params, score_params, split_params = route(search, scorers, params)
    offsets = [value for name, value in fit_params.items() if is_offset(name, estimator)]
    if any(count_rows(value) == n_rows for value in offsets) and not takes_offset(first):
        warnings.warn(
            f"{type(estimator).__name__} predicts without an offset, so candidates are fitted with "
            "the offset but compared without it.",
            stacklevel=4,
        )

    classes = None
    if is_classifier(estimator):
        classes = budget.spend_on("numbering the classes", lambda: class_codes(y))
    splits = Splits(n_rows, [(slice(None), slice(0))]) if search.penalty is not None else None
    splits = splits or _split(search, X, y, classes, split_params, budget)
    labels = [split_params.get("groups"), *(params[k] for k in params if k.endswith("qid"))]
    groups = next((label for label in labels if count_rows(label) == n_rows), None)
    samples = Samples(X, splits, classes, seed, groups, _encodes_levels(space))
    if not splits or not all(splits.train_sizes):
        raise ValueError(f"There are no rows to train on: X has {n_rows}, and cv is {search.cv!r}.")

    penalty = _checked("penalty", search.penalty)
    for function in filter(None, (_checked("cost", search.cost), penalty)):
        function(space.params[0], 16)  # so that nonsense is met before any fit
    given = [*fit_params.items(), *score_params.items()]
    job = SearchJob(
        *(X, y, estimator, fit_params, scorer, score_params),
        metric=search.refit if isinstance(search.refit, str) else None,
        needs_metric=penalty is not None or (bool(search.refit) and not callable(search.refit)),
        error_score=math.nan if search.error_score == "raise" else search.error_score,
        by_row=frozenset(name for name, value in given if count_rows(value) == n_rows),
        scores_predictions=reads_only_predictions(scorers.values(), score_params),
        runs_forward=splits.run_forward,
        groups=groups if is_booster(estimator) or is_booster(first) else None,
    )
    rounds = None
    if y is not None and not budget.in_order:  # declared costs are those of whole fits
        is_followed = job.scores_predictions and penalty is None
        rounds = Rounds.of(estimator, space, fit_params if is_followed else None)
    return Setup(space, job, samples, penalty, search.return_train_score, rounds=rounds)


def pose(search: Any, setup: Setup, budget: Budget, slots: int) -> Problem:
    samples, n_rows = setup.samples, setup.samples.n_rows
    minority = n_rows - samples.class_sizes.max()
    for_minority = math.ceil(MINORITY_ROWS * n_rows / minority) if minority else 0

    def whole_groups(*sample: Any) -> int:
        return budget.spend_on("drawing a sample", lambda: samples.whole_groups(*sample))

    return Problem(
        setup.space,
        budget.fresh,
        n_rows,
        train_sizes=samples.splits.train_sizes,
        test_sizes=samples.splits.test_sizes,
        split_order=samples.splits.order,
        min_rows=max(len(samples.class_sizes), 2),
        min_test_rows=max(for_minority, 5 * len(samples.class_sizes), budget.free_test_rows),
        slots=1 if budget.in_order else slots,
        grace=budget.grace,
        refit=bool(search.refit),
        needs_all_rows=bool(search.refit) and search.refit_rows == "all",
        chooses_winner=not callable(search.refit),
        penalty=setup.penalty,
        whole_groups=whole_groups if samples.has_groups else Problem.whole_groups,
        kinship=setup.kinship,
        rounds=setup.rounds,
    )


def _split(
    search: Any, X: Any, y: Any, classes: np.ndarray | None, params: dict[str, Any], budget: Budget
) -> Splits:
    n_rows = count_rows(X) or 0
    splitter = choose_splitter(search.cv, y, classes, is_classifier(search.estimator))
    is_stratified = type(splitter) is StratifiedKFold
    if classes is not None and is_stratified and n_rows >= MANY_ROWS and _is_one_label(y):
        y = classes  # which split alike, and are quicker to sort than strings
    else:
        classes = None
    if params.get("groups") is None and are_plain_folds(splitter, n_rows, classes):
        return budget.spend_on("splitting", lambda: Folds(n_rows, splitter.n_splits, classes))
    return Splits(n_rows, splitter.split(X, y, **params))


def _is_one_label(y: Any) -> bool:
    return np.asarray(_safe_indexing(y, [0])).size == 1


def _indexable(value: Any, n_rows: int) -> Any:
    if not hasattr(value, "__len__") and hasattr(value, "__array__"):
        value = value if np.isscalar(value) else np.asarray(value)
    return indexable(value)[0] if count_rows(value) == n_rows else value


def _encodes_levels(space: Space) -> bool:
    """Whether the estimator, or a step that the search may swap in, treats numbers as levels."""
    steps = (value for axis in space.axes for value in axis.values if hasattr(value, "get_params"))
    names = [*space.own_values, *(name for step in steps for name in step.get_params())]
    return any(name.endswith(("handle_unknown", "min_categories")) for name in names)


def _checked(name: str, function: Callable[..., Any] | None) -> PerCandidate | None:
    if function is None:
        return None

    def checked(params: dict[str, Any], n_samples: int) -> float:
        value = function(dict(params), int(n_samples))
        if type(value) in (float, int) and 0 <= value < math.inf:
            return value
        return check_number(f"{name}({plain(params)}, {n_samples})", value, at_least=0)

    return checked
