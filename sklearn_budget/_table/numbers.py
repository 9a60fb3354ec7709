"""Text that spells numbers: with separators, a currency, a unit, or as a length of time."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._design import Array
from .notation import AmbiguousError, matches, settle

#: The unit of text such as "14:05:00" and "2 days 01:00:00", which is read in seconds.
DURATION = "h:m:s"

# Without a point or a sign, "12e45" is more likely to be a code than a number.
_EXPONENTIAL = r"(?:[0-9]+\.[0-9]*|[0-9])[eE][-+]?[0-9]{1,3}|[0-9]+[eE][-+][0-9]{1,3}"
_DIGITS = r"\.?[0-9](?:[0-9.,' ’]*[0-9])?(?:\.?[eE][-+]?[0-9]+)?"
_INDIAN_GROUPS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_POINT = (
    rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[,' ’][0-9]{{3}})+|{_INDIAN_GROUPS})(?:\.[0-9]+)?|\.[0-9]+"
)
_COMMA = (
    r"(?:[0-9]+|[1-9][0-9]{0,2}(?:[.' ’][0-9]{3})+)(?:,[0-9]+)?|[0-9],[0-9]+[eE][-+]?[0-9]{1,3}"
)
_PLAIN = r"-?[0-9]{1,300}(?:\.[0-9]+)?"
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
_WORDS |= {"infinity": np.inf, "-infinity": -np.inf, "∞": np.inf, "-∞": -np.inf}

_CURRENCY = (
    r"[A-Z]{0,3}[$¢£¤¥฿₠-₿]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN|SEK|NOK|DKK|PLN"
    r"|CZK|HUF|ZAR|RUB|TRY|KRW|SGD|HKD|AED|Rs\.?|Rp\.?|kr\.?"
)
# One word, or two of which one is short, as in "sq ft". "12A" is a code, so a lone capital is none.
_WORD = r"(?:[^\W\d_]|[%‰°\"'/])+[23]?\.?"
_UNIT = rf"(?![A-Z]$)\s?(?:{_CURRENCY}|{_WORD}|{_WORD} [^\W\d_]{{1,2}}\.?|(?:sq|cu)\.? {_WORD})"
# A text's shape is the text with "#" in place of its digits.
_SHAPE = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?\s?(?P<currency>{_CURRENCY})?\s?(?P<late_sign>[-−])?#\.?"
    rf"(?P<multiple>[kKM](?![^\W\d_]|/)|(?(currency)(?:m|B|bn)|(?!)))?(?P<unit>{_UNIT})?(?(open)\))"
)
#: How every number starts.
NUMBER_HINT = (
    rf"^[-+−( ]*(?:(?:{_CURRENCY})[-− ]*)?(?:\.?[0-9]|(?:true|false|inf|infinity|∞)$|p[0-9])"
)
_MULTIPLES = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "B": 1e9, "bn": 1e9}
_SAME_UNITS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "inr": "₹", "rs": "₹"}
_MOST_SHAPES = 200  # the commonest, which is far more than any column of numbers has

_CLOCK = r"[0-9]+:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?"
_DURATION = rf"(?:-?[0-9]+ days?,? \+?)?{_CLOCK}|-?[0-9]+ days [0-9:.]+|P[0-9]+DT[0-9HM.]+S"
_HALF_DAY_CLOCK = r"(?:0?[1-9]|1[0-2]):[0-5][0-9](?::[0-5][0-9])? ?[AaPp][Mm]"


@dataclass(frozen=True)
class NumberReadings:
    """Each text's value with a decimal "point" and with a decimal "comma", or NaN; and its unit."""

    texts: pd.Series
    values: dict[str, Array]
    units: Array

    @cached_property
    def is_number(self) -> Array:
        return ~(np.isnan(self.values["point"]) & np.isnan(self.values["comma"]))

    @property
    def is_disputed(self) -> Array:
        return self.is_number & (np.abs(self.values["point"] - self.values["comma"]) > 0)

    @property
    def likely_notation(self) -> str:
        """A point is a decimal point, unless it always has three digits after it and yet some
        numbers have no point. A program that writes 1.200 as a fraction would write 312.000.
        """
        point, comma = self.values["point"], self.values["comma"]
        if np.isnan(comma[self.is_number]).any() or not ((point == comma) & (point != 0)).any():
            return "point"
        dotted = self.texts[np.abs(comma) > 500 * np.abs(point)]
        return "comma" if dotted.str.contains(r"\.[0-9][0-9]0").any() else "point"

    def settled(self, expected: str) -> tuple[str | None, Array]:
        try:
            return settle(self.texts, self.values, expected)
        except AmbiguousError as error:
            raise ValueError(
                f"some of its values have a decimal comma and others a decimal point, so "
                f"{error.example!r} could be either. Write them all in one way, or convert the "
                "column to numbers."
            ) from None


