"""The `auto` strategy.

Until something has a score it tries small fits. From then on it does the most thorough thing that
the budget allows: every candidate on every split; or a race on whole splits; or probes on part of
the rows, chosen for what they teach about the final model.
"""

from collections.abc import Sequence

import numpy as np

from ..ledger import Fit, Ledger
from .costs import Costs
from .curves import Curves
from .opening import first_fit, retry
from .outlook import Outlook
from .probes import Prober
from .problem import Problem, by_merit
from .race import Race
from .whole import WholeSplits

POOL = 300  # about so many candidates' curves are predicted in one round
RACE_FITS = 150  # with room for so many fits on whole splits, probes are not worth their planning
RACE_AFTER = 30  # probes, which say where in the grid the race should begin


class AutoPolicy:
    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs, self._curves = problem, costs, Curves(problem)
        self._rng = np.random.default_rng(0)
        self._racing = False

    def next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        problem, costs = self._problem, self._costs
        costs.update(ledger)
        whole, splits = WholeSplits(problem, costs, ledger, running, left), self._splits(ledger)
        if (fits := whole.sweep()) is not None:
            return fits
        if fits := retry(problem, costs, ledger, running, splits[0], left):
            return fits
        if not ledger.n_scored:
            return first_fit(problem, costs, ledger, running, splits[0], left)
        self._curves.update(ledger)
        outlook = Outlook(problem, costs, self._curves, ledger, self._pool(ledger))
        self._racing = self._racing or self._can_race(ledger, outlook, splits[0], left)
        if self._racing:
            return whole.race(splits, outlook.pool[np.argsort(-outlook.hopes(left))])
        prober = Prober(problem, costs, self._curves, ledger, outlook, splits, left)
        return prober.choose(running) or ([] if running else prober.vouch_for_leader())

    def preference(self, ledger: Ledger, left: float) -> list[int]:
        problem, measured = self._problem, ledger.mean_scores()
        if problem.penalty is not None or all(map(ledger.is_complete, measured)):
            return by_merit(problem, ledger, measured)
        self._costs.update(ledger)
        self._curves.update(ledger)
        outlook = Outlook(problem, self._costs, self._curves, ledger, np.array(list(measured)))
        ranking = by_merit(problem, ledger, dict(zip(measured, outlook.values(left), strict=True)))
        # Among those that ran whole splits and can afford all rows, measurements outrank the model.
        able = set(outlook.pool[outlook.final_rows(left) >= problem.n_rows].tolist())
        assured = Race(ledger, self._splits(ledger)).assured()
        runners = by_merit(problem, ledger, {c: assured[c] for c in assured.keys() & able})
        if self._racing:
            return list(dict.fromkeys(runners + ranking))
        places, order = set(runners), iter(runners)
        return [next(order) if candidate in places else candidate for candidate in ranking]

    def _splits(self, ledger: Ledger) -> list[int]:
        """The splits in order, without those on which fits only ever fail."""
        order, enough = self._problem.split_order, min(3, len(self._problem.candidates))
        usable = [s for s in order if s in ledger.scored_splits or ledger.failed_splits[s] < enough]
        return usable or list(order)

    def _can_race(self, ledger: Ledger, outlook: Outlook, split: int, left: float) -> bool:
        problem = self._problem
        leaders = outlook.pool[np.argsort(-outlook.values(left))[:10]]
        costs = self._costs.expected(leaders, np.array([problem.train_sizes[split]]), final=False)
        cheap = np.quantile(costs, 0.8) * RACE_FITS <= left * problem.slots
        return bool(cheap) and len(ledger) >= RACE_AFTER

    def _pool(self, ledger: Ledger) -> np.ndarray:
        """All candidates still in play, or else the best tried, their neighbours and a few more."""
        pool, surface = self._problem.candidates.shuffled, self._curves.surface
        if len(pool) > POOL:
            tried = np.unique(surface.seen.candidates)
            merits = self._curves.table(tried, self._problem.sizes[-1:])[:, 0]
            best = tried[np.argsort(-merits)[: POOL // 4]]
            others = self._rng.choice(pool, min(len(pool), 20 * POOL), replace=False)
            others = others[[not ledger.standing(c).whole for c in others.tolist()]]
            near = others[np.argsort(surface.distances(others, best[:3]).min(axis=1))[: POOL // 2]]
            pool = np.unique(np.concatenate([best, near, others[: POOL // 2]]))
        in_play = pool[[not ledger.standing(c).is_out for c in pool.tolist()]]
        return in_play if in_play.size else pool
