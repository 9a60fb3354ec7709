"""The warnings of a fit, which a caller that judges the fit for itself can switch off.

`warnings.catch_warnings` would change the filters of every thread, and two that overlap leave them
changed for good.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

_is_wanted = ContextVar("advice_is_wanted", default=True)


def advise(text: str, category: type[Warning] = UserWarning, *, stacklevel: int) -> None:
    """As `warnings.warn`."""
    if _is_wanted.get():
        warnings.warn(text, category, stacklevel=stacklevel + 1)


@contextmanager
def without_advice() -> Iterator[None]:
    """On this thread alone. It silences numpy's warnings of overflow and the like too."""
    token = _is_wanted.set(False)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _is_wanted.reset(token)
