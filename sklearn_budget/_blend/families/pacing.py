"""The ways in which a family may use time and rows."""

import math
from dataclasses import dataclass

from ..trials import BlendTrial

LEAST_ROWS = 2000  # of a sample
LEAST_SECONDS = 0.5  # that a fit is asked to keep to, at first or if it fills its time
_LINEAR_ROWS = 6  # that a linear model fits in the time that a booster takes for one


@dataclass(frozen=True)
class Allowance:
    """For one split of a candidate: its rows, the seconds that it may take, and those expected."""

    rows: int
    seconds: float
    cost: float


@dataclass(frozen=True)
class Offer:
    """The time for one split of a family's next candidate, and what is known about its speed."""

    seconds: float
    effort: int  # by which `seconds` has been multiplied
    row_seconds: float  # that the family's fits have taken for each row, or are guessed to
    unit_seconds: (
        float  # the same for the very first fit, had it treated classes as this family does
    )
    relative_cost: float  # the family's guess of the ratio of those two
    side: int  # the rows of a whole training side
    most_rows: int  # which are fewer after a timeout


def halved_to(affordable: float, side: int) -> int:
    """A whole side, or one of its halvings, so that candidates share their encodings."""
    halvings = max(math.ceil(math.log2(side / max(affordable, 1))), 0)
    return max(side >> halvings, min(side, LEAST_ROWS))


class Pace:
    """The base of those below."""

    keeps_time = False  # whether a fit ends by its deadline, however many rows it is given
    first_share = 0.1  # of the budget, for its first fit
    sees_every_row = False  # whether even its first fit is given all the rows
    waits_for_first_timing = False  # whether it must not open beside another family's first fit
    differs_only_in_time = False  # whether its later candidates are its first with more time
    first_fit_shows = 1.0  # the share of its gain over a constant that a first, short fit shows
    most_growth = math.inf  # times the rows that it has been timed on
    least_time_share = 1.0  # of its expected time: with less, a new candidate is not begun
    refit_overrun = 1.3  # a required refit is begun if expected within so many times the time left

    def effort(self, n_tried: int) -> int:
        """The factor on the time of its next candidate."""
        return 1

    def allowance(self, offer: Offer) -> Allowance:
        raise NotImplementedError

    def probe(self, rows: int, seconds: float) -> tuple[int, float]:
        """Those of its first fit in a race, from the usual ones."""
        return rows, seconds

    def rows_in(self, seconds: float, earlier: BlendTrial) -> int:
        """The rows for a fit of so long that keeps time. Its own time says little of its speed."""
        return max(int(earlier.n_samples * seconds / earlier.outcome.fit_time), earlier.n_samples)


class RunsToItsEnd(Pace):
    """A fit cannot stop itself, so it is given the rows that it is expected to finish."""

    most_growth = 4

    def probe(self, rows: int, seconds: float) -> tuple[int, float]:
        return _LINEAR_ROWS * rows, seconds

    def allowance(self, offer: Offer) -> Allowance:
        rows = min(halved_to(offer.seconds / offer.row_seconds, offer.side), offer.most_rows)
        return Allowance(rows, offer.seconds, offer.row_seconds * rows)


class StopsAtDeadline(Pace):
    """A fit keeps what it has at its deadline. More rows then help more than more rounds."""

    keeps_time, least_time_share, refit_overrun = True, 0.6, 2.0

    def allowance(self, offer: Offer) -> Allowance:
        affordable = 2 * offer.seconds / (offer.unit_seconds * min(offer.relative_cost, 1.5))
        rows = min(halved_to(affordable, offer.side), offer.most_rows)
        return Allowance(rows, offer.seconds, min(offer.row_seconds * rows, offer.seconds))


class FillsItsTime(StopsAtDeadline):
    """A fit plans for the time that it is given, and samples the rows for itself.

    Its allowance is large, so it waits for the first timing, which sets that allowance.
    """

    first_share, waits_for_first_timing, differs_only_in_time = 0.33, True, True
    first_fit_shows = 0.5  # since most of that fit goes on tuning

    def effort(self, n_tried: int) -> int:
        return 2**n_tried

    def probe(self, rows: int, seconds: float) -> tuple[int, float]:
        """In less time it cannot tune itself."""
        return 3 * rows, 3 * seconds

    def allowance(self, offer: Offer) -> Allowance:
        seconds = max(offer.seconds, LEAST_SECONDS)
        cost = min(offer.effort * offer.row_seconds * offer.side, seconds)
        return Allowance(halved_to(2 * seconds / offer.unit_seconds, offer.side), seconds, cost)


class SeesEveryRow(StopsAtDeadline):
    """A fit is so quick that it is given all the rows, of which it learns as many as it can."""

    least_time_share, sees_every_row = 0.3, True

    def probe(self, rows: int, seconds: float) -> tuple[int, float]:
        return _LINEAR_ROWS * rows, seconds

    def allowance(self, offer: Offer) -> Allowance:
        cost = min(offer.row_seconds * offer.most_rows, offer.seconds)
        return Allowance(offer.most_rows, offer.seconds, cost)
