"""How many rows, splits and seconds a candidate gets, judged from the very first fit's time."""

import math
from collections.abc import Mapping, Sequence

from scipy import sparse

from .._engine.trials import FINAL
from .data import Training
from .families.base import Family, Shape
from .families.pacing import LEAST_ROWS, LEAST_SECONDS, Allowance, Offer, halved_to
from .objectives import BlendObjective
from .splits import ONE_SPLIT_ROWS
from .trials import BlendHistory, BlendTrial

_FIRST_ENTRIES = 1_000_000  # of X, in the first fit
# A candidate gets as many splits as leave each of them this many times the first fit's time, and
# at least so many seconds, which is what a kernel model needs to tune itself.
_SPLIT_TIME_FACTOR, _LEAST_SECONDS = 3.0, 1.1
_CANDIDATE_SHARE = 0.33  # of all the workers' time, for the splits of one candidate
_JUDGED_ROWS = 1000  # held out over all splits: enough to compare candidates on
_LONGEST = 0.6  # of the budget, for any one fit
_ROW_SECONDS = 1.4e-4  # that a blend may take to predict a row, for each 20 s of the budget
_LONG_ROW, _MANY_COLUMNS = 1000, 10_000
_HEAVY_ENTRIES = 300_000  # for each second of the budget
# A race's first fits have this share of the budget, and so many entries of X for each second.
_PROBE_SHARE, _LEAST_PROBE, _PROBE_ENTRIES = 0.012, 0.35, 300_000
_LEAST_FITTING, _USUAL_FITTING = 0.4, 0.8
# A table with more columns may leave no time for any fit, so its columns are screened.
_WIDE, _LEAST_COLUMNS, _ENTRIES_A_SECOND = 2500, 500, 30_000


def affordable_columns(n_columns: int, n_rows: int, budget: float) -> int:
    """How many columns of a dense table a model can have, even on the smallest sample of rows."""
    if n_columns <= _WIDE:
        return n_columns
    affordable = int(_ENTRIES_A_SECOND * budget / min(n_rows, LEAST_ROWS))
    return min(max(affordable, _LEAST_COLUMNS), n_columns)


