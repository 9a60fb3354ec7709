"""Model flight delays within a budget: first from CSV text, then by tuning a pipeline."""

import argparse
import io
import time
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_budget import BudgetClassifier, CoarseGridSearchCV, NewtonSketchLogistic

GRID = {
    "model__C": np.logspace(-3, 2, 11).round(4).tolist(),
    "columns__onehotencoder__min_frequency": [1, 5, 20, 100, 500],
}


def pipeline() -> Pipeline:
    levels = ["carrier", "flight", "tailnum", "origin", "dest", "date", "hour", "weekday"]
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="infrequent_if_exist"), levels),
        (StandardScaler(), ["sched_dep_time", "sched_arr_time", "distance"]),
    )
    return Pipeline([("columns", columns), ("model", NewtonSketchLogistic())])


def _tested(model: Any, X: pd.DataFrame, y: np.ndarray) -> str:
    late = model.predict_proba(X)[:, 1]
    return f"log loss {log_loss(y, late):.4f}, AUC {roc_auc_score(y, late):.4f}"


def as_text(X: pd.DataFrame) -> pd.DataFrame:
    """The flights as a spreadsheet would export them, read back with every column as strings."""
    dates = pd.Timestamp("2012-12-31") + pd.to_timedelta(X["date"], "D")  # from the day of the year
    written = X.assign(
        date=dates.dt.strftime("%d/%m/%Y"), distance=X["distance"].map("{:,} mi".format)
    )
    return pd.read_csv(io.StringIO(written.to_csv(index=False)), dtype=str).set_axis(X.index)


def choose(X: pd.DataFrame, y: np.ndarray, budget: float) -> None:
    text = as_text(X)
    X_train, X_test, y_train, y_test = train_test_split(text, y, test_size=0.2, random_state=0)
    print(f"Every column is text:\n{X_train.head(3).to_string(index=False)}\n")
    print(
        f"BudgetClassifier(budget={budget:g}).fit(frame, y), on {len(X_train):,} rows...",
        flush=True,
    )
    model = BudgetClassifier(budget, random_state=0, verbose=1).fit(X_train, y_train)
    print(f"\n{model.report()}\n")
    print(f"Blend:            {_tested(model, X_test, y_test)} on {len(X_test):,} other flights")
    coded = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    trees = LGBMClassifier(verbose=-1).fit(coded.loc[X_train.index], y_train)
    print(f"Default LightGBM: {_tested(trees, coded.loc[X_test.index], y_test)} on typed columns")


def tune(X: pd.DataFrame, y: np.ndarray, budget: float) -> None:
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    print(f"Fitting an untuned pipeline on {len(X_train):,} rows...", flush=True)
    untuned = clone(pipeline()).fit(X_train, y_train)

    print(f"Searching {len(ParameterGrid(GRID))} candidates for {budget:g} s...", flush=True)
    search = CoarseGridSearchCV(
        pipeline(), GRID, budget=budget, scoring="neg_log_loss", random_state=0, verbose=1
    )
    began = time.perf_counter()
    search.fit(X_train, y_train)
    elapsed = time.perf_counter() - began

    model = search.best_estimator_["model"]
    print(f"\nChosen:   {search.best_params_}")
    print(
        f"          {model.n_features_in_:,} columns and {search.best_n_samples_:,} rows, "
        f"solved by {model.solver_}"
    )
    print(f"Time:     {elapsed:.1f} s of {budget:g} s, for {len(search.history_['cost'])} fits")
    print(f"Tuned:    {_tested(search, X_test, y_test)} on {len(X_test):,} other flights")
    print(f"Untuned:  {_tested(untuned, X_test, y_test)}")


if __name__ == "__main__":
    from .datasets import flights

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=20.0, help="seconds for the blend")
    parser.add_argument("--search-budget", type=float, default=45.0, help="seconds for the search")
    options, (X, y) = parser.parse_args(), flights()
    print(f"{len(X):,} flights from New York: will each arrive over 15 minutes late?\n")
    choose(X, y, options.budget)
    print("\nTo tune a model of your own, use the search.")
    tune(X, y, options.search_budget)
