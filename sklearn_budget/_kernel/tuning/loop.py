"""The tuning loop. Each round improves the kernel at one rank, and asks whether twice that pays."""

from collections.abc import Callable
from dataclasses import replace

from ..._design import Array, serial_blas
from ..kernels import Kernel
from ..plan import TimePlan
from ..sample import Sample
from .metric_tuner import MetricTuner
from .tuner import FIRST_RANK, Tuned, Tuner
from .validator import MetricValidator, Validator

_LARGE_GAIN = 0.03  # of the error: a move that gains more is repeated before the rank rises
_LONGEST_STRIDE = 2.8


def tune(
    kernel: Kernel,
    sample: Sample,
    Y: Array,
    plan: TimePlan,
    say: Callable[[str], None],
    *,
    learns_form: bool,
) -> Tuned:
    """A named kernel without a transform has its metric learned, and with `learns_form` its form.

    The rank is chosen too, unless the plan has fixed it.
    """
    fixed = kernel.is_given or kernel.transform is not None
    if fixed and plan.fixed_rank:
        return Tuned(kernel, plan.fixed_rank)
    with serial_blas():  # our own threads share out the work, which BLAS's would only disturb
        if fixed:
            return _rounds(Tuner(Validator(kernel, sample, Y, plan.costs.width), plan), plan, say)
        with plan.spending(plan.costs.encoding(len(sample.rows))):
            validator = MetricValidator(kernel, sample, Y, flexible=learns_form)
        plan.costs = replace(plan.costs, width=validator.width)
        return _rounds(MetricTuner(validator, plan, kernel, learns_form=learns_form), plan, say)


def _rounds(tuner: Tuner, plan: TimePlan, say: Callable[[str], None]) -> Tuned:
    tuner.begin()
    rank, rising = FIRST_RANK, not plan.fixed_rank
    final_rank = plan.fixed_rank or plan.reachable(rank)
    while True:
        gaining = tuner.improve(rank, final_rank)
        say(f"tuned at rank {rank}")
        if gaining and plan.tuning_gain > _LARGE_GAIN:
            continue  # steps are cheapest at the lowest rank at which they still pay
        # The highest rank is taken in one stride if it is near, to spare a round just below it.
        highest = plan.reachable(4 * rank)
        higher = highest if highest < _LONGEST_STRIDE * rank else 2 * rank
        rising = rising and higher > rank and plan.is_worth(higher, tuner.doubling_gain(rank))
        if rising:
            final_rank, rising = higher, higher < highest
        if rising:
            rank *= 2
        elif not gaining:
            return tuner.result(final_rank)
