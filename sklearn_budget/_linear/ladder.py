"""Preconditioners from cheap to dear. A solver that falls behind climbs to the next one.

This is what makes a poor sketch cost time and never accuracy.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy.linalg import LinAlgError

from .._design import Array, Design, Picking, gram_of, triangular_root
from ..sketches import _Sketch
from .curvature import AnyCurvature, Compress, Curvature, Penalty, SoftmaxCurvature
from .factors import Cholesky, Precision, Preconditioner, Spectral, dots, truncated_root
from .wide import ByClass, Diagonal, FewRows, RowSpace, Uncorrelated, Woodbury

# The order of the largest square factor: 2 GB in double precision.
LARGEST_FACTOR = 16_384
# Up to this many columns, the square factor is used even with fewer rows: it scales the columns.
_ALWAYS_SQUARE = 200
# The most entries of sparse data that an SVD may hold densely.
_DENSIFIED_ENTRIES = 20_000_000
# Operations in a QR decomposition of all rows that make it worth avoiding.
_SLOW_QR = 1e9
# One random mixture of the flat directions all but leaves out a given one, now and then.
_FLAT_PROBES = 6
# A sample that is out by this share of a column's sum of squares has missed rows that matter.
_MISJUDGED = 0.25


@dataclass(frozen=True)
class Rung:
    """A way to approximate the Hessian.

    `size` is the rows of a sample or a sketch, or the columns in a diagonal's exact block.
    `passes` is what it costs to build, in passes over X. `dimension` is the effective one, if that
    has been found to be low. A sample `on_trial` is dropped if it misjudges a column's size.
    """

    kind: Literal["diagonal", "sample", "sketch", "exact"]
    size: int = 0
    sketch: _Sketch | None = None
    by_class: bool = False
    passes: float = 0.0
    dimension: float = np.inf
    on_trial: bool = False


def solved_by_rows(design: Design) -> bool:
    """Whether the exact factor is as large as the rows rather than the columns."""
    return design.n_columns > max(design.n_rows, _ALWAYS_SQUARE)


class Ladder:
    """The rungs of one fit, and where it stands on them."""

    def __init__(
        self, rungs: Sequence[Rung], rng: np.random.Generator, moments: Array, *, single: bool
    ) -> None:
        self._moments = moments
        self._leverage: Array | None = None
        self._rungs = list(rungs)
        self._rng = rng
        # A precision that has failed once is not tried again.
        self._precisions: list[Precision] = [np.float32, np.float64] if single else [np.float64]
        self.sketch_size = 0

    @property
    def rung(self) -> Rung:
        return self._rungs[0]

    @property
    def patience(self) -> float:
        """Passes worth spending on this rung: as many as it would take to build the next."""
        return self._rungs[1].passes if len(self._rungs) > 1 else np.inf

    def climb(self) -> bool:
        """Move to the next rung, if there is one."""
        if len(self._rungs) == 1:
            return False
        del self._rungs[0]
        return True

    def build(self, curvature: AnyCurvature, penalty: Penalty) -> Preconditioner:
        """This rung's preconditioner, with a fresh draw if it is random."""
        while True:
            try:
                if isinstance(curvature, SoftmaxCurvature) and self.rung.by_class:
                    blocks = [self._build(block, penalty) for block in curvature.classes()]
                    return ByClass(blocks, curvature.basis)
                return self._build(curvature, penalty.repeated(curvature.blocks))
            except LinAlgError:
                if not self.climb():
                    self._rungs = [Rung("diagonal", by_class=True)]

    def _build(self, curvature: AnyCurvature, penalty: Penalty) -> Preconditioner:
        if self.rung.kind == "diagonal":
            assert isinstance(curvature, Curvature)
            return Diagonal(curvature, penalty, self.rung.size)
        if self.rung.kind != "exact":
            return self._sketched(curvature, penalty)
        design = curvature.design
        # A square factor would magnify rounding error outside the rows' span by 1 / strength.
        faint = penalty.least_norm and penalty.strength and design.n_columns > design.n_rows
        if isinstance(curvature, Curvature) and (faint or solved_by_rows(design)):
            if design.is_sparse and design.n_rows * design.n_columns > _DENSIFIED_ENTRIES:
                # The rows are too many to hold densely, so there is no SVD to fall back on.
                return Woodbury(curvature, penalty, stiffen=not penalty.least_norm)
            with suppress(LinAlgError):
                return Woodbury(curvature, penalty)
            return RowSpace(curvature, penalty)
        for dtype in tuple(self._precisions):
            try:
                factor: Preconditioner = Cholesky(curvature.gram(dtype), penalty.diagonal, dtype)
                break
            except LinAlgError:
                self._precisions = [np.float64]
        else:
            factor = self._singular(curvature, penalty)
        factor.exact = True
        return factor

    def _singular(self, curvature: AnyCurvature, penalty: Penalty) -> Preconditioner:
        """For a Hessian too near singular for Cholesky's method."""
        if not penalty.strength and curvature.design.n_rows * len(penalty.diagonal) ** 2 > _SLOW_QR:
            # Usually columns are dependent exactly, as the levels of a category are. The Gram
            # matrix then has all that is needed, and one pass can confirm it.
            with suppress(LinAlgError):
                factor = Spectral(truncated_root(curvature.gram(np.float64)), penalty)
                self._check_flat(factor, curvature)
                return factor
        return Spectral(curvature.root(), penalty)

    def _sketched(self, curvature: AnyCurvature, penalty: Penalty) -> Preconditioner:
        order, factor = len(penalty.diagonal), None
        if isinstance(curvature, Curvature) and 2 * self.rung.size < order:
            with suppress(LinAlgError):
                root = self._root(curvature, penalty, self._precisions[0])
                factor = FewRows(root.astype(np.float64), curvature, penalty)
        if factor is None and order > LARGEST_FACTOR:
            raise LinAlgError("The penalty is too weak for so small a sketch.")
        found = factor or self._square(curvature, penalty)
        found.margin = self._margin(curvature.design, order)
        found.crowding = min(order, self.rung.dimension) / self.rung.size
        return found

    def _square(self, curvature: AnyCurvature, penalty: Penalty) -> Preconditioner:
        for dtype in tuple(self._precisions):
            root = self._root(curvature, penalty, dtype)
            gram = gram_of(root)
            try:
                square = Cholesky(gram, penalty.diagonal, dtype)
            except LinAlgError:
                self._precisions = [np.float64]
                continue
            # X's own chance correlations are real, so the sample must be much smaller than X.
            noisy = 2 * len(gram) < len(root) < curvature.design.n_rows / 4
            if self.rung.kind == "sample" and curvature.blocks == 1 and noisy:
                plain = Uncorrelated(gram, penalty)
                if plain.explains(square, len(gram) / len(root), self._rng):
                    square.plainer = plain
            return square
        factor = Spectral(triangular_root([root]), penalty)
        self._check_flat(factor, curvature)
        return factor

    def gram(self, curvature: AnyCurvature, penalty: Penalty) -> tuple[Array, float]:
        """This rung's curvature as a matrix, and its margin. Only an exact one may be singular."""
        diagonal = penalty.repeated(curvature.blocks).diagonal
        while True:
            dtype, exact = self._precisions[0], self.rung.kind == "exact"
            gram = (
                curvature.gram(dtype) if exact else gram_of(self._root(curvature, penalty, dtype))
            )
            margin = 1.0 if exact else self._margin(curvature.design, len(gram))
            if exact and dtype is np.float64:
                return gram, margin
            with suppress(LinAlgError):
                Cholesky(gram, diagonal, dtype)
                return gram, margin
            if dtype is np.float64:
                self._rungs = [Rung("exact")]
            self._precisions = [np.float64]

    def _root(self, curvature: AnyCurvature, penalty: Penalty, dtype: Precision) -> Array:
        self.sketch_size = self.rung.size
        root = curvature.sketched_root(self._draw(curvature, penalty, dtype), self._rng)
        if self.rung.on_trial:
            with np.errstate(over="ignore"):
                seen = np.einsum("ij,ij->j", root, root) + penalty.diagonal
            whole = self._moments[1] + penalty.diagonal
            if not np.all(np.abs(seen - whole) <= _MISJUDGED * whole):
                raise LinAlgError("A few rows span too much of a column for a sample.")
        return root

    def _margin(self, design: Design, order: int) -> float:
        # The first two terms are a Gaussian sketch's distortion; a sample's tail is heavier.
        size, sketch = self.rung.size, self.rung.sketch
        if self.rung.on_trial:  # It is some of the rows, scaled up by this much.
            return max(design.n_rows / size, 1) ** 0.5
        return 1 + (order / size) ** 0.5 + (sketch._tail(design.n_rows / size) if sketch else 1.5)

    def _draw(self, curvature: AnyCurvature, penalty: Penalty, dtype: Precision) -> Compress:
        design, rung = curvature.design, self.rung
        if rung.sketch is not None:
            seed = int(self._rng.integers(2**63))
            apply = rung.sketch._draw(design, curvature.weights, rung.size, seed, dtype)
            return partial(design.sketch, apply)
        if self._leverage is None:
            # A row's leverage if the columns were independent, which finds those of a rare one.
            squares = self._moments[1, :-1] + penalty.diagonal[: design.n_columns - 1]
            self._leverage = design.row_norms(1 / np.maximum(squares, 1e-300))
            self._leverage += self._leverage.mean() / 4
        drawn = Picking.drawn(curvature.weights * self._leverage, rung.size, self._rng, dtype)
        return partial(design.sketch, drawn)

    def _check_flat(self, factor: Preconditioner, curvature: AnyCurvature) -> None:
        """Refuse a factor that lost a direction of the data: no solver would ever move along it."""
        if factor.flat is None:
            return
        flat = self._rng.standard_normal((_FLAT_PROBES, len(factor.flat))) @ factor.flat
        probes = np.vstack([flat, flat * self._rng.standard_normal(flat.shape)])
        energy, scale = abs(dots(probes, curvature.product(probes))).reshape(2, -1).sum(axis=1)
        if not energy <= 1e-22 * scale:
            raise LinAlgError("The factor has lower rank than the data.")
