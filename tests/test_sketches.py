import pickle
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import hadamard
from sklearn.base import clone

from sklearn_budget import SketchedRidge, sketches
from sklearn_budget._design import make_design


@pytest.fixture(params=sketches._BY_NAME)
def sketch(request):
    return sketches._BY_NAME[request.param]()


def apply(sketch, X, size, seed=0, rows=slice(0, None)):
    """The part of the sketch of X that comes from these rows."""
    ones = np.ones(X.shape[0])
    whole, block = (make_design(A, ones, intercept=False) for A in (X, X[rows]))
    return sketch._draw(whole, ones, size, seed, np.float64)(block, rows.start, ones[rows])[:, :-1]


def test_a_sketch_is_an_isometry_on_average(sketch):
    draws = [apply(sketch, np.eye(21), 6, seed) for seed in range(600)]
    assert_allclose(
        np.mean([S.T @ S for S in draws], axis=0),
        np.eye(21),
        atol=0.1 if isinstance(sketch, sketches._Oblivious) else 0.25,
    )


@pytest.mark.parametrize("n_rows", [4096, 5001])
@pytest.mark.parametrize("size", [160, 640])
def test_distortion_is_about_the_root_of_columns_over_rows(sketch, n_rows, size):
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((n_rows, 40)))[0]
    distortion = np.abs(np.linalg.svd(apply(sketch, basis, size), compute_uv=False) - 1).max()
    assert 0.7 < distortion / np.sqrt(40 / size) < 1.3


@pytest.mark.parametrize("kind", [sketches.SparseSign, sketches.SRHT, sketches.Gaussian])
def test_robust_sketches_keep_directions_that_one_row_spans(kind):
    values = np.linalg.svd(apply(kind(), np.eye(3000, 40), 320), compute_uv=False)
    assert 0.3 < values.min() <= values.max() < 1.7


def test_a_sketch_does_not_depend_on_blocks_or_storage(sketch):
    X = np.random.default_rng(0).standard_normal((1000, 5))
    whole = apply(sketch, X, 50)
    blocks = (apply(sketch, X, 50, rows=slice(a, b)) for a, b in pairwise([0, 1, 64, 333, 1000]))
    assert_allclose(sum(blocks), whole, atol=1e-12)
    assert_allclose(apply(sketch, sparse.csr_array(X), 50), whole, atol=1e-12)


@pytest.mark.parametrize("n_nonzeros", [1, 3, 8])
def test_sparse_sign_has_that_many_entries_in_each_column(n_nonzeros):
    S = apply(sketches.SparseSign(n_nonzeros), np.eye(200), 29)
    assert set(np.count_nonzero(S, axis=0)) == {n_nonzeros}


@pytest.mark.parametrize("order", [1, 2, 16, 32, 512])
def test_the_fast_transform_multiplies_by_the_hadamard_matrix(order):
    rows = np.random.default_rng(0).standard_normal((order, 3))
    assert_allclose(sketches._walsh_hadamard(rows), hadamard(order) @ rows, atol=1e-11)


def test_a_sketch_s_settings_can_be_searched_cloned_and_pickled():
    ridge = clone(SketchedRidge(sketch=sketches.SparseSign())).set_params(sketch__n_nonzeros=7)
    assert pickle.loads(pickle.dumps(ridge)).sketch.n_nonzeros == 7
