"""The pickled state of a search."""

from typing import Any

import numpy as np


def search_state(state: dict[str, Any], version: int) -> dict[str, Any]:
    """The attributes that the current state version adds or changes."""
    if version >= 4 or "history_" not in state:
        return {}
    # These came at various times, with no new version. The report takes 0 for unknown, or none.
    names = "_n_rows_given", "_largest_side", "_rounds_kept"
    history = dict(state["history_"])
    history.setdefault("saved", np.zeros(len(history["cost"])))
    return {name: state.get(name, 0) for name in names} | {"history_": history}
