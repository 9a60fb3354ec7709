"""scikit-learn's own checks, with all four families."""

import pytest
from joblib import parallel_config
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_budget import BudgetClassifier, BudgetRegressor

pytestmark = pytest.mark.slow


@parametrize_with_checks(
    [BudgetRegressor(cv=2, random_state=0), BudgetClassifier(cv=2, random_state=0)]
)
def test_follows_scikit_learn_conventions(estimator, check):
    with parallel_config(backend="threading"):
        check(estimator)
