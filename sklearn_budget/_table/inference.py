"""Deciding what each column holds. No decision depends on the order of the rows, or sees y."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from .cells import EXACT_FLOATS, Cells, Spellings
from .codes import FEW_VALUES
from .date_columns import learn_dates
from .frames import Frame
from .levels import learn_levels
from .notation import matches
from .number_columns import learn_numbers
from .quantities import Facts, explained, ignored, number_facts
from .schema import ColumnType, Schema

_UNIQUE_SHARE = 0.9  # of the rows: a column with more distinct texts is an id, or free text
# A short text with a year beside another field, a time of day, or an amount of money in it.
_QUANTITY_LIKE = re.compile(
    r"(?=.{0,40}$)(?![0-9a-fA-F:-]{17,}$).*?(?:\b(?:19|20)[0-9]{2}[-/. ][0-9]{1,2}\b"
    r"|\b[0-9]{1,2}[-/. ](?:19|20)[0-9]{2}\b|\b[0-9]{1,2}:[0-9]{2}\b|[$€£¥₹] ?[0-9]|[0-9] ?[$€£¥₹])"
)

# A phrase in a script that puts no spaces between words: Thai to Khmer, kana, or Chinese.
_WITHOUT_SPACES = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{5}")
_SAMPLED_TEXTS = 1000


@dataclass(frozen=True)
class Uses:
    """What a model can use: a date's calendar, a text's words, and a constant column.

    With a `sampled_share` under 1, a model will also learn from rows that the table lacks.
    """

    calendar: bool
    words: bool
    constants: bool = False
    sampled_share: float = 1.0


def infer_schema(frame: Frame, column_types: Any, uses: Uses) -> Schema:
    declared = _check_column_types(column_types, frame.names)
    plain = [
        place
        for place, name in enumerate(frame.names)
        if frame.is_plain[place] and declared.get(name, "number") == "number"
    ]
    facts = dict(zip(plain, number_facts(frame.numbers(plain)), strict=True))
    columns = []
    for place, name in enumerate(frame.names):
        wanted = declared.get(name)
        if place in facts and not _is_huge(facts[place]):
            found = facts[place]
        else:
            with explained(name):
                found = _infer(frame.cells(place), wanted, uses)
            if wanted is None and (found["type"] == "text" or found.get("why_ignored") == "id"):
                _warn_if_quantities(name, frame.cells(place).spellings, found["type"])
        if wanted == "number":
            found["is_whole"] = False  # so that it is never taken for a code
        columns.append({"name": name, **found})
    has_varying = any(c["type"] != "ignored" and not c.get("is_constant") for c in columns)
    for column in columns:
        if column.pop("is_constant", False) and has_varying and not uses.constants:
            name = column["name"]
            column.clear()
            column.update(name=name, **ignored("constant"))
    if all(column["type"] == "ignored" for column in columns):
        raise ValueError(
            f"X has no column to learn from: {frame.names[:20]} are empty or ignored, or only tell "
            "rows apart. column_types can say how to read them."
        )
    typed: Any = columns
    return {"columns": typed, "by_name": frame.has_names}


def _check_column_types(column_types: Any, names: Sequence[Any]) -> Mapping[Any, str]:
    if column_types is None:
        return {}
    allowed = f"one of {list(get_args(ColumnType))}, or a date format such as '%d/%m/%Y'"
    if not isinstance(column_types, Mapping):
        raise ValueError(
            f"column_types must be None, or a dict from a column's name to {allowed}; got "
            f"{column_types!r}."
        )
    present = set(names)
    for name, wanted in column_types.items():
        if name not in present:
            raise ValueError(f"column_types names {name!r}, but X's columns are {names[:50]}.")
        if not (isinstance(wanted, str) and (wanted in get_args(ColumnType) or "%" in wanted)):
            raise ValueError(f"column_types[{name!r}] must be {allowed}; got {wanted!r}.")
    return column_types


def check_only_numbers(column_types: Any, names: Sequence[Any], where: str) -> None:
    """For an X whose columns cannot be read in any other way."""
    if set(_check_column_types(column_types, names).values()) - {"number"}:
        raise ValueError(f"column_types can only say 'number' {where}; got {column_types!r}.")


def _is_huge(facts: Facts) -> bool:
    return facts.get("is_whole", False) and max(map(abs, facts["range"])) >= EXACT_FLOATS


def _infer(cells: Cells, wanted: str | None, uses: Uses) -> Facts:
    if wanted == "ignored":
        return ignored("declared")
    if wanted in ("category", "text"):
        return _as_text(cells, wanted, uses)
    if cells.kind == "complex":
        raise ValueError("Complex data not supported. Give its two parts a column each.")
    if cells.container:
        raise ValueError(
            f"its cells hold a {cells.container}. Spread it over columns of numbers or text, or "
            "make it 'category' or 'ignored' in column_types."
        )
    found = None
    if wanted not in (None, "number") or (wanted is None and cells.kind in ("date", "text")):
        found = learn_dates(cells, wanted)
    if found is None and (wanted == "number" or cells.kind == "duration" or not cells.is_declared):
        found = learn_numbers(cells, is_declared=wanted is not None)
    if found is not None and found["type"] == "date":
        found["calendar"] = uses.calendar
    if found is not None and wanted is None and _is_huge(found) and _are_long_ids(cells.spellings):
        found = None
    return found or _as_text(cells, None, uses)


def _warn_if_quantities(name: Any, spellings: Spellings, kind: str) -> None:
    some = spellings.sample(min(len(spellings.texts), 200)).listed
    if len(alike := [*filter(_QUANTITY_LIKE.match, some)]) > 0.8 * len(some):
        warnings.warn(
            f"Column {name!r} seems to hold dates or amounts, such as {min(alike)!r}, in a form "
            f"that is not known, so its type is {kind!r}. Convert it, or give its date format in "
            f"column_types. If the type is right, say so there.",
            stacklevel=2,
        )


def _are_long_ids(spellings: Spellings) -> bool:
    """Whether values recur whose digits a float would not keep."""
    if _is_unique(spellings):
        return False
    long = spellings.texts[matches(spellings.texts, "-?[0-9]{16,100}")].tolist()
    return any(int(float(text)) != int(text) for text in long)


def _is_unique(spellings: Spellings, sampled_share: float = 1.0) -> bool:
    """The share of rows that repeat another is about in proportion to the share that is sampled."""
    rows = spellings.counts[~spellings.is_blank]
    if sampled_share < 1:
        texts = spellings.texts[~spellings.is_blank]
        return 1 - texts.nunique() / rows.sum() < (1 - _UNIQUE_SHARE) * sampled_share
    return spellings.is_nearly_unique or len(rows) > _UNIQUE_SHARE * rows.sum()


def _as_text(cells: Cells, wanted: str | None, uses: Uses) -> Facts:
    spellings = cells.spellings
    n_texts = np.count_nonzero(~spellings.is_blank)
    if not n_texts and wanted != "category":
        return ignored("empty")
    n_rows = spellings.counts[~spellings.is_blank].sum()
    is_short_list = n_texts <= FEW_VALUES and (n_texts < len(spellings.codes) or cells.is_declared)
    has_levels = (
        wanted == "category" or is_short_list or not _is_unique(spellings, uses.sampled_share)
    )
    has_words = wanted == "text"
    if wanted is None and not is_short_list and cells.kind == "text":
        has_words = spellings.texts.str.contains(" ", regex=False).sum() >= n_texts / 2
        if not (has_words or has_levels):
            some = spellings.listed[:: len(spellings.texts) // _SAMPLED_TEXTS + 1]
            has_words = 2 * sum(map(bool, map(_WITHOUT_SPACES.search, some))) >= len(some)
    has_words &= uses.words
    if not (has_levels or has_words):
        return ignored("id")
    found: Facts = {"is_constant": n_texts == 1 and n_rows == len(spellings.codes)}
    if has_levels:
        found["levels"] = learn_levels(spellings, were_numbers=cells.kind == "number")
        if uses.sampled_share < 1:
            found["is_hashed"] = True
    # Names such as "New York" are a category, though their words are used too.
    is_text = has_words and (wanted == "text" or n_texts > n_rows / 2)
    return found | {"type": "text" if is_text else "category", "words": bool(has_words)}
