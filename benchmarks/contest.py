"""A race to equal accuracy: ours with its defaults, and each peer at its loosest `tol`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from . import method

# No fit of a peer is given longer than this many seconds.
LONGEST_FIT = 120.0
# A fit that takes longer than this is repeated once, and not three times.
_SLOW_FIT = 10.0


@dataclass(frozen=True)
class Family:
    """`peer(solver, tol, n_rows)` makes a peer, and `error(model, exact, X, y)` judges a fit."""

    ours: Any
    default: Any
    peer: Callable[[str, float, int], Any]
    error: Callable[[Any, Any, Any, np.ndarray], float]
    accuracy: float


@dataclass(frozen=True)
class Timing:
    solver: str
    tol: float
    seconds: float
    error: float


@dataclass(frozen=True)
class Contest:
    family: Family
    X: Any
    y: np.ndarray
    exact: Any

    def fit(self, model: Any, solver: str = "", tol: float = 0.0) -> Timing:
        with warnings.catch_warnings():
            if not isinstance(model, type(self.family.ours)):
                warnings.simplefilter("ignore")
            elapsed = method.seconds(lambda: model.fit(self.X, self.y))
        error = self.family.error(model, self.exact, self.X, self.y)
        return Timing(getattr(model, "solver_", solver), tol, elapsed, error)

    def ours(self) -> Timing:
        fits = (self.fit(clone(self.family.ours)) for _ in range(3))
        return min(fits, key=lambda timing: timing.seconds)

    def _peer(self, solver: str, tol: float, limit: float) -> Timing | None:
        model = self.family.peer(solver, tol, len(self.y))
        return method.within(limit, partial(self.fit, model, solver, tol))

    def _accurate(self, timing: Timing | None) -> bool:
        return timing is not None and timing.error <= self.family.accuracy

    def loosest(self, solver: str, limit: float) -> Timing | None:
        """The solver at the loosest power of ten for `tol` that is accurate, within `limit`."""
        if solver == "skglm":  # which compiles in each process
            self.family.peer(solver, 1e-2, 500).fit(self.X[:500], self.y[:500])
        timing = self._peer(solver, 1e-4, limit)
        if solver in ("cholesky", "svd"):
            return timing if self._accurate(timing) else None
        if timing is None:  # It was stopped, but a looser tol may finish and still be accurate.
            loose = self._peer(solver, 1e-2, limit)
            if loose is not None and not self._accurate(loose):
                loose = self._peer(solver, 1e-3, limit)
            return loose if self._accurate(loose) else None
        if self._accurate(timing):
            for digits in (3, 2, 1):
                if not self._accurate(looser := self._peer(solver, 10.0**-digits, limit)):
                    break
                timing = looser
            return timing
        for digits in range(5, 13):
            if timing is None or self._accurate(timing := self._peer(solver, 10.0**-digits, limit)):
                return timing
        return None

    def fastest_peer(
        self, solvers: list[str], longest: float = LONGEST_FIT, *, repeat: bool = True
    ) -> Timing | None:
        """A solver is stopped once it has clearly lost to one before it."""
        best = None
        for solver in solvers:
            timing = self.loosest(solver, longest if best is None else 1.2 * best.seconds + 0.3)
            if timing is not None and (best is None or timing.seconds < best.seconds):
                best = timing
        if best is None or not repeat:
            return best
        for _ in range(1 if best.seconds > _SLOW_FIT else 3):
            again = self._peer(best.solver, best.tol, best.seconds + 0.3)
            best = again if again is not None and again.seconds < best.seconds else best
        return best
