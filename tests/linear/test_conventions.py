from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_budget import NewtonSketchLogistic, SketchedRidge


@parametrize_with_checks([SketchedRidge(), NewtonSketchLogistic()])
def test_follows_scikit_learn_conventions(estimator, check):
    check(estimator)
