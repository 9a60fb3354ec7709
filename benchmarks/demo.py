"""Tune a flight-delay model within a budget, and compare it with the untuned one."""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_budget import CoarseGridSearchCV, NewtonSketchLogistic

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


def demonstrate(X: pd.DataFrame, y: np.ndarray, budget: float) -> None:
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)

    def tested(model: Pipeline) -> str:
        late = model.predict_proba(X_test)[:, 1]
        return f"log loss {log_loss(y_test, late):.4f}, AUC {roc_auc_score(y_test, late):.4f}"

    print(f"{len(X):,} flights from New York: will each arrive over 15 minutes late?")
    print(f"Fitting the untuned pipeline on {len(X_train):,} of them...", flush=True)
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
    print(f"Tuned:    {tested(search)} on {len(X_test):,} other flights")
    print(f"Untuned:  {tested(untuned)}")


if __name__ == "__main__":
    from .datasets import flights

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=45.0, help="seconds")
    demonstrate(*flights(), parser.parse_args().budget)
