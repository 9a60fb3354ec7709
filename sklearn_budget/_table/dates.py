"""Text that spells dates, as seconds from 1970 in UTC; and a date's place in the calendar."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._design import Array
from .date_forms import DAY_FORMS, MONTHS, QUARTER, REWRITES, WEEKDAY, ZONE_NAMES
from .durations import read_durations
from .notation import AmbiguousError, matches, settle
from .schema import Zone

DAY, YEAR = 86_400.0, 31_557_600.0

_ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = re.compile(
    rf"{_ISO_DAY}(?:(?P<gap>[T ])[0-9]{{2}}:[0-9]{{2}}(?P<seconds>:[0-9]{{2}})?"
    r"(?P<fraction>\.[0-9]{1,9})?(?P<zone>Z| UTC| ?[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_MOST_ISO_FORMS = 4  # in one column, such as those of summer and winter time
_ZONE = rf" ?(?:z|utc|gmt|{'|'.join(ZONE_NAMES)}|(?:utc|gmt)?[-+][0-9]{{2}}(?::?[0-9]{{2}})?)$"
_ORDERS = {"day first": "%d %m", "month first": "%m %d"}
_USUAL_MIDDLE = 1995  # years of two digits are within 50 of this, unless the others say otherwise


@dataclass(frozen=True)
class DateReadings:
    """Each text's seconds with its "day first" and with its "month first", or NaN.

    `zones` are those that occur. A text that `has_short_year` may belong in another century.
    `year_first` is a text whose short year seems to come first, if there is one.
    """

    texts: pd.Series
    values: dict[str, Array]
    zones: set[Zone]
    has_short_year: Array
    year_first: str = ""

    @property
    def is_date(self) -> Array:
        return ~(np.isnan(self.values["day first"]) & np.isnan(self.values["month first"]))

    @property
    def zone(self) -> Zone:
        if {"none", "local"} <= self.zones:
            raise ValueError("only some of its times have a zone. Give one to all, or to none.")
        return "local" if "local" in self.zones else "UTC" if "UTC" in self.zones else "none"

    def settled(self, expected: str | None) -> tuple[str | None, Array]:
        if self.year_first and expected is None:
            raise unclear(self.year_first, "its year first or last")
        try:
            return settle(self.texts, self.values, expected)
        except AmbiguousError as error:
            raise unclear(error.example, "its day or its month first") from None


def unclear(text: str, readings: str) -> ValueError:
    return ValueError(
        f"{text!r} could have {readings}, and the other rows do not settle it. Convert the column "
        "to dates. Or give fit its format in column_types, such as '%d/%m/%Y', or 'category' if "
        "these are no dates."
    )


def read_dates(texts: pd.Series) -> DateReadings:
    """Long columns of distinct times are nearly always in ISO form, which is parsed whole.

    Any other text is cut into its day and its time of day, of which far fewer are distinct.
    """
    seconds, zones = _read_iso_times(texts)
    values, has_short_year = dict.fromkeys(_ORDERS, seconds), np.zeros(len(texts), bool)
    rest, year_first = np.flatnonzero(np.isnan(seconds)), ""
    rest = rest[matches(texts.take(rest), ".*[0-9].*")] if len(rest) else rest
    for rewrites in {}, REWRITES:
        if not len(rest):
            break
        lowered = texts.take(rest).str.lower()
        for pattern, replacement in rewrites.items():
            lowered = lowered.str.replace(pattern, replacement, regex=True)
        found, values = _read_in_parts(lowered), {order: values[order].copy() for order in _ORDERS}
        for order in _ORDERS:
            values[order][rest] = found.values[order]
        has_short_year[rest], zones = found.has_short_year, zones | found.zones
        rest, year_first = rest[~found.is_date], year_first or found.year_first
    return DateReadings(texts, values, zones, has_short_year, year_first)


def _read_iso_times(texts: pd.Series) -> tuple[Array, set[Zone]]:
    """Those in the forms of the first few texts. Any that are missed are only read more slowly."""
    seconds, zones, rest = np.full(len(texts), np.nan), set[Zone](), np.arange(len(texts))
    for _ in range(_MOST_ISO_FORMS):
        if not (iso := next(filter(None, map(_ISO_TIME.fullmatch, texts.head(20).tolist())), None)):
            break
        parts = {"gap": f"{iso['gap']}%H:%M", "seconds": ":%S", "fraction": ".%f"}
        form = "%Y-%m-%d" + "".join(part for name, part in parts.items() if iso[name])
        if iso["zone"]:
            (offset,), (zone,) = _read_clocks(pd.Series([f"00:00{iso['zone']}".lower()]))
            found, fits = (
                np.full(len(rest), np.nan),
                np.array(texts.str.endswith(iso["zone"]), bool),
            )
            found[fits] = parsed(texts[fits].str.removesuffix(iso["zone"]), form) + offset
        else:
            found, zone = parsed(texts, form), "none"
        if (is_left := np.isnan(found)).all():
            break
        seconds[rest], rest, texts = found, rest[is_left], texts[is_left]
        zones.add(zone)
    return seconds, zones


def _read_in_parts(texts: pd.Series) -> DateReadings:
    day_of, days = texts.str.replace(r"(?:t|,? +|, ?)[0-9]{1,2}:.*$", "", regex=True).factorize()
    clock_of, clocks = texts.str.replace(r"^[^:]*(?:[t ,]|$)", "", regex=True).factorize()
    starts = _read_days(pd.Series(days, dtype=days.dtype))
    into_day, zones = _read_clocks(pd.Series(clocks, dtype=clocks.dtype))
    values = {order: start[day_of] + into_day[clock_of] for order, start in starts.values.items()}
    used = np.unique(clock_of[~np.isnan(np.fmax(*values.values()))])
    short = starts.has_short_year[day_of]
    return DateReadings(texts, values, set(zones[used].tolist()), short, starts.year_first)


def parsed(texts: pd.Series, form: str) -> Array:
    """Seconds, or NaN for a text that does not have this format."""
    seconds = as_seconds(pd.to_datetime(texts, format=form, errors="coerce", utc=True, cache=False))
    # pandas reads these two as the present, whatever the format.
    seconds[texts.isin(["now", "today"]).to_numpy(bool)] = np.nan
    seconds[seconds < -1970 * YEAR] = np.nan  # and a leading dash as the year's sign
    return seconds


def as_seconds(given: pd.Series) -> Array:
    """From 1970, to the microsecond. A time with no zone is taken to be in UTC."""
    times = (given.dt.tz_convert(None) if given.dt.tz else given).to_numpy("M8[us]")
    seconds = times.view(np.int64) / 1e6
    seconds[np.isnat(times)] = np.nan
    return seconds


def _read_days(days: pd.Series) -> DateReadings:
    days = days.str.replace(WEEKDAY, "", regex=True)
    fields = days.str.replace(rf"({MONTHS})[a-z]*", r" \1 ", regex=True)
    fields = fields.str.replace(r"(?:st|nd|rd|th)?[-/., ]+", " ", regex=True).str.strip()
    starts = {order: np.full(len(days), np.nan) for order in _ORDERS}
    has_short_year, year_first = np.zeros(len(days), bool), ""
    for pattern, form in DAY_FORMS.items():
        if (fits := matches(days, pattern)).any() and not _are_no_dates(days[fits], form):
            for order, start in starts.items():
                start[fits] = parsed(fields[fits], form.format(_ORDERS[order]))
            has_short_year |= fits & ("%y" in form)
            if form == "{} %y" and _has_year_first(fields[fits], np.fmax(*starts.values())[fits]):
                year_first = days[fits].min()
    if (fits := matches(days, QUARTER)).any():
        years = days[fits].str.extract("([0-9]{4})")[0]
        months = 3 * days[fits].str.extract("q([1-4])")[0].astype(int) - 2
        for start in starts.values():
            start[fits] = parsed(years + " " + months.astype(str), "%Y %m")
    return DateReadings(days, starts, set(), has_short_year, year_first)


def _are_no_dates(days: pd.Series, form: str) -> bool:
    """Whether "2001/02" is one of several seasons, or "May-12" one of the days of some months."""
    if form not in ("%Y %m", "%b %y") or len(days) < 3:
        return False
    last = days.str[-2:].astype(int)
    if form == "%Y %m":
        return bool(((days.str[:4].astype(int) + 1) % 100 == last).all())
    return bool(1 <= last.min() <= 5 and 28 <= last.max() <= 31)


def _has_year_first(fields: pd.Series, year_last: Array) -> bool:
    """Whether that would read more of these dates, or put them far closer together."""
    year_first = parsed(fields, "%y %m %d")
    if np.isnan(year_first).any():
        return False
    return bool(np.isnan(year_last).any() or np.ptp(year_first) < np.ptp(year_last) / 2)


def in_their_century(seconds: Array, has_short_year: Array, middle: float | None) -> Array:
    """Move each date whose year has two digits to within 50 years of `middle`, in seconds.

    With no `middle`, the dates are put as close together as they can be.
    """
    if not (is_moved := has_short_year & ~np.isnan(seconds)).any():
        return seconds
    whole = np.floor(seconds[is_moved]).astype(np.int64).astype("M8[s]")
    months = whole.astype("M8[M]")
    years = 1970 + (seconds[is_moved] / YEAR)
    if middle is None:
        cycle = np.unique(years % 100)
        voids = np.diff(cycle, append=cycle[0] + 100)
        centre = cycle[voids.argmax()] + voids.max() / 2 + 50  # opposite the longest void
        centre += 100 * np.round((_USUAL_MIDDLE - centre) / 100)
    else:
        centre = 1970 + middle / YEAR
    moved = months + (1200 * np.round((centre - years) / 100)).astype(np.int64)
    seconds = seconds.copy()
    seconds[is_moved] += (moved.astype("M8[s]") - months.astype("M8[s]")).astype(np.float64)
    return seconds


def _read_clocks(clocks: pd.Series) -> tuple[Array, Array]:
    """Seconds after midnight in UTC, and each one's `Zone`. An empty text is midnight."""
    bare = clocks.str.replace(_ZONE, "", regex=True)
    seconds = np.where(clocks == "", 0.0, np.floor(np.round(read_durations(bare) * 1e6, 3)) / 1e6)
    seconds[seconds > DAY] = np.nan
    if (has_zone := np.array(bare != clocks, bool)).any():
        zone_of, zones = clocks.str.replace(r"^[0-9:.]*(?: ?[ap]m)? ?", "", regex=True).factorize()
        offsets = np.array([*map(_offset, zones)])[zone_of]
    else:
        offsets = np.zeros(len(clocks))
    return seconds - offsets, np.where(has_zone, np.where(offsets == 0, "UTC", "local"), "none")


def _offset(zone: str) -> float:
    """In seconds from UTC."""
    if found := re.search(r"([-+])([0-9]{2}):?([0-9]{2})?$", zone):
        return float(found[1] + "60") * (60 * int(found[2]) + int(found[3] or 0))
    return 3600.0 * ZONE_NAMES.get(zone, 0)


def order_of(form: str) -> str | None:
    """The notation that a format implies for a date whose year comes last."""
    day, month, year = form.find("%d"), form.find("%m"), form.lower().find("%y")
    if not 0 <= min(day, month) < year:
        return None
    return "day first" if day < month else "month first"


def calendar(seconds: Array) -> list[Array]:
    """Each date's day of the year, of the month and of the week, from 0, and its time of day."""
    days = np.floor(seconds / DAY)
    day_of, distinct = pd.factorize(days, use_na_sentinel=False)
    dates = np.nan_to_num(distinct).astype(np.int64).astype("M8[D]")
    firsts = (dates.astype(f"M8[{unit}]").astype("M8[D]").astype(np.int64) for unit in "YM")
    parts = [*(distinct - first for first in firsts), (distinct + 3) % 7]
    return [*(part[day_of] for part in parts), seconds - days * DAY]
