"""What a pass over the data does to each row, between the product with X and that with Xᵀ."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol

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


class RowLoss(Protocol):
    """A loss of each row's linear predictors. Without a `fused` form it runs tile by tile."""

    @property
    def fused(self) -> Fused | None: ...

    def __call__(self, z: Array, data: Array) -> tuple[Array, Array, Array | None]:
        """The value (rows), slope and curvature (rows × outputs) at predictors `z`."""
        ...


@dataclass(frozen=True)
class Rowwise:
    """A loss and its arrays: float64, C-ordered, with a row for each row of X.

    A pass writes the loss's unweighted curvature into `curvature`, if the loss has one. A row
    without weight then counts as if its predictors were 0.
    """

    loss: RowLoss
    data: Array
    weights: Array
    curvature: Array
