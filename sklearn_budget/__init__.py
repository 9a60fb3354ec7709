"""The best scikit-learn model you can have in this much time."""

from ._linear.logistic import NewtonSketchLogistic
from ._linear.ridge import SketchedRidge
from ._search.grid import CoarseGridSearchCV
from ._search.randomized import CoarseRandomSearchCV

__all__ = ["CoarseGridSearchCV", "CoarseRandomSearchCV", "NewtonSketchLogistic", "SketchedRidge"]
