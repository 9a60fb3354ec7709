"""The parameters that the boosting estimators share, and the checks made before any work."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import Tags, check_consistent_length

from .._common.checks import check_flag, check_generator, check_integer, check_number, check_option
from .._common.inputs import gathered
from .._common.stored import Stored
from .._design import Array, RemoteRows
from .kernels import FORMS
from .objectives import ScaledLoss
from .sample import Sample
from .stopping import RULES


class Settings(Stored, BaseEstimator):
    """The estimators set these parameters."""

    _objectives: ClassVar[Mapping[str, Callable[[Sample, bool], ScaledLoss]]]

    kernel: Any
    budget: float | None
    gamma: float | str
    degree: int
    coef0: float
    nu: float
    loss: str
    stopping: str | None
    noise_std: Any
    cv: Any
    n_components: int | str | None
    learning_rate: float | str
    average: bool
    max_iter: int | None
    fit_intercept: bool
    random_state: Any
    verbose: int

    @contextmanager
    def _fitting(self) -> Iterator[float]:
        """Gives the time at which a fit began. A fit that fails leaves the estimator as it was."""
        began, before = time.perf_counter(), dict(self.__dict__)
        self._check_parameters()
        try:
            yield began
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _check_parameters(self) -> None:
        if not callable(self.kernel):
            check_option("kernel, unless a callable,", self.kernel, ("auto", *FORMS, "precomputed"))
        if isinstance(self.gamma, str):
            check_option("gamma, unless a number,", self.gamma, ("adaptive", "scale", "auto"))
        else:
            check_number("gamma", self.gamma, above=0)
        if self.budget is not None:
            check_number("budget, unless None,", self.budget, above=0)
        check_integer("degree", self.degree, at_least=1)
        check_number("coef0", self.coef0, at_least=0)
        if 50 < check_number("nu", self.nu, above=0, infinite=True) < math.inf:
            raise ValueError(f"nu must be at most 50, or np.inf for the limit; got {self.nu!r}.")
        check_option("loss", self.loss, self._objectives)
        if self.stopping is not None:
            check_option("stopping, unless None,", self.stopping, RULES)
        elif self.max_iter is None:
            raise ValueError("stopping=None runs exactly max_iter steps, so max_iter must be set.")
        if self.max_iter is not None:
            check_integer("max_iter, unless None,", self.max_iter, at_least=1)
        if self.noise_std is not None:
            for value in np.ravel(self.noise_std).tolist():
                check_number("noise_std", value, at_least=0)
        if self.n_components is not None and str(self.n_components) != "auto":
            check_integer("n_components, unless 'auto' or None,", self.n_components, at_least=1)
        if str(self.learning_rate) != "auto":
            check_number("learning_rate, unless 'auto',", self.learning_rate, above=0)
        check_flag("average", self.average)
        check_flag("fit_intercept", self.fit_intercept)
        check_integer("verbose", self.verbose, at_least=0)
        check_generator(self.random_state)

    @property
    def _encodes(self) -> bool:
        """Whether X may have categories and missing values. The user's own kernel takes none."""
        return not (callable(self.kernel) or self.kernel == "precomputed")

    @property
    def _learns_metric(self) -> bool:
        named = self._encodes and not self.kernel.startswith("sobolev")
        return named and self.gamma == "adaptive"

    def _splits(self, X: Any, y: Array, groups: ArrayLike | None) -> list[tuple[Array, Array]]:
        if self.cv is None and groups is None:
            return []
        if self.stopping not in ("auto", "validation", None):
            raise ValueError(
                f"stopping={self.stopping!r} assumes independent rows and would ignore cv and "
                "groups. Use stopping='auto' or 'validation' with them."
            )
        cv, groups = self.cv, gathered(groups)
        if groups is not None:
            check_consistent_length(y, groups)
            if cv is None or isinstance(cv, Integral):
                cv = GroupKFold(min(5, max(len(np.unique(groups)), 2)) if cv is None else cv)
        rows, splitter = np.arange(len(y)), check_cv(cv, y, classifier=is_classifier(self))
        X = rows if isinstance(X, RemoteRows) else X
        splits = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
        if not splits:
            raise ValueError(f"cv gave no splits; got {self.cv!r}.")
        return splits

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._encodes
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
