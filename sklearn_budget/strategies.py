"""Strategies with settings, for the `strategy` parameter of a search.

Their names and settings are public. How a search drives them is not.
"""

import math
from dataclasses import dataclass

from ._checks import check_number, check_option
from ._search.planning.auto import AutoPolicy
from ._search.planning.costs import Costs
from ._search.planning.problem import Policy, Problem
from ._search.planning.slices import CoarsePolicy, UniformPolicy
from ._stored import Stored

__all__ = ["Coarse", "Uniform"]


class _Strategy(Stored):
    _needs_penalty = False

    def _policy(self, problem: Problem, costs: Costs) -> Policy:
        raise NotImplementedError


class _Auto(_Strategy):
    def _policy(self, problem: Problem, costs: Costs) -> Policy:
        return AutoPolicy(problem, costs)


@dataclass(frozen=True)
class Uniform(_Strategy):
    """Give each of the K candidates the same share of the budget T, and take the best.

    It competes with the best candidate given T/K.

    Examples
    --------
    >>> from sklearn_budget.strategies import Uniform
    >>> Uniform()
    Uniform()
    """

    def _policy(self, problem: Problem, costs: Costs) -> Policy:
        return UniformPolicy(problem, costs)


@dataclass(frozen=True, kw_only=True)
class Coarse(_Strategy):
    """Share the budget T among a coarse grid of nested classes, and take the best.

    The grid has about log T members for each chain of classes, however many classes there are,
    so it competes with the best class given T / log T. The search needs a `penalty`.

    Parameters
    ----------
    ratio : float, default=2.0
        Each class is held by a member of the grid whose penalty is at most this many times its
        own. A smaller ratio gives a finer grid, and less time for each member.
    loss_bound : float, default=inf
        The largest value of the loss. A class whose penalty would exceed it even with the whole
        budget is left out.

    Examples
    --------
    >>> from sklearn_budget.strategies import Coarse
    >>> Coarse(ratio=1.5)
    Coarse(ratio=1.5, loss_bound=inf)
    """

    ratio: float = 2.0
    loss_bound: float = math.inf
    _needs_penalty = True

    def __post_init__(self) -> None:
        check_number("ratio", self.ratio, above=1)
        check_number("loss_bound", self.loss_bound, above=0, infinite=True)

    def _policy(self, problem: Problem, costs: Costs) -> Policy:
        return CoarsePolicy(problem, costs, ratio=self.ratio, loss_bound=self.loss_bound)


_NAMED: dict[str, _Strategy] = {"auto": _Auto(), "uniform": Uniform(), "coarse": Coarse()}


def _resolve(strategy: object, *, has_penalty: bool) -> _Strategy:
    if not isinstance(strategy, _Strategy):
        strategy = _NAMED[check_option("strategy", strategy, _NAMED)]
    if strategy._needs_penalty and not has_penalty:
        raise ValueError(
            f"The {type(strategy).__name__.lower()} strategy needs a penalty, such as one from "
            "sklearn_budget.penalties. Without one, use strategy='auto'."
        )
    return strategy
