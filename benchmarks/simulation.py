"""A search run on a simulated clock, against curves that say what each fit scores and costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from sklearn_budget._engine.budget import Account, Clock
from sklearn_budget._engine.costs import PerCandidate
from sklearn_budget._engine.loop import run_trials
from sklearn_budget._engine.running.job import Result
from sklearn_budget._engine.running.runner import Runner
from sklearn_budget._engine.trials import FINAL
from sklearn_budget._search.models import Models
from sklearn_budget._search.planning.costs import costs_for
from sklearn_budget._search.planning.planner import Planner
from sklearn_budget._search.planning.problem import Problem
from sklearn_budget._search.trials import SearchHistory, SearchOutcome, SearchTrial
from sklearn_budget._search.winner import result_so_far
from sklearn_budget.strategies import _resolve

# A fit's score, seconds to fit and seconds to score. A NaN score is a failure.
World = Callable[[SearchTrial], tuple[float, float, float]]


class SimulatedExecutor:
    """Slots on a clock that moves only when a fit ends. A worker takes `cold` seconds to start."""

    def __init__(
        self, world: World, slots: int, cold: float, gap: Callable[[SearchTrial], float]
    ) -> None:
        self._gap = gap
        self._world, self._cold, self._time = world, cold, 0.0
        self._ready_at = [cold] * slots
        self._running: dict[int, tuple[float, Result]] = {}

    def now(self) -> float:
        return self._time

    def has_room(self) -> bool:
        return any(ready <= self._time for ready in self._ready_at)

    def takes(self, task: tuple[SearchTrial, float]) -> bool:
        return True

    def is_elsewhere(self, home: object) -> bool:
        return False

    def start(self, key: int, task: tuple[SearchTrial, float], deadline: float) -> None:
        trial, keep_from = task
        self._ready_at.remove(min(self._ready_at))
        score, fit_time, score_time = self._world(trial)
        status = "failed" if math.isnan(score) else "scored"
        if trial.split == FINAL and status == "scored":
            status, score, score_time = "fitted", math.nan, 0.0
        error = "It failed." if status == "failed" else ""
        outcome = SearchOutcome(
            status,
            score,
            fit_time,
            score_time,
            error,
            train_score=score + self._gap(trial),
            test_scores={"score": score},
        )
        kept = status == "fitted" or score >= keep_from
        end, result = (
            self._time + fit_time + score_time,
            Result(outcome, (lambda: trial) if kept else None),
        )
        self._running[key] = (
            (end, result) if end <= deadline else (deadline, Result(SearchOutcome("timeout")))
        )

    def wait(self, until: float) -> list[tuple[int, Result]]:
        ends = [end for end, _ in self._running.values()]
        starts = [ready for ready in self._ready_at if ready > self._time]
        self._time = max(min(ends + starts) if ends else min([until, *starts]), self._time)
        done = [(key, result) for key, (end, result) in self._running.items() if end <= self._time]
        for key, result in done:
            del self._running[key]
            self._ready_at.append(self._time + self._cold * (result.outcome.status == "timeout"))
        return done


@dataclass(frozen=True)
class Simulated:
    model: SearchTrial | None  # the trial whose model would be returned
    history: SearchHistory
    spent: float


def simulate(
    problem: Problem,
    strategy: object,
    world: World,
    cost: PerCandidate | None = None,
    cold: float = 0.0,
    gap: Callable[[SearchTrial], float] | None = None,
) -> Simulated:
    """With no `cost`, times are learned. `strategy` may also be a function that gives an allocator.

    `gap` is how far a trial's training score lies above its score: by default, its penalty.
    """

    def penalty(trial: SearchTrial) -> float:
        if problem.penalty is None:
            return math.sqrt((trial.candidate + 1) / trial.n_samples)
        return problem.penalty(trial.params, trial.n_samples)

    executor = SimulatedExecutor(world, problem.slots, cold, gap or penalty)
    budget = Clock(problem.budget, executor.now) if cost is None else Account(problem.budget, cost)
    guess = min(cold, problem.restart)  # a slower start is news to the planner
    problem = replace(
        problem, grace=budget.grace, restart=guess, min_test_rows=budget.free_test_rows
    )
    costs, models = costs_for(problem, budget), Models(problem.space)
    allocator = (strategy if callable(strategy) else _resolve(strategy)._allocator)(problem, costs)
    planner, history = Planner(problem, allocator, costs, models), problem.history()
    runner = Runner(
        history, models, budget, executor, lambda trial: (trial, models.keep_from(trial))
    )
    run_trials(planner, runner)
    result = result_so_far(planner, history, models, budget)
    return Simulated(result.model and result.model.trial, history, budget.spent)
