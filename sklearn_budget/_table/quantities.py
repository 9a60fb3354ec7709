"""A column as the numbers, durations or dates that `fit` found in it, in whatever form it comes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._design import Array
from .cells import Cells, Spellings
from .dates import YEAR, parsed, python_date
from .notation import matches
from .numbers import DURATION, python_number
from .schema import Column, Zone

_TELLING_ROWS = 20  # with fewer, the size of a batch's values says little about their unit
_EPOCH_UNITS = 1.0, 1e3, 1e6, 1e9  # in a second
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Quantities:
    """The values of a column's `spellings`, or without those, of its rows. NaN is unread."""

    values: Array
    spellings: Spellings | None = None
    units: Array | None = None

    @property
    def by_row(self) -> Array:
        if self.spellings is None or self.spellings.is_nearly_unique:
            return self.values
        return self.values[self.spellings.codes]


@contextmanager
def explained(name: Any) -> Iterator[None]:
    """Name the column in an error."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} cannot be read: {error}") from error


def read_quantities(cells: Cells, column: Column) -> Quantities:
    if cells.kind == "complex":
        raise ValueError("Complex data not supported.")
    if column.get("is_verbatim"):
        return _verbatim(cells, column)
    if cells.kind != "text" and np.isnan(cells.quantities).all():
        return Quantities(cells.quantities)
    return _dates(cells, column) if column["quantity"] == "date" else _numbers(cells, column)


def _verbatim(cells: Cells, column: Column) -> Quantities:
    is_date = column["quantity"] == "date"
    if cells.kind == "duration" and not is_date:
        return Quantities(np.floor(np.round(cells.quantities * 1e6, 3)) / 1e6)  # to a microsecond
    if cells.kind == "date" or (cells.kind == "number" and not is_date):
        return Quantities(cells.quantities)
    codes, values = cells.factorized()
    texts = [*map(str, values), ""]
    numbers = np.array([*map(python_date if is_date else python_number, texts)])
    return Quantities(numbers, Spellings(codes, pd.Series(texts, dtype=object).str.strip()))


def _numbers(cells: Cells, column: Column) -> Quantities:
    quantity, known_units = column["quantity"], column.get("units", [""])
    if cells.kind != "text":
        if cells.kind != quantity:
            raise ValueError(
                f"it holds {cells.kind}s, but in fit it held {quantity}s. Convert it to those."
            )
        return Quantities(_from_plain_numbers(cells.quantities, column))
    readings = cells.spellings.numbers
    notation, values = readings.settled(column.get("notation", "point"))
    if notation is None and "notation" not in column and not _is_in_range(values, column):
        other = readings.settled("comma")[1]
        values = other if _is_in_range(other, column) else values
    units = set(readings.units[readings.is_number].tolist())
    if quantity == "duration":
        known_units = [DURATION]
    elif known_units == [""] and len(new := units - {"", DURATION}) == 1:
        known_units = ["", *new]  # fit had bare numbers, which may have been in this unit
        if new == {"%"}:
            is_percent = readings.units == "%"
            values = values.copy()
            values[is_percent] /= _scale(values[is_percent], column, 1 / 100)
    elif units == {""}:
        values = _from_plain_numbers(values, column) if known_units == ["%"] else values
    is_known = np.isin(readings.units, known_units + [""] * (quantity == "number"))
    several = len(column.get("units", ())) > 1
    return Quantities(np.where(is_known, values, np.nan), cells.spellings, readings.units * several)


def takes_plain_numbers(column: Column) -> bool:
    """Whether a column of numbers is this column's only part, just as it is."""
    is_simple = not {"levels", "codes", "doubtful_scale"} & column.keys()
    return column.get("quantity") == "number" and is_simple and column.get("notation") != "comma"


def _from_plain_numbers(values: Array, column: Column) -> Array:
    """Of a column that `fit` may have had as text."""
    has_fractions = column.get("notation") == "comma" and (values > np.floor(values)).any()
    if has_fractions and column["is_whole"]:
        raise ValueError(
            "in fit it held whole numbers such as '1.045', with points between the thousands, and "
            "those have now been read as fractions. Read it as text, or with thousands='.'."
        )
    if "doubtful_scale" in column:
        return values / _scale(values, column, column["doubtful_scale"])
    return values


def _is_in_range(values: Array, column: Column) -> bool:
    """Whether nearly all are in the training range, or within as much again of it."""
    (low, high), finite = column["range"], values[np.isfinite(values)]
    reach = max(high - low, 10 * YEAR if column["quantity"] == "date" else 0)
    is_near = (finite >= low - reach) & (finite <= high + reach)
    if column["quantity"] == "number" and low > 0:
        is_near &= finite >= low / 10
    return bool(is_near.sum() >= 0.9 * len(finite))


