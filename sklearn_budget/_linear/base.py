"""What the linear estimators share: checking their settings and data, and predicting."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import check_flag, check_generator, check_integer, check_number, check_option
from .._design import Array, linear_predictor, make_design
from .._inputs import check_finite, check_rows, check_training
from .._stored import Stored
from ..sketches import _BY_NAME, _Sketch
from .carryover import Carryover
from .curvature import Curvature
from .driver import Stopping
from .occupied import Occupied
from .plan import Request
from .solution import Solution

_SCIKIT_LEARN_SOLVERS = (
    "cholesky lbfgs liblinear lsqr newton-cg newton-cholesky sag saga sparse_cg svd".split()  # noqa: SIM905
)


class LinearModel(Stored, BaseEstimator):
    """The base of the linear estimators, which set these parameters."""

    fit_intercept: bool
    solver: str
    sketch: Any
    sketch_size: int | str
    tol: float
    warm_start: bool
    random_state: Any
    verbose: int

    coef_: Array
    intercept_: Any
    n_iter_: Any

    def _settings(self, solvers: Collection[str], max_iter: object) -> dict[str, Any]:
        """Check the shared parameters, and return them as a solver takes them."""
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", getattr(self, "warm_start", False))
        options = ("auto", *solvers)
        if isinstance(self.solver, str) and self.solver in _SCIKIT_LEARN_SOLVERS:
            raise ValueError(
                f"solver={self.solver!r} is one of scikit-learn's. Drop it: the default, 'auto', "
                f"finds the same model. The solvers here are {', '.join(map(repr, options))}."
            )
        check_option("solver", self.solver, options)
        sketch = self.sketch
        if isinstance(sketch, _Sketch):
            sketch._check()
        else:
            name = check_option("sketch", sketch, ("auto", *_BY_NAME))
            sketch = None if name == "auto" else _BY_NAME[name]()
        size = None
        if not (isinstance(self.sketch_size, str) and self.sketch_size == "auto"):
            size = check_integer("sketch_size, unless 'auto',", self.sketch_size, at_least=1)
        tol = check_number("tol", self.tol, at_least=0)
        limit = check_integer("max_iter", max_iter, at_least=1)
        verbose = check_integer("verbose", self.verbose, at_least=0)
        return {
            "request": Request(self.solver, sketch, size, tol),
            "stopping": Stopping(tol, limit, verbose, type(self).__name__),
            "rng": check_generator(self.random_state),
        }

    def _check_data(self, X: Any, y: Any, **options: bool) -> tuple[Any, Array]:
        # X's values are checked with its moments, in a pass that has to be made anyway.
        return check_training(self, X, y, finite=False, **options)

    def _design(self, X: Any, weights: Array) -> Curvature:
        """The weighted design. Its moments, a solver's first pass, show whether X is finite."""

        def refuse() -> None:
            check_finite(self, X)
            raise ValueError(
                "X or sample_weight has values so large that the sum of a column's squares "
                "overflows. Rescale them."
            )

        return Curvature(make_design(X, weights, intercept=self.fit_intercept), weights, refuse)

    def _solve(
        self,
        X: Any,
        weights: Array,
        outputs: int,
        solve: Callable[..., Solution],
        *,
        constrained: bool,
        carryover: Carryover | None = None,
    ) -> Solution:
        """``solve(rows, start=...)``, from the last fit if a warm start is asked for and fits."""
        carryover, start = carryover or Carryover(), None
        if carryover.design is None:
            part = Occupied(X, every_column=constrained)
            carryover.design = part, self._design(part.X, weights)
        part, rows = carryover.design
        shape = np.atleast_2d(getattr(self, "coef_", ())).shape
        if self.warm_start and shape == (outputs, X.shape[1]):
            start = (
                part.narrowed(np.atleast_2d(self.coef_)),
                np.broadcast_to(self.intercept_, outputs),
            )
        return part.widened(solve(rows, start=start))

    def _store(self, solution: Solution) -> None:
        self.coef_ = solution.slopes
        self.intercept_ = solution.intercept
        self.n_iter_ = solution.n_iter
        self.error_history_ = solution.history
        self.solver_ = solution.solver
        self.sketch_size_ = solution.sketch_size

    def _linear_predictor(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        return linear_predictor(check_rows(self, X, ("csr", "csc")), self.coef_, self.intercept_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