def shape_of(
    data: Training, objective: BlendObjective, most_numbers: int, budget: float, *, is_sample: bool
) -> Shape:
    X, layout, is_sparse = data.matrix, data.layout, sparse.issparse(data.matrix)
    (n_rows, n_columns), some = X.shape, X[:: X.shape[0] // 200 + 1]
    texts = (own[int(code)] for column, own in layout.texts.items() for code in some[:, column])
    width = X.size / n_rows + sum(text.count(" ") for text in texts) / some.shape[0]
    width *= most_numbers / n_columns * max(objective.n_outputs / 2, 1)
    is_wide = is_sparse and n_columns > max(n_rows, _MANY_COLUMNS)
    return Shape(
        *(n_rows, n_columns, width, max(layout.categories.values(), default=0), is_sparse),
        has_words=bool(layout.texts),
        has_prose="text" in {column["type"] for column in data.schema["columns"]}
        if data.schema
        else False,
        is_heavy=is_sample
        or is_wide
        or n_rows > ONE_SPLIT_ROWS
        or n_rows * width > _HEAVY_ENTRIES * budget,
    )


class Sizing:
    """`budget` is in seconds, on each of `slots` workers. `sides` are the training sides' sizes.

    A run that continues another keeps its `n_splits_compared`, or earlier members would drop out.
    Given the shape of a heavy table as `race`, the families race for the time on the first split.
    """

    def __init__(
        self,
        families: Sequence[Family],
        budget: float,
        slots: int,
        sides: Sequence[int],
        test_sizes: Sequence[int],
        width: float,
        n_splits_compared: int | None = None,
        *,
        race: Shape | None = None,
        row_seconds: float = math.inf,
    ) -> None:
        self._kept_splits = n_splits_compared
        self.budget, self.work, self._n_splits = budget, budget * slots, len(sides)
        self._side, self._least_splits = max(sides), math.ceil(_JUDGED_ROWS / max(test_sizes))
        #: The seconds that the blend may take to predict a row.
        self.row_limit = row_seconds
        if row_seconds == math.inf:
            self.row_limit = _ROW_SECONDS * max(budget / 20, 1)
        # A sample is not worth having unless it is a good deal smaller than the whole.
        rows = max(int(_FIRST_ENTRIES * min(budget / 20, 1) / max(width, 1)), LEAST_ROWS)
        self._first_rows = self._side if self._side < 2 * rows else rows
        self._row_seconds, self._first_repeats = 0.0, 1.0
        #: The families in the order in which they may open, and those of them that race.
        self.openers = sorted(families, key=lambda family: not (race and family.opens(race)))
        self.racers = [family for family in self.openers if race and family.races(race)]
        self.racers.sort(key=lambda family: family.pace.probe(1, 1)[1])
        self._families = {family.name: family for family in families}
        least = LEAST_ROWS if width < _LONG_ROW else LEAST_ROWS // 10
        self.probe_seconds = max(_PROBE_SHARE * budget, _LEAST_PROBE)
        self._probe_rows = max(int(_PROBE_ENTRIES * self.probe_seconds / max(width, 1)), least)

    def first(self, family: Family) -> Allowance:
        rows, seconds = self._first_rows, max(family.pace.first_share * self.budget, LEAST_SECONDS)
        if self.racers:
            rows, seconds = family.pace.probe(self._probe_rows, self.probe_seconds)
            return Allowance(self._side if self._side < 1.5 * rows else rows, seconds, 0.0)
        return Allowance(self._side if family.pace.sees_every_row else rows, seconds, 0.0)

    def learn(self, history: BlendHistory) -> None:
        """A fit that time cut short would have taken longer."""
        first = first_fit(history, self._families)
        seconds = first.outcome.fit_time * (3 if first.outcome.was_hurried else 1)
        self._row_seconds = (seconds + 1e-3) / first.n_samples
        self._first_repeats = self._families[first.family].repeats

    @property
    def n_splits_compared(self) -> int:
        """The splits on which each new candidate is compared.

        Once they hold out enough rows, they grow only as the root of the time. The rest of a longer
        budget, or of further workers, buys more candidates and more thorough fits.
        """
        each = max(
            _SPLIT_TIME_FACTOR * self._row_seconds * self._side,
            _LEAST_SECONDS * min(self._side / 1000, 1),
        )
        affordable = _CANDIDATE_SHARE * self.work / each
        worthwhile = max(math.sqrt(2 * affordable), self._least_splits)
        if self.racers:
            return self._kept_splits or 1
        return self._kept_splits or max(int(min(affordable, worthwhile, self._n_splits)), 1)

    def allowance(
        self, family: Family, effort: int, n_splits: int, history: BlendHistory
    ) -> Allowance:
        seconds = min(effort * family.share * self.work / n_splits, _LONGEST * self.budget)
        own = [t for t in history if t.family == family.name and t.split != FINAL]
        done = [trial for trial in own if trial.outcome.status == "scored"]
        # The very first fit's time for a row, had it treated classes as this family does.
        unit = self._row_seconds * family.repeats / self._first_repeats
        row_seconds = unit * family.cost
        warm = [trial for trial in done if not trial.outcome.warming]
        if recent := warm[-2 * n_splits :] or done:
            row_seconds = sum(t.cost for t in recent) / sum(t.n_samples for t in recent)
        lost = [trial.n_samples for trial in own if trial.outcome.status == "timeout"]
        most = min([self._side, *(n // 4 for n in lost if all(t.n_samples < n for t in done))])
        most = max(most, min(self._side, 100))
        offer = Offer(seconds, effort, row_seconds, unit, family.cost, self._side, most)
        return family.pace.allowance(offer)

    def enlarged(self, family: Family, before: Allowance, seconds: float) -> Allowance | None:
        """The most rows that a candidate can have in this time, if that is twice its own."""
        growth = min(seconds, _LONGEST * self.budget) / (before.cost + 1e-3)
        rows = halved_to(before.rows * min(growth, family.pace.most_growth), self._side)
        if rows < 1.9 * before.rows:
            return None
        cost = before.cost * rows / before.rows
        return Allowance(rows, max(before.seconds, 1.2 * cost), cost)


def first_fit(history: BlendHistory, families: Mapping[str, Family]) -> BlendTrial:
    """The scored trial that began first. With several workers, another may end sooner.

    A fit that sees every row says nothing of any other family's speed.
    """
    scored = (trial for trial in history if trial.outcome.status == "scored")
    return min(scored, key=lambda trial: (families[trial.family].pace.sees_every_row, trial.start))


def had_time_to_spare(family: Family, history: BlendHistory) -> bool:
    """Whether the family's latest candidate had whole sides, and never used half of its time."""
    own = [t for t in history if t.family == family.name and t.outcome.status == "scored"]
    if not own or not history[own[-1].candidate].whole:
        return False
    latest = [trial for trial in own if trial.candidate == own[-1].candidate]
    return all(t.outcome.fit_time < t.seconds / 2 and not t.outcome.was_hurried for t in latest)


def fitting_share(family: Family, history: BlendHistory) -> float:
    """Of a trial's time. The rest goes on predicting, and on packing and sending the model."""
    for trial in reversed(history.trials):
        if trial.family == family.name and trial.outcome.status == "scored":
            whole = trial.outcome.fit_time + trial.outcome.score_time
            share = min(trial.outcome.fit_time, trial.seconds) / whole
            return min(max(share, _LEAST_FITTING), _USUAL_FITTING)
    return _USUAL_FITTING
