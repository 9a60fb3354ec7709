"""What a booster's columns are, in terms of a matrix that several boosters share."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._design import Array


class Feature(NamedTuple):
    """The matrix's column `source`, with `fill` for a missing value.

    With a `lookup`, the column holds codes, and the lookup's last value serves for any beyond it,
    or missing.
    """

    source: int
    fill: float = np.nan
    lookup: Array | None = None


@dataclass(frozen=True)
class Features:
    """Many of them, to be worked out at once. Each of the `coded` has a stretch of `lookups`."""

    listed: list[Feature]
    sources: Array
    fills: Array
    coded: Array
    firsts: Array
    lasts: Array
    lookups: Array

    @classmethod
    def of(cls, listed: list[Feature]) -> Self:
        tables = {k: each.lookup for k, each in enumerate(listed) if each.lookup is not None}
        sizes = np.array([len(table) for table in tables.values()], np.intp)
        return cls(
            listed,
            np.array([each.source for each in listed], np.intp),
            np.array([each.fill for each in listed], np.float64),
            np.array(list(tables), np.intp),
            np.cumsum(sizes) - sizes,
            sizes - 1,
            np.concatenate([np.empty(0), *tables.values()]),
        )

    def __call__(self, matrix: Array) -> Array:
        values = matrix.take(self.sources, axis=1).astype(np.float64, copy=False)
        np.copyto(values, self.fills, where=np.isnan(values))
        if len(self.coded):
            codes = np.fmin(values[:, self.coded], self.lasts).astype(np.intp)
            values[:, self.coded] = self.lookups.take(self.firsts + codes)
        return values
