"""A column of numbers or durations: what `fit` learns of it, and reading it in any other form."""

from collections import Counter

import numpy as np
import pandas as pd

from .._design import Array
from .cells import Cells, Spellings
from .codes import FEW_VALUES
from .levels import UNLIKELY
from .notation import matches
from .numbers import DURATION, NUMBER_HINT, NumberReadings, is_code_ending, is_currency
from .quantities import (
    TELLING_ROWS,
    Facts,
    Quantities,
    is_in_range,
    is_promising,
    leftovers,
    quantity_facts,
)
from .schema import Column

_LEAST_NUMBERS = 8  # distinct ones, for a column that also has other text to be one of numbers
_MOST_UNITS = 5
_NOT_PLAIN = {"levels", "codes", "doubtful_scale", "groups_by_points", "blank_share"}


def learn_numbers(cells: Cells, *, is_declared: bool) -> Facts | None:
    """None if the column is not one of numbers, unless it `is_declared` to be."""
    if cells.kind in ("number", "duration"):
        return quantity_facts(Quantities(cells.quantities), cells.kind)
    if cells.kind == "date":
        raise ValueError("column_types says 'number', but it holds dates.")
    spellings = cells.spellings
    if not (is_declared or is_promising(spellings, NUMBER_HINT, lambda s: s.numbers.is_number)):
        return None
    has_multiples = spellings.numbers.has_multiples
    readings = spellings.numbers.multiplied() if has_multiples else spellings.numbers
    units, is_number = _units(readings)
    n_numbers, unread = np.count_nonzero(is_number), leftovers(spellings, is_number)
    if is_declared and len(unread) and not n_numbers:
        raise ValueError(f"column_types says 'number', but it holds text such as {unread.min()!r}.")
    least = _LEAST_NUMBERS if len(unread) or len(units) > 1 else 1
    is_unlike = n_numbers < max(least, len(unread) + 1) or _are_many(readings.units[is_number])
    if is_unlike and not is_declared:
        return None
    shown, values = readings.settled(readings.likely_notation)
    values = np.where(is_number, values, np.nan)
    twins = None if is_declared else _twins(spellings, values)
    if twins is not None and (n_numbers <= FEW_VALUES or _are_padded(spellings.texts[twins])):
        return None
    found = Quantities(values, spellings, readings.units if len(units) > 1 else None)
    facts = quantity_facts(found, "duration" if units == [DURATION] else "number", twins)
    facts |= {"units": units, "has_multiples": has_multiples}
    facts |= _notation_facts(readings, shown, values)
    # Leading zeros are the sign of a code, among which other text is only another code.
    return facts | {"is_lenient": True} if _are_padded(spellings.texts[is_number]) else facts


def _units(readings: NumberReadings) -> tuple[list[str], Array]:
    """The column's units, and which texts are numbers in one of them."""
    is_number = readings.is_number
    units = set(readings.units[is_number].tolist())
    if len(units) > 1:
        units = {unit for unit in units if not is_code_ending(unit)}
        is_number = is_number & np.isin(readings.units, list(units))
    named, bare = units - {""}, readings.values["point"][is_number & (readings.units == "")]
    if len(named) == 1 and (is_currency(*named) or not bare.any()):
        return sorted(named), is_number  # the bare numbers have that unit too
    return sorted(units), is_number


def _are_many(units: Array) -> bool:
    """As the streets are in "12 Elm" and "3 Oak". A few rare ones do not count."""
    counts = sorted(Counter(units.tolist()).values(), reverse=True)
    return sum(counts[_MOST_UNITS:]) > 0.05 * len(units)


def _are_padded(texts: pd.Series) -> bool:
    return bool(matches(texts, r"0[0-9]+(?:\.[0-9]+)?").any())


def _twins(spellings: Spellings, values: Array) -> Array | None:
    """The recurring texts that differ from another only in zeros, as "3.10" does from "3.1".

    They may be different codes. But "3.0" is only what a missing value makes of "3".
    """
    if spellings.is_nearly_unique or len(np.unique(values, equal_nan=False)) == len(values):
        return None
    places = np.flatnonzero(matches(spellings.texts, r"[0-9]{1,15}(?:\.[0-9]+)?"))
    texts = spellings.texts.take(places).str.removesuffix(".0").to_numpy(object)
    n_spellings = pd.Series(texts).groupby(values[places]).transform("nunique").to_numpy()
    is_twin = np.isin(np.arange(len(values)), places[n_spellings > 1])
    return is_twin if spellings.counts[is_twin].sum() > 1.5 * is_twin.sum() else None


