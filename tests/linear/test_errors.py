"""Bad parameters and bad data get an error that names the cause, before any solver runs."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from sklearn_budget import NewtonSketchLogistic, SketchedRidge, _design
from sklearn_budget.sketches import SparseSign

both = pytest.mark.parametrize("estimator", [SketchedRidge, NewtonSketchLogistic])
X, y = np.arange(12.0).reshape(6, 2) % 5, np.array([0, 1] * 3)


@pytest.fixture(autouse=True)
def no_work_is_done(passes):
    yield
    assert not passes


@both
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("solver", "fastest"),
        ("solver", None),
        ("sketch", "fourier"),
        ("sketch", SparseSign),
        ("sketch_size", 0),
        ("sketch_size", 0.5),
        ("sketch_size", "large"),
        ("tol", -1),
        ("tol", np.nan),
        ("max_iter", 0),
        ("max_iter", 2.5),
        ("fit_intercept", "yes"),
        ("warm_start", None),
        ("random_state", "seed"),
        ("random_state", -1),
        ("verbose", -1),
    ],
)
def test_a_bad_shared_parameter_is_named(estimator, name, value):
    with pytest.raises(ValueError, match=f"^{name}.* must be"):
        estimator(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SketchedRidge(-1), "alpha must be"),
        (SketchedRidge(np.inf), "alpha must be"),
        (SketchedRidge("1"), "alpha must be"),
        (SketchedRidge([1, 2]), "one for each of the 1 targets"),
        (SketchedRidge(copy_X=2), "copy_X must be"),
        (SketchedRidge(sketch=SparseSign(0)), "n_nonzeros must be"),
        (NewtonSketchLogistic(0), "C must be"),
        (NewtonSketchLogistic(np.nan), "C must be"),
        (NewtonSketchLogistic(l1_ratio=1.5), "l1_ratio must be from 0 to 1"),
        (NewtonSketchLogistic(n_jobs="all"), "n_jobs must be"),
        (NewtonSketchLogistic(2, alpha=3), "either C or alpha"),
        (NewtonSketchLogistic(alpha=-1), "alpha must be"),
        (NewtonSketchLogistic(penalty="l3"), "penalty must be one of"),
        (NewtonSketchLogistic(class_weight="even"), "class_weight must be"),
        (NewtonSketchLogistic(class_weight={0: -1}), r"class_weight\[0\] must be"),
        (NewtonSketchLogistic(class_weight={5: 2}), "not in class_weight"),
        (NewtonSketchLogistic(class_weight={0: 0}), "at least 2 classes with positive weight"),
    ],
)
def test_a_bad_parameter_of_one_estimator_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@both
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:0], y[:0]), "0 sample"),
        ((X[:, :0], y), "0 feature"),
        ((X[:, 0], y), "Expected 2D array"),
        ((X, y[:5]), "inconsistent numbers of samples"),
        ((X, None), "requires y"),
        ((X, [np.nan, 1, 0, 1, 0, 1]), "y contains NaN"),
        ((pd.DataFrame({"a": X[:, 0], "b": list("uvwxyz")}), y), "could not convert string"),
        ((X * 1e200, y), "overflows"),
        ((X, y, np.ones(5)), "sample_weight must have one number for each row"),
        ((X, y, -np.ones(6)), "Negative values in sample_weight"),
        ((X, y, np.zeros(6)), "not zero"),
        ((X, y, np.full(6, np.nan)), "sample_weight contains NaN"),
    ],
)
def test_bad_data_is_named(estimator, arguments, message):
    model = estimator()
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)


@both
@pytest.mark.parametrize("threshold", [1, 10**9])
@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_found_even_without_weight(
    monkeypatch, estimator, threshold, storage, value, message
):
    monkeypatch.setattr(_design, "COMPILED_ENTRIES", threshold)
    bad = X.copy()
    bad[5, 1] = value
    with pytest.raises(ValueError, match=f"Input X contains {message}"):
        estimator().fit(storage(bad), y, [1, 1, 1, 1, 1, 0])


@pytest.mark.parametrize(("labels", "message"), [(0 * y, "one class"), (y + 0.5, "continuous")])
def test_labels_must_be_two_classes_or_more(labels, message):
    with pytest.raises(ValueError, match=message):
        NewtonSketchLogistic().fit(X, labels)
