"""Kernel boosting under a budget: `python -m benchmarks.kernel_budget [table ...]`."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn_budget.exceptions import BudgetTooSmallError

from .kernel_scale import surface
from .kernel_tables import booster, judge, split
from .method import machine, seconds

BUDGETS = (2, 10, 60)


def _surface(n_rows: int, labelled: bool) -> list[Any]:
    X, y = surface(n_rows + 10_000)
    y = 1 * (y > y.mean()) if labelled else y
    return [X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]]


TABLES: dict[str, Callable[[], list[Any]]] = {
    **{name: partial(split, name) for name in ("satellite", "hotel_rates", "letter", "flights")},
    "surface": partial(_surface, 1_000_000, False),
    "surface, classes": partial(_surface, 1_000_000, True),
}


def under(budget: float, X: Any, X_test: Any, y: Any, y_test: Any) -> dict[str, float]:
    """The fit's time over the budget, what it used, and its error."""
    model = booster(y.dtype.kind != "f", budget=budget)
    share = seconds(lambda: model.fit(X, y)) / budget
    used = {"rows": model.n_samples_fit_, "rank": model.n_components_}
    return {"time": share, **used, "error": judge(model, X_test, y_test)["error"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    names = parser.parse_args().tables or TABLES
    warnings.simplefilter("ignore")
    print(machine())
    for name in names:
        data = TABLES[name]()
        for budget in BUDGETS:
            try:
                found = " ".join(
                    f"{key} {value:.6g};" for key, value in under(budget, *data).items()
                )
            except BudgetTooSmallError as error:
                found = str(error)
            print(name, budget, found, flush=True)


if __name__ == "__main__":
    main()
