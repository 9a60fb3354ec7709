"""What a blend minimises, and all that follows from that choice."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from ..._design import Array
from ...losses import Loss

#: How a fold's y was changed for its model to be fitted. It is plain data, stored with the model.
Coding = dict[str, Any]


@dataclass(frozen=True)
class BlendObjective(ABC):
    """y has numbers, or classes counted from 0, for which a prediction has probabilities."""

    name: ClassVar[str]  # under which it is stored
    scorer_name: ClassVar[str | None] = None  # scikit-learn's, that gives minus the mean loss
    is_classification: ClassVar[bool]

    #: Whether each candidate's predictions get a correction that is fitted on held-out rows.
    is_corrected: ClassVar[bool] = False
    #: The power of the mean loss that is its `error`.
    error_power: ClassVar[float] = 1.0

    @property
    def label(self) -> str:
        """Its name for the user, with its setting."""
        return self.name

    @property
    def alternatives(self) -> list["BlendObjective"]:
        """What a family may minimise for its sake, the most promising first."""
        return [self]

    def check_target(self, y: Array, weights: Array | None) -> None:
        """Raise ValueError with a value of y for which the loss is not defined, if one counts."""
        return

    def least_prediction(self, y: Array) -> float:
        return -np.inf

    def fitting_weights(self, y: Array) -> Array | None:
        """What each row's weight is multiplied by, where a model of the encoded y is fitted."""
        return None

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """How many numbers are predicted for each row."""

    @abstractmethod
    def row_terms(self, predicted: Array, y: Array) -> Array:
        """One number for each row, which is all that the loss needs of its prediction.

        A weighted mean of predictions must have the same weighted mean of terms, since blends are
        chosen on the terms alone.
        """

    @abstractmethod
    def row_losses(self, terms: Array, y: Array) -> Array:
        """The terms have the rows along their last axis."""

    def mean_loss(self, terms: Array, y: Array, weights: Array | None) -> Any:
        losses = self.row_losses(terms, y)
        return losses.mean(axis=-1) if weights is None else losses @ weights / (weights.sum() or 1)

    def error(self, terms: Array, y: Array, weights: Array | None) -> Any:
        """The mean loss, on the scale on which the planner measures a gain as a share."""
        return np.maximum(self.mean_loss(terms, y, weights), 0) ** self.error_power

    @abstractmethod
    def inverse_link(self, raw: Array) -> Array:
        """A prediction from the sum of a booster's trees."""

    @abstractmethod
    def raw_losses(self, raw: Array, y: Array) -> Array:
        """For the encoded y. `raw` is in the link, with a column for each output."""

    @abstractmethod
    def raw_slopes(self, raw: Array, y: Array) -> Array:
        """The derivatives of `raw_losses`, in the shape of `raw`."""

    @abstractmethod
    def raw_start(self, y: Array, weights: Array) -> tuple[Array, float]:
        """Raw outputs from which to start fitting the encoded y, and their likely spread."""

    @abstractmethod
    def best_constant(self, y: Array, weights: Array | None) -> Any:
        """The prediction with the least loss, of those that are the same for every row."""

    @abstractmethod
    def as_predictions(self, y: Array) -> Any:
        """Those that would be exactly right, as an array or a sparse matrix."""

    @abstractmethod
    def continued(self, near: Array, far: Array, steps: Array, start: Array) -> Array:
        """So many steps on from `start`. A step is from `far` to `near`, in the link."""

    @abstractmethod
    def lightgbm_settings(self, y: Array) -> dict[str, Any]:
        """Its name in LightGBM, with any settings that go with it, for this encoded y."""

    @abstractmethod
    def as_columns(self, y: Array) -> Array:
        """The columns whose means by level are a target encoding."""

    @abstractmethod
    def learn_coding(self, y: Array, *, rescale: bool) -> Coding:
        """Without `rescale`, numbers are left as they are."""

    @abstractmethod
    def encode(self, y: Array, coding: Coding) -> Array: ...

    @abstractmethod
    def decode(self, outputs: Array, coding: Coding) -> Array:
        """Predictions, from the outputs of a model of the encoded y."""

    def as_returned(self, predicted: Array) -> Array:
        """A member's predictions as the user gets them."""
        return predicted

    def state(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}


@dataclass(frozen=True)
class NumericObjective(BlendObjective):
    """It has the identity link, and standardises y. A subclass may replace either."""

    is_classification, is_corrected = False, True

    @property
    def n_outputs(self) -> int:
        return 1

    def row_terms(self, predicted: Array, y: Array) -> Array:
        """The residuals."""
        return predicted - y

    @abstractmethod
    def working_weights(self, predicted: Array, y: Array, least_residual: float) -> Array:
        """The loss's slope over the residual, with which least squares takes a step down it."""

    def linear_loss(self) -> Loss | None:
        """The linear models' loss for the encoded y, or None for least squares."""
        return None

    def least_prediction(self, y: Array) -> float:
        """0 for a y that is never negative."""
        return 0.0 if y.min() >= 0 else -np.inf

    @property
    def exposure_power(self) -> float | None:
        """Rates that are weighted by the exposure to this power have the loss of their counts."""
        return None

    def target_rule(self, y: Array) -> tuple[Array, str]:
        """The rows for which the loss is not defined, and what y must be."""
        return np.zeros(len(y), bool), ""

    def check_target(self, y: Array, weights: Array | None) -> None:
        is_wrong, rule = self.target_rule(y)
        if len(rows := np.flatnonzero(is_wrong if weights is None else is_wrong & (weights > 0))):
            others = f", and {len(rows) - 1:,} other rows are out of range" * (len(rows) > 1)
            raise ValueError(
                f"For the loss {self.label}, y must {rule}. It is {y[rows[0]]:g} in row {rows[0]} "
                f"(counted from 0){others}. Drop such rows, or choose another loss or scoring."
            )

    def inverse_link(self, raw: Array) -> Array:
        return raw

    def raw_start(self, y: Array, weights: Array) -> tuple[Array, float]:
        centre = np.average(y, weights=weights)
        return np.array([centre]), float(np.average(np.abs(y - centre), weights=weights)) or 1.0

    def as_predictions(self, y: Array) -> Any:
        return y

    def continued(self, near: Array, far: Array, steps: Array, start: Array) -> Array:
        return start + steps * (near - far)

    def as_columns(self, y: Array) -> Array:
        return y[:, None].astype(np.float64)

    def learn_coding(self, y: Array, *, rescale: bool) -> Coding:
        if not rescale:
            return {"centre": 0.0, "scale": 1.0}
        return {"centre": float(y.mean()), "scale": float(y.std()) or 1.0}

    def encode(self, y: Array, coding: Coding) -> Array:
        return (y - coding["centre"]) / coding["scale"]

    def decode(self, outputs: Array, coding: Coding) -> Array:
        return coding["centre"] + coding["scale"] * np.ravel(outputs)
