"""Default kernel boosting on real tables: `python -m benchmarks.kernel_tables [table ...]`.

The tables are the thirteen frames of `tables.py` and six numeric arrays. A fifth of the rows are
held out. An error is the log loss or the RMSE, and a time is of one fit and one prediction.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC, SVR

from sklearn_budget import EarlyStoppedKernelBoost, EarlyStoppedKernelBoostClassifier

from . import datasets, tables
from .method import machine, seconds, timed, within

LARGE = 40_000
SVM_LIMIT = 200  # seconds, after which it is stopped and that time is counted

ARRAYS: dict[str, Callable[[], tuple[np.ndarray, np.ndarray]]] = {
    "satellite": lambda: datasets.mlbench("Satellite", "classes"),
    "dna": lambda: datasets.mlbench("DNA", "Class"),
    "shuttle": lambda: datasets.mlbench("Shuttle", "Class"),
    "graded diamonds": datasets.diamonds,
    "speeds": datasets.flight_speeds,
    "fashion": datasets.fashion_mnist,
}


def split(name: str) -> list[Any]:
    if name in ARRAYS:
        return train_test_split(*ARRAYS[name](), test_size=0.2, random_state=0)
    return tables.TABLES[name].split(0)


def booster(labelled: bool, **settings: Any) -> Any:
    estimator = EarlyStoppedKernelBoostClassifier if labelled else EarlyStoppedKernelBoost
    return estimator(random_state=0, **settings)


def _strings(X: Any) -> list[str]:
    return list(X.select_dtypes(exclude=["number", "bool"])) if hasattr(X, "columns") else []


def _on_indicators(X: Any, *steps: Any) -> Any:
    """For a model that needs numbers with none missing."""
    if not hasattr(X, "columns"):
        return make_pipeline(*steps)
    levels = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=64, sparse_output=False
    )
    gaps = SimpleImputer(strategy="median", add_indicator=True)
    return make_pipeline(make_column_transformer((levels, _strings(X)), remainder=gaps), *steps)


def _trees(X: Any, labelled: bool) -> Any:
    """With native categories, of which it takes 255 at most."""
    trees = HistGradientBoostingClassifier if labelled else HistGradientBoostingRegressor
    if not (strings := _strings(X)):
        return trees(random_state=0)
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=250
    )
    return make_pipeline(
        make_column_transformer((codes, strings), remainder="passthrough"),
        trees(categorical_features=list(range(len(strings))), random_state=0),
    )


def _svm(X: Any, labelled: bool) -> Any:
    model = SVC() if labelled else TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    return _on_indicators(X, StandardScaler(), model)


MODELS: dict[str, Callable[[Any, bool], Any]] = {
    "ours": lambda X, labelled: booster(labelled),
    "trees": _trees,
    "svm": _svm,
}


def judge(model: Any, X: Any, y: np.ndarray) -> dict[str, float]:
    """The error, and for classes the share that is missed, from one prediction."""
    if y.dtype.kind == "f":
        return {"error": root_mean_squared_error(y, model.predict(X))}
    if not hasattr(model, "predict_proba"):
        return {"missed": np.mean(model.predict(X) != y)}
    chances = model.predict_proba(X)
    missed = np.mean(model.classes_[chances.argmax(axis=1)] != y)
    return {"error": log_loss(y, chances, labels=model.classes_), "missed": missed}


def _timed(model: Any, X: Any, X_test: Any, y: np.ndarray, y_test: np.ndarray) -> dict[str, float]:
    fitting = seconds(lambda: model.fit(X, y))
    predicting, figures = timed(lambda: judge(model, X_test, y_test))
    if hasattr(model, "tuning_time_"):
        figures |= {"rank": model.n_components_, "tuning": model.tuning_time_ / fitting}
    return figures | {"s": fitting + predicting}


def intervals(model: Any, X: Any, y: np.ndarray) -> dict[str, float]:
    """The share covered, and the errors of the rows with the narrower half over the others'."""
    low, high = model.predict_interval(X).T
    errors = np.abs(model.predict(X) - y)
    narrower, wider = np.array_split(errors[np.argsort(high - low)], 2)
    return {"covered": np.mean((low <= y) & (y <= high)), "narrow": narrower.mean() / wider.mean()}


def measure(data: list[Any], names: list[str]) -> dict[str, float]:
    X, X_test, y, y_test = data
    figures: dict[str, float] = {"rows": len(y) + len(y_test)}
    for name in names:
        model = MODELS[name](X, y.dtype.kind != "f")
        task = partial(_timed, model, *data)
        found = (within(SVM_LIMIT, task) or {"s": SVM_LIMIT}) if name == "svm" else task()
        if hasattr(model, "predict_interval"):
            found |= intervals(model, X_test, y_test)
        figures |= {f"{name} {key}": value for key, value in found.items()}
    return figures


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Our figures over each peer's. Errors leave out shuttle, where ours is next to nothing."""
    ratios = {}
    for column in table:
        peer, _, figure = column.partition(" ")
        if peer != "ours" and figure in ("error", "missed", "s"):
            ratio = (table[f"ours {figure}"] / table[column]).dropna()
            ratios[column] = ratio if figure == "s" else ratio.drop("shuttle", errors="ignore")
    if "trees error" in ratios:
        unseen = [name for name in tables.TABLES if name not in tables.DEVELOPMENT]
        ratios["trees error, not developed on"] = ratios["trees error"].filter(unseen)
    return pd.DataFrame({name: tables.summary(ratio) for name, ratio in ratios.items()}).T


def main() -> None:
    every = [*tables.TABLES, *ARRAYS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(every))
    parser.add_argument("--peers", nargs="*", default=list(MODELS)[1:])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    rows = {}
    for name in options.tables or every:
        data = split(name)
        raced = name in ARRAYS and len(data[2]) + len(data[3]) >= LARGE
        rows[name] = measure(data, ["ours", *(p for p in options.peers if raced or p != "svm")])
        print(name, *(f"{key} {value:.5g};" for key, value in rows[name].items()), flush=True)
    print(summary(pd.DataFrame(rows).T).to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
