"""What a pass starts from. Importing this module compiles the loops, or loads them if cached."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array
from .._table.codes import as_targets
from .._table.schema import MatrixLayout
from .._table.screening import most_telling
from . import kernels
from .fields import Batch, Fields, as_batch, learn_fields
from .learner import Learner, Targets
from .model import Recipe
from .tuning import Tuner

_MOST_NUMBERS, _TELLING_NUMBERS = 256, 32
_SAMPLED_ROWS, _SAMPLED_SHARE, _SAMPLED_ENTRIES_A_SECOND = (20_000, 300_000), 0.1, 2_000_000


def compiled_batch(fields: Fields, X: Any, layout: MatrixLayout) -> Batch:
    X = X if sparse.issparse(X) else np.ascontiguousarray(X, np.float64)  # so it is compiled once
    return as_batch(fields, X, layout, kernels.bin_numbers)


def row_hashes(batch: Batch) -> Array:
    hashes, bags = np.empty(len(batch.values), np.uint64), batch.bags
    kernels.hash_rows(batch.values, bags.indptr.astype(np.intp), bags.indices.astype("u4"), hashes)
    return hashes


def choose_recipe(
    take: Callable[[Array], Any],
    layout: MatrixLayout,
    targets: Targets,
    order: Array,
    seconds: float,
    n_rows: int,
    *,
    has_clock: bool = True,
) -> tuple[Recipe, list[int]]:
    """For a pass over `n_rows`, with the columns of numbers that say most about y.

    `take` fetches rows of the matrix, of which `order` is a random order. Without a clock, the
    `seconds` only set the size of the sample.
    """
    deadline, first = time.perf_counter() + seconds if has_clock else np.inf, take(order[:100])
    letters = sum(
        len(texts[int(code)]) for j, texts in layout.texts.items() for code in first[:, j]
    )
    width = (first.size + letters / 2) / first.shape[0]
    timely = int(seconds * _SAMPLED_ENTRIES_A_SECOND / max(width, 1)) + 100
    some = order[: min(int(np.clip(_SAMPLED_SHARE * n_rows, *_SAMPLED_ROWS)), timely)]
    X, numbers = take(some), []
    if not sparse.issparse(X):
        others = {*layout.categories, *layout.texts}
        numbers = [column for column in range(X.shape[1]) if column not in others]
    Y = as_targets(targets.y[some], is_classification=targets.n_classes > 0)
    numbers = most_telling(X, numbers, Y, _MOST_NUMBERS)
    fields = learn_fields(X, layout, numbers, n_rows)
    sample, start = compiled_batch(fields, X, layout), targets.constant_margins()
    recipe = Tuner(fields, sample, targets[some], start, n_rows).recipe(deadline)
    return recipe, most_telling(X, numbers, Y, _TELLING_NUMBERS)


def _compile() -> None:
    """A fit's time is what the planner goes by, so compiling must be no part of it."""
    X, targets = np.eye(3), Targets(np.arange(3.0), np.ones(3), 0)
    recipe, _ = choose_recipe(X.__getitem__, MatrixLayout(), targets, np.arange(3), 0.0, 3)
    Learner.resumed(Learner(recipe).model())


_compile()
