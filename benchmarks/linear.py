"""The linear estimators beside scikit-learn's fastest solver, at equal accuracy.

    python -m benchmarks.linear [--quick] [row ...]

Equal accuracy is a prediction error under 1e-5 of the exact model's size for ridge, and an
objective within 1e-7 of the optimum for logistic regression. Ours run with their defaults.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_budget import NewtonSketchLogistic, SketchedRidge

from . import method, synthetic

Data = tuple[Any, np.ndarray]

# No fit of a peer is given longer than this many seconds.
LONGEST_FIT = 90.0


def shirts() -> Data:
    from .datasets import fashion_mnist

    X, y = fashion_mnist()
    return X, (y == 6).astype(int)


def ten_garments() -> Data:
    from .datasets import fashion_mnist

    X, y = fashion_mnist()
    return X[:10_000], y[:10_000]


def one_hot_flights() -> Data:
    from .datasets import flights

    frame, y = flights()
    numeric = ["sched_dep_time", "sched_arr_time", "distance"]
    encode = make_column_transformer((StandardScaler(), numeric), remainder=OneHotEncoder())
    return encode.fit_transform(frame), y


def ridge_error(model: Any, exact: Any, X: Any, y: np.ndarray) -> float:
    right = exact.predict(X)
    return float(np.linalg.norm(model.predict(X) - right) / np.linalg.norm(right - right.mean()))


def logistic_error(model: Any, exact: Any, X: Any, y: np.ndarray) -> float:
    def objective(fitted: Any) -> float:
        scores = fitted.decision_function(X)
        scores = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
        return (fitted.coef_**2).sum() / 2 - log_softmax(scores, axis=1)[np.arange(len(y)), y].sum()

    return abs(objective(model) / objective(exact) - 1)


@dataclass(frozen=True)
class Family:
    ours: BaseEstimator
    peer: BaseEstimator
    error: Callable[[Any, Any, Any, np.ndarray], float]
    accuracy: float


RIDGE = Family(SketchedRidge(), Ridge(), ridge_error, 1e-5)
LOGISTIC = Family(NewtonSketchLogistic(), LogisticRegression(), logistic_error, 1e-7)


@dataclass(frozen=True)
class Row:
    """A problem, and the peer's solvers that apply to it. The likeliest winner comes first."""

    family: Family
    load: Callable[..., Data]
    shape: tuple[int, int] | None
    solvers: str


_correlated_ridge = partial(synthetic.regression, correlation=0.99)
_correlated = partial(synthetic.classification, correlation=0.99)
_independent = partial(synthetic.classification, correlation=0.0)
_RIDGE = "cholesky lsqr sparse_cg svd sag saga"
_NEWTON_FIRST = "newton-cholesky newton-cg lbfgs liblinear sag saga"
_LBFGS_FIRST = "lbfgs newton-cg newton-cholesky liblinear sag saga"
_CG_FIRST = "newton-cg lbfgs newton-cholesky sag saga"

ROWS = {
    "ridge-1000": Row(RIDGE, _correlated_ridge, (200_000, 1_000), _RIDGE),
    "ridge-2000": Row(RIDGE, _correlated_ridge, (200_000, 2_000), _RIDGE),
    "ridge-100": Row(RIDGE, _correlated_ridge, (1_000_000, 100), _RIDGE),
    "ridge-flights": Row(RIDGE, one_hot_flights, None, "sparse_cg lsqr sag"),
    "logistic-1000": Row(LOGISTIC, _correlated, (200_000, 1_000), _NEWTON_FIRST),
    "logistic-100": Row(LOGISTIC, _correlated, (1_000_000, 100), _NEWTON_FIRST),
    "logistic-independent": Row(LOGISTIC, _independent, (200_000, 1_000), _LBFGS_FIRST),
    "logistic-shirts": Row(LOGISTIC, shirts, None, _NEWTON_FIRST),
    "logistic-ten-classes": Row(LOGISTIC, ten_garments, None, _CG_FIRST),
    "logistic-flights": Row(LOGISTIC, one_hot_flights, None, f"{_CG_FIRST} liblinear"),
}


@dataclass(frozen=True)
class Timing:
    model: Any
    seconds: float
    error: float


