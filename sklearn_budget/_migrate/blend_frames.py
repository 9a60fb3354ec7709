"""Finding the checkpoint that a blend made in format 3 or 4.

Its folder is named by a digest of X as it was read then, and it does not hold the schema.
So the kind of each column is decided again as it was then, and today's reader does the rest.
"""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from .._design import Array
from .._table.cells import Cells
from .._table.frames import Frame, holds_text, is_frame
from .._table.reader import read
from .._table.verbatim import python_date, python_number, verbatim_spelling
from .columns import schema_of_kinds

_INSPECTED, _FEW_LEVELS, _MOST_LEVELS, _MOSTLY = 2000, 30, 2**16, 0.9


def has_earlier_checkpoints(directory: Path) -> bool:
    """Whether the first line of any journal there names format 3 or 4."""

    def is_earlier(journal: Path) -> bool:
        with contextlib.suppress(OSError), journal.open("rb") as file:
            return file.readline(100)[9:].startswith((b'{"format": 3,', b'{"format": 4,'))
        return False

    return any(map(is_earlier, directory.glob("*/journal")))


def earlier_reading(X: Any) -> dict[str, Any] | None:
    """The "matrix", its "layout", the "schema", and the "columns" as the digest described them.

    None if X would have been refused.
    """
    if is_frame(X) and not hasattr(X, "dtypes"):  # an Arrow table was taken for an array
        X = np.asarray(X)
        X = X if holds_text(X) or X.dtype == np.float32 else X.astype(np.float64)
    if not (is_frame(X) or holds_text(X)):
        return {"matrix": X}
    frame = Frame(X)
    is_sorted = hasattr(X, "iter_columns")  # polars's values were listed in sorted order
    names = [column.name for _, column in X.items()] if hasattr(X, "items") else frame.names
    described = [
        {"name": name, **_describe(frame.cells(place), is_sorted)}
        for place, name in enumerate(names)
    ]
    try:
        matrix, layout = read(frame, schema := schema_of_kinds(described))
    except ValueError:
        return None
    for slot in layout.texts:
        matrix[:, slot], values = frame.cells(layout.sources[slot]).factorized(sort=is_sorted)
        layout.texts[slot] = [*map(verbatim_spelling, values), ""]
    return {"matrix": matrix, "layout": layout, "schema": schema, "columns": described}


def _describe(cells: Cells, is_sorted: bool) -> dict[str, Any]:
    is_typed = cells.series.dtype.kind in "biufmM" and not cells.is_declared
    if is_typed or (is_sorted and cells.kind == "number"):
        return {"kind": "date" if cells.kind == "date" else "number"}
    codes, values = cells.factorized(sort=is_sorted)
    labels, counts = [*map(verbatim_spelling, values), ""], np.bincount(codes)
    kind = _kind(cells, [str(value) for value in values], labels, counts)
    if "category" not in kind:
        return {"kind": kind}
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    return {"kind": kind, "levels": sorted({labels[code] for code in commonest})}


def _kind(cells: Cells, texts: list[str], labels: list[str], counts: Array) -> str:
    some, is_declared = texts[:_INSPECTED], cells.is_declared
    rows = counts[: len(some)] * np.array([bool(text.strip()) for text in some], int)
    if not rows.any():
        return "empty"
    if not is_declared and (cells.kind in ("number", "duration") or all(map(_is_number, texts))):
        return "number"
    if rows @ np.isfinite([*map(python_date, some)]) > _MOSTLY * rows.sum():
        return "date"
    if len(some) <= _FEW_LEVELS and (len(some) < counts.sum() or is_declared):
        return "category"
    if not is_declared and rows @ np.isfinite([*map(python_number, some)]) > _MOSTLY * rows.sum():
        return "mixed"
    is_worded = np.mean([len(label.split()) for label in labels[: len(some)]]) >= 1.5
    if len(texts) > _MOSTLY * counts[: len(texts)].sum():
        return "text" if is_worded else "id"
    return "category and text" if is_worded else "category"


def _is_number(text: str) -> bool:
    is_missing = text.strip().lower().lstrip("+-") == "nan" or not text.strip()
    return is_missing or not np.isnan(python_number(text))
