"""Short searches of wide spaces, beside the untuned estimator: `python -m benchmarks.untuned`.

Each side has one thread. A budget is a multiple of the time of one untuned fit, or with
`--seconds` a fixed time. A search is timed from outside, with its worker already started.
"""

import argparse
import math
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import parallel_config
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from sklearn_budget import CoarseRandomSearchCV
from sklearn_budget.exceptions import BudgetTooSmallError

from .learners import LEARNERS
from .method import timed
from .tables import DEVELOPMENT, TABLES, summary

PLAIN_FITS = (1.5, 3, 10)
TARGET = 1.03  # the most that a search's error should be, over the untuned estimator's

# On the tables left out, one untuned fit takes a good part of ten seconds, or all of them.
CASES = {
    "lightgbm": list(TABLES),
    "xgboost": ["ames", "hotel_rates", "concrete", "mlc_churn", "lending_club", "CPS1988"],
    "forest": ["concrete", "mlc_churn", "credit_data", "hpc_data"],
    "svm": ["ames", "concrete", "mlc_churn"],
}


def runs(
    learner: str, name: str, seed: int, budgets: Sequence[float], in_seconds: bool
) -> Iterator[dict[str, Any]]:
    """A search that returns no model has an infinite ratio."""
    table = TABLES[name]
    estimator, space = LEARNERS[learner].make(table.classes)
    X, X_test, y, y_test = table.split(seed, LEARNERS[learner].prepare)
    plain_time, plain = timed(partial(clone(estimator).fit, X, y))
    plain_error = table.error(plain, X_test, y_test)
    for given in budgets:
        budget = given if in_seconds else given * plain_time
        search = CoarseRandomSearchCV(
            estimator, space, budget=budget, scoring=table.scoring, random_state=seed
        )
        seconds, has_model = timed(partial(_fit, search, X, y))
        yield {
            "learner": learner,
            "table": name,
            "seed": seed,
            "budget": f"{given:g} {'s' if in_seconds else 'fits'}",
            "plain seconds": plain_time,
            "test rows": len(y_test),
            "ratio": table.error(search, X_test, y_test) / plain_error if has_model else math.inf,
            "all rows": has_model and search.best_n_samples_ == len(y),
            "late": seconds > 1.05 * budget + 0.5,
        }


def _fit(search: CoarseRandomSearchCV, X: Any, y: Any) -> bool:
    try:
        search.fit(X, y)
    except BudgetTooSmallError:
        return False
    return True


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """For each budget: all runs, those on the tables not used in development, and each learner."""
    lines = {}
    for budget, own in rows.groupby("budget", sort=False):
        parts = {"all": own, "other tables": own[~own["table"].isin(DEVELOPMENT)]}
        for name, part in (parts | dict(list(own.groupby("learner", sort=False)))).items():
            counts = {"over target": (part["ratio"] > TARGET).sum(), "late": part["late"].sum()}
            lines[budget, name] = summary(part["ratio"]) | counts
            lines[budget, name]["all rows"] = part["all rows"].mean()
    return pd.DataFrame(lines).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", nargs="*", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--tables", nargs="+", choices=TABLES, help="in place of each learner's")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--fits", nargs="+", type=float, default=PLAIN_FITS)
    parser.add_argument("--seconds", nargs="+", type=float, help="in place of --fits")
    parser.add_argument("--output", type=Path, help="a CSV file, whose earlier runs count too")
    options = parser.parse_args()
    budgets, output = (options.seconds or options.fits, bool(options.seconds)), options.output
    rows = pd.read_csv(output).to_dict("records") if output and output.exists() else []
    warnings.simplefilter("ignore")
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        for learner in options.learners:
            estimator, _ = LEARNERS[learner].make(False)
            X, _, y, _ = TABLES["concrete"].split(0)
            # This starts the worker, and has both processes import the learner.
            CoarseRandomSearchCV(estimator, {}, cv=2).fit(X, y).best_estimator_.fit(X, y)
            for table in options.tables or CASES[learner]:
                for row in (r for s in options.seeds for r in runs(learner, table, s, *budgets)):
                    rows.append(row)
                    cells = (f"{v:.4g}" if isinstance(v, float) else v for v in row.values())
                    print(*cells, flush=True)
    results = pd.DataFrame(rows)
    if output:
        results.to_csv(output, index=False)
    worst = results.pivot_table("ratio", ["learner", "table"], "budget", "max", sort=False)
    print("The worst seed:", worst.round(3).to_string(), sep="\n")
    print(summarise(results).round(3).to_string())


if __name__ == "__main__":
    main()
