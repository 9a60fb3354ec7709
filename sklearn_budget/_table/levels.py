"""The levels of a category, and knowing each again after it has been typed or stored otherwise.

All the work here is on a column's distinct texts, and never on its rows.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from .._design import Array
from .cells import EXACT_FLOATS, Spellings
from .schema import N_LEVEL_HASHES, Levels

UNLIKELY = 1e-3  # a batch that has less chance than this is taken to have lost something

#: What `pandas.read_csv` turns into a missing value.
CSV_MISSING = {"NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None", "<NA>"}
CSV_MISSING |= {"#N/A", "#NA", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}

_RARE_VARIANT = 0.1  # of the rows of the commonest spelling: a variant with fewer is a slip
_RIVAL_VARIANT = 0.75  # and one with more may be a word of its own, as "Polish" is beside "polish"
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)")
# Codes such as "12e45" and "1_12", which only a file's reader takes for numbers.
_NUMBER_LIKE_CODE = re.compile(r"[0-9]+e[0-9]+|[0-9]+(?:_[0-9]+)+")
_TIME = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[t ]([0-9:]+)(?:\.0+)?(\.[0-9]+)?z?")
_BOOLEANS = {"true": 1, "false": 0}
# JSON keeps ten decimals of a number, and single precision keeps seven digits.
_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING = 1e-10, 1e-7


def learn_levels(spellings: Spellings, *, were_numbers: bool = False) -> Levels:
    if spellings.is_nearly_unique:
        rows: dict[str, int] = Counter(spellings.listed)
    else:
        rows = dict(zip(spellings.listed, spellings.counts.tolist(), strict=True))
    for variant in _case_variants(rows):
        del rows[variant]
    blank, lookalikes = rows.get("", 0), sum(rows.get(text, 0) for text in CSV_MISSING)
    share = blank / max(blank + lookalikes, 1)
    return {"names": sorted(rows), "blank_share": share, "were_numbers": were_numbers}


def _case_variants(rows: dict[str, int]) -> list[str]:
    """The spellings that are another level in other capitals.

    A rare variant is one. So is any word in small letters or capitals, unless it alone rivals its
    other spelling. Codes such as "a" and "A", or "aXb" and "AxB", stay apart if both are common.
    """
    if len(set(map(str.lower, rows))) == len(rows):
        return []
    groups = defaultdict[str, list[str]](list)
    for text in sorted(rows, key=lambda text: (-rows[text], text)):
        groups[text.lower()].append(text)
    shared = [group for group in groups.values() if len(group) > 1]

    def is_variant(text: str, commonest: str) -> bool:
        share = rows[text] / rows[commonest]
        is_word = sum(map(str.isalpha, text)) >= 3
        is_word &= text in (text.lower(), text.upper(), text.title(), text.capitalize())
        return share <= _RARE_VARIANT or (is_word and (len(shared) > 1 or share < _RIVAL_VARIANT))

    merged = (rest for first, *rest in shared if all(is_variant(text, first) for text in rest))
    return [text for rest in merged for text in rest]


def exact_codes(spellings: Spellings, levels: Levels, indexes: "Indexes | None" = None) -> Array:
    """Each text's place among the levels. One that is not there gets the place after the last."""
    names = levels["names"]
    if names == spellings.listed:
        return np.arange(len(names))
    if indexes is None and len(spellings.listed) * 20 < len(names):  # few rows, and a long list
        places = [bisect_left(names, text) for text in spellings.listed]
        pairs = zip(places, spellings.listed, strict=True)
        return np.array([k if names[k : k + 1] == [text] else len(names) for k, text in pairs])
    place_of = _index(names, False, indexes).exact_places
    return np.array([place_of.get(text, len(names)) for text in spellings.listed])


def known_codes(
    texts: list[str], levels: Levels, indexes: "Indexes", *, is_hashed: bool
) -> Array | None:
    """None unless each text is a level as it stands, and not the missing value."""
    index = _index(levels["names"], False, indexes)
    if not all(text and text in index.exact_places for text in texts):
        return None
    codes = np.array([index.exact_places[text] for text in texts])
    return codes + index.fractions[codes] if is_hashed else codes


def level_codes(
    spellings: Spellings, levels: Levels, *, were_numbers: bool, indexes: "Indexes | None" = None
) -> Array:
    """As `exact_codes`, but a text that is a level in another form gets that level's place.

    If the cells `were_numbers`, their spelling is ours, so 7 is as much "07" as it is "7".
    """
    codes, names = exact_codes(spellings, levels, indexes), levels["names"]
    known = _index(names, were_numbers, indexes)
    is_doubtful = (codes == len(names)) | (were_numbers and not levels["were_numbers"])
    for place in np.flatnonzero(is_doubtful & ~spellings.is_blank):
        codes[place] = known.find(spellings.listed[place])
    if spellings.is_blank.any():
        codes[spellings.is_blank] = _code_of_blank(spellings, levels)
    return codes


