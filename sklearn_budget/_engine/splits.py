"""The rows on each side of each split."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing

MANY_ROWS = 100_000  # from which scikit-learn's default splitters take a noticeable time
HELD_OUT = 0.1  # of a fit's rows, for it to stop early on


class Splits:
    """Any splitter's, as plain row numbers."""

    def __init__(self, n_rows: int, splits: Iterable[tuple[Any, Any]]) -> None:
        self.all = np.arange(n_rows, dtype=np.min_scalar_type(-max(n_rows, 2**31 - 1)))
        # Indexing turns masks and negative numbers into row numbers.
        pairs = [(self.all[train], self.all[test]) for train, test in splits]
        self._sides = {(k, not j): pair[j] for k, pair in enumerate(pairs) for j in (0, 1)}
        self.train_sizes, self.test_sizes = ([len(pair[j]) for pair in pairs] for j in (0, 1))
        self.order = list(range(len(pairs)))  # of use: the latest first if they run forward in time
        forward = (train.size and test.size and train.max() < test.min() for train, test in pairs)
        self.run_forward = bool(pairs) and all(forward)
        if self.run_forward:
            self.order.sort(key=lambda split: -pairs[split][1].max())

    def __len__(self) -> int:
        return len(self.order)

    def side(self, split: int, training: bool) -> np.ndarray:
        return self._sides[split, training]

    def listed(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.side(split, True), self.side(split, False)) for split in range(len(self))]


class Folds(Splits):
    """Those of `KFold`, or given classes of `StratifiedKFold`, with no sort of the labels.

    A side is listed only when it is first wanted.
    """

    def __init__(self, n_rows: int, n_splits: int, classes: np.ndarray | None) -> None:
        super().__init__(n_rows, [])
        folds = np.arange(n_splits, dtype=np.min_scalar_type(n_splits))
        sizes, first, by_class = np.array([n_rows]), np.zeros(1), None
        if classes is not None:
            by_class, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
            first = by_class[sizes.cumsum() - sizes]
        # The rows are dealt to the folds in turn, class after class in order of first appearance.
        # That settles only how many each fold gets: it then takes them as one block.
        ends = np.empty_like(sizes)
        ends[first.argsort()] = sizes[first.argsort()].cumsum()
        dealt = -((folds - np.array([ends - sizes, ends])[..., None]) // n_splits)
        counts = dealt[1] - dealt[0]
        self._folds = np.repeat(np.tile(folds, len(sizes)), counts.ravel())
        if by_class is not None:
            self._folds[by_class] = self._folds.copy()
        self.order, self.test_sizes = folds.tolist(), counts.sum(axis=0).tolist()
        self.train_sizes = [n_rows - size for size in self.test_sizes]

    def side(self, split: int, training: bool) -> np.ndarray:
        if (split, training) not in self._sides:
            chosen = self._folds != split if training else self._folds == split
            self._sides[split, training] = self.all[chosen]
        return self._sides[split, training]


def choose_splitter(cv: Any, y: Any, classes: np.ndarray | None, classifier: bool) -> Any:
    """`check_cv`'s. It sorts the labels to learn their kind, which a few of them show as well."""
    if classes is not None and len(classes) >= MANY_ROWS:
        y = _safe_indexing(y, np.arange(1000))
    return check_cv(cv, y, classifier=classifier)


def are_plain_folds(splitter: Any, n_rows: int, classes: np.ndarray | None) -> bool:
    """Whether `Folds` is worth using, and the splitter would have no warning to give."""
    if n_rows < MANY_ROWS or type(splitter) not in (KFold, StratifiedKFold) or splitter.shuffle:
        return False
    if type(splitter) is KFold:
        return bool(splitter.n_splits <= n_rows)
    return classes is not None and bool(np.bincount(classes).min() >= splitter.n_splits)


def held_out(n_rows: int, labels: Any, *, latest: bool) -> np.ndarray:
    """A mask of a tenth of the rows: the last, or random ones. Each class keeps a row to fit."""
    order = np.arange(n_rows)[::-1] if latest else np.random.default_rng(0).permutation(n_rows)
    if labels is not None and np.ndim(labels) == 1:
        order = np.delete(order[::-1], np.unique(np.asarray(labels)[order[::-1]], True)[1])[::-1]
    mask = np.zeros(n_rows, dtype=bool)
    mask[order[: max(round(HELD_OUT * n_rows), 1)]] = True
    return mask
