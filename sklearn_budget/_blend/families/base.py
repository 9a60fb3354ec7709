"""What a family of models must say and do."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from ..._design import Array
from ..._hashed.model import HashedModel
from ..fold import FoldData
from ..goal import Goal
from ..objectives import BlendObjective, Coding, LogLossObjective, SquaredErrorObjective
from .pacing import Pace, RunsToItsEnd

#: One candidate's value for each name in its family's space.
Settings = dict[str, Any]

_MANY_CLASSES = 8


@dataclass(frozen=True)
class Shape:
    """A table `is_heavy` if the budget is far too short for rich models of it."""

    n_rows: int
    n_columns: int
    width: float  # the entries and words of a row, times the work that many classes add
    most_levels: int  # of any category
    is_sparse: bool
    has_words: bool
    has_prose: bool  # whether a column is free text, and not a category whose levels have words
    is_heavy: bool


@dataclass(frozen=True)
class Streamed:
    """What a pass has learned from `n_rows` of a source that are not in the sample.

    It minimised `objective`, and its y was encoded by `coding`. `numbers` are the columns of
    numbers that say most about y.
    """

    model: HashedModel
    numbers: list[int]
    objective: BlendObjective
    coding: Coding
    n_rows: int


@dataclass(frozen=True)
class FitRequest:
    """What to fit: `rows` in the family's view, and `y`, by `deadline` on `time.perf_counter`.

    `y` is encoded by the objective: standardised numbers, or at least two classes that are counted
    from 0 and all present. A fit on all rows is told its `rounds`, if its folds reported theirs. It
    then need not hold rows out to stop on. `rows` is shared, and must not be written to.

    A fit of a fixed blend has no deadline. It is told the `size` that the search reached, and the
    `seconds` that it had there. A model should predict a row within `row_seconds`.
    """

    fold: FoldData
    rows: Any
    y: Array
    deadline: float
    rounds: int = 0
    streamed: Streamed | None = None  # to go on from, for a family that `streams`
    size: int = 0
    seconds: float = 0.0
    row_seconds: float = math.inf

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.perf_counter()


@dataclass(frozen=True)
class FitResult:
    """`form` is the entry of `fitted.forms.FORMS` by which the estimator predicts."""

    estimator: Any
    form: str = "estimator"
    was_hurried: bool = False  # whether the deadline made the model worse
    equivalent_rounds: int = 0  # that would reach the same point at the candidate's own rate
    n_seen: int = 0  # the rows that it learned from, if those may be other than it was given
    size: int = 0  # a booster's rounds, a forest's trees or a kernel's rank


class Family(ABC):
    """One kind of model, for one objective. The planner reads its attributes, and workers `fit` it.

    `promise`, `cost` and `repeats` are guesses, which results soon replace.
    """

    name: str
    #: The objectives that it can minimise. It serves any other by a correction of one of these.
    objectives: ClassVar[tuple[type[BlendObjective], ...]] = (
        SquaredErrorObjective,
        LogLossObjective,
    )
    #: How many of those it tries for one goal.
    most_losses: ClassVar[int] = 1
    can_be_monotone: ClassVar[bool] = False
    #: The modules of the extra that it imports.
    needs: ClassVar[tuple[str, ...]] = ()

    #: For each name, a list or a distribution. A checkpoint names a value by its place in its list,
    #: so a list may only be added to at the end.
    space: Mapping[str, Any]
    #: The settings to try first, in order. Later ones are proposed from `space`.
    portfolio: list[Settings]

    #: How it uses time and rows.
    pace: ClassVar[Pace] = RunsToItsEnd()
    promise = 0.03  # the share of the error that its first candidate may remove
    cost = 1.0  # its time over that of the very first fit
    share = 0.3  # of the budget: the most that one candidate is given
    repeats = 1.0  # if it fits each class apart, its time over what two classes would take

    streams = False  # whether it can learn from rows that are not in memory
    start_seconds = 0.0  # that its very first fit on a machine may need, to compile its code

    varies_by_seed: ClassVar[bool] = False  # so much that fits of the same rows are worth averaging
    may_diverge: ClassVar[bool] = True  # on all the rows, so that such a fit must be checked
    rescales_y: ClassVar[bool] = True
    is_flat_outside: ClassVar[bool] = True  # the training range, so that trends are added to it
    is_temperature_scaled: ClassVar[bool] = True

    def __init__(self, objective: BlendObjective) -> None:
        self.objective, self.is_monotone = objective, False
        #: What its candidates may minimise, by name. With several, "loss" is one of their settings.
        self.losses = {objective.label: objective}

    def aim_at(self, goal: Goal) -> bool:
        """Let its candidates take turns at the goal's losses. False if it can have none."""
        self.is_monotone = bool(goal.signs)
        self.losses = {loss.label: loss for loss in self.losses_for(goal)[: self.most_losses]}
        if len(names := list(self.losses)) > 1:
            self.space = {**self.space, "loss": names}
            self.portfolio = [
                settings | {"loss": names[(place + turn) % len(names)]}
                for turn in range(len(names))
                for place, settings in enumerate(self.portfolio)
            ]
        return bool(names)

    def take_loss(self, settings: Settings) -> BlendObjective:
        """What a candidate minimises. Its name is taken out of the settings."""
        if len(self.losses) == 1:  # an estimator of the user's own may have a setting of that name
            return next(iter(self.losses.values()))
        return self.losses[settings.pop("loss")]

    def losses_for(self, goal: Goal) -> list[BlendObjective]:
        return [loss for loss in goal.losses if isinstance(loss, self.objectives)]

    @property
    def has_many_classes(self) -> bool:
        """Then a family that serves all classes at once does more for its time than boosting."""
        return self.objective.n_outputs > _MANY_CLASSES

    def suits(self, shape: Shape) -> bool:
        """Whether `models="auto"` should try it on such a table."""
        return True

    def races(self, shape: Shape) -> bool:
        """Whether it competes for the time, if the table is heavy."""
        return True

    def opens(self, shape: Shape) -> bool:
        """Whether it is the surest to give a quick first model of a heavy table."""
        return False

    def parameters(self, settings: Settings) -> dict[str, Any]:
        """All the parameters of a candidate with these settings. It raises on an unknown name."""
        return self.portfolio[0] | settings

    @abstractmethod
    def view(self, settings: Settings) -> str:
        """The encoding in which it wants the rows, of those in `FoldData.view`.

        With "matrix" it is given none, and takes them from the fold. Its form is given the matrix
        and its layout.
        """

    @abstractmethod
    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        """`BudgetTooSmallError` counts as a timeout, and any other exception as a failure."""