def _notation_facts(readings: NumberReadings, shown: str | None, values: Array) -> Facts:
    notation = shown or readings.likely_notation
    facts: Facts = {"notation": notation}
    is_disputed, is_read = readings.is_disputed, ~np.isnan(values)
    other = readings.values["comma" if notation == "point" else "point"]
    is_grouped = (np.abs(values) > np.abs(other))[is_disputed].any()
    if notation == "comma" and is_grouped:
        facts["groups_by_points"] = True
    if shown is None and is_disputed[is_read].all():  # the notation is a guess
        facts["doubtful_scale"] = 1e3 if is_grouped else 1e-3
    return facts | {"doubtful_scale": 100.0} if set(readings.units[is_read]) == {"%"} else facts


def takes_plain_numbers(column: Column) -> bool:
    """Whether a column of typed numbers is this column's only part, just as it is."""
    return column.get("quantity") == "number" and _NOT_PLAIN.isdisjoint(column)


def read_numbers_as(cells: Cells, column: Column) -> Quantities:
    if cells.kind == "text":
        return _from_text(cells.spellings, column)
    if cells.kind != column["quantity"]:
        raise ValueError(
            f"it holds {cells.kind}s, but in fit it held {column['quantity']}s. Convert it."
        )
    values = cells.quantities
    if column.get("groups_by_points") and column["is_whole"] and (values > np.floor(values)).any():
        raise ValueError(
            "in fit it held whole numbers such as '1.045', with points between the thousands, and "
            "those have now been read as fractions. Read it as text, or with thousands='.'."
        )
    if "doubtful_scale" in column:
        return Quantities(_rescaled(values, column["doubtful_scale"], column))
    return Quantities(values)


def check_infinity_is_kept(values: Array, column: Column) -> None:
    """JSON has no infinity, and writes a missing value in its place."""
    chance = column.get("blank_share", 1.0) ** np.count_nonzero(np.isnan(values))
    if chance < UNLIKELY and not np.isinf(values).any():
        raise ValueError(
            "in fit it held infinity, and now it has missing values instead, as JSON makes them. "
            "Put the infinities back, or fill the missing values in."
        )


def _from_text(spellings: Spellings, column: Column) -> Quantities:
    readings, known = spellings.numbers, column.get("units", [""])
    has_multiples = column.get("has_multiples")
    if has_multiples or (known == [""] and readings.has_multiples):
        readings = readings.multiplied()
    values = _in_fits_notation(readings, column)
    new = set(readings.units[readings.is_number].tolist()) - {"", DURATION}
    if known == [""] and len(new) == 1 and not is_code_ending(*new):
        known = ["", *new]  # fit had bare numbers, which may have been in this unit
        if new == {"%"} and "range" in column:
            is_percent = readings.units == "%"
            values[is_percent] = _rescaled(values[is_percent], 0.01, column)
    elif known == ["%"] and not new:
        values = _rescaled(values, 100.0, column)
    is_known = np.isin(readings.units, known if DURATION in known else [*known, ""])
    if column["quantity"] == "duration":
        is_known = readings.units == DURATION
    units = readings.units if len(column.get("units", ())) > 1 else None
    return Quantities(np.where(is_known, values, np.nan), spellings, units)


def _in_fits_notation(readings: NumberReadings, column: Column) -> Array:
    shown, values = readings.settled(notation := column.get("notation", "point"))
    if (scale := column.get("doubtful_scale", 100.0)) != 100.0:
        # Every text in fit was like "1,045". Such texts are read as then, and others to match.
        is_disputed, values = readings.is_disputed, values.copy()
        values[~is_disputed] = _rescaled(values[~is_disputed], scale, column)
        values[is_disputed] = readings.values[notation][is_disputed]
    elif shown is None and "notation" not in column and column.get("is_whole"):
        grouped = readings.settled("comma")[1]  # among whole numbers, "1.045" is a thousand
        is_grouped = (values > np.floor(values)).any() and is_in_range(grouped, column)
        values = grouped if is_grouped and not (grouped > np.floor(grouped)).any() else values
    return values


def _rescaled(values: Array, factor: float, column: Column) -> Array:
    """The values as they are, or times `factor`: whichever is like the training values.

    A doubt about thousands is settled for the values as they are, if those are in range. But "12%"
    is as likely to come as 0.12 as it is as 12.
    """
    largest, usual = np.abs(values[np.isfinite(values)]).max(initial=0), np.abs(column["range"])
    if not largest or not usual.max():
        return values
    factors = [each for each in (1.0, factor) if is_in_range(values * each, column)]
    if len(factors) == 2 and factor not in (100.0, 0.01):
        return values
    if len(factors) == 2 and np.count_nonzero(np.isfinite(values)) < TELLING_ROWS:
        raise ValueError(
            f"it is written otherwise than in fit, so {largest:g} could mean that or "
            f"{largest * factor:g}. Write it as it was then."
        )
    factors = factors or [1.0, factor]
    return values * min(factors, key=lambda each: abs(np.log(largest * each / usual.max())))
