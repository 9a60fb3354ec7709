"""A column has the type and the values that its owner means, however it is spelt."""

import datetime
import decimal
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.table.reading import LIBRARIES, Fitted

RNG = np.random.default_rng(0)
PRICES = RNG.lognormal(6, 1.5, 300).round(2)
SIGNED = PRICES * RNG.choice([-1, 1], 300)
COUNTS = RNG.lognormal(5.5, 1, 300).astype(int)
TIMES = pd.Series(RNG.integers(1.5e9, 1.7e9, 300).astype("M8[s]"))
DAYS, MINUTES = TIMES.dt.floor("D"), TIMES.dt.floor("min")
SWAPPED = str.maketrans(",.", ".,")


def same_partition(codes, truth):
    assert_array_equal(pd.factorize(codes)[0], pd.factorize(np.asarray(truth))[0])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("typed", "spell"),
    [
        (PRICES, "${:,.2f}".format),
        (PRICES, lambda x: f"{x:,.2f} €".replace(",", " ").replace(".", ",")),
        (PRICES, lambda x: f"{x:,.2f}\xa0€".replace(",", "\u202f").replace(".", ",")),
        (PRICES, lambda x: f"EUR {x:,.2f}".translate(SWAPPED)),
        (PRICES, lambda x: f"CHF {x:,.2f}".replace(",", "'")),
        (PRICES, lambda x: f"R$ {x:,.2f}".translate(SWAPPED)),
        (PRICES, lambda x: str(x).replace(".", ",")),
        (PRICES, " {} ".format),
        (PRICES, "{}%".format),
        (PRICES, "{:.8e}".format),
        (PRICES, "{} m²".format),
        (PRICES, "{}°C".format),
        (PRICES, "{} km/h".format),
        (SIGNED, lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}"),
        (SIGNED, lambda x: f"-£{-x}" if x < 0 else f"£{x}"),
        (SIGNED, "${}".format),
        (SIGNED, lambda x: f"{x:+}".replace("-", "−")),
        (COUNTS * 1000, "{:,} mi.".format),
        (COUNTS, "{} bhp".format),
        (COUNTS, "{} sq ft".format),
        (COUNTS, "{:,}".format),
        (COUNTS * 10, lambda x: f"{x:,}".replace(",", ".")),
        (COUNTS % 3 + 1, lambda x: f"{x} year{'s' * int(x > 1)}"),
        (COUNTS * 1000, lambda x: f"€{x // 1000}K" if x < 1e6 else f"€{x / 1e6}M"),
        (SIGNED, lambda x: f"$ ({-x:,.2f})" if x < 0 else f"$ {x:,.2f}"),
        (SIGNED, lambda x: f"{-x}-" if x < 0 else f"{x}"),
        (SIGNED, lambda x: f"({-x})%" if x < 0 else f"{x}%"),
        (PRICES, "R {:,.2f}".format),
        (PRICES, "{} l/100km".format),
        (COUNTS, "€ {},-".format),
        (COUNTS, "Rs. {}/-".format),
        (COUNTS, "${} per night".format),
        (COUNTS, "{} square feet".format),
        (COUNTS, "{}K".format),
        (COUNTS * 1e7, lambda x: f"{x / 1e6}M" if x < 1e9 else f"{x / 1e9}B"),
        (COUNTS * 1e4, lambda x: f"{x / 1e3} k€" if x < 1e6 else f"{x / 1e6} M€"),
        (COUNTS * 60, lambda x: f"{x // 3600}h {x // 60 % 60}m" if x >= 3600 else f"{x // 60}m"),
        (PRICES % 3600, lambda x: f"{int(x // 60)}:{x % 60:05.2f}"),
        (np.append(-999, PRICES % 8 + 1.005).round(3), lambda x: f"{x:.3f}".removesuffix(".000")),
        (COUNTS % 2 == 0, lambda x: "TRUE" if x else "FALSE"),
    ],
)
def test_text_that_spells_numbers_is_those_numbers(typed, spell, library):
    found = Fitted(LIBRARIES[library](pd.DataFrame({"x": [spell(x) for x in typed]})))
    assert found.type == "number"
    assert_allclose(found.matrix, Fitted(typed).matrix, rtol=1e-12)


