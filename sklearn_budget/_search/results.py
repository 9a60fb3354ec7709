"""`cv_results_` and `history_`, from the history."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._engine.axis import ABSENT, Axis
from .._engine.space import Space
from .preparation import Setup
from .trials import SearchHistory, SearchTrial


def result_rows(space: Space, history: SearchHistory) -> dict[int, int]:
    """The row of `cv_results_` for each tried candidate. Proposals follow the listed ones."""
    added = itertools.count(space.n_listed)
    return {c: c if c < space.n_listed else next(added) for c in history.summaries}


def history_columns(setup: Setup, history: SearchHistory) -> dict[str, np.ndarray]:
    trials, rows = sorted(history, key=lambda trial: trial.start), result_rows(setup.space, history)
    columns = {"candidate": np.array([rows[trial.candidate] for trial in trials], dtype=int)}
    for name in ("n_samples", "n_test_samples", "split", "start", "cost"):
        columns[name] = np.array([getattr(trial, name) for trial in trials])
    if setup.rounds is not None:
        columns["n_rounds"] = np.array(list(map(setup.rounds.kept, trials)), dtype=int)
    return columns | {
        "saved": np.array([trial.outcome.saved for trial in trials]),
        "score": np.array([trial.outcome.score for trial in trials]),
        "status": np.array([trial.outcome.status for trial in trials], dtype=object),
    }


def metric_names(trials: Iterable[SearchTrial]) -> list[str]:
    return next((list(t.outcome.test_scores) for t in trials if t.outcome.test_scores), ["score"])


def cv_results(setup: Setup, history: SearchHistory, ranking: Sequence[int]) -> dict[str, Any]:
    """A row for each candidate, with its scores on the most rows that it was given."""
    space, job, n_splits = setup.space, setup.job, len(setup.samples.splits)
    summaries, row_of = history.summaries, result_rows(space, history)
    candidates = [*range(space.n_listed), *(c for c in row_of if c >= space.n_listed)]
    count = len(candidates)
    tried = [c for c, summary in summaries.items() if summary.top]
    trials = [(row, t) for row, c in enumerate(tried) for t in summaries[c].top.values()]
    cells = [row for row, _ in trials], [trial.split for _, trial in trials]
    ran = np.zeros((len(tried), n_splits), dtype=bool)
    ran[cells] = True
    results: dict[str, Any] = {}

    def spread(values: np.ndarray) -> np.ndarray:
        column = np.full(count, np.nan)
        column[[row_of[c] for c in tried]] = values
        return column

    def store(name: str, values: list[float], *, by_split: bool) -> None:
        table = np.full(ran.shape, np.nan)
        table[cells] = values
        if by_split:
            results.update({f"split{k}_{name}": spread(table[:, k]) for k in range(n_splits)})
        with np.errstate(invalid="ignore"):
            results[f"mean_{name}"] = spread(table.mean(axis=1, where=ran))
            results[f"std_{name}"] = spread(table.std(axis=1, where=ran))

    outcomes = [trial.outcome for _, trial in trials]
    store("fit_time", [outcome.fit_time for outcome in outcomes], by_split=False)
    store("score_time", [outcome.score_time for outcome in outcomes], by_split=False)
    results |= {f"param_{axis.name}": _masked(axis)[candidates] for axis in space.axes}
    results["params"] = [space.params[candidate] for candidate in candidates]
    metrics = metric_names(history)
    for metric in metrics:
        scores = [outcome.test_scores.get(metric, job.error_score) for outcome in outcomes]
        store(f"test_{metric}", scores, by_split=True)
        order = ranking
        if metric != (job.metric if job.metric in metrics else metrics[0]):
            means = results[f"mean_test_{metric}"]
            order = _by_rows(history, {c: means[row] for c, row in row_of.items()})
        ranks = np.full(count, len(order) + 1, dtype=np.int32)
        ranks[[row_of[c] for c in order]] = np.arange(1, len(order) + 1)
        results[f"rank_test_{metric}"] = ranks
        if setup.train_scores:
            scores = [outcome.train_scores.get(metric, job.error_score) for outcome in outcomes]
            store(f"train_{metric}", scores, by_split=True)
    results["n_samples"] = np.zeros(count, dtype=int)
    results["status"] = np.full(count, "skipped", dtype=object)
    for candidate, summary in summaries.items():
        results["n_samples"][row_of[candidate]] = summary.n_samples
        results["status"][row_of[candidate]] = summary.status
    if setup.rounds is not None:
        kept = [min(map(setup.rounds.kept, summaries[c].top.values())) for c in tried]
        results["n_rounds"] = np.nan_to_num(spread(np.array(kept))).astype(int)
    return results


def select_rows(results: Mapping[str, Any], rows: list[int]) -> dict[str, Any]:
    return {
        name: [column[row] for row in rows] if isinstance(column, list) else column[rows]
        for name, column in results.items()
    }


def _by_rows(history: SearchHistory, means: dict[int, float]) -> list[int]:
    """Scores on different rows do not compare, so those on more rows and splits come first."""
    return sorted(
        (c for c in history.summaries if not np.isnan(means[c])),
        key=lambda c: (-history[c].n_samples, -len(history[c].top), -means[c], c),
    )


def _masked(axis: Axis) -> np.ma.MaskedArray:
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in axis.values)
    values = np.array(axis.values) if numeric else np.fromiter(axis.values, dtype=object)
    return np.ma.MaskedArray(values[axis.codes], mask=axis.codes == ABSENT)
