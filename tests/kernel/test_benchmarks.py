"""The benchmarks compute what they say, at sizes that take a moment."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import kernel_budget, kernel_scale, kernel_tables
from tests.kernel.reference import table


def test_ours_and_the_peers_are_judged_in_the_same_units():
    X, y = table(500)
    X = pd.DataFrame(X, columns=list("abc")).assign(c=np.where(X[:, 2] > 0, "up", "down"))
    figures = kernel_tables.measure([X[:300], X[300:], y[:300], y[300:]], ["ours", "trees"])
    assert 0.2 < figures["ours error"] < figures["trees error"] < y.std()
    assert 0.8 < figures["ours covered"] < 0.98
    figures = kernel_scale.beside_grid_search(*table(200), 100)
    assert 0 < figures["ours"] < 1.5 * figures["grid"] < 1


def test_the_summary_is_a_geometric_mean_that_leaves_shuttle_out_of_the_errors():
    rows = {"ours error": [1, 1, 1], "svm error": [2, 8, 1e3], "ours s": 1, "svm s": [1, 1, 8]}
    summary = kernel_tables.summary(pd.DataFrame(rows, index=["a", "b", "shuttle"]))
    assert summary["geometric mean"].to_dict() == pytest.approx({"svm error": 0.25, "svm s": 0.5})


def test_a_fit_under_a_budget_is_judged_on_the_held_out_rows():
    X, y = table(300)
    assert kernel_budget.under(30, X[:200], X[200:], y[:200], y[200:] + 5)["error"] > 4


def test_the_large_fit_has_the_rank_that_was_asked_for():
    assert kernel_scale.at_scale(300, 50, labelled=False)["rank"] == 50
