"""y as it comes: the name of a column, or numbers that a file has left as text."""

from numbers import Integral
from typing import Any

import numpy as np

from .cells import Cells
from .frames import as_series, is_frame, split_off
from .number_columns import learn_numbers, read_numbers_as
from .quantities import explained
from .schema import Column


def split_target(X: Any, y: Any) -> tuple[Any, Any, Any]:
    """X without the column that y may name, y itself, and its name."""
    is_name = isinstance(y, Integral | tuple) and is_frame(X) and y in list(X.columns)
    return (*split_off(X, y), y) if is_name or isinstance(y, str) else (X, y, "y")


def numeric_target(y: Any, name: Any, known: Column | None) -> tuple[Any, Column | None]:
    """If y is text: its numbers, and how they are written, unless that is `known` from `fit`."""
    if is_frame(y) and y.shape[1] == 1:
        column = split_off(y, getattr(y, "column_names", y.columns)[0])[1]
    elif isinstance(y, list | tuple | np.ndarray) or hasattr(y, "to_numpy"):
        column = as_series(y) if np.ndim(y) == 1 and len(y) else None
    else:
        column = None
    if column is None or (cells := Cells(column)).kind != "text":
        return y, None
    if not (is_number := cells.spellings.numbers.is_number).all():
        text = cells.spellings.texts[~is_number].iloc[0]
        held = f"text such as {text!r}" if text else "missing values"
        raise ValueError(f"The target {name!r} must hold numbers, but it holds {held}.")
    with explained(name):
        learned: Any = known or {"name": name, **(learn_numbers(cells, is_declared=True) or {})}
        values = read_numbers_as(cells, learned).by_row
    if len(learned["units"]) > 1 or np.isnan(values).any():
        units = sorted({*learned["units"], *cells.spellings.numbers.units})
        raise ValueError(f"The target {name!r} mixes the units {units}. Use one.")
    return values, learned
