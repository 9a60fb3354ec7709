"""The blend on text, beside tf-idf with logistic regression: `python -m benchmarks.text`.

Run it under `taskset`, on one core. A fifth of the rows are held out, and an error is the log loss.
The peer has words and their pairs, or character n-grams, and is given whichever of those and of
five values of C does best on the held-out rows themselves.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from sklearn_budget import BudgetClassifier, BudgetRegressor

from . import datasets, tables
from .blend import without

_GLOSSES = 20_000
PEERS = {
    "words": {"ngram_range": (1, 2)},
    "characters": {"analyzer": "char_wb", "ngram_range": (2, 5)},
}


def reviews() -> tables.Columns:
    """Of food on Amazon: did it get five stars?"""
    table = datasets.r_table("modeldata", "training_data")
    return table[["review"]], (table["score"] == "great").to_numpy(int)


def posts() -> tables.Columns:
    """Donald Trump's tweets: was it sent from an Android phone?"""
    table = datasets.r_table("dslabs", "trump_tweets")
    return table[["text"]], (table["source"] == "Twitter for Android").to_numpy(int)


def glosses() -> tables.Columns:
    """WordNet's, of the six commonest classes."""
    texts, classes = datasets.wordnet()
    common = np.flatnonzero(np.isin(classes, np.argsort(-np.bincount(classes))[:6]))
    rows = np.random.default_rng(0).choice(common, _GLOSSES, replace=False)
    return pd.DataFrame({"gloss": [texts[row] for row in rows]}), classes[rows]


TABLES = {load.__name__: tables.Table(load, classes=True) for load in (reviews, posts, glosses)}


def peer(
    X: pd.DataFrame, X_test: pd.DataFrame, y: np.ndarray, y_test: np.ndarray, kind: str
) -> float:
    vectorizer = TfidfVectorizer(min_df=2, sublinear_tf=True, **PEERS[kind])
    rows, test = vectorizer.fit_transform(X.iloc[:, 0]), vectorizer.transform(X_test.iloc[:, 0])
    model = LogisticRegression(max_iter=300, warm_start=True)
    return min(
        log_loss(y_test, model.set_params(C=C).fit(rows, y).predict_proba(test))
        for C in (1, 3, 10, 30, 100)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", default=list(TABLES))
    parser.add_argument("--budget", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    BudgetRegressor(6).fit(np.arange(200.0)[:, None], np.arange(200) % 7)  # to warm its workers
    rows = {}
    for name in options.tables:
        X, X_test, y, y_test = parts = TABLES[name].split(options.seed)
        model = BudgetClassifier(options.budget, random_state=options.seed).fit(X, y)
        with without("n-grams"):
            lesser = clone(model).fit(X, y)
        found = {kind: peer(*parts, kind) for kind in PEERS}
        ours = TABLES[name].error(model, X_test, y_test)
        rows[name] = {"rows": len(y), "ours": ours, **found, "ratio": ours / min(found.values())}
        rows[name]["without n-grams"] = TABLES[name].error(lesser, X_test, y_test)
    print(pd.DataFrame(rows).T.to_string(float_format="%.4g"))


if __name__ == "__main__":
    main()
