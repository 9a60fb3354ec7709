"""Our trees give LightGBM's own sums, by every method."""

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

from sklearn_budget._blend.families.forest import flatten, joined
from sklearn_budget._blend.fitted.boosters import tree_sums
from sklearn_budget._trees import compiler, ensemble, forest
from sklearn_budget._trees.arrays import from_lightgbm

ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-36, -1e-36, -1e-35, 1e300, -0.5, -1.0, 2.5, 1e6]


def by_each_method(predict, monkeypatch):
    """In numpy, by the compiled walk, and by masks."""
    kernels = compiler.load_kernels()
    for loaded, masked_rows in (None, 10**9), (kernels, 10**9), (kernels, 1):
        with monkeypatch.context() as patch:
            patch.setattr(compiler, "_kernels", loaded)
            patch.setattr(compiler, "_MUCH_WORK", np.inf)
            patch.setattr(ensemble, "_MASKED_ROWS", masked_rows)
            patch.setattr(ensemble, "_STEP_SECONDS", 1)
            yield predict()


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    n_leaves=st.sampled_from([2, 7, 32, 33, 150]),
    n_classes=st.sampled_from([0, 2, 5]),
    n_levels=st.sampled_from([0, 3, 100]),
    missing=st.sampled_from([0, 0.2]),
    is_sparse=st.booleans(),
    has_splits=st.sampled_from([True, True, True, False]),
)
def test_the_sums_are_lightgbms(
    seed, n_leaves, n_classes, n_levels, missing, is_sparse, has_splits
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 5)).round(rng.integers(3)) * (rng.random((600, 5)) < 0.7)
    X[:, 0] = rng.integers(n_levels, size=600) if n_levels else X[:, 0]
    y = np.sin(3 * X).sum(axis=1) + rng.normal(size=600)
    X[rng.random(X.shape) < missing] = np.nan
    X[:5, 1] = np.inf
    params = {"num_leaves": n_leaves, "min_data_in_leaf": 1 if has_splits else 600, "verbose": -1}
    params |= {"min_data_per_group": 2, "cat_smooth": 1, "num_threads": 1}
    if n_classes:
        y = np.argsort(np.argsort(y)) * n_classes // 600
        params |= {"objective": "multiclass", "num_class": n_classes}
    categories = [0] if n_levels else []
    given = {"params": {"feature_pre_filter": False, "verbose": -1}}
    booster = lightgbm.train(
        params, lightgbm.Dataset(X, y, categorical_feature=categories, **given), 14
    )
    trees = from_lightgbm(booster)
    cuts = trees["thresholds"]
    odd = np.concatenate([ODD * (len(cuts) // 10 + 1), cuts, np.nextafter(cuts, np.inf)])
    rows = np.where(rng.random((300, 5)) < 0.4, rng.choice(odd, (300, 5)), X[:300])
    # LightGBM's own cast of a huge level to an integer differs between processors.
    rows[np.abs(rows[:, 0]) > 1e9, 0] = 1e6
    rows = sparse.csr_matrix(np.where(np.abs(rows) < 1e-30, 0, rows)) if is_sparse else rows
    expected = booster.predict(rows, raw_score=True, num_threads=1).reshape(300, -1)
    first, *others = by_each_method(lambda: tree_sums(trees)(rows), pytest.MonkeyPatch())
    assert_allclose(first, expected, atol=1e-12)
    for found in others:
        assert_array_equal(found, first)


def test_a_compiled_forest_is_scikit_learns(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((500, 4)) < 0.1, np.nan, rng.normal(size=(500, 4)))
    fitted = ExtraTreesClassifier(5, min_samples_split=8, random_state=0)
    fitted.fit(X[:300], rng.integers(4, size=300))
    arrays = joined([flatten(tree) for tree in fitted.estimators_], (0, 1), 0.0)
    for found in by_each_method(lambda: forest.predict(arrays, X), monkeypatch):
        assert_allclose(found, fitted.predict_proba(X), atol=1e-6)
