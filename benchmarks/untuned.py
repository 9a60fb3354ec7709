"""Short searches of wide spaces, beside the untuned estimator: `python -m benchmarks.untuned`.

Each side has one thread. A search is timed from outside, with its worker already started.
"""

import argparse
import itertools
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import parallel_config
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from sklearn_budget import CoarseRandomSearchCV

from .learners import LEARNERS
from .method import timed
from .tables import DEVELOPMENT, TABLES, summary

PLAIN_FITS = 10  # a budget of fewer untuned fits promises nothing, and is reported apart
LARGE = 1000  # test rows, below which a difference of 1% is within the noise


def runs(learner: str, name: str, seeds: int, budget: float) -> Iterator[dict[str, Any]]:
    table = TABLES[name]
    estimator, space = LEARNERS[learner].make(table.classes)
    for seed in range(seeds):
        X, X_test, y, y_test = table.split(seed, LEARNERS[learner].prepare)
        plain_time, plain = timed(partial(clone(estimator).fit, X, y))
        search = CoarseRandomSearchCV(
            estimator, space, budget=budget, scoring=table.scoring, random_state=seed
        )
        seconds = timed(partial(search.fit, X, y))[0]
        yield {
            "learner": learner,
            "table": name,
            "seed": seed,
            "plain fits": budget / plain_time,
            "test rows": len(y_test),
            "ratio": table.error(search, X_test, y_test) / table.error(plain, X_test, y_test),
            "all rows": search.best_n_samples_ == len(y),
            "fits": len(search.history_["n_samples"]),
            "seconds": seconds,
        }


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    ample, lightgbm = rows["plain fits"] >= PLAIN_FITS, rows["learner"] == "lightgbm"
    seen = rows["table"].isin(DEVELOPMENT)
    groups = {
        "ten fits or more": ample,
        "- development tables": ample & seen,
        "- other tables": ample & ~seen,
        "- large tables": ample & (rows["test rows"] >= LARGE),
        **{f"- {name}": ample & (rows["learner"] == name) for name in LEARNERS},
        "fewer fits": ~ample,
        "lightgbm, every table": lightgbm,
    }
    parts = {name: rows[chosen] for name, chosen in groups.items() if chosen.any()}
    return pd.DataFrame(
        {
            name: summary(part["ratio"])
            | {"over 1.01": (part["ratio"] > 1.01).sum(), "all rows": part["all rows"].mean()}
            | {"longest": part["seconds"].max()}
            for name, part in parts.items()
        }
    ).T


# On the tables left out, one untuned fit takes a good part of ten seconds, or all of them.
CASES = {
    "lightgbm": list(TABLES),
    "xgboost": ["ames", "hotel_rates", "concrete", "mlc_churn", "lending_club", "CPS1988"],
    "forest": ["concrete", "mlc_churn", "credit_data", "hpc_data"],
    "svm": ["ames", "concrete", "mlc_churn"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--tables", nargs="+", choices=TABLES, help="in place of each learner's")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--output", type=Path, help="a CSV file for every run")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        for learner in options.learners:
            list(runs(learner, "concrete", seeds=1, budget=10))  # which starts the worker
            each = (
                runs(learner, table, options.seeds, options.budget)
                for table in options.tables or CASES[learner]
            )
            for row in itertools.chain.from_iterable(each):
                rows.append(row)
                print(
                    *(f"{v:.4g}" if isinstance(v, float) else v for v in row.values()), flush=True
                )
    table = pd.DataFrame(rows)
    if options.output:
        table.to_csv(options.output, index=False)
    print(table.pivot_table("ratio", "table", "learner").round(3).to_string())
    print(summarise(table).round(3).to_string())


if __name__ == "__main__":
    main()
