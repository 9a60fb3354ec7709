"""Preconditioners from cheap to dear. A solver that falls behind moves on to the next one.

This is what makes a poor sketch cost time and never accuracy.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Literal

import numpy as np
from scipy.linalg import LinAlgError

from ..._design import Array, Design, RowSelection, gram_of, triangular_root
from ...sketches import _Sketch
from ..hessian import AnyHessian, Compress, Hessian, SoftmaxHessian
from ..penalty import QuadraticPenalty
from .classes import ByClass, StackedBlocks
from .coarse import TwoLevel
from .factors import Cholesky, Inverse, Precision, Preconditioner, Spectral, dots, truncated_root
from .wide import Diagonal, FewRows, RowSpace, Uncorrelated, Woodbury

# Steps that may pass without progress before the Hessian's approximation is blamed.
GRACE = 6
# The slowest acceptable fall in the error at each step. The smallest sketch gives 0.5.
_SLOWEST_RATE = 0.6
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
_ALONE = 0.25  # the leverage of a row that all but spans a direction


@dataclass(frozen=True)
class Approximation:
    """A way to approximate the Hessian.

    `size` is the rows of a sample or a sketch, or the columns in a diagonal's exact block.
    `passes` is what it costs to build, in passes over X. `dimension` is the effective one, if that
    has been found to be low. A sample `on_trial` is dropped if it misjudges a column's size.
    A diagonal may have `two_levels`, and the classes' exact blocks may be `stacked`.
    """

    kind: Literal["diagonal", "sample", "sketch", "exact"]
    size: int = 0
    sketch: _Sketch | None = None
    by_class: bool = False
    passes: float = 0.0
    dimension: float = np.inf
    on_trial: bool = False
    two_levels: bool = False
    stacked: bool = False


class Verdict(Enum):
    """What `Schedule.review` has decided about the current approximation."""

    KEPT = auto()
    REPLACED = auto()  # by the next, which the solver must now build
    EXHAUSTED = auto()  # it is not good enough, but it is the last


def behind(errors: Sequence[Array], grace: float) -> bool:
    """Whether, after so many steps of grace, the error has fallen too slowly."""
    late = len(errors) - grace
    return late > 0 and bool(np.any(errors[-1] > errors[0] * _SLOWEST_RATE**late))


def solved_by_rows(design: Design, penalty: QuadraticPenalty) -> bool:
    """Whether the exact factor is as large as the rows rather than the columns."""
    return penalty.is_uniform and design.n_columns > max(design.n_rows, _ALWAYS_SQUARE)


class Schedule:
    """The approximations that are left to one fit, cheapest first."""

    def __init__(
        self,
        approximations: Sequence[Approximation],
        rng: np.random.Generator,
        moments: Array,
        *,
        single: bool,
    ) -> None:
        self._moments = moments
        self._leverage: Array | None = None
        self._left = list(approximations)
        self._rng = rng
        # A precision that has failed once is not tried again.
        self._precisions: list[Precision] = [np.float32, np.float64] if single else [np.float64]
        self.sketch_size = 0
        self.latest: Preconditioner | None = None

    @property
    def current(self) -> Approximation:
        return self._left[0]

    @property
    def patience(self) -> float:
        """Passes worth spending on this approximation: what it would take to build the next."""
        return self._left[1].passes if len(self._left) > 1 else np.inf

    def review(
        self,
        errors: Sequence[Array] = (),
        grace: float = GRACE,
        *,
        wasted: float = 0,
        stuck: bool = False,
    ) -> Verdict:
        """Decide, for every solver, whether to move on to a dearer approximation.

        It does so if the solver is `stuck`, if its `errors` fall too slowly, or if it has `wasted`
        more passes than the next approximation costs.
        """
        if not (stuck or wasted > self.patience or behind(errors, grace)):
            return Verdict.KEPT
        if len(self._left) == 1:
            return Verdict.EXHAUSTED
        del self._left[0]
        return Verdict.REPLACED

    def build(self, hessian: AnyHessian, penalty: QuadraticPenalty) -> Preconditioner:
        """The current approximation's preconditioner, with a fresh draw if it is random."""
        self.latest = None  # before the next takes as much memory
        while True:
            try:
                if isinstance(hessian, SoftmaxHessian) and self.current.by_class:
                    self.latest = self._by_class(hessian, penalty)
                else:
                    self.latest = self._build(hessian, penalty.repeated(hessian.blocks))
                return self.latest
            except LinAlgError:
                if self.review(stuck=True) is Verdict.EXHAUSTED:
                    self._left = [Approximation("diagonal", by_class=True)]

    def _by_class(self, hessian: SoftmaxHessian, penalty: QuadraticPenalty) -> Preconditioner:
        if self.current.stacked:
            with suppress(LinAlgError):
                grams = hessian.class_grams()
                return Preconditioner(StackedBlocks(grams, penalty.diagonal, hessian.basis))
        blocks, basis = [self._build(own, penalty) for own in hessian.classes()], hessian.basis
        if self.current.kind == "sample":
            # Blocks that move several classes together halve the steps, and samples are cheap.
            mixtures = hessian.principal_contrasts()
            blocks += [self._build(hessian.along(mixture), penalty) for mixture in mixtures]
            basis = np.hstack([basis, basis @ mixtures.T])
        return Preconditioner(ByClass(blocks, basis))

    def for_products(self, hessian: AnyHessian) -> AnyHessian:
        """What conjugate gradients multiply by: while a sample will do, a cheaper estimate."""
        if isinstance(hessian, SoftmaxHessian) and self.current.kind == "sample":
            return hessian.thinned(self._rng, self._precisions[0])
        return hessian

    def _build(self, hessian: AnyHessian, penalty: QuadraticPenalty) -> Preconditioner:
        if self.current.kind == "diagonal":
            assert isinstance(hessian, Hessian)
            kind = TwoLevel if self.current.two_levels else Diagonal
            return Preconditioner(kind(hessian, penalty, self.current.size))
        if self.current.kind != "exact":
            return self._sketched(hessian, penalty)
        design = hessian.design
        # A square factor would magnify rounding error outside the rows' span by 1 / strength.
        faint = penalty.least_norm and penalty.strength and design.n_columns > design.n_rows
        if isinstance(hessian, Hessian) and (faint or solved_by_rows(design, penalty)):
            return self._by_rows(hessian, penalty)
        for dtype in tuple(self._precisions):
            with suppress(LinAlgError):
                factor = Cholesky(hessian.gram(dtype), penalty.diagonal, dtype)
                return Preconditioner(factor, exact=True)
            self._precisions = [np.float64]
        return Preconditioner(self._singular(hessian, penalty), exact=True)

    def _by_rows(self, hessian: Hessian, penalty: QuadraticPenalty) -> Preconditioner:
        design = hessian.design
        if design.is_sparse and design.n_rows * design.n_columns > _DENSIFIED_ENTRIES:
            # The rows are too many to hold densely, so there is no SVD to fall back on.
            inverse = Woodbury(hessian, penalty, stiffen=not penalty.least_norm)
            return Preconditioner(inverse, inverse.stiffening**0.5, exact=inverse.stiffening == 1)
        with suppress(LinAlgError):
            return Preconditioner(Woodbury(hessian, penalty), exact=True)
        return Preconditioner(RowSpace(hessian, penalty), exact=True)

    def _singular(self, hessian: AnyHessian, penalty: QuadraticPenalty) -> Inverse:
        """For a Hessian too near singular for Cholesky's method."""
        if not penalty.strength and hessian.design.n_rows * len(penalty.diagonal) ** 2 > _SLOW_QR:
            # Usually columns are dependent exactly, as the levels of a category are. The Gram
            # matrix then has all that is needed, and one pass can confirm it.
            with suppress(LinAlgError):
                factor = Spectral(truncated_root(hessian.gram(np.float64)), penalty)
                self._check_flat(factor, hessian)
                return factor
        return Spectral(hessian.root(), penalty)

    def _sketched(self, hessian: AnyHessian, penalty: QuadraticPenalty) -> Preconditioner:
        order, found = len(penalty.diagonal), None
        if isinstance(hessian, Hessian) and 2 * self.current.size < order and penalty.is_uniform:
            with suppress(LinAlgError):
                root = self._root(hessian, penalty, self._precisions[0])
                found = Preconditioner(FewRows(root.astype(np.float64), hessian, penalty))
        if found is None and order > LARGEST_FACTOR:
            raise LinAlgError("The penalty is too weak for so small a sketch.")
        return replace(
            found or self._square(hessian, penalty),
            margin=self._margin(hessian.design, order),
            crowding=min(order, self.current.dimension) / self.current.size,
        )

    def _square(self, hessian: AnyHessian, penalty: QuadraticPenalty) -> Preconditioner:
        for dtype in tuple(self._precisions):
            root = self._root(hessian, penalty, dtype)
            gram = gram_of(root)
            try:
                square = Cholesky(gram, penalty.diagonal, dtype)
            except LinAlgError:
                self._precisions = [np.float64]
                continue
            # X's own chance correlations are real, so the sample must be much smaller than X.
            noisy = 2 * len(gram) < len(root) < hessian.design.n_rows / 4
            if self.current.kind == "sample" and hessian.blocks == 1 and noisy:
                plain = Uncorrelated(gram, penalty)
                if plain.explains(square, len(gram) / len(root), self._rng):
                    return Preconditioner(square, plainer=plain)
            return Preconditioner(square)
        factor = Spectral(triangular_root([root]), penalty)
        self._check_flat(factor, hessian)
        return Preconditioner(factor)

    def gram(self, hessian: AnyHessian, penalty: QuadraticPenalty) -> tuple[Array, float]:
        """The current approximation as a matrix, and its margin. An exact one may be singular."""
        diagonal = penalty.repeated(hessian.blocks).diagonal
        while True:
            dtype, exact = self._precisions[0], self.current.kind == "exact"
            gram = hessian.gram(dtype) if exact else gram_of(self._root(hessian, penalty, dtype))
            margin = 1.0 if exact else self._margin(hessian.design, len(gram))
            if exact and dtype is np.float64:
                return gram, margin
            with suppress(LinAlgError):
                Cholesky(gram, diagonal, dtype)
                return gram, margin
            # A larger sketch of a singular Hessian would be singular too.
            while dtype is np.float64 and self.review(stuck=True) is Verdict.REPLACED:
                pass
            self._precisions = [np.float64]

    def _root(self, hessian: AnyHessian, penalty: QuadraticPenalty, dtype: Precision) -> Array:
        self.sketch_size = self.current.size
        root = hessian.sketched_root(self._draw(hessian, penalty, dtype), self._rng)
        if self.current.on_trial:
            with np.errstate(over="ignore"):
                seen = np.einsum("ij,ij->j", root, root) + penalty.diagonal
            whole = self._moments[1] + penalty.diagonal
            if not np.all(np.abs(seen - whole) <= _MISJUDGED * whole):
                raise LinAlgError("A few rows span too much of a column for a sample.")
        return root

    def _margin(self, design: Design, order: int) -> float:
        # The first two terms are a Gaussian sketch's distortion; a sample's tail is heavier.
        size, sketch = self.current.size, self.current.sketch
        if self.current.on_trial:  # It is some of the rows, scaled up by this much.
            return max(design.n_rows / size, 1) ** 0.5
        return 1 + (order / size) ** 0.5 + (sketch._tail(design.n_rows / size) if sketch else 1.5)

    def _draw(self, hessian: AnyHessian, penalty: QuadraticPenalty, dtype: Precision) -> Compress:
        design, approximation = hessian.design, self.current
        if approximation.sketch is not None:
            seed = int(self._rng.integers(2**63))
            apply = approximation.sketch._draw(
                design, hessian.weights, approximation.size, seed, dtype
            )
            return partial(design.sketch, apply)
        drawn = RowSelection.drawn(
            hessian.weights * self._leverages(design, penalty), approximation.size, self._rng, dtype
        )
        return partial(design.sketch, drawn)

    def _leverages(self, design: Design, penalty: QuadraticPenalty) -> Array:
        """Each row's, if the columns were independent. That finds the rows of a rare column."""
        if self._leverage is None:
            squares = self._moments[1, :-1] + penalty.diagonal[: design.n_columns - 1]
            self._leverage = design.row_norms(1 / np.maximum(squares, 1e-300))
            self._leverage += self._leverage.mean() / 4
        return self._leverage

    def may_mislead(self, design: Design, weights: Array, penalty: QuadraticPenalty) -> bool:
        """Whether the error that the latest preconditioner gives is worth checking.

        A few rows may have lost their curvature since it was made. That hides an error only if
        they span some direction alone. A diagonal gives a true bound, and so needs no check.
        """
        if self.current.kind == "diagonal" or not design.compiled:
            return self.current.kind != "diagonal"
        leverages = weights * self._leverages(design, penalty)
        return not self.current.by_class and leverages.max() > _ALONE + 3 * leverages.mean()

    def _check_flat(self, factor: Inverse, hessian: AnyHessian) -> None:
        """Refuse a factor that lost a direction of the data: no solver would ever move along it."""
        if factor.flat is None:
            return
        flat = self._rng.standard_normal((_FLAT_PROBES, len(factor.flat))) @ factor.flat
        probes = np.vstack([flat, flat * self._rng.standard_normal(flat.shape)])
        energy, scale = abs(dots(probes, hessian.product(probes))).reshape(2, -1).sum(axis=1)
        if not energy <= 1e-22 * scale:
            raise LinAlgError("The factor has lower rank than the data.")
