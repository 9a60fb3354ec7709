"""What one fit leaves for the next, on the same rows with another penalty."""

from dataclasses import dataclass

import numpy as np

from .._design import Array
from .curvature import AnyCurvature, Curvature, Penalty
from .factors import Preconditioner
from .ladder import Ladder, solved_by_rows
from .objective import Point
from .occupied import Occupied

# A Hessian serves the next fit if no more than this share of the rows' curvature has moved, and no
# row has lost half of its own. The error is then at most √2 times what that Hessian says.
_MOVED, _LEAST_KEPT = 0.1, 0.5


class RecallingLadder(Ladder):
    """Each fit's first exact factor comes from the last Hessian, if that is still close."""

    last: Curvature | None = None
    may_recall = False

    def build(self, curvature: AnyCurvature, penalty: Penalty) -> Preconditioner:
        may_recall, self.may_recall = self.may_recall, False
        has_gram = self.rung.kind == "exact" and not solved_by_rows(curvature.design)
        if not (has_gram and isinstance(curvature, Curvature)):
            return super().build(curvature, penalty)
        if not (may_recall and self.last and _is_close(curvature, self.last)):
            self.last = curvature
        factor = super().build(self.last, penalty)  # a curvature keeps its Gram matrix
        if self.last is not curvature:
            factor.exact, factor.margin = False, _LEAST_KEPT**-0.5
        return factor


def _is_close(now: Curvature, then: Curvature) -> bool:
    has_collapsed = np.any(now.weights < _LEAST_KEPT * then.weights)
    return (
        not has_collapsed and np.abs(now.weights - then.weights).sum() <= _MOVED * now.weights.sum()
    )


@dataclass
class Carryover:
    """Each part is None until the first fit has made it."""

    design: tuple[Occupied, Curvature] | None = None
    baseline: Point | None = None  # it has no slopes, so the penalty does not change it
    ladder: RecallingLadder | None = None
    # The start is a mix Σ sⱼ wⱼ of earlier solutions. This is Σ sⱼ (αⱼ / α − 1) wⱼ.
    imbalance: Array | None = None

    def corrected(self, start: Array, penalty: Penalty) -> Array:
        """The start, moved to where it would be the solution if the loss were quadratic.

        Each wⱼ has the loss's gradient at −αⱼ wⱼ. A quadratic's gradients mix as the points do, so
        the gradient at the start is known without a pass, and one Newton step removes it.
        """
        last = self.ladder and self.ladder.last
        if not (self.ladder and last) or self.imbalance is None or self.design is None:
            return start
        slopes = self.design[0].narrowed(np.atleast_2d(self.imbalance))
        pull = penalty.diagonal * np.column_stack([slopes, 0])
        return start + Ladder.build(self.ladder, last, penalty).solve(pull)
