"""What each column of a frame holds, and the frame as one matrix of numbers and codes.

Nothing here sees y. What is learned from the rows, such as which levels are common, is left to each
fold.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .. import _frames
from .._design import Array

#: A column's "name" and "kind", and a category's "levels". The kinds are "number", "mixed" (numbers
#: among which other text counts as a gap), "date", "category", "text", "category and text",
#: and the two that are left out: "id" and "empty".
Column = dict[str, Any]

_INSPECTED = 2000  # distinct values of a column
_FEW_LEVELS = 30  # a column with no more is a category, whatever its values look like
_MOSTLY = 0.9
_LEFT_OUT = ("id", "empty")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class MatrixLayout:
    """Which columns of the matrix hold codes: of levels, and of the `texts` that are listed.

    `sources` has the name of the frame's column for each, or is empty if X was an array.
    """

    categories: list[int] = field(default_factory=list)
    texts: dict[int, list[str]] = field(default_factory=dict)
    sources: list[Any] = field(default_factory=list)


def _number_or_gap(value: Any) -> float:
    try:
        return _frames.as_number(value)
    except (TypeError, ValueError):
        return np.nan


def _seconds_or_gap(value: Any) -> float:
    """Of an ISO date or time, which is in UTC unless it says otherwise."""
    try:
        time = datetime.fromisoformat(str(value)) if _ISO_DATE.match(str(value)) else None
    except ValueError:
        time = None
    return np.nan if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _kind_of_objects(codes: Array, values: list[Any], declared: bool) -> str:
    some = values[: min(len(values) - 1, _INSPECTED)]
    labels = [_frames.label(value).strip() for value in some]
    counts = np.bincount(codes)[: len(some)] * np.array([bool(label) for label in labels], int)
    if not counts.any():
        return "empty"
    if not declared and _frames.spell_numbers(values):
        return "number"
    if counts @ np.isfinite([_seconds_or_gap(value) for value in some]) > _MOSTLY * counts.sum():
        return "date"
    if len(some) <= _FEW_LEVELS and (len(some) < len(codes) or declared):
        return "category"
    numeric = np.isfinite([_number_or_gap(value) for value in some])
    if not declared and counts @ numeric > _MOSTLY * counts.sum():
        return "mixed"
    is_worded = np.mean([len(label.split()) for label in labels]) >= 1.5
    if len(values) - 1 > _MOSTLY * np.count_nonzero(codes < len(values) - 1):
        return "text" if is_worded else "id"
    return "category and text" if is_worded else "category"


def _describe(column: Any) -> Column:
    if _frames.is_date(column):
        return {"name": column.name, "kind": "date"}
    if _frames.is_numeric(column) or _frames.is_duration(column):
        return {"name": column.name, "kind": "number"}
    for cell in column.head(100).to_list():
        if isinstance(cell, list | dict | set | np.ndarray):
            raise ValueError(
                f"Column {column.name!r} holds a {type(cell).__name__} in its cells. Spread it "
                "over columns of numbers or text, or drop it."
            )
    codes, values = _frames.factorized(column)
    kind = _kind_of_objects(codes, values, _frames.is_declared_categorical(column))
    levels = {"levels": _frames.commonest_levels(codes, values)} if "category" in kind else {}
    return {"name": column.name, "kind": kind, **levels}


def describe(frame: Any) -> list[Column]:
    names = list(frame.columns)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"Two columns are named {twice!r}. Give each a name of its own.")
    schema = [_describe(column) for column in _frames.columns_of(frame)]
    if all(column["kind"] in _LEFT_OUT for column in schema):
        raise ValueError(
            f"X has no column to learn from: {names} are empty, or only tell rows apart."
        )
    return schema


def _date_parts(column: Any) -> list[Array]:
    """The time itself, and its place in the year, the month, the week and the day."""
    if _frames.is_date(column):
        seconds = _frames.as_numbers(column)
    else:
        codes, values = _frames.factorized(column)
        seconds = np.array([_seconds_or_gap(value) for value in values])[codes]
    days = np.floor(seconds / 86_400)
    dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
    into = [
        days - dates.astype(f"datetime64[{unit}]").astype(dates.dtype).astype(np.int64)
        for unit in "YM"
    ]
    return [seconds, *into, (days + 3) % 7, seconds % 86_400]


def _parts(column: Any, described: Column) -> Iterator[tuple[Array, list[str] | str]]:
    """The matrix's columns for one of the frame's. Each comes with its role, or with its texts."""
    kind = described["kind"]
    if kind == "number":
        yield _frames.as_numbers(column), "number"
    elif kind == "date":
        yield from ((part, "number") for part in _date_parts(column))
    elif kind not in _LEFT_OUT:
        codes, values = _frames.factorized(column)
        if kind == "mixed":
            yield np.array([_number_or_gap(value) for value in values])[codes], "number"
        if "category" in kind:
            yield _frames.level_numbers(codes, values, described["levels"]), "category"
        if "text" in kind:
            yield codes, [_frames.label(value) for value in values]


def as_matrix(frame: Any, schema: list[Column]) -> tuple[Array, MatrixLayout]:
    """Columns are found by name, so their order does not matter and others are ignored."""
    columns = {column.name: column for column in _frames.columns_of(frame)}
    if missing := [described["name"] for described in schema if described["name"] not in columns]:
        raise ValueError(f"X lacks these columns, which fit had: {missing}.")
    parts: list[Array] = []
    layout = MatrixLayout()
    for described in schema:
        name = described["name"]
        try:
            found = list(_parts(columns[name], described))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {name!r} cannot be read as a {described['kind']}: {error}"
            ) from error
        for values, role in found:
            if np.isinf(values).any():
                raise ValueError(f"Column {name!r} contains infinity. Use NaN for a gap.")
            if isinstance(role, list):
                layout.texts[len(parts)] = role
            elif role == "category":
                layout.categories.append(len(parts))
            layout.sources.append(name)
            parts.append(values)
    return np.stack(parts, axis=1, dtype=np.float64), layout
