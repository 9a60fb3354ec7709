"""A column of dates: what `fit` learns of it, and reading it in any other form."""

import numpy as np
import pandas as pd

from .._design import Array
from .cells import Cells, Spellings
from .date_forms import DATE_HINT
from .dates import in_their_century, order_of, parsed, unclear
from .notation import matches
from .quantities import (
    TELLING_ROWS,
    Facts,
    Quantities,
    is_in_range,
    is_promising,
    leftovers,
    quantity_facts,
)
from .schema import Column, Zone

_EPOCH_UNITS = 1.0, 1e3, 1e6, 1e9  # in a second
_EPOCH = r"-?[0-9]{5,}(?:\.[0-9]+)?|-?[0-9.]+e\+[0-9]+"
_SHORT_DATE = r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}"


def learn_dates(cells: Cells, declared: str | None) -> Facts | None:
    """None if the column is not one of dates, unless it is `declared` "date" or has a format."""
    if cells.kind == "date":
        return quantity_facts(Quantities(cells.quantities), "date") | {"zone": cells.zone}
    spellings, facts = cells.spellings, dict[str, object]()
    if declared is not None and "%" in declared:
        seconds, notation = _in_format(spellings, declared, None), order_of(declared)
        facts = {"format": declared, "zone": "local" if "%z" in declared.lower() else "none"}
    elif declared is None and not _look_like_dates(spellings):
        return None
    else:
        notation, seconds = (readings := spellings.dates).settled(None)
        seconds = in_their_century(seconds, readings.has_short_year, None)
        seconds = seconds if declared is None else _with_compact_dates(spellings, seconds)
        facts = {"zone": readings.zone}
    if len(unread := leftovers(spellings, ~np.isnan(seconds))) > (~np.isnan(seconds)).sum():
        raise ValueError(
            f"column_types says {declared!r}, but most of its values are not such dates, such as "
            f"{unread.min()!r}. Give the right format, or convert the column to dates."
        )
    facts |= {} if notation is None else {"notation": notation}
    return quantity_facts(Quantities(seconds, spellings), "date") | facts


def _look_like_dates(spellings: Spellings) -> bool:
    """Codes such as "20-32-06" are given away by those of them that can be no date."""
    if not is_promising(spellings, DATE_HINT, lambda some: some.dates.is_date):
        return False
    n_dates = np.count_nonzero(spellings.dates.is_date)
    unread = leftovers(spellings, spellings.dates.is_date)
    are_codes = (
        matches(unread, _SHORT_DATE).sum() > 0.05 * n_dates and not spellings.dates.year_first
    )
    return bool(n_dates > len(unread) and not are_codes)


def _in_format(spellings: Spellings, form: str, middle: float | None) -> Array:
    seconds = parsed(spellings.texts, form)
    return in_their_century(seconds, np.full(len(seconds), "%y" in form), middle)


def _with_compact_dates(spellings: Spellings, seconds: Array) -> Array:
    """Also read 20211031, which is a date only in a column that is known to hold dates."""
    is_compact = matches(spellings.texts, "[12][0-9]{3}[01][0-9][0-3][0-9]")
    seconds = seconds.copy()
    seconds[is_compact] = parsed(spellings.texts[is_compact], "%Y%m%d")
    return seconds


def read_dates_as(cells: Cells, column: Column) -> Quantities:
    if cells.kind == "date":
        _check_zone(cells.zone, column)
        return Quantities(cells.quantities)
    spellings, middle, form = cells.spellings, sum(column["range"]) / 2, column.get("format")
    if form is not None:
        seconds = _in_format(spellings, form, middle)
        if len(leftovers(spellings, ~np.isnan(seconds))) <= (~np.isnan(seconds)).sum():
            return Quantities(seconds, spellings)
    readings = spellings.dates
    if form is not None and form.startswith("%y") and readings.has_short_year.any():
        raise unclear(spellings.texts[readings.has_short_year].iloc[0], "its year first or last")
    seconds = readings.settled(column.get("notation"))[1]
    if readings.is_date.any():
        _check_zone(readings.zone, column)
        seconds = in_their_century(seconds, readings.has_short_year, middle)
        is_short = matches(spellings.texts, _SHORT_DATE)
        if "notation" not in column and not is_in_range(seconds[is_short], column):
            raise unclear(spellings.texts[is_short].iloc[0], "its year first or last")
        return Quantities(seconds, spellings)
    if "levels" in column and spellings.texts.isin(["", *column["levels"]["names"]]).all():
        return Quantities(seconds, spellings)
    seconds = _with_compact_dates(spellings, seconds)
    if not np.isnan(seconds).all():
        _check_zone("none", column)
    elif (is_number := matches(spellings.texts, _EPOCH)).any():
        is_number |= np.asarray(spellings.texts == "0")
        seconds[is_number] = _from_epoch(spellings.texts[is_number].astype(float), column)
    return Quantities(seconds, spellings)


def _from_epoch(numbers: pd.Series, column: Column) -> Array:
    """Counts from 1970, as JSON holds them, if only one unit puts them near the training dates.

    Too small a unit puts any dates near 1970, but it also crowds them together.
    """
    least_spread = np.ptp(column["range"]) / 100 * (len(numbers) >= TELLING_ROWS)
    readings = (numbers.to_numpy() / unit for unit in _EPOCH_UNITS)
    likely = [seconds for seconds in readings if is_in_range(seconds, column)]
    if len(likely) > 1:
        likely = [seconds for seconds in likely if np.ptp(seconds) >= least_spread]
    if len(likely) != 1:
        raise ValueError(
            f"in fit it held dates, and now it holds numbers such as {numbers.iloc[0]:.0f}, whose "
            "unit is unclear. Convert it to dates, as pandas.to_datetime(column, unit=...) does."
        )
    return likely[0]


def _check_zone(zone: Zone, column: Column) -> None:
    if zone == "none" and column["zone"] == "local":
        raise ValueError(
            "in fit its times had a zone, and now they have none, so they could be local or in "
            "UTC. Give them their zone, as column.dt.tz_localize(...) does."
        )
    if zone == "local" and column["zone"] == "none":
        raise ValueError(
            "in fit its times had no zone, and now they have one. Remove it, with "
            "column.dt.tz_localize(None) if fit had local times, or tz_convert(None) if UTC."
        )
