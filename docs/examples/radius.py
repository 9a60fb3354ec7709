"""The textbook nested hierarchy: balls of growing radius, judged by penalised training loss."""

import numpy as np

from sklearn_budget import CoarseGridSearchCV, SketchedRidge
from sklearn_budget.constraints import L1Ball
from sklearn_budget.penalties import NormPenalty

rng = np.random.default_rng(0)
X = rng.standard_normal((2000, 100))
y = X[:, :4].sum(axis=1) + rng.standard_normal(2000)  # the true coefficients' L1 norm is 4

search = CoarseGridSearchCV(
    SketchedRidge(constraint=L1Ball(1.0)),
    {"constraint__radius": 2.0 ** np.arange(-2, 8)},
    budget=12 * len(X),
    cost=lambda params, n_samples: n_samples,  # drop this, and the budget is in seconds
    scoring="neg_mean_squared_error",
    penalty=NormPenalty("constraint__radius"),
    random_state=0,
).fit(X, y)
print(search.best_params_, np.count_nonzero(search.best_estimator_.coef_), "columns in use")
