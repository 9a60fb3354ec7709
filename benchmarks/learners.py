"""Four estimators that people tune, each with a wide space and the columns that it takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.stats import loguniform, randint, uniform
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR


@dataclass(frozen=True)
class Learner:
    """`make(classes)` gives the untuned estimator and its space, for classes or for numbers."""

    make: Callable[[bool], tuple[Any, dict[str, Any]]]
    prepare: Callable[[pd.DataFrame], Any]


def _strings(X: pd.DataFrame) -> pd.Index:
    return X.select_dtypes(exclude=["number", "bool"]).columns


def _as_categories(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(_strings(X), "category"))


def _as_codes(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(**{name: X[name].factorize(sort=True)[0] for name in _strings(X)})


def _as_indicators(X: pd.DataFrame) -> pd.DataFrame:
    """One column for each of a string's 20 commonest values."""
    common = {
        name: X[name].where(X[name].isin(X[name].value_counts().index[:20])) for name in _strings(X)
    }
    return pd.get_dummies(X.assign(**common)).astype(float)


def _lightgbm(classes: bool) -> tuple[Any, dict[str, Any]]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if classes else LGBMRegressor)(n_jobs=1, verbose=-1), {
        "n_estimators": randint(50, 2000),
        "learning_rate": loguniform(0.01, 0.3),
        "num_leaves": randint(8, 256),
        "min_child_samples": randint(5, 100),
        "colsample_bytree": uniform(0.4, 0.6),
    }


def _xgboost(classes: bool) -> tuple[Any, dict[str, Any]]:
    from xgboost import XGBClassifier, XGBRegressor

    return (XGBClassifier if classes else XGBRegressor)(n_jobs=1, enable_categorical=True), {
        "n_estimators": randint(50, 2000),
        "learning_rate": loguniform(0.01, 0.3),
        "max_depth": randint(2, 13),
        "min_child_weight": loguniform(0.5, 50),
        "subsample": uniform(0.5, 0.5),
    }


def _forest(classes: bool) -> tuple[Any, dict[str, Any]]:
    return (RandomForestClassifier if classes else RandomForestRegressor)(random_state=0), {
        "n_estimators": randint(25, 500),
        "max_depth": [4, 8, 16, None],
        "min_samples_leaf": randint(1, 30),
        "max_features": ["sqrt", 0.15, 0.3, 0.5, 0.75, 1.0],
    }


def _svm(classes: bool) -> tuple[Any, dict[str, Any]]:
    """Log loss needs probabilities, and `SVR`'s defaults need a target of unit scale."""
    if classes:
        svm, name = CalibratedClassifierCV(SVC(), cv=3, ensemble=False), "svm__estimator"
    else:
        svm = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
        name = "svm__regressor"
    steps = [("fill", SimpleImputer()), ("scale", StandardScaler()), ("svm", svm)]
    gammas = ["scale", *(10 ** (power / 4) for power in range(-16, 1))]
    return Pipeline(steps), {f"{name}__C": loguniform(0.01, 1000), f"{name}__gamma": gammas}


LEARNERS = {
    "lightgbm": Learner(_lightgbm, _as_categories),
    "xgboost": Learner(_xgboost, _as_categories),
    "forest": Learner(_forest, _as_codes),
    "svm": Learner(_svm, _as_indicators),
}
