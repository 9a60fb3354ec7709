"""What leaving out one row at a time shows, from the ridge fit for which that is exact."""

import numpy as np

from .._design import Array, spans
from .spectrum import Spectrum

_OTHER_ROWS = 1000  # beside the landmarks, among which are the rows that lie apart
_RIDGES = 2.0 ** np.arange(2, -56, -1)  # of the largest eigenvalue
_LEAST_UNSEEN = 1e-10


def equivalent_ridge(spectrum: Spectrum, dof: float) -> float:
    """The ridge whose fit has so many degrees of freedom."""
    ridges = _RIDGES * spectrum.values[0]
    freedom = spectrum.values @ (1 / np.add.outer(spectrum.values, ridges))
    return float(np.exp(np.interp(dof, freedom, np.log(ridges))))


def leave_one_out(spectrum: Spectrum, Y: Array, ridge: float, places: Array) -> Array:
    """What the ridge fit to all other observations predicts at each of these places."""
    sample, inverses, found = spectrum.factor.sample, 1 / (spectrum.values + ridge), []
    for part in spans(0, len(places), 1024):
        rows = places[part]
        Z = spectrum.functions(rows)
        unseen = 1 - sample.observation_weights[rows] * (Z**2 @ inverses)
        residuals = Y[rows] - Z @ (inverses[:, None] * spectrum.pulls)
        found.append(Y[rows] - residuals / np.maximum(unseen, _LEAST_UNSEEN)[:, None])
    return np.vstack(found)


def hidden_risk(spectrum: Spectrum, Y: Array, dof: Array) -> Array:
    """For fits of these degrees of freedom, the leave-one-out loss less the generalised one.

    Generalised cross-validation gives every row the mean leverage. That matters where some rows lie
    apart from the rest: a fit that has run for long passes through them, and swings wildly around
    them, where a new row may fall. Both losses are those of the ridge fit with the same freedom.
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
        unseen = 1 - sample.observation_weights[rows, None] * (Z**2 @ inverses)
        inflation = np.maximum(unseen, _LEAST_UNSEEN) ** -2 - mean_unseen**-2
        excess += (stands_for[part] * sample.weights[rows]) @ (errors * inflation)
    return np.interp(dof, freedom, np.maximum(excess, 0))
