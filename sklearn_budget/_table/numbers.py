"""Text that spells numbers: with separators, a currency, a unit, or as a length of time."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from .._design import Array
from .durations import read_durations
from .notation import AmbiguousError, matches, settle

#: The unit of text such as "14:05:00" and "2 days 01:00:00", which is read in seconds.
DURATION = "h:m:s"

_PLAIN = r"-?[0-9]{1,300}(?:\.[0-9]+)?"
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
_IP_ADDRESS = r"(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])\.){3}(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
_WORDS |= {"infinity": np.inf, "-infinity": -np.inf, "∞": np.inf, "-∞": -np.inf}

#: A symbol, a code or an abbreviation. Letters alone must be listed, since "K17" is a code.
CURRENCY = (
    r"[A-Z]{0,3}[$¢£¤¥฿₠-₿]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN|SEK|NOK|DKK|PLN"
    r"|CZK|HUF|RON|UAH|ZAR|RUB|TRY|KRW|SGD|HKD|TWD|THB|MYR|IDR|PHP|VND|PKR|BDT|LKR|AED|SAR|ILS"
    r"|EGP|NGN|KES|GHS|ARS|CLP|COP|PEN|Rs\.?|Rp\.?|kr\.?|S?Fr\.|KSh|RM|R(?= )"
)
# Up to three words. Digits may only be a power, as in "m2", or follow a stroke, as in "l/100km".
_WORD = r"(?:[^\W\d_]|[%‰°\"'+]|/[0-9]*)+[23]?\.?"
_UNIT = rf"{CURRENCY}|{_WORD}(?: {_WORD}){{0,2}}"
# A text's shape is the text with "#" in place of its digits.
_SHAPE = re.compile(
    rf"(?P<before>[-+−–( ]*)(?P<currency>{CURRENCY})?(?P<between>[-−–( ]*)#(?:\.|[,./]-)?"
    rf"(?P<after>[-)]?) ?(?P<unit>(?P<multiple>(?:[kKmMBT]|bn|mn)(?![^\W\d_]|/))?"
    rf" ?(?P<base>{_UNIT})?)(?P<close>\))?"
)
#: How every number starts.
NUMBER_HINT = rf"^[-+−–( ]*(?:(?:{CURRENCY})[-−–( ]*)?(?:\.?[0-9]|true$|false$|inf|∞|p[0-9t])"
_MULTIPLES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "t": 1e12}
_SAME_UNITS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "inr": "₹", "rs": "₹"}
_MOST_SHAPES = 200  # the commonest, which is far more than any column of numbers has


@dataclass(frozen=True)
class NumberReadings:
    """Each text's value with a decimal "point" and with a decimal "comma", or NaN; and its unit.

    A unit may begin with a letter that stands for one of `multiples`, as "K" does for 1,000. It is
    then the `base_units` without that letter.
    """

    texts: pd.Series
    values: dict[str, Array]
    units: Array
    multiples: Array
    base_units: Array

    @cached_property
    def is_number(self) -> Array:
        return ~(np.isnan(self.values["point"]) & np.isnan(self.values["comma"]))

    @property
    def is_disputed(self) -> Array:
        point, comma = self.values["point"], self.values["comma"]
        return (point < comma) | (point > comma)

    @property
    def likely_notation(self) -> str:
        """A point is a decimal point, unless it always has three digits after it and yet several
        numbers have no point. The sign is then a last zero, since a program that writes 1.200 as a
        fraction would write 312.000; or that the fractions would all be the smallest numbers.
        """
        point, comma = self.values["point"], self.values["comma"]
        bare = point[(point == comma) & (point > 0) & (point < 1000)]
        is_dotted = np.abs(comma) > 500 * np.abs(point)
        if np.isnan(comma[self.is_number]).any() or len(bare) < min(3, len(point) / 4):
            return "point"
        has_last_zero = self.texts[is_dotted].str.contains(r"\.[0-9][0-9]0").any()
        are_smallest = is_dotted.any() and 10 * np.abs(point[is_dotted]).max() < np.median(bare)
        return "comma" if has_last_zero or are_smallest else "point"

    @property
    def has_multiples(self) -> bool:
        """Whether "5M" is five million here, and not five metres or a code."""
        has_letter = self.multiples > 1
        if not has_letter.any():
            return False
        bases = set(self.base_units[self.is_number].tolist())
        if all(map(is_currency, self.base_units[has_letter].tolist())):
            return True
        letters = {unit[:1] for unit in self.units[has_letter].tolist()}
        is_varied = len(set(self.multiples[self.is_number].tolist())) > 1
        return is_varied and len(bases) == 1 and bool(letters & {"k", "K", "M"})

    def multiplied(self) -> Self:
        values = {name: each * self.multiples for name, each in self.values.items()}
        return replace(self, values=values, units=self.base_units)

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
    (point, comma), multiples = np.full((2, len(texts)), np.nan), np.ones(len(texts))
    units, base_units = np.full((2, len(texts)), "", object)
    readings = NumberReadings(texts, {"point": point, "comma": comma}, units, multiples, base_units)
    is_plain = matches(texts, _PLAIN)
    if is_plain.sum() + np.asarray(texts == "").sum() == len(texts):  # as most columns are
        point[is_plain] = texts[is_plain].astype(float)
        comma[:] = np.where(matches(texts, r"-?[0-9]+"), point, np.nan)
        is_grouped = matches(texts, r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
        comma[is_grouped] = np.round(1000 * point[is_grouped])
        return readings
    if matches(texts, _IP_ADDRESS).mean() > 0.5:
        return readings
    shape_of, shapes = texts.str.replace(_DIGITS, "#", n=1, regex=True).factorize()
    for code in np.argsort(-np.bincount(shape_of), kind="stable")[:_MOST_SHAPES]:
        shape = shapes[code]
        if shape.lower() in _WORDS:
            point[shape_of == code] = comma[shape_of == code] = _WORDS[shape.lower()]
        elif (found := _SHAPE.fullmatch(shape)) and shape.count("(") == shape.count(")"):
            places, (before, _, after) = np.flatnonzero(shape_of == code), shape.partition("#")
            digits = texts.take(places).str.slice(len(before), -len(after) or None)
            signs = found["before"] + found["between"] + found["after"]
            sign = -1 if set(signs) & set("-−–(") else 1
            point[places], comma[places] = sign * _in_both_notations(digits)
            currency = found["currency"] or ""
            multiples[places] = _MULTIPLES.get((found["multiple"] or "").lower(), 1.0)
            units[places] = _unit_name(currency + found["unit"])
            base_units[places] = _unit_name(currency + (found["base"] or ""))
    is_unread = np.isnan(point) & np.isnan(comma)
    if not np.isnan(read_durations(texts[is_unread])).all():  # "45m" is then a duration too
        is_duration = ~np.isnan(seconds := read_durations(texts, with_lone_units=True))
        point[is_duration] = comma[is_duration] = seconds[is_duration]
        units[is_duration] = base_units[is_duration] = DURATION
        multiples[is_duration] = 1
    return readings


def _in_both_notations(digits: pd.Series) -> Array:
    values = np.full((2, len(digits)), np.nan)
    fits = matches(digits, f"{_POINT}|{_EXPONENTIAL}")
    values[0, fits] = digits[fits].str.replace(r"[,' ’]", "", regex=True).astype(float)
    fits = matches(digits, _COMMA)
    ungrouped = digits[fits].str.replace(r"[.' ’]", "", regex=True)
    values[1, fits] = ungrouped.str.replace(",", ".", regex=False).astype(float)
    return np.where(np.isinf(values), np.nan, values)  # "1e999" is no way to write infinity


def _unit_name(text: str) -> str:
    """The same for "mi", "Mi." and " mi", and for "year" and "years". But "mW" is not "MW"."""
    name = re.sub(r"[\s.]", "", text)
    if len(name) == 1 or re.fullmatch("[mM][A-Z]", name):
        return name
    name = name.lower()
    return _SAME_UNITS.get(name) or (name.removesuffix("s") if len(name) > 2 else name)


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(CURRENCY, unit, re.IGNORECASE))


def is_code_ending(unit: str) -> bool:
    """Whether this more likely ends a code, as in "12A" or "09/21", unless it ends every text."""
    is_letter = len(unit) == 1 and unit.isalpha() and unit not in "dghlmsy"
    return is_letter or bool(re.fullmatch("/[0-9]+", unit))
