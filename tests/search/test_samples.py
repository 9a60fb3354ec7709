import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit
from sklearn.svm import SVC

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.samples import Samples
from sklearn_budget._engine.splits import Folds, Splits
from sklearn_budget._engine.strata import class_codes
from sklearn_budget._engine.trials import FINAL
from sklearn_budget.exceptions import PartialRefitWarning
from tests.search.toys import Toy, numbered, rows_as_cost


def short_search(estimator, grid, budget, **settings):
    return CoarseGridSearchCV(
        estimator, grid, budget=budget, cost=rows_as_cost, random_state=0, **settings
    )


def spy_on(X, y, cv=None, **params):
    """The search, and the rows on each side of each fit but the final one."""
    sides = []

    def spy(model, X, y):
        sides.append((model.X_[:, 0].astype(int), X[:, 0].astype(int)))
        return model.quality - 1 / len(model.y_)

    search = short_search(Toy(), {"quality": [0.1, 0.2, 0.3]}, len(y) // 4, cv=cv, scoring=spy)
    with pytest.warns(PartialRefitWarning):
        search.fit(X, y, **params)
    splits = zip(sides, search.history_["split"], strict=True)
    return search, [side for side, split in splits if split != FINAL]


@given(st.lists(st.integers(5, 400), min_size=1, max_size=6), st.integers(0, 99), st.data())
def test_samples_are_nested_ordered_and_stratified(class_sizes, seed, data):
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    samples = Samples(None, Splits(len(y), StratifiedKFold().split(y, y)), class_codes(y), seed)
    split = data.draw(st.integers(FINAL, 4))
    side = samples.train(split, len(y))
    small, large = sorted(data.draw(st.integers(len(class_sizes), len(side))) for _ in range(2))
    few, many = samples.train(split, small), samples.train(split, large)
    assert (len(few), len(many)) == (small, large)
    assert set(few) <= set(many) <= set(side)
    assert (np.diff(many) > 0).all()
    assert set(y[few]) == set(y)
    fair = np.bincount(y[side]) * large / len(side)
    assert (abs(np.bincount(y[many]) - fair) <= 3 * len(class_sizes) + 2 * np.sqrt(fair)).all()


@given(st.lists(st.integers(7, 60), min_size=1, max_size=6), st.integers(2, 7), st.integers(0, 99))
def test_our_quick_folds_are_scikit_learns(class_sizes, n_splits, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(range(len(class_sizes)), class_sizes))
    for splitter, classes in ((KFold, None), (StratifiedKFold, class_codes(y))):
        theirs, ours = list(splitter(n_splits).split(y, y)), Folds(len(y), n_splits, classes)
        np.testing.assert_equal(ours.listed(), theirs)
        assert ours.test_sizes == [len(test) for _, test in theirs]


def test_samples_of_a_very_large_side_are_nested_and_hold_a_rare_class_and_level():
    n_rows = 700_000
    y, X = np.zeros(n_rows, int), pd.DataFrame({"town": pd.Categorical(["a"] * n_rows, ["a", "b"])})
    y[1::2], y[-6:], X.iloc[12_345] = 1, 2, "b"
    samples, smaller = Samples(X, Folds(n_rows, 5, None), class_codes(y), 0), []
    for size in (200, 5000, 300_000, 600_000):
        rows = samples.train(FINAL, size)
        assert len(np.unique(rows)) == len(rows) == size
        assert np.isin(smaller, rows).all()
        assert 12_345 in rows
        assert np.bincount(y[rows]) == pytest.approx([size / 2, size / 2, 6], rel=0.05)
        assert np.mean(rows) == pytest.approx(n_rows / 2, rel=0.15)
        smaller = rows


def test_rows_brought_forward_for_many_rare_classes_do_not_crowd_out_the_common_one():
    y = np.repeat(np.arange(101), [98_000, *[20] * 100])
    samples = Samples(None, Splits(len(y), []), class_codes(y), 0)
    assert np.mean(y[samples.train(FINAL, 1000)] > 0) <= 0.3 + 0.1
    assert np.bincount(y[samples.train(FINAL, 10_000)]).min() >= 10


def test_a_class_of_five_rows_in_a_sorted_file_is_in_every_sample():
    X, _ = numbered(100_000)
    y = np.repeat(["common", "other", "rare"], [60_000, 39_995, 5])
    search, sides = spy_on(X, y)
    for train, test in sides:
        assert set(y[train]) == set(y[test]) == {"common", "other", "rare"}
        assert not set(train) & set(test)
    assert set(y[search.best_rows_]) == {"common", "other", "rare"}
    assert np.mean(search.best_rows_) == pytest.approx(50_000, rel=0.05)


def test_time_series_use_the_latest_split_and_groups_never_cross():
    X, y = numbered(12_000)
    search, sides = spy_on(X, y, TimeSeriesSplit(3))
    assert search.history_["split"][0] == 2
    assert all(train.max() < test.min() for train, test in sides)
    _, sides = spy_on(X, y, GroupKFold(3), groups=X[:, 0] // 10)
    assert all(not set(train // 10) & set(test // 10) for train, test in sides)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_sample_holds_every_level_or_a_warning_names_the_column(frame):
    town = np.where(np.arange(20_000) % 100 == 0, np.arange(20_000), 0).astype(str)
    X, y = frame({"town": town.tolist(), "size": np.arange(20_000)}), np.arange(20_000) % 2
    with pytest.warns(PartialRefitWarning) as caught:
        search = short_search(Toy(), {}, 4000).fit(X, y)
    assert set(search.best_estimator_.X_["town"]) == set(town)
    assert type(search.best_estimator_.X_) is frame
    assert "town" not in str(caught[0].message)
    with pytest.warns(PartialRefitWarning, match="lacks some levels of 'town'"):
        short_search(Toy(), {}, 600).fit(X, y)


def test_only_parameters_with_an_entry_for_each_row_are_thinned():
    X, y = numbered(5000)
    params = {"sample_weight": X[:, 0] * 2, "eval_set": [(X, y)], "callbacks": [[]], "tag": "x"}
    with pytest.warns(PartialRefitWarning):
        model = short_search(Toy(), {"C": [1, 2]}, 2000).fit(X, y, **params).best_estimator_
    assert_array_equal(model.params_["sample_weight"], model.X_[:, 0] * 2)
    assert len(model.params_["eval_set"][0][0]) == 5000
    assert model.params_["callbacks"][0] is not params["callbacks"][0]


def test_a_partial_winner_says_so_and_a_plain_fit_on_its_rows_rebuilds_it():
    X, y = make_classification(6000, random_state=0)
    search = short_search(LogisticRegression(), {"C": [1e-3, 0.1, 10]}, 3000)
    with pytest.warns(PartialRefitWarning, match=r"of the 6,000 rows.*budget of about") as caught:
        search.fit(X, y)
    rebuilt = LogisticRegression(**search.best_params_).fit(
        X[search.best_rows_], y[search.best_rows_]
    )
    assert_allclose(rebuilt.coef_, search.best_estimator_.coef_)
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1
    assert search.best_score_ == search.cv_results_["mean_test_score"][search.best_index_]
    suggested = float(str(caught.pop(PartialRefitWarning).message).split("about ")[1].split()[0])
    assert clone(search).set_params(budget=suggested).fit(X, y).best_n_samples_ == 6000


def test_a_partial_winner_on_a_precomputed_kernel_takes_all_its_columns():
    X, y = make_classification(900, random_state=0)
    search = short_search(SVC(kernel="precomputed"), {"C": [0.1, 1]}, 500)
    with pytest.warns(PartialRefitWarning):
        search.fit(X[:800] @ X[:800].T, y[:800])
    plain = SVC(kernel="linear", **search.best_params_).fit(
        X[search.best_rows_], y[search.best_rows_]
    )
    assert_array_equal(search.predict(X[800:] @ X[:800].T), plain.predict(X[800:]))


def test_the_data_comes_back_unchanged_from_an_estimator_that_writes_to_it():
    class Scribbler(Toy):
        def fit(self, X, y):
            assert X.any()
            X[:], y[:] = 0, 0
            return super().fit(X, y)

    X, y = numbered(60)
    CoarseGridSearchCV(Scribbler(), {"C": [1, 2]}).fit(X, y)
    assert_array_equal(np.c_[X, y], np.c_[numbered(60)])


def test_a_callable_refit_chooses_among_finalists_scored_on_the_same_rows():
    shown = {}

    def worst(results):
        shown.update(results)
        return int(np.argmin(results["mean_test_score"]))

    search = short_search(Toy(), {"quality": np.linspace(0, 1, 30)}, 20_000, refit=worst)
    with pytest.warns(PartialRefitWarning):
        search.fit(*numbered(100_000))
    assert len(shown["params"]) >= 3
    assert len(set(shown["n_samples"])) == 1
    assert (
        search.best_estimator_.quality
        == search.best_params_["quality"]
        == min(shown["param_quality"])
    )
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1
