"""Fits that follow a path, one penalty at a time, beside plain fits to a far tighter tolerance."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from sklearn_budget import NewtonSketchLogistic, NewtonSketchRegressor, SketchedElasticNet
from sklearn_budget._design.dense import DenseDesign

rng = np.random.default_rng(0)
X = rng.standard_normal((3000, 30)) @ rng.standard_normal((30, 30)) / 5 + 3
SIGNAL = (X - 3) @ rng.standard_normal(30) / 5
CLASSES, COUNTS = SIGNAL + rng.logistic(size=3000) > 0, rng.poisson(np.exp(SIGNAL / 2))
RARE = np.column_stack([X, np.arange(3000) < 2, np.zeros(3000)])
LOGISTIC, STRENGTHS = NewtonSketchLogistic(random_state=0), np.logspace(3, -3, 14)
CASES = {
    "binary": (LOGISTIC, X, CLASSES),
    "separable": (LOGISTIC, X, SIGNAL > 0),
    "a rare and an empty column": (LOGISTIC, RARE, CLASSES),
    "sparse": (LOGISTIC, sparse.csr_array(X * (X > 4)), CLASSES),
    "wide": (LOGISTIC, rng.standard_normal((100, 400)), CLASSES[:100]),
    "three classes": (LOGISTIC, X, np.minimum(COUNTS, 2)),
    "balanced": (
        clone(LOGISTIC).set_params(fit_intercept=False, class_weight="balanced"),
        X,
        COUNTS > 1,
    ),
    "elastic net": (clone(LOGISTIC).set_params(l1_ratio=0.5), X, CLASSES),
    "poisson": (NewtonSketchRegressor("poisson", random_state=0), X, COUNTS),
    "lasso": (SketchedElasticNet(l1_ratio=1), X, 1.0 * COUNTS),
    "tweedie": (NewtonSketchRegressor("tweedie", l1_ratio=0.5, random_state=0), X, COUNTS),
    "huber": (NewtonSketchRegressor("huber", random_state=0), X, 50 * (SIGNAL + COUNTS)),
}


def followed(model, X, y, strengths, weights=None):
    path = model._path([], X, y, weights)
    for strength in strengths:
        own = {"C": 1 / strength} if hasattr(model, "C") else {"alpha": strength / 1000}
        member = clone(model).set_params(**own)
        assert path.fit(member)
        yield member


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "order", [slice(None), [7, 0, 13, 6, 6, 12, 1]], ids=["in turn", "jumping"]
)
@pytest.mark.parametrize("case", CASES)
def test_every_fit_on_a_path_is_the_plain_fit(case, order):
    model, X, y = CASES[case]
    weights = 1.0 + np.arange(len(y)) % 3
    for member in followed(model, X, y, STRENGTHS[order], weights):
        plain = clone(member).set_params(tol=1e-9).fit(X, y, weights)
        ours, exact = (X @ fit.coef_.T + fit.intercept_ for fit in (member, plain))
        assert np.abs(ours - exact).mean() <= 2e-5 * (exact.std() + 1e-3)


def test_a_path_builds_few_hessians_and_takes_few_steps(monkeypatch):
    built, gram = [], DenseDesign.gram
    monkeypatch.setattr(DenseDesign, "gram", lambda *given: built.append(1) or gram(*given))
    members = list(followed(LOGISTIC, X, CLASSES, np.logspace(3, -3, 30)))
    assert 0 < len(built) < 15
    assert np.mean([member.n_iter_ for member in members]) < 3
