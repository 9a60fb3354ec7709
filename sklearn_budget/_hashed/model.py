"""A fitted hashed model as plain arrays, which predicts without a compiler."""

from typing import TypedDict

import numpy as np
from scipy import sparse

from .._design import Array
from .fields import Batch, Fields
from .slots import bag_slots, term_slots


class Recipe(TypedDict):
    """All that is settled before a pass."""

    fields: Fields
    terms: Array
    start: Array  # the margins before any term
    n_bits: int  # of a slot's number
    rate: float


class HashedModel(TypedDict):
    """Only the slots that were used are stored, and `is_used` has a bit for each slot.

    `n_before` counts the used slots before each 64. `entries` has a row for each used slot, and a
    last of zeros: the weights, and then the root of the sum of the squared gradients. Each is
    the upper half of a float32.
    """

    recipe: Recipe
    is_used: Array
    n_before: Array
    entries: Array


def widened(entries: Array) -> Array:
    return np.left_shift(entries, 16, dtype=np.uint32).view(np.float32)


def with_classes(model: HashedModel, places: Array, shares: Array) -> HashedModel:
    """A classifier's classes take these `places` among more. The new ones begin at their shares."""
    if len(places) == len(shares):
        return model
    recipe, old = model["recipe"], model["entries"]
    entries, start = np.zeros((len(old), len(shares) + 1), old.dtype), np.log(shares)
    own = places[-len(recipe["start"]) :]  # of two classes, only the second has weights
    entries[:, own], entries[:, -1] = old[:, :-1], old[:, -1]
    known = np.append([0.0] * (len(places) - len(own)), recipe["start"])
    start[places] = known - np.log(np.exp(known).sum())
    return model | {"entries": entries, "recipe": recipe | {"start": start}}


def _entries(model: HashedModel, slots: Array) -> Array:
    words, bits = model["is_used"][slots >> 6], np.uint64(1) << (slots & 63).astype(np.uint64)
    places = model["n_before"][slots >> 6] + np.bitwise_count(words & (bits - np.uint64(1)))
    places[words & bits == 0] = -1
    return widened(model["entries"].take(places, axis=0))


def margins_and_parts(model: HashedModel, batch: Batch) -> tuple[Array, Array]:
    """The parts have each term's entries on the last axis, and the bag's sum as a last term."""
    bags, recipe, n_bits = batch.bags, model["recipe"], model["recipe"]["n_bits"]
    of_terms = _entries(model, term_slots(batch.values, recipe["terms"], n_bits))
    by_row = sparse.csr_array(
        (bags.data, np.arange(bags.nnz), bags.indptr), (len(of_terms), bags.nnz)
    )
    of_bags = by_row @ _entries(model, bag_slots(bags.indices, n_bits))
    of_bags[:, -1] = np.diff(bags.indptr)
    parts = np.concatenate([of_terms, of_bags[:, None]], axis=1)
    return recipe["start"] + parts[:, :, :-1].sum(axis=1, dtype=np.float64), parts
