"""A bar of the budget spent, with the best score so far."""

import math

from .ledger import Ledger


class Progress:
    def __init__(self, budget: float, *, timed: bool, shown: bool) -> None:
        self._bar, self._budget, self._n_seen, self._best = None, budget, 0, -math.inf
        if shown:
            from tqdm.auto import tqdm

            unit = "s" if timed else "cost units"
            layout = "{percentage:3.0f}%|{bar}| {n:.1f}/{total:g} " + unit + "{postfix}"
            self._bar = tqdm(total=budget, bar_format=layout, mininterval=0.2, miniters=0)

    def show(self, spent: float, ledger: Ledger) -> None:
        if self._bar is None:
            return
        news, self._n_seen = ledger.records[self._n_seen :], len(ledger)
        scores = (record.outcome.score for record in news if record.outcome.status == "scored")
        self._best = max([self._best, *scores])
        best = f", best score {self._best:.4g}" if self._best > -math.inf else ""
        self._bar.set_postfix_str(f"{len(ledger)} fits{best}", refresh=False)
        self._bar.update(min(spent, self._budget) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
