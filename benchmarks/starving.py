"""Shapes of table that leave a general search no time: `python -m benchmarks.starving`.

Each is set beside a single model that suits it. A sixth of the rows is held out.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from sklearn_budget import BudgetClassifier, BudgetRegressor

Table = tuple[Any, np.ndarray]


def wide(rng: np.random.Generator) -> Table:
    """1,500 rows of 10,000 columns, of which five matter."""
    X = rng.standard_normal((1800, 10_000))
    return X, (X[:, 500::2000].sum(axis=1) + 0.5 * rng.standard_normal(1800) > 0).astype(int)


def levels(rng: np.random.Generator) -> Table:
    """20,000 levels with ten rows each."""
    codes, x = rng.integers(20_000, size=240_000), rng.standard_normal(240_000)
    y = 2 * rng.standard_normal(20_000)[codes] + x + 0.3 * rng.standard_normal(240_000)
    return pd.DataFrame({"level": np.char.add("k", codes.astype(str)), "x": x}), y


def very_sparse(rng: np.random.Generator) -> Table:
    """50,000 rows of a million columns, with 50 entries each, as in counts of words."""
    columns = (1e6 ** rng.random(60_000 * 50)).astype(np.int32)
    rows = np.arange(len(columns)) // 50
    X = sparse.csr_matrix((np.ones(len(columns)), (rows, columns)), (60_000, 10**6))
    margins = X @ rng.standard_normal(10**6)
    return X, (margins + 2 * rng.standard_normal(60_000) > np.median(margins)).astype(int)


def classes(rng: np.random.Generator) -> Table:
    """1,000 Gaussian classes in 30,000 rows."""
    y = rng.integers(1000, size=36_000)
    return 1.5 * rng.standard_normal((1000, 20))[y] + rng.standard_normal((36_000, 20)), y


def documents(rng: np.random.Generator) -> Table:
    """6,000 documents of 2,000 words, of which one in 40 comes from its topic's own."""
    y, words = rng.integers(4, size=7200), np.array([f"w{k}" for k in range(50_000)], object)
    codes = (50_000 ** rng.random((7200, 2000))).astype(int)
    codes[:, ::40] = 1000 + 100 * y[:, None] + rng.integers(150, size=(7200, 50))
    return pd.DataFrame({"text": [" ".join(words[row]) for row in codes]}), y


def _lightgbm() -> Any:
    import lightgbm

    return lightgbm.LGBMClassifier(n_estimators=10, verbose=-1)


def _ridge_on_levels() -> Any:
    from sklearn.compose import make_column_transformer

    encoder = OneHotEncoder(handle_unknown="ignore"), ["level"]
    return make_pipeline(make_column_transformer(encoder, remainder="passthrough"), Ridge(0.02))


def _logistic_on_words() -> Any:
    steps = FunctionTransformer(lambda X: X["text"]), TfidfVectorizer(sublinear_tf=True)
    return make_pipeline(*steps, LogisticRegression(C=10))


#: For each, how it is made, its budget and its peer.
SHAPES: dict[str, tuple[Callable[[np.random.Generator], Table], float, Callable[[], Any]]] = {
    "wide": (wide, 15, _lightgbm),
    "levels": (levels, 15, _ridge_on_levels),
    "sparse": (very_sparse, 15, LogisticRegression),
    "classes": (classes, 10, LinearDiscriminantAnalysis),
    "documents": (documents, 15, _logistic_on_words),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="*", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.shapes:
        make, budget, peer = SHAPES[name]
        X, y = make(np.random.default_rng(options.seed))
        n_rows, has_classes = len(y) * 5 // 6, y.dtype.kind == "i"
        blend = (BudgetClassifier if has_classes else BudgetRegressor)(budget, random_state=0)
        for side, model in ("blend", blend), ("peer", peer()):
            began = time.perf_counter()
            model.fit(X[:n_rows], y[:n_rows])
            seconds, errors = time.perf_counter() - began, model.predict(X[n_rows:]) - y[n_rows:]
            figure = np.mean(errors == 0) if has_classes else np.sqrt(np.mean(errors**2))
            metric = "accuracy" if has_classes else "RMSE"
            print(f"{name}, {side}: {metric} {figure:.3f} in {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
