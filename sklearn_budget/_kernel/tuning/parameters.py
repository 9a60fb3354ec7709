"""The numbers that tuning learns, the metric that they stand for, and gradients by them."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._design import Array
from ..._table.spreads import as_dense
from ..effects import quantile_knots
from ..encoding import Layout
from ..transform import LearnedMetric, Lookup, locate

#: By name:
#: `gamma`, `ridge`, `nu`: their logarithms.
#: `scales`: the logarithm of a factor for each group of coordinates.
#: `details`: a factor, from 0 to 1, for the effects of numbers.
#: `to_ranks`: how far each warp goes towards its column's ranks, from 0 for not at all.
#: `log_slopes`: the logarithm of a further factor for each segment of each warp.
#: `mixing`: what is added to the identity matrix.
Parameters = dict[str, Array]

_SEGMENTS = 32
_OWN_SCALES = 1000  # further coordinates, which are least often filled, share one scale
_MOST_MIXED = 128


class Warps:
    """Increasing, piecewise linear functions of some coordinates, with knots at their quantiles.

    A steep segment puts the rows on its two sides far apart, which lets a smooth kernel jump.
    """

    def __init__(self, coordinates: Array, columns: Array) -> None:
        found = {j: quantile_knots(coordinates[:, j], _SEGMENTS + 1) for j in columns.tolist()}
        self._knots = {j: knots for j, knots in found.items() if len(knots) > 2}
        self.columns = np.array(list(self._knots), np.intp)
        self.widths = np.zeros((len(self.columns), _SEGMENTS))
        self._to_ranks = np.zeros_like(self.widths)
        self._segments = np.empty((coordinates.shape[0], len(self.columns)), np.int32)
        self._along = np.empty(self._segments.shape)
        for place, (j, knots) in enumerate(self._knots.items()):
            segments, along = locate(knots, coordinates[:, j])
            self._segments[:, place], self._along[:, place] = place * _SEGMENTS + segments, along
            # A row counts half for each knot's side, so that mirroring the column mirrors the warp.
            at_knots = np.bincount(segments, 1 - along, len(knots))
            at_knots += np.bincount(segments + 1, along, len(knots))
            shares = (at_knots[1:] + at_knots[:-1] + 1) / 2 / len(coordinates)
            self.widths[place, : len(shares)] = np.diff(knots)
            self._to_ranks[place, : len(shares)] = np.log(2.5 * shares / np.diff(knots))

    def _rises(self, parameters: Parameters) -> Array:
        logs = parameters["to_ranks"][:, None] * self._to_ranks + parameters["log_slopes"]
        return self.widths * np.exp(logs)

    def _offsets(self, parameters: Parameters) -> Array:
        """What is added at each knot. Its mean over the rows is about 0."""
        offsets = np.cumsum(np.pad(self._rises(parameters) - self.widths, [(0, 0), (1, 0)]), axis=1)
        shares = self.widths * np.exp(self._to_ranks) / 2.5
        return offsets - np.sum(shares * (offsets[:, 1:] + offsets[:, :-1]) / 2, 1, keepdims=True)

    def values(self, parameters: Parameters, observations: Array) -> Array:
        offsets, segments = self._offsets(parameters), self._segments[observations]
        below, rises = offsets[:, :-1].ravel(), np.diff(offsets).ravel()
        return below[segments] + self._along[observations] * rises[segments]

    def lookups(self, parameters: Parameters) -> tuple[Lookup, ...]:
        pairs = zip(self._knots.items(), self._offsets(parameters), strict=True)
        return tuple(Lookup(j, knots, row[None, : len(knots), None]) for (j, knots), row in pairs)

    def gradient(self, parameters: Parameters, observations: Array, slopes: Array) -> Parameters:
        segments = self._segments[observations].ravel()

        def by_segment(values: Array) -> Array:
            return np.bincount(segments, values.ravel(), self.widths.size).reshape(-1, _SEGMENTS)

        # A segment's rise moves every row above it, and its own rows in part.
        above = slopes.sum(axis=0)[:, None] - np.cumsum(by_segment(slopes), axis=1)
        by_log = (above + by_segment(slopes * self._along[observations])) * self._rises(parameters)
        return {"log_slopes": by_log, "to_ranks": np.sum(by_log * self._to_ranks, axis=1)}


class MetricSpace:
    """The metrics that can be learned on a pool's `coordinates`.

    Only a `flexible` one has warps and mixing.
    """

    def __init__(self, coordinates: Any, layout: Layout, *, flexible: bool) -> None:
        self._coordinates, self._layout = coordinates, layout
        filled = np.asarray((coordinates != 0).sum(axis=0))
        order = np.argsort(-filled, kind="stable")
        #: The coordinates that vary, and have gradients of their own.
        self.own = np.sort(order[filled[order] > 0][:_OWN_SCALES])
        #: The same, as what indexes them fastest.
        self.index = slice(None) if len(self.own) == len(filled) else self.own
        self.warps = Warps(coordinates, layout.numbers if flexible else layout.numbers[:0])
        self._n_mixed = len(self.own) if flexible and 1 < len(self.own) <= _MOST_MIXED else 0
        self.n_groups = len(np.unique(layout.groups[self.own]))

    def start(self) -> Parameters:
        """With a gamma at which the kernel between two typical rows is about 1/e."""
        parameters = {
            "scales": np.zeros(len(self._layout.starts)),
            "details": np.zeros(1),
            "to_ranks": np.zeros(len(self.warps.columns)),
            "log_slopes": np.zeros_like(self.warps.widths),
            "mixing": np.zeros((self._n_mixed, self._n_mixed)),
        }
        Z = self.points(parameters, np.arange(0, n := self._coordinates.shape[0], n // 2000 + 1))
        variance = (Z * Z).sum() / Z.shape[0] - np.square(Z.mean(axis=0)).sum()
        return parameters | {"gamma": -np.log([2 * variance if variance > 1e-12 else 1])}

    def _group_weights(self, parameters: Parameters) -> Array:
        shown = np.where(self._layout.details, parameters["details"], 1)
        return self._layout.starts * np.exp(parameters["scales"]) * shown

    def column_weights(self, parameters: Parameters, n_columns: int) -> Array:
        """For each column of X, the root sum of squares of its groups' weights."""
        squares = self._group_weights(parameters) ** 2
        return np.sqrt(np.bincount(self._layout.sources, squares, n_columns))

    def _is_warped(self, parameters: Parameters) -> bool:
        return bool(parameters["to_ranks"].any())

    def _scaled(self, parameters: Parameters, observations: Array) -> Any:
        Z, weights = self._coordinates[observations], self._group_weights(parameters)
        if self._is_warped(parameters):
            Z[:, self.warps.columns] += self.warps.values(parameters, observations)
        if sparse.issparse(Z):
            Z.data *= weights[self._layout.groups[Z.indices]]
        else:
            Z *= weights[self._layout.groups]
        return Z

    def _mixing(self, parameters: Parameters) -> Array | None:
        if not parameters["mixing"].any():
            return None
        mixing = np.eye(len(self._layout.groups))
        mixing[np.ix_(self.own, self.own)] += parameters["mixing"]
        return mixing

    def points(self, parameters: Parameters, observations: Array) -> Any:
        Z, mixing = self._scaled(parameters, observations), self._mixing(parameters)
        return Z if mixing is None else Z @ mixing

    def metric(self, parameters: Parameters) -> LearnedMetric:
        """What does the same as `points` for any rows."""
        warps = self.warps.lookups(parameters) if self._is_warped(parameters) else ()
        weights = self._group_weights(parameters)[self._layout.groups]
        return LearnedMetric(warps, weights, self._mixing(parameters))

    def gradient(
        self, parameters: Parameters, observations: Array, points: Any, slopes: Array
    ) -> Parameters:
        """From a loss's derivatives by the `own` coordinates of these observations' points."""
        mixed = parameters["mixing"].any()
        Z = self._scaled(parameters, observations) if mixed else points
        Z = as_dense(Z[:, self.index])
        found = {"mixing": Z.T @ slopes} if self._n_mixed else {}
        if mixed:
            slopes = slopes + slopes @ parameters["mixing"].T
        groups = self._layout.groups[self.own]
        by_weight = np.einsum("ij,ij->j", Z, slopes)
        found["scales"] = np.bincount(groups, by_weight, len(self._layout.starts))
        if self._is_warped(parameters):
            warped = np.searchsorted(self.own, self.warps.columns)
            slopes = slopes[:, warped] * self._group_weights(parameters)[groups[warped]]
            found |= self.warps.gradient(parameters, observations, slopes)
        return found
