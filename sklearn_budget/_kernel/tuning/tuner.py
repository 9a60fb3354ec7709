"""What the tuning loop does for any kernel: find a ridge, and measure what more rank gains."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._design import Array
from ..factor import SINGLE_MAGNIFICATION
from ..kernels import Kernel
from ..plan import TimePlan
from .batches import Batch
from .parameters import Parameters
from .validator import Validator

FIRST_RANK, COARSE_RANK = 192, 128
_LEAST_BATCH, COARSE_BATCH, _ROWS_A_LANDMARK = 3072, 1024, 8
_RIDGES = (1e-5, 3e-3, 0.1, 3.0, 300.0)
# With a smaller ridge, a fit to classes drifts to kernels too wide for the classifier's own loss.
_LEAST_RIDGE, _LEAST_CLASS_RIDGE = 1e-10, 0.1
# An error below this share of the best constant's is not worth more rank. Once classes are nearly
# apart, a classifier's own loss sharpens them without it.
_NEGLIGIBLE, _NEGLIGIBLE_LOG_LOSS = 0.003, 0.1


@dataclass(frozen=True)
class Tuned:
    """`column_weights` multiply the standardised columns.

    `leverage` is the mean pull that a row has on its own fit through the transform.
    """

    kernel: Kernel
    rank: int
    column_weights: Array | float = 1.0
    leverage: float = 0.0


class Tuner:
    """For a fixed kernel, whose rounds have nothing to improve."""

    def __init__(self, validator: Validator, plan: TimePlan) -> None:
        self._validator, self._plan = validator, plan
        self._pool, self._size = validator.pool, validator.sample.size
        self._least_ridge = _LEAST_CLASS_RIDGE if validator.sample.labelled else _LEAST_RIDGE
        self._parameters: Parameters = {}

    def begin(self) -> None:
        _, self._parameters = self._best_ridge({}, self._pool.whole(COARSE_BATCH))

    def improve(self, rank: int, final_rank: int) -> bool:
        """Make one round's moves, and say whether another round may gain more."""
        return False

    def doubling_gain(self, rank: int) -> float:
        """The share by which the error on all rows is expected to fall from half this rank."""
        validator, batch = self._validator, self._pool.whole(2 * self._batch_rows(rank))
        if len(batch.observations) > 3 * _LEAST_BATCH:  # then one split has test rows enough
            batch = self._pool.checking(self._batch_rows(rank))
        rows, ridge = len(batch.observations), math.exp(self._parameters["ridge"][0])
        with self._plan.spending(self._plan.costs.score(rows, rank, 2 * len(batch.train) + 1)):
            found = validator.on(self._parameters, batch, rank)
            half, whole = (found.fit(ridge, m) for m in (-(-found.rank // 2), None))
            before, after = (validator.score(batch, fits).error for fits in (half, whole))
            gain, negligible = 1 - after / (before + 1e-300), _NEGLIGIBLE
            if validator.sample.labelled:
                negligible = _NEGLIGIBLE_LOG_LOSS * min(validator.trivial_error, 1)
            else:
                # With more rows than this batch, the higher rank would overfit less. Overfitting
                # adds half of the train-test gap to the squared error, so a quarter to the RMSE.
                gap = found.overfitting(whole) - found.overfitting(half)
                gain += gap / 4 * max(1 - rows / self._size, 0)
            # The final fit has twice the rank, which magnifies about twice as much.
            double = 2 * found.magnification() > SINGLE_MAGNIFICATION
            exhausted = found.rank < rank
            del found, half, whole
        self._plan.costs = replace(self._plan.costs, double=double)
        self._try_narrower(batch, rank, after, gain)
        return 0.0 if exhausted else gain * after**2 / (after**2 + negligible**2)

    def result(self, rank: int) -> Tuned:
        return Tuned(self._validator.kernel(self._parameters), rank)

    def _try_narrower(self, batch: Batch, rank: int, error: float, gain: float) -> None:
        """A hook, given the error at this rank and what the doubling to it gained."""

    def _batch_rows(self, rank: int) -> int:
        return min(max(_LEAST_BATCH, _ROWS_A_LANDMARK * rank), len(self._pool))

    def _best_ridge(self, parameters: Parameters, batch: Batch) -> tuple[float, Parameters]:
        """The least total nats over a few ridges, and the parameters with that ridge."""
        ridges = np.unique(np.maximum(_RIDGES, self._least_ridge))
        solves = len(ridges) * len(batch.train)
        with self._plan.spending(
            self._plan.costs.score(len(batch.observations), COARSE_RANK, solves)
        ):
            found = self._validator.on(parameters, batch, COARSE_RANK)
            scores = [self._validator.score(batch, found.fit(ridge)) for ridge in ridges]
        nats = [score.nats * min(len(score.terms), self._size) for score in scores]
        return min(nats), parameters | {"ridge": np.log(ridges[[np.argmin(nats)]])}
