"""A bar of the budget spent, with the best score so far."""

import math

from .._progress import Bar
from .ledger import Ledger


class Progress(Bar):
    def __init__(self, budget: float, *, timed: bool, shown: bool) -> None:
        unit = "s" if timed else "cost units"
        layout = "{percentage:3.0f}%|{bar}| {n:.1f}/" + f"{budget:g} {unit}" + "{postfix}"
        super().__init__(layout, shown=shown, total=budget)
        self._n_seen, self._best = 0, -math.inf

    def close(self) -> None:
        if hasattr(self._bar, "container"):  # A notebook would paint an early end as a failure.
            self._bar.total = self._bar.n
        super().close()

    def tick(self, spent: float, ledger: Ledger) -> None:
        if self._bar is None:
            return
        news, self._n_seen = ledger.records[self._n_seen :], len(ledger)
        scores = (record.outcome.score for record in news if record.outcome.status == "scored")
        self._best = max([self._best, *scores])
        best = f", best score {self._best:.4g}" if self._best > -math.inf else ""
        self.show(spent, f"{len(ledger)} fits{best}")
