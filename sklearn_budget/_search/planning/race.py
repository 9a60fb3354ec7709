"""Comparing candidates on whole splits, for when one such fit is a small part of the budget."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..ledger import Ledger


class Race:
    """Each candidate's mean over all splits, estimated from those that it has run.

    Splits differ in difficulty, so each is taken relative to how the same candidates did on the
    first. What remains is noise, which shrinks to nothing as a candidate completes its splits.
    """

    def __init__(self, ledger: Ledger, splits: Sequence[int]) -> None:
        runners = {c: s.scores for c, s in ledger.standings.items() if s.whole and s.scores}
        differences = defaultdict(list)
        for scores in runners.values():
            if splits[0] in scores:
                for split, score in scores.items():
                    differences[split].append(score - scores[splits[0]])
        ease = {split: float(np.median(values)) for split, values in differences.items()}
        residuals = [
            abs(value - ease[split])
            for split, values in differences.items()
            if split != splits[0] and len(values) > 1
            for value in values
        ]
        self.candidates = np.array(list(runners), dtype=int)
        self.means = np.array(
            [
                math.fsum(score - ease.get(split, 0) for split, score in scores.items())
                / len(scores)
                for scores in runners.values()
            ]
        )
        self.counts = np.array([len(scores) for scores in runners.values()])
        noise = float(np.mean(residuals)) if residuals else 0.0
        self.errors = noise * np.sqrt(np.maximum(1 / self.counts - 1 / len(splits), 0))

    def assured(self) -> dict[int, float]:
        """A cautious estimate for each runner, so that one lucky split does not win."""
        return dict(zip(self.candidates.tolist(), self.means - self.errors, strict=True))

    def hopeful(self) -> list[int]:
        """The runners, the one that might yet be best first."""
        order = np.argsort(-(self.means + 1.5 * self.errors), kind="stable")
        return self.candidates[order].tolist()


def paired_scores(ledger: Ledger, splits: Sequence[int]) -> dict[int, float]:
    """Mean scores that compare, although candidates ran different splits."""
    scores = ledger.mean_scores()
    if all(map(ledger.is_complete, scores)):
        return scores
    race = Race(ledger, splits)
    return scores | dict(zip(race.candidates.tolist(), race.means.tolist(), strict=True))
