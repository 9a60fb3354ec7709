"""The risk that generalised cross-validation misses by giving every row the mean leverage.

It matters where some rows lie apart from the rest. A fit that has run for long passes through
them, and swings wildly around them, where a new row may fall.
"""

import numpy as np

from .._design import Array, spans
from .spectrum import Spectrum

_OTHER_ROWS = 1000  # beside the landmarks, among which are the rows that lie apart
_RIDGES = 2.0 ** np.arange(2, -56, -1)  # of the largest eigenvalue
_LEAST_UNSEEN = 1e-10


def hidden_risk(spectrum: Spectrum, Y: Array, dof: Array) -> Array:
    """For fits of these degrees of freedom, the leave-one-out loss less the generalised one.

    Both are those of the ridge fit with the same freedom, for which leaving out is exact.
    """
    factor, values = spectrum.factor, spectrum.values
    sample, places = factor.sample, factor.pivots.places
    others = np.setdiff1d(np.arange(len(Y)), places)
    drawn = others[:: len(others) // _OTHER_ROWS + 1]
    stands_for = np.append(
        np.ones(len(places)), np.full(len(drawn), len(others) / (len(drawn) or 1))
    )
    places = np.append(places, drawn)
    inverses = 1 / np.add.outer(values, _RIDGES * values[0])
    coefs, freedom = inverses[:, :, None] * spectrum.pulls[:, None], values @ inverses
    mean_unseen = np.maximum(1 - freedom / sample.size, _LEAST_UNSEEN)
    excess = np.zeros(len(_RIDGES))
    for part in spans(0, len(places), 1024):
        rows = places[part]
        Z = spectrum.functions(rows)
        errors = np.square(np.tensordot(Z, coefs, 1) - Y[rows, None]).sum(axis=2) / 2
        unseen = 1 - (sample.weights / sample.counts)[rows, None] * (Z**2 @ inverses)
        inflation = np.maximum(unseen, _LEAST_UNSEEN) ** -2 - mean_unseen**-2
        excess += (stands_for[part] * sample.weights[rows]) @ (errors * inflation)
    return np.interp(dof, freedom, np.maximum(excess, 0))
