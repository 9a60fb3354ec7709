"""Predictions for a source, a block at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._table.frames import is_frame
from .batches import Roles, stacked
from .blocks import frames_in_order
from .kinds import Source


def by_block(predict: Callable[[Any], Any], source: Source) -> Any:
    """All the results, in the order of the source's rows."""
    parts = [predict(frame) for frame in frames_in_order(source, Roles())]
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, "csr")
    if isinstance(parts[0], list):  # the probabilities of several targets
        return [np.concatenate(each) for each in zip(*parts, strict=True)]
    return stacked(parts) if is_frame(parts[0]) else np.concatenate(parts)
