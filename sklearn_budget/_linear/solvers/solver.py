"""The user's choice of solver, checked."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...sketches import _Sketch
from .driver import Stopping


@dataclass(frozen=True)
class Solver:
    """None stands for "auto"."""

    name: str
    sketch: _Sketch | None
    sketch_size: int | None
    stopping: Stopping
    rng: np.random.Generator

    @property
    def tol(self) -> float:
        return self.stopping.tol

    @property
    def is_automatic(self) -> bool:
        return self.name == "auto" and self.sketch is None and self.sketch_size is None

    def stopped_by(self, **changes: float | str) -> Self:
        """The same with other fields of `Stopping`."""
        return replace(self, stopping=replace(self.stopping, **changes))  # type: ignore[arg-type]

    @property
    def quiet(self) -> Self:
        """The same without a progress bar, for one fit among many."""
        return self.stopped_by(verbose=0)
