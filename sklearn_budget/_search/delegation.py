"""What a fitted search answers by asking its best estimator."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._common.offsets import takes_offset, with_offset
from .._common.stored import Stored
from .._sources.batches import for_estimators
from .._sources.kinds import as_source
from .._sources.predicting import by_block
from .._table.frames import split_off
from .scoring import routing_enabled
from .sources import SampledSource, as_in_fit


def _delegated(name: str) -> Any:
    """A method that calls the best estimator's, and exists only where that one does."""

    def exists(search: "Delegating") -> bool:
        search._require_refit(name)
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    def method(self: "Delegating", X: Any, *, offset: Any = None) -> Any:
        call = getattr(self._best_with(offset), name)
        if name == "inverse_transform":
            return call(X)
        if (source := as_source(X)) is None:
            return call(self._known_columns(X))
        if offset is not None:
            raise ValueError("X is read in batches, so it cannot have an offset.")
        return by_block(lambda frame: call(for_estimators(self._known_columns(frame))), source)

    method.__name__, method.__qualname__ = name, f"Delegating.{name}"
    method.__doc__ = f"Call `{name}` on the best estimator, with an `offset` if that takes one."
    return available_if(exists)(method)


class Delegating(Stored, MetaEstimatorMixin, BaseEstimator):
    estimator: Any
    refit: Any
    scorer_: Any
    multimetric_: bool
    best_estimator_: Any
    best_rows_: np.ndarray
    _n_rows_given: int
    _withheld: Sequence[Any] = ()  # the columns of a source that the estimator did not get

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator with the search's own metric, without any penalty.

        `params` go to the scorer, and need metadata routing to be enabled. Only `offset`, which
        goes to the model, does not. A source that memory cannot hold is scored on a sample.
        """
        self._require_refit("score")
        if (source := as_source(X)) is not None:
            sampled = SampledSource(self, source, y, params, None)
            if sampled.sample.error is not None:
                raise sampled.sample.error
            X, y, params = sampled.X, sampled.y, sampled.params
        elif isinstance(y, str):
            X, y = split_off(X, y)
        best = (
            self._best_with(params.pop("offset", None))
            if takes_offset(self._best())
            else self._best()
        )
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer["score"]
        elif params:
            raise ValueError(
                f"score takes {', '.join(params)} only with "
                "sklearn.set_config(enable_metadata_routing=True)."
            )

        def steering(by_metric: Any) -> Any:
            if not isinstance(by_metric, dict):
                return by_metric
            return by_metric[self.refit if isinstance(self.refit, str) else next(iter(by_metric))]

        return steering(steering(self.scorer_)(best, self._known_columns(X), y, **params))

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, if the best estimator is a classifier."""
        return self._best().classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        best = self._best()
        return self._n_rows_given if get_tags(best).input_tags.pairwise else best.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns seen in `fit`, if the best estimator has them."""
        return self._best().feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_" if self.refit else "cv_results_")

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), copy.deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def _require_refit(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{name} needs a best estimator, and this search has refit=False. Fit one with "
                "best_params_."
            )

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def _best_with(self, offset: Any) -> Any:
        if offset is not None and not takes_offset(self._best()):
            raise TypeError(f"The best estimator, {self.best_estimator_!r}, takes no offset.")
        return with_offset(self._best(), offset)

    def _known_columns(self, X: Any) -> Any:
        """Of a precomputed kernel, the columns of the rows on which the winner was trained."""
        X = as_in_fit(X, self._withheld)
        complete = len(self.best_rows_) == self._n_rows_given
        if complete or not get_tags(self.best_estimator_).input_tags.pairwise:
            return X
        X = X if hasattr(X, "shape") else np.asarray(X)
        if X.shape[1:] != (self._n_rows_given,):
            raise ValueError(
                f"A precomputed X needs a column for each of the {self._n_rows_given} rows given "
                f"to fit; got shape {X.shape}."
            )
        return _safe_indexing(X, self.best_rows_, axis=1)
