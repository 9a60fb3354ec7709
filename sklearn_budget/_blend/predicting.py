"""What a fitted blend does, however it was fitted: predicting, explaining and being stored."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from .._common.outputs import scored
from .._common.stored import Stored
from .._design import Array
from .._kernel.importance import importances
from .._sources.blocks import frames_in_order
from .._sources.kinds import as_source, with_roles
from .._sources.predicting import by_block
from .._table.estimator import ReadsTables
from .._table.frames import is_frame, sliced
from .._table.levels import Indexes
from .._table.schema import MatrixLayout
from .._table.timeline import are_later
from .data import exposures, read_rows
from .explaining import BACKGROUND_ROWS, Rows, beside, shapley_values
from .fitted.correction import Correction
from .fitted.decision import Threshold, decided
from .fitted.later import LaterBlend, predict_later
from .fitted.member import Finish, Member
from .fitted.memory import Memory, with_memory
from .fitted.model import FoldModel, packed
from .fitted.predictor import Predictor
from .streaming.reading import refuse_offset

_ENTRIES_AT_ONCE, _LEAST_ROWS, _MOST_ROWS = 2**21, 256, 2**15  # of X, that are read together
_MOST_EXPLAINED_ENTRIES = 2**28


class FittedBlend(ReadsTables, Stored, BaseEstimator):
    """`_loaded` keeps what has been prepared for predicting. It is never stored.

    Two threads may prepare the same thing at once, and either result will do.
    """

    weights_: Array
    classes_: Array
    _stored_models: list[list[bytes]]
    _leads: list[float]
    _loaded: dict[str, Any]
    _powers: list[float]
    _corrections: list[Correction | None]
    _rescaling: tuple[float, float]
    _least: float
    _class_shares: Array | None
    _constant: tuple[Any, float] | None
    _y_unit: float
    _later: LaterBlend | None
    _memory: Memory | None
    _typical_rows: Rows | None

    @property
    def estimators_(self) -> list[Member]:
        """The members of the blend, in the order of `weights_`."""
        check_is_fitted(self)
        reader, classes = partial(read_rows, self), getattr(self, "classes_", None)
        parts = zip(self._predictor().members, self._leads, self._finishes(), strict=True)
        return [Member(list(own), lead, reader, classes, finish) for own, lead, finish in parts]

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the squared change in the prediction when it is shuffled."""
        check_is_fitted(self)
        if (typical := self._typical_rows) is None:
            raise AttributeError("This blend was stored by an earlier release. Fit it again.")
        layout = MatrixLayout(**typical["layout"])

        def predict(rows: Any) -> Array:
            rows = sparse.csr_matrix(rows) if sparse.issparse(rows) else rows
            return self._of_matrix(rows, layout).reshape(rows.shape[0], -1) / self._y_unit

        sources = np.array(layout.sources) if layout.sources else None
        given = predict, typical["matrix"], sources, self.n_features_in_
        return self._prepared("importances", partial(importances, *given)).copy()

    def explain(self, X: Any, background: Any = None) -> Bunch:
        """Say how much each column adds to each row's prediction, as Shapley values.

        Parameters
        ----------
        X : {frame, array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to explain.
        background : {frame, array-like, sparse matrix}, default=None
            The rows to compare with. By default, 64 training rows that are spread evenly over y.
            The time grows with their number.

        Returns
        -------
        explanation : Bunch
            It has what ``shap.Explanation(**explanation)`` takes. A classifier's arrays have a last
            axis for the classes, and explain their probabilities.

            values : ndarray of shape (n_samples, n_features)
                With `base_values`, each row's sum to its prediction.
            base_values : ndarray of shape (n_samples,)
                The mean prediction for the background.
            feature_names : list of str
                The columns that `fit` was given, in that order.
        """
        check_is_fitted(self)
        if as_source(X) is not None or as_source(background) is not None:
            raise ValueError("explain needs rows that are in memory. Collect some of the source's.")
        matrix, layout = read_rows(self, X)
        if matrix.shape[0] * self.n_features_in_ > _MOST_EXPLAINED_ENTRIES:
            raise ValueError(
                f"The values of {matrix.shape[0]:,} rows and {self.n_features_in_:,} columns would "
                "take over 2 GB. Explain fewer rows at a time."
            )
        others, layout = beside(matrix, layout, self._background(background))
        sources = np.array(layout.sources or range(matrix.shape[1]))
        predict = partial(self._of_matrix, layout=layout)
        base = predict(others).mean(axis=0)
        values = shapley_values(predict, matrix, others, sources, self.n_features_in_)
        return Bunch(
            values=values.reshape(*values.shape[:2], *base.shape),
            base_values=np.repeat([base], len(values), axis=0),
            feature_names=[str(name) for name in self.column_types_],
        )

    def _background(self, given: Any) -> Rows:
        if given is not None:
            matrix, layout = read_rows(self, given)
            return Rows(matrix=matrix, layout=vars(layout))
        if (typical := self._typical_rows) is None:
            raise ValueError(
                "This blend was stored by an earlier release, and holds no rows to compare with. "
                "Pass some of its training rows as background."
            )
        return typical | {"matrix": typical["matrix"][:BACKGROUND_ROWS]}

    def _prepared(self, name: str, make: Callable[[], Any]) -> Any:
        if name not in self._loaded:
            self._loaded[name] = make()
        return self._loaded[name]

    def _predictor(self) -> Predictor:
        """The models are unpickled only now, since `fit` has a deadline."""
        return self._prepared("members", lambda: _loaded(self._stored_models, self._leads))

    def _finishes(self) -> list[Finish]:
        shared = self._class_shares, self._constant, self._rescaling, self._least, self._y_unit
        pairs = zip(self._powers, self._corrections, strict=True)
        return [Finish(power, correction, *shared) for power, correction in pairs]

    def _truth_and_predictions(self, X: Any, y: Any, sample_weight: Any) -> list[Any] | None:
        """For `score` on a source, which is read once: y, the predictions and the weights."""
        if (source := as_source(X)) is None:
            return None
        source, roles = with_roles(source, y=y, sample_weight=sample_weight)
        parts = []
        for frame in frames_in_order(source, roles):
            rows, truth, weights, _ = roles.split(frame)
            predicted = self.predict(rows)
            weights = np.ones(len(rows)) if weights is None else weights
            parts.append((self._scored_target(rows, truth)[1], predicted, weights))
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def _blended(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._by_part(X, lambda matrix, layout, rows: self._of_matrix(matrix, layout))

    def _by_part(self, X: Any, function: Callable[[Any, MatrixLayout, slice], Array]) -> Array:
        """X is read a part at a time. The function is also told which of X's rows those are."""
        if (source := as_source(X)) is not None:
            return by_block(partial(self._by_part, function=function), source)
        indexes: Indexes = self._prepared("levels", dict)
        found: Any = None
        for rows, part in _parts(X):
            own = function(*read_rows(self, part, indexes), rows)
            if part is X:
                return own
            found = np.empty((X.shape[0], *own.shape[1:])) if found is None else found
            found[rows] = own
        return found

    def _are_later(self, matrix: Any) -> Array:
        if self._later is None:
            return np.zeros(matrix.shape[0], bool)
        return are_later(matrix, self._later["timeline"])

    def _of_matrix(self, matrix: Any, layout: MatrixLayout) -> Array:
        predictor = self._predictor()
        objective = predictor.members[0][0].objective

        def of_members(rows: Any) -> Array:
            parts = zip(self.weights_, self._finishes(), predictor.means(rows, layout), strict=True)
            found: Any = sum(w * objective.as_returned(finish(mean)) for w, finish, mean in parts)
            return found if self._memory is None else with_memory(self._memory, found, rows, layout)

        if (later := self._later) is None or not (is_later := self._are_later(matrix)).any():
            return np.maximum(of_members(matrix), self._least) * self._y_unit
        own = self._prepared("later", lambda: [_loaded([each]) for each in later["models"]])
        members = [partial(_only_mean, each, layout) for each in own]
        forecasts = predict_later(later, members, matrix[is_later], objective)
        found = np.empty((len(matrix), *forecasts.shape[1:]))
        found[is_later] = objective.as_returned(self._rescaling[0] * forecasts + self._rescaling[1])
        if not is_later.all():
            found[~is_later] = of_members(matrix[~is_later])
        return np.maximum(found, self._least) * self._y_unit

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if not self.__sklearn_is_fitted__():
            return state
        later = self._later and self._later | {"models": _packed(self._later["models"])}
        return state | {
            "_loaded": {},
            "_stored_models": _packed(self._stored_models),
            "_later": later,
        }

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _loaded(stored: list[list[bytes]], leads: Sequence[float] = ()) -> Predictor:
    return Predictor([[FoldModel.loads(model) for model in own] for own in stored], leads)


def _packed(stored: list[list[bytes]]) -> list[list[bytes]]:
    return [[packed(model) for model in own] for own in stored]


def _only_mean(predictor: Predictor, layout: MatrixLayout, matrix: Array) -> Array:
    return predictor.means(matrix, layout)[0]


def _parts(X: Any) -> Iterator[tuple[slice, Any]]:
    is_array = isinstance(X, np.ndarray) or (sparse.issparse(X) and X.format == "csr")
    shape: Any = X.shape if is_array or is_frame(X) else ()
    if len(shape) == 2 and shape[0] > _LEAST_ROWS:
        width = X.size // shape[0] if is_array else shape[1]
        step = int(np.clip(_ENTRIES_AT_ONCE // (width + 1), _LEAST_ROWS, _MOST_ROWS))
        if shape[0] > step:
            # The parts are even, since a short one would be judged unreadable by a few cells.
            ends = np.linspace(0, shape[0], -(-shape[0] // step) + 1).astype(int).tolist()
            for rows in map(slice, ends[:-1], ends[1:]):
                yield rows, X[rows] if is_array else sliced(X, rows)
            return
    yield slice(None), X


class PredictsClasses:
    classes_: Array
    threshold_: Threshold
    _blended: Callable[[Any], Array]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A frame's columns are found by name, in any order.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._blended(X)

    def predict(self, X: Any) -> Array:
        """Each row's class, by `threshold_`.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A frame's columns are found by name, in any order.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        labels = decided(self._blended(X), self.threshold_)
        return self.classes_[labels]


class PredictsNumbers:
    _takes_offset: bool
    _blended: Callable[[Any], Array]

    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The blend's value for each row.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A frame's columns are found by name, in any order.
        offset : float or array-like of shape (n_samples,), default=None
            The log of each row's exposure. Without it, a model of counts predicts their rate for
            one unit of exposure.

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        rates = self._blended(X)
        return rates if offset is None else rates * self._exposures(offset, len(rates))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: ArrayLike | None = None
    ) -> float:
        """The share of the variance explained, R², whatever the loss.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.
        y : array-like of shape (n_samples,) or str
            Their targets, or the name of the column of X that holds them.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like of shape (n_samples,), default=None
            As in `predict`.

        Returns
        -------
        score : float
            1 for a perfect fit, and 0 for the best constant.
        """
        if as_source(X) is not None:
            refuse_offset(offset)
        return scored(r2_score, self, X, y, sample_weight, offset)

    def _exposures(self, offset: ArrayLike, n_rows: int) -> Array:
        if not self._takes_offset:
            raise ValueError(
                "offset is the log of an exposure, but this model has no log link. Fit it "
                "with an offset, or with loss='poisson'."
            )
        return exposures(offset, n_rows)
