"""The engine's model of costs, for fits that share work or give up rounds."""

import numpy as np

from ..._engine.budget import Account, Budget
from ..._engine.costs import Costs, DeclaredCosts
from ..._engine.timing import LearnedCosts
from ..._engine.trials import History
from ..trials import SearchTrial
from .problem import Problem


def costs_for(problem: Problem, budget: Budget) -> Costs:
    if isinstance(budget, Account):
        return DeclaredCosts(problem.space, problem.min_rows, budget.cost)
    return SearchCosts(problem)


class SearchCosts(LearnedCosts[SearchTrial]):
    """It learns the time of a plain fit: one that shares no work, and grows all its rounds."""

    def __init__(self, problem: Problem) -> None:
        max_rows = max(problem.n_rows, *problem.train_sizes)
        super().__init__(problem.space, problem.history(), problem.min_rows, max_rows)
        self._problem = problem
        self._growing = 0, 0.0  # the most rows on which an ensemble grew, and its share of the time

    def update(self, history: History[SearchTrial]) -> None:
        for trial in history.trials[self._n_trials :]:
            if trial.outcome.growing:
                self._growing = max(self._growing, (trial.n_samples, trial.outcome.growing))
        super().update(history)

    def _needed_share(self, candidates: np.ndarray, final: bool) -> np.ndarray:
        """An ensemble's final fit gives up its later rounds before any rows."""
        problem = self._problem
        if not final or problem.rounds is None or problem.needs_all_rows:
            return np.ones(len(candidates))
        return 1 - self._growing[1] * problem.rounds.spare_share(candidates.tolist())

    def _plain_seconds(self, trial: SearchTrial) -> float:
        outcome = trial.outcome
        return max(trial.cost + outcome.saved + outcome.handling_time, 1e-5) - outcome.surplus
