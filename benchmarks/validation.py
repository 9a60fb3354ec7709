"""Tables on which shuffled folds mislead: `python -m benchmarks.validation copies|dates`.

Run it under `taskset`, on one core. An error is the log loss or the RMSE.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from sklearn_budget import (
    BudgetClassifier,
    BudgetRegressor,
    EarlyStoppedKernelBoost,
    EarlyStoppedKernelBoostClassifier,
)

from . import datasets, tables

REPEATED = ["credit_data", "concrete", "hpc_data"]
MODELS = {  # for numbers, and for classes
    "blend": (BudgetRegressor, BudgetClassifier),
    "kernel": (EarlyStoppedKernelBoost, EarlyStoppedKernelBoostClassifier),
}

Dated = tuple[pd.DataFrame, np.ndarray]  # with a column "date"


def _employment() -> Dated:
    table = datasets.r_table("fpp3", "us_employment").dropna(subset="Employed")
    X = table[["Series_ID"]].assign(date=pd.to_datetime(table["Month"], format="%Y %b"))
    return X, table["Employed"].to_numpy(float)


def _recent_employment() -> Dated:
    X, y = _employment()
    return X[is_recent := X["date"] >= "2010"], y[is_recent]


def _birthdays() -> Dated:
    table = datasets.r_table("mosaicData", "Birthdays")
    dates = pd.to_datetime(table["date"]).dt.tz_localize(None)
    return table[["state"]].assign(date=dates), table["births"].to_numpy(float)


def _chicago() -> Dated:
    table = datasets.r_table("modeldata", "Chicago").drop(columns="rownames")
    X = table.drop(columns="ridership").assign(date=pd.to_datetime(table["date"]))
    return X, table["ridership"].to_numpy(float)


def _flights() -> Dated:
    X, y = datasets.flights()
    dates = pd.Timestamp("2012-12-31") + pd.to_timedelta(X["date"], "D")
    dates += pd.to_timedelta(X["hour"], "h")
    return X.drop(columns=["month", "day", "hour", "weekday"]).assign(date=dates), y


DATED: dict[str, Callable[[], Dated]] = {
    "us_employment": _employment,
    "us_employment since 2010": _recent_employment,
    "Birthdays": _birthdays,
    "Chicago": _chicago,
    "flights": _flights,
}


def _ours(name: str, classes: bool, budget: float, seed: int) -> Any:
    return MODELS[name][classes](budget=budget, random_state=seed)


def _error(model: Any, X: Any, y: np.ndarray) -> float:
    if hasattr(model, "predict_proba"):
        return log_loss(y, model.predict_proba(X))
    return root_mean_squared_error(y, model.predict(X))


def with_copies(name: str, model: str, budget: float, seed: int) -> dict[str, float]:
    """Each error over that without copies or a row number. The rows to predict are all new.

    The copies lie anywhere, but the rows first appear in their own order, as without copies.
    """
    table, rng = tables.TABLES[name], np.random.default_rng(seed)
    X, X_test, y, y_test = table.split(seed)

    def error(counts: Any, *, is_numbered: bool) -> float:
        rows = pd.factorize(rng.permutation(np.repeat(np.arange(len(y)), counts)))[0]
        own, test = X.iloc[rows], X_test
        if is_numbered:
            own = own.assign(row=np.arange(len(rows)))
            test = test.assign(row=len(rows) + np.arange(len(test)))
        fitted = _ours(model, table.classes, budget, seed)
        fitted.set_params(**{"budget": None} if model == "kernel" else {})
        return _error(fitted.fit(own, y[rows]), test, y_test)

    plain, counts = (
        error(1, is_numbered=False),
        {"2": 2, "5": 5, "1 to 5": rng.integers(1, 6, len(y))},
    )
    return {
        f"{label}{', numbered' * is_numbered}": error(count, is_numbered=is_numbered) / plain
        for label, count in counts.items()
        for is_numbered in (False, True)
    }


def _calendar_parts(X: pd.DataFrame) -> pd.DataFrame:
    names = ["year", "month", "day", "day_of_week", "day_of_year", "hour"]
    X = X.drop(columns="date").assign(**{name: getattr(X["date"].dt, name) for name in names})
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))


def on_later_dates(name: str, model: str, budget: float, seed: int) -> dict[str, float]:
    """Predict the rows of the last fifth, beside default LightGBM on the calendar's parts."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    X, y = DATED[name]()
    later, classes = (X["date"] > X["date"].quantile(0.8)).to_numpy(), y.dtype.kind == "i"
    parts = _calendar_parts(X)
    peer = (LGBMClassifier if classes else LGBMRegressor)(n_jobs=1, random_state=seed, verbose=-1)
    theirs = _error(peer.fit(parts[~later], y[~later]), parts[later], y[later])
    own = _error(_ours(model, classes, budget, seed).fit(X[~later], y[~later]), X[later], y[later])
    return {"error": own, "over LightGBM's": own / theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["copies", "dates"])
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--models", nargs="*", default=list(MODELS), choices=MODELS)
    parser.add_argument("--seeds", nargs="*", type=int, default=[0])
    parser.add_argument("--budget", type=float, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure, names = (
        (with_copies, REPEATED) if options.part == "copies" else (on_later_dates, DATED)
    )
    BudgetClassifier(6).fit(np.arange(200.0)[:, None], np.arange(200) % 2)  # to start the workers
    for model in options.models:
        for name in options.tables or names:
            for seed in options.seeds:
                found = measure(name, model, options.budget, seed)
                figures = "; ".join(f"{label}: {value:.4g}" for label, value in found.items())
                print(f"{model}, {name}, seed {seed}. {figures}", flush=True)


if __name__ == "__main__":
    main()
