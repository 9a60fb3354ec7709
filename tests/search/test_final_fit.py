"""The final fit, and the second round after one that ended early, on a simulated clock."""

from functools import partial

import numpy as np
import pytest

from benchmarks.simulation import simulate
from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.trials import FINAL
from tests.search.toys import Scripted, Toy, numbered, one_after_each_final_fit, problem_of

N_ROWS = 100_000


def two_rounds(world, budget=100, cost=None, rows=80_000, **settings):
    """The trial whose model is returned, and the history."""
    problem = problem_of({"C": [1, 2]}, budget, N_ROWS, 1, **settings)
    plan = partial(one_after_each_final_fit, rows=rows)
    run = simulate(problem, partial(Scripted, plan), world, cost)
    assert run.spent <= 1.05 * budget + 0.5
    return run.model, run.history


def world_of(score, final_score=0.0, final_time=None, pace=1e-4):
    """The first candidate scores 0. The arguments describe the second."""

    def world(trial):
        seconds = pace * trial.n_samples
        if trial.candidate == 1 and trial.split == FINAL:
            return final_score, final_time or seconds, 0.0
        return score * trial.candidate, seconds, 0.0

    return world


@pytest.mark.parametrize(("score", "winner", "n_finals"), [(1, 1, 2), (-1, 0, 1)])
def test_a_second_round_refits_only_for_a_better_candidate(score, winner, n_finals):
    model, history = two_rounds(world_of(score))
    assert (model.candidate, model.split, model.n_samples) == (winner, FINAL, N_ROWS)
    assert (history.n_scored, sum(trial.split == FINAL for trial in history)) == (2, n_finals)


@pytest.mark.parametrize("cost", [None, lambda params, n: 1e-4 * n], ids=["wall", "cost"])
@pytest.mark.parametrize(("budget", "winner"), [(20, 0), (28, 0), (40, 1)])
def test_a_second_round_changes_the_winner_only_if_it_can_afford_as_many_rows(budget, winner, cost):
    """Each round takes 8 to compare and 10 for its final fit."""
    model, _ = two_rounds(world_of(1), budget, cost)
    assert (model.candidate, model.n_samples) == (winner, N_ROWS)


@pytest.mark.parametrize("needs_all_rows", [False, True])
@pytest.mark.parametrize("mishap", [{"final_score": np.nan}, {"final_time": 1e9}])
def test_a_second_final_fit_that_is_lost_leaves_the_first(mishap, needs_all_rows):
    model, history = two_rounds(world_of(1, **mishap), needs_all_rows=needs_all_rows)
    last = history.trials[-1]
    assert (last.candidate, last.split, last.n_samples) == (1, FINAL, N_ROWS)
    assert (model.candidate, model.n_samples) == (0, N_ROWS)


@pytest.mark.parametrize(
    ("rows", "budget", "needs_all_rows"),
    [(80_000, 95, True), (40_000, 88, True), (80_000, 95, False)],
)
def test_caution_does_not_settle_for_fewer_rows_where_all_are_needed_or_most_are_had(
    rows, budget, needs_all_rows
):
    """There is just time for all rows, but not for a margin beyond it."""

    def world(trial):
        return 0.0, 50 * (trial.n_samples / N_ROWS) ** 1.1, 0.0

    model, _ = two_rounds(world, budget, rows=rows, needs_all_rows=needs_all_rows)
    assert model.n_samples == N_ROWS


def test_where_all_rows_are_needed_probes_leave_time_for_a_fit_slower_than_predicted():
    def world(trial):
        noise = np.random.default_rng([trial.candidate, trial.n_samples]).normal(0, 0.01)
        seconds = 0.01 + 3 * trial.n_samples / N_ROWS * (1.9 if trial.split == FINAL else 1)
        return noise - trial.n_samples**-0.5, seconds, 0.0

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
        random_state=0,
    ).fit(*numbered(1000))
    assert (search.best_params_, search.best_n_samples_) == ({"quality": 0.2}, 1000)


@pytest.mark.parametrize("hangs", [0, 1])
@pytest.mark.parametrize("cold", [0.1, 1.5, 3.5, 6.0])
@pytest.mark.parametrize("budget", [20, 40, 120])
def test_another_try_of_a_candidate_that_hangs_leaves_time_to_replace_its_worker(
    budget, cold, hangs
):
    def world(trial):
        seconds = 1e6 if trial.candidate == hangs else 0.002
        return trial.candidate - 1 / trial.n_samples, seconds, 0.0

    run = simulate(problem_of({"quality": range(3)}, budget, 200), "auto", world, cold=cold)
    assert run.history.n_lost
    assert (run.model.candidate, run.model.n_samples) == (2, 200)
