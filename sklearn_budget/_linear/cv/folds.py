"""Folds that the blocks of a cluster can find for their own rows, from a few counts."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from ..._design import (
    Array,
    after_earlier_rows,
    by_part,
    filled,
    kept,
    per_row,
    row_range,
    summed,
)


def _sizes(n_classes: int, labels: Array, is_counted: Array) -> Array:
    return np.bincount(labels[is_counted], minlength=n_classes)


def _ranks(before: Array, labels: Array, is_counted: Array) -> Array:
    rows, ranks = np.flatnonzero(is_counted), np.full(len(labels), -1)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    sizes = _sizes(len(before), labels, is_counted)
    ranks[rows] = np.arange(len(rows)) + (before + sizes - np.cumsum(sizes))[labels[rows]]
    return ranks


def ranks_in_class(labels: Array, is_counted: Array, n_classes: int) -> tuple[Array, Array]:
    """Each counted row's number among those of its class, or −1; and the classes' sizes."""
    sizes = partial(_sizes, n_classes)
    return after_earlier_rows(sizes, _ranks, labels, is_counted), summed(sizes, labels, is_counted)


def _first_rows(y: Array, is_counted: Array, rows: range) -> tuple[Array, Array]:
    values, firsts = np.unique(y[is_counted], return_index=True)
    return values, np.flatnonzero(is_counted)[firsts] + rows.start


def folds_in_order(splitter: Any, y: Array, weights: Array | None) -> Array | None:
    """The fold that tests each row, or −1, under a `KFold` or `StratifiedKFold` without shuffling.

    It is None for any other splitter, and for too few rows, of which the splitter itself must warn.
    """
    if type(splitter) not in (KFold, StratifiedKFold) or splitter.shuffle:
        return None
    is_counted = filled(y, True) if weights is None else weights > 0
    labels, order = filled(y, 0), np.arange(1)
    if type(splitter) is StratifiedKFold:
        if y.ndim > 1 or any(by_part(_is_continuous, y)):
            return None
        found = by_part(_first_rows, y, is_counted, row_range(y))
        values, firsts = map(np.concatenate, zip(*found, strict=True))
        classes, places = np.unique(values, return_index=True)
        labels = per_row(lambda part: classes.searchsorted(part).clip(max=len(classes) - 1), y)
        order = np.argsort(firsts[places])
    ranks, sizes = ranks_in_class(labels, is_counted, len(order))
    if sizes.min() < (count := splitter.n_splits):
        return None
    # The classes are laid end to end, in the order in which they first appear, and dealt out to the
    # folds in turn. That sets how many rows of each class a fold has. It takes consecutive ones.
    ends = np.zeros(len(order), np.intp)
    ends[order] = np.cumsum(sizes[order])
    dealt = [
        (edge[:, None] + count - 1 - np.arange(count)) // count for edge in (ends, ends - sizes)
    ]
    edges = np.cumsum(dealt[0] - dealt[1], axis=1)
    return kept(per_row(partial(_fold_of, edges), labels, ranks))


def _is_continuous(y: Array) -> bool:
    return y.dtype.kind == "f" and bool(np.any(y % 1))


def _fold_of(edges: Array, labels: Array, ranks: Array) -> Array:
    folds = np.where(ranks < 0, -1, 0).astype(np.min_scalar_type(-edges.shape[1]))
    for edge in edges.T[:-1]:
        folds += ranks >= edge[labels]
    return folds
