"""Record many candidates' scores and times, on which `benchmarks.replay_tables` plays searches.

Run as `python -m benchmarks.record`, which takes about half an hour of one core and rewrites
`benchmarks/recordings`. One fit of a booster or a forest is scored at several numbers of rounds,
and so records several candidates.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import ParameterSampler, check_cv
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from .learners import LEARNERS
from .method import timed
from .tables import TABLES

RECORDINGS = Path(__file__).parent / "recordings"
ROUNDS = {
    "lightgbm": [50, 70, 100, 150, 220, 330, 500, 750, 1100],
    "xgboost": [50, 70, 100, 150, 220, 330, 500, 750, 1100],
    "forest": [25, 50, 100, 200],
}
Stages = Iterator[tuple[dict[str, int], float, dict[str, Any]]]  # rounds, seconds, how to predict


def _stages(model: Any, X: Any, y: Any, rounds: dict[str, list[int]], cap: float) -> Stages:
    """Fit the model, and give each number of rounds that it reached within `cap` seconds."""
    if not rounds:
        yield {}, timed(partial(model.fit, X, y))[0], {}
        return
    ((name, counts),) = rounds.items()
    if "warm_start" in model.get_params():
        seconds = 0.0
        for count in counts:
            model.set_params(warm_start=True, **{name: count})
            seconds += timed(partial(model.fit, X, y))[0]
            yield {name: count}, seconds, {}
            if 2 * seconds > cap:
                return
        return
    began, stamps = time.perf_counter(), []

    def is_late() -> bool:
        stamps.append(time.perf_counter() - began)
        return stamps[-1] > cap

    first = _grow(model.set_params(**{name: counts[-1]}), X, y, is_late)
    for count in counts:
        if count <= len(stamps):
            yield {name: count}, stamps[count - 1], first(count)


def _grow(booster: Any, X: Any, y: Any, is_late: Callable[[], bool]) -> Callable[[int], Any]:
    """Boost until `is_late`. The result gives `predict`'s arguments for the first rounds only."""
    from lightgbm import EarlyStopException, LGBMModel
    from xgboost.callback import TrainingCallback

    def stop_lightgbm(progress: Any) -> None:
        if is_late():
            raise EarlyStopException(progress.iteration, [])

    class StopXGBoost(TrainingCallback):
        def after_iteration(self, *_: Any) -> bool:
            return is_late()

    if isinstance(booster, LGBMModel):
        booster.fit(X, y, callbacks=[stop_lightgbm])
        return lambda count: {"num_iteration": count}
    booster.set_params(callbacks=[StopXGBoost()]).fit(X, y)
    return lambda count: {"iteration_range": (0, count)}


def _error(model: Any, X: Any, y: Any, how: dict[str, Any]) -> float:
    if is_classifier(model):
        return log_loss(y, model.predict_proba(X, **how))
    return root_mean_squared_error(y, model.predict(X, **how))


def record(
    estimator: Any,
    settings: list[dict[str, Any]],
    rounds: dict[str, list[int]],
    data: list[Any],
    n_splits: int,
    cap: float,
) -> pd.DataFrame:
    """Fit each setting on thirds, ninths and so on of the first split, and on whole splits."""
    X, X_test, y, y_test = data
    splits = list(check_cv(5, y, classifier=is_classifier(estimator)).split(X, y))[:n_splits]
    side = len(splits[0][0])
    cells = [(0, side // 3**k) for k in (4, 3, 2, 1) if side // 3**k >= 60]
    cells += [(split, side) for split in range(n_splits)]
    rows = []
    for params in settings:
        for split, n_samples in cells:
            train, valid = splits[split]
            parts = [
                (_safe_indexing(X, train[:n_samples]), y[train[:n_samples]]),
                (_safe_indexing(X, valid), y[valid]),
            ]
            model, seconds = clone(estimator).set_params(**params), np.inf
            try:
                for stage, seconds, how in _stages(model, *parts[0], rounds, cap):
                    score_time, error = timed(partial(_error, model, *parts[1], how))
                    test = _error(model, X_test, y_test, how) if split < 2 else np.nan
                    cell = json.dumps(params | stage), split, n_samples, len(valid)
                    rows.append((*cell, seconds, score_time, error, test))
            except ValueError:  # too few rows of some class
                continue
            if not rounds and seconds > cap / 2:
                break
    names = ["params", "split", "n_samples", "n_test_samples", "fit_time", "score_time"]
    return pd.DataFrame(rows, columns=[*names, "error", "test_error"])


def _plain(value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) else value


def record_table(learner: str, table: str) -> pd.DataFrame:
    """The first setting is the untuned one, and half of the others keep some of its values."""
    estimator, space = LEARNERS[learner].make(TABLES[table].classes)
    rounds = {"n_estimators": ROUNDS[learner]} if space.pop("n_estimators", None) else {}
    own = {name: estimator.get_params()[name] for name in space}
    if learner == "xgboost":  # whose defaults are None until it is fitted
        own = {"learning_rate": 0.3, "max_depth": 6, "min_child_weight": 1.0, "subsample": 1.0}
    settings, rng = [own], np.random.default_rng(0)
    for k, draw in enumerate(ParameterSampler(space, 23 if rounds else 59, random_state=0)):
        kept = {name: own[name] for name in own if rounds and k % 2 and rng.random() < 0.5}
        settings.append({name: _plain(value) for name, value in (draw | kept).items()})
    data = TABLES[table].split(0, LEARNERS[learner].prepare)
    n_splits = 5 if len(data[2]) < 5000 else 3
    return record(estimator, settings, rounds, data, n_splits, cap=1.5 if rounds else 3.0)


CASES = {
    "lightgbm": ["ames", "concrete", "credit_data", "lending_club"],
    "xgboost": ["concrete"],
    "forest": ["concrete"],
    "svm": ["concrete", "credit_data"],
}


def _save(name: str) -> None:
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        seconds, rows = timed(partial(record_table, *name.split("-")))
    rows.to_csv(RECORDINGS / f"{name}.csv.gz", index=False, float_format="%.5g")
    print(f"{name}: {len(rows)} rows in {seconds:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [f"{learner}-{table}" for learner, tables in CASES.items() for table in tables]
    parser.add_argument("--cases", nargs="+", default=names, help="such as svm-ames")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    RECORDINGS.mkdir(exist_ok=True)
    Parallel(options.jobs)(map(delayed(_save), options.cases))


if __name__ == "__main__":
    main()