def hash_fractions(spellings: Spellings, codes: Array, names: list[str]) -> Array:
    """For each text, a hash between 0 and 1: of its level, or of itself if it has none."""
    pairs = zip(codes.tolist(), spellings.listed, strict=True)
    texts = np.array([names[code] if code < len(names) else text for code, text in pairs], object)
    return _fractions(texts)


def _fractions(texts: Array) -> Array:
    hashes = pd.util.hash_array(texts, categorize=False)
    return (hashes % np.uint64(N_LEVEL_HASHES - 1) + np.uint64(1)) / N_LEVEL_HASHES


def _plain_form(text: str, were_numbers: bool) -> str | float:
    """What is left of a text after a trip through a file, in small letters."""
    if text in CSV_MISSING:
        return ""
    form = text.lower()
    if form in _BOOLEANS:
        return _BOOLEANS[form]
    if were_numbers if _NUMBER_LIKE_CODE.fullmatch(form) else _NUMBER.fullmatch(form):
        return int(form) if form.lstrip("+-").isdigit() and len(form) < 100 else float(form)
    if time := _TIME.fullmatch(form):
        form = f"{time[1]} {time[2]}{time[3] or ''}"
    return form.removesuffix(" 00:00:00")


class _LevelIndex:
    """Finds levels by their names or plain forms, which are worked out only if one is sought."""

    def __init__(self, names: list[str], were_numbers: bool) -> None:
        self._names, self._were_numbers = names, were_numbers

    @cached_property
    def exact_places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._names)}

    @cached_property
    def fractions(self) -> Array:
        return _fractions(np.array(self._names, object))

    @cached_property
    def _places(self) -> dict[str | float, list[int]]:
        places: dict[str | float, list[int]] = {}
        for place, name in enumerate(self._names):
            places.setdefault(_plain_form(name, self._were_numbers), []).append(place)
        return places

    @cached_property
    def _numbers(self) -> list[float]:
        return sorted(form for form in self._places if not isinstance(form, str))

    def find(self, text: str) -> int:
        """The place of the one level that the text may stand for, or the place after the last."""
        form = _plain_form(text, self._were_numbers)
        if self._were_numbers:
            self._check_number(text, form)
        places = self._places.get(form, [])
        if form == "" and (len(places) > 1 or self._names[0] == ""):
            return 0 if self._names[0] == "" else len(self._names)
        if not places and isinstance(form, float) and 0 < form % 1 < 1:  # it may have been rounded
            reach = _ABSOLUTE_ROUNDING + _RELATIVE_ROUNDING * abs(form)
            first, last = (bisect_left(self._numbers, form + side * reach) for side in (-1, 1))
            places = [place for near in self._numbers[first:last] for place in self._places[near]]
        if len(places) > 1:
            raise _ambiguous(repr(text), [self._names[place] for place in places])
        return places[0] if places else len(self._names)

    def _check_number(self, text: str, form: str | float) -> None:
        """Refuse a number that cannot stand for these levels."""
        if not self._numbers:
            raise ValueError(
                f"it holds numbers such as {text}, but its levels in fit were text such as "
                f"{self._names[-1]!r}. Give it as it was given to fit."
            )
        is_rounded = isinstance(form, float) and abs(form) >= EXACT_FLOATS
        ends = self._numbers[0], self._numbers[-1]
        if is_rounded and any(isinstance(end, int) and abs(end) > EXACT_FLOATS for end in ends):
            raise ValueError(
                f"its long ids have become floats, such as {text}, and lost their last digits. "
                "Read it as text or as integers."
            )


#: What reading one batch has worked out about a schema's levels, for the next batch to use.
Indexes = dict[tuple[int, bool], _LevelIndex]


def _index(names: list[str], were_numbers: bool, indexes: Indexes | None) -> _LevelIndex:
    fresh = _LevelIndex(names, were_numbers)
    return fresh if indexes is None else indexes.setdefault((id(names), were_numbers), fresh)


def _code_of_blank(spellings: Spellings, levels: Levels) -> int:
    """A missing value may be a level such as "NA" that a file has lost."""
    names = levels["names"]
    lookalikes, has_blank = sorted(CSV_MISSING.intersection(names)), names[0] == ""
    if len(lookalikes) == 1 and not has_blank:
        return names.index(lookalikes[0])
    # The chance of so many missing values, and none of those levels, if nothing has been lost.
    chance = levels["blank_share"] ** spellings.counts[spellings.is_blank].sum()
    if lookalikes and chance < UNLIKELY and set(lookalikes).isdisjoint(spellings.listed):
        raise _ambiguous("a missing value", [None] * has_blank + [*lookalikes])
    return 0 if has_blank else len(names)


def _ambiguous(value: str, names: list[str | None]) -> ValueError:
    return ValueError(
        f"{value} could be any of the levels {names[:5]}, which fit kept apart. Spell it as it was "
        "then: with pandas.read_csv, pass dtype=str and keep_default_na=False."
    )
