import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_budget._engine.space import grid_space


@pytest.mark.parametrize(
    ("estimator", "name", "simplest_first", "complexity"),
    [
        (make_pipeline(SVC()), "svc__C", [0.1, 1, 10], None),
        (Ridge(), "alpha", [10, 1, 0], None),
        (RandomForestClassifier(), "max_depth", [2, 30, None], None),
        (CountVectorizer(), "ngram_range", [(1, 1), (2, 2), (1, 2), (1, 3)], None),
        (Ridge(), "tol", [1e-1, 1e-3, 1e-5], {"tol": "decreasing"}),
    ],
)
def test_values_are_ordered_by_the_class_that_they_give(
    estimator, name, simplest_first, complexity
):
    space = grid_space(estimator, {name: simplest_first[::-1]}, complexity)
    assert [space.params[c][name] for c in space.by_complexity] == simplest_first
    assert len(set(space.chains)) == 1


def test_values_with_no_size_are_unordered_unless_declared():
    grid = {"kernel": ["linear", "poly", "rbf"], "gamma": [0.1, 1, "scale"]}
    assert len(set(grid_space(SVC(), grid).chains)) == 6
    declared = grid_space(SVC(), {"kernel": grid["kernel"]}, {"kernel": "decreasing"})
    assert declared.by_complexity.tolist() == [2, 1, 0]


def test_candidates_come_in_parameter_grids_order():
    grids = [{"gamma": [1, 2], "C": [3, 4, 5]}, {}, {"kernel": ["poly"], "degree": [2, 3]}]
    assert grid_space(SVC(), grids).params == list(ParameterGrid(grids))


def test_all_features_as_a_fraction_is_not_taken_for_one_feature():
    space = grid_space(RandomForestRegressor(max_features=1.0), {"max_features": [1, 2, 4, 8]})
    assert space.params[space.start] == {"max_features": 8}
