"""Thirteen real tables, as frames with their strings and gaps, for benchmarks of whole models.

Ideas are tried on the `DEVELOPMENT` tables only, and the others are reported apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split

from . import datasets

Columns = tuple[pd.DataFrame, np.ndarray]

# These columns of the loans are computed from the interest rate, or recorded after it was set.
_LOAN_LEAKS = "installment|grade|sub_grade|balance|loan_status|paid_.*"


@dataclass(frozen=True)
class Table:
    load: Callable[[], Columns]
    classes: bool  # whether the target is a class, judged by log loss, or a number, by RMSE

    @property
    def scoring(self) -> str:
        return "neg_log_loss" if self.classes else "neg_root_mean_squared_error"

    def split(self, seed: int, prepare: Callable[[pd.DataFrame], Any] = lambda X: X) -> list[Any]:
        """X_train, X_test, y_train and y_test, with a fifth of the rows held out."""
        X, y = self.load()
        strata = y if self.classes else None
        return train_test_split(prepare(X), y, test_size=0.2, stratify=strata, random_state=seed)

    def error(self, model: Any, X: Any, y: np.ndarray) -> float:
        return -get_scorer(self.scoring)(model, X, y)


def _columns(source: str, target: str, transform: Callable[[Any], Any], leaks: str) -> Columns:
    table = datasets.r_table(*source.split("/"))
    unwanted = table.columns[table.columns.str.fullmatch(f"rownames|{target}|{leaks}")]
    return table.drop(columns=unwanted), np.asarray(transform(table[target]))


def numbers(source: str, target: str, transform: Any = np.float64, leaks: str = "") -> Table:
    return Table(partial(_columns, source, target, transform, leaks), classes=False)


def classes(
    source: str, target: str, transform: Any = lambda y: y.factorize(sort=True)[0]
) -> Table:
    return Table(partial(_columns, source, target, transform, ""), classes=True)


def _letter() -> Columns:
    X, y = datasets.mlbench("LetterRecognition", "lettr")
    return pd.DataFrame(X).add_prefix("x"), y


TABLES = {
    "ames": numbers("modeldata/ames", "Sale_Price", np.log),
    "hotel_rates": numbers("modeldata/hotel_rates", "avg_price_per_room"),
    "concrete": numbers("modeldata/concrete", "compressive_strength"),
    "mlc_churn": classes("modeldata/mlc_churn", "churn"),
    "credit_data": classes("modeldata/credit_data", "Status"),
    "hpc_data": classes("modeldata/hpc_data", "class"),
    "lending_club": classes("modeldata/lending_club", "Class"),
    "loans": numbers("openintro/loans_full_schema", "interest_rate", leaks=_LOAN_LEAKS),
    "CPS1988": numbers("AER/CPS1988", "wage", np.log),
    "Caravan": classes("ISLR/Caravan", "Purchase"),
    "diamonds": numbers("ggplot2/diamonds", "price", np.log),
    "flights": Table(datasets.flights, classes=True),
    "letter": Table(_letter, classes=True),
}
DEVELOPMENT = list(TABLES)[::2]


def summary(ratios: pd.Series) -> dict[str, float]:
    """Of ratios of errors. One table can carry a mean, so the median and the worst go with it."""
    return {
        "runs": len(ratios),
        "geometric mean": float(np.exp(np.log(ratios).mean())),
        "median": ratios.median(),
        "worst": ratios.max(),
        "wins": int((ratios < 1).sum()),
    }
