"""What holds of a search for any scores, costs and data."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config

from benchmarks.simulation import simulate
from sklearn_budget import CoarseGridSearchCV
from sklearn_budget.strategies import _NAMED
from tests.search.toys import Toy, problem_of, rows_as_cost

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")

N_ROWS = 20_000


class Curves:
    """Random learning curves and costs. Fitting a typical candidate on all rows costs about 1."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.seed, self.count = seed, int(rng.integers(2, 13))
        self._floor, self._excess = rng.uniform(0.1, 0.4, self.count), rng.uniform(0, 5, self.count)
        self._pace, self._power = rng.lognormal(0, 0.7, self.count), rng.uniform(1, 1.5)

    def cost(self, params, n):
        return 0.002 + self._pace[params["C"]] * (n / N_ROWS) ** self._power

    def error(self, trial):
        c, n = trial.candidate, trial.n_samples
        noise = np.random.default_rng([self.seed, c, n, trial.split + 1]).normal(0, 0.003)
        return self._floor[c] + self._excess[c] / n**0.5 + noise

    def search(self, budget, declared, summed=False):
        def world(trial):
            score = -self.error(trial) * (trial.n_test_samples if summed else 1)
            return score, self.cost(trial.params, trial.n_samples), 2e-5 * trial.n_test_samples

        problem = problem_of({"C": range(self.count)}, budget, N_ROWS)
        return simulate(problem, "auto", world, self.cost if declared else None)


CURVES = st.integers(0, 10**6).map(Curves)
BUDGETS = st.sampled_from([0.5, 1, 2, 4, 8, 16, 32, 64])


@given(CURVES, BUDGETS, st.booleans())
def test_multiplying_the_scorer_by_the_number_of_rows_does_not_change_the_winner(
    curves, budget, declared
):
    mean, total = (curves.search(budget, declared, summed).model for summed in (False, True))
    assert mean.candidate == total.candidate


@given(CURVES, BUDGETS, st.booleans())
def test_budget_is_left_unspent_only_when_nothing_is_left_to_try(curves, budget, declared):
    """What is left would buy no candidate a missing split and then its own final fit.

    Learned costs are estimates, so on the clock it may be up to three times that.
    """
    run = curves.search(budget, declared)
    left = (budget - run.spent) / (1 if declared else 3)
    for c in range(curves.count):
        split, final = (curves.cost({"C": c}, n) for n in (0.8 * N_ROWS, N_ROWS))
        assert run.history.is_complete(c) or left < split + final + 0.08 * (not declared)
    more_rows = min(2 * run.model.n_samples, N_ROWS)
    assert run.model.n_samples == N_ROWS or left < curves.cost(run.model.params, more_rows)


def numbers_in(data):
    """The arrays that hold the data's values, and so can change them."""
    if sp.issparse(data):
        return [data.data]
    return list(data) if isinstance(data, list) else [data]


def check_and_overwrite(*given):
    for part in (part for data in given for part in numbers_in(data)):
        assert (np.asarray(part) > 0).all(), "An earlier fit has changed this."
        part[:] = -1


class Scribbler(Toy):
    def fit(self, X, y, sample_weight, eval_set):
        check_and_overwrite(X, y, sample_weight, *eval_set[0])
        return super().fit(X, y)

    def score(self, X, y, sample_weight=None):
        check_and_overwrite(X, y, sample_weight)
        return super().score(X, y)


@given(
    table=st.sampled_from([np.array, np.asfortranarray, pd.DataFrame, sp.csr_array, list]),
    strategy=st.sampled_from(sorted(_NAMED)),
    budget=st.sampled_from([300, 1500, 10**5]),
    place=st.sampled_from(["caller", "threads", "worker"]),
    penalised=st.booleans(),
)
def test_no_fit_sees_data_that_another_has_changed(table, strategy, budget, place, penalised):
    X, y = table(np.ones((200, 2))), np.arange(200) % 2 + 1
    params = {"sample_weight": np.ones(200), "eval_set": [(np.ones((9, 2)), np.ones(9))]}
    search = CoarseGridSearchCV(
        Scribbler(),
        {"quality": [0.1, 0.2, 0.3]},
        budget=budget,
        strategy=strategy,
        cost=rows_as_cost,
        penalty=(lambda params, n: 1 / n) if penalised else None,
        n_jobs=1 if place == "caller" else 2,
        return_train_score=True,
        random_state=0,
    )
    with parallel_config("threading" if place == "threads" else "loky"):
        search.fit(X, y, **params)
    assert set(search.history_["status"]) <= {"scored", "fitted"}
    check_and_overwrite(X, y, params["sample_weight"], *params["eval_set"][0])
