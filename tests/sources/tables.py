"""A small click log, as files and as each kind of source."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
from scipy.special import expit

N_USERS = 6000
_EFFECTS = np.random.default_rng(0).normal(size=N_USERS)


def clicks(n_rows, seed=0):
    """Each user is rare, so a sample of the rows knows little about any."""
    rng = np.random.default_rng(seed)
    user, x = rng.integers(N_USERS, size=n_rows), rng.normal(size=n_rows).round(4)
    clicked = (rng.random(n_rows) < expit(2 * _EFFECTS[user] + x - 2)).astype(int)
    return pd.DataFrame({"user": np.char.add("u", user.astype(str)), "x": x, "clicked": clicked})


def write(frame, folder, suffix, n_files=6):
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), n_files)):
        path, part = folder / f"{number}.{suffix}", frame.iloc[rows]
        part.to_parquet(path) if suffix == "parquet" else part.to_csv(path, index=False)
    return folder


def _chunks(folder, suffix):
    for path in sorted(folder.iterdir()):
        yield from (
            [pd.read_parquet(path)] if suffix == "parquet" else pd.read_csv(path, chunksize=7000)
        )


KINDS = {
    "polars": lambda folder, suffix: getattr(pl, f"scan_{suffix}")(folder / f"*.{suffix}"),
    "pyarrow": lambda folder, suffix: ds.dataset(folder, format=suffix),
    "dask": lambda folder, suffix: getattr(dd, f"read_{suffix}")(str(folder / f"*.{suffix}")),
    "duckdb": lambda folder, suffix: duckdb.connect().sql(f"from '{folder}/*.{suffix}'"),
    "iterator": _chunks,
}
