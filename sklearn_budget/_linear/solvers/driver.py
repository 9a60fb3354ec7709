"""The one loop that runs a solver: it owns the tolerance, the limit, progress and warnings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._common.advice import advise
from ..._common.progress import Bar
from ..._design import Array


@dataclass(frozen=True)
class Iterate:
    """Coefficients, with a row for each independent problem, and how good each row is.

    `error` estimates from above the distance to the solution, `size` is that of the fit, and an
    error under `floor` is rounding. All three are in the problem's own norm. A `provisional`
    estimate cannot end the run.
    """

    coef: Array
    error: Array
    size: Array | float
    floor: Array | float = 0.0
    provisional: bool = False

    @cached_property
    def relative_error(self) -> float:
        excess = np.maximum(self.error - self.floor, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.max(np.where(excess == 0, 0, excess / self.size)))


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_iter: int
    verbose: int = 0
    name: str = ""  # on the progress bar


@dataclass(frozen=True)
class Run:
    """The last iterate, and the relative error at the start and after each iteration."""

    coef: Array
    history: list[float]
    converged: bool
    stopping: Stopping

    @property
    def n_iter(self) -> int:
        return max(len(self.history) - 1, 1)

    def warn_unless_converged(self, solver: str, endless: str = "") -> None:
        """`endless` is the case, if there is one, in which the coefficients would grow for ever."""
        if self.converged:
            return
        error, stopping = self.history[-1], self.stopping
        if len(self.history) > stopping.max_iter:
            cause = f"It stopped at max_iter={stopping.max_iter}; raise that, or the penalty."
        else:
            cause = (
                "Rounding error or the conditioning allows no better; raise tol, or the penalty."
            )
        if endless:
            cause += f" Without a penalty there is no finite solution if {endless}."
        state = f"its estimated relative error is {error:.1e}, above tol={stopping.tol:g}"
        if error <= stopping.tol:
            state = "the predictions for some rows are still moving"
        warn(f"The {solver} solver did not converge: {state}. {cause}")


def warn(message: str) -> None:
    advise(message, ConvergenceWarning, stacklevel=2)


def run(iterates: Iterator[Iterate], stopping: Stopping) -> Run:
    """Take iterates until one is good enough, the limit is reached, or the solver gives up."""
    history: list[float] = []
    with Bar.of(stopping.name, stopping.verbose) as bar:
        for count, iterate in enumerate(iterates):
            history.append(error := iterate.relative_error)
            converged = error <= stopping.tol and not iterate.provisional
            # The share of the digits that are asked for.
            digits = math.log(min(error or 1e-300, 1)) / math.log(
                min(max(stopping.tol, 1e-16), 0.5)
            )
            bar.show(1 if converged else min(digits, 0.99), f"step {count}, error {error:.1e}")
            if converged or count == stopping.max_iter:
                break
    return Run(iterate.coef, history, converged, stopping)
