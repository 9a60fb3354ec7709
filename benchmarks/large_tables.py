"""Tables with more rows than a short budget can learn from. Each function gives a split."""

import functools
import gzip
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import datasets, synthetic
from .kernel_scale import surface

Split = tuple[Any, Any, np.ndarray, np.ndarray]  # X, the X to predict, and their y

_HELD_OUT, _BLOCK = 100_000, 200
_PREPOSITIONS = ["of", "in", "to", "for", "with", "by", "on", "at", "from"]


def _split(X: Any, y: np.ndarray, seed: int, block: int = 1) -> Split:
    blocks = np.arange(len(y)) // block
    share = min(_HELD_OUT / len(y), 0.1)
    is_held = (np.random.default_rng(seed).random(blocks[-1] + 1) < share)[blocks]
    return X[~is_held], X[is_held], y[~is_held], y[is_held]


@functools.cache
def _dictionary() -> tuple[pd.DataFrame, pd.Categorical]:
    """Each word or stop of the GCIDE dictionary, and the two on each side of it."""
    packed = (datasets.debian("dict-gcide") / "dictd" / "gcide.dict.dz").read_bytes()
    text = re.sub(r"\[[^\]]*\]", " ", gzip.decompress(packed).decode("latin-1").lower())
    words = pd.Categorical(re.findall(r"[a-z]+|[.,;:]", text))
    around = {f"word {k:+}": words[2 + k : len(words) - 2 + k] for k in (-2, -1, 1, 2)}
    return pd.DataFrame(around), words[2:-2]


def the(seed: int) -> Split:
    X, words = _dictionary()
    return _split(X, (words == "the").astype(int), seed, _BLOCK)


def prepositions(seed: int) -> Split:
    X, words = _dictionary()
    rows = words.isin(_PREPOSITIONS)
    y = words[rows].remove_unused_categories().codes.astype(int)
    return _split(X[rows], y, seed, _BLOCK)


def flights(seed: int) -> Split:
    """Three million flights of 2001, from npm's vega-datasets; was each over 15 minutes late?"""
    if not (path := datasets.DATA / "flights-3m.parquet").exists():
        with tempfile.TemporaryDirectory() as work:
            subprocess.run(["npm", "pack", "--silent", "vega-datasets@3"], cwd=work, check=True)
            with tarfile.open(next(Path(work).glob("*.tgz"))) as archive:
                file = archive.extractfile("package/data/flights-3m.parquet")
                path.write_bytes(file.read())
    table = pd.read_parquet(path)
    X = table[["distance"]].assign(
        day=table["date"].dt.day_of_year,
        hour=table["date"].dt.hour,
        **table[["origin", "destination"]],
    )
    X = X.astype(dict.fromkeys(["day", "hour", "origin", "destination"], "category"))
    return _split(X, (table["delay"] > 15).to_numpy(int), seed)


TABLES: dict[str, Callable[[int], Split]] = {
    "the": the,
    "prepositions": prepositions,
    "flights": flights,
    "clicks": lambda seed: _split(*synthetic.clicks(5_000_000, 2**20), seed),
    "surface": lambda seed: _split(*surface(5_000_000), seed),
}
