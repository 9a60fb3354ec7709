"""Judging many candidate features cheaply: each by itself, and the best of them together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._common.extras import require
from ..._design import Array, spans
from ..._design.threads import thread_cap
from ..objectives import BlendObjective

_FINE_BINS, _BINS = 2048, 16
_ENTRIES_AT_ONCE = 2**17
_MOST_OUTPUTS, _MOST_RIVALS = 3, 60
_QUICK = {"num_leaves": 4, "learning_rate": 0.15, "max_bin": 63, "min_child_samples": 10}
_QUICK |= {"reg_lambda": 1.0}
_QUICK_TREES = 60


def best_places(merits: Array, count: int) -> Array:
    return np.argsort(-merits, kind="stable")[:count]


@dataclass(frozen=True)
class Screen:
    """Some of a fold's rows, with the encoded y.

    `columns` has a row for each of the view's, of which the first `n_columns` are the table's.
    """

    columns: Array
    n_columns: int
    y: Array
    weights: Array
    objective: BlendObjective
    seed: int

    def _boosted(self, features: Array, share: float) -> Any:
        lightgbm, settings = require("lightgbm", "auto"), self.objective.lightgbm_settings(self.y)
        settings |= {"num_threads": thread_cap(), "seed": self.seed, "verbose": -1, **_QUICK}
        settings |= {"force_col_wise": True, "colsample_bytree": share, "metric": "None"}
        settings |= {"bin_construct_sample_cnt": 2000, "feature_pre_filter": False}
        rows = lightgbm.Dataset(features.T, self.y, weight=self.weights, params=settings)
        return lightgbm.train(settings, rows, _QUICK_TREES // min(settings.get("num_class", 1), 2))

    @cached_property
    def _plain(self) -> Any:
        return self._boosted(self.columns, 1.0)

    @property
    def importances(self) -> Array:
        """Each column's share of the gain of a quick booster."""
        gains = self._plain.feature_importance("gain")
        return gains / (gains.sum() or 1)

    @cached_property
    def _residuals(self) -> Array:
        """Of that booster, with a row for each of the outputs that vary most."""
        raw = self._plain.predict(self.columns.T, raw_score=True, num_threads=thread_cap())
        slopes = self.objective.raw_slopes(raw.reshape(len(self.y), -1), self.y).T * self.weights
        slopes = slopes[np.argsort(-slopes.var(axis=1), kind="stable")[:_MOST_OUTPUTS]]
        return slopes - slopes.mean(axis=1, keepdims=True)

    def merits(self, features: Array) -> Array:
        """The squared residuals that each feature's bins explain, less what chance would.

        The features may be of only the first rows. Nothing is sorted: a float's leading bits are a
        bin on a log scale, here about the median, and runs of those are merged into quantiles.
        """
        n_rows, merits = features.shape[1], np.empty(len(features))
        residuals, step = self._residuals[:, :n_rows], _ENTRIES_AT_ONCE // n_rows + 1
        repeated = np.tile(residuals, step)
        for span in spans(0, len(features), step):
            some = np.sort(features[span, :64], axis=1)
            middles = np.count_nonzero(~np.isnan(some), axis=1)[:, None] // 2
            bits = (features[span] - np.take_along_axis(some, middles, axis=1)).view(np.int32) >> 21
            places = np.arange(len(bits))[:, None]
            fine = (
                (bits ^ ((bits >> 31) & 1023)) + (_FINE_BINS * places + _FINE_BINS // 2)
            ).ravel()
            counts = np.bincount(fine, minlength=len(bits) * _FINE_BINS)
            used = np.flatnonzero(counts)
            counts = counts[used]
            # Each feature has n_rows entries, so its bins follow on from the last one's.
            merged = (2 * np.cumsum(counts) - counts) * _BINS // (2 * n_rows)
            sizes = np.bincount(merged, counts, len(bits) * _BINS)
            explained = -residuals.var(axis=1).sum() * (sizes > 0)
            for own in repeated:
                sums = np.bincount(merged, np.bincount(fine, own[: len(fine)])[used], len(sizes))
                explained += np.square(sums) / np.maximum(sizes, 1)
            merits[span] = explained.reshape(-1, _BINS).sum(axis=1)
        return merits

    def gains(self, features: Array) -> Array:
        """Each one's share of the gain of a quick booster that has the leading columns too."""
        columns = self.columns[best_places(self.importances, _MOST_RIVALS)]
        gains = self._boosted(np.vstack([columns, features]), 0.5).feature_importance("gain")
        return gains[len(columns) :] / (gains.sum() or 1)
