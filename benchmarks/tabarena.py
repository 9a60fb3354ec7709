"""The blend on tables of TabArena, beside its baseline: `python -m benchmarks.tabarena`.

Run it under `taskset`, on one core. A third of the rows are held out. An error is 1 − AUC for two
classes, the log loss for more, and the RMSE for numbers. The baseline is the mean of eight folds'
LightGBM models with a rate of 0.05, each stopped after 100 rounds without a gain on its fold.

The tables are fetched from OpenML, unless `--folder` has them as `NAME.csv.gz`. That folder's
`tables.csv` has each one's `table`, `target`, `problem`, and the `categories` among its numbers,
which are separated by semicolons. Figures are added to a file of JSON lines, where a baseline that
has been measured is found again.
"""

import argparse
import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget._blend.families import FAMILIES

from .blend import as_categories, without

# Their names on OpenML, where TabArena's copy is the latest version.
NAMES = [
    *("Amazon_employee_access", "bank-marketing", "concrete_compressive_strength", "wine_quality"),
    *("credit-g", "HR_Analytics_Job_Change_of_Data_Scientists", "maternal_health_risk"),
    *("polish_companies_bankruptcy", "Food_Delivery_Time", "Marketing_Campaign", "Fitness_Club"),
    *("students_dropout_and_academic_success", "diamonds", "churn"),
]


@dataclass(frozen=True)
class Task:
    """`n_classes` is 0 for numbers."""

    X: pd.DataFrame
    y: np.ndarray
    n_classes: int

    def split(self, seed: int, X: pd.DataFrame | None = None) -> list[Any]:
        strata, X = self.y if self.n_classes else None, self.X if X is None else X
        return train_test_split(X, self.y, test_size=1 / 3, stratify=strata, random_state=seed)

    def error(self, y: np.ndarray, predicted: np.ndarray) -> float:
        if self.n_classes == 2:
            return 1 - roc_auc_score(y, predicted[:, 1])
        return (log_loss if self.n_classes else root_mean_squared_error)(y, predicted)

    def blend(self, budget: float, **settings: Any) -> Any:
        scoring = "roc_auc" if self.n_classes == 2 else None
        kind = BudgetClassifier if self.n_classes else BudgetRegressor
        return kind(budget, scoring=scoring, **settings)

    def predicted(self, model: Any, X: pd.DataFrame) -> np.ndarray:
        return model.predict_proba(X) if self.n_classes else model.predict(X)


def load(name: str, folder: Path | None) -> Task:
    if folder is None:
        X, y = fetch_openml(name, version=_latest_version(name), return_X_y=True)
        has_classes = y.dtype.kind not in "iuf"
    else:
        about = pd.read_csv(folder / "tables.csv", index_col="table").fillna("").loc[name]
        X = pd.read_csv(folder / f"{name}.csv.gz")
        y, has_classes = X.pop(about["target"]), about["problem"] != "regression"
        X = X.astype(dict.fromkeys(filter(None, about["categories"].split(";")), "category"))
    if has_classes:
        return Task(X, y.factorize(sort=True)[0], y.nunique())
    return Task(X, y.to_numpy(np.float64), 0)


def _latest_version(name: str) -> int:
    listing = pd.read_json(f"https://api.openml.org/api/v1/json/data/list/data_name/{name}")
    return max(int(entry["version"]) for entry in listing["data"]["dataset"])


def baseline(task: Task, seed: int) -> float:
    X, X_test, y, y_test = task.split(
        seed, as_categories(task.X).set_axis(range(task.X.shape[1]), axis=1)
    )
    kind = lightgbm.LGBMClassifier if task.n_classes else lightgbm.LGBMRegressor
    folds = (StratifiedKFold if task.n_classes else KFold)(8, shuffle=True, random_state=seed)
    settings, predictions = {"metric": "auc"} if task.n_classes == 2 else {}, []
    for fitted, held in folds.split(X, y):
        model = kind(n_estimators=10_000, learning_rate=0.05, n_jobs=1, verbose=-1, **settings)
        model.fit(
            X.iloc[fitted],
            y[fitted],
            eval_set=[(X.iloc[held], y[held])],
            callbacks=[lightgbm.early_stopping(100, verbose=False)],
        )
        predictions.append(task.predicted(model, X_test))
    return task.error(y_test, np.mean(predictions, axis=0))


def ours(task: Task, budget: float, seed: int, left_out: str | None) -> dict[str, Any]:
    X, X_test, y, y_test = task.split(seed)
    with without(left_out):
        model = task.blend(budget, random_state=seed).fit(X, y)
    weights = pd.DataFrame(model.leaderboard_).groupby("family")["weight"].sum()
    error = task.error(y_test, task.predicted(model, X_test))
    return {"error": error, "weights": weights[weights > 0].round(2).to_dict()}


def show(runs: pd.DataFrame) -> None:
    errors = np.log(runs.pivot_table("error", ["table", "seed"], "side", sort=False))
    logs = errors.sub(errors.pop("baseline"), axis=0).groupby("table", sort=False).mean()
    summary = {
        "geometric mean": logs.mean(),
        "without the best": (logs.sum() - logs.min()) / (logs.count() - 1),
        "median": logs.median(),
        "worst": logs.max(),
    }
    print(np.exp(pd.concat([logs, pd.DataFrame(summary).T])).to_string(float_format="%.3f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--tables", nargs="*", default=NAMES)
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1])
    parser.add_argument("--budget", type=float, default=20)
    parser.add_argument("--without", choices=FAMILIES, help="a family to leave out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.runs.touch()
    runs = [json.loads(line) for line in options.runs.read_text().splitlines()]
    side = f"{options.budget:g} s" + (f" without {options.without}" if options.without else "")
    BudgetRegressor(6).fit(np.arange(200.0)[:, None], np.arange(200) % 7)  # to warm its workers

    def add(run: dict[str, Any]) -> None:
        runs.append(run)
        print(*run.values(), flush=True)
        with options.runs.open("a") as file:
            print(json.dumps(run), file=file)

    for seed in options.seeds:
        for name in options.tables:
            task, run = load(name, options.folder), {"table": name, "seed": seed}
            if not any((run | {"side": "baseline"}).items() <= each.items() for each in runs):
                add(run | {"side": "baseline", "error": baseline(task, seed)})
            add(run | {"side": side} | ours(task, options.budget, seed, options.without))
    show(pd.DataFrame(runs))


if __name__ == "__main__":
    main()