def read_numbers(texts: pd.Series) -> NumberReadings:
    point, comma = np.full((2, len(texts)), np.nan)
    units = np.full(len(texts), "", object)
    is_plain = matches(texts, _PLAIN)
    if is_plain.sum() + np.asarray(texts == "").sum() == len(texts):  # as most columns are
        point[is_plain] = texts[is_plain].astype(float)
        comma[:] = np.where(matches(texts, r"-?[0-9]+"), point, np.nan)
        is_grouped = matches(texts, r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
        comma[is_grouped] = np.round(1000 * point[is_grouped])
        return NumberReadings(texts, {"point": point, "comma": comma}, units)
    shape_of, shapes = texts.str.replace(_DIGITS, "#", n=1, regex=True).factorize()
    for code in np.argsort(-np.bincount(shape_of), kind="stable")[:_MOST_SHAPES]:
        shape = shapes[code]
        if shape.lower() in _WORDS:
            point[shape_of == code] = comma[shape_of == code] = _WORDS[shape.lower()]
        elif found := _SHAPE.fullmatch(shape):
            places, (before, _, after) = np.flatnonzero(shape_of == code), shape.partition("#")
            digits = texts.take(places).str.slice(len(before), -len(after) or None)
            is_negative = found["open"] or found["late_sign"] or found["sign"] in ("-", "−")
            factor = _MULTIPLES.get(found["multiple"], 1.0) * (-1 if is_negative else 1)
            point[places], comma[places] = factor * _in_both_notations(digits)
            units[places] = _unit_name((found["currency"] or "") + (found["unit"] or ""))
    rest = np.flatnonzero(np.isnan(point) & np.isnan(comma))
    point[rest] = comma[rest] = read_durations(texts.take(rest))
    units[rest] = np.where(np.isnan(point[rest]), "", DURATION)
    return NumberReadings(texts, {"point": point, "comma": comma}, units)


def _in_both_notations(digits: pd.Series) -> Array:
    values = np.full((2, len(digits)), np.nan)
    fits = matches(digits, f"{_POINT}|{_EXPONENTIAL}")
    values[0, fits] = digits[fits].str.replace(r"[,' ’]", "", regex=True).astype(float)
    fits = matches(digits, _COMMA)
    ungrouped = digits[fits].str.replace(r"[.' ’]", "", regex=True)
    values[1, fits] = ungrouped.str.replace(",", ".", regex=False).astype(float)
    return np.where(np.isinf(values), np.nan, values)  # "1e999" is no way to write infinity


def _unit_name(text: str) -> str:
    """The same for "mi", "Mi." and " mi", and for "year" and "years"."""
    name = re.sub(r"[\s.]", "", text.lower())
    return _SAME_UNITS.get(name) or (name.removesuffix("s") if len(name) > 2 else name)


def read_durations(texts: pd.Series) -> Array:
    """Lengths of time, and times of day, in seconds. Any other text is NaN."""
    seconds = np.full(len(texts), np.nan)
    if not (fits := matches(texts, f"{_DURATION}|{_HALF_DAY_CLOCK}")).any():
        return seconds
    given = texts[fits].str.lower()
    is_am, is_pm = (np.array(given.str.endswith(half), bool) for half in ("am", "pm"))
    clock = texts[fits].str.replace(r" ?[AaPp][Mm]$", "", regex=True)
    clock = clock.where(~matches(clock, "[^:]*:[^:]*"), clock + ":00")
    found = np.asarray(pd.to_timedelta(clock, errors="coerce") / pd.Timedelta(1, "s"))
    seconds[fits] = np.where(is_am | is_pm, found % 43_200 + 43_200 * is_pm, found)
    return seconds


def python_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
