"""Ridge for many alphas: `python -m benchmarks.path [alphas] [ratings]`."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split

from sklearn_budget import SketchedRidgeCV, sketched_ridge_path

from . import datasets, method, synthetic

_PATIENCE = 60  # seconds, after which himalaya is stopped
RATING_ALPHAS = np.arange(1.0, 101)


def _himalaya(alphas: np.ndarray) -> Any:
    from himalaya.ridge import RidgeCV

    return RidgeCV(alphas, fit_intercept=True, solver_params={"n_alphas_batch": 5})


def hundred_alphas(shape: tuple[int, int] = (50_000, 1000), *, quick: bool = False) -> pd.DataFrame:
    """Ours is the best of three. The peers take minutes, and are fitted once."""
    (X, y), alphas = synthetic.regression(*shape, 0.99), np.logspace(-2, 5, 100)
    one_pass = method.best_of_three(partial(X.__matmul__, np.ones(shape[1])))
    models = {
        "ours": SketchedRidgeCV(alphas),
        "ours, gcv": SketchedRidgeCV(alphas, cv="gcv"),
        "RidgeCV": RidgeCV(alphas),
    }
    rows = {}
    for name, model in models.items():
        timer = method.best_of_three if name.startswith("ours") else method.seconds
        elapsed = timer(partial(model.fit, X, y))
        rows[name] = {"seconds": elapsed, "as X @ v": elapsed / one_pass, "alpha": model.alpha_}
    if not quick:
        fit = partial(method.seconds, partial(_himalaya(alphas).fit, X, y))
        rows["himalaya, five folds"] = {"seconds": method.within(_PATIENCE, fit) or np.inf}
    return pd.DataFrame(rows).T


def ratings_path(X: Any, y: np.ndarray) -> dict[str, tuple[float, np.ndarray]]:
    """Seconds, and the test error at each alpha: exactly, and from a sketch of 2,000 rows."""
    held = min(len(y) // 5, 50_000)
    X, X_test, y, y_test = train_test_split(X, y, test_size=held, random_state=0)
    ways: dict[str, dict[str, Any]] = {
        "exact": {},
        "sketch": {"solver": "sketch_and_solve", "sketch_size": 2000},
    }
    found = {}
    for name, settings in ways.items():
        path = partial(sketched_ridge_path, X, y, RATING_ALPHAS, random_state=0, **settings)
        elapsed, (coefs, intercepts) = method.timed(path)
        errors = X_test @ coefs.T + intercepts - y_test[:, None]
        found[name] = elapsed, np.sqrt(np.mean(errors**2, axis=0))
    found["the mean"] = 0.0, np.full(len(RATING_ALPHAS), np.mean((y_test - y.mean()) ** 2) ** 0.5)
    return found


def ratings() -> pd.DataFrame:
    from matplotlib import pyplot

    data = {
        "MovieLens": datasets.movielens,
        "synthetic": partial(synthetic.ratings, 2_000_000, 17_000),
    }
    figure, panels = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    rows = {}
    for panel, (name, load) in zip(panels, data.items(), strict=True):
        for way, (elapsed, errors) in ratings_path(*load()).items():
            panel.plot(RATING_ALPHAS, errors, label=way)
            best = RATING_ALPHAS[errors.argmin()]
            rows[name, way] = {"seconds": elapsed, "least error": errors.min(), "at alpha": best}
        panel.set(title=name, xlabel="alpha", ylabel="test error")
        panel.legend()
    method.save_picture(figure, "linear-ratings")
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    method.print_tables(__doc__, {"alphas": hundred_alphas, "ratings": ratings})
