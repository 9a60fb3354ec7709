"""The benchmarks compute what they say, at sizes that take a moment."""

import pandas as pd
import pytest

from benchmarks import kernel_scale, kernel_tables
from tests.kernel.reference import table


def test_ours_and_the_peers_are_judged_in_the_same_units():
    figures = kernel_tables.measure(*table(200), ["ours", "svm"])
    assert 0 < figures["ours"] < figures["svm"] < 1
    figures = kernel_scale.beside_grid_search(*table(200), 100)
    assert 0 < figures["ours"] < 1.5 * figures["grid"] < 1


def test_the_summary_is_a_geometric_mean_with_speeds_from_large_tables_alone():
    rows = {"rows": [10, 50_000], "ours": [1, 1], "svm": [2, 8], "ours s": [9, 1], "svm s": [1, 6]}
    expected = {"error over svm": 0.25, "speed-up over svm": 6}
    assert kernel_tables.summary(pd.DataFrame(rows)) == pytest.approx(expected)


def test_the_large_fit_has_the_rank_that_was_asked_for():
    assert kernel_scale.at_scale(300, 50, labelled=False)["rank"] == 50
