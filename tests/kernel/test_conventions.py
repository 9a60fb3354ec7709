import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_budget import (
    CoarseGridSearchCV,
    EarlyStoppedKernelBoost,
    EarlyStoppedKernelBoostClassifier,
)
from tests.kernel.reference import table


@parametrize_with_checks([EarlyStoppedKernelBoost(), EarlyStoppedKernelBoostClassifier()])
def test_follows_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [EarlyStoppedKernelBoost, EarlyStoppedKernelBoostClassifier])
def test_a_budgeted_search_tunes_the_rank_as_a_nested_parameter(kind):
    X, y = table(300)
    y = y if kind is EarlyStoppedKernelBoost else y > 0
    search = CoarseGridSearchCV(
        kind(gamma=0.3, random_state=0),
        {"n_components": [2, 4, 64]},
        budget=10**6,
        cost=lambda parameters, n: parameters["n_components"] * n,
        penalty=lambda parameters, n: 0.1 * (parameters["n_components"] / n) ** 0.5,
        strategy="coarse",
        random_state=0,
    )
    assert search.fit(X, y).best_params_ == {"n_components": 64}
    assert search.best_estimator_.n_components_ == 64
