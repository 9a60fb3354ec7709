"""What a pass over the data does to each row, between the product with X and that with Xᵀ."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Fused(IntEnum):
    """The losses that the compiled kernels hold."""

    HALF_SQUARE = 0
    SQUARED_ERROR = 1
    LOGISTIC = 2
    SOFTMAX = 3
    SOFTMAX_QUADRATIC = 4
    POISSON = 5
    GAMMA = 6
    PREDICTOR = 7  # no loss: the predictor is written in place of the curvature
    TWEEDIE = 8
    NEGATIVE_BINOMIAL = 9
    BINOMIAL = 10


class RowLoss(Protocol):
    """A loss of each row's linear predictors. Without a `fused` form it runs tile by tile."""

    @property
    def fused(self) -> Fused | None: ...

    @property
    def parameter(self) -> float:
        """Of the fused form, such as Tweedie's power."""

    def __call__(self, z: Array, data: Array) -> tuple[Array, Array, Array | None]:
        """The value (rows), slope and curvature (rows × outputs) at predictors `z`."""
        ...


@dataclass(frozen=True)
class Rowwise:
    """A loss and its arrays: float64, C-ordered, with a row for each row of X.

    A pass writes the loss's unweighted curvature into `curvature`, if the loss has one. A row
    without weight then counts as if its predictors were 0. An `offset` that is not empty is added
    to the predictors.
    """

    loss: RowLoss
    data: Array
    weights: Array
    curvature: Array
    offset: Array = field(default_factory=lambda: np.empty((0, 0)))

    def respond(self, z: Array, rows: slice) -> tuple[float, Array]:
        """These rows' weighted loss and unweighted slopes. It may overwrite their predictors."""
        weights = self.weights[rows]
        if self.offset.size:
            z += self.offset[rows]
        if self.curvature.size:
            z[weights == 0] = 0  # or a loss that overflows would turn the sum into NaN
        value, slope, curvature = self.loss(z, self.data[rows])
        if curvature is not None:
            self.curvature[rows] = curvature
        return np.einsum("i,i", weights, value), slope


@dataclass(frozen=True)
class Splitwise:
    """A loss of one predictor, for several models at once: one for each of `splits`.

    `counts` has a column for every split, which says how many times it trains on each row.
    `reference` has a curvature for each row, in one column or in one for every split.
    """

    loss: RowLoss
    splits: Array
    data: Array
    weights: Array
    offset: Array
    counts: Array
    reference: Array

    @property
    def by_row(self) -> tuple[Array, ...]:
        return self.data, self.weights, self.offset, self.counts, self.reference


@dataclass(frozen=True)
class Tally:
    """What a pass finds for each model of a `Splitwise`."""

    #: Three rows of weighted sums: the loss, the curvature, and its distance from the reference.
    sums: Array
    #: The least share of its reference curvature that any row has kept.
    least_kept: Array
    gradient: Array

    def __add__(self, other: "Tally") -> "Tally":
        least_kept = np.minimum(self.least_kept, other.least_kept)
        return Tally(self.sums + other.sums, least_kept, self.gradient + other.gradient)
