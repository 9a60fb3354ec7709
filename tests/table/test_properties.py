"""What holds for any column."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.table.reading import LIBRARIES, Fitted, through_csv

INTEGERS, FLOATS = st.integers(-50, 5000), st.integers(-(10**7), 10**7).map(lambda n: n / 100)
TIMES = st.integers(10**9, 17 * 10**8).map(lambda seconds: pd.Timestamp(seconds, unit="s"))
DATE_FORMS = ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d %b %Y", "%Y-%m"]
NUMBER_FORMS = ["{}", "{:,}", "${:,.2f}", "{} kg", "{}%", "{:07}", "K{}"]
ODD_TEXTS = ["07", "7", "7.0", "true", "True", "NA", "n/a", "None", "?", "<5", "V27", "Ely", "ely"]
ODD_TEXTS += [
    "Ely ",
    "1_2",
    "12e456",
    "1e5",
    "é",
    "e\u0301",
    "two words",
    "2,6",
    "",
    str(10**18 + 1),
]

TEXTS = st.one_of(
    *(st.just(numbers.map(form.format)) for numbers in (INTEGERS, FLOATS) for form in NUMBER_FORMS),
    *(st.just(TIMES.map(lambda time, form=form: time.strftime(form))) for form in DATE_FORMS),
    st.just(st.sampled_from(ODD_TEXTS)),
    st.just(st.text("abAB01 .,", max_size=4)),
)
TYPED = [INTEGERS, FLOATS, st.booleans(), TIMES, st.integers(10**18, 10**18 + 9)]
TYPED += [TIMES.map(lambda time: time.tz_localize("UTC").tz_convert("Europe/Paris"))]
TYPED += [INTEGERS.map(lambda n: pd.Timedelta(minutes=n))]


@st.composite
def text_columns(draw):
    """Mostly one spelling, with some odd cells, and with rows that recur."""
    values = draw(st.lists(draw(TEXTS), min_size=1, max_size=40))
    values += draw(st.lists(st.sampled_from([*ODD_TEXTS, None]), max_size=3))
    return pd.Series(values * draw(st.integers(1, 3)), dtype=str)


@st.composite
def typed_columns(draw):
    values = pd.Series(draw(st.lists(draw(st.sampled_from(TYPED)), min_size=2, max_size=40)) * 2)
    return values.astype("category") if draw(st.booleans()) else values


def with_row_numbers(column):
    """So that there is something to learn from, if the column is ignored."""
    return pd.DataFrame({"x": column, "row": np.arange(len(column))})


FRAMES = st.one_of(text_columns(), typed_columns()).map(with_row_numbers)


def fitted_or_none(table):
    try:
        return Fitted(table)
    except ValueError as error:
        assert "Column 'x'" in str(error)
        return None


def contents(matrix, layout):
    """With each text in place of its code, which means nothing outside its own batch."""
    columns = [column.tolist() for column in matrix.T]
    for place, texts in layout.texts.items():
        columns[place] = [texts[int(code)] for code in columns[place]]
    return pd.DataFrame(columns).T


@settings(max_examples=100)
@given(FRAMES, st.randoms(use_true_random=False), st.sampled_from(["pandas", "polars", "arrow"]))
def test_types_and_values_depend_neither_on_the_order_of_rows_nor_on_the_library(
    frame, random, library
):
    order = random.sample(range(len(frame)), len(frame))
    shuffled = frame.iloc[order].reset_index(drop=True)
    if isinstance(frame["x"].dtype, pd.CategoricalDtype) and library == "polars":
        library = "arrow"  # polars has categories of text only
    first, second = fitted_or_none(frame), fitted_or_none(LIBRARIES[library](shuffled))
    assert (first is None) == (second is None)
    if first is not None:
        assert first.types == second.types
        expected = contents(first.matrix[order], first.layout)
        pd.testing.assert_frame_equal(contents(second.matrix, second.layout), expected)


def through_json(frame, **options):
    with warnings.catch_warnings(action="ignore"):  # pandas means to drop epoch times
        return pd.read_json(io.StringIO(frame.to_json(orient="records", **options)))


TRIPS = {
    "csv": through_csv,
    "json": lambda frame: through_json(frame, date_format="epoch"),
    "json with ISO dates": lambda frame: through_json(frame, date_format="iso"),
    "parquet": lambda frame: pd.read_parquet(io.BytesIO(frame.to_parquet())),
}


def is_lost_without_trace(frame, trip):
    """Whether the file has merged a few cells such as "NA" with cells that were missing.

    pandas 2 also rounds a long number that JSON holds as text, and gives it back as an integer.
    """
    if (frame["x"].astype(str) == str(10**18 + 1)).any() and str(10**18) in set(
        map(str, trip["x"])
    ):
        return True
    was_missing = frame["x"].isna() | (frame["x"].astype(str).str.strip() == "")
    return was_missing.any() and (trip["x"].isna() & ~was_missing).any()


@pytest.mark.parametrize("trip", TRIPS)
@settings(max_examples=100)
@given(frame=FRAMES)
def test_what_is_read_survives_a_trip_through_a_file_or_an_error_names_the_column(trip, frame):
    if (fitted := fitted_or_none(frame)) is None:
        return
    again = TRIPS[trip](frame)
    try:
        found = fitted.read(again)
    except ValueError as error:
        assert trip != "parquet" or frame["x"].dtype == "category"  # whose type it may not keep
        assert "Column 'x'" in str(error)
        return
    if not is_lost_without_trace(frame, again):
        kept = [place for place in range(found.shape[1]) if place not in fitted.layout.texts]
        assert_allclose(found[:, kept], fitted.matrix[:, kept], rtol=1e-12)


@settings(max_examples=100)
@given(text_columns().map(with_row_numbers))
def test_two_different_values_never_become_the_same_missing_value(frame):
    if (fitted := fitted_or_none(frame)) is None or fitted.type == "ignored":
        return
    read = contents(fitted.matrix, fitted.layout).iloc[:, :-1]
    meant = frame["x"].fillna("").str.normalize("NFKC").str.strip().str.lower()
    is_missing = read[0].isna() if fitted.type != "category" else meant == ""
    as_text = read.map(str).agg("|".join, axis=1)
    for reading in set(as_text[is_missing]):
        assert meant[as_text == reading].nunique() == 1


@settings(max_examples=60)
@given(FRAMES)
def test_a_row_of_fit_is_read_alone_as_it_was_among_the_others(frame):
    if (fitted := fitted_or_none(frame)) is not None and not fitted.layout.texts:
        for row in 0, len(frame) - 1:
            assert_array_equal(fitted.read(frame.iloc[[row]]), fitted.matrix[[row]])
