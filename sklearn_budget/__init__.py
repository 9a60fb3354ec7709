"""The best scikit-learn model you can have in this much time."""

from ._linear.logistic import NewtonSketchLogistic
from ._linear.ridge import SketchedRidge

__all__ = ["NewtonSketchLogistic", "SketchedRidge"]
