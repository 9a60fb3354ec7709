"""The pickled form of every public class: its attributes and a state version."""

import inspect
from typing import Any

STATE_VERSION = 5
_VERSION_KEY = "_state_version"


class Stored:
    """Mixin that keeps old pickles readable.

    A subclass defined in a private module sets ``__module__`` to its public path, and holds no
    instance of a private class, so that a pickle names nothing that may move.
    """

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), _VERSION_KEY: STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_VERSION_KEY)
        if version > STATE_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored by a newer sklearn-budget (state version "
                f"{version}; this release reads up to {STATE_VERSION}). Upgrade to load it."
            )
        # A parameter added since the object was stored takes its default.
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                state.setdefault(name, parameter.default)
        vars(self).update(state)
        self._migrate(version)

    def _migrate(self, version: int) -> None:
        """Bring the attributes that were stored in that state version up to date."""
