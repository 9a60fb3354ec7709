"""What a linear estimator hands to a solver."""

from dataclasses import dataclass
from typing import Any

from .._design import Array
from .datafit import Datafit
from .hessian import Hessian
from .penalty import Penalty
from .proximal.term import ProximalTerm

#: Slopes, with a row for each output, and intercepts.
Start = tuple[Array, Array]


@dataclass(frozen=True)
class LinearProblem:
    """The datafit's weighted sum over the rows, plus the penalty, within the constraint."""

    rows: Hessian  # the design, and the weights of its rows
    datafit: Datafit
    penalty: Penalty
    constraint: Any = None
    positive: bool = False

    def proximal_term(self) -> ProximalTerm | None:
        shape = self.datafit.coef_shape(self.rows.design.n_columns - 1)
        return ProximalTerm.build(self.constraint, shape, self.penalty, positive=self.positive)
