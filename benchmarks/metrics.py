"""The blend under the metric that is asked for: `python -m benchmarks.metrics`.

Run it under `taskset`, on one core. A fifth of each table is held out. The peer is LightGBM with
the same objective or constraints, and otherwise its defaults.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics
from sklearn.model_selection import TunedThresholdClassifierCV

from sklearn_budget import BudgetClassifier, BudgetRegressor

from . import tables
from .blend import as_categories

Row = dict[str, Any]

TABLES = {
    "check_times": tables.numbers("modeldata/check_times", "check_time", leaks="package|status"),
    "RandHIE": tables.numbers(
        "sampleSelection/RandHIE", "meddol", leaks="zper|.*dol|totadm|inpmis|.*vis|binexp"
    ),
    "ames": tables.numbers("modeldata/ames", "Sale_Price"),
    "concrete": tables.TABLES["concrete"],
    "CPS1988": tables.numbers("AER/CPS1988", "wage"),
    "diamonds": tables.numbers("ggplot2/diamonds", "price"),
    "hotel_rates": tables.TABLES["hotel_rates"],
    "NMES1988": tables.numbers("AER/NMES1988", "visits"),
    "rwm5yr": tables.numbers("COUNT/rwm5yr", "docvis", leaks="id"),
    "DoctorVisits": tables.numbers("AER/DoctorVisits", "visits"),
    "lead_time": tables.numbers("modeldata/hotel_rates", "lead_time"),
    "charity": tables.numbers("wooldridge/charity", "gift", leaks="respond"),
    "PSID": tables.numbers("Ecdat/PSID", "earnings", leaks="intnum|persnum"),
    "Caravan": tables.TABLES["Caravan"],
    "lending_club": tables.classes("modeldata/lending_club", "Class", lambda y: y == "bad"),
    "Default": tables.classes("ISLR/Default", "default"),
    "email": tables.classes("openintro/email", "spam"),
    "credit_data": tables.TABLES["credit_data"],
}
_AMOUNTS = ["check_times", "RandHIE", "ames", "concrete", "diamonds"]
# For each loss: its metric, the metric's settings, LightGBM's settings and the tables.
LOSSES: dict[str, tuple[Callable[..., float], Row, Row, list[str]]] = {
    "MAE": (metrics.mean_absolute_error, {}, {"objective": "l1"}, _AMOUNTS),
    "MAPE": (
        *(metrics.mean_absolute_percentage_error, {}, {"objective": "mape"}),
        ["check_times", "CPS1988", "ames", "diamonds"],
    ),
    **{
        f"pinball {level}": (
            *(metrics.mean_pinball_loss, {"alpha": level}),
            *({"objective": "quantile", "alpha": level}, _AMOUNTS),
        )
        for level in (0.1, 0.9)
    },
    "Poisson": (
        *(metrics.mean_poisson_deviance, {}, {"objective": "poisson"}),
        ["NMES1988", "rwm5yr", "DoctorVisits", "lead_time"],
    ),
    "Tweedie": (
        *(metrics.mean_tweedie_deviance, {"power": 1.5}, {"objective": "tweedie"}),
        ["RandHIE", "charity", "PSID", "lead_time"],
    ),
}
RARE = ["Caravan", "lending_club", "Default", "email"]
MONOTONE = {
    "diamonds": {"carat": 1, "x": 1, "y": 1, "z": 1},
    "ames": {"Gr_Liv_Area": 1, "Lot_Area": 1, "Year_Built": 1, "Garage_Area": 1},
    "concrete": {"cement": 1, "age": 1, "water": -1},
    "credit_data": {"Income": 1, "Assets": 1, "Amount": -1, "Seniority": 1},
}


def _peer(kind: Any, **settings: Any) -> Any:
    return kind(n_jobs=1, random_state=0, verbose=-1, **settings)


def losses(budget: float, seed: int, wanted: Callable[[str], bool]) -> Iterator[Row]:
    for loss, (metric, settings, own, names) in LOSSES.items():
        scorer = metrics.make_scorer(metric, greater_is_better=False, **settings)
        for name in filter(lambda name, loss=loss: wanted(f"{loss} {name}"), names):
            X, X_test, y, y_test = TABLES[name].split(seed)
            model = BudgetRegressor(budget, scoring=scorer, random_state=seed).fit(X, y)
            ours = -scorer(model, X_test, y_test)
            X, X_test, *_ = TABLES[name].split(seed, as_categories)
            peer = -scorer(_peer(LGBMRegressor, **own).fit(X, y), X_test, y_test)
            yield {"row": loss, "table": name, "ours": ours, "peer": peer, "ratio": ours / peer}


def decisions(budget: float, seed: int, wanted: Callable[[str], bool]) -> Iterator[Row]:
    for scoring in ("f1", "balanced_accuracy", "matthews_corrcoef"):
        scorer = metrics.get_scorer(scoring)
        for name in (name for name in RARE if wanted(f"{scoring} {name}")):
            X, X_test, y, y_test = TABLES[name].split(seed)
            model = BudgetClassifier(budget, scoring=scoring, random_state=seed).fit(X, y)
            ours = scorer(model, X_test, y_test)
            X, X_test, *_ = TABLES[name].split(seed, as_categories)
            tuned = TunedThresholdClassifierCV(_peer(LGBMClassifier), scoring=scoring).fit(X, y)
            peer = scorer(tuned, X_test, y_test)
            yield {"row": scoring, "table": name, "ours": ours, "peer": peer, "lead": ours - peer}


def intervals(budget: float, seed: int, wanted: Callable[[str], bool]) -> Iterator[Row]:
    """The narrowest and the widest third of the rows show whether the width follows the noise."""
    for name in filter(wanted, ["check_times", "RandHIE", "ames", "diamonds", "hotel_rates"]):
        X, X_test, y, y_test = TABLES[name].split(seed)
        model = BudgetRegressor(budget, random_state=seed).fit(X, y)
        errors = np.abs(y_test - model.predict(X_test))
        for coverage in (0.8, 0.95):
            low, high = model.predict_interval(X_test, coverage).T
            is_in, (narrow, _, wide) = (
                (low <= y_test) & (y_test <= high),
                np.array_split(np.argsort(high - low), 3),
            )
            yield {
                "row": f"{coverage:.0%}",
                "table": name,
                "covered": is_in.mean(),
                "of narrow": is_in[narrow].mean(),
                "of wide": is_in[wide].mean(),
                "widths": (high - low)[wide].mean() / (high - low)[narrow].mean(),
                "errors": errors[wide].mean() / errors[narrow].mean(),
            }


def monotone(budget: float, seed: int, wanted: Callable[[str], bool]) -> Iterator[Row]:
    """Each constrained column of each held-out row is raised by a random amount."""
    for name in filter(wanted, MONOTONE):
        table, signs, rng = TABLES[name], MONOTONE[name], np.random.default_rng(seed)
        X, X_test, y, y_test = table.split(seed)
        kind = BudgetClassifier if table.classes else BudgetRegressor
        model = kind(budget, monotonic_cst=signs, random_state=seed).fit(X, y)
        predict = partial(_last_column, model.predict_proba if table.classes else model.predict)
        n_wrong = 0
        for column, sign in signs.items():
            raised = X_test[column] + X[column].std() * rng.exponential(0.2, len(X_test))
            rises = predict(X_test.assign(**{column: raised})) - predict(X_test)
            n_wrong += np.count_nonzero(sign * rises < 0)
        ours = table.error(model, X_test, y_test)
        X, X_test, *_ = table.split(seed, as_categories)
        listed = [signs.get(column, 0) for column in X]
        peer = _peer(
            LGBMClassifier if table.classes else LGBMRegressor, monotone_constraints=listed
        )
        error = table.error(peer.fit(X, y), X_test, y_test)
        found = {"ours": ours, "peer": error, "ratio": ours / error, "violations": n_wrong}
        yield {"row": "monotone", "table": name} | found


def _last_column(predict: Callable[[Any], Any], X: pd.DataFrame) -> np.ndarray:
    return predict(X).reshape(len(X), -1)[:, -1]


PARTS = {part.__name__: part for part in (losses, decisions, intervals, monotone)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=list(PARTS), choices=PARTS)
    parser.add_argument("--only", nargs="*", default=[""], help="words in a row's name or table")
    parser.add_argument("--budget", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    BudgetRegressor(6).fit(np.arange(200.0)[:, None], np.arange(200) % 7)  # to warm its workers
    for part in options.parts:
        rows = []
        for row in PARTS[part](
            options.budget, options.seed, lambda name: any(word in name for word in options.only)
        ):
            print(*(f"{v:.4g}" if isinstance(v, float) else v for v in row.values()), flush=True)
            rows.append(row)
        print((found := pd.DataFrame(rows)).to_string(float_format="%.4g", index=False))
        if "ratio" in found:
            summaries = {row: tables.summary(own) for row, own in found.groupby("row")["ratio"]}
            summaries["all"] = tables.summary(found["ratio"])
            print(pd.DataFrame(summaries).T.to_string(float_format="%.3f"))
        if "lead" in found:
            print(found.groupby("row")["lead"].agg(["mean", "min"]).to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
