"""The moves that improve a kernel's bandwidth, smoothness and metric.

A move lets some more parameters take gradient steps. It is kept only if it predicts better on the
check rows, which those steps did not see.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ..kernels import OF_DISTANCE, Kernel
from ..plan import TimePlan
from .adam import descend
from .batches import Batch
from .parameters import Parameters
from .scores import Score, standard_gain
from .tuner import COARSE_BATCH, COARSE_RANK, FIRST_RANK, Tuned, Tuner
from .validator import MetricValidator

_FIRST_NU, _NEARLY_RBF = 0.3, 20.0
_FIRST_STEPS = 5
_GAMMA_DOUBT = 2.0  # the prior deviation of log gamma, on a grid
_CHANCE = 3.0  # nats by which a bandwidth must beat the usual one, or it may have been luck
_Z_TO_KEEP, _Z_TO_REPEAT = 0.5, 2.0  # standard errors of a move's gain
# One output of so few coordinates is tuned on a batch of so many rows, which is smaller.
_NARROW, _MOVE_BATCH = 100, 2048
_LEAST_ROWS = 40  # for any move
_RANK_LIMITED = 0.03  # the gain from doubling the rank at which a narrower kernel is tried


@dataclass(frozen=True)
class _Move:
    """`names` are the parameters that it frees, and `start` sets some before it starts."""

    names: tuple[str, ...]
    steps: int
    start: tuple[tuple[str, float], ...] = ()


_SCALES = _Move(("scales",), 12)
_CURVES = _Move(("to_ranks", "log_slopes"), 12, (("to_ranks", 0.3), ("details", 1.0)))
_MIXING = _Move(("mixing",), 8)
_AGAIN = _Move((), 10)


class MetricTuner(Tuner):
    """The form is that of `kernel`, or with `learns_form` hyperbolic of any smoothness."""

    _validator: MetricValidator

    def __init__(
        self, validator: MetricValidator, plan: TimePlan, kernel: Kernel, *, learns_form: bool
    ) -> None:
        super().__init__(validator, plan)
        space, self._named, self._learns_form = validator.space, kernel, learns_form
        nu = _FIRST_NU if learns_form else kernel.nu if kernel.form == "hyperbolic" else math.inf
        self._parameters = space.start() | {"nu": np.log([nu])}
        self._usual = self._parameters
        self._names = ["gamma", "ridge", *["nu"] * learns_form]
        possible = [
            (_SCALES, space.n_groups > 1),
            (_CURVES, len(space.warps.columns) > 0),
            (_MIXING, self._parameters["mixing"].size > 0),
        ]
        self._moves = [move for move, can in possible if can and self._size >= _LEAST_ROWS]

    def begin(self) -> None:
        """Find the bandwidth on a grid first, since far from it the gradient is flat."""
        batch = self._pool.whole(COARSE_BATCH)
        least, usual = self._best_ridge(self._parameters, batch)
        least, self._parameters = least - _CHANCE, usual
        for direction, patience in (1, 2), (-1, 1):
            for power in range(1, 6):
                if self._plan.tuning_left(FIRST_RANK) < 0:
                    break
                shift = direction * power * math.log(5)
                nats, found = self._best_ridge(usual | {"gamma": usual["gamma"] + shift}, batch)
                if (nats := nats + (shift / _GAMMA_DOUBT) ** 2 / 2) < least:
                    least, self._parameters = nats, found
                elif power >= patience:
                    break
        self._usual = self._parameters
        steps = self._affordable_steps(_FIRST_STEPS, COARSE_BATCH, COARSE_RANK, FIRST_RANK)
        for found in self._descend(self._parameters, (), steps, COARSE_RANK, lambda: batch):
            self._parameters = found

    def improve(self, rank: int, final_rank: int) -> bool:
        if self._validator.form != "hyperbolic":
            return False
        is_narrow = len(self._validator.space.own) <= _NARROW and self._plan.costs.outputs == 1
        is_coarse = is_narrow and rank == FIRST_RANK and len(self._pool) > _MOVE_BATCH
        own_rank = COARSE_RANK if is_coarse else rank
        rows, gaining, current = _MOVE_BATCH if is_coarse else self._batch_rows(rank), False, None
        while self._moves:
            move, before = self._moves[0], self._parameters
            steps = self._affordable_steps(move.steps, rows, own_rank, final_rank)
            if 2 * steps < move.steps:
                break  # it waits for a round whose final fit is dearer
            del self._moves[0]
            current = current or self._check(before, rank)
            start = {name: np.full_like(before[name], value) for name, value in move.start}
            path = self._descend(
                before | start, move.names, steps, own_rank, lambda: self._pool.learning(rows)
            )
            self._plan.tuning_gain = 0.0
            # A third of the steps go half of the way. If that is no better, the rest is noise too.
            *_, early = islice(path, (steps + 1) // 3)
            if is_coarse and standard_gain(current, self._check(early, rank)) <= 0:
                continue
            *_, after = path
            # Near a minimum, half of a move has three quarters of its true gain. The harm that it
            # does by fitting noise grows with the square of its length, and so is a quarter.
            half = {name: (before[name] + after[name]) / 2 for name in before}
            candidates = [(self._check(candidate, rank), candidate) for candidate in (after, half)]
            score, best = min(candidates, key=lambda candidate: candidate[0].nats)
            if (gain := standard_gain(current, score)) > _Z_TO_KEEP:
                self._plan.tuning_gain = 1 - score.error / current.error
                self._parameters, current = best, score
                self._names += move.names
                gaining |= gain > _Z_TO_REPEAT and best is after
        self._moves = self._moves or [_AGAIN] * (gaining or self._plan.tunes_at_every_rank)
        if self._named.form not in ("rbf", "hyperbolic"):
            self._switch_to_named_form()
        return gaining

    def result(self, rank: int) -> Tuned:
        parameters, validator = self._parameters, self._validator
        if validator.form == "hyperbolic" and not self._predicts(parameters):
            parameters = self._usual  # whatever has been tuned is noise
        if self._learns_form and parameters["nu"][0] > math.log(_NEARLY_RBF):
            smooth = parameters | {"nu": np.array([np.inf])}
            scores = [self._check(candidate, FIRST_RANK) for candidate in (smooth, parameters)]
            parameters = parameters if standard_gain(*scores) > 0 else smooth
        kernel = validator.kernel(parameters)
        if self._named.form == "rbf" and math.isinf(kernel.nu):
            kernel = replace(kernel, form="rbf")
        n_columns = validator.sample.X.shape[1]
        weights = validator.space.column_weights(parameters, n_columns)
        return Tuned(kernel, rank, weights, validator.layout.leverage)

    def _predicts(self, parameters: Parameters) -> bool:
        """Whether the check rows are predicted better than by a constant (a huge ridge)."""
        constant = self._check(parameters | {"ridge": np.log([1e12])}, 1)
        return standard_gain(constant, self._check(parameters, FIRST_RANK)) > 1

    def _affordable_steps(self, wanted: int, rows: int, rank: int, final_rank: int) -> int:
        """How many steps a move may take. Its checks cost about as much as one more."""
        cost = self._plan.costs.step(min(rows, len(self._pool)), rank)
        return min(wanted, int(self._plan.tuning_left(final_rank) / cost) - 1)

    def _descend(
        self,
        start: Parameters,
        more: tuple[str, ...],
        steps: int,
        rank: int,
        draw: Callable[[], Batch],
    ) -> Iterator[Parameters]:
        def gradient(parameters: Parameters) -> Parameters:
            batch = draw()
            with self._plan.spending(self._plan.costs.step(len(batch.observations), rank)):
                return self._validator.gradient(parameters, batch, rank)

        names = dict.fromkeys([*self._names, *more])
        return descend(start, names, gradient, steps, self._size, self._usual, self._least_ridge)

    def _check(self, parameters: Parameters, rank: int, batch: Batch | None = None) -> Score:
        batch = batch or self._pool.checking(self._batch_rows(rank))
        cost = self._plan.costs.score(len(batch.observations), rank, len(batch.train))
        with self._plan.spending(cost):
            fits = self._validator.on(parameters, batch, rank).fit(math.exp(parameters["ridge"][0]))
            return self._validator.score(batch, fits)

    def _try_narrower(self, batch: Batch, rank: int, error: float, gain: float) -> None:
        """A fit that is short of landmarks prefers a wider kernel than the final fit will.

        So a narrower one wins even when it is a little worse, the more so the more rank is paying.
        Least squares on classes prefers a wider one still than the classifier's own loss does.
        """
        if gain > _RANK_LIMITED and self._validator.form in OF_DISTANCE:
            narrower = self._parameters | {"gamma": self._parameters["gamma"] + math.log(2.5)}
            allowed = gain if self._validator.sample.labelled else gain / 2
            if self._check(narrower, rank, batch).error < error * (1 + allowed):
                self._parameters = narrower

    def _switch_to_named_form(self) -> None:
        """The scales were learned with the rbf kernel. Any other now chooses only its gamma."""
        self._validator.form, log_gamma = self._named.form, self._parameters["gamma"]
        if self._named.form == "laplacian":  # which sums distances, and not their squares
            log_gamma = (log_gamma - math.log(max(self._validator.space.n_groups, 1))) / 2
        shifts = math.log(2) * (np.zeros(1) if self._named.form == "linear" else np.arange(-5, 3))
        batch = self._pool.whole(COARSE_BATCH)
        found = [
            self._best_ridge(self._parameters | {"gamma": log_gamma + s}, batch) for s in shifts
        ]
        best = np.argmin([nats for nats, _ in found] + (shifts / _GAMMA_DOUBT) ** 2 / 2)
        self._parameters = found[best][1]
