"""How well boosting stops: `python -m benchmarks.stopping [table ...] [--plot file.png]`.

X is uniform on [0, 1]. An error is the mean squared distance from the true function, as a mean
over seeds, and the best iterate is picked for each seed with the truth in hand.
"""

import argparse
import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.model_selection import KFold

from sklearn_budget import EarlyStoppedKernelBoost, EarlyStoppedKernelBoostClassifier

from .method import machine

Target = Callable[[np.ndarray], np.ndarray]

NOISE = 0.5
GRID = (np.arange(500)[:, None] + 0.5) / 500
LADDER = np.unique(np.rint(np.geomspace(1, 1e12, 240)).astype(int))
RULES = ("auto", "critical_radius", "gcv", "discrepancy", "validation")


def tent(x: np.ndarray) -> np.ndarray:
    return abs(x - 0.5) - 0.25


def wave(x: np.ndarray) -> np.ndarray:
    return np.sin(3 * np.pi * x / 2)


def bump(x: np.ndarray) -> np.ndarray:
    return np.exp(-60 * (x - 0.4) ** 2) + x / 2


def rough(smoothness: int) -> Target:
    """A cosine series with this many square-integrable derivatives, and little to spare."""
    j = np.arange(1, 401)
    coefs = np.random.default_rng(0).choice([-1, 1], len(j)) * j ** (-smoothness - 0.75)
    return lambda x: np.cos(np.pi * np.outer(x, j)) @ coefs


