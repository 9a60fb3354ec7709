"""The splits on which every candidate is cross-fitted."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from .._common.checks import check_integer
from .._design import Array
from .._engine.splits import Splits

_FOLDS = 8
ONE_SPLIT_ROWS, MOST_HELD_OUT = 200_000, 100_000


def is_dealt(cv: Any) -> bool:
    """Whether the folds are ours to make, and depend on the seed."""
    return cv is None or isinstance(cv, Integral)


def users_splits(cv: Any, X: Any, y: Array, groups: Any, *, is_classification: bool) -> Splits:
    splits = Splits(len(y), check_cv(cv, y, classifier=is_classification).split(X, y, groups))
    if not (splits and all(splits.train_sizes) and all(splits.test_sizes)):
        raise ValueError(f"Every split of cv needs rows on both of its sides; got {cv!r}.")
    return splits


def latest_split(n_rows: int, most_held_out: int) -> Splits:
    is_held = np.arange(n_rows) >= n_rows - min(-(-n_rows // _FOLDS), most_held_out)
    return Splits(n_rows, [(~is_held, is_held)])


def dealt_splits(
    cv: int | None,
    y: Array,
    groups: Array | None,
    same_x: Array | None,
    seed: int,
    *,
    is_classification: bool,
    is_sample: bool = False,
    most_held_out: int = MOST_HELD_OUT,
    puts_rare_first: bool = True,
) -> Splits:
    """Shuffled folds that keep groups together, or else classes even. A large table gets one,
    as does the sample of a source.

    Without groups, rows that have the same number in `same_x` share a fold. The only row of a class
    is never held out, since no model could then know of that class. A short budget uses only the
    first folds, so it `puts_rare_first`: a model must not be rewarded for ruling a class out.
    """
    n, rng = len(y), np.random.default_rng(seed)
    n_folds = _FOLDS if cv is None else check_integer("cv", cv, at_least=2)
    is_large = cv is None and (n > ONE_SPLIT_ROWS or is_sample)
    if is_large:
        n_folds = max(n_folds, n // most_held_out)
    if groups is not None:
        if not groups.any():
            raise ValueError("groups has only one value, so no group can be held out.")
        folds = (rng.permutation(groups.max() + 1) % n_folds)[groups]
    elif is_large:
        folds = rng.integers(n_folds, size=n, dtype=np.int32)
        folds = folds if same_x is None else folds[same_x]
    else:
        units = np.arange(n) if same_x is None else same_x
        firsts = np.unique(units, return_index=True)[1]
        order, folds = rng.permutation(len(firsts)), np.empty(len(firsts), np.intp)
        order = order[np.argsort(y[firsts[order]], kind="stable")] if is_classification else order
        folds[order] = np.arange(len(firsts)) % n_folds
        folds = folds[units]
    if is_classification and (sizes := np.bincount(y)).max() > 1:
        folds[sizes[y] == 1] = -1
    used = np.flatnonzero(np.bincount(folds[folds >= 0])).tolist()
    if is_classification and puts_rare_first:
        used = _covering_first(used, folds, y)
    return Splits(n, ((folds != fold, folds == fold) for fold in used[: 1 if is_large else None]))


def _covering_first(used: list[int], folds: Array, y: Array) -> list[int]:
    """Each next fold is the one with most of the classes that those before it lack."""
    holds = np.zeros((folds.max() + 2, y.max() + 1), bool)
    holds[folds, y] = True
    ordered, lacking = list[int](), np.ones(holds.shape[1], bool)
    while len(ordered) < len(used) and holds[used][:, lacking].any():
        ordered.append(used[holds[used][:, lacking].sum(axis=1).argmax()])
        lacking &= ~holds[ordered[-1]]
    return ordered + sorted(set(used) - set(ordered))
