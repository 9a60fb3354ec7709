"""Noticing a column that all but gives away the target."""

import warnings

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from .._design import Array
from .data import Training

_ROWS, _COLUMNS = 4000, 500
_LEAST_CHANGES = 20  # of y between neighbours by chance, for their absence to mean anything
_LEFT_OF_CLASSES, _LEFT_OF_RANKS = 0.03, 0.005  # of what chance would give


def warn_of_leaks(data: Training) -> None:
    """Sort some rows by each column. If neighbours then nearly always agree in y, it is a leak."""
    X, y, layout, is_classification = data.matrix, data.y, data.layout, data.classes is not None
    rows = np.random.default_rng(0).choice(len(y), min(len(y), _ROWS), replace=False)
    some, target = X[:, :_COLUMNS][rows], y[rows] if is_classification else rankdata(y[rows])

    def roughness(order: Array) -> float:
        steps = np.diff(target[order].astype(np.float64))
        return float(np.count_nonzero(steps) if is_classification else steps @ steps)

    if np.count_nonzero(np.diff(target)) < _LEAST_CHANGES:
        return
    bar = roughness(np.arange(len(rows))) * (
        _LEFT_OF_CLASSES if is_classification else _LEFT_OF_RANKS
    )
    bar += (
        is_classification * (len(np.unique(target)) - 1) * (len(rows) > 10 * len(np.unique(target)))
    )
    leaks = [
        data.schema["columns"][layout.sources[place]]["name"] if data.schema else place
        for place, column in enumerate((some.toarray() if sparse.issparse(some) else some).T)
        if place not in layout.texts and roughness(np.argsort(column, kind="stable")) <= bar
    ]
    for name in dict.fromkeys(leaks):
        warnings.warn(
            f"Column {name!r} all but gives away y. If it will not be known when you predict, or "
            "only reflects how the rows were sorted, drop it: the scores would be too good.",
            UserWarning,
            stacklevel=6,
        )
