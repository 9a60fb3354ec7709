"""Bringing a stored kernel boosting estimator up to date. It predicts exactly as it did."""

from typing import Any

import numpy as np
from scipy import sparse

from .columns import schema_of_kinds

_NARROW, _PROBE_ROWS = 256, 256


def migrate_kernel(state: dict[str, Any], version: int) -> None:
    """In place, for a fitted estimator."""
    if version < 2:
        state |= _from_state_1(state)
    if version < 4:
        state |= _with_schema(state, state.pop("_levels")) | {"_forecasts": None, "_ranges": None}
    if version < 5:
        state["_dtype"] = "f8"


def _from_state_1(state: dict[str, Any]) -> dict[str, Any]:
    """In state 1, a kernel held its own centres, scales and bends: its whole transform."""
    kernel, landmarks = dict(state["_kernel"]), state["landmarks_"]
    centres, scales, bends = (kernel.pop(name) for name in ("centres", "scales", "bends"))
    form, kernel["transform"] = kernel["form"], None
    if not callable(form) and form != "precomputed":
        is_narrow = len(centres) <= _NARROW or form.startswith("sobolev")
        encoding = {"centres": centres, "scales": scales, "medians": centres, "bends": bends}
        encoding |= {"dense": is_narrow or not sparse.issparse(landmarks), "kept": None}
        encoding |= {"gapped": np.empty(0, np.intp), "lookups": ()}
        metric = {"warps": (), "weights": None, "mixing": None}
        kernel["transform"] = {"encoding": encoding, "metric": metric}
    return {
        "_kernel": kernel,
        "_landmark_folds": None,
        "_levels": {},
        "_probes": None if form == "precomputed" else landmarks[:_PROBE_ROWS],
        "_calibrations": None,
        "kernel_": form,
        "nu_": kernel["nu"],
    }


def _with_schema(state: dict[str, Any], levels: dict[int, list[str]]) -> dict[str, Any]:
    """`levels` were those of each category, by position. Any other column was a number."""
    has_names, form = "feature_names_in_" in state, state["kernel_"]
    if not (levels or has_names) or callable(form) or form == "precomputed":
        return {"_schema": None, "_sources": None}
    names = list(state.get("feature_names_in_", range(state["n_features_in_"])))
    described = [
        {"name": name, "kind": "category" if k in levels else "number", "levels": levels.get(k)}
        for k, name in enumerate(names)
    ]
    return {
        "_schema": schema_of_kinds(described, by_name=has_names),
        "_sources": np.arange(len(names)),
    }
