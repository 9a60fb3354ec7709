"""A bar of the budget spent, with the best score so far."""

from typing import Any

from .._common.progress import Bar
from .budget import Budget
from .trials import History


class Progress(Bar):
    def __init__(self, budget: Budget, *, shown: bool) -> None:
        total = f"{budget.total:g} {budget.unit}"
        layout = "{percentage:3.0f}%|{bar}| {n:.1f}/" + total + "{postfix}"
        super().__init__(layout, shown=shown, total=budget.total)
        self._budget = budget

    def tick(self, history: History[Any]) -> None:
        if self._bar is not None:
            scores = [trial.outcome.score for trial in history.comparable()]
            best = f", best score {max(scores):.4g}" if scores else ""
            self.show(self._budget.spent, f"{len(history)} fits{best}")
