"""Features that are constructed from a table's columns, as plain arrays.

They are computed with a row for each feature, and in single precision, so that a value's last
digit, which a trip through text may change, does not matter.
"""

from typing import TypedDict

import numpy as np
from scipy import sparse

from .._design import Array, spans
from .codes import code_slots
from .hashing import entry_hashes
from .key_index import KeyIndex

#: A stored feature names one by its place.
OPERATIONS = [np.subtract, np.add, np.divide, np.multiply]
SIGNS = "-+/*"
_LARGEST = 1e30
_ENTRIES_AT_ONCE = 2**17


class Crosses(TypedDict):
    """A cross is a set of columns, and a level of it is one combination of their values.

    `keys` has the sorted hashes of the levels of all the crosses. `statistics` has a row for each
    target's mean and a last row of counts. Its columns follow `keys`, and end with an unseen level.
    Each row of `used` is a cross and one of those statistics.
    """

    columns: list[list[int]]
    keys: Array
    statistics: Array
    used: Array


class GroupMean(TypedDict):
    """A number's `means` within a category: for a rare level, and then for each code."""

    number: int
    category: int
    is_deviation: bool  # whether the feature is the number less that mean
    means: Array


class Constructed(TypedDict):
    """The features, in order. A row of a stage has an operation and its operands' places.

    Those are counted over the table's columns and then the results of the earlier stages. `gains`
    has the share of a booster's gain that each feature had when it was chosen.
    """

    stages: list[Array]
    group_means: list[GroupMean]
    crosses: Crosses
    gains: Array


def as_features(values: Array) -> Array:
    """In single precision, with infinity as a large number."""
    return np.clip(values, -_LARGEST, _LARGEST).astype(np.float32)


def arithmetic(pairs: Array, operands: Array) -> Array:
    """`operands` has a row for each, and so has the result for each of the `pairs`."""
    found = np.empty((len(pairs), operands.shape[1]), operands.dtype)
    with np.errstate(all="ignore"):
        for row, (operation, left, right) in zip(found, pairs.tolist(), strict=True):
            OPERATIONS[operation](operands[left], operands[right], out=row)
    return found


def through_stages(stages: list[Array], columns: Array) -> Array:
    """The results of all the stages, from the table's columns as rows."""
    operands = columns
    for pairs in stages:
        operands = np.vstack([operands, arithmetic(pairs, operands)])
    return as_features(operands[len(columns) :])


def of_group_mean(feature: GroupMean, columns: Array) -> Array:
    means = feature["means"].take(code_slots(columns[feature["category"]]))
    return as_features(columns[feature["number"]] - means if feature["is_deviation"] else means)


def column_hashes(columns: Array, places: list[int]) -> Array:
    """A row for each of these columns. A level's key is the sum over its cross."""
    # The shift keeps 0 from hashing to 0, which would give two crosses a key in common.
    values = as_features(columns[places]).astype(np.float64)
    values[values == 0] = 3 * _LARGEST
    return entry_hashes(values.T, places).T


class Constructor:
    """Gives the features of any rows."""

    def __init__(self, features: Constructed) -> None:
        self._features, crosses = features, features["crosses"]
        self._hashed = sorted({column for cross in crosses["columns"] for column in cross})
        members = [[column in cross for column in self._hashed] for cross in crosses["columns"]]
        shape = len(members), len(self._hashed)
        self._members = sparse.csr_array(np.array(members, np.uint64).reshape(shape))
        self._index = KeyIndex(crosses["keys"])

    def __call__(self, values: Array) -> Array:
        """With a column for each feature."""
        found = np.empty((len(values), len(self._features["gains"])), np.float32)
        for rows in spans(0, len(values), _ENTRIES_AT_ONCE // (found.shape[1] + 1)):
            found[rows] = self._of(np.ascontiguousarray(values[rows].T, np.float64)).T
        return found

    def _of(self, columns: Array) -> Array:
        features, crosses = self._features, self._features["crosses"]
        parts = [through_stages(features["stages"], columns)]
        parts += [of_group_mean(each, columns) for each in features["group_means"]]
        if self._hashed:
            places = self._index.places(self._members @ column_hashes(columns, self._hashed))
            statistics, (cross, statistic) = crosses["statistics"], crosses["used"].T
            parts.append(statistics.take(places[cross] + statistic[:, None] * statistics.shape[1]))
        return np.vstack(parts)
