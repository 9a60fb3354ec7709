"""Linear discriminant analysis, whose time hardly grows with the number of classes."""

import numpy as np
from scipy import sparse

from ..fitted.forms import Affine
from ..objectives import BlendObjective, LogLossObjective
from .base import Family, FitRequest, FitResult, Settings, Shape
from .one_pass import MOST_CLASSES

_MOST_COLUMNS = 1000
_LEAST_VARIANCE = 1e-6  # within the classes, of a column whose whole variance is 1


class DiscriminantFamily(Family):
    """The classes share one covariance, which is shrunk toward its diagonal by a row a column."""

    name, objectives, promise, cost, share = "discriminant", (LogLossObjective,), 0.3, 0.1, 0.15

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        self.space, self.portfolio = {"shrinkage": [1.0]}, [{"shrinkage": 1.0}]

    def suits(self, shape: Shape) -> bool:
        is_small = not shape.is_sparse and shape.n_columns <= _MOST_COLUMNS
        return self.objective.n_outputs > MOST_CLASSES and is_small

    def opens(self, shape: Shape) -> bool:
        return True

    def view(self, settings: Settings) -> str:
        return "plain"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        X, y, weights = request.rows, request.y, request.fold.unit_weights
        X = np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)
        weights = np.ones(len(y)) if weights is None else weights
        centre, scale = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        X, members = (X - centre) / scale, sparse.csr_array((weights, (y, np.arange(len(y)))))
        sizes = members.sum(axis=1)
        means = members @ X / sizes[:, None]
        X -= means[y]
        scatter, prior = (X.T * weights) @ X, settings["shrinkage"] * X.shape[1]
        scatter += np.diag(prior * np.diag(scatter) / len(y) + _LEAST_VARIANCE * len(y))
        slopes = np.linalg.solve(scatter / (max(len(y) - len(sizes), 1) + prior), means.T)
        offsets = np.log(sizes) - np.einsum("kj,jk->k", means, slopes) / 2
        model = Affine(centre=centre, slopes=slopes / scale[:, None], offsets=offsets)
        return FitResult(model, "affine")
