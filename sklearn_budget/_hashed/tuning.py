"""Choosing the terms and the rate, by their progressive loss on a sample."""

import itertools
import math
import time
from collections.abc import Iterator

import numpy as np
from scipy.special import expit, softmax

from .._design import Array
from . import kernels
from .fields import Batch, Fields
from .learner import Learner, Targets
from .model import Recipe
from .slots import multipliers

Term = tuple[int, int, int]

_RATES, _FIRST_RATE = 0.1 * 2.0 ** np.arange(-4, 5), 4
_LEAST_BITS, _MOST_BITS, _MOST_NUMBERS = 14, 24, 2**27  # of the table
_SLOTS_A_VALUE = 3
_FEW_FIELDS = 5  # with no more, every pair is taken
_MOST_CROSSED, _MOST_CROSSES, _CROSSES_A_ROUND = 40, 24, 6
_PRIOR_ROWS = 30
_LEAST_GAIN = 2e-4  # of the loss
_MOST_OUTPUTS = 3  # on which a cross is tried


def _term(*fields: int) -> Term:
    first, second, third = sorted((*fields, 0, 0), reverse=True)[:3]
    return first, second, third


class Tuner:
    """The sample's rows are in random order, and stand for `n_rows`."""

    def __init__(
        self, fields: Fields, sample: Batch, targets: Targets, start: Array, n_rows: int
    ) -> None:
        self._fields, self._sample, self._targets = fields, sample, targets
        self._start, self._n_rows = start, n_rows
        self._by_field = np.ascontiguousarray(sample.values.T)

    def recipe(self, deadline: float) -> Recipe:
        """The best that was found by `deadline` on `time.perf_counter`."""
        n_fields = len(self._fields["sizes"]) - 1
        terms = [_term(field) for field in range(n_fields + 1)]
        if n_fields <= _FEW_FIELDS:
            terms += [_term(*pair) for pair in itertools.combinations(range(1, n_fields + 1), 2)]
        loss, margins = self._tried(terms, _RATES[_FIRST_RATE])
        if n_fields > 2:
            terms += itertools.islice(self._crosses(terms, loss, margins, deadline), _MOST_CROSSES)
        return self._recipe(terms, self._best_rate(terms), self._n_rows)

    def _recipe(self, terms: list[Term], rate: float, n_rows: int) -> Recipe:
        """With a table that is large enough for so many rows."""
        n_entries = self._sample.bags.nnz * n_rows / len(self._targets.y) / 4
        n_values = np.minimum(self._fields["sizes"][np.array(terms)].prod(axis=1), n_rows).sum()
        wanted = max(math.ceil(math.log2(_SLOTS_A_VALUE * (n_values + n_entries))), _LEAST_BITS)
        n_bits = min(wanted, _MOST_BITS, int(math.log2(_MOST_NUMBERS / (len(self._start) + 1))))
        return Recipe(
            fields=self._fields, terms=np.array(terms), start=self._start, n_bits=n_bits, rate=rate
        )

    def _tried(self, terms: list[Term], rate: float) -> tuple[float, Array]:
        learner = Learner(self._recipe(terms, rate, len(self._targets.y)))
        return learner.learn(self._sample, self._targets)

    def _best_rate(self, terms: list[Term]) -> float:
        """Downhill from the first, until the loss rises."""
        best, least = _FIRST_RATE, self._tried(terms, _RATES[_FIRST_RATE])[0]
        for step in (1, -1):
            while 0 <= best + step < len(_RATES):
                if not (loss := self._tried(terms, _RATES[best + step])[0]) < least:
                    break
                best, least = best + step, loss
            if best != _FIRST_RATE:
                break
        return float(_RATES[best])

    def _derivatives(self, margins: Array) -> tuple[Array, Array]:
        """The loss's slope and curvature, with a row for each of the commonest outputs."""
        y, n_classes = self._targets.y, self._targets.n_classes
        if self._targets.are_counts:
            means = np.exp(np.minimum(margins.T, kernels.LARGEST_LINK))
            slopes, curvatures = 2 * (means - y), 2 * means
        elif not n_classes:
            slopes, curvatures = 2 * (margins.T - y), np.full((1, len(y)), 2)
        else:
            chances = expit(margins.T) if n_classes == 2 else softmax(margins.T, axis=0)
            classes = np.argsort(-self._start, kind="stable")[:_MOST_OUTPUTS]
            chances, labels = chances[classes], classes[:, None] + (n_classes == 2)
            slopes, curvatures = chances - (y == labels), chances * (1 - chances)
        weights = self._targets.weights
        return (slopes * weights).astype(np.float32), (curvatures * weights).astype(np.float32)

    def _crosses(
        self, terms: list[Term], loss: float, margins: Array, deadline: float
    ) -> Iterator[Term]:
        """Pairs first, and then those that were taken with one field more.

        All are tried on the same residuals. The best are then tried again in turn, each on what
        the last has left, since many say the same thing.
        """
        slopes, curvatures = self._derivatives(margins)
        priors = _PRIOR_ROWS * curvatures.mean(axis=1) + 1e-12

        def gain(term: Term, *, is_kept: bool = False) -> float:
            fields = tuple(self._by_field[field] for field in term)
            factors = multipliers(np.array([term]))[0]
            outputs = zip(slopes, curvatures, priors.tolist(), strict=True)
            return sum(kernels.cross_gain(fields, factors, *own, is_kept) for own in outputs)

        fields, known = self._fields_to_cross(), set(terms)
        waiting = [_term(b, a) for k, a in enumerate(fields) for b in fields[:k]]
        waiting += [_term(*t[:2], f) for t in terms if t[1] for f in fields if f not in t]
        while waiting := [term for term in dict.fromkeys(waiting) if term not in known]:
            timely = itertools.takewhile(lambda _: time.perf_counter() < deadline, waiting)
            gains = {term: gain(term) for term in timely}
            useful = [
                t for t in sorted(gains, key=gains.__getitem__) if gains[t] > _LEAST_GAIN * loss
            ]
            taken: list[Term] = []
            while useful and len(taken) < _CROSSES_A_ROUND:
                term = useful.pop()
                if (now := gain(term)) > _LEAST_GAIN * loss and now > gains[term] / 3:
                    gain(term, is_kept=True)
                    taken.append(term)
            if not taken:
                return
            yield from taken
            known.update(taken)
            waiting = [_term(*t[:2], f) for t in taken if not t[2] for f in fields if f not in t]
            waiting += useful[::-1]

    def _fields_to_cross(self) -> list[int]:
        """Those that say most about y alone come first."""
        slopes, curvatures = self._derivatives(np.tile(self._start, (len(self._targets.y), 1)))
        prior, zeros = _PRIOR_ROWS * float(curvatures[0].mean()) + 1e-12, self._by_field[0]
        factors = multipliers(np.array([[1, 0, 0]]))[0]
        gains = [
            kernels.cross_gain((own, zeros, zeros), factors, slopes[0], curvatures[0], prior, False)
            for own in self._by_field[1:]
        ]
        return (np.argsort(gains)[::-1][:_MOST_CROSSED] + 1).tolist()
