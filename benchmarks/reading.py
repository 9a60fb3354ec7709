"""The time to read a long table of text, beside pandas: `python -m benchmarks.reading`.

Ours decides each column's type and builds the whole matrix, calendar included. pandas is told the
types, and only calls `to_datetime` on the times and `factorize` on the other two.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sklearn_budget._table.frames import Frame
from sklearn_budget._table.inference import Uses
from sklearn_budget._table.reader import learn_schema, read

from .method import machine, seconds, touch_memory

REPEATS = 5  # of each side in turn, whose least time counts


def events(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    times = rng.integers(1.5e9, 1.7e9, n_rows).astype("M8[s]")
    return pd.DataFrame(
        {
            "at": np.datetime_as_string(times),
            "id": [f"u{number:08x}" for number in rng.permutation(n_rows)],
            "shop": np.array([f"shop_{k}" for k in range(200)])[rng.integers(200, size=n_rows)],
        }
    )


def ours(X: Any) -> list[str]:
    schema = learn_schema(frame := Frame(X), None, Uses(calendar=True, words=True), None)
    read(frame, schema)
    return [column["type"] for column in schema["columns"]]


def theirs(X: pd.DataFrame) -> None:
    pd.to_datetime(X["at"])
    X["id"].factorize()
    X["shop"].factorize()


def _seconds(task: Callable[[], Any]) -> float:
    touch_memory(2**29)
    return seconds(task)


def main() -> None:
    import polars as pl
    import pyarrow as pa

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    X = events(parser.parse_args().rows)
    objects = X.astype(object)
    print(machine())
    for name, given, as_pandas in [
        ("pandas", X, X),
        ("pandas, Python strings", objects, objects),
        ("polars", pl.from_pandas(X), X),
        ("Arrow", pa.table(X), X),
    ]:
        assert ours(given) == ["date", "ignored", "category"]
        sides = partial(ours, given), partial(theirs, as_pandas)
        own, peer = np.min([[_seconds(side) for side in sides] for _ in range(REPEATS)], axis=0)
        print(f"{name}: {own:.2f} s, pandas {peer:.2f} s, {own / peer:.2f} times", flush=True)


if __name__ == "__main__":
    main()
