"""`cv_results_` and `history_`, from the ledger."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .candidates import ABSENT, Axis, Candidates
from .ledger import Ledger, Record


def history(ledger: Ledger) -> dict[str, np.ndarray]:
    records = sorted(ledger, key=lambda record: record.start)
    columns = {
        name: np.array([getattr(record.fit, name) for record in records], dtype=int)
        for name in ("candidate", "n_samples", "n_test_samples", "split")
    }
    return columns | {
        "start": np.array([record.start for record in records]),
        "cost": np.array([record.cost for record in records]),
        "score": np.array([record.outcome.score for record in records]),
        "status": np.array([record.outcome.status for record in records], dtype=object),
    }


def metric_names(records: Iterable[Record]) -> list[str]:
    return next((list(r.outcome.test_scores) for r in records if r.outcome.test_scores), ["score"])


def cv_results(
    candidates: Candidates,
    ledger: Ledger,
    preference: Sequence[int],
    *,
    n_splits: int,
    steering: str | None,
    error_score: float,
    train_scores: bool,
) -> dict[str, Any]:
    """A row for each candidate, with its scores on the most rows that it was given."""
    count, standings = len(candidates), ledger.standings
    tried = np.array([c for c, standing in standings.items() if standing.top], dtype=int)
    records = [(row, r) for row, c in enumerate(tried.tolist()) for r in standings[c].top.values()]
    cells = [row for row, _ in records], [record.fit.split for _, record in records]
    ran = np.zeros((len(tried), n_splits), dtype=bool)
    ran[cells] = True
    results: dict[str, Any] = {}

    def spread(values: np.ndarray) -> np.ndarray:
        column = np.full(count, np.nan)
        column[tried] = values
        return column

    def store(name: str, values: list[float], *, by_split: bool) -> None:
        table = np.full(ran.shape, np.nan)
        table[cells] = values
        if by_split:
            results.update({f"split{k}_{name}": spread(table[:, k]) for k in range(n_splits)})
        with np.errstate(invalid="ignore"):
            results[f"mean_{name}"] = spread(table.mean(axis=1, where=ran))
            results[f"std_{name}"] = spread(table.std(axis=1, where=ran))

    outcomes = [record.outcome for _, record in records]
    store("fit_time", [outcome.fit_time for outcome in outcomes], by_split=False)
    store("score_time", [outcome.score_time for outcome in outcomes], by_split=False)
    results |= {f"param_{axis.name}": _masked(axis) for axis in candidates.axes}
    results["params"] = candidates.params
    metrics = metric_names(ledger)
    for metric in metrics:
        scores = [outcome.test_scores.get(metric, error_score) for outcome in outcomes]
        store(f"test_{metric}", scores, by_split=True)
        steers = metric == (steering if steering in metrics else metrics[0])
        order = preference if steers else _by_rows(ledger, results[f"mean_test_{metric}"])
        ranks = np.full(count, len(order) + 1, dtype=np.int32)
        ranks[list(order)] = np.arange(1, len(order) + 1)
        results[f"rank_test_{metric}"] = ranks
        if train_scores:
            scores = [outcome.train_scores.get(metric, error_score) for outcome in outcomes]
            store(f"train_{metric}", scores, by_split=True)
    results["n_samples"] = np.zeros(count, dtype=int)
    results["status"] = np.full(count, "skipped", dtype=object)
    for candidate, standing in standings.items():
        results["n_samples"][candidate] = standing.n_samples
        results["status"][candidate] = standing.status
    return results


def select_rows(results: Mapping[str, Any], rows: list[int]) -> dict[str, Any]:
    return {
        name: [column[row] for row in rows] if isinstance(column, list) else column[rows]
        for name, column in results.items()
    }


def _by_rows(ledger: Ledger, means: np.ndarray) -> list[int]:
    """Scores on different rows do not compare, so those on more rows and splits come first."""
    return sorted(
        (c for c in ledger.standings if not np.isnan(means[c])),
        key=lambda c: (-ledger.standings[c].n_samples, -len(ledger.standings[c].top), -means[c], c),
    )


def _masked(axis: Axis) -> np.ma.MaskedArray:
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in axis.values)
    values = np.array(axis.values) if numeric else np.fromiter(axis.values, dtype=object)
    return np.ma.MaskedArray(values[axis.codes], mask=axis.codes == ABSENT)
