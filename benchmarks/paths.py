"""Paths and cross-validated paths beside the fastest peer, at equal accuracy.

    python -m benchmarks.paths [--quick] [--solvers N] [row ... | alo]

Equal accuracy is an objective within 1e-7 of the optimum at every alpha. Ours run with their
defaults. A peer that is not installed is left out.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any
from warnings import simplefilter

import numpy as np
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import check_cv
from threadpoolctl import threadpool_limits

import sklearn_budget as ours
from sklearn_budget.exceptions import GridEdgeWarning

from . import method, synthetic
from .contest import Contest, Family, Timing
from .linear import nouns
from .path_peers import Coefficients, PathTask, PeerPath


@dataclass(frozen=True)
class Row:
    """Without `folds`, one path that ends at `eps` of its start. The likeliest peer comes first."""

    loss: str
    l1_ratio: float
    n_alphas: int
    load: Callable[..., tuple[Any, np.ndarray]]
    shape: tuple[int, int] | None
    solvers: str
    folds: bool = True
    eps: float = 1e-3

    def single(self) -> Any:
        kinds = {"squared": ours.SketchedElasticNet, "logistic": ours.NewtonSketchLogistic}
        kind = kinds.get(self.loss, partial(ours.NewtonSketchRegressor, self.loss))
        return kind(l1_ratio=self.l1_ratio)

    def cross_validated(self, cv: Any = None) -> Any:
        if self.loss == "squared":
            return ours.SketchedElasticNetCV(alphas=self.n_alphas, l1_ratio=self.l1_ratio, cv=cv)
        regressor = partial(ours.NewtonSketchRegressorCV, self.loss)
        kind = ours.NewtonSketchLogisticCV if self.loss == "logistic" else regressor
        return kind(alphas=self.n_alphas, l1_ratios=[self.l1_ratio], cv=cv)


_TALL = 100_000, 300
_HOUR = 3600
_PATIENCE = 4  # times our whole run, for a peer's one path
_amounts, _classes, _counts, _claims = (
    partial(load, correlation=0.99)
    for load in (synthetic.regression, synthetic.classification, synthetic.counts, synthetic.claims)
)
_WIDE = "adelie celer cd skglm"
ROWS = {
    "lasso": Row("squared", 1, 100, _amounts, (100_000, 1000), "cd glum adelie celer skglm"),
    "logistic-l2": Row("logistic", 0, 30, _classes, _TALL, "newton-cholesky glum lbfgs adelie"),
    "logistic-l1": Row("logistic", 1, 30, _classes, _TALL, "glum adelie skglm liblinear"),
    "poisson-l2": Row("poisson", 0, 30, _counts, _TALL, "newton-cholesky glum lbfgs adelie"),
    "poisson-l1": Row("poisson", 1, 30, _counts, _TALL, "glum adelie skglm"),
    "tweedie-l2": Row("tweedie", 0, 30, _claims, _TALL, "newton-cholesky glum lbfgs"),
    "tweedie-l1": Row("tweedie", 1, 30, _claims, _TALL, "glum"),
    "lasso-wide": Row("squared", 1, 100, synthetic.few_signals, (2000, 50_000), _WIDE, False, 1e-2),
    "logistic-text": Row("logistic", 1, 30, nouns, None, "skglm liblinear adelie", False),
}


def _path(row: Row, X: Any, y: np.ndarray, alphas: Any, **settings: Any) -> Coefficients:
    model = row.single().set_params(**settings)
    _, coefs, intercepts = ours.coefficient_path(model, X, y, alphas, eps=row.eps)
    return coefs.reshape(len(coefs), -1), intercepts.ravel()


def _installed(solver: str) -> bool:
    return solver not in ("adelie", "celer", "glum", "skglm") or find_spec(solver) is not None


def _peer_on_folds(peer: PeerPath, X: Any, y: np.ndarray, trains: list[np.ndarray]) -> float:
    """Seconds for the paths alone. A peer that leaves a core idle gets two folds at a time."""

    def fit(train: np.ndarray) -> tuple[float, float]:
        simplefilter("ignore")
        rows = X[train], y[train]
        start, processor = time.perf_counter(), time.process_time()
        peer.fit(*rows)
        seconds = time.perf_counter() - start
        return seconds, (time.process_time() - processor) / seconds

    def alone(train: np.ndarray) -> float:
        with threadpool_limits(1):
            return method.within(_HOUR, partial(fit, train))[0]

    first, cores = method.within(_HOUR, partial(fit, trains[0]))
    if cores > 1.5:
        return first + sum(method.within(_HOUR, partial(fit, train))[0] for train in trains[1:])
    with ThreadPoolExecutor(2) as pool:
        rest = list(pool.map(alone, trains[1:]))
    return first + sum(rest) / 2


@dataclass(frozen=True)
class Result:
    shape: tuple[int, int]
    seconds: float
    error: float
    memory_share: float
    peer: Timing | None
    floor: float  # the least that any peer would take, if none finished


def measure(row: Row, *, quick: bool = False, solvers: int | None = None) -> Result:
    """With `quick`, a synthetic problem is shrunk until it only tests that this code works."""
    X, y = row.load(*((1000, 10) if quick and row.shape else row.shape or ()))
    size = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
    method.touch_memory(3 * size)
    whole = partial(ours.coefficient_path, row.single(), X, y, row.n_alphas, eps=row.eps)
    run = (lambda: clone(row.cross_validated()).fit(X, y)) if row.folds else whole
    found: list[Any] = []
    memory = method.peak_bytes(lambda: found.append(run()))
    seconds = method.best_of_three(run)
    task = PathTask(row.loss, row.l1_ratio, found[0].alphas_ if row.folds else found[0][0])
    splits = check_cv(5, y, classifier=row.loss == "logistic").split(X, y)
    trains = [train for train, _ in splits] if row.folds else [slice(None)]

    def gap(path: Coefficients, exact: np.ndarray, X: Any, y: np.ndarray) -> float:
        return float(np.max(task.objectives(path, X, y) / exact - 1))

    # The peers race on the first fold, and the winner goes on to the others.
    first = X[trains[0]], y[trains[0]]
    exact = task.objectives(_path(row, *first, task.alphas, tol=1e-9), *first)
    error = gap(_path(row, *first, task.alphas), exact, *first)
    family = Family(
        row.single(),
        None,
        lambda solver, tol, _: PeerPath(task, solver, tol),
        lambda model, *rest: gap(model.path, *rest),
        1e-7,
    )
    names = [*filter(_installed, row.solvers.split())][:solvers]
    longest = max(_PATIENCE * seconds, 10)
    peer = Contest(family, *first, exact).fastest_peer(names, longest, repeat=False)
    if peer is not None and row.folds:
        winner = PeerPath(task, peer.solver, peer.tol)
        peer = replace(peer, seconds=_peer_on_folds(winner, X, y, trains))
    floor = 3 * longest if row.folds else longest  # five folds, two at a time
    return Result(X.shape, seconds, error, memory / size, peer, floor)


def leave_one_out(shape: tuple[int, int] = _TALL) -> list[str]:
    """``cv="alo"`` beside our own ten folds: the time, and the loss of each choice on new rows."""
    lines = [
        "| row | alo | ten folds | speed-up | held-out loss over ten folds' |",
        "|---" * 5 + "|",
    ]
    for name in ("logistic-l2", "logistic-l1", "poisson-l2", "poisson-l1"):
        row, n, times, losses = ROWS[name], shape[0], [], []
        X, y = row.load(2 * n, shape[1])
        for cv in ("alo", 10):
            model = row.cross_validated(cv).fit(X[:n], y[:n])
            times.append(method.best_of_three(partial(model.fit, X[:n], y[:n])))
            if row.loss == "logistic":
                losses.append(log_loss(y[n:], model.predict_proba(X[n:])))
            else:
                losses.append(mean_poisson_deviance(y[n:], model.predict(X[n:])))
        cells = f"{times[0]:.1f} s | {times[1]:.1f} s | {times[1] / times[0]:.1f}×"
        lines.append(f"| {name} | {cells} | {losses[0] / losses[1]:.5f} |")
    return lines


HEADER = (
    "| row | shape | ours | error | memory / X | fastest peer | its time | speed-up |\n"
    + "|---" * 8
    + "|"
)


def line(name: str, result: Result) -> str:
    cells = [name, "{:,} × {:,}".format(*result.shape), f"{result.seconds:.1f} s"]
    cells += [f"{abs(result.error):.0e}", f"{result.memory_share:.2f}"]
    if (peer := result.peer) is None:
        cells += ["all stopped", f"over {result.floor:.0f} s"]
        return f"| {' | '.join(cells)} | **over {result.floor / result.seconds:.0f}×** |"
    cells += [f"`{peer.solver}`, tol {peer.tol:.0e}", f"{peer.seconds:.1f} s"]
    return f"| {' | '.join(cells)} | **{peer.seconds / result.seconds:.1f}×** |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="row", help=", ".join([*ROWS, "alo"]))
    parser.add_argument("--quick", action="store_true", help="tiny synthetic problems only")
    parser.add_argument("--solvers", type=int, help="try only each row's first few peers")
    options = parser.parse_args()
    if unknown := set(options.rows) - {*ROWS, "alo"}:
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    simplefilter("ignore", GridEdgeWarning)
    names = options.rows or [*(n for n in ROWS if ROWS[n].shape or not options.quick), "alo"]
    print(method.machine(), HEADER, sep="\n\n", flush=True)
    for name in (name for name in names if name in ROWS):
        result = measure(ROWS[name], quick=options.quick, solvers=options.solvers)
        print(line(name, result), flush=True)
    if "alo" in names:
        print("", *leave_one_out((1000, 10) if options.quick else _TALL), sep="\n")


if __name__ == "__main__":
    main()
