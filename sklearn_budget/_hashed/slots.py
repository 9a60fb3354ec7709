"""From terms to slots. Stored models rely on these hashes, and `kernels.py` repeats them."""

import numpy as np

from .._design import Array

N_HASHES = 2**31 - 1  # of a bag's entries
GOLDEN = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio, made odd


def mixed(bits: Array) -> Array:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(GOLDEN)
    return bits ^ (bits >> np.uint64(32))


def multipliers(terms: Array) -> Array:
    """For each term, an odd factor for each of its three fields, and a number to add."""
    names = mixed(
        mixed(mixed(terms[:, 0].astype(np.uint64) + np.uint64(1)) + terms[:, 1].astype(np.uint64))
        + terms[:, 2].astype(np.uint64)
    )
    return mixed(names[:, None] + np.arange(4, dtype=np.uint64)) | np.uint64(1)


def _slots(keys: Array, n_bits: int) -> Array:
    keys = (keys ^ (keys >> np.uint64(32))) * np.uint64(GOLDEN)
    return (keys >> np.uint64(64 - n_bits)).astype(np.intp)


def term_slots(values: Array, terms: Array, n_bits: int) -> Array:
    """`values` has a column for each field. Field 0 is always 0, and fills a term up to three."""
    factors, values = multipliers(terms), values.astype(np.uint64)
    keys = factors[:, 3] + values[:, terms[:, 0]] * factors[:, 0]
    for place in (1, 2):
        keys += values[:, terms[:, place]] * factors[:, place]
    return _slots(keys, n_bits)


def bag_slots(hashes: Array, n_bits: int) -> Array:
    return _slots((hashes.astype(np.uint64) + np.uint64(1)) * np.uint64(GOLDEN), n_bits)
