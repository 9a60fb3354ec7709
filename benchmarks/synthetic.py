"""Synthetic problems, the same for every run."""

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit


def columns(
    n_rows: int, n_columns: int, correlation: float, seed: int = 0, dtype: DTypeLike = np.float64
) -> np.ndarray:
    """Standard normal columns, with this correlation between neighbours (an AR(1) process)."""
    rng = np.random.default_rng(seed)
    innovation = (1 - correlation**2) ** 0.5
    X = np.empty((n_rows, n_columns), dtype)
    for start in range(0, n_rows, 4096):
        noise = rng.standard_normal((min(4096, n_rows - start), n_columns))
        noise[:, 0] /= innovation
        X[start : start + 4096] = lfilter([innovation], [1, -correlation], noise, axis=1)
    return X


def _signal(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    signal = X @ rng.standard_normal(X.shape[1]).astype(X.dtype)
    return signal / signal.std()


def regression(n_rows: int, n_columns: int, correlation: float) -> tuple[np.ndarray, np.ndarray]:
    """A random linear signal, and noise of half its size."""
    X, rng = columns(n_rows, n_columns, correlation), np.random.default_rng(1)
    return X, _signal(X, rng) + 0.5 * rng.standard_normal(n_rows)


def classification(
    n_rows: int, n_columns: int, correlation: float, dtype: DTypeLike = np.float64
) -> tuple[np.ndarray, np.ndarray]:
    """Labels drawn from a logistic model whose log-odds have a standard deviation of three."""
    X, rng = columns(n_rows, n_columns, correlation, dtype=dtype), np.random.default_rng(1)
    return X, (rng.random(n_rows) < expit(3 * _signal(X, rng))).astype(int)


def counts(n_rows: int, n_columns: int, correlation: float) -> tuple[np.ndarray, np.ndarray]:
    """Poisson counts whose log rate has a standard deviation of one."""
    X, rng = columns(n_rows, n_columns, correlation), np.random.default_rng(1)
    return X, rng.poisson(np.exp(_signal(X, rng))).astype(float)


def claims(n_rows: int, n_columns: int, correlation: float) -> tuple[np.ndarray, np.ndarray]:
    """The sum of so many exponential amounts, which is often 0."""
    X, y = counts(n_rows, n_columns, correlation)
    return X, np.random.default_rng(2).gamma(y)


def few_signals(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Neighbours have a correlation of a half. One column in 500 matters, beside noise."""
    X, rng = columns(n_rows, n_columns, 0.5), np.random.default_rng(1)
    signal = _signal(X[:, ::500], rng)
    return X, signal + 0.5 * rng.standard_normal(n_rows)


def _rows_of(places: np.ndarray, values: np.ndarray, n_columns: int) -> sparse.csr_array:
    pointers = np.arange(0, places.size + 1, places.shape[1], dtype=np.int32)
    X = sparse.csr_array((values.ravel(), places.ravel(), pointers), (len(places), n_columns))
    X.sum_duplicates()
    return X


def ratings(n_users: int, n_films: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Centred ratings of about 20 films a user, and of one that all have seen.

    Tastes have five dimensions, and a film's audience falls with its rank.
    """
    rng = np.random.default_rng(0)
    seen = (n_films * rng.random((n_users, 20)) ** 3).astype(np.int32)
    values, y = 0.7 * rng.standard_normal(seen.shape), 0.7 * rng.standard_normal(n_users)
    for _ in range(5):
        taste, films = rng.standard_normal(n_users), 0.3 * rng.standard_normal(n_films)
        values += taste[:, None] * films[seen]
        y += 0.3 * taste
    return _rows_of(seen, values, n_films), y


def clicks(n_rows: int, n_columns: int) -> tuple[sparse.csr_array, np.ndarray]:
    """20 hashed categories of 10 to 100 million levels, a few of them common; and rare clicks."""
    rng = np.random.default_rng(0)
    levels = (np.geomspace(10, 1e8, 20) ** rng.random((n_rows, 20))).astype(np.int64)
    places = ((levels * 20 + np.arange(20)) * 2_654_435_761 % n_columns).astype(np.int32)
    X = _rows_of(places, np.ones(places.shape), n_columns)
    signal = _signal(X, rng)
    return X, (rng.random(n_rows) < expit(1.5 * (signal - signal.mean()) - 3)).astype(int)


def orders(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A frame of numbers, missing values, categories, dates, free text and an id, and a price.

    The noise is a twentieth of the price's variance, and no one column explains over half of it.
    """
    rng = np.random.default_rng(0)
    size, age = rng.standard_normal((2, n_rows))
    shop, day = rng.integers(200, size=n_rows), rng.integers(1000, size=n_rows)
    is_express, words = rng.random(n_rows) < 0.5, [f"word{i}" for i in range(300)]
    notes = np.array([" ".join(rng.choice(words, 6)) for _ in range(5000)], object)
    X = pd.DataFrame(
        {
            "order": [f"A{row:08d}" for row in range(n_rows)],
            "size": size,
            "age": np.where(rng.random(n_rows) < 0.02, np.nan, age),
            "is_express": is_express,
            "shop": np.array([f"shop{i}" for i in range(200)], object)[shop],
            "region": pd.Categorical.from_codes(shop % 4, ["north", "east", "south", "west"]),
            "placed": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "note": rng.choice(notes, n_rows),
        }
    )
    signal = size + np.sin(2 * age) + is_express + shop % 2 + day / 500
    return X, signal + 0.35 * rng.standard_normal(n_rows)
