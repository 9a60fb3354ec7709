"""Following LightGBM's own loop round by round, and ending it. Both the search and the blend do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class BoostedRound:
    """A round that finds no split adds no tree. A later one, on other columns or rows, may."""

    number: int  # from 1, even in a fit that continues another model
    added_trees: bool
    env: Any  # what LightGBM gives a callback


class RoundCallback:
    """After each round, `review` returns None to go on, or the number of the last round to keep."""

    def __init__(self, review: Callable[[BoostedRound], int | None]) -> None:
        self._review = review
        self.order = 40  # after LightGBM's own early stopping. It ignores a class's attribute
        self._sizes: list[int] = []  # the model's iterations: at the start, and after each round

    def __call__(self, env: Any) -> None:
        sizes = self._sizes = self._sizes or [env.begin_iteration]
        sizes.append(env.model.current_iteration())
        kept = self._review(BoostedRound(len(sizes) - 1, sizes[-1] > sizes[-2], env))
        if kept is not None:
            from lightgbm.callback import EarlyStopException

            # LightGBM drops the iterations after this index. With -1 it drops none, and marks
            # none as the best.
            last = sizes[kept] - 1 if sizes[kept] < sizes[-1] else -1
            raise EarlyStopException(last, env.evaluation_result_list)
