"""A fitted kernel model as a function of rows that have been read."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._design import Array
from .._table.polylines import FEW_ROWS
from .kernels import Block, Kernel
from .ranges import within_reach
from .tiles import expand

_NEAR_LANDMARKS = 200  # by which a row's nearness to the training rows is judged
_LEAST_SINGLE_RANK = 256  # with fewer landmarks, double precision costs little
# Of the noise, or of the outputs' spread, that single precision may add. That is 5e-6 of the RMSE.
_ROUNDING = 3e-3


@dataclass(frozen=True)
class Expansion:
    """`points` are the landmarks', and the last row of `coef` is the intercept.

    Rows outside any `ranges` are kept within reach. The kernel is computed in `dtype`.
    """

    kernel: Kernel
    points: Any
    coef: Array
    ranges: Array | None
    dtype: str

    def __call__(self, X: Any) -> Array:
        if isinstance(X, np.ndarray) and len(X) <= FEW_ROWS and self._is_in_range(X):
            K = self._block(self.kernel.points(X))
            return K @ self.coef[:-1].astype(K.dtype, copy=False) + self.coef[-1]
        model = partial(expand, self.kernel, self.points, self.coef, dtype=self.dtype)
        if self.ranges is None:
            return model(X)
        some = self.points[:: self.points.shape[0] // _NEAR_LANDMARKS + 1]
        mean = np.append(np.full(some.shape[0], 1 / max(some.shape[0], 1)), 0)[:, None]
        return within_reach(model, partial(expand, self.kernel, some, mean), self.ranges, X)

    @cached_property
    def _block(self) -> Block:
        return self.kernel.against(self.points, self.dtype)

    def _is_in_range(self, X: Array) -> bool:
        """Only a kernel of distance has ranges."""
        if self.ranges is None or len(self.coef) == 1 or sparse.issparse(self.points):
            return False
        return not ((self.ranges[0] > X) | (self.ranges[1] < X)).any()

    def is_exact_in_single(self, rows: Any, noise: Any) -> bool:
        """Large coefficients cancel, and then magnify the kernel's rounding. So it is tried."""
        if self.ranges is None or len(self.coef) <= _LEAST_SINGLE_RANK:
            return False
        given = self.kernel, self.points, self.coef, rows
        with np.errstate(all="ignore"):
            exact, rounded = expand(*given), expand(*given, dtype="f4")
            limit = _ROUNDING * np.minimum(noise, exact.std(axis=0))
        return bool((np.sqrt(np.square(rounded - exact).mean(axis=0)) <= limit).all())

    def state(self) -> dict[str, Any]:
        """As plain containers, without the lookups' versions for the training rows."""
        kernel = self.kernel.state()
        if kernel["transform"]:
            for lookup in kernel["transform"]["encoding"]["lookups"]:
                lookup["values"] = lookup["values"][-1:].copy()
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "kernel": kernel
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return replace(cls(**state), kernel=Kernel.restore(state["kernel"]))
