"""The best scikit-learn model you can have in this much time."""

from . import constraints, exceptions, inference, losses, penalties, plot, sketches, strategies
from ._blend.estimators import BudgetClassifier, BudgetRegressor
from ._blend.fixed import FixedBlendClassifier, FixedBlendRegressor
from ._kernel.classifier import EarlyStoppedKernelBoostClassifier
from ._kernel.radius import critical_radius, localized_complexity
from ._kernel.regressor import EarlyStoppedKernelBoost
from ._linear.cv.elastic_net import SketchedElasticNetCV
from ._linear.cv.function import coefficient_path
from ._linear.cv.logistic import NewtonSketchLogisticCV
from ._linear.cv.regressor import NewtonSketchRegressorCV
from ._linear.cv.ridge import SketchedRidgeCV
from ._linear.estimators.elastic_net import SketchedElasticNet
from ._linear.estimators.logistic import NewtonSketchLogistic
from ._linear.estimators.regressor import NewtonSketchRegressor
from ._linear.estimators.ridge import SketchedRidge
from ._linear.path.ridge_function import sketched_ridge_path
from ._search.grid import CoarseGridSearchCV
from ._search.randomized import CoarseRandomSearchCV

__all__ = [
    "BudgetClassifier",
    "BudgetRegressor",
    "CoarseGridSearchCV",
    "CoarseRandomSearchCV",
    "EarlyStoppedKernelBoost",
    "EarlyStoppedKernelBoostClassifier",
    "FixedBlendClassifier",
    "FixedBlendRegressor",
    "NewtonSketchLogistic",
    "NewtonSketchLogisticCV",
    "NewtonSketchRegressor",
    "NewtonSketchRegressorCV",
    "SketchedElasticNet",
    "SketchedElasticNetCV",
    "SketchedRidge",
    "SketchedRidgeCV",
    "coefficient_path",
    "constraints",
    "critical_radius",
    "exceptions",
    "inference",
    "localized_complexity",
    "losses",
    "penalties",
    "plot",
    "sketched_ridge_path",
    "sketches",
    "strategies",
]
