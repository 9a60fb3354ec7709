"""Every kind of storage, on both paths, against the matrix written out in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import approx_fprime

from sklearn_budget import _design
from sklearn_budget._common import loss_functions
from sklearn_budget._design import Rowwise, linear_predictor, make_design

N, D = 1303, 37


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def misaligned(X):
    return np.frombuffer(b"-" + X.tobytes(), offset=1).reshape(X.shape)


def unsorted_csr(X):
    flipped = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((flipped.data, D - 1 - flipped.indices, flipped.indptr), X.shape)


def duplicated_csr(X):
    X = sparse.csr_array(X)
    parts = (np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr)
    return sparse.csr_array(parts, X.shape)


STORAGE = {
    "rows": np.ascontiguousarray,
    "rows, single": lambda X: X.astype(np.float32),
    "columns": np.asfortranarray,
    "columns, single": lambda X: np.asfortranarray(X, np.float32),
    "read-only": read_only,
    "misaligned": misaligned,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "csr": sparse.csr_matrix,
    "csr, single": lambda X: sparse.csr_array(X.astype(np.float32)),
    "csr, unsorted": unsorted_csr,
    "csr, duplicates": duplicated_csr,
    "csc": sparse.csc_array,
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def weights(rng):
    return rng.integers(0, 4, N) / 2


@pytest.fixture
def values(rng):
    """Exact in single precision, with a column far from zero and an empty one."""
    X = rng.integers(-8, 8, (N, D)) / 4 * (rng.random((N, D)) < 0.3)
    X[:, 0] += 2**20
    X[:, 1] = 0
    return X


@pytest.fixture(params=["numpy", "kept whole", "compiled"])
def path(request, monkeypatch):
    """Small tiles and threads for any size, so that every seam between rows is crossed."""
    monkeypatch.setattr(_design, "COMPILED_ENTRIES", 1 if request.param == "compiled" else 10**9)
    monkeypatch.setattr(_design.tiled, "_THREAD_ENTRIES", 1)
    monkeypatch.setattr(_design.tiled, "_KEPT_TILES", 10**6 * (request.param == "kept whole"))
    for module in (_design.tiled, _design.sparse):
        monkeypatch.setattr(module, "TILE_ENTRIES", 2**10)
    return request.param


@pytest.fixture(params=STORAGE)
def pair(request, path, values, weights):
    """A design, and the matrix that it stands for."""
    design = make_design(STORAGE[request.param](values), weights, intercept=True)
    assert design.compiled == (path == "compiled" and request.param != "strided")
    return design, np.column_stack([values - design.shift, np.ones(N)])


def test_a_column_far_from_zero_is_shifted_to_near_zero(pair):
    assert np.abs(pair[1]).max() <= 4


def test_products_and_sums_match_the_full_matrix(pair, weights, rng):
    design, A = pair
    coef, by_row = rng.standard_normal((3, D + 1)), rng.standard_normal((N, 3))
    assert_allclose(design.forward(coef), A @ coef.T, atol=1e-12)
    assert_allclose(design.backward(by_row), by_row.T @ A, atol=1e-11)
    assert_allclose(design.moments(weights), [weights @ A, weights @ A**2])
    values = by_row[:, 0].copy()
    assert_allclose(design.moments(weights, values)[2], values @ A, atol=1e-11)
    assert_allclose(design.moments(weights, weights)[2], weights @ A)
    assert_allclose(design.row_norms(coef[0, :-1]), A[:, :-1] ** 2 @ coef[0, :-1], atol=1e-12)
    assert_allclose(design.outer(), A[:, :-1] @ A[:, :-1].T)


def test_gram_matrices_match_the_full_matrix(pair, weights):
    design, A = pair
    gram = A.T * weights @ A
    assert_allclose(design.gram(weights, np.float64), gram, atol=1e-10)
    assert_allclose(design.gram(weights, np.float32), gram, atol=1e-2)
    kept, block = design.cheap_gram(weights, np.array([9, 0, 5]))
    assert len(kept) == (3 if design.is_sparse else 0)
    assert_allclose(block, gram[np.ix_(kept, kept)], atol=1e-10)


def test_rows_combine_as_in_the_full_matrix(pair, rng):
    design, A = pair
    mixing = sparse.csr_array(rng.standard_normal((50, N)) * (rng.random((50, N)) < 0.004))
    assert_allclose(design.combine(mixing, np.float64), mixing @ A, atol=1e-12)


def test_columns_are_picked_as_from_the_full_matrix(pair, rng, monkeypatch):
    monkeypatch.setattr("sklearn_budget._design.compiled._PICKED_ENTRIES", 0)
    (design, A), chosen, coef = pair, np.array([9, 0, 30, 1]), rng.standard_normal((1, 5))
    assert_allclose(design.columns(chosen).forward(coef), A[:, [*chosen, D]] @ coef.T, atol=1e-12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
def test_rounded_rows_give_products_within_their_stated_noise(
    values, weights, rng, monkeypatch, order, unit
):
    monkeypatch.setattr(_design, "COMPILED_ENTRIES", 1)
    X = np.array((values + rng.standard_normal((N, D)) * (np.arange(D) > 1)) * unit, order=order)
    X[weights == 0] = 1e100
    design = make_design(X, weights, intercept=True)
    A = np.column_stack([np.where(weights[:, None], X - design.shift, 0), np.ones(N)])
    scales = np.sqrt(weights @ A**2 / weights.sum())
    rows, units = design.rounded(scales, weights * unit), np.where(scales > 0, scales, 1)
    vector = rng.standard_normal((1, D + 1)) / units
    exact = vector @ A.T * weights @ A / units
    assert 1e-5 < rows.noise < 1e-4
    error = np.linalg.norm(rows.product(vector) / unit / units - exact) / np.linalg.norm(exact)
    assert 1e-4 < error < rows.noise**0.5


def loss_cases(rng):
    return [
        (loss_functions.HALF_SQUARE, 2, np.empty((N, 0))),
        (loss_functions.SQUARED_ERROR, 1, rng.standard_normal((N, 1))),
        (loss_functions.SQUARED_ERROR, 20, rng.standard_normal((N, 20))),
        (loss_functions.SQUARED_ERROR, 70, rng.standard_normal((N, 70))),
        (loss_functions.LOGISTIC, 1, rng.choice([-1.0, 1.0], (N, 1))),
        (
            loss_functions.ArrayLoss(loss_functions.LOGISTIC.derivatives),
            1,
            rng.choice([-1.0, 1.0], (N, 1)),
        ),
        (loss_functions.SOFTMAX, 3, rng.choice([0.0, 1.0, 2.0], (N, 1))),
        (loss_functions.SOFTMAX_QUADRATIC, 3, rng.dirichlet(np.ones(3), N)),
        (loss_functions.SOFTMAX, D + 9, 1.0 * rng.integers(D + 9, size=(N, 1))),
        (loss_functions.SOFTMAX_QUADRATIC, D + 9, rng.dirichlet(np.ones(D + 9), N)),
    ]


@pytest.mark.parametrize("size", [0.1, 1000])
def test_a_fused_pass_matches_the_loss_on_the_full_matrix(pair, weights, rng, size):
    design, A = pair
    for loss, outputs, data in loss_cases(rng):
        coef = size * rng.standard_normal((outputs, D + 1))
        rows = Rowwise(loss, data, weights, np.empty((N, outputs)))
        value, gradient = design.sweep(coef, rows)
        values, slopes, curvature = loss(A @ coef.T, data)
        assert value == pytest.approx(weights @ values)
        assert_allclose(gradient, slopes.T * weights @ A, atol=1e-8 * size)
        if curvature is not None:
            assert_allclose(rows.curvature[weights > 0], curvature[weights > 0], atol=1e-10)


def test_each_loss_has_the_slope_of_its_value(rng):
    for loss, outputs, data in loss_cases(rng):
        z, row = rng.standard_normal(outputs), data[:1]
        numeric = approx_fprime(z, lambda z, loss=loss, row=row: loss(z[None], row)[0][0])
        assert_allclose(loss(z[None], row)[1][0], numeric, atol=1e-5)


@pytest.mark.parametrize("storage", [name for name in STORAGE if name != "csr, duplicates"][:-1])
def test_float_arrays_and_csr_are_not_copied(storage, values, weights):
    X = STORAGE[storage](values)
    held = make_design(X, weights, intercept=True).X
    assert np.shares_memory(*((held.data, X.data) if sparse.issparse(X) else (held, X)))


@pytest.mark.parametrize("storage", ["csr, unsorted", "csr, duplicates"])
def test_a_csr_matrix_is_not_tidied_in_place(storage, values, weights):
    X = STORAGE[storage](values)
    before = X.copy()
    make_design(X, weights, intercept=True)
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(X, name), getattr(before, name))


def test_a_sparse_column_with_a_gap_is_not_shifted(values):
    values[700, 0] = 0
    assert not make_design(sparse.csr_array(values), np.ones(N), intercept=True).shift.any()


@pytest.mark.parametrize("storage", ["rows, single", "csr, single"])
def test_single_precision_data_is_predicted_in_double(storage, values, rng):
    coef = rng.standard_normal(D)
    predicted = linear_predictor(STORAGE[storage](values), coef, -(2**20) * coef[0])
    assert_allclose(predicted, values @ coef - 2**20 * coef[0], atol=1e-8)
