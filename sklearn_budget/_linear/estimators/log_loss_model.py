"""What the logistic estimator shares with its cross-validated form: labels, and predictions."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from ..._common.checks import check_integer, check_option
from ..._common.classes import check_class_weight, class_factors, class_scores, encoded
from ..._common.inputs import check_weights
from ..._common.offsets import check_offset
from ..._common.outputs import follows_input, scored
from ..._common.stand_ins import KnownLogits
from ..._design import Array
from ..datafit import LogLoss
from ..solution import Solution
from ..solvers.newton import SOLVERS
from ..solvers.solver import Solver
from .penalised import Observations, PenalisedModel

_MOST_FOR_IDS = 2**23  # rows times classes, where most classes have one row
# The l1_ratio that each of scikit-learn's older names stands for, where it stands for one.
_NAMED_RATIOS = {"l1": 1.0, "l2": 0.0, "elasticnet": None, "deprecated": None}


class LogLossModel(ClassifierMixin, PenalisedModel):
    class_weight: Mapping[Any, float] | str | None
    penalty: str | None
    n_jobs: int | None
    classes_: Array
    _solvers = SOLVERS

    def _check_parameters(self) -> Solver:
        if self.n_jobs is not None:
            check_integer("n_jobs", self.n_jobs, at_least=-(2**31))
        check_class_weight(self.class_weight)
        return super()._check_parameters()

    def _named_ratio(self) -> float | None:
        return _NAMED_RATIOS[check_option("penalty", self.penalty, _NAMED_RATIOS)]

    def _observations(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Observations:
        X, y = self._check_data(X, y)
        classes, labels = encoded(y)
        if 2 * len(classes) > len(y) and len(classes) * len(y) > _MOST_FOR_IDS:
            raise ValueError(
                f"y has {len(classes):,} classes in {len(y):,} rows, so it looks like an id or a "
                f"number. Their probabilities alone would take {8e-6 * len(classes) * len(y):,.0f} "
                "MB. Check y, or use a regressor."
            )
        weights = check_weights(sample_weight, len(y), y)
        given = None if sample_weight is None else weights
        factors = class_factors(self.class_weight, classes, labels, weights)
        weights = weights if self.class_weight is None else weights * factors
        shifts = check_offset(offset, len(y), 1 if len(classes) == 2 else len(classes), y)
        datafit = LogLoss.of(labels, len(classes), shifts)
        return Observations(X, y, datafit, weights, given, shifts, classes)

    def _keep(self, solution: Solution, data: Observations) -> None:
        assert data.classes is not None
        self._store(solution)
        self.classes_ = data.classes

    def _stand_in(self, z: Array, data: Observations) -> Any:
        assert data.classes is not None
        return KnownLogits(z, data.classes)

    def _probabilities(self, X: Any, offset: Any) -> Array:
        return softmax(class_scores(self._linear_predictor(X, offset)), axis=1)

    @follows_input
    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The score of each class, or for two classes the log-odds of the second.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to score.
        offset : float or array-like, shaped as the scores, default=None
            Added to the scores.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            In double precision.
        """
        scores = self._linear_predictor(X, offset)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @follows_input
    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The most probable class of each row. The arguments are those of `decision_function`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        # From the probabilities, so that the two agree even where scores differ only by rounding.
        best = self._probabilities(X, offset).argmax(axis=1)
        return self.classes_[best]

    @follows_input
    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The probability of each class. The arguments are those of `decision_function`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.ascontiguousarray(self._probabilities(X, offset))

    @follows_input
    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The logarithm of `predict_proba`, finite even where that underflows.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        scores = class_scores(self._linear_predictor(X, offset))
        return np.ascontiguousarray(log_softmax(scores, axis=1))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The share of the rows that are classified correctly. The arguments are those of `fit`.

        Returns
        -------
        accuracy : float
            From 0 to 1.
        """
        return scored(accuracy_score, self, X, y, sample_weight, offset)

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix, which after an L1 penalty is smaller to store."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Make `coef_` an array again."""
        check_is_fitted(self)
        self.coef_ = self._slopes()
        return self
