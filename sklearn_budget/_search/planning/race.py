"""Paired comparisons between candidates that were scored on whole splits."""

import math
from collections.abc import Sequence

import numpy as np

from ..trials import SearchHistory, SearchTrial

CONTEST = 1.5  # deviations within which a rival may yet win


def row_noise(score: float, trial: SearchTrial) -> float:
    """About how much the difference between two candidates varies with the validation rows."""
    return 0.6 * abs(score) / math.sqrt(trial.n_test_samples or trial.n_samples)


def luckiest_gain(n_candidates: int, noise: float) -> float:
    """About how far the best of so many equal candidates leads on one split."""
    return math.sqrt(2 * math.log(n_candidates)) * noise


class Race:
    """The incumbent, and each runner's mean gain over it on the splits that both have run.

    The first runner is the incumbent until another's gain is more than luck would give. The more
    runners there are, the more of the best score on the first split is luck.
    """

    def __init__(self, history: SearchHistory, runners: Sequence[int]) -> None:
        self._history, self.runners = history, np.array(runners)
        scores = [history[runner].scores for runner in runners]
        self._scores = np.array([[own.get(s, np.nan) for s in history.splits] for own in scores])
        # How a pair's difference varies over splits measures the noise, with a prior for one more.
        known = self._scores[np.isfinite(self._scores).sum(axis=1).argsort()[::-1]]
        gaps = [row[np.isfinite(row)] for row in known[1:] - known[0]]
        prior = row_noise(np.nanmean(known[0]), next(iter(history[runners[0]].top.values())))
        self._noise = np.median([prior, *(gap.std(ddof=1) for gap in gaps if len(gap) > 1)])
        handicap = luckiest_gain(len(runners), self._noise)
        best, held = 0, []
        while best not in held:
            held.append(best)
            differences = self._scores - self._scores[best]
            self._counts = np.maximum(np.isfinite(differences).sum(axis=1), 1)
            self._gains = np.nansum(differences, axis=1) / self._counts
            assured = self._gains - handicap / self._counts
            assured[best] = 1e-300  # it keeps its place in a tie
            best = int(assured.argmax())
        assured[held[-1]] = np.inf
        self.order: list[int] = self.runners[np.argsort(-assured, kind="stable")].tolist()
        self.incumbent = self.order[0]

    def next_splits(self, contested_only: bool) -> list[tuple[int, int]]:
        """Candidates and splits to run, first for the rival most likely to beat the incumbent."""
        history, n_splits = self._history, len(self._history.splits)
        doubt = self._noise * np.sqrt(1 / self._counts - 1 / n_splits)
        hopes = self._gains + CONTEST * doubt
        wanted = []
        for runner in np.argsort(-hopes, kind="stable"):
            pair = self.incumbent, int(self.runners[runner])
            if pair[0] != pair[1] and (hopes[runner] > 0 or not contested_only):
                missing = [s for s in history.splits if any(s not in history[c].top for c in pair)]
                wanted += [(c, s) for s in missing[:1] for c in pair if s not in history[c].top]
            if len(wanted) >= 100:
                break
        return list(dict.fromkeys(wanted))


def paired_scores(history: SearchHistory) -> dict[int, float]:
    """Mean scores that compare, although candidates ran different splits.

    Each split is taken relative to how the same candidates did on the first.
    """
    means, first = history.mean_scores(), history.splits[0]
    if all(map(history.is_complete, means)):
        return means
    scores = {candidate: history[candidate].scores for candidate in means}
    ease = {}
    for split in history.splits:
        both = [own[split] - own[first] for own in scores.values() if {split, first} <= own.keys()]
        ease[split] = float(np.median(both or [0]))
    return {c: math.fsum(own[s] - ease[s] for s in own) / len(own) for c, own in scores.items()}
