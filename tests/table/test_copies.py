"""Which rows are copies, and which values of y are mistakes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_budget._table.copies import find_copies
from sklearn_budget._table.hashing import row_hashes
from sklearn_budget._table.ids import Ids, find_ids
from sklearn_budget._table.outliers import find_outliers

HASHES = [4253709669534931217, 2268449780489959705]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
LABELS = (X[:, 0] + RNG.normal(size=400) > 0).astype(float)


def ids_of(X, y):
    return find_ids(X, y[:, None], np.arange(len(y)), [], is_classification=len(set(y)) < 9)


def copies_of(X, y, n_levels=None):
    given = X, y[:, None], np.arange(len(y)), np.ones(len(y)), n_levels or {}, ids_of(X, y).columns
    return find_copies(*given, is_classification=True, merge_near=True)


def test_a_hash_is_the_same_in_every_release_and_for_any_storage():
    rows = np.array([[1.5, 0, np.nan], [-0.0, 2, 3]])
    assert row_hashes(rows).tolist() == HASHES
    assert row_hashes(sparse.csr_array(rows.astype(np.float32))).tolist() == HASHES


MARKS = {
    "none": lambda n, rng: [],
    "row number": lambda n, rng: [np.arange(n)],
    "id": lambda n, rng: [rng.integers(10**6, size=n)],
    "float id with a gap": lambda n, rng: [np.append(np.nan, rng.random(n - 1))],
    "batch": lambda n, rng: [np.arange(n) * 6 // n],
    "row number and source": lambda n, rng: [np.arange(n), rng.integers(1, 4, size=n)],
}


@pytest.mark.parametrize("counts", [2, 5, RNG.integers(1, 6, 400)], ids=["2", "5", "uneven"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("marks", MARKS)
def test_copies_are_found_whatever_marks_them(counts, marks, storage):
    rng = np.random.default_rng(1)
    rows = rng.permutation(np.repeat(np.arange(400), counts))
    marked = storage(np.column_stack([X[rows], *MARKS[marks](len(rows), rng)]))
    found = copies_of(marked, LABELS[rows])
    assert_array_equal(rows[found.first][found.places], rows)
    assert len(found.first) == 400
    assert not found.recur_by_nature
    assert ids_of(marked, LABELS[rows]).idle == list(range(3, marked.shape[1]))


def test_a_time_on_which_y_depends_is_kept_though_it_tells_copies_apart():
    rows, time = np.arange(400).repeat(4), np.arange(1600)
    y = rows / 40 + X[rows, 0]
    assert ids_of(np.column_stack([X[rows], time]), y) == Ids([3], idle=[])
    assert ids_of(time[:, None].astype(float), time // 20) == Ids()


@pytest.mark.parametrize("rare", [0.5, 0.03])
def test_a_column_that_counts_upwards_is_no_id_if_y_depends_on_it(rare):
    rng = np.random.default_rng(0)
    time, shop = np.arange(2000), rng.integers(500, size=2000)
    found = copies_of(np.column_stack([time, shop]), 1.0 * (time < 2000 * rare))
    assert found.ids == []
    assert len(found.first) > 1990


def test_rows_of_few_values_are_observations_but_not_their_repeats():
    rng = np.random.default_rng(0)
    few, y = rng.integers(4, size=(600, 3)).astype(float), 1.0 * rng.integers(2, size=600)
    once, thrice = copies_of(few, y), copies_of(np.tile(few, (3, 1)), np.tile(y, 3))
    assert once.recur_by_nature
    assert once.observations.sum() == len(thrice.unrepeated()) == 600
    assert_array_equal(thrice.observations, once.observations)


def test_many_columns_of_few_levels_do_not_recur_by_nature():
    votes = np.random.default_rng(0).integers(2, size=(400, 30)).astype(float)
    assert not copies_of(np.tile(votes, (10, 1)), np.tile(LABELS, 10)).recur_by_nature


def left_out(y, X=None):
    X = np.random.default_rng(1).normal(size=(len(y), 2)) if X is None else X
    return find_outliers(X, y[:, None], None, {}).left_out.tolist()


@pytest.mark.parametrize(
    "mistakes",
    [
        {7: 99999},
        {7: -1400},
        {7: 1400, 90: 1e9},
        dict.fromkeys(range(40), -9999),
        dict.fromkeys(range(9), -1e6),
    ],
    ids=["one", "below", "two", "nines", "negative"],
)
def test_a_mistyped_target_or_a_placeholder_is_left_out(mistakes):
    y = np.random.default_rng(0).normal(14, 1, 2000)
    y[list(mistakes)] = list(mistakes.values())
    assert left_out(y) == list(mistakes)
    rows = np.random.default_rng(1).normal(size=(2000, 2))
    assert len(left_out(np.tile(y, 5), np.tile(rows, (5, 1)))) == 5 * len(mistakes)


def test_heavy_tails_are_kept_whole():
    rng, n_with_gap, n_cut = np.random.default_rng(0), 0, 0
    for _ in range(200):
        y = np.sort(rng.pareto(1, 500))
        n_with_gap += y[-1] > 10 * y[-2]
        n_cut += bool(left_out(y))
    assert n_with_gap > 10
    assert n_cut <= 1


def test_far_values_that_a_column_explains_or_that_are_a_fixed_prize_are_kept():
    rng = np.random.default_rng(0)
    is_far, y = np.arange(2000) < 8, rng.normal(size=2000)
    far = np.where(is_far, 1000 + y, y)
    assert left_out(far) == []  # too many to be slips
    for count in 1, 3:
        few = np.where(is_few := np.arange(2000) < count, 1000 + y, y)
        assert left_out(few) == list(range(count))
        assert left_out(few, np.column_stack([is_few, y])) == []
    assert left_out(np.where(is_far, 1000, y)) == []
    assert left_out(np.where(is_far, np.geomspace(1, 1e5, 2000), 0)) == []
