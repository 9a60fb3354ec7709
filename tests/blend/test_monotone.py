"""`monotonic_cst` holds exactly, for any row."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget.losses import Quantile

pytestmark = pytest.mark.usefixtures("on_threads")

SIGNS = {"size": 1, "age": -1}
START = pd.Timestamp("2020-01-01")


def houses(n=280):
    """Both constrained effects are wavy, so a free model would break the constraints."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "town": rng.choice(list("abc"), n),
            "same": 1,
            "sold": START + pd.to_timedelta(rng.integers(1000, size=n), "D"),
            "size": np.where(rng.random(n) < 0.05, np.nan, rng.uniform(0, 10, n)),
            "slope": rng.uniform(0, 10, n),
            "age": rng.integers(60, size=n),
        }
    )
    size, days = X["size"].fillna(5), (X["sold"] - START).dt.days
    y = size + 2 * np.sin(2 * size) - X["age"] / 10 + np.sin(X["age"]) + X["slope"] + days / 200
    return X, np.exp((y + 3 * (X["town"] == "a") + rng.normal(size=n)) / 8)


@pytest.fixture(
    scope="module", params=["squared_error", Quantile(0.8), "gamma", "classes"], ids=str
)
def predict(request):
    X, y = houses()
    X, y = pd.concat([X, X[:100]]), pd.concat([y, y[:100]])  # copies, which must not be remembered
    shared = {"monotonic_cst": SIGNS, "cv": 2, "random_state": 0}
    if request.param == "classes":
        model = BudgetClassifier(**shared).fit(X, y > y.median())
    else:
        model = BudgetRegressor(loss=request.param, **shared).fit(X, y)
    assert set(model.leaderboard_["family"]) == {"boosting", "forest"}
    assert set(model.history_["status"]) <= {"scored", "fitted"}
    return model.predict if request.param != "classes" else lambda X: model.predict_proba(X)[:, 1]


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.sampled_from(list(SIGNS)))
def test_no_row_breaks_a_constraint(predict, seed, column):
    rng = np.random.default_rng(seed)
    rows = houses()[0].sample(200, random_state=rng)
    is_new = rng.random(200) < 0.7
    rows["slope"] += is_new * rng.normal(0, 10, 200)
    rows["sold"] += pd.to_timedelta(is_new * rng.integers(1500, size=200), "D")
    rows["town"] = rows["town"].mask(rng.random(200) < 0.1, "new")
    steps = np.sort(rng.normal(size=(5, 200)) * 10 ** rng.uniform(-3, 2, 200), axis=0)
    steps = np.sort(np.vstack([steps, np.zeros(200)]), axis=0)
    moved = pd.concat(rows.assign(**{column: rows[column] + step}) for step in steps)
    rises = SIGNS[column] * np.diff(predict(moved).reshape(6, 200), axis=0)
    assert rises.min() >= 0
    assert rises.max() > 0


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_a_matrix_takes_a_sign_for_each_column(kind):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (200, 3))
    model = BudgetRegressor(monotonic_cst=[0, 0, -1], cv=2, random_state=0)
    model.fit(kind(X), np.sin(X[:, 0]) + 2 * np.sin(X[:, 2]) - X[:, 2])
    line = np.column_stack([np.full((100, 2), 5), np.linspace(0, 10, 100)])
    assert np.diff(found := model.predict(kind(line))).max() <= 0
    assert found[0] - found[-1] > 5


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"monotonic_cst": {"Size": 1}}, r"names \['Size'\], but X has"),
        ({"monotonic_cst": {"size": "up"}}, "1, -1 or 0 for 'size'; got 'up'"),
        ({"monotonic_cst": [1, 0]}, "each of X's 6 columns"),
        ({"monotonic_cst": {"town": 1}}, "monotonic_cst.*'town'"),
        ({"monotonic_cst": {"sold": 1}}, "monotonic_cst.*'sold'"),
        ({"monotonic_cst": SIGNS, "column_types": {"age": "category"}}, "'age' to be a number"),
        ({"monotonic_cst": SIGNS, "models": ["kernel"]}, r"\['kernel'\], but only"),
        ({"monotonic_cst": SIGNS, "models": {"own": (Ridge(), {})}}, r"\['own'\], but only"),
    ],
)
def test_a_constraint_that_cannot_be_kept_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        BudgetRegressor(**settings).fit(*houses())


def test_three_classes_have_no_order():
    with pytest.raises(ValueError, match="needs two classes"):
        BudgetClassifier(monotonic_cst=SIGNS).fit(houses()[0], np.arange(280) % 3)
