"""How states 2 and 3 read a frame, as schemas for today's reader.

They took text exactly as it was, parsed it by Python's own rules, and took a time in any zone.
A blend stored a "name", a "kind" and any "levels" for each column.
"""

from typing import Any

from .._table.schema import Column, Schema

_AS_NUMBERS: dict[str, Any] = {"type": "number", "quantity": "number"}
_KINDS: dict[str, dict[str, Any]] = {
    "number": _AS_NUMBERS,
    "mixed": _AS_NUMBERS | {"is_lenient": True},
    "date": {"type": "date", "quantity": "date", "calendar": True, "is_lenient": True},
    "category": {"type": "category"},
    "text": {"type": "text", "words": True},
    "category and text": {"type": "category", "words": True},
    "id": {"type": "ignored", "why_ignored": "id"},
    "empty": {"type": "ignored", "why_ignored": "empty"},
}


def schema_of_kinds(described: list[dict[str, Any]], *, by_name: bool = True) -> Schema:
    return {"columns": [_column(**each) for each in described], "by_name": by_name}


def _column(name: Any, kind: str, levels: list[str] | None = None) -> Column:
    column: Any = {"name": name, **_KINDS[kind], "is_verbatim": True}
    if levels is not None:
        column["levels"] = {"names": levels, "blank_share": 1.0, "were_numbers": False}
    return column
