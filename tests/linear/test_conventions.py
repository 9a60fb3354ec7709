import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_budget import (
    NewtonSketchLogistic,
    NewtonSketchLogisticCV,
    NewtonSketchRegressor,
    NewtonSketchRegressorCV,
    SketchedElasticNet,
    SketchedElasticNetCV,
    SketchedRidge,
    SketchedRidgeCV,
)


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
@parametrize_with_checks(
    [
        SketchedRidge(),
        SketchedRidgeCV(),
        SketchedElasticNet(),
        SketchedElasticNetCV(alphas=5, cv=3),
        NewtonSketchLogistic(),
        NewtonSketchLogisticCV(alphas=[10, 1]),
        NewtonSketchRegressor(),
        NewtonSketchRegressorCV(alphas=5, cv=3),
    ]
)
def test_follows_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "theirs", "parameter", "scoring"),
    [
        (SketchedRidge(), Ridge(tol=1e-12), "alpha", "r2"),
        (
            NewtonSketchLogistic(),
            LogisticRegression(solver="newton-cg", tol=1e-10),
            "C",
            "neg_log_loss",
        ),
    ],
)
def test_a_nested_search_of_a_pipeline_scores_as_the_peer_does(ours, theirs, parameter, scoring):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X["batch"] = np.resize(list("abcdefg"), len(X))
    encode = make_column_transformer(
        (OneHotEncoder(), ["batch"]), remainder=StandardScaler(), sparse_threshold=1
    )

    def scores(model):
        pipeline = Pipeline([("encode", encode), ("model", model)])
        search = GridSearchCV(pipeline, {f"model__{parameter}": [0.1, 10]}, cv=2, scoring=scoring)
        return cross_val_score(search, X, y, cv=[(np.arange(0, 150, 2), np.arange(1, 150, 2))])

    assert_allclose(scores(ours), scores(theirs), atol=1e-5)
