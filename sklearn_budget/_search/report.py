"""A short account of a search, from its public results alone."""

import re
from collections import Counter
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from .._common.sklearn_private import legal_ranges
from .._engine.complexity import size_of
from .._engine.trials import FINAL
from .effects import importances, scores_by_parameter
from .messages import plain

# Where a legal range ends, other than at 0, for estimators that do not declare theirs.
_ENDS = {"subsample|colsample_.*|.*_fraction|.*depth|n_estimators": 1, "num_leaves": 2}


def report(search: Any, n_rows: int, largest_side: int, rounds_kept: int) -> str:
    """`n_rows` were given to `fit`, and `largest_side` is the most that a split trains on.

    `rounds_kept` is 0 unless the deadline cut the winner's rounds short.
    """
    more_time = _more_time(search, n_rows, largest_side)
    if rounds_kept:
        more_time = (
            f"More time: likely to help, since the winner stopped at {rounds_kept:,} rounds."
        )
    lines = [_time(search), _candidates(search), more_time]
    if hasattr(search, "best_index_"):
        lines = [_winner(search, n_rows), *lines, _more_rows(search), _wider_grid(search)]
    return "\n".join(lines + _what_mattered(search))


def _winner(search: Any, n_rows: int) -> str:
    text = f"Best: {plain(search.best_params_)}"
    if hasattr(search, "best_score_"):
        rows = search.cv_results_["n_samples"][search.best_index_]
        text += f", which scored {search.best_score_:.4g} when trained on {rows:,} rows"
        if "n_rounds" in search.cv_results_:
            text += f" for {search.cv_results_['n_rounds'][search.best_index_]:,} rounds"
    if hasattr(search, "best_n_samples_"):
        text += f". Its model has {search.best_n_samples_:,} of the {n_rows:,} rows"
    return f"{text}."


def _time(search: Any) -> str:
    start, cost, status, split = (search.history_[k] for k in ("start", "cost", "status", "split"))
    lost, final = np.isin(status, ["failed", "timeout", "abandoned"]), split == FINAL
    names = "comparing", "the final model", "failures and timeouts"
    groups = zip(names, (cost[~lost & ~final], cost[~lost & final], cost[lost]), strict=True)
    parts = [f"{c.sum():.3g} on {name} ({_count(len(c), 'fit')})" for name, c in groups if len(c)]
    if search.cost is None:
        ends = np.maximum.accumulate(start + cost)
        busy = (ends - np.maximum(start, np.append(0, ends[:-1]))).sum()
        parts.append(f"{search.budget_used_ - busy:.2g} on starting workers and planning")
    unit = "s" if search.cost is None else "cost units"
    text = f"Spent {search.budget_used_:.3g} {unit}: {', '.join(parts)}."
    saved = search.history_["saved"]
    if n := int(np.count_nonzero(saved)):
        text += f" Reusing earlier work saved about {saved.sum():.2g} s in {_count(n, 'fit')}."
    return text


def _candidates(search: Any) -> str:
    counts = Counter(search.cv_results_["status"])
    reasons = {
        "skipped": "skipped, since the strategy expected more of others for the time",
        "timeout": "cut off before a first score",
    }
    order = "scored", "skipped", "failed", "timeout"
    parts = [f"{counts[s]:,} {reasons.get(s, s)}" for s in order if counts[s]]
    return f"Of {_count(counts.total(), 'candidate')}: {'; '.join(parts)}."


def _what_mattered(search: Any) -> list[str]:
    columns, scores = scores_by_parameter(search)
    if len(columns) < 2:
        return []
    among = f"the {len(scores):,} candidates that were scored on the same rows"
    if not (shares := importances(columns, scores)):
        return [f"What mattered: unknown, since {among} show no clear pattern."]
    parts = [f"{name} ({share:.0%})" for name, share in shares.items() if share >= 0.05]
    return [f"What mattered among {among}: {', '.join(parts)}."]


def _more_time(search: Any, n_rows: int, largest_side: int) -> str:
    results, history = search.cv_results_, search.history_
    if getattr(search, "best_n_samples_", n_rows) < n_rows:
        return "More time: likely to help, since the winner has not seen all the rows."
    pairs = np.column_stack([history["candidate"], history["split"]])[history["status"] == "scored"]
    runs = np.bincount(np.unique(pairs, axis=0)[:, 0], minlength=len(results["params"]))
    sizes = results["n_samples"]
    short = (runs < search.n_splits_) | (sizes < max(sizes.max(), largest_side))
    if n := np.sum(short & (results["status"] != "failed")):
        which = _count(n, "candidate")
        return f"More time: may help, since {which} did not run every split in full."
    return "More time: will not help, since every candidate ran every split."


