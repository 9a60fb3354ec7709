"""A short account of a search, from its public results alone."""

from collections import Counter
from numbers import Real
from typing import Any

import numpy as np

from .trials import FINAL


def report(search: Any, n_rows: int, largest_side: int) -> str:
    """`n_rows` were given to `fit`, and `largest_side` is the most that a split trains on."""
    results, history = search.cv_results_, search.history_
    unit = "s" if search.cost is None else "cost units"
    best = getattr(search, "best_index_", None)
    lines = [] if best is None else [_winner(search, n_rows)]
    lines += [_time(search, history, unit), _candidates(results)]
    lines.append(f"More time: {_more_time(search, n_rows, largest_side)}")
    if best is not None:
        lines.append(f"More rows: {_more_rows(history, best)}")
        lines.append(f"A wider grid: {_wider_grid(results, best)}")
    return "\n".join(lines)


def _winner(search: Any, n_rows: int) -> str:
    text = f"Best: {search.best_params_}"
    if hasattr(search, "best_score_"):
        rows = search.cv_results_["n_samples"][search.best_index_]
        text += f", which scored {search.best_score_:.4g} when trained on {rows:,} rows"
    if hasattr(search, "best_n_samples_"):
        text += f". Its model has {search.best_n_samples_:,} of the {n_rows:,} rows"
    return f"{text}."


def _time(search: Any, history: dict[str, np.ndarray], unit: str) -> str:
    lost = np.isin(history["status"], ["failed", "timeout"])
    final = (history["split"] == FINAL) & ~lost
    groups = {"comparing": ~lost & ~final, "the final model": final, "failures and timeouts": lost}
    parts = [
        f"{history['cost'][fits].sum():.3g} on {name} ({_count(fits.sum(), 'fit')})"
        for name, fits in groups.items()
        if fits.any()
    ]
    if search.cost is None:
        ends = np.maximum.accumulate(history["start"] + history["cost"])
        busy = (ends - np.maximum(history["start"], np.append(0, ends[:-1]))).sum()
        parts.append(f"{search.budget_used_ - busy:.2g} on starting workers and planning")
    return f"Spent {search.budget_used_:.3g} {unit}: {', '.join(parts)}."


def _candidates(results: dict[str, Any]) -> str:
    counts = Counter(results["status"])
    reasons = {
        "scored": "scored",
        "skipped": "skipped, since the strategy expected more of others for the time",
        "failed": "failed",
        "timeout": "cut off before a first score",
    }
    parts = [f"{counts[status]:,} {reason}" for status, reason in reasons.items() if counts[status]]
    return f"Of {_count(len(results['params']), 'candidate')}: {'; '.join(parts)}."


def _more_time(search: Any, n_rows: int, largest_side: int) -> str:
    results, history = search.cv_results_, search.history_
    if getattr(search, "best_n_samples_", n_rows) < n_rows:
        return "likely to help, since the winner has not seen all the rows."
    scored = history["status"] == "scored"
    pairs = set(zip(history["candidate"][scored], history["split"][scored], strict=True))
    runs = Counter(candidate for candidate, _ in pairs)
    most = max(results["n_samples"].max(), largest_side)
    unfinished = sum(
        status != "failed" and (runs[row] < search.n_splits_ or results["n_samples"][row] < most)
        for row, status in enumerate(results["status"])
    )
    if unfinished:
        return f"may help, since {_count(unfinished, 'candidate')} did not run every split in full."
    return "will not help, since every candidate ran every split."


def _more_rows(history: dict[str, np.ndarray], best: int) -> str:
    own = (history["candidate"] == best) & (history["status"] == "scored")
    sizes, scores = history["n_samples"][own], history["score"][own]
    smaller = sizes <= sizes.max(initial=0) / 1.5
    if not smaller.any():
        return "unknown, since the winner was scored on one size of sample only."
    few, many = sizes[smaller].max(), sizes.max()
    before, after = (scores[sizes == n].mean() for n in (few, many))
    verdict = "likely to help" if after - before > 0.002 * abs(after) else "unlikely to help"
    return f"{verdict}: it scored {before:.4g} on {few:,} rows and {after:.4g} on {many:,}."


def _wider_grid(results: dict[str, Any], best: int) -> str:
    edges = []
    for name, value in results["params"][best].items():
        values = results[f"param_{name}"].compressed().tolist()
        numbers = {other for other in values if isinstance(other, Real)}
        if isinstance(value, Real) and len(numbers) > 2:
            # Among numbers, None stands for no limit.
            ends = {min(numbers): "least"}
            if all(other is not None for other in values):
                ends[max(numbers)] = "greatest"
            edges += [f"{name}={value:g} is the {ends[value]} value"] if value in ends else []
    if edges:
        return f"may help, since {' and '.join(edges)} in the grid."
    return "unlikely to help, since no parameter of the winner is at the edge of its range."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
