"""Reading a column whose schema says `is_verbatim`: untidied, and by Python's own parsers."""

import re
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from .cells import Cells, Spellings
from .quantities import Quantities
from .schema import Column


def verbatim_spelling(value: Any) -> str:
    """A number that is not whole has six digits."""
    if isinstance(value, Real | np.bool_):
        number: Any = value
        is_whole = isinstance(value, Integral) or float(number).is_integer()
        return str(int(number)) if is_whole else f"{float(number):.6g}"
    return str(value)


def verbatim_spellings(cells: Cells) -> Spellings:
    codes, values = cells.factorized()
    return Spellings(codes, pd.Series([*map(verbatim_spelling, values), ""], dtype=object))


def python_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def python_date(text: str) -> float:
    """Of an ISO date or time, which is in UTC unless it says otherwise."""
    try:
        time = datetime.fromisoformat(text) if re.match(r"\d{4}-\d\d-\d\d", text) else None
    except ValueError:
        time = None
    return np.nan if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def verbatim_quantities(cells: Cells, column: Column) -> Quantities:
    """A number may be a date or a duration, which is then in seconds, to the microsecond."""
    is_date = column["quantity"] == "date"
    if cells.kind == "duration" and not is_date:
        return Quantities(np.floor(np.round(cells.quantities * 1e6, 3)) / 1e6)
    if cells.kind == "date" or (cells.kind == "number" and not is_date):
        return Quantities(cells.quantities)
    codes, values = cells.factorized()
    texts = [*map(str, values), ""]
    numbers = np.array([*map(python_date if is_date else python_number, texts)])
    return Quantities(numbers, Spellings(codes, pd.Series(texts, dtype=object).str.strip()))