def _more_rows(search: Any) -> str:
    """Only scores on the same validation rows compare: splits differ, and a scorer may be a sum."""
    history, best = search.history_, search.best_index_
    own = (history["candidate"] == best) & (history["status"] == "scored")
    keys = "n_samples", "score", "split", "n_test_samples"
    fits = sorted(zip(*(history[key][own].tolist() for key in keys), strict=True))
    rows = getattr(search, "best_n_samples_", search.cv_results_["n_samples"][best])
    steps = {  # for each split, the last step of the winner's learning curve
        split: (many, few, after - before, abs(after), n_test)
        for many, after, split, n_test in fits
        for few, before, *validation in fits
        if n_test and validation == [split, n_test] and rows / 10 <= few <= many / 1.5
    }
    if not steps:
        return "More rows: unknown, since the winner has no comparable scores at two large sizes."
    many, few, _, scale, n_test = max(steps.values())
    gains = np.array([s[2] for s in steps.values() if np.allclose(s[:2], (many, few), rtol=0.1)])
    noise = 3 * gains.std(ddof=1) / len(gains) ** 0.5 if len(gains) > 2 else scale / n_test**0.5
    verdict = "unknown" if (gain := gains.mean()) > 0.01 * scale else "unlikely to help"
    verdict = "likely to help" if gain > max(noise, 0.002 * scale) else verdict
    change = f"the score changed by {gain:+.2g} ± {noise:.2g}"
    return f"More rows: {verdict}: from {few:,} to {many:,} rows {change}."


def _wider_grid(search: Any) -> str:
    edges = []
    for name, value in search.best_params_.items():
        sizes = _sizes(search, name) if isinstance(value, Real) else np.empty(0)
        size = size_of(name.rpartition("__")[2], value, declared=False)
        for word, sign in (("least", -1), ("greatest", 1)) if len(set(sizes)) > 2 else ():
            end = sign * max(sign * sizes)
            if np.mean(sign * sizes > sign * size) <= 0.05 and _can_pass(search, name, end):
                where = f"the {word} value" if end == size else f"near {end:g}, the {word} value"
                edges.append(f"{name}={value:g} is {where}")
    if edges:
        return f"A wider grid: may help, since {' and '.join(edges)} in the grid."
    return "A wider grid: unlikely to help, since no parameter is at an edge that can be moved."


def _sizes(search: Any, name: str) -> np.ndarray:
    """The numbers listed and the distributions' percentiles, with infinity for "no limit"."""
    given = search.param_grid if hasattr(search, "param_grid") else search.param_distributions
    params, listed, percentiles = search.best_params_, [], []
    kind = {key: value for key, value in params.items() if isinstance(value, str)}  # as a kernel
    for grid in [given] if hasattr(given, "keys") else given:
        same = grid.keys() == params.keys()
        same = same and all(hasattr(grid[k], "rvs") or v in grid[k] for k, v in kind.items())
        values: Any = grid[name] if same else []
        if hasattr(values, "ppf"):
            percentiles += [*values.support(), *values.ppf(np.arange(1, 100) / 100)]
        elif isinstance(values, range):
            listed += [*values[:: len(values) // 100 + 1], values[-1]]
        else:  # of a sampler that has no quantiles, only the draws are known
            listed += [*(search.cv_results_[f"param_{name}"] if hasattr(values, "rvs") else values)]
    numbers = {np.inf if v is None else v for v in listed if isinstance(v, Real | None)}
    return np.array([size_of(name.rpartition("__")[2], v, False) for v in [*numbers, *percentiles]])


def _can_pass(search: Any, name: str, end: float) -> bool:
    """Whether the parameter has legal values beyond this end of its range."""
    model = clone(search.estimator).set_params(**clone(params := search.best_params_, safe=False))
    path, _, last = name.rpartition("__")
    ranges = legal_ranges(model.get_params().get(path, model), last, params[name])
    ends = [limit for pair in ranges for limit in pair if limit is not None]
    ends = ends if ranges else [0, *(e for names, e in _ENDS.items() if re.fullmatch(names, last))]
    return bool(np.isfinite(end) and not np.isclose(end, ends, atol=0).any())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
