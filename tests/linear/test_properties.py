from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier

from sklearn_budget import NewtonSketchLogistic, SketchedRidge
from sklearn_budget._linear.solvers import least_squares, newton
from sklearn_budget.sketches import _BY_NAME as SKETCHES


class Case(NamedTuple):
    model: object
    X: np.ndarray
    y: np.ndarray
    counts: np.ndarray

    def fitted_values(self, X=None, y=None, weights=None, at=None):
        X, y = self.X if X is None else X, self.y if y is None else y
        self.model.fit(X, y, weights)
        method = self.model.decision_function if is_classifier(self.model) else self.model.predict
        return method(self.X if at is None else at)


@st.composite
def cases(draw, classifier):
    n_rows, n_columns = draw(st.integers(3, 300)), draw(st.integers(1, 12))
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    X = rng.standard_normal((n_rows, n_columns)) * 10 ** rng.uniform(-2, 1, n_columns)
    X *= rng.random(X.shape) < draw(st.sampled_from([0.2, 1]))
    y, counts = X[:, 0] + rng.standard_normal(n_rows), rng.integers(0, 4, n_rows)
    if classifier:
        y = rng.integers(draw(st.integers(2, 3)), size=n_rows)
        y[:3] = 0, 1, y.max()
    counts[:3] = 1
    kind, solvers = (
        (NewtonSketchLogistic, newton.SOLVERS)
        if classifier
        else (SketchedRidge, least_squares.EXACT_SOLVERS)
    )
    model = kind(
        draw(st.sampled_from([0.01, 1, 100])),
        solver=draw(st.sampled_from(["auto", *solvers])),
        sketch=draw(st.sampled_from(["auto", *SKETCHES])),
        tol=1e-9,
        random_state=0,
    )
    return Case(model, X, y, counts)


any_case = st.booleans().flatmap(cases)


@given(any_case, st.floats(-1e6, 1e6))
def test_shifting_a_column_changes_only_the_intercept(case, shift):
    shifted = case.X + shift * (np.arange(case.X.shape[1]) == 0)
    assert_allclose(case.fitted_values(shifted, at=shifted), case.fitted_values(), atol=1e-5)


@given(cases(classifier=False), st.floats(-1e6, 1e6))
def test_shifting_y_shifts_the_predictions(case, shift):
    assert_allclose(case.fitted_values(y=case.y + shift) - shift, case.fitted_values(), atol=1e-6)


@given(cases(classifier=False), st.floats(-30, 30))
def test_scaling_y_scales_the_predictions_and_keeps_the_iterations(case, exponent):
    plain, iterations = case.fitted_values(), case.model.n_iter_[0]
    assert_allclose(case.fitted_values(y=case.y * 10**exponent) / 10**exponent, plain, atol=1e-7)
    assert case.model.n_iter_[0] == pytest.approx(iterations, abs=1)


@given(any_case)
def test_integer_weights_are_repeated_rows(case):
    repeated = (np.repeat(array, case.counts, axis=0) for array in (case.X, case.y))
    assert_allclose(
        case.fitted_values(weights=case.counts), case.fitted_values(*repeated), atol=1e-5
    )


@given(any_case, st.sampled_from([sparse.csr_array, sparse.csc_matrix, np.asfortranarray]))
def test_storage_does_not_change_the_model(case, storage):
    assert_allclose(case.fitted_values(storage(case.X)), case.fitted_values(), atol=1e-5)


@given(any_case, st.sampled_from([np.array, sparse.csr_array, sparse.csc_array]))
def test_inputs_come_back_unchanged(case, storage):
    X, y, weights = storage(case.X + 1e4), case.y.copy(), case.counts.astype(float)
    case.fitted_values(X, y, weights, at=X)
    assert_array_equal(X.toarray() if sparse.issparse(X) else X, case.X + 1e4)
    assert_array_equal(y, case.y)
    assert_array_equal(weights, case.counts)