@pytest.mark.parametrize("library", ["pandas", "objects", "polars", "arrow"])
@pytest.mark.parametrize(
    ("typed", "form"),
    [
        *[(DAYS, form) for form in ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%d-%m-%Y"]],
        *[(DAYS, form) for form in ["%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%A, %d %B %Y", "%d%b%Y"]],
        *[(DAYS, form) for form in [" %Y-%m-%d", "%Y-%m-%d ", "%m/%d/%y", "%d/%m/%y"]],
        *[(TIMES, form) for form in ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.000000000"]],
        *[(TIMES, form) for form in ["%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y %H:%M:%S GMT"]],
        *[
            (TIMES, form)
            for form in ["%d%b%Y:%H:%M:%S", "%d/%b/%Y:%H:%M:%S +0000", "%Y%m%dT%H%M%S"]
        ],
        *[(TIMES, form) for form in ["%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0000 %Y"]],
        *[(TIMES, form) for form in ["%d-%b-%y %I.%M.%S.000000 %p", "%Y-%m-%d %H:%M:%S,000"]],
        *[(TIMES, form) for form in ["%B %d, %Y at %I:%M:%S %p", "%Y-%m-%d %H:%M:%S+00"]],
        *[(DAYS, form) for form in ["%d. %m. %Y", "%b  %d %Y"]],
        *[(MINUTES, form) for form in ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%b %d, %Y, %H:%M"]],
        *[(DAYS.dt.to_period("M").dt.start_time, form) for form in ["%Y-%m", "%b %Y", "%m/%Y"]],
    ],
)
def test_text_that_spells_dates_is_those_dates(typed, form, library):
    found = Fitted(LIBRARIES[library](pd.DataFrame({"x": typed.dt.strftime(form)})))
    assert found.type == "date"
    assert_array_equal(found.matrix, Fitted(typed).matrix)


def test_months_and_zones_are_known_by_their_names():
    given = ["3. März 2021", "3 de octubre de 2021", "3 déc. 2021", "2021年05月03日", "2021-W05"]
    expected = ["2021-03-03", "2021-10-03", "2021-12-03", "2021-05-03", "2021-02-01"]
    assert_array_equal(Fitted(given).values, Fitted(expected).values)
    zoned = ["2021-01-05 10:00 EST", "2021-07-05 10:00:00 CEST"]
    assert_array_equal(
        Fitted(zoned).values, Fitted(["2021-01-05 15:00", "2021-07-05 08:00"]).values
    )


@pytest.mark.parametrize("column_types", [None, {"x": "%m/%d/%y"}])
def test_years_of_two_digits_are_put_in_the_century_that_keeps_them_together(column_types):
    births = pd.Series((COUNTS * 37 % 19_000 - 11_000).astype("M8[D]"))  # from 1939 to 1991
    found = Fitted(births.dt.strftime("%m/%d/%y"), column_types)
    assert_array_equal(found.matrix, Fitted(births).matrix)
    assert_array_equal(found.read(["12/25/41"]), found.read(["1941-12-25"]))


def test_dates_in_an_unknown_form_are_not_dropped_in_silence():
    with pytest.warns(UserWarning, match="Column 'x' seems to hold dates or amounts"):
        Fitted(pd.DataFrame({"x": TIMES.dt.strftime("%H:%M:%S/%Y/%m/%d"), "n": COUNTS}))


def test_a_date_gives_its_time_and_its_place_in_the_calendar():
    parts = TIMES.dt.day_of_year - 1, TIMES.dt.day - 1, TIMES.dt.day_of_week
    seconds = TIMES.astype("int64"), (TIMES - DAYS).dt.total_seconds()
    assert_array_equal(Fitted(TIMES).matrix.T, [seconds[0], *parts, seconds[1]])


def test_offsets_that_change_with_the_season_give_the_same_instants():
    local = TIMES.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    for form in local, local.astype(str), local.astype(object):
        assert_array_equal(Fitted(form).matrix, Fitted(TIMES).matrix)


@pytest.mark.parametrize("frequency", ["M", "Q", "D"])
def test_a_period_is_its_start(frequency):
    periods = DAYS.dt.to_period(frequency)
    for form in periods, periods.astype(str), periods.astype(object), periods.astype("category"):
        assert_array_equal(Fitted(form).matrix, Fitted(periods.dt.start_time).matrix)


def test_durations_and_times_of_day_are_seconds():
    waits = pd.Series(pd.to_timedelta(COUNTS * 997, "s"))
    for form in waits, waits.astype(str), waits.astype(object), pl.DataFrame({"x": waits}):
        assert_array_equal(Fitted(form).values, COUNTS * 997)
    expected = (MINUTES - DAYS).dt.total_seconds()
    for form in MINUTES.dt.time, MINUTES.dt.strftime("%H:%M"), MINUTES.dt.strftime("%I:%M %p"):
        assert_array_equal(Fitted(form).values, expected)
    assert_allclose(Fitted(pd.to_timedelta(COUNTS, "ns")).values, COUNTS / 1e9)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["01/02/2021", "01/03/2021", "05/03/2021"], r"'01/02/2021' could have its day or its mon"),
        (["13/02/2021", "02/13/2021", "05/03/2021"], r"'05/03/2021'.*column_types"),
        (DAYS.dt.strftime("%y/%m/%d"), "year first or last"),
        (["2021-01-01 10:00", "2021-01-01 11:00+02:00"], "only some of its times have a zone"),
        (["2,6", "2.6", "1,045"], "decimal comma.*'1,045'"),
        ([[1], [2]], "hold a list"),
        ([1j, 2j], "Complex"),
    ],
)
def test_a_column_that_could_mean_two_things_is_refused_by_name(texts, cause):
    with pytest.raises(ValueError, match=f"Column 'x'.*{cause}"):
        Fitted(texts)


