"""The feature transform, which takes rows of X to the points that the kernel compares.

It has two parts. The `Encoding` turns each column into one or more coordinates. The
`LearnedMetric` then warps, scales and mixes those.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._design import Array, cast, like, namespace
from .._table.polylines import FEW_ROWS, Polylines
from .._table.spreads import as_dense, filled, standardised, with_short_tails

#: Up to this many columns, sparse rows are made dense, and each column may have curves of its own.
NARROW = 256


def locate(knots: Array, x: Any) -> tuple[Any, Any]:
    """The segment between knots in which each x lies, and how far along it, from 0 to 1."""
    xp, edges = namespace(x), like(knots, x)
    x = xp.clip(x, float(knots[0]), float(knots[-1]))
    segment = xp.searchsorted(edges[1:-1], x, side="right")
    return segment, (x - edges[segment]) / like(np.diff(knots), x)[segment]


@dataclass(frozen=True)
class Lookup:
    """A function of one column, with `values` laid out as (version, knot, coordinate).

    It is linear between its knots and flat beyond them. Without knots, the column holds codes, and
    each has a row of values. A function that was fitted to y has a version for each fold, which did
    not see that fold's rows. The last version saw all rows, and is the one for new rows.
    """

    column: int
    knots: Array | None
    values: Array

    def __call__(self, terms: Any, folds: Array | None = None) -> Any:
        x, (versions, length, width) = terms[:, self.column], self.values.shape
        if folds is None or versions == 1:
            table, first = like(self.values[-1], x), 0
        else:
            table = like(self.values.reshape(-1, width), x)
            first = like(length * folds.astype(np.int64), x)
        if self.knots is None:
            return table[first + cast(x, np.int64)]
        segment, along = locate(self.knots, x)
        below = table[first + segment]
        return below + along[:, None] * (table[first + segment + 1] - below)


def _are_few(rows: Any) -> bool:
    return isinstance(rows, np.ndarray) and len(rows) <= FEW_ROWS


def _at_once(lookups: tuple[Lookup, ...]) -> tuple[Array, Polylines]:
    """For new rows: the column and the function of each of the lookups' coordinates."""
    columns, knots, values = [], [], []
    for lookup in lookups:
        for own in lookup.values[-1].T:
            columns.append(lookup.column)
            knots.append(np.arange(len(own), dtype=float) if lookup.knots is None else lookup.knots)
            values.append(own)
    return np.array(columns), Polylines(knots, values)


@dataclass(frozen=True)
class Encoding:
    """Rows to coordinates, by way of terms.

    The terms are the standardised columns, with `medians` in the gaps and logarithmic beyond
    `bends`, and then an indicator of the gaps in each `gapped` column. The coordinates are the
    `kept` terms (all of them for None), and then the values of the `lookups`.
    """

    centres: Array
    scales: Array
    medians: Array
    dense: bool
    bends: Array | None = None
    gapped: Array = field(default_factory=lambda: np.empty(0, np.intp))
    kept: Array | None = None
    lookups: tuple[Lookup, ...] = ()

    def terms(self, X: Any) -> Any:
        X = as_dense(X) if self.dense else sparse.csr_array(X)
        terms = standardised(filled(X, self.medians), self.centres, self.scales)
        if self.bends is not None:
            terms = with_short_tails(terms, self.bends)
        if not len(self.gapped):
            return terms
        xp = namespace(terms)
        gaps = xp.isnan(cast(X[:, like(self.gapped, X)], np.float64))
        return xp.concat([terms, cast(gaps, np.float64)], axis=1)

    @cached_property
    def _lookups_at_once(self) -> tuple[Array, Polylines]:
        return _at_once(self.lookups)

    def coordinates(self, terms: Any, folds: Array | None = None) -> Any:
        kept = terms if self.kept is None else terms[:, like(self.kept, terms)]
        if not self.lookups:
            return kept
        if folds is None and _are_few(terms):
            columns, functions = self._lookups_at_once
            return np.concatenate([kept, functions(terms[:, columns])], axis=1)
        found = [lookup(terms, folds) for lookup in self.lookups]
        return namespace(terms).concat([kept, *found], axis=1)

    def __call__(self, X: Any, folds: Array | None = None) -> Any:
        return self.coordinates(self.terms(X), folds)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        return replace(cls(**state), lookups=tuple(Lookup(**each) for each in state["lookups"]))


@dataclass(frozen=True)
class LearnedMetric:
    """Add each warp to its own coordinate, multiply by `weights`, and then by `mixing`."""

    warps: tuple[Lookup, ...] = ()
    weights: Array | None = None
    mixing: Array | None = None

    @cached_property
    def _warps_at_once(self) -> tuple[Array, Polylines]:
        return _at_once(self.warps)

    def __call__(self, coordinates: Any) -> Any:
        """It may overwrite its argument."""
        if self.warps and _are_few(coordinates):
            columns, functions = self._warps_at_once
            coordinates[:, columns] += functions(coordinates[:, columns])
        else:
            for warp in self.warps:
                coordinates[:, warp.column] += warp(coordinates)[:, 0]
        if self.weights is not None:
            coordinates = standardised(coordinates, np.zeros_like(self.weights), self.weights)
        return coordinates if self.mixing is None else coordinates @ like(self.mixing, coordinates)


@dataclass(frozen=True)
class Transform:
    encoding: Encoding
    metric: LearnedMetric = field(default_factory=LearnedMetric)

    @property
    def has_lookups(self) -> bool:
        return bool(self.encoding.lookups or self.metric.warps)

    def __call__(self, X: Any, folds: Array | None = None) -> Any:
        """The points of these rows. Training rows come with their `folds`, and new ones without."""
        return self.metric(self.encoding(X, folds))

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        metric = state["metric"] | {"warps": tuple(Lookup(**w) for w in state["metric"]["warps"])}
        return cls(Encoding.restore(state["encoding"]), LearnedMetric(**metric))
