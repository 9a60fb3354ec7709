"""Abandon a booster's fit as soon as its first rounds show that it cannot finish in time."""

import time

TIMED_SHARE = 0.03  # of the time left after the first round, over which the pace is measured
ENOUGH_ROUNDS = 2 / 3  # a fit that is likely to grow this share of its rounds goes on


class TooSlowError(Exception):
    """`args[0]` is the seconds that the remaining rounds would take."""


class Pace:
    """The first round is not timed, since it includes binning the data."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._is_settled = False

    def review(self, grown: int, wanted: int, seconds_left: float) -> None:
        """Call after each round. It decides once, and raises `TooSlowError` to abandon the fit."""
        now = time.perf_counter()
        began, first_rounds = self._first = self._first or (now, grown)
        if self._is_settled or now - began <= TIMED_SHARE * max(seconds_left, 0):
            return
        self._is_settled, each = True, (now - began) / max(grown - first_rounds, 1)
        if grown + seconds_left / each < ENOUGH_ROUNDS * wanted:
            raise TooSlowError(each * (wanted - grown))
