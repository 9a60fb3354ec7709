"""These fail when scikit-learn changes a private name that the search reads."""

from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_budget._common.sklearn_private import (
    BOOSTED_TREES,
    CONFIGURED,
    legal_ranges,
    metric_parameters,
)


@config_context(enable_metadata_routing=True)
def test_outputs_and_requests_are_kept_where_we_look():
    configured = StandardScaler().set_output(transform="default")
    configured.set_fit_request(sample_weight=True)
    assert vars(configured).keys() - vars(StandardScaler()).keys() == set(CONFIGURED)


def test_the_ranges_of_parameters_are_declared_where_we_look():
    assert legal_ranges(Ridge(), "alpha", 2.0) == [(0, None)]
    assert legal_ranges(DecisionTreeClassifier(), "max_features", 0.5) == [(0, 1)]


def test_a_scorer_keeps_its_metric_where_we_look():
    assert metric_parameters(get_scorer("neg_max_error")) == {"y_true", "y_pred"}


def test_histogram_boosting_keeps_its_trees_where_we_look():
    model = HistGradientBoostingRegressor(max_iter=3).fit([[0], [1]], [0, 1])
    assert len(getattr(model, BOOSTED_TREES)) == 3
