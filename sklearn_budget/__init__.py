"""The best scikit-learn model you can have in this much time."""

from ._kernel.classifier import EarlyStoppedKernelBoostClassifier
from ._kernel.radius import critical_radius, localized_complexity
from ._kernel.regressor import EarlyStoppedKernelBoost
from ._linear.logistic import NewtonSketchLogistic
from ._linear.path.function import sketched_ridge_path
from ._linear.path.ridge_cv import SketchedRidgeCV
from ._linear.regressor import NewtonSketchRegressor
from ._linear.ridge import SketchedRidge
from ._search.grid import CoarseGridSearchCV
from ._search.randomized import CoarseRandomSearchCV

__all__ = [
    "CoarseGridSearchCV",
    "CoarseRandomSearchCV",
    "EarlyStoppedKernelBoost",
    "EarlyStoppedKernelBoostClassifier",
    "NewtonSketchLogistic",
    "NewtonSketchRegressor",
    "SketchedRidge",
    "SketchedRidgeCV",
    "critical_radius",
    "localized_complexity",
    "sketched_ridge_path",
]
