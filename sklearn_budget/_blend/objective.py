"""What a blend minimises, and all that follows from that choice.

To add an objective, subclass `NumericObjective` and enter the class in `OBJECTIVES`.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from .._design import Array

LEAST_CHANCE = 1e-7

#: How a fold's y was changed for its model to be fitted. It is plain data, stored with the model.
Coding = dict[str, Any]


@dataclass(frozen=True)
class BlendObjective(ABC):
    """y has numbers, or classes counted from 0, for which a prediction has probabilities."""

    name: ClassVar[str]  # under which it is stored
    scorer_name: ClassVar[str]  # of scikit-learn's scorer that gives minus the mean loss
    is_classification: ClassVar[bool]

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
        return np.maximum(self.mean_loss(terms, y, weights), 0)

    @abstractmethod
    def inverse_link(self, raw: Array) -> Array:
        """A prediction from the sum of a booster's trees."""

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

    is_classification = False

    @property
    def n_outputs(self) -> int:
        return 1

    def row_terms(self, predicted: Array, y: Array) -> Array:
        """The residuals."""
        return predicted - y

    def inverse_link(self, raw: Array) -> Array:
        return raw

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


@dataclass(frozen=True)
class SquaredErrorObjective(NumericObjective):
    name, scorer_name = "squared_error", "neg_mean_squared_error"

    def row_losses(self, terms: Array, y: Array) -> Array:
        return np.square(terms)

    def error(self, terms: Array, y: Array, weights: Array | None) -> Any:
        """The RMSE."""
        return np.sqrt(self.mean_loss(terms, y, weights))

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        return np.average(y, weights=weights)

    def lightgbm_settings(self, y: Array) -> dict[str, Any]:
        return {"objective": "l2"}


@dataclass(frozen=True)
class LogLossObjective(BlendObjective):
    """A fold may lack some classes. Its model is fitted to the others, counted from 0 again."""

    n_classes: int

    name, scorer_name, is_classification = "log_loss", "neg_log_loss", True

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    def row_terms(self, predicted: Array, y: Array) -> Array:
        """The probability given to each row's true class."""
        return predicted[np.arange(len(y)), y]

    def row_losses(self, terms: Array, y: Array) -> Array:
        return -np.log(terms + LEAST_CHANCE)

    def inverse_link(self, raw: Array) -> Array:
        return softmax(np.outer(raw, [0, 1]) if raw.ndim == 1 else raw, axis=1)

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        totals = np.bincount(y, weights, self.n_classes)
        return totals / totals.sum()

    def as_predictions(self, y: Array) -> Any:
        return sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), y)), (len(y), self.n_classes))

    def continued(self, near: Array, far: Array, steps: Array, start: Array) -> Array:
        logs = np.log(np.array([near, far, start]) + LEAST_CHANCE)
        return softmax(logs[2] + steps[:, None] * (logs[0] - logs[1]), axis=1)

    def lightgbm_settings(self, y: Array) -> dict[str, Any]:
        # Without a bound, a leaf of a nearly pure class can take a step that never recovers.
        settings, n_present = {"objective": "binary", "max_delta_step": 3}, y.max() + 1
        many = {"objective": "multiclass", "num_class": n_present}
        return settings | many if n_present > 2 else settings

    def as_columns(self, y: Array) -> Array:
        indicators = y[:, None] == np.arange(self.n_classes)
        return (indicators[:, 1:] if self.n_classes == 2 else indicators).astype(np.float64)

    def learn_coding(self, y: Array, *, rescale: bool) -> Coding:
        return {"present": np.flatnonzero(np.bincount(y))}

    def encode(self, y: Array, coding: Coding) -> Array:
        return (
            y if len(coding["present"]) == self.n_classes else np.searchsorted(coding["present"], y)
        )

    def decode(self, outputs: Array, coding: Coding) -> Array:
        chances = np.zeros((len(outputs), self.n_classes))
        chances[:, coding["present"]] = outputs
        return chances

    def as_returned(self, predicted: Array) -> Array:
        """With no probability of quite 0."""
        return (predicted + LEAST_CHANCE) / (predicted + LEAST_CHANCE).sum(axis=1, keepdims=True)


OBJECTIVES: dict[str, type[BlendObjective]] = {
    kind.name: kind for kind in (SquaredErrorObjective, LogLossObjective)
}


def choose_objective(classes: Array | None) -> BlendObjective:
    return SquaredErrorObjective() if classes is None else LogLossObjective(len(classes))


def objective_from(state: dict[str, Any]) -> BlendObjective:
    settings = dict(state)
    return OBJECTIVES[settings.pop("name")](**settings)
