import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise
from sklearn.model_selection import cross_val_score

from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from sklearn_budget import EarlyStoppedKernelBoostClassifier as Classifier
from sklearn_budget._kernel.kernels import FORMS
from tests.kernel.reference import labels, table

X, y = table(120)
NEW, TRUTH = table(300, noise=0, seed=1)


def unit(A):
    return np.clip((A - X.min(axis=0)) / np.ptp(X, axis=0), 0, 1)


def cubic_splines(A, B):
    """1 + ab + ∫(a − u)₊(b − u)₊ du for each column, with the integral done numerically."""
    u = (np.arange(2000) + 0.5) / 2000
    ramps = [np.maximum(unit(Z).T[:, :, None] - u, 0) for Z in (A, B)]
    lines = unit(A).T[:, :, None] * unit(B).T[:, None]
    return np.prod(1 + lines + ramps[0] @ ramps[1].transpose(0, 2, 1) / 2000, axis=0)


REFERENCES = {
    "rbf": lambda A, B: pairwise.rbf_kernel(A, B, gamma=0.3),
    "laplacian": lambda A, B: pairwise.laplacian_kernel(A, B, gamma=0.3),
    "matern": Matern(0.6**-0.5, nu=1.5),
    "hyperbolic": lambda A, B: np.exp(1.5 - np.sqrt(1.5**2 + 0.9 * cdist(A, B, "sqeuclidean"))),
    "polynomial": lambda A, B: pairwise.polynomial_kernel(A, B, 3, 0.3, 1),
    "linear": pairwise.linear_kernel,
    "sobolev1": lambda A, B: np.prod(1 + np.minimum(unit(A)[:, None], unit(B)), axis=2),
    "sobolev2": cubic_splines,
}


@pytest.mark.parametrize("name", FORMS)
def test_a_named_kernel_equals_its_formula_given_as_a_function_or_a_matrix(name):
    formula, settings = REFERENCES[name], {"gamma": 0.3, "stopping": None, "max_iter": 200}
    named = Regressor(name, **settings).fit(X, y).predict(NEW)
    assert_allclose(Regressor(formula, **settings).fit(X, y).predict(NEW), named, atol=1e-5)
    given = Regressor("precomputed", **settings).fit(formula(X, X), y)
    assert_allclose(given.predict(formula(NEW, X)), named, atol=1e-5)


@pytest.mark.parametrize("nu", [0.5, 0.8, 2.5, 4.0, np.inf])
def test_the_matern_kernel_has_any_smoothness(nu):
    model = Regressor("matern", gamma=0.3, nu=nu).fit(X, y)
    expected = np.linalg.eigvalsh(Matern(0.6**-0.5, nu=nu)(X) / len(X))[::-1]
    assert_allclose(model.eigenvalues_[:50], expected[:50], rtol=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_scale_and_auto_mean_what_they_do_in_svc(storage):
    Z = np.where(X > 0, 3 * X, 0)
    assert Regressor(gamma="scale").fit(storage(Z), y).gamma_ == pytest.approx(1 / 3 / Z.var())
    assert Regressor(gamma="auto").fit(storage(Z), y).gamma_ == pytest.approx(1 / 3)


@pytest.mark.parametrize("name", ["auto", *FORMS])
def test_shifting_or_rescaling_a_column_changes_nothing(name):
    def moved(A):
        return A * [1e-4, 1, -3e5 if name != "sobolev1" and name != "sobolev2" else 3] + [0, 1e4, 7]

    expected = Regressor(name).fit(X, y).predict(NEW)
    assert_allclose(Regressor(name).fit(moved(X), y).predict(moved(NEW)), expected, atol=1e-5)


@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_noise_columns_fade(kind):
    X, y = table(2000, d=12)
    y = y if kind is Regressor else labels(y, 2)
    model = kind().fit(X[:350], y[:350])
    assert np.median(model.feature_scales_[2:]) < 0.25 * model.feature_scales_[:2].mean()
    assert model.feature_scales_[2:].max() < model.feature_scales_[:2].min()
    assert model.score(X[350:], y[350:]) > 0.85


@pytest.mark.parametrize("d", [6, 400])
@pytest.mark.parametrize("name", ["auto", "rbf", "laplacian", "matern", "polynomial", "linear"])
def test_sparse_and_dense_rows_give_the_same_model(name, d):
    Z = sparse.random_array((150, d), density=max(0.03, 3 / d), rng=0).toarray()
    Z[:, 0] = 1e3 + X[np.arange(150) % 120, 0]
    target = np.sin(Z[:, 0]) + Z[:, 1:].sum(axis=1) + np.random.default_rng(0).normal(0, 0.2, 150)
    dense = Regressor(name).fit(Z[:100], target[:100])
    stored = Regressor(name).fit(sparse.csc_matrix(Z[:100]), target[:100])
    for model, rows in ((stored, Z), (stored, sparse.csr_array(Z)), (dense, sparse.coo_array(Z))):
        assert_allclose(model.predict(rows), dense.predict(Z), atol=1e-4)


def test_a_precomputed_kernel_is_split_on_both_axes():
    scores = cross_val_score(Regressor("precomputed"), REFERENCES["rbf"](X, X), y)
    assert_allclose(scores, cross_val_score(Regressor(gamma=0.3), X, y), atol=1e-6)


@pytest.mark.parametrize("n_components", ["auto", 20])
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (pairwise.euclidean_distances, "not positive semidefinite"),
        (lambda A, B: np.tanh(A @ B.T), "not positive semidefinite"),
        (lambda A, B: np.exp(A[:, :1] - B[:, 0]), "differs from its transpose"),
        (lambda A, B: A @ B[:-1].T, "square"),
        (lambda A, B: A @ B.T * np.nan, "NaN"),
    ],
)
def test_what_is_no_kernel_is_refused(function, cause, n_components):
    with pytest.raises(ValueError, match=cause):
        Regressor(function, n_components=n_components).fit(X, y)
    with pytest.raises(ValueError, match=cause):
        Classifier("precomputed", n_components=n_components).fit(function(X, X), y > 0)


def test_a_kernel_rounded_to_single_precision_is_accepted():
    K = pairwise.rbf_kernel(X[:, :2], gamma=0.05)
    assert np.linalg.eigvalsh(K.astype(np.float32).astype(float)).min() < 0
    model = Regressor("precomputed", stopping=None, max_iter=1000)
    rounded = model.fit(K.astype(np.float32), y).predict(K)
    assert_allclose(rounded, model.fit(K, y).predict(K), atol=1e-3)
