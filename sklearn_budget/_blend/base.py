"""`fit` for the two estimators: the engine's life cycle, with a planner that builds a blend."""

import copy
from functools import partial
from typing import Any, ClassVar, Self

from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._common.checks import check_flag, check_number
from .._engine.lifecycle import BudgetedFit, budgeted_fit, start_budget
from .._migrate.blend import blend_state
from . import page, report
from .client import BlendClient, entry_types
from .data import Training, read_training
from .families import Models
from .fitted.model import FoldModel
from .fixed import FixedBlend
from .predicting import FittedBlend
from .recipe import Recipe
from .streaming.reading import SourceReading, source_of
from .streaming.rest import Rest

_WORKERS_IMPORT = ["sklearn.ensemble", "sklearn.compose", "sklearn.impute", "lightgbm"]
# What a `FixedBlend` predicts with.
_FITTED = ["weights_", "classes_", "threshold_", "n_features_in_", "feature_names_in_", "_schema"]
_FITTED += ["_stored_models", "_loaded", "_powers", "_corrections", "_class_shares", "_constant"]
_FITTED += ["_rescaling", "_least", "_y_unit", "_later", "_memory", "_typical_rows", "_target"]
_FITTED += ["_takes_offset", "_leads"]


class BudgetedBlend(FittedBlend):
    """The base of `BudgetClassifier` and `BudgetRegressor`. `results.py` sets their attributes."""

    _fixed_kind: ClassVar[type[FixedBlend]]
    budget: Any
    models: Any
    ensemble: bool
    predict_budget: float | None
    budget_used_: float
    _recipe: Recipe | None
    _fitted_with: dict[str, Any]

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any = None) -> Self:
        budget = start_budget(self)
        check_flag("ensemble", self.ensemble)
        if self.predict_budget is not None:
            check_number("predict_budget", self.predict_budget, above=0)
        Models.of(self.models).check(is_weighted=sample_weight is not None or offset is not None)
        with budgeted_fit(self, budget, _WORKERS_IMPORT, depth=2) as fit:
            given = X, y, sample_weight, groups
            if (found := source_of(self, *given, offset, budget.total)) is None:
                self._search(fit, read_training(self, *given, budget, offset=offset), None)
                return self
            reading = SourceReading(self, *found, budget)
            with reading.sample.blaming_source():
                self._search(fit, *reading.training())
            fit.due_warnings += filter(None, [reading.sample.warning])
        return self

    def _search(self, fit: BudgetedFit, data: Training, rest: Rest | None) -> None:
        fit.open_checkpoint(partial(data.identity, self), entry_types(self.models))
        fit.run(BlendClient(self, data, fit, rest))

    def report(self) -> str:
        """Give the leaderboard, the weights, where the time went, and whether more would help.

        Returns
        -------
        str
        """
        check_is_fitted(self)
        return report.report(self)

    @property
    def best_estimator_(self) -> FixedBlend:
        """The same blend as a plain estimator, whose clone can be fitted again with no search."""
        check_is_fitted(self)
        if self._recipe is None:
            raise AttributeError(
                "This blend was stored by an earlier release, which kept no record of its rounds. "
                "Fit it again."
            )
        threshold = getattr(self, "threshold_", None)  # which the user may have set
        return self._prepared(
            f"fixed at {threshold}", partial(self._fixed, self._recipe, threshold)
        )

    def _fixed(self, recipe: Recipe, threshold: Any) -> FixedBlend:
        recipe = copy.deepcopy(recipe) | {"threshold": threshold}
        fixed = self._fixed_kind(recipe, **self._fitted_with)
        fixed.__dict__.update({name: vars(self)[name] for name in _FITTED if name in vars(self)})
        return fixed

    @property
    def _repr_html_(self) -> Any:
        """As scikit-learn's, it is missing unless its setting `display` is "diagram"."""
        diagram = super()._repr_html_
        return lambda: self._tables() + diagram()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] = self._tables() + bundle["text/html"]
        return bundle

    def _tables(self) -> str:
        return page.tables(self) if self.__sklearn_is_fitted__() else ""

    def _migrate(self, version: int) -> None:
        self.__dict__.update(blend_state(self.__dict__, version))
        if version < 5 and self.__sklearn_is_fitted__():
            for own in [*self._stored_models, *(self._later["models"] if self._later else [])]:
                own[:] = [FoldModel.loads(model).dumps() for model in own]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True  # what is tried depends on the clock
        return tags