@dataclass(frozen=True)
class Contest:
    family: Family
    X: Any
    y: np.ndarray
    exact: Any

    def fit(self, model: Any) -> Timing:
        fitted = clone(model)
        with warnings.catch_warnings():
            if not isinstance(model, type(self.family.ours)):
                warnings.simplefilter("ignore", ConvergenceWarning)
            elapsed = method.seconds(lambda: fitted.fit(self.X, self.y))
        return Timing(fitted, elapsed, self.family.error(fitted, self.exact, self.X, self.y))

    def best_of_three(self, first: Timing) -> Timing:
        elapsed = method.best_of_three(lambda: clone(first.model).fit(self.X, self.y))
        return Timing(first.model, min(elapsed, first.seconds), first.error)

    def loosest(self, solver: str, limit: float) -> Timing | None:
        """The solver at the loosest power of ten for `tol` that is accurate, within `limit`."""
        model = clone(self.family.peer).set_params(solver=solver, max_iter=100_000)
        if solver == "liblinear":
            model.set_params(intercept_scaling=100.0)  # It penalises the intercept otherwise.

        def attempt(digits: int) -> Timing | None:
            return method.within(limit, partial(self.fit, model.set_params(tol=10.0**-digits)))

        def accurate(timing: Timing | None) -> bool:
            return timing is not None and timing.error <= self.family.accuracy

        timing = attempt(4)
        if solver in ("cholesky", "svd"):
            return timing if accurate(timing) else None
        if accurate(timing):
            for digits in (3, 2, 1):
                if not accurate(looser := attempt(digits)):
                    break
                timing = looser
            return timing
        for digits in range(5, 13):
            if timing is None or accurate(timing := attempt(digits)):
                return timing
        return None

    def fastest_peer(self, solvers: list[str]) -> Timing | None:
        """A solver is stopped once it has clearly lost to one before it."""
        best = None
        for solver in solvers:
            limit = LONGEST_FIT if best is None else 1.2 * best.seconds + 0.3
            timing = self.loosest(solver, limit)
            if timing is not None and (best is None or timing.seconds < best.seconds):
                best = timing
        return best and method.within(6 * LONGEST_FIT, partial(self.best_of_three, best))


@dataclass(frozen=True)
class Result:
    shape: tuple[int, int]
    one_pass: float
    ours: Timing
    memory_share: float
    peer: Timing | None
    default: Timing | None


def measure(row: Row, *, quick: bool = False) -> Result:
    """With `quick`, a synthetic problem is shrunk until it only tests that this code works."""
    X, y = row.load(*((2_000, 20) if quick and row.shape else row.shape or ()))
    size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    method.touch_memory(3 * size)
    exact = clone(row.family.ours).set_params(tol=1e-9).fit(X, y)
    contest = Contest(row.family, X, y, exact)
    ours = contest.best_of_three(contest.fit(row.family.ours))
    memory = method.peak_bytes(lambda: clone(row.family.ours).fit(X, y))
    one_pass = method.best_of_three(partial(X.__matmul__, np.ones(X.shape[1])))
    peer = contest.fastest_peer(row.solvers.split()[: 2 if quick else None])
    default = method.within(LONGEST_FIT, partial(contest.fit, row.family.peer))
    return Result(X.shape, one_pass, ours, memory / size, peer, default)


HEADER = (
    "| row | shape | ours | as `X @ v` | error | memory / X | fastest peer | its time | speed-up "
    "| default peer: time, error |\n" + "|---" * 10 + "|"
)


def line(name: str, result: Result) -> str:
    ours, peer, default = result.ours, result.peer, result.default
    cells = [name, "{:,} × {:,}".format(*result.shape)]
    cells += [f"{ours.seconds:.2f} s, `{ours.model.solver_}`"]
    cells += [f"{ours.seconds / result.one_pass:.0f}", f"{ours.error:.0e}"]
    cells += [f"{result.memory_share:.2f}"]
    if peer is None:
        cells += ["none", f"over {LONGEST_FIT:.0f} s", f"over {LONGEST_FIT / ours.seconds:.0f}×"]
    else:
        cells += [f"`{peer.model.solver}`, tol {peer.model.tol:.0e}", f"{peer.seconds:.2f} s"]
        cells += [f"**{peer.seconds / ours.seconds:.1f}×**"]
    cells += ["stopped" if default is None else f"{default.seconds:.2f} s, {default.error:.0e}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="row", help=", ".join(ROWS))
    parser.add_argument("--quick", action="store_true", help="tiny synthetic problems only")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    print(method.machine(), HEADER, sep="\n\n", flush=True)
    for name in arguments.rows or [
        name for name in ROWS if ROWS[name].shape or not arguments.quick
    ]:
        print(line(name, measure(ROWS[name], quick=arguments.quick)), flush=True)


if __name__ == "__main__":
    main()
