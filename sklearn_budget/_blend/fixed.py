"""A blend whose members, settings, rounds and weights are fixed, to be fitted without a search."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state

from .._common.outputs import Classifier, Regressor
from .._engine.budget import Clock
from .._table.timeline import least_forecast, split_by_date
from .calibration import class_shares
from .data import Training, read_training, schema_with_codes
from .distinct import distinct_rows
from .explaining import typical_rows
from .families import FAMILIES
from .families.base import Family
from .families.users import UsersFamily
from .fitted.later import LaterBlend
from .goal import Goal
from .job import FoldJob
from .objectives import TweedieObjective, objective_from
from .predicting import FittedBlend, PredictsClasses, PredictsNumbers
from .recipe import Recipe, RecipeMember, at_level, level_of
from .seen import SeenRows


class FixedBlend(FittedBlend):
    """The base of the two classes below."""

    # What reading the data asks of a search.
    cv = checkpoint = class_weight = None

    def __init__(
        self,
        recipe: Recipe,
        *,
        monotonic_cst: Mapping[Any, int] | ArrayLike | None = None,
        column_types: Mapping[Any, str] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.recipe = recipe
        self.monotonic_cst = monotonic_cst
        self.column_types = column_types
        self.random_state = random_state

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any = None) -> Self:
        recipe, clock = self.recipe, Clock(math.inf)
        stated = objective_from(recipe["objective"])
        given = read_training(self, X, y, sample_weight, groups, clock, offset=offset, loss=stated)
        if given.classes is not None and given.classes.tolist() != recipe["classes"]:
            raise ValueError(
                f"This blend's settings are for the classes {recipe['classes']}, but y has "
                f"{given.classes.tolist()}. Search again with BudgetClassifier."
            )
        merges = not recipe["models"]
        distinct = distinct_rows(given, self.column_types or {}, merges=merges)
        if distinct.outliers is not None:
            distinct.outliers.warn(stacklevel=3)
        data, objective = distinct.data, distinct.data.objective
        members = (recipe := at_level(recipe, level_of(data.y, data.weights)))["members"]
        fitter = _Fitter(recipe, data, int(check_random_state(self.random_state).randint(2**30)))
        constant, memory = objective.best_constant(data.y, data.weights), None
        if distinct.copies and recipe["prior_rows"] is not None:
            memory = SeenRows(distinct, objective).memory(recipe["prior_rows"])
        shares = None
        if recipe["is_temperature_scaled"]:
            shares = class_shares(data.y, data.weights, objective.n_outputs)
        fitted = {
            "weights_": np.array(recipe["weights"]),
            "_stored_models": [fitter.models(member) for member in members],
            "_leads": [0.0] * len(members),
            "_loaded": {},
            "_powers": [member["power"] for member in members],
            "_corrections": [member["correction"] for member in members],
            "_class_shares": shares,
            "_constant": (constant, share) if (share := recipe["constant_share"]) else None,
            "_rescaling": recipe["rescaling"],
            "_least": objective.least_prediction(data.y),
            "_y_unit": distinct.y_unit,
            "_later": _later_blend(recipe, data, fitter, constant),
            "_memory": memory,
            "_target": data.target,
            "_typical_rows": typical_rows(data.matrix, data.layout, data.y, data.weights),
        }
        if data.classes is None:
            is_deviance = isinstance(objective, TweedieObjective)
            fitted["_takes_offset"] = is_deviance or data.counts is not None
        else:
            fitted |= {"classes_": data.classes, "threshold_": recipe["threshold"]}
        self.__dict__.update(fitted)
        self._keep_schema(schema_with_codes(data), data.given.shape[1])
        return self


class _Fitter:
    """It fits each candidate once, though both blends may have it."""

    def __init__(self, recipe: Recipe, data: Training, seed: int) -> None:
        self._recipe, self._data, self._seed = recipe, data, seed
        self._goal = Goal(data.objective, data.signs)
        self._job = FoldJob(
            *(data.matrix, data.y),
            weights=data.weights,
            groups=data.groups,
            layout=data.layout,
            goal=self._goal,
            families={},
            runs_forward=False,
            seed=seed,
            most_numbers=recipe["most_numbers"] or data.matrix.shape[1],
        )
        self._fitted: dict[int, list[bytes]] = {}

    def models(self, member: RecipeMember) -> list[bytes]:
        if member["candidate"] not in self._fitted:
            fit = partial(self._job.fixed_model, self._family(member), member, self._rows(member))
            self._fitted[member["candidate"]] = [fit(k).dumps() for k in range(member["n_seeds"])]
        return self._fitted[member["candidate"]]

    def _family(self, member: RecipeMember) -> Family:
        name, models, objective = member["family"], self._recipe["models"], self._goal.objective
        if name in models:
            return UsersFamily(objective, name, *models[name])
        family = FAMILIES[name](objective)
        family.aim_at(self._goal)
        return family

    def _rows(self, member: RecipeMember) -> Any:
        """A sample has a row of each class."""
        y, most = self._data.y, member["most_rows"]
        if most is None or most >= len(y):
            return np.arange(len(y))
        rows = np.random.default_rng(self._seed).choice(len(y), most, replace=False)
        is_labelled = self._data.classes is not None
        return np.union1d(rows, np.unique(y, return_index=True)[1] if is_labelled else rows)


def _later_blend(recipe: Recipe, data: Training, fitter: _Fitter, constant: Any) -> Any:
    if (later := recipe["later"]) is None or sparse.issparse(data.matrix):
        return None
    least = np.array(-np.inf) if data.classes is not None else least_forecast(data.y)
    if (split := split_by_date(data.matrix, data.layout.dates, least, 1, 0)) is None:
        return None
    return LaterBlend(
        timeline=split.whole,
        models=[fitter.models(member) for member in later["members"]],
        weights=later["weights"],
        constant=constant,
        corrections=[member["correction"] for member in later["members"]],
        shift=later["shift"],
    )


class FixedBlendClassifier(PredictsClasses, Classifier, FixedBlend):
    """The `best_estimator_` of a `BudgetClassifier`: its blend, to be fitted again with no search.

    `fit` reads no clock, so the same rows always give the same model.

    Parameters
    ----------
    recipe : dict
        The members, with their settings, rounds and weights, and the threshold.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        As in `BudgetClassifier`.
    column_types : dict, default=None
        As in `BudgetClassifier`.
    random_state : int, RandomState or None, default=0
        Seeds the models.

    Attributes
    ----------
    classes_, threshold_, estimators_, weights_, feature_importances_, column_types_
        As in `BudgetClassifier`.

    Examples
    --------
    >>> from sklearn.base import clone
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_budget import BudgetClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> search = BudgetClassifier(budget=30, models=["linear"], cv=2).fit(X, y)
    >>> clone(search.best_estimator_).fit(X[::2], y[::2]).predict(X[:1])
    array([0])
    """

    __module__ = "sklearn_budget"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit each member on all the rows. The arguments are as in `BudgetClassifier.fit`.

        X cannot be a source, and y must have the same classes as before.
        """
        return self._fit(X, y, sample_weight, groups)


class FixedBlendRegressor(PredictsNumbers, Regressor, FixedBlend):
    """The `best_estimator_` of a `BudgetRegressor`: its blend, to be fitted again with no search.

    `fit` reads no clock, so the same rows always give the same model. It holds no rows out, so it
    has no intervals.

    Parameters
    ----------
    recipe : dict
        The loss, and the members, with their settings, rounds, corrections and weights.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        As in `BudgetRegressor`.
    column_types : dict, default=None
        As in `BudgetRegressor`.
    random_state : int, RandomState or None, default=0
        Seeds the models.

    Attributes
    ----------
    estimators_, weights_, feature_importances_, column_types_
        As in `BudgetRegressor`.

    Examples
    --------
    >>> from sklearn.base import clone
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import BudgetRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> search = BudgetRegressor(budget=30, models=["linear"], cv=2).fit(X, y)
    >>> clone(search.best_estimator_).fit(X[::2], y[::2]).score(X, y) > 0.4
    True
    """

    __module__ = "sklearn_budget"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Self:
        """Fit each member on all the rows. The arguments are as in `BudgetRegressor.fit`.

        X cannot be a source.
        """
        return self._fit(X, y, sample_weight, groups, offset)
