"""What each strategy promises, on a simulated clock or with declared costs."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from benchmarks.simulation import simulate
from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.space import grid_space
from sklearn_budget._engine.trials import FINAL
from sklearn_budget._search.planning.costs import SearchCosts
from sklearn_budget._search.planning.cover import cover
from sklearn_budget._search.trials import SearchOutcome
from sklearn_budget.penalties import DimensionPenalty, FastDimensionPenalty, NormPenalty
from sklearn_budget.strategies import _NAMED, Coarse, FastRate
from tests.search.toys import CosineSeries, Toy, numbered, problem_of, rows_as_cost

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")


def test_coarse_nearly_matches_the_oracle_among_4096_classes_and_uniform_does_not():
    budget, noise, rng = 400_000, 0.5, np.random.default_rng(0)
    truth = 1 / np.arange(1, 4097)
    X = rng.random((60_000, 1))
    y = rng.normal(0, noise, len(X)) + CosineSeries(256)._basis(X) @ truth[:256]
    truth[256:] = 0

    def risk(model):
        """Expected squared error on new rows: the basis is orthonormal."""
        error = np.pad(model.coef_, (0, 4096 - model.dimension)) - truth
        return noise**2 + error @ error

    def search(strategy):
        return CoarseGridSearchCV(
            CosineSeries(),
            {"dimension": range(1, 4097)},
            budget=budget,
            strategy=strategy,
            complexity={"dimension": "increasing"},
            cost=lambda params, n: params["dimension"] * n,
            penalty=DimensionPenalty("dimension"),
            scoring="neg_mean_squared_error",
            random_state=0,
        ).fit(X, y)

    oracle = min(
        risk(CosineSeries(d).fit(X[: budget // d], y[: budget // d])) for d in range(1, 300, 3)
    )
    coarse, uniform = search("coarse"), search("uniform")
    assert len(set(coarse.history_["candidate"])) <= 20
    assert risk(coarse.best_estimator_) <= 2.2 * oracle
    assert risk(uniform.best_estimator_) > 1.2 * risk(coarse.best_estimator_)
    assert max(coarse.budget_used_, uniform.budget_used_) <= budget


def test_uniform_gives_each_class_an_equal_slice_and_returns_the_winner_as_fitted():
    search = CoarseGridSearchCV(
        Toy(),
        {"C": [1, 2, 4, 8]},
        budget=3200,
        strategy="uniform",
        cost=lambda params, n: params["C"] * n,
        penalty=lambda params, n: abs(params["C"] - 4) / n,
    ).fit(*numbered(1000))
    assert search.history_["n_samples"].tolist() == [800, 400, 200, 100]
    assert search.history_["start"].tolist() == [0, 800, 1600, 2400]
    assert search.history_["n_test_samples"].tolist() == [0] * 4
    expected = [0.5 - 4 / 800, 0.5 - 3 / 400, 0.5 - 1 / 200, 0.5 - 5 / 100]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected)
    # The first and third tie, and the one seen on more rows is preferred.
    assert (search.best_params_, search.best_n_samples_) == ({"C": 1}, 800)
    assert len(search.best_estimator_.y_) == 800


@pytest.mark.parametrize(
    ("strategy", "members"),
    [
        ("coarse", [2, 6, 14, 16]),
        (Coarse(ratio=4), [4, 16]),
        (Coarse(loss_bound=0.65), [2, 6]),
    ],
)
def test_the_coarse_grid_is_the_smallest_cover(strategy, members):
    """The penalty is C/10 whatever the rows, so a member at 2C stands in for C up to 2C."""
    search = CoarseGridSearchCV(
        Toy(),
        {"C": range(1, 17)},
        budget=1200,
        strategy=strategy,
        cost=rows_as_cost,
        penalty=lambda params, n: params["C"] / 10,
    ).fit(*numbered(1000))
    assert (search.history_["candidate"] + 1).tolist() == members
    assert set(search.history_["n_samples"]) == {1200 // len(members)}


@given(st.lists(st.floats(1e-4, 1e4), min_size=1, max_size=300), st.floats(1.1, 5), st.booleans())
def test_a_cover_holds_every_class_and_has_logarithmic_size(penalties, ratio, monotone):
    penalties = np.sort(penalties) if monotone else np.array(penalties)
    count = len(penalties)
    members = cover(np.arange(count)[:, None], np.zeros(count), penalties, ratio, count)
    for i, own in enumerate(penalties):
        assert any(j >= i and own <= penalties[j] <= ratio * own for j in members)
    if monotone:
        assert len(members) <= 1 + math.log(penalties[-1] / penalties[0], ratio)


def test_a_cover_never_crosses_from_one_chain_to_another():
    problem = problem_of({"C": [1, 2, 3], "trouble": ["a", "b"], "quality": [0.1, 0.2]}, 1)
    space = problem.space
    members = cover(space.levels, space.chains, np.ones(12), 2, 12)
    assert sorted(members) == [8, 9, 10, 11]


@pytest.mark.parametrize("strategy", _NAMED)
@given(
    seed=st.integers(0, 10**6),
    budget=st.floats(0.05, 300),
    declared=st.booleans(),
    penalised=st.booleans(),
    refit=st.booleans(),
    slots=st.integers(1, 3),
)
def test_no_strategy_spends_past_its_budget(
    strategy, seed, budget, declared, penalised, refit, slots
):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 9)
    fixed, slope = np.exp(rng.normal(-3, 2, count)), np.exp(rng.normal(-8, 2, count))
    power, quality = rng.uniform(0.5, 2, count), rng.normal(size=count)
    quality[rng.random(count) < 0.15] = np.nan

    def cost(params, n):
        c = params["C"]
        return (fixed[c] + slope[c] * n ** power[c]) * (1.5 + math.sin(n + c))

    def world(trial):
        hangs = not declared and rng.random() < 0.03
        seconds = 1e9 if hangs else cost(trial.params, trial.n_samples)
        return quality[trial.candidate] - trial.n_samples**-0.5, seconds, seconds / 10

    settings = {"slots": 1 if declared else slots, "refit": refit}
    if penalised:
        settings["penalty"] = lambda params, n: math.sqrt((params["C"] + 1) / n)
    problem = problem_of({"C": range(count)}, budget, 5000, 3, **settings)
    run = simulate(problem, strategy, world, cost if declared else None, cold=0.5)
    assert run.spent <= (budget if declared else 1.05 * budget + 0.5)
    assert (run.model is not None) == (refit and run.history.n_scored > 0)


def true_score(candidate, n):
    """Richer classes are better only on enough rows."""
    size = 2 ** (candidate / 3)
    return -0.3 / size - 0.5 * math.sqrt(size / n)


def tradeoff(trial):
    size, n = 2 ** (trial.candidate / 3), trial.n_samples
    noise = np.random.default_rng([trial.candidate, n, trial.split + 1]).normal(0, 0.05 / n**0.5)
    return true_score(trial.candidate, n) + noise, 0.002 + 1e-5 * size * n, 0.001


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("budget", [3, 30, 300])
def test_auto_beats_uniform_and_the_best_class_given_an_eighth_of_the_budget(budget, slots):
    problem = problem_of({"C": range(30)}, budget, 10**6, slots=slots)
    rows = [min(int((budget / 8 - 0.002) / 1e-5 / 2 ** (c / 3)), 10**6) for c in range(30)]
    hindsight = max(true_score(c, n) for c, n in enumerate(rows))
    run = simulate(problem, "auto", tradeoff)
    assert run.model.split == FINAL
    uniform = simulate(problem, "uniform", tradeoff).model
    ours, theirs = (true_score(trial.candidate, trial.n_samples) for trial in (run.model, uniform))
    assert ours >= max(hindsight, theirs)
    assert run.spent >= 0.8 * budget


def test_auto_races_a_large_grid_of_cheap_fits_to_its_best():
    grid = {"C": range(40), "quality": range(40)}

    def world(trial):
        a, b = divmod(trial.candidate, 40)
        noise = np.random.default_rng([trial.candidate, trial.split + 1]).normal(0, 0.002)
        return -math.hypot(a - 29, b - 7) / 100 + noise + trial.split / 10, 0.01, 0.0

    run = simulate(problem_of(grid, 10, 500), "auto", world)
    assert divmod(run.model.candidate, 40) == (29, 7)
    assert run.history.is_complete(run.model.candidate)
    assert run.model.n_samples == 500


@pytest.mark.parametrize("strategy", _NAMED)
def test_strategies_learn_the_wall_clock_and_use_it(strategy):
    settings = {"penalty": lambda params, n: 0.5 * math.sqrt(2 ** (params["C"] / 3) / n)}

    problem = problem_of({"C": range(30)}, 30, 10**7, **settings)
    run = simulate(problem, strategy, tradeoff, cold=2)
    # The comparisons of `fast_rate` refit cheaper classes, and so leave much of each slice.
    assert (0.15 if strategy == "fast_rate" else 0.7) * 30 <= run.spent <= 1.05 * 30 + 0.5
    # Costs span a factor of 800, and `auto` learns that from its first long step.
    assert run.history.n_lost <= (strategy == "auto")


@pytest.mark.parametrize(("fixed", "power"), [(0.5, 1.0), (0.002, 1.0), (0.002, 2.0)])
def test_the_model_of_time_predicts_three_times_the_rows_despite_a_delay(fixed, power):
    problem = problem_of({}, 60)
    history = problem.history()

    def seconds(n):
        return fixed + (n / 8000) ** power

    for n in (125, 250, 500, 1000, 2000, 4000, 8000):
        cost = seconds(n) + 3 * (n == 500)
        outcome = SearchOutcome("scored", 0, fit_time=cost)
        history += [replace(problem.trial(0, 0, n, n), cost=cost, outcome=outcome)]
    costs = SearchCosts(problem)
    costs.update(history)
    expected = costs.expected(0, 24_000, final=True).item()
    assert expected == pytest.approx(seconds(24_000), rel=0.3)


def test_declared_costs_give_the_same_run_for_any_number_of_jobs():
    def run(n_jobs):
        grid = {"quality": np.linspace(0, 1, 9), "C": [1, 2]}
        settings = {"budget": 9000, "cost": rows_as_cost, "random_state": 0, "n_jobs": n_jobs}
        return CoarseGridSearchCV(Toy(), grid, **settings).fit(*numbered(20_000))

    one, two = run(1), run(2)
    np.testing.assert_equal(one.history_, two.history_)
    np.testing.assert_equal(one.best_rows_, two.best_rows_)
    assert one.budget_used_ == one.history_["cost"].sum() == one.history_["n_samples"].sum() <= 9000
    assert one.best_params_["quality"] == 1


def test_penalties_follow_their_formulas():
    assert DimensionPenalty("d", scale=3)({"d": 16}, 400) == pytest.approx(0.6)
    assert FastDimensionPenalty("d", 2)({"d": 5}, 1000) == pytest.approx(0.01 * math.log(1000))
    assert NormPenalty(lambda params: 1 / params["alpha"])({"alpha": 0.1}, 25) == pytest.approx(2)


class Table(Toy):
    """Its training score is looked up by its `C`."""

    def score(self, X, y):
        return self.quality[self.C]


@pytest.mark.parametrize(
    ("scores", "weight", "winner"),
    [
        ({1: 0.0, 3: 0.3, 9: 1.0}, 1, 9),
        ({1: 0.0, 3: 0.3, 9: 0.85}, 1, 3),  # 9 beats 1 after penalties, but not 3
        ({1: 0.0, 3: 0.1, 9: 0.2}, 1, 1),
        ({1: 0.0, 3: 0.3, 9: 1.0}, 3.5, 1),
    ],
)
def test_fast_rate_takes_the_largest_class_that_beats_each_smaller_on_its_rows(
    scores, weight, winner
):
    search = CoarseGridSearchCV(
        Table(quality=scores),
        {"C": [1, 3, 9]},
        budget=8100,
        strategy=FastRate(weight=weight),
        cost=lambda params, n: params["C"] * n,
        penalty=lambda params, n: params["C"] / 10,
    ).fit(*numbered(1000))
    fits = set(zip(search.history_["candidate"], search.history_["n_samples"], strict=True))
    assert fits == {(0, 900), (1, 300), (2, 100), (0, 300), (0, 100), (1, 100)}
    assert (search.best_params_["C"], search.best_n_samples_) == (winner, 900 // winner)


@pytest.mark.parametrize("penalty", [None, lambda params, n: 0.5 / math.sqrt(n)])
def test_the_bandit_tries_every_class_and_spends_most_on_the_best(penalty):
    grid = {"quality": [0.3, 0.6, 0.9, 0.5, 0.7]}
    search = CoarseGridSearchCV(
        Toy(), grid, budget=50_000, strategy="bandit", cost=rows_as_cost, penalty=penalty
    ).fit(*numbered(100_000))
    spent = np.bincount(search.history_["candidate"], search.history_["cost"])
    assert search.best_params_ == {"quality": 0.9}
    assert spent.min() > 0
    assert spent[2] > 0.75 * 50_000


@pytest.mark.parametrize("strategy", ["coarse", "fast_rate"])
def test_an_estimated_penalty_finds_a_good_class_among_few(strategy):
    rng = np.random.default_rng(0)
    X = rng.random((40_000, 1))
    y = CosineSeries(6)._basis(X).sum(axis=1) + rng.normal(0, 1, len(X))
    search = CoarseGridSearchCV(
        CosineSeries(),
        {"dimension": range(1, 257)},
        budget=3e6,
        strategy=strategy,
        complexity={"dimension": "increasing"},
        cost=lambda params, n: params["dimension"] * n,
        random_state=0,
    ).fit(X, y)
    assert len(set(search.history_["candidate"])) <= 30
    assert 6 <= search.best_params_["dimension"] <= 40


def test_uniform_compares_on_the_splits_that_candidates_share():
    """The better candidate is cheap, so it also runs the later splits, which are harder."""
    run = simulate(
        problem_of({"C": [0.3, 1.2]}, 4000, 1000),
        "uniform",
        lambda trial: (-0.1 * trial.candidate - trial.split, 0, 0),
        cost=lambda params, n: n * params["C"],
    )
    assert [len(run.history[c].top) for c in (0, 1)] == [4, 1]
    assert run.model.candidate == 0


@pytest.mark.parametrize("seconds", [3, 4.5])
def test_a_slow_candidate_is_scored_when_there_is_time_for_it(seconds):
    def world(trial):
        return trial.candidate, seconds if trial.candidate == 2 else 0.01, 0

    run = simulate(problem_of({"C": [1, 2, 3]}, 11, 500, 1, refit=False), "auto", world, cold=1)
    assert run.history[2].status == "scored"


def test_a_loss_bound_that_leaves_out_every_class_is_named():
    problem = problem_of({"C": [1, 2]}, 99, penalty=lambda params, n: 2.0)
    with pytest.raises(ValueError, match="loss_bound=1 leaves out every class"):
        simulate(problem, Coarse(loss_bound=1), tradeoff, rows_as_cost)


@pytest.mark.parametrize("qualities", [[0.1, 0.9, 0.5], [0.5, 0.1, 0.9], [0.1, 0.2, 0.3, 0.9]])
def test_auto_looks_at_every_candidate_of_a_tiny_grid(qualities):
    search = CoarseGridSearchCV(
        Toy(), {"quality": qualities}, cost=rows_as_cost, budget=9000, random_state=0
    )
    assert search.fit(*numbered(20_000)).best_params_ == {"quality": 0.9}


def test_candidates_that_fail_everywhere_are_not_repeated_and_leave_the_win_to_one_that_works():
    def world(trial):
        return 1.0 if trial.candidate == 5 else math.nan, 1e-5 * trial.n_samples, 0

    run = simulate(problem_of({"C": range(6)}, 20), "auto", world)
    fits = [(trial.candidate, trial.split, trial.n_samples) for trial in run.history]
    assert len(fits) == len(set(fits))
    assert run.model.candidate == 5


def test_an_invalid_first_candidate_does_not_keep_the_others_from_every_split():
    start = problem_of({"C": range(3)}, 1).space.start

    def world(trial):
        return math.nan if trial.candidate == start else trial.candidate, 0.01, 0

    run = simulate(problem_of({"C": range(3)}, 600, 20_000), "auto", world)
    assert all(run.history.is_complete(c) for c in range(3) if c != start)
    assert {t.n_test_samples for t in run.history[run.model.candidate].top.values()} == {4000}


@pytest.mark.parametrize("seed", range(5))
def test_no_forecast_makes_a_winner_of_one_that_another_beat_on_the_same_rows(seed):
    quality = np.random.default_rng(seed).random(30)
    problem = problem_of({"C": range(30)}, 9000, 20_000)
    run = simulate(problem, "auto", lambda t: (quality[t.candidate], 0, 0), rows_as_cost)
    rows = run.history[run.model.candidate].scored_rows
    rivals = [c for c, past in run.history.summaries.items() if 0 < past.scored_rows <= rows]
    assert quality[run.model.candidate] == quality[rivals].max()


def test_own_values_that_look_dear_on_samples_still_get_a_whole_split():
    def world(trial):
        """A booster's trees grow with the rows until they have all their leaves."""
        own, n = trial.candidate == 5, trial.n_samples
        seconds = 0.001 * min(n, 800) if own else 0.1
        return (-(n**-0.5) * 10 + 0.1 if own else -(n**-0.5) * 3 - 0.1), seconds, 0.0

    problem = problem_of({"C": [0.01, 0.02, 0.05, 0.1, 0.5, 1.0, *range(2, 60)]}, 10, 3500)
    run = simulate(problem, "auto", world, cold=1)
    assert (run.model.candidate, run.model.n_samples) == (5, 3500)


@pytest.mark.parametrize(("library", "first"), [("sklearn", 32), ("xgboost", 6)])
def test_a_depth_of_none_is_no_limit_to_scikit_learn_and_the_default_to_xgboost(library, first):
    model = DecisionTreeRegressor() if library == "sklearn" else XGBRegressor()
    space = grid_space(model, {"max_depth": [2, 6, 8, 16, 32]})
    assert space.params[space.start] == {"max_depth": first}
