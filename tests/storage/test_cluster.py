"""A real cluster of worker processes, on this machine's loopback."""

import asyncio
import os
import sys
import time

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Nanny
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from benchmarks.cluster import Traffic, local_cluster
from sklearn_budget import CoarseGridSearchCV, NewtonSketchLogistic, SketchedRidge
from sklearn_budget._design import Shards
from tests.storage.models import X, Y, assert_fits_as_in_memory


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


@pytest.fixture(scope="module")
def problem(client):
    rows = da.random.default_rng(0).standard_normal((8000, 120), chunks=(1000, -1)).persist()
    here = rows.compute()
    y = here[:, 0] + np.random.default_rng(0).logistic(size=len(here)) > 0
    return rows, y, NewtonSketchLogistic(random_state=0).fit(here, y).coef_


@pytest.mark.parametrize("name", ["ridge, sketched", "ridge, left out", "kernel, classes"])
@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
def test_a_cluster_gives_the_model_of_the_array(client, name):
    assert_fits_as_in_memory(name, lambda a: da.from_array(a, 100), lambda lazy: lazy.compute())


@pytest.mark.skipif(sys.platform != "linux", reason="it counts the bytes on Linux's loopback")
def test_blocks_stay_on_their_workers(client, problem):
    rows, y, expected = problem
    with Traffic(client) as traffic:
        model = NewtonSketchLogistic(solver="newton_cg").fit(rows, y)
    assert_allclose(model.coef_, expected, atol=1e-5)
    assert 0 < traffic.between_workers < rows.nbytes / 4


def test_a_search_sends_x_once_and_gives_the_scores_of_grid_search(client):
    class Counted(list):
        def __reduce__(self):
            sent.append(1)
            return list, (list(self),)

    def score(model, X, y):
        assert os.getpid() != caller
        return model.score(X, y)

    sent, caller, grid = [], os.getpid(), {"alpha": [0.1, 10, 1000]}
    with joblib.parallel_config(backend="dask"):
        search = CoarseGridSearchCV(Ridge(), grid, scoring=score, random_state=0)
        search.fit(Counted(X.tolist()), Y)
    expected = GridSearchCV(Ridge(), grid).fit(X, Y).cv_results_["mean_test_score"]
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert 1 <= len(sent) <= 3  # for 16 fits: dask pickles a graph to name it, and to send it


def overlapping_fits(folder, n_jobs=None, **options):
    """The most fits that a search on the cluster ran at once, and how many processes ran them."""

    def score(model, X, y):
        began = time.time()
        time.sleep(0.05)
        (folder / f"{os.getpid()} {began} {time.time()}").touch()
        return 0.0

    search = CoarseGridSearchCV(Ridge(), {"alpha": [1, 2, 3, 4]}, scoring=score, n_jobs=n_jobs)
    with joblib.parallel_config(backend="dask", **options):
        search.fit(X, Y)
    pids, starts, ends = np.array([path.name.split() for path in folder.iterdir()], float).T
    return max(((starts <= start) & (start < ends)).sum() for start in starts), len(set(pids))


def test_a_search_keeps_to_n_jobs(client, tmp_path):
    assert overlapping_fits(tmp_path, n_jobs=1)[0] == 1


def test_a_search_waits_for_a_worker_with_the_resources_that_it_needs(client, tmp_path):
    async def join():
        return await Nanny(client.scheduler.address, nthreads=2, resources={"GPU": 1})

    newcomer = asyncio.run_coroutine_threadsafe(join(), client.loop.asyncio_loop)
    try:
        assert overlapping_fits(tmp_path, resources={"GPU": 1}) == (1, 1)
    finally:
        client.sync(newcomer.result().close)


def test_searches_that_take_every_thread_of_the_cluster_leave_them_to_their_fits(client):
    def search(alpha):
        with joblib.parallel_config(backend="dask"):
            return CoarseGridSearchCV(Ridge(), {"alpha": [alpha, 1e6]}, budget=20).fit(X, Y)

    alphas = list(range(1, sum(client.nthreads().values()) + 1))
    searches = client.gather(client.map(search, alphas))
    assert [(s.best_params_["alpha"], s.best_n_samples_) for s in searches] == [
        (alpha, len(X)) for alpha in alphas
    ]


def test_an_unpersisted_shuffle_is_refused(client):
    frame = dd.from_pandas(pd.DataFrame({"a": Y, "k": np.arange(300) % 7}), npartitions=3)
    for unsteady in (frame.shuffle("k"), frame.merge(frame.rename(columns={"a": "b"}), on="k")):
        with pytest.raises(ValueError, match="persist"):
            SketchedRidge().fit(unsteady[["k"]], unsteady["a"])


def test_killing_a_worker_in_mid_fit_changes_only_the_time(client, problem, monkeypatch):
    rows, y, expected = problem
    rounds, total, victim = [], Shards.total, min(client.run(os.getpid).values())

    def sabotaged(*arguments):
        rounds.append(1)
        if len(rounds) == 4:
            psutil.Process(victim).kill()
        return total(*arguments)

    monkeypatch.setattr(Shards, "total", sabotaged)
    assert_allclose(NewtonSketchLogistic().fit(rows, y).coef_, expected, atol=1e-5)
    client.wait_for_workers(2)
    assert len(rounds) > 4
    assert victim not in client.run(os.getpid).values()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")
def test_a_search_returns_on_time_although_a_fit_hangs(client):
    class Sleeper(BaseEstimator):
        def __init__(self, seconds=0):
            self.seconds = seconds

        def fit(self, X, y):
            time.sleep(self.seconds)
            self.fitted_ = True
            return self

        def score(self, X, y):
            return 1.0

    client.run(exec, "import sklearn_budget", {})
    began = time.perf_counter()
    with joblib.parallel_config(backend="dask"):
        search = CoarseGridSearchCV(Sleeper(), {"seconds": [0, 6]}, budget=3, random_state=0)
        search.fit(X, Y)
    assert time.perf_counter() - began < 1.05 * 3 + 0.5
    assert search.best_params_ == {"seconds": 0}