def test_column_types_settles_how_a_column_is_read():
    firsts = DAYS.dt.to_period("M").dt.start_time
    for form in "%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d":
        found = Fitted(firsts.dt.strftime(form), {"x": form})
        assert_array_equal(found.matrix, Fitted(firsts).matrix)
        assert_array_equal(found.read(firsts.astype(str)), found.matrix)
    compact = DAYS.dt.strftime("%Y%m%d").astype(int)
    assert Fitted(compact).type == "number"
    for wanted in "date", "%Y%m%d":
        assert_array_equal(Fitted(compact, {"x": wanted}).matrix, Fitted(DAYS).matrix)
    same_partition(Fitted(COUNTS, {"x": "category"}).values, COUNTS)
    assert Fitted(pd.Categorical(COUNTS), {"x": "number"}).values.tolist() == COUNTS.tolist()
    assert Fitted(["a", "b"] * 9, {"x": "text"}).layout.texts
    both = pd.DataFrame({"x": [[1], [2]], "n": [1, 2]})
    assert Fitted(both, {"x": "ignored"}).types == ["ignored", "number"]


@pytest.mark.parametrize(
    ("column_types", "cause"),
    [
        ({"z": "number"}, "names 'z'"),
        ({"x": "float"}, r"column_types\['x'\] must be one of"),
        (["x"], "must be None, or a dict"),
        ({"x": "number"}, "Column 'x'.*text such as 'a'"),
        ({"x": "date"}, "Column 'x'.*not such dates"),
        ({"x": "%d/%m/%Y"}, "Column 'x'.*not such dates"),
        ({"x": "ignored"}, "no column to learn from"),
    ],
)
def test_column_types_that_cannot_be_right_are_refused(column_types, cause):
    with pytest.raises(ValueError, match=cause):
        Fitted(["a", "b", "a"], column_types)


