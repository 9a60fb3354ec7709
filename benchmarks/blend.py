"""`BudgetClassifier` and `BudgetRegressor` on real frames: `python -m benchmarks.blend`.

Run it under `taskset` to give each side the same cores. A fifth of the rows are held out, and an
error is the log loss or the RMSE.
Figures are added to a file of JSON lines, so that a peer may run in an environment of its own.
"""

import argparse
import itertools
import json
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from . import tables
from .method import seconds, timed

PREDICTED_ROWS = 10_000
UNTUNED = ["lightgbm", "catboost"]  # which take no budget

# From the training frame, its target, whether that is a class, the budget and the seed, to a
# function that predicts probabilities or numbers, and the model's stored bytes.
Fitted = tuple[Callable[[pd.DataFrame], Any], Callable[[], int]]


def _fitted(model: Any, classes: bool) -> Fitted:
    return model.predict_proba if classes else model.predict, lambda: len(pickle.dumps(model))


def ours(X: Any, y: Any, classes: bool, budget: float, seed: int, n_jobs: int = 1) -> Fitted:
    from sklearn_budget import BudgetClassifier, BudgetRegressor

    kind = BudgetClassifier if classes else BudgetRegressor
    return _fitted(kind(budget, n_jobs=n_jobs, random_state=seed).fit(X, y), classes)


@contextmanager
def without(family: str | None) -> Iterator[None]:
    """Leave a family out of "auto". The others still take part only where they suit."""
    from sklearn_budget._blend.families import FAMILIES

    others = {name: kind for name, kind in FAMILIES.items() if name != family}
    with mock.patch.dict(FAMILIES, others, clear=True):
        yield


def lightgbm(X: Any, y: Any, classes: bool, budget: float, seed: int) -> Fitted:
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMClassifier if classes else LGBMRegressor
    return _fitted(kind(n_jobs=1, random_state=seed, verbose=-1).fit(X, y), classes)


def catboost(X: Any, y: Any, classes: bool, budget: float, seed: int) -> Fitted:
    from catboost import CatBoostClassifier, CatBoostRegressor

    strings = _strings(X)
    model = (CatBoostClassifier if classes else CatBoostRegressor)(
        cat_features=strings, thread_count=1, random_seed=seed, verbose=0, allow_writing_files=False
    )

    def filled(X: pd.DataFrame) -> pd.DataFrame:  # it takes no gap in a category
        return X.astype(dict.fromkeys(strings, object)).fillna(dict.fromkeys(strings, ""))

    predict, size = _fitted(model.fit(filled(X), y), classes)
    return lambda X: predict(filled(X)), size


def flaml(X: Any, y: Any, classes: bool, budget: float, seed: int) -> Fitted:
    from flaml import AutoML

    task, metric = ("classification", "log_loss") if classes else ("regression", "rmse")
    model = AutoML(task=task, metric=metric, time_budget=budget, n_jobs=1, seed=seed, verbose=0)
    model.fit(X, y)
    return _fitted(model, classes)


def autogluon(X: Any, y: Any, classes: bool, budget: float, seed: int) -> Fitted:
    from autogluon.tabular import TabularPredictor

    folder = Path(tempfile.mkdtemp()) / "model"
    kind, metric = (None, "log_loss") if classes else ("regression", "rmse")
    model = TabularPredictor("target", kind, metric, str(folder), verbosity=0)
    model.fit(X.assign(target=y), time_limit=budget, num_cpus=1)
    files = [file for file in folder.rglob("*") if file.is_file()]
    return model.predict_proba if classes else model.predict, lambda: sum(
        f.stat().st_size for f in files
    )


SIDES: dict[str, Callable[..., Fitted]] = {
    "ours": ours,
    "ours, two jobs": lambda *given: ours(*given, n_jobs=2),
    "ours, no network": lambda *given: without("network")(ours)(*given),
    "lightgbm": lightgbm,
    "catboost": catboost,
    "flaml": flaml,
    "autogluon": autogluon,
}


def _strings(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes(exclude=["number", "bool"]).columns)


def as_categories(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(_strings(X), "category"))


def measure(side: str, table: tables.Table, budget: float, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = table.split(seed, as_categories if side == "lightgbm" else lambda X: X)
    elapsed, (predict, size) = timed(lambda: SIDES[side](X, y, table.classes, budget, seed))
    found = np.asarray(predict(X_test))
    error = log_loss(y_test, found) if table.classes else root_mean_squared_error(y_test, found)
    many = X_test.sample(PREDICTED_ROWS, replace=True, random_state=0).reset_index(drop=True)
    predicting = seconds(lambda: predict(many))
    return {"error": error, "seconds": elapsed, "predicting": predicting, "MB": size() / 1e6}


def ratios(runs: pd.DataFrame) -> pd.DataFrame:
    """For each table, our error over that of each other side or budget, on the seeds in common."""
    names = runs["side"] + runs["budget"].map(" {:g} s".format)
    runs = runs.assign(name=names.mask(runs["side"].isin(UNTUNED), runs["side"]))
    errors = np.log(runs.pivot_table("error", ["table", "seed"], "name", sort=False))
    differences = {
        f"{own} / {other}": errors[own] - errors[other]
        for own, other in itertools.permutations(errors, 2)
        if own.startswith("ours")
    }
    return np.exp(pd.DataFrame(differences).groupby("table", sort=False).mean())


def show(runs: pd.DataFrame) -> None:
    if runs[["side", "budget"]].value_counts().size < 2:  # there is nothing to compare
        return
    found = ratios(runs)
    print(found.T.to_string(float_format="%.3f"))
    kept_apart = found.drop(index=tables.DEVELOPMENT, errors="ignore")
    for title, some in ("All tables", found), ("Tables kept out of development", kept_apart):
        summaries = {name: tables.summary(column.dropna()) for name, column in some.items()}
        print(title, pd.DataFrame(summaries).T.to_string(float_format="%.3f"), sep="\n")
    costs = runs.groupby(["side", "budget"])[["seconds", "predicting", "MB"]].agg(["median", "max"])
    print(costs.to_string(float_format="%.3g"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", type=Path, nargs="?", default=Path("blend.jsonl"), help="to which figures are added"
    )
    parser.add_argument("--sides", nargs="*", default=["ours", "lightgbm", "flaml"], choices=SIDES)
    parser.add_argument("--tables", nargs="*", default=list(tables.TABLES))
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--budget", type=float, default=20)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for side in options.sides:
        if side.startswith("ours"):  # so that its workers are warm, as every peer's imports are
            SIDES[side](np.arange(200.0)[:, None], np.arange(200) % 2, True, 6, 0)
        for name, seed in ((name, seed) for seed in options.seeds for name in options.tables):
            run = {"side": side, "table": name, "budget": options.budget, "seed": seed}
            line = json.dumps(run | measure(side, tables.TABLES[name], options.budget, seed))
            print(line, flush=True)
            with options.file.open("a") as file:
                print(line, file=file)
    show(pd.read_json(options.file, lines=True))


if __name__ == "__main__":
    main()
