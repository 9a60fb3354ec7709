"""A search run on a simulated clock, against curves that say what each fit scores and costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from sklearn_budget._search.conduct import Search
from sklearn_budget._search.driver import Driver
from sklearn_budget._search.ledger import FINAL, Fit, Ledger, Outcome
from sklearn_budget._search.planning.problem import Problem
from sklearn_budget._search.planning.timing import costs_of
from sklearn_budget._search.running.job import Result
from sklearn_budget.strategies import _resolve

# A fit's score, seconds to fit and seconds to score. A NaN score is a failure.
World = Callable[[Fit], tuple[float, float, float]]


class SimulatedExecutor:
    """Slots on a clock that moves only when a fit ends. A worker takes `cold` seconds to start."""

    def __init__(self, world: World, slots: int, cold: float, gap: Callable[[Fit], float]) -> None:
        self._gap = gap
        self._world, self._cold, self._time = world, cold, 0.0
        self._ready_at = [cold] * slots
        self._running: dict[int, tuple[float, Result]] = {}

    def now(self) -> float:
        return self._time

    def has_room(self) -> bool:
        return any(ready <= self._time for ready in self._ready_at)

    def start(self, key: int, task: tuple[Fit, float], deadline: float) -> None:
        fit, keep_from = task
        self._ready_at.remove(min(self._ready_at))
        score, fit_time, score_time = self._world(fit)
        status = "failed" if math.isnan(score) else "scored"
        if fit.split == FINAL and status == "scored":
            status, score, score_time = "fitted", math.nan, 0.0
        error = "It failed." if status == "failed" else ""
        outcome = Outcome(
            status, score, score + self._gap(fit), {"score": score}, {}, fit_time, score_time, error
        )
        kept = status == "fitted" or score >= keep_from
        end, result = (
            self._time + fit_time + score_time,
            Result(outcome, (lambda: fit) if kept else None),
        )
        self._running[key] = (
            (end, result) if end <= deadline else (deadline, Result(Outcome("timeout")))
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
    model: Fit | None  # the fit whose model would be returned
    ledger: Ledger
    spent: float


def simulate(
    problem: Problem,
    strategy: object,
    world: World,
    cold: float = 0.0,
    gap: Callable[[Fit], float] | None = None,
) -> Simulated:
    """`gap` is how far a fit's training score lies above its score: by default, its penalty."""
    costs = costs_of(problem)
    policy = _resolve(strategy)._policy(problem, costs)
    penalty = problem.penalty or (lambda candidate, n: math.sqrt((candidate + 1) / n))
    gap = gap or (lambda fit: penalty(fit.candidate, fit.n_samples))
    executor = SimulatedExecutor(world, problem.slots, cold, gap)
    driver = Driver(problem, executor, lambda fit, keep_from: (fit, keep_from))
    search = Search(problem, policy, costs, driver)
    search.compare()
    if search.preference and problem.refit:
        search.fit_winner()
        search.use_the_rest()
    held = search.settle()
    return Simulated(held and held.load(), driver.ledger, driver.spent)