def test_text_among_numbers_stays_as_a_level_beside_them():
    texts = [str(code) for code in range(400, 460)] * 3 + ["V27", "V30", "<5", "n/a", None]
    found = Fitted(texts)
    assert found.type == "number"
    assert_array_equal(found.values, [*range(400, 460)] * 3 + [np.nan] * 5)
    same_partition(found.matrix[:, 1], [0] * 180 + [1, 2, 3, 4, 5])


def test_text_among_dates_stays_as_a_level_beside_them():
    found = Fitted([*DAYS.dt.strftime("%d/%m/%Y"), "pending", "never", "31/02/2021"])
    assert_array_equal(found.matrix[:300, :5], Fitted(DAYS).matrix)
    same_partition(found.matrix[:, 5], [0] * 300 + [1, 2, 3])


def test_many_numbers_that_differ_only_in_zeros_are_levels_as_well():
    found = Fitted([f"3.{minor}" for minor in range(1, 60)] * 3)
    assert found.type == "number"
    assert len(np.unique(found.matrix, axis=0)) == 59


def test_several_units_are_levels_beside_the_numbers():
    found = Fitted([f"{n} {'kg' if n % 2 else 'g'}" for n in COUNTS])
    assert_array_equal(found.values, COUNTS)
    same_partition(found.matrix[:, 1], COUNTS % 2)


@pytest.mark.parametrize("placeholder", ["", " ", "n/a", "NULL", "?", "-"])
def test_one_way_of_writing_a_missing_value_is_a_missing_value(placeholder):
    typed = np.where(COUNTS % 7, COUNTS % 5, np.nan)
    texts = [placeholder if np.isnan(n) else str(int(n)) for n in typed]
    assert_array_equal(Fitted(texts).matrix, Fitted(typed).matrix)


@pytest.mark.parametrize(
    "levels",
    [
        [str(10**18 + k) for k in range(50)],
        [10**18 + k for k in range(50)],
        [decimal.Decimal(10**18 + k) for k in range(50)],
        ["1_12", "11_2"],
        ["12e456", "13e456", "12e45", "120e44"],
        ["07", "7", "8"],
        ["01", "02", "X9"],
        ["true", "false", "unknown"],
        ["12A", "12B", "13A", "13B"],
        ["1", "1a", "2", "2a", "3", "3a"],
        ["1", "2", "3", "4", "1OT", "2OT"],
        ["3.1", "3.10", "3.2", "3.20"],
        ["250", "250.0", "038.9", "38.9"],
        ["192.168.102.127", "192.168.102.128"],
        ["20-32-06", "04-10-04", "05-10-04"],
        [f"{month:02}/{year}" for month in range(1, 13) for year in (20, 21)],
        ["2001/02", "2002/03", "2003/04"],
        ["May-02", "Apr-29", "Jun-12"],
        ["a", "A", "b", "B"],
        ["Polish", "polish"],
        ["NA", "None", "EU"],
        [
            f"{n} {street}"
            for n in range(1, 9)
            for street in ["Elm", "Oak", "Ash", "Yew", "Fir", "Bay", "Box"]
        ],
        [*map(str, range(2100)), *(f"K{n}" for n in range(3000))],
    ],
    ids=lambda levels: str(levels[-1]),
)
@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_codes_that_look_like_numbers_or_like_each_other_stay_distinct(levels, library):
    found = Fitted(LIBRARIES[library](pd.DataFrame({"x": levels * 3})))
    assert found.type == "category"
    same_partition(found.values, [*range(len(levels))] * 3)


def test_long_ids_keep_their_digits_beside_a_missing_value():
    ids = [10**18 + k for k in range(5)] * 3 + [None]
    for table in pd.array(ids, "Int64"), pl.DataFrame({"x": ids}), pa.table({"x": ids}):
        same_partition(Fitted(table).values, [*range(5)] * 3 + [5])


