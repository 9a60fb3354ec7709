"""What columns of numbers, durations and dates share: their range, and the text among them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._design import Array, spans
from .cells import Spellings
from .dates import YEAR
from .levels import CSV_MISSING, learn_levels
from .schema import Column

#: Keys of a `Column`, while they are being gathered.
Facts = dict[str, Any]

#: Ways to say that a number or a date is missing.
PLACEHOLDERS = CSV_MISSING | {"na", "Na", "NAN", "Null", "none", "NaT", "-", "--", "—", "?", "."}
_LONGEST = 200  # letters of a date or an amount. Trying to read a document as one is slow
TELLING_ROWS = 20  # with fewer, a batch's values say little about their unit

_SAMPLED = 1000  # texts, which show whether it is worth parsing all the others


@dataclass(frozen=True)
class Quantities:
    """The values of a column's `spellings`, or without those, of its rows. NaN is unread.

    `units` are given if they are to be levels.
    """

    values: Array
    spellings: Spellings | None = None
    units: Array | None = None

    @property
    def by_row(self) -> Array:
        if self.spellings is None or self.spellings.is_nearly_unique:
            return self.values
        return self.values[self.spellings.codes]

    def labels(self, own_levels: Array | None = None) -> Spellings:
        """A level for each row: its unit, or its text if that is unread or is in `own_levels`.

        A unit's level starts with a space, which no tidied text does.
        """
        is_own = np.isnan(self.values)
        if self.spellings is None:
            texts = pd.Series([" ", ""][: 1 + is_own.any()], dtype=object)
            return Spellings(is_own.astype(np.intp), texts)
        is_own = is_own if own_levels is None else is_own | own_levels
        labels = np.full(len(is_own), " ", object) if self.units is None else " " + self.units
        labels[is_own] = self.spellings.texts[is_own].to_numpy(object)
        return self.spellings.relabelled(labels)


@contextmanager
def explained(name: Any) -> Iterator[None]:
    """Name the column in an error."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} cannot be read: {error}") from error


def ignored(why: str) -> Facts:
    return {"type": "ignored", "why_ignored": why}


def number_facts(block: Array) -> list[Facts]:
    """For each column of a matrix. A table may have tens of thousands, so all are done at once."""
    ends = np.array([end.reduce(block, axis=0) for end in (np.fmin, np.fmax)], np.float64)
    is_constant = ends[0] == ends[1]
    is_constant[is_constant] = ~np.isnan(block[:, is_constant]).any(axis=0)
    blank_shares = {}
    for column in np.flatnonzero(np.isinf(ends).any(axis=0)).tolist():
        finite = block[is_finite := np.isfinite(block[:, column]), column]
        ends[:, column] = (finite.min(), finite.max()) if len(finite) else 0
        blank_shares[column] = float(np.isnan(block[~is_finite, column]).mean())
    is_whole = np.ones(block.shape[1], bool)
    for rows in spans(0, len(block), 2**18 // (block.shape[1] + 1) + 1):
        some = block[rows, is_whole]
        is_whole[is_whole] = ~(some > np.floor(some)).any(axis=0)
    known = {"type": "number", "quantity": "number"}
    facts = [
        ignored("empty")
        if low != low
        else known | {"range": (low, high), "is_whole": whole, "is_constant": constant}
        for low, high, whole, constant in zip(
            *ends.tolist(), is_whole.tolist(), is_constant.tolist(), strict=True
        )
    ]
    for column, share in blank_shares.items():
        facts[column]["blank_share"] = share
    return facts


def quantity_facts(found: Quantities, quantity: str, own_levels: Array | None = None) -> Facts:
    """With levels for the text that is no quantity, unless there is only one way to be missing."""
    (facts,) = number_facts(found.by_row[:, None])
    if facts["type"] == "ignored":
        return facts
    if quantity != "number":
        facts |= {"type": "date" if quantity == "date" else "number", "is_whole": False}
    facts["quantity"] = quantity
    if found.spellings is None:
        return facts
    others = found.spellings.texts[np.isnan(found.values)].unique().tolist()
    has_levels = found.units is not None or own_levels is not None or len(others) > 1
    if has_levels or not PLACEHOLDERS.issuperset(filter(None, others)):
        return facts | {"levels": learn_levels(found.labels(own_levels)), "is_constant": False}
    return facts | ({"placeholder": others[0]} if others else {})


def is_promising(spellings: Spellings, hint: str, is_read: Callable[[Spellings], Array]) -> bool:
    """Whether half of the texts might be read. Each one that can be has the pattern `hint` in it.

    Of many texts a sample is tried, whose chance of a wrong "no" is under 1e-30.
    """
    some = spellings if len(spellings.texts) <= _SAMPLED else spellings.sample(_SAMPLED)
    short = [text for text in some.listed if len(text) <= _LONGEST]
    if len(short) < 0.3 * len(some.listed):
        return False
    if not any(map(re.compile(hint, re.IGNORECASE).search, short)):
        return False
    return some is spellings or is_read(some).mean() > 0.3


def leftovers(spellings: Spellings, is_read: Array) -> pd.Series:
    """The texts that are neither read, nor a way to say that the value is missing."""
    texts = spellings.texts[~is_read & ~spellings.is_blank]
    return texts[~texts.isin(PLACEHOLDERS)] if len(texts) else texts


def is_in_range(values: Array, column: Column) -> bool:
    """Whether nearly all are in the training range, or within as much again of it."""
    (low, high), finite = column["range"], values[np.isfinite(values)]
    reach = max(high - low, 10 * YEAR if column["quantity"] == "date" else 0)
    is_near = (finite >= low - reach) & (finite <= high + reach)
    if column["quantity"] == "number" and low > 0:
        is_near &= finite >= low / 10
    return bool(is_near.sum() >= 0.9 * len(finite))


def without_infinity(values: Array, column: Column) -> Array:
    """Infinity becomes a number as far beyond the training range as that range is wide."""
    if not (is_infinite := np.isinf(values)).any():
        return values
    if "range" not in column:
        raise ValueError("it contains infinity. Use NaN for a missing value.")
    low, high = column["range"]
    width, largest = (high - low) or abs(high) or 1.0, float(np.finfo(values.dtype).max)
    ends = max(low - width, -largest), min(high + width, largest)
    return np.where(is_infinite, np.where(values < 0, *ends), values)
