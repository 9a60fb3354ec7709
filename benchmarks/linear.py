"""The linear estimators beside the fastest peer, at equal accuracy.

    python -m benchmarks.linear [--quick] [--solvers N] [row ...]

Equal accuracy is a prediction error under 1e-5 of the exact model's size for ridge, and an
objective within 1e-7 of the optimum for the others. Ours run with their defaults.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from . import datasets, method, synthetic
from .contest import LONGEST_FIT, Contest, Family, Timing
from .families import LOGISTIC, RIDGE, logistic, poisson

Data = tuple[Any, np.ndarray]


def shirts() -> Data:
    X, y = datasets.fashion_mnist()
    return X, (y == 6).astype(int)


def one_hot_flights() -> Data:
    frame, y = datasets.flights()
    numeric = ["sched_dep_time", "sched_arr_time", "distance"]
    encode = make_column_transformer((StandardScaler(), numeric), remainder=OneHotEncoder())
    return encode.fit_transform(frame), y


def nouns() -> Data:
    glosses, files = datasets.wordnet()
    X = TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit_transform(glosses)
    return X, ((files >= 3) & (files <= 28)).astype(int)


@dataclass(frozen=True)
class Row:
    """A problem, and the peers' solvers that apply to it. The likeliest winner comes first."""

    family: Family
    load: Callable[..., Data]
    shape: tuple[int, int] | None
    solvers: str


_correlated_ridge = partial(synthetic.regression, correlation=0.99)
_correlated = partial(synthetic.classification, correlation=0.99)
_independent = partial(synthetic.classification, correlation=0.0)
_counts = partial(synthetic.counts, correlation=0.99)
_RIDGE = "cholesky lsqr sparse_cg svd sag saga"
_SPARSE_RIDGE = "sparse_cg lsqr sag"
_NEWTON_FIRST = "newton-cholesky glum newton-cg lbfgs liblinear sag saga"
_LBFGS_FIRST = "lbfgs newton-cg newton-cholesky liblinear sag saga"
_SPARSE = "newton-cg liblinear lbfgs sag saga"
_POISSON = "newton-cholesky lbfgs glum skglm"

ROWS = {
    "ridge-1000": Row(RIDGE, _correlated_ridge, (200_000, 1_000), _RIDGE),
    "ridge-2000": Row(RIDGE, _correlated_ridge, (200_000, 2_000), _RIDGE),
    "ridge-4000": Row(RIDGE, _correlated_ridge, (100_000, 4_000), _RIDGE),
    "ridge-100": Row(RIDGE, _correlated_ridge, (1_000_000, 100), _RIDGE),
    "ridge-flights": Row(RIDGE, one_hot_flights, None, _SPARSE_RIDGE),
    "ridge-wordnet": Row(RIDGE, nouns, None, _SPARSE_RIDGE),
    "logistic-1000": Row(LOGISTIC, _correlated, (200_000, 1_000), _NEWTON_FIRST),
    "logistic-100": Row(LOGISTIC, _correlated, (1_000_000, 100), _NEWTON_FIRST),
    "logistic-independent": Row(LOGISTIC, _independent, (200_000, 1_000), _LBFGS_FIRST),
    "logistic-shirts": Row(LOGISTIC, shirts, None, _NEWTON_FIRST),
    "logistic-ten-classes": Row(
        LOGISTIC, datasets.fashion_mnist, None, "newton-cg newton-cholesky lbfgs sag saga"
    ),
    "logistic-flights": Row(LOGISTIC, one_hot_flights, None, _SPARSE),
    "logistic-wordnet": Row(LOGISTIC, nouns, None, _SPARSE),
    "logistic-l1": Row(logistic(1.0), _correlated, (200_000, 500), "glum skglm liblinear saga"),
    "poisson": Row(poisson(1.0), _counts, (200_000, 500), _POISSON),
    "poisson-weak": Row(poisson(1e-4), _counts, (200_000, 500), _POISSON),
}


@dataclass(frozen=True)
class Result:
    shape: tuple[int, int]
    one_pass: float
    ours: Timing
    memory_share: float
    peer: Timing | None
    default: Timing | None


def measure(row: Row, *, quick: bool = False, solvers: int | None = None) -> Result:
    """With `quick`, a synthetic problem is shrunk until it only tests that this code works."""
    X, y = row.load(*((2_000, 20) if quick and row.shape else row.shape or ()))
    size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    method.touch_memory(3 * size)
    contest = Contest(row.family, X, y, clone(row.family.ours).set_params(tol=1e-9).fit(X, y))
    ours = contest.ours()
    memory = method.peak_bytes(lambda: clone(row.family.ours).fit(X, y))
    one_pass = method.best_of_three(partial(X.__matmul__, np.ones(X.shape[1])))
    peer = contest.fastest_peer(row.solvers.split()[: 1 if quick else solvers])
    limit = LONGEST_FIT if peer is None else min(2 * peer.seconds + 1, 30)
    default = method.within(limit, partial(contest.fit, clone(row.family.default)))
    return Result(X.shape, one_pass, ours, memory / size, peer, default)


HEADER = (
    "| row | shape | ours | as `X @ v` | error | memory / X | fastest peer | its time | speed-up "
    "| default peer: time, error |\n" + "|---" * 10 + "|"
)


def line(name: str, result: Result) -> str:
    ours, peer, default = result.ours, result.peer, result.default
    cells = [name, "{:,} × {:,}".format(*result.shape)]
    cells += [f"{ours.seconds:.2f} s, `{ours.solver}`"]
    cells += [f"{ours.seconds / result.one_pass:.0f}", f"{ours.error:.0e}"]
    cells += [f"{result.memory_share:.2f}"]
    if peer is None:
        cells += ["none", f"over {LONGEST_FIT:.0f} s", f"over {LONGEST_FIT / ours.seconds:.0f}×"]
    else:
        cells += [f"`{peer.solver}`, tol {peer.tol:.0e}", f"{peer.seconds:.2f} s"]
        cells += [f"**{peer.seconds / ours.seconds:.1f}×**"]
    cells += ["stopped" if default is None else f"{default.seconds:.2f} s, {default.error:.0e}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="row", help=", ".join(ROWS))
    parser.add_argument("--quick", action="store_true", help="tiny synthetic problems only")
    parser.add_argument("--solvers", type=int, help="try only each row's first few peers")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    print(method.machine(), HEADER, sep="\n\n", flush=True)
    for name in options.rows or [name for name in ROWS if ROWS[name].shape or not options.quick]:
        result = measure(ROWS[name], quick=options.quick, solvers=options.solvers)
        print(line(name, result), flush=True)


if __name__ == "__main__":
    main()
