"""The words of texts, and the pairs of neighbouring words, as hashes. It needs no vocabulary."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .._design import Array
from .slots import N_HASHES, mixed

_PLACES = 32  # in a word: later letters hash as if they came round again
_BYTES_AT_ONCE = 2**18
_PAIRED_WORDS = 200  # a longer text has too many pairs for any to tell
_FULL_WORDS = 16  # a longer text's words count for less, so that it weighs no more than this many

_IS_LETTER = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
_LETTER_HASHES = mixed(np.arange(1, 256 * _PLACES + 1, dtype=np.uint64)).astype(np.uint32)


def word_bags(texts: Sequence[str], salt: int) -> sparse.csr_array:
    """A row for each text, in which a word counts once. Columns of text differ in their `salt`."""
    encoded = [text.lower().encode(errors="replace") + b" " for text in texts]
    ends = np.cumsum([0, *map(len, encoded)])
    cuts = np.unique([*np.searchsorted(ends, range(0, ends[-1], _BYTES_AT_ONCE)), len(texts)])
    hashes, counts = [np.empty(0, np.uint32)], [np.zeros(1, np.intp)]
    for start, stop in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        words, starts = _words(np.frombuffer(b"".join(encoded[start:stop]), np.uint8))
        n_words = np.diff(np.searchsorted(starts, ends[start : stop + 1] - ends[start]))
        words, rows = (
            words.astype(np.uint64),
            np.arange(stop - start, dtype=np.uint64).repeat(n_words),
        )
        is_pair = (rows[:-1] == rows[1:]) & (n_words <= _PAIRED_WORDS).repeat(n_words)[1:]
        pairs = (words[:-1][is_pair] << np.uint64(32)) + words[1:][is_pair]
        keys = mixed(np.append(words, pairs) + np.uint64(salt)) >> np.uint64(34)
        keys = np.sort(keys + (np.append(rows, rows[1:][is_pair]) << np.uint64(32)))
        keys = keys[np.diff(keys, prepend=~keys[:1]) != 0]
        hashes.append(keys.astype(np.uint32))
        counts.append(np.bincount((keys >> np.uint64(32)).astype(np.intp), minlength=stop - start))
    sizes = np.concatenate(counts)
    values = np.sqrt(2 * _FULL_WORDS / np.maximum(sizes, 2 * _FULL_WORDS)).astype(np.float32)
    parts = values.repeat(sizes), np.concatenate(hashes).astype(np.int32), sizes.cumsum()
    return sparse.csr_array(parts, shape=(len(texts), N_HASHES))


def _words(letters: Array) -> tuple[Array, Array]:
    """Each word's hash, and where it starts. The bytes must end in a space."""
    is_letter = _IS_LETTER[letters]
    edges = np.flatnonzero(np.diff(is_letter, prepend=False))
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    if not len(starts):
        return np.empty(0, np.uint32), starts
    firsts = (np.cumsum(lengths) - lengths).astype(np.int32)
    places = np.arange(lengths.sum(), dtype=np.int32) - firsts.repeat(lengths)
    hashes = _LETTER_HASHES[(places % _PLACES << 8) + letters[is_letter]]
    return np.add.reduceat(hashes, firsts, dtype=np.uint32), starts
