"""Text that spells dates, as seconds from 1970 in UTC; and a date's place in the calendar."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from .._design import Array
from .notation import AmbiguousError, matches, settle
from .numbers import read_durations
from .schema import Zone

DAY, YEAR = 86_400.0, 31_557_600.0

_ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = re.compile(
    rf"{_ISO_DAY}(?P<gap>[T ])[0-9]{{2}}:[0-9]{{2}}(?P<seconds>:[0-9]{{2}})?"
    r"(?P<fraction>\.[0-9]{1,6})?(?P<zone>Z|\+00:00)?"
)
_ZONE = r" ?(?:z|utc|gmt|(?:utc|gmt)?[-+][0-9]{2}(?::?[0-9]{2})?)$"

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{_MONTHS})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_D, _Y, _SHORT_Y = "[0-9]{1,2}", "[12][0-9]{3}", "[0-9]{2}"
_NTH, _GAP, _RECENT_Y = f"{_D}(?:st|nd|rd|th)?", "(?:[-/. ]|[.,] )", "(?:19|20)[0-9]{2}"
# Each pattern with its format, for the text's fields with single spaces between them.
_DAY_FORMS = {
    rf"[0-9]{{4}}-{_SHORT_Y}-{_SHORT_Y}|{_Y}[-/.]{_D}[-/.]{_D}": "%Y %m %d",
    rf"{_NTH}{_GAP}?{_MONTH}{_GAP}?{_Y}": "%d %b %Y",
    rf"{_NTH}{_GAP}?{_MONTH}{_GAP}?{_SHORT_Y}": "%d %b %y",
    rf"{_MONTH}{_GAP}{_NTH}(?:{_GAP}|,){_Y}": "%b %d %Y",
    rf"{_MONTH}{_GAP}{_NTH}{_GAP}{_SHORT_Y}": "%b %d %y",
    rf"{_Y}{_GAP}{_MONTH}{_GAP}{_D}": "%Y %b %d",
    rf"{_MONTH}{_GAP}{_Y}": "%b %Y",
    rf"{_Y}{_GAP}{_MONTH}": "%Y %b",
    rf"{_MONTH}-{_SHORT_Y}": "%b %y",
    rf"{_RECENT_Y}[-/][0-9]{{2}}": "%Y %m",
    rf"[0-9]{{2}}[-/]{_RECENT_Y}": "%m %Y",
}
# The same for dates of three numbers whose order must be found. "1.2.10" is a version.
_NUMERIC_FORMS = {
    rf"{_D}[-/.]{_D}[-/.]{_Y}": "{} %Y",
    rf"{_D}[-/]{_D}[-/]{_SHORT_Y}|{_SHORT_Y}\.{_SHORT_Y}\.{_SHORT_Y}": "{} %y",
}
_ORDERS = {"day first": "%d %m", "month first": "%m %d"}
_NAMED = rf"[0-9].{{0,4}}(?:{_MONTHS}|q[1-4])|(?:{_MONTHS}|q[1-4]).*[0-9]"
#: What every date has somewhere in it.
DATE_HINT = rf"[0-9](?:[-/]|\.[0-9]+\.)[0-9]|{_NAMED}"
_QUARTER = rf"{_Y}[- ]?q[1-4]|q[1-4][-/ ]{_Y}"


@dataclass(frozen=True)
class DateReadings:
    """Each text's seconds with its "day first" and with its "month first", or NaN.

    `zones` are those that occur. `doubt` says what is unclear about years of two digits.
    """

    texts: pd.Series
    values: dict[str, Array]
    zones: set[Zone]
    doubt: str = ""

    @property
    def is_date(self) -> Array:
        return ~(np.isnan(self.values["day first"]) & np.isnan(self.values["month first"]))

    @property
    def zone(self) -> Zone:
        if {"none", "local"} <= self.zones:
            raise ValueError("only some of its times have a zone. Give one to all, or to none.")
        return "local" if "local" in self.zones else "UTC" if "UTC" in self.zones else "none"

    def settled(self, expected: str | None) -> tuple[str | None, Array]:
        try:
            return settle(self.texts, self.values, expected)
        except AmbiguousError as error:
            raise ValueError(
                f"{error.example!r} could have its day or its month first, and the other rows do "
                "not settle it. Convert the column to dates, or give fit its format in "
                "column_types, such as '%d/%m/%Y'."
            ) from None


def read_dates(texts: pd.Series) -> DateReadings:
    """Long columns of distinct times are nearly always in ISO form, which is parsed whole.

    Any other text is cut into its day and its time of day, of which far fewer are distinct.
    """
    seconds, zones = np.full(len(texts), np.nan), set[Zone]()
    if iso := next(filter(None, map(_ISO_TIME.fullmatch, texts.head(20).tolist())), None):
        form = f"%Y-%m-%d{iso['gap']}%H:%M{':%S' * bool(iso['seconds'])}"
        form += ".%f" * bool(iso["fraction"])
        seconds = parsed(texts.str.removesuffix(iso["zone"]) if iso["zone"] else texts, form)
        zones |= set() if np.isnan(seconds).all() else {"UTC" if iso["zone"] else "none"}
    rest = np.flatnonzero(np.isnan(seconds))
    rest = rest[matches(texts.take(rest), ".*[0-9].*")]
    if not len(rest):
        return DateReadings(texts, dict.fromkeys(_ORDERS, seconds), zones)
    lowered = texts.take(rest).str.lower()
    day_of, days = lowered.str.replace(r"(?:t|,? +|, ?)[0-9]{1,2}:.*$", "", regex=True).factorize()
    clocks = lowered.str.replace(r"^[^:]*(?:[t ,]|$)", "", regex=True)
    clock_of, clocks = clocks.factorize()
    starts, doubt = _read_days(pd.Series(days, dtype=days.dtype))
    into_day, clock_zones = _read_clocks(pd.Series(clocks, dtype=clocks.dtype))
    values = {order: seconds.copy() for order in _ORDERS}
    for order, start in starts.items():
        values[order][rest] = start[day_of] + into_day[clock_of]
    is_date = ~np.isnan(np.fmax(*values.values())[rest])
    zones |= set(clock_zones[np.unique(clock_of[is_date])].tolist())
    return DateReadings(texts, values, zones, doubt)


def parsed(texts: pd.Series, form: str) -> Array:
    """Seconds, or NaN for a text that does not have this format."""
    seconds = as_seconds(pd.to_datetime(texts, format=form, errors="coerce", utc=True, cache=False))
    # pandas reads these two as the present, whatever the format.
    seconds[texts.isin(["now", "today"]).to_numpy(bool)] = np.nan
    return seconds


def as_seconds(given: pd.Series) -> Array:
    """From 1970, to the microsecond. A time with no zone is taken to be in UTC."""
    times = (given.dt.tz_convert(None) if given.dt.tz else given).to_numpy("M8[us]")
    seconds = times.view(np.int64) / 1e6
    seconds[np.isnat(times)] = np.nan
    return seconds


def _read_days(days: pd.Series) -> tuple[dict[str, Array], str]:
    days = days.str.replace(_WEEKDAY, "", regex=True)
    fields = days.str.replace(rf"({_MONTHS})[a-z]*", r" \1 ", regex=True)
    fields = fields.str.replace(r"(?:st|nd|rd|th)?[-/., ]+", " ", regex=True).str.strip()
    starts = {order: np.full(len(days), np.nan) for order in _ORDERS}
    has_short_year, doubt = np.zeros(len(days), bool), ""
    for pattern, form in (_DAY_FORMS | _NUMERIC_FORMS).items():
        if (fits := matches(days, pattern)).any():
            for order, start in starts.items():
                start[fits] = parsed(fields[fits], form.format(_ORDERS[order]))
            has_short_year |= fits & ("%y" in form)
            if form == "{} %y" and _has_year_first(fields[fits], starts["day first"][fits]):
                doubt = f"{days[fits].min()!r} could have its year first or last"
    if (fits := matches(days, _QUARTER)).any():
        years = days[fits].str.extract("([0-9]{4})")[0]
        months = 3 * days[fits].str.extract("q([1-4])")[0].astype(int) - 2
        for start in starts.values():
            start[fits] = parsed(years + " " + months.astype(str), "%Y %m")
    if _span(np.fmax(*starts.values())[has_short_year]) > 90 * YEAR:
        doubt = "its years have two digits, and could be in either of two centuries"
    return starts, doubt


def _has_year_first(fields: pd.Series, day_first: Array) -> bool:
    """Whether that would read more of these dates, or put them far closer together."""
    year_first = parsed(fields, "%y %m %d")
    gain = np.isnan(day_first).sum() - np.isnan(year_first).sum()
    is_closer = gain == 0 and _span(year_first) < _span(day_first) / 2
    return bool(not np.isnan(year_first).any() and (gain > 0 or is_closer))


def _span(seconds: Array) -> float:
    known = seconds[~np.isnan(seconds)]
    return float(np.ptp(known)) if len(known) else 0.0


def _read_clocks(clocks: pd.Series) -> tuple[Array, Array]:
    """Seconds after midnight in UTC, and each one's `Zone`. An empty text is midnight."""
    bare = clocks.str.replace(_ZONE, "", regex=True)
    seconds = np.where(clocks == "", 0.0, read_durations(bare))
    seconds[seconds > DAY] = np.nan
    offset = clocks.str.extract(r"([-+])([0-9]{2}):?([0-9]{2})?$").fillna("0")
    minutes = 60 * offset[1].astype(float).to_numpy() + offset[2].astype(float).to_numpy()
    zones = np.where(bare == clocks, "none", np.where(minutes == 0, "UTC", "local"))
    return seconds - 60 * np.where(offset[0] == "-", -minutes, minutes), zones


def order_of(form: str) -> str | None:
    """The notation that a format implies."""
    day, month = form.find("%d"), form.find("%m")
    return None if min(day, month) < 0 else "day first" if day < month else "month first"


def python_date(text: str) -> float:
    """Of an ISO date or time, which is in UTC unless it says otherwise."""
    try:
        time = datetime.fromisoformat(text) if re.match(_ISO_DAY, text) else None
    except ValueError:
        time = None
    return np.nan if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def calendar(seconds: Array) -> list[Array]:
    """Each date's day of the year, of the month and of the week, from 0, and its time of day."""
    days = np.floor(seconds / DAY)
    day_of, distinct = pd.factorize(days, use_na_sentinel=False)
    dates = np.nan_to_num(distinct).astype(np.int64).astype("M8[D]")
    firsts = (dates.astype(f"M8[{unit}]").astype("M8[D]").astype(np.int64) for unit in "YM")
    parts = [*(distinct - first for first in firsts), (distinct + 3) % 7]
    return [*(part[day_of] for part in parts), seconds - days * DAY]