def test_float_levels_that_agree_to_six_digits_stay_distinct():
    same_partition(Fitted(pd.Categorical([0.12345671, 0.12345672] * 3)).values, [0, 1] * 3)


@pytest.mark.parametrize("counts", [(90, 5, 5), (30, 30, 30)])
def test_capitals_spaces_and_unicode_forms_make_no_new_level(counts):
    accents = [unicodedata.normalize(form, "Orléans") for form in ("NFC", "NFD")]
    found = Fitted([*np.repeat(["Ely", "ely", "Ely "], counts), *accents * 9])
    same_partition(found.values, [0] * sum(counts) + [1] * 18)


def test_infinity_is_beyond_every_other_value():
    for form in np.array, lambda values: [*map(str, values)]:
        values = Fitted(form([1.5, np.inf, -2.0, -np.inf, np.nan])).values
        assert np.isfinite(values[:4]).all()
        assert values[3] < values[2] == -2 < values[0] == 1.5 < values[1]


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"x": pa.array([*"abab", None, "c"]).dictionary_encode()}).slice(0, 5),
        pd.Series(
            pd.arrays.ArrowExtensionArray(pa.array([*"abab", None, "c"]).dictionary_encode())
        )[:5],
        pd.arrays.SparseArray([*"abab", None]),
        pa.table({"x": [*"abab", None]}),
        pa.table({"x": [b"a", b"b", b"a", b"b", None]}),
        pl.DataFrame({"x": pl.Series([*"abab", None], dtype=pl.Enum([*"cba"]))}),
        pd.Categorical([*"abab", None], [*"cba"]),
    ],
)
def test_every_way_of_storing_text_is_read(table):
    assert_array_equal(Fitted(table).values, [1, 2, 1, 2, 0])


@pytest.mark.parametrize(
    "table",
    [
        pd.arrays.SparseArray([0.0, 1, np.nan], fill_value=0),
        pd.array([False, True, None]),
        [False, True, None],
        [decimal.Decimal(0), decimal.Decimal(1), None],
        pl.DataFrame({"x": pl.Series([0, 1, None]).cast(pl.Int128)}),
        pl.DataFrame({"x": pl.Series([0, 1, None]).cast(pl.UInt64)}),
        pa.table({"x": [False, True, None]}),
        pa.table({"x": pa.array([5, 10**9 + 5, None], pa.time64("ns"))}),
        pl.DataFrame({"x": pl.Series([5, 10**9 + 5, None]).cast(pl.Time)}),
        pa.table({"x": [datetime.time(0), datetime.time(0, 0, 1), None]}),
    ],
)
def test_every_way_of_storing_numbers_is_read(table):
    assert_array_equal(Fitted(table).values, [0, 1, np.nan])


def test_ids_and_empty_columns_are_ignored_and_sentences_are_text():
    columns = {"id": [f"u{k}" for k in range(99)], "none": None, "blank": " "}
    columns |= {"note": [f"order {k} is late" for k in range(99)]}
    assert Fitted(pd.DataFrame(columns)).types == ["ignored", "ignored", "ignored", "text"]


def test_a_long_column_is_read_like_a_short_one():
    rng = np.random.default_rng(0)
    times = pd.Series(rng.integers(1.5e9, 1.7e9, 200_000).astype("M8[s]"))
    prices = rng.lognormal(9, 1, 200_000).round(2)
    columns = {"at": times.astype(str).mask(times.index == 7), "id": "u" + times.index.astype(str)}
    columns |= {
        "price": [f"${x:,.2f}" for x in prices],
        "pair": "p" + (times.index // 2).astype(str),
    }
    found = Fitted(pd.DataFrame(columns))
    assert found.types == ["date", "ignored", "number", "category"]
    assert_array_equal(found.matrix[:, :5], Fitted(times.mask(times.index == 7)).matrix)
    assert_array_equal(found.matrix[:, 5], prices)
