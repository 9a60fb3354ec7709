"""Text that spells a length of time, or a time of day."""

import numpy as np
import pandas as pd

from .._design import Array
from .notation import matches

_CLOCK = r"[0-9]+:[0-5][0-9](?::[0-5][0-9])?(?:\.[0-9]+)?"
_HALF_DAY_CLOCK = r"(?:0?[1-9]|1[0-2]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)? ?[AaPp][Mm]"
_PART = r"[0-9]+ ?(?:days?|d|hours?|hr|h|minutes?|min|m|seconds?|sec|s)"
_DURATION = (
    rf"(?:-?[0-9]+ days?,? \+?)?{_CLOCK}|{_HALF_DAY_CLOCK}|{_PART}(?: ?{_PART})+"
    r"|-?P(?:-?[0-9]+D)?T[0-9HM.]+[HMS]"
)


def read_durations(texts: pd.Series, *, with_lone_units: bool = False) -> Array:
    """In seconds. Any other text is NaN, and so is "45m" unless `with_lone_units`."""
    seconds = np.full(len(texts), np.nan)
    if not (fits := matches(texts, f"{_DURATION}|{_PART}" if with_lone_units else _DURATION)).any():
        return seconds
    given = texts[fits].str.lower()
    is_am, is_pm = (np.array(given.str.endswith(half), bool) for half in ("am", "pm"))
    clock = texts[fits].str.replace(r" ?[AaPp][Mm]$", "", regex=True)
    clock = clock.mask(matches(clock, r"[0-9]+:[0-9]+\.[0-9]+"), "00:" + clock)  # a lap time
    clock = clock.mask(matches(clock, "[^:]*:[^:]*"), clock + ":00")
    clock = clock.str.replace(r"([0-9] ?)d\b", r"\1D", regex=True)
    found = np.asarray(pd.to_timedelta(clock, errors="coerce") / pd.Timedelta(1, "s"))
    seconds[fits] = np.where(is_am | is_pm, found % 43_200 + 43_200 * is_pm, found)
    return seconds
