"""What any budgeted fit may have to tell its user."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from typing import Any

from ..exceptions import BudgetTooSmallError
from .budget import Budget
from .journal import Journal
from .timeouts import OutOfTimeError

Due = tuple[type[Warning], str]  # a warning that is yet to be given


@contextlib.contextmanager
def explaining_lateness(budget: Budget) -> Iterator[None]:
    try:
        yield
    except OutOfTimeError as doing:
        raise BudgetTooSmallError(
            f"The budget of {budget.fresh:g} s ran out while the search was {doing}, before any "
            f"fit. Try budget={round_up(max(4 * budget.fresh, 5)):g}."
        ) from None


def checkpoint_warnings(journal: Journal[Any]) -> Iterator[Due]:
    if journal.error:
        yield UserWarning, f"The checkpoint holds only part of this search: {journal.error}."
    for path in journal.damaged:
        yield UserWarning, f"The checkpoint's model {path} was damaged, and was not used."


def warn(text: str, category: type[Warning], *, stacklevel: int) -> None:
    """Even in a category that cannot be made from a text."""
    warning = category.__new__(category)
    warning.args = (text,)
    warnings.warn(warning, stacklevel=stacklevel)


def round_up(value: float) -> float:
    """To two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(max(value, 1e-300))) - 1)
    return math.ceil(value / unit) * unit
