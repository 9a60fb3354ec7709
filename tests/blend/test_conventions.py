"""scikit-learn's own checks, with the default families."""

import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_budget import BudgetClassifier, BudgetRegressor

pytestmark = pytest.mark.slow


@parametrize_with_checks(
    [BudgetRegressor(cv=2, random_state=0), BudgetClassifier(cv=2, random_state=0)]
)
def test_follows_scikit_learn_conventions(estimator, check):
    if check.func.__name__ == "check_classifiers_train":  # whose rows are enough to tune on
        estimator = clone(estimator).set_params(budget=2)
    with parallel_config(backend="threading"):
        check(estimator)
