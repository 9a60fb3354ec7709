"""A column that comes in another form than in `fit` is converted, or else an error names it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_budget._table.frames import Frame
from sklearn_budget._table.reader import read
from tests.table.reading import Fitted, through_csv

RNG = np.random.default_rng(0)
DAYS = pd.Series(RNG.integers(18_000, 19_000, 200).astype("M8[D]"))
LOCAL = (DAYS + pd.Timedelta(hours=9)).dt.tz_localize("Europe/Paris")
PRICES = RNG.lognormal(6, 1.5, 200).round(2)
SHARES = RNG.uniform(1, 90, 200).round(1)
PERCENT = [f"{x}%" for x in SHARES]

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "levels",
    [["01", "02", "X9"], ["true", "false", "unknown"], ["1.50", "2", "x"], ["NA", "EU", "AS"]],
)
def test_levels_are_known_again_after_a_csv_without_the_rare_ones(levels):
    fitted = Fitted(levels * 9)
    batch = through_csv(pd.DataFrame({"x": levels[:2]}))
    assert_array_equal(fitted.read(batch), fitted.matrix[:2])


def test_a_level_is_known_in_other_capitals_and_with_spaces():
    fitted = Fitted(["Ely", "Rye"] * 9)
    assert fitted.read(["ELY", " rye ", "Wem", None]).ravel().tolist() == [0, 1, 2, 2]


def test_float_levels_are_known_again_after_rounding():
    fitted = Fitted(pd.Categorical([1 / 3, 2 / 3, 1.0]))
    for given in [0.3333333333, 0.6666666667, 1], np.float32([1 / 3, 2 / 3, 1]):
        assert_array_equal(fitted.read(given), fitted.matrix)


@pytest.mark.parametrize(
    "given",
    [
        DAYS.dt.strftime("%m/%d/%Y"),
        DAYS.dt.strftime("%d/%m/%Y"),
        DAYS.dt.strftime("%Y-%m-%d "),
        DAYS.dt.strftime("%Y%m%d").astype(int),
        DAYS.dt.to_period("D"),
        DAYS.dt.date,
        DAYS.dt.tz_localize("UTC"),
        DAYS.astype("M8[ms]").astype("int64"),
        DAYS.astype("M8[s]").astype("int64").astype(float),
        DAYS.astype("M8[ns]").astype("int64"),
    ],
)
@pytest.mark.parametrize("form", [None, "%d/%m/%Y"])
def test_dates_in_another_form_are_the_same_dates(form, given):
    fitted = Fitted(DAYS if form is None else DAYS.dt.strftime(form))
    assert_array_equal(fitted.read(given), fitted.matrix)


def test_one_row_is_read_in_the_notation_of_fit():
    for form, expected in ("%d/%m/%Y", "2021-02-01"), ("%m/%d/%Y", "2021-01-02"):
        fitted = Fitted(DAYS.dt.strftime(form))
        assert_array_equal(fitted.read(["01/02/2021"]), fitted.read(pd.to_datetime([expected])))
    assert Fitted(["2,5", "3,25"]).read(["1,045"]) == 1.045
    assert Fitted(["2.5", "3,250"]).read(["1,045"]) == 1045


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        (PRICES, [f"${x:,.2f}" for x in PRICES], PRICES),
        (PRICES, [str(x).replace(".", ",") for x in PRICES], PRICES),
        ([f"${x:,.2f}" for x in PRICES], PRICES, PRICES),
        ([f"${x:,.2f}" for x in PRICES], [f"{x} USD" for x in PRICES], PRICES),
        ([1000, 5000], ["1.045"], [1045]),
        (PRICES / 100 + 50, ["1.250"], [1.25]),
        (["50.105 €", "515.677 €"], [50_105], [50.105]),
        (["50.105 €", "515.677 €"], ["9500 €", "12.500 €"], [9.5, 12.5]),
        (["1,649", "1,778"], ["1,65"], [1650]),
        (["1.125", "515.677"], [500.5], [500.5]),
        (["€950K", "€1.2M"], ["€2M"], [2e6]),
        (["950", "1.2K"], ["3K"], [3000]),
        (PERCENT, SHARES, SHARES),
        (PERCENT, SHARES / 100, SHARES),
        (SHARES, PERCENT, SHARES),
        (SHARES / 100, PERCENT, SHARES / 100),
        (["1,045", "2,500"], [1.045], [1045]),
        (["1,045", "2,500"], [1045], [1045]),
    ],
)
def test_numbers_in_another_form_are_the_same_numbers(trained, given, expected):
    assert_allclose(Fitted(trained).read(given)[:, 0], expected)


@pytest.mark.parametrize(
    ("trained", "given", "cause"),
    [
        (DAYS, ["01/02/2021"], "day or its month first"),
        (DAYS, ["21-10-05"], "year first or last"),
        (DAYS, [44_197, 44_198], "unit is unclear"),
        (DAYS, [1, 2], "held dates"),
        (DAYS, ["soon", "later"], "held dates.*'soon'"),
        (DAYS, LOCAL, "had no zone"),
        (LOCAL, LOCAL.dt.tz_localize(None), "had a zone"),
        (LOCAL, LOCAL.dt.strftime("%Y-%m-%d %H:%M"), "had a zone"),
        (PRICES, DAYS, "holds dates"),
        (PRICES, ["cheap", "dear", "5"], "held numbers.*'cheap'"),
        (["5 kg", "6 kg"], ["11 lb"], "numbers in kg.*'11 lb'"),
        (["$5", "$6"], ["€5"], r"numbers in \$"),
        (["0%", "80%"], [0.5], "0.5 could mean that or 50"),
        (["312", "1.200"], [312, 1.2], "points between the thousands"),
        (pd.to_timedelta([1, 2], "h"), [3_600_000], "in fit it held durations"),
        (["07", "7", "x"] * 2, [7], r"could be any of the levels \['07', '7'\]"),
        (["Polish", "polish"] * 2, ["POLISH"], "could be any of the levels"),
        (["NA", "None", "x"] * 2, [None, "x"], "keep_default_na=False"),
        ([1.0, np.inf, 2.0], [1.0, np.nan], "in fit it held infinity"),
        (["Ely", "Rye"] * 2, [0, 1], "levels in fit were text"),
        ([10**18 + 1, 10**18 + 2] * 2, [1e18, np.nan], "lost their last digits"),
    ],
)
def test_a_form_that_could_mean_something_else_is_refused_by_name(trained, given, cause):
    with pytest.raises(ValueError, match=f"Column 'x' cannot be read.*{cause}"):
        Fitted(trained).read(given)


def test_a_format_with_the_year_first_says_nothing_of_days_and_months():
    for form, given in ("%Y-%m-%d", "01/02/2021"), ("%y/%m/%d", "21-10-05"):
        with pytest.raises(ValueError, match=r"Column 'x'.*could have its"):
            Fitted(DAYS.dt.strftime(form), {"x": form}).read([given])


def test_milliseconds_are_known_among_dates_on_both_sides_of_1970():
    births = pd.Series(RNG.integers(-7000, 8000, 200).astype("M8[D]"))
    fitted = Fitted(births)
    assert_array_equal(fitted.read(births.astype("M8[ms]").astype("int64")), fitted.matrix)


def test_a_batch_with_none_of_a_columns_few_levels_gets_a_warning():
    with pytest.warns(UserWarning, match="Column 'x' has none of its levels"):
        Fitted(["Male", "Female"] * 9).read(["M", "F"] * 10)


def test_one_odd_code_among_codes_with_leading_zeros_is_not_refused():
    with pytest.warns(UserWarning, match="'K1A 0B1'"):
        assert np.isnan(Fitted(["02134", "10001"] * 3).read(["K1A 0B1"]))


def test_names_may_have_become_text_and_unused_ones_may_repeat():
    fitted = Fitted(pd.DataFrame({0: PRICES, 1: SHARES}))
    given = through_csv(pd.DataFrame({1: SHARES, 0: PRICES, "a": 1, "b": 1}))
    assert_array_equal(fitted.read(given.rename(columns={"b": "a"})), fitted.matrix)


def test_times_in_another_zone_are_the_same_instants():
    fitted = Fitted(LOCAL)
    assert_array_equal(fitted.read(LOCAL.dt.tz_convert("Asia/Tokyo")), fitted.matrix)


@pytest.mark.parametrize("text", ["oops", "n/a"])
def test_a_few_unreadable_cells_are_missing_with_a_warning(text):
    with pytest.warns(UserWarning, match=f"Column 'x' held numbers.*1 rows.*{text!r}"):
        assert_array_equal(Fitted(PRICES).read(["1", text, "3"]).ravel(), [1, np.nan, 3])
    with pytest.warns(UserWarning, match="Column 'x' held dates"):
        assert np.isnan(Fitted(DAYS).read(["2021-01-01", text, "2021-01-02"])[1]).all()


def test_text_that_fit_saw_among_numbers_needs_no_warning():
    for known in "n/a", "<5":
        fitted = Fitted([*map(str, PRICES), known])
        with warnings.catch_warnings(action="error"):
            assert_array_equal(fitted.read([known]), fitted.matrix[-1:])
            assert_array_equal(fitted.read(PRICES), fitted.matrix[:-1])


@pytest.mark.parametrize("trained", [PRICES, DAYS, LOCAL, ["a", "b"] * 2, PERCENT])
@pytest.mark.parametrize("empty", [None, np.nan, pd.NaT, ""])
def test_a_column_with_nothing_in_it_is_missing_whatever_its_type(trained, empty):
    fitted = Fitted(trained)
    expected = 2 if fitted.type == "category" else np.nan
    assert_array_equal(fitted.read([empty] * 2), np.full((2, fitted.matrix.shape[1]), expected))


@pytest.mark.parametrize("n_levels", [3, 3000])
def test_a_few_known_levels_are_read_as_in_a_batch_with_no_column_fetched(n_levels, monkeypatch):
    table = pd.DataFrame({"x": [f"k{k % n_levels}" for k in range(9000)], "z": np.arange(9000) / 7})
    fitted = Fitted(table)
    monkeypatch.delattr(Frame, "cells")
    assert_array_equal(read(Frame(table[:5]), fitted.schema, {})[0], fitted.matrix[:5])


def test_a_dash_before_a_date_is_not_the_sign_of_its_year():
    fitted = Fitted(DAYS.astype(str))
    with pytest.warns(UserWarning, match="'-2021-07-02', which counts as missing"):
        found = fitted.read(["2021-07-01", "-2021-07-02", "2021-7-3"])[:, 0]
    assert_array_equal(found / 86_400, [18_809, np.nan, 18_811])
