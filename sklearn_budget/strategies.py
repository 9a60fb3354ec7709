"""Strategies with settings, for the `strategy` parameter of a search.

Their names and settings are public. How a search drives them is not.
"""

import math
from dataclasses import dataclass

from ._common.checks import check_number, check_option
from ._common.stored import Stored
from ._engine.costs import Costs
from ._search.planning.auto import AutoAllocator
from ._search.planning.bandit import BanditAllocator
from ._search.planning.coarse import CoarseAllocator, FastRateAllocator
from ._search.planning.problem import Allocator, Problem
from ._search.planning.uniform import UniformAllocator

__all__ = ["Bandit", "Coarse", "FastRate", "Uniform"]


class _Strategy(Stored):
    def _allocator(self, problem: Problem, costs: Costs) -> Allocator:
        raise NotImplementedError


class _Auto(_Strategy):
    def _allocator(self, problem: Problem, costs: Costs) -> Allocator:
        return AutoAllocator(problem, costs)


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

    def _allocator(self, problem: Problem, costs: Costs) -> Allocator:
        return UniformAllocator(problem, costs)


@dataclass(frozen=True, kw_only=True)
class Coarse(_Strategy):
    """Share the budget T among a coarse grid of nested classes, and take the best.

    The grid has about log T members for each chain of classes, however many classes there are,
    so it competes with the best class given T / log T. Without a `penalty`, it estimates one.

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

    def __post_init__(self) -> None:
        check_number("ratio", self.ratio, above=1)
        check_number("loss_bound", self.loss_bound, above=0, infinite=True)

    def _allocator(self, problem: Problem, costs: Costs) -> Allocator:
        return CoarseAllocator(problem, costs, ratio=self.ratio, loss_bound=self.loss_bound)


@dataclass(frozen=True, kw_only=True)
class FastRate(Coarse):
    """Like `Coarse`, but take the largest class that beats each smaller one on its own rows.

    Comparing on the same rows cancels the noise of order 1/√n, so it suits penalties of order
    1/n. It competes with the best class given T / log² T.

    Parameters
    ----------
    ratio, loss_bound : float
        As in `Coarse`.
    weight : float, default=1.0
        Of the penalties in each comparison. The worst case of the theory asks for 3.5.

    Examples
    --------
    >>> from sklearn_budget.strategies import FastRate
    >>> FastRate(weight=2.0).weight
    2.0
    """

    weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("weight", self.weight, at_least=0)

    def _allocator(self, problem: Problem, costs: Costs) -> Allocator:
        return FastRateAllocator(
            problem, costs, ratio=self.ratio, loss_bound=self.loss_bound, weight=self.weight
        )


@dataclass(frozen=True, kw_only=True)
class Bandit(_Strategy):
    """Give more and more time to whichever class looks best, and take the one that got the most.

    The classes need not be nested, and the cost of choosing grows linearly with their number.

    Parameters
    ----------
    opening : float, default=0.03
        The share of the budget that goes to playing every class once.
    spread : float, default=None
        The standard deviation of one row's loss, which scales the bonus for being little tried.
        By default it is estimated from how scores move as samples grow.

    Examples
    --------
    >>> from sklearn_budget.strategies import Bandit
    >>> Bandit(spread=0.5)
    Bandit(opening=0.03, spread=0.5)
    """

    opening: float = 0.03
    spread: float | None = None

    def __post_init__(self) -> None:
        if check_number("opening", self.opening, above=0) > 1:
            raise ValueError(f"opening must be a share of at most 1; got {self.opening!r}.")
        if self.spread is not None:
            check_number("spread", self.spread, above=0)

    def _allocator(self, problem: Problem, costs: Costs) -> Allocator:
        return BanditAllocator(problem, costs, opening=self.opening, spread=self.spread)


_NAMED: dict[str, _Strategy] = {
    "auto": _Auto(),
    "uniform": Uniform(),
    "coarse": Coarse(),
    "fast_rate": FastRate(),
    "bandit": Bandit(),
}


def _resolve(strategy: object) -> _Strategy:
    if isinstance(strategy, _Strategy):
        return strategy
    return _NAMED[check_option("strategy", strategy, _NAMED)]
