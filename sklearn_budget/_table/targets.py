"""y as it comes: the name of a column, or numbers that a file has left as text."""

from typing import Any

import numpy as np
import pandas as pd

from .cells import Cells
from .frames import Frame, as_series, split_off
from .inference import Uses, infer_schema
from .quantities import explained, read_quantities


def split_target(X: Any, y: Any, *, is_classification: bool) -> tuple[Any, Any]:
    """X without the column that y may name, and y itself. Any other y is left as it is."""
    name = "y"
    if isinstance(y, str):
        name, (X, y) = y, split_off(X, y)
    is_column = isinstance(y, list | np.ndarray) or hasattr(y, "to_numpy")
    if is_classification or not is_column or np.ndim(y) != 1 or not len(y):
        return X, y
    cells = Cells(as_series(y))
    return X, _numbers(cells, name) if cells.kind == "text" else y


def _numbers(cells: Cells, name: str) -> Any:
    """A target is read as a column of numbers is, but none of its text may be left over."""
    frame = Frame(pd.DataFrame({name: cells.series}))
    uses = Uses(calendar=False, words=False, constants=True)
    if not cells.spellings.numbers.is_number.all():
        text = cells.spellings.texts[~cells.spellings.numbers.is_number].iloc[0]
        held = f"text such as {text!r}" if text else "missing values"
        raise ValueError(f"The target {name!r} must hold numbers, but it holds {held}.")
    (column,) = infer_schema(frame, {name: "number"}, uses)["columns"]
    if len(column.get("units", ())) > 1:
        raise ValueError(f"The target {name!r} mixes the units {column['units']}. Use one.")
    with explained(name):
        return read_quantities(cells, column).by_row