def draw(target: Target, n: int, seed: int, memory: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Rows in order of x, with noise that has this correlation between neighbours."""
    rng = np.random.default_rng([seed, n])
    x = np.sort(rng.random(n))
    noise = lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.standard_normal(n + 100))[100:]
    return x[:, None], target(x) + NOISE * noise


def errors(model: Any, truth: np.ndarray, steps: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.mean((np.array([*model.staged_predict(GRID, steps)]) - truth) ** 2, axis=1)


def over_the_best(
    target: Target, n: int, seeds: int, scale: float = 1, memory: float = 0, **settings: Any
) -> float:
    truth, found = scale * target(GRID[:, 0]), []
    for seed in range(seeds):
        X, y = draw(target, n, seed, memory)
        model = EarlyStoppedKernelBoost(random_state=seed, **settings).fit(X, scale * y)
        path = errors(model, truth, [model.n_iter_, *LADDER])
        found.append((path[0], path.min()))
    ours, best = np.mean(found, axis=0)
    return ours / best


def rules(seeds: int, sizes: Sequence[int] = (200, 800)) -> pd.DataFrame:
    targets = {"tent": (tent, 1), "wave": (wave, 1), "bump × 50": (bump, 50)}
    settings = {"gamma": 20, "n_components": 120}
    rows = {
        (kernel, name, n): {
            rule: over_the_best(target, n, seeds, scale, kernel=kernel, stopping=rule, **settings)
            for rule in RULES
        }
        for kernel, (name, (target, scale)), n in itertools.product(
            ("sobolev1", "rbf"), targets.items(), sizes
        )
    }
    table = pd.DataFrame(rows).T
    table.loc[("mean", "", ""), :] = table.mean()
    return table


def rates(
    seeds: int, sizes: Sequence[int] = (100, 200, 400, 800, 1600, 3200, 6400)
) -> pd.DataFrame:
    """Exponents in n. The Gaussian kernel's include its √(log n), fitted over the same sizes."""
    gaussian = np.polyfit(np.log(sizes), np.log(np.sqrt(np.log(sizes)) / sizes), 1)[0]
    cases: dict[str, tuple[Target, dict[str, Any], float]] = {
        "polynomial": (lambda x: 6 * x * (1 - x), {"degree": 2, "gamma": 3}, -1),
        "rbf": (lambda x: 2 * np.exp(-10 * (x - 0.4) ** 2), {"gamma": 10}, gaussian),
        "sobolev1": (rough(1), {}, -2 / 3),
        "sobolev2": (rough(2), {}, -4 / 5),
        "sobolev2, signal × 10": (lambda x: 10 * rough(2)(x), {}, -4 / 5),
    }
    rows = {}
    for name, (target, settings, theory) in cases.items():
        kernel = name.partition(",")[0]
        model = EarlyStoppedKernelBoost(kernel, stopping="critical_radius", random_state=0)
        model.set_params(**{"gamma": 1.0, "n_components": 300} | settings)
        means = []
        for n in sizes:
            fits = (model.fit(*draw(target, n, seed)) for seed in range(seeds))
            found = [(errors(m, target(GRID[:, 0]), [m.n_iter_])[0], m.n_iter_) for m in fits]
            means.append((np.mean(found, axis=0)[0], np.median(found, axis=0)[1]))
        error, steps = np.polyfit(np.log(sizes), np.log(means), 1)[0]
        rows[name] = {"error": error, "steps": steps, "theory, ±": -theory}
    return pd.DataFrame(rows).T


def averaged_paths(loss: str, n: int, seeds: int) -> tuple[pd.Series, pd.Series]:
    """The averaged iterate's error after each number of steps, and at four ways to stop.

    The design is an even grid. Labels are 1 with the logistic of the tent as their probability.
    """
    x = np.arange(1, n + 1) / n
    stops = {f"κ = {name}": round((7 * n) ** (int(name[0]) / 3)) for name in ("1/3", "2/3", "3/3")}
    steps = np.unique([*LADDER[7 * n > LADDER], *stops.values()])
    settings = {"learning_rate": 0.75, "average": True, "fit_intercept": False}
    kind = EarlyStoppedKernelBoost if loss == "L2Boost" else EarlyStoppedKernelBoostClassifier
    paths, ours = [], []
    for seed in range(seeds):
        rng, truth = np.random.default_rng(seed), tent(x)
        model = kind("sobolev1", n_components=min(n, 200), random_state=seed, **settings)
        y = truth + NOISE * rng.standard_normal(n)
        if loss == "LogitBoost":
            y = rng.random(n) < expit(truth)
        chosen = model.set_params(stopping="critical_radius").fit(x[:, None], y).n_iter_
        model.set_params(stopping=None, max_iter=max(7 * n, chosen)).fit(x[:, None], y)
        if loss == "L2Boost":
            fits = np.array([*model.staged_predict(x[:, None], [chosen, *steps])])
        else:
            stages = model.staged_predict_proba(x[:, None], [chosen, *steps])
            fits = np.array([np.log(p[:, 1] / p[:, 0]) for p in stages])
        own, *path = np.mean((fits - truth) ** 2, axis=1)
        paths.append(path)
        ours.append((chosen, own))
    path = pd.Series(np.mean(paths, axis=0), steps)
    summary = {name: path[stop] for name, stop in stops.items()}
    summary |= {"our stop": np.mean(ours, axis=0)[1], "at step": np.median(ours, axis=0)[0]}
    return path, pd.Series(summary)


def exponents(seeds: int, plot: str | None = None, n: int = 1000) -> pd.DataFrame:
    found = {loss: averaged_paths(loss, n, seeds) for loss in ("L2Boost", "LogitBoost")}
    if plot:
        from matplotlib import pyplot

        figure, panels = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
        for panel, (loss, (path, summary)) in zip(panels, found.items(), strict=True):
            path.plot(ax=panel, loglog=True, title=loss, xlabel="steps", ylabel="error", label="")
            for thirds, name in enumerate(summary.index[:3], 1):
                panel.plot((7 * n) ** (thirds / 3), summary[name], "o", label=name)
            panel.axvline(summary["at step"], color="black", ls="--", label="critical_radius")
            panel.legend()
        figure.savefig(plot, dpi=90)
    return pd.DataFrame({loss: summary for loss, (_, summary) in found.items()}).T


def dependent(seeds: int, n: int = 1000) -> pd.DataFrame:
    ways = {"no cv": None, "KFold(5)": KFold(5), "KFold(20)": KFold(20)}
    rows = {
        (kernel, target.__name__): {
            name: over_the_best(target, n, seeds, memory=0.7, kernel=kernel, cv=cv)
            for name, cv in ways.items()
        }
        for kernel, target in itertools.product(("sobolev1", "rbf"), (wave, bump))
    }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="rules, rates, exponents or dependent")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--plot", help="a file for the picture of the exponents")
    options = parser.parse_args()
    tables: dict[str, Callable[[int], pd.DataFrame]] = {
        "rules": rules,
        "rates": rates,
        "exponents": lambda seeds: exponents(seeds, options.plot),
        "dependent": dependent,
    }
    warnings.filterwarnings("ignore", "The residuals are autocorrelated")
    print(machine())
    for name in options.tables or tables:
        print(
            name, tables[name](options.seeds).to_string(float_format="%.3g"), sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
