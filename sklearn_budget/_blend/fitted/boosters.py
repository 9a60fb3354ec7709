"""The sums of boosted trees: of one booster from its view, or of many from the matrix."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from ..._design import Array, spans
from ..._design.threads import thread_cap
from ..._table.codes import code_places, code_slots
from ..._table.encodings import MOST_LEVELS, State
from ..._trees.arrays import Trees
from ..._trees.ensemble import Ensemble
from ..._trees.features import Feature

_TREES_AT_ONCE = 32  # or more, where each call would cost much beside them
_DENSE_ENTRIES = 2**21


def tree_sums(trees: Any) -> Callable[[Any], Array]:
    """A column for each output. A booster that has just been fitted is still LightGBM's."""
    if not isinstance(trees, dict):
        return lambda rows: _lightgbm_sums(trees, rows).reshape(rows.shape[0], -1)
    used, places = np.unique(trees["columns"], return_inverse=True)
    narrow: Any = trees | {"columns": places}
    ensemble = Ensemble([narrow], [[Feature(place) for place in range(len(used))]])

    def sums(rows: Any) -> Array:
        if not sparse.issparse(rows):
            return ensemble.sums(rows.take(used, axis=1))
        parts = spans(0, rows.shape[0], _DENSE_ENTRIES // (len(used) + 1) + 1)
        return np.concatenate([ensemble.sums(rows[part][:, used].toarray()) for part in parts])

    return sums


def _lightgbm_sums(booster: Any, rows: Any) -> Array:
    """LightGBM takes each row through every tree, which is two or three times as fast if the trees
    fit in the processor's cache. So it is given a few of them at a time.
    """
    rows = rows if sparse.issparse(rows) else np.ascontiguousarray(rows)
    trees = max(_TREES_AT_ONCE, rows.size // rows.shape[0] // 2, 20_000 // rows.shape[0])
    step = -(-trees // booster.num_model_per_iteration())
    threads = thread_cap()
    parts = (
        booster.predict(rows, first, step, raw_score=True, num_threads=threads)
        for first in range(0, max(booster.current_iteration(), 1), step)
    )
    return reduce(np.add, parts)


class MergedBoosters:
    """Boosters whose views hold only numbers, levels and target means, as one ensemble.

    Each such column is a function of one column of the matrix, so no view is ever made.
    """

    def __init__(self, boosters: Sequence[Trees], encodings: Sequence[tuple[State, State]]) -> None:
        """`encodings` has the state of each booster's table and of its view."""
        # Whole numbers that are codes get their places in further columns, ahead of the matrix.
        self._codes = {
            (column, values.tobytes()): values
            for table, _ in encodings
            for column, values in table["codes"].items()
        }
        self._ensemble = Ensemble(boosters, [self._features(*each) for each in encodings])
        self._ends = np.cumsum([booster["n_outputs"] for booster in boosters])[:-1]

    @staticmethod
    def can_merge(table: State, view: State) -> bool:
        return bool(table) and not table["texts"] and "constructed" not in view

    def _features(self, table: State, view: State) -> list[Feature]:
        first, keys = len(self._codes), list(self._codes)
        fills = np.broadcast_to(table["typical"], len(table["numbers"])).tolist()
        numbers = [
            Feature(first + j, fill) for j, fill in zip(table["numbers"], fills, strict=True)
        ]
        levels, means = [], []
        for place, (column, lookup) in enumerate(table["levels"].items()):
            codes = table["codes"].get(column)
            source = first + column if codes is None else keys.index((column, codes.tobytes()))
            levels.append(Feature(source, lookup=np.where(lookup < MOST_LEVELS, lookup, np.nan)))
            if "means" in view:
                by_code = view["means"][place][code_slots(lookup)]
                means += [Feature(source, lookup=own) for own in by_code.T]
        return [*numbers, *levels, *means]

    def sums(self, matrix: Array) -> list[Array]:
        """Of each booster, with a column for each output."""
        places = [code_places(matrix[:, j], values) for (j, _), values in self._codes.items()]
        rows = np.column_stack([*places, matrix]) if places else matrix
        return np.split(self._ensemble.sums(rows), self._ends, axis=1)
