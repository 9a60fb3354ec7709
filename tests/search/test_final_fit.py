"""The final fit, and the second round after one that ended early, on a simulated clock."""

import numpy as np
import pytest
from sklearn_budget._search.conduct import Search
from sklearn_budget._search.driver import Driver
from sklearn_budget._search.ledger import FINAL, Fit

from benchmarks.simulation import SimulatedExecutor, simulate
from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._search.planning.problem import by_merit
from sklearn_budget._search.planning.timing import costs_of
from tests.search.toys import Toy, numbered, problem_of

N_ROWS = 100_000


class Scripted:
    """Tries one more candidate in each round, on 80% of the rows, and prefers the best score."""

    def __init__(self, problem):
        self._problem, self.n_rounds = problem, 1

    def next_fits(self, ledger, running, left):
        untried = self.n_rounds - 1 not in ledger.standings and not running
        return [Fit(self.n_rounds - 1, 0, 80_000)] if untried else []

    def preference(self, ledger, left):
        return by_merit(self._problem, ledger, ledger.mean_scores())


def two_rounds(world, budget=100, **settings):
    """The fit whose model is returned, and the ledger."""
    problem = problem_of({"C": [1, 2]}, budget, N_ROWS, 1, **settings)
    driver = Driver(problem, SimulatedExecutor(world, 1, 0, lambda fit: 0), lambda *task: task)
    policy = Scripted(problem)
    search = Search(problem, policy, costs_of(problem), driver)
    search.compare()
    search.fit_winner()
    policy.n_rounds += 1
    search.use_the_rest()
    model = search.settle().load()
    assert search.preference[0] == model.candidate
    assert driver.spent <= 1.05 * budget + 0.5
    return model, driver.ledger


def world_of(score, final_score=0.0, final_time=None, pace=1e-4):
    """The first candidate scores 0. The arguments describe the second."""

    def world(fit):
        seconds = pace * fit.n_samples
        if fit.candidate == 1 and fit.split == FINAL:
            return final_score, final_time or seconds, 0.0
        return score * fit.candidate, seconds, 0.0

    return world


@pytest.mark.parametrize(("score", "winner", "n_finals"), [(1, 1, 2), (-1, 0, 1)])
def test_a_second_round_refits_only_for_a_better_candidate(score, winner, n_finals):
    model, ledger = two_rounds(world_of(score))
    assert (model.candidate, model.split, model.n_samples) == (winner, FINAL, N_ROWS)
    assert (ledger.n_scored, ledger.n_final) == (2, n_finals)


@pytest.mark.parametrize("settings", [{"budget": 20}, {"cost": lambda c, n: 1e-4 * n}])
def test_there_is_no_second_round_with_little_left_or_with_declared_costs(settings):
    assert list(two_rounds(world_of(1), **settings)[1].standings) == [0]


@pytest.mark.parametrize("needs_all_rows", [False, True])
@pytest.mark.parametrize("mishap", [{"final_score": np.nan}, {"final_time": 1e9}])
def test_a_second_final_fit_that_is_lost_leaves_the_first(mishap, needs_all_rows):
    model, ledger = two_rounds(world_of(1, **mishap), needs_all_rows=needs_all_rows)
    assert ledger.records[-1].fit == Fit(1, FINAL, N_ROWS, keep=True)
    assert (model.candidate, model.n_samples) == (0, N_ROWS)


def test_where_all_rows_are_needed_caution_does_not_settle_for_fewer():
    """There is just time for all rows, but not for a margin beyond it."""

    def world(fit):
        return 0.0, 50 * (fit.n_samples / N_ROWS) ** 1.1, 0.0

    assert two_rounds(world, budget=95)[0].n_samples < N_ROWS
    assert two_rounds(world, budget=95, needs_all_rows=True)[0].n_samples == N_ROWS


def test_where_all_rows_are_needed_probes_leave_time_for_a_fit_slower_than_predicted():
    def world(fit):
        noise = np.random.default_rng([fit.candidate, fit.n_samples]).normal(0, 0.01)
        seconds = 0.01 + 3 * fit.n_samples / N_ROWS * (1.9 if fit.split == FINAL else 1)
        return noise - fit.n_samples**-0.5, seconds, 0.0

    problem = problem_of({"quality": range(12)}, 20, N_ROWS, needs_all_rows=True)
    assert simulate(problem, "auto", world).model.n_samples == N_ROWS


def test_a_callable_refit_is_shown_only_candidates_that_can_afford_all_rows():
    search = CoarseGridSearchCV(
        Toy(),
        {"quality": [0.1, 0.2, 0.9]},
        budget=50_000,
        cost=lambda params, n: 10**6 if (params["quality"], n) == (0.9, 1000) else n,
        strategy="uniform",
        refit=lambda results: int(np.argmax(results["mean_test_score"])),
        refit_rows="all",
    ).fit(*numbered(1000))
    assert (search.best_params_, search.best_n_samples_) == ({"quality": 0.2}, 1000)
