"""A search of a source."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold

from sklearn_budget import CoarseGridSearchCV, CoarseRandomSearchCV
from sklearn_budget.exceptions import PartialRefitWarning
from tests.sources.tables import KINDS, write

pytestmark = [
    pytest.mark.usefixtures("small_samples"),
    pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning"),
]

GRID = {"alpha": [0.1, 1e5]}


def line(n_rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(5), columns=["a", "b"])
    return frame.assign(y=(3 * frame["a"] - frame["b"] + rng.normal(size=n_rows)).round(5))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_source_that_fits_in_memory_gives_grid_searchs_model(kind, suffix, tmp_path):
    frame, source = line(600), lambda: KINDS[kind](tmp_path, suffix)
    write(frame, tmp_path, suffix)
    search = CoarseGridSearchCV(Ridge(), GRID, budget=60, random_state=0).fit(source(), "y")
    expected = GridSearchCV(Ridge(), GRID).fit(X := frame[["a", "b"]], frame["y"])
    assert search.best_estimator_.coef_ == pytest.approx(expected.best_estimator_.coef_)
    assert search.predict(source()) == pytest.approx(expected.predict(X))
    assert search.score(frame, "y") == search.score(X, frame["y"])
    assert search.predict(frame) == pytest.approx(search.predict(X))
    assert search.score(source(), "y") == pytest.approx(expected.score(X, frame["y"]))


def test_a_large_source_that_is_sorted_by_y_is_sampled_and_shuffled(tmp_path):
    source = KINDS["pyarrow"](write(line(80_000).sort_values("y"), tmp_path, "parquet"), "parquet")
    search = CoarseRandomSearchCV(Ridge(), GRID, n_iter=2, budget=60, random_state=0)
    with pytest.warns(PartialRefitWarning, match="of X's 80,000 rows"):
        search.fit(source, "y")
    assert search.best_estimator_.coef_ == pytest.approx([3, -1], abs=0.05)
    assert search.best_score_ == pytest.approx(10 / 11, abs=0.01)
    with pytest.raises(ValueError, match="refit_rows is 'all', but only"):
        search.set_params(refit_rows="all").fit(source, "y")


def test_weights_and_groups_are_named_columns():
    frame = line(600).assign(y=lambda own: own["y"] > 0, w=np.arange(600) % 3, g=np.arange(600) % 7)
    given = LogisticRegression(), {"C": [1.0]}
    search = CoarseGridSearchCV(*given, budget=60, cv=GroupKFold(3), random_state=0)
    search.fit(pl.LazyFrame(frame), "y", sample_weight="w", groups="g")
    expected = GridSearchCV(*given, cv=GroupKFold(3))
    expected.fit(frame[["a", "b"]], frame["y"], sample_weight=frame["w"], groups=frame["g"])
    assert search.best_estimator_.coef_ == pytest.approx(expected.best_estimator_.coef_)
    assert search.predict_proba(pl.LazyFrame(frame)).shape == (600, 2)


def test_a_checkpoint_keeps_its_sample_under_a_larger_budget(tmp_path):
    source = KINDS["duckdb"](write(line(40_000), tmp_path / "rows", "parquet"), "parquet")
    search = CoarseGridSearchCV(Ridge(), GRID, budget=30, checkpoint=tmp_path / "kept")
    with pytest.warns(PartialRefitWarning):
        starts = search.fit(source, "y").history_["start"]
        later = search.set_params(budget=60).fit(source, "y").history_["start"]
    assert np.array_equal(later[: len(starts)], starts)