def _scale(values: Array, column: Column, factor: float) -> float:
    """What to divide by: 1, or 1 / `factor`. As a number, "12%" may be 12 or 0.12."""
    largest, usual = np.abs(values[np.isfinite(values)]).max(initial=0), np.abs(column["range"])
    if not largest or not usual.max():
        return 1.0
    scales = [scale for scale in (1.0, 1 / factor) if _is_in_range(values / scale, column)]
    if len(scales) == 2 and np.count_nonzero(np.isfinite(values)) < _TELLING_ROWS:
        raise ValueError(
            f"it is written otherwise than in fit, so {largest:g} could mean that or "
            f"{largest * factor:g}. Write it as it was then."
        )
    return min(scales or (1.0, 1 / factor), key=lambda s: abs(np.log(largest / s / usual.max())))


def _dates(cells: Cells, column: Column) -> Quantities:
    if cells.kind == "date":
        _check_zone(cells.zone, column)
        return Quantities(cells.quantities)
    spellings = cells.spellings
    if "format" in column:
        seconds = parsed(spellings.texts, column["format"])
        if np.count_nonzero(np.isnan(seconds) & ~spellings.is_blank) <= len(seconds) / 2:
            return Quantities(seconds, spellings)
    readings = spellings.dates
    if readings.doubt and "notation" not in column:
        raise ValueError(f"{readings.doubt}. Convert the column to dates.")
    seconds = readings.settled(column.get("notation"))[1]
    if readings.is_date.any():
        _check_zone(readings.zone, column)
        return Quantities(seconds, spellings)
    if "levels" in column and spellings.texts.isin(["", *column["levels"]["names"]]).all():
        return Quantities(seconds, spellings)
    seconds = with_compact_dates(spellings, seconds)
    if not np.isnan(seconds).all():
        _check_zone("none", column)
    elif (
        is_number := matches(spellings.texts, r"-?[0-9]{5,}(?:\.[0-9]+)?|[0-9.]+e\+[0-9]+")
    ).any():
        seconds[is_number] = _from_epoch(spellings.texts[is_number].astype(float), column)
    return Quantities(seconds, spellings)


def with_compact_dates(spellings: Spellings, seconds: Array) -> Array:
    """Also read 20211031, which is a date only in a column that is known to hold dates."""
    is_compact = matches(spellings.texts, "[12][0-9]{3}[01][0-9][0-3][0-9]")
    seconds = seconds.copy()
    seconds[is_compact] = parsed(spellings.texts[is_compact], "%Y%m%d")
    return seconds


def _from_epoch(numbers: pd.Series, column: Column) -> Array:
    """Counts from 1970, as JSON holds them, if only one unit puts them near the training dates."""
    readings = (numbers.to_numpy() / unit for unit in _EPOCH_UNITS)
    likely = [seconds for seconds in readings if _is_in_range(seconds, column)]
    if len(likely) != 1:
        raise ValueError(
            f"in fit it held dates, and now it holds numbers such as {numbers.iloc[0]:.0f}, whose "
            "unit is unclear. Convert it to dates, as pandas.to_datetime(column, unit=...) does."
        )
    return likely[0]


def _check_zone(zone: Zone, column: Column) -> None:
    known = column["zone"]
    if zone == "none" and known == "local":
        raise ValueError(
            "in fit its times had a zone, and now they have none, so they could be local or in "
            "UTC. Give them their zone, as column.dt.tz_localize(...) does."
        )
    if zone == "local" and known == "none":
        raise ValueError(
            "in fit its times had no zone, and now they have one. Remove it, with "
            "column.dt.tz_localize(None) if fit had local times, or tz_convert(None) if UTC."
        )


def labels_beside(spellings: Spellings, is_read: Array, units: Array | None) -> Spellings:
    """A level for each row of a quantity: its unit, or its text if that was not read.

    A unit's level starts with a space, which no tidied text does.
    """
    labels = np.full(len(is_read), " ", object) if units is None else " " + units
    labels[~is_read] = spellings.texts[~is_read].to_numpy(object)
    return spellings.relabelled(labels)


def without_infinity(values: Array, column: Column) -> Array:
    """Infinity becomes a number as far beyond the training range as that range is wide."""
    if not (is_infinite := np.isinf(values)).any():
        return values
    if "range" not in column:
        raise ValueError("it contains infinity. Use NaN for a missing value, or fit again.")
    low, high = column["range"]
    width, largest = (high - low) or abs(high) or 1.0, min(_LARGEST, np.finfo(values.dtype).max)
    ends = max(low - width, -float(largest)), min(high + width, float(largest))
    return np.where(is_infinite, np.where(values < 0, *ends), values)
