"""A fitted model that has come back from a worker, and what holds on to such models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol

from .trials import FINAL, TrialT


@dataclass
class Held(Generic[TrialT]):
    trial: TrialT
    read: Callable[[], Any]
    load_time: float

    def load(self) -> Any:
        """A final model, which is the largest and is likely to be returned, is read only once."""
        model = self.read()
        if self.trial.split == FINAL:
            self.read, self.load_time = (lambda: model), 0.0
        return model


class Keeper(Protocol[TrialT]):
    """A client's store of models. A checkpoint keeps the files of those in `held`."""

    held: dict[Any, Held[TrialT]]

    def add(self, model: Held[TrialT]) -> None: ...
