"""The low-rank factor, and what it may hold in memory."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from benchmarks.method import peak_bytes
from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from sklearn_budget import EarlyStoppedKernelBoostClassifier as Classifier
from tests.kernel.reference import table

NEW, TRUTH = table(300, noise=0, seed=1)


def test_a_low_rank_factor_gives_nearly_the_exact_model():
    X, y = table(800)
    exact, low = (Regressor(gamma=0.2, n_components=m, random_state=0) for m in (None, 200))
    assert_allclose(low.fit(X, y).predict(X), exact.fit(X, y).predict(X), atol=0.02)
    assert low.n_components_ == 200 < exact.n_components_
    values = np.linalg.eigvalsh(rbf_kernel(X, gamma=0.2) / 800)[::-1]
    assert_allclose(low.eigenvalues_[:30], values[:30], rtol=1e-3)


def test_the_rank_follows_what_the_data_needs():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 3))
    easy, hard = (
        Regressor(random_state=0).fit(X, np.sin(w * X).prod(axis=1) + rng.normal(0, 0.05, 2000))
        for w in (1, 8)
    )
    assert easy.n_components_ <= 256 < 400 < hard.n_components_
    assert hard.score(X, np.sin(8 * X).prod(axis=1)) > 0.99


def test_outlying_rows_become_landmarks():
    X, y = table(30_000, d=2)
    X[[7, 20_001]], y[[7, 20_001]] = [[30, 30], [-30, 30]], [5, -5]
    model = Regressor(gamma=0.5, n_components=100, random_state=0).fit(X, y)
    assert {(30, 30), (-30, 30)} <= set(map(tuple, model.landmarks_))


@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_no_array_of_rows_by_landmarks_is_held_past_the_memory_limit(kind):
    X, y = table(80_000, d=6)
    y, model = y if kind is Regressor else y > 0, kind(gamma=0.1, n_components=300)
    model.set_params(stopping=None, max_iter=4, random_state=0)
    with config_context(working_memory=8), threadpool_limits(2):
        assert peak_bytes(lambda: model.fit(X, y).predict(X)) < 80_000 * 300 * 4 * 0.6
    assert model.n_components_ == 300


def test_the_memory_limit_and_the_threads_do_not_change_the_model():
    X, y = table(12_000)
    model = Classifier(gamma=0.3, n_components=60, random_state=0)
    expected = model.fit(X, y > 0).predict_proba(NEW)
    with config_context(working_memory=1), threadpool_limits(1):
        assert_allclose(model.fit(X, y > 0).predict_proba(NEW), expected, atol=1e-6)


def test_single_precision_gives_the_model_of_double_precision(monkeypatch):
    X, y = table(15_000, d=8)
    model = Regressor(gamma=0.1, n_components=300, stopping=None, max_iter=10**4, random_state=0)
    single = model.fit(X, y).predict(X[:500])
    monkeypatch.setattr("sklearn_budget._kernel.factor._SINGLE_ENTRIES", np.inf)
    assert 0 < np.abs(model.fit(X, y).predict(X[:500]) - single).max() < 1e-3


def test_a_prediction_depends_on_its_batch_by_no_more_than_single_precision():
    model = Regressor(random_state=0).fit(*table(2000))
    many = table(20_000, seed=2)[0]
    alone = np.array([model.predict([row])[0] for row in many[-50:]])
    # Each of the two is within 0.3% of the noise of the exact one.
    assert np.sqrt(np.square(model.predict(many)[-50:] - alone).mean()) < 6e-3 * model.noise_std_


def test_the_exact_kernel_on_too_many_rows_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"exact kernel on 200,000 rows would need 320\.00 GB"):
        Regressor(n_components=None).fit(*table(200_000))


def test_points_that_are_kept_between_passes_give_the_model_of_kept_tiles():
    X, y = table(3000)
    X = pd.DataFrame(X).assign(level=np.arange(3000) % 7).astype({"level": "category"})
    model = Classifier(gamma="adaptive", n_components=150, random_state=0)
    X.columns = X.columns.astype(str)
    expected = model.fit(X, y > 0).predict_proba(X)
    with config_context(working_memory=1):
        assert_allclose(model.fit(X, y > 0).predict_proba(X), expected, atol=1e-6)
