"""Five families of nested classes, each searched with a declared cost so that the run repeats."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget.penalties import DimensionPenalty, FastDimensionPenalty

rng = np.random.default_rng(0)
chosen = {}


def search(name, estimator, parameter, values, X, y=None, *, size=lambda value: value, **settings):
    """A fit costs the class's size times its rows, and the budget is eight of the dearest."""
    result = CoarseGridSearchCV(
        estimator,
        {parameter: values},
        budget=8 * size(values[-1]) * len(X),
        cost=lambda params, n_samples: size(params[parameter]) * n_samples,
        complexity={parameter: "increasing"},
        random_state=0,
        **settings,
    ).fit(X, y)
    chosen[name] = result.best_params_[parameter]
    print(f"{name}: {chosen[name]}, on {result.best_n_samples_} rows")


def regression(features):
    return Pipeline([("features", features), ("model", LinearRegression())])


# The order of the words carries the label, so single words are not enough.
texts = [" ".join(rng.permutation(["red", "green", "blue", "gold"])) for _ in range(600)]
search(
    "n-gram order",
    Pipeline([("words", CountVectorizer()), ("model", LogisticRegression())]),
    "words__ngram_range",
    [(1, 1), (1, 2), (1, 3), (1, 4)],
    texts,
    ["red green" in text for text in texts],
    size=lambda ngram_range: ngram_range[1],
    strategy="coarse",
    penalty=DimensionPenalty(lambda params: 4 ** params["words__ngram_range"][1], scale=0.5),
)

x = rng.uniform(-1, 1, (4000, 1))
noise = rng.normal(0, 0.3, len(x))
search(
    "polynomial degree",
    regression(PolynomialFeatures()),
    "features__degree",
    range(1, 17),
    x,
    4 * x[:, 0] ** 3 - 3 * x[:, 0] + noise,
    scoring="neg_mean_squared_error",
    strategy="fast_rate",
    penalty=FastDimensionPenalty("features__degree", scale=0.1),
)


def fourier(x, degree):
    angles = np.pi * x * np.arange(1, degree + 1)
    return np.hstack([np.sin(angles), np.cos(angles)])


# With no penalty, the strategy estimates one, and held-out rows choose the winner.
search(
    "Fourier degree",
    regression(FunctionTransformer(fourier)),
    "features__kw_args",
    [{"degree": degree} for degree in range(1, 33)],
    x,
    np.sin(5 * np.pi * x[:, 0]) + noise,
    size=lambda arguments: arguments["degree"],
    strategy="coarse",
)

X = rng.normal(size=(4000, 64))
search(
    "number of features",
    regression(SelectKBest(f_regression)),
    "features__k",
    range(1, 65),
    X,
    X[:, :6].sum(axis=1) + noise,
    scoring="neg_mean_squared_error",
    strategy="coarse",
    penalty=DimensionPenalty("features__k"),
)

# A density needs no y: the score is the mean log likelihood.
search(
    "mixture components",
    GaussianMixture(random_state=0),
    "n_components",
    range(1, 13),
    rng.normal(8 * rng.integers(0, 3, (3000, 1))),
    strategy="coarse",
    penalty=FastDimensionPenalty(lambda params: 3 * params["n_components"]),
)
