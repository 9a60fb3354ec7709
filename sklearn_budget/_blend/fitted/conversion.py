"""From the objects that a fit makes to the plain forms. Earlier releases stored those objects."""

from typing import Any

import numpy as np
import pandas as pd

from ..._table.basis import basis_of
from ..._table.encodings import State
from ..._table.tfidf import vocabulary_of
from ..._trees.arrays import from_lightgbm
from .forms import Kernel, Linear


def linear_form(model: Any, table: State, view: State) -> Linear:
    """Of one of our linear models that was fitted to the view "splines", with these states."""
    slopes = np.atleast_2d(model.coef_).T.astype(np.float64)
    n_words = sum(len(words["idf"]) for words, _ in table.get("texts", {}).values())
    slopes, of_words = np.split(slopes, [len(slopes) - n_words])
    offsets = np.atleast_1d(model.intercept_)
    return Linear(basis=view["basis"], slopes=slopes, of_words=of_words, offsets=offsets)


def kernel_form(model: Any, table: State) -> Kernel:
    """Of kernel boosting that was fitted to the view "frame" of a table with this state."""
    state = model._expansion().state()
    if model._schema is None:
        return Kernel(expansion=state, features=None)
    # Its own reader shows what it makes of each level's code, and last of a missing one.
    sizes = [int(np.nanmax(lookup, initial=-1)) + 1 for lookup in table["levels"].values()]
    codes, first = np.arange(max(sizes, default=0) + 1.0), model.n_features_in_ - len(sizes)
    probe = pd.DataFrame(np.zeros((len(codes), model.n_features_in_)))
    for column, size in enumerate(sizes, first):
        probe[column] = pd.Categorical(np.where(codes < size, codes, np.nan))
    read, layout = model._read_rows(probe)
    features = [
        (
            source,
            np.nan,
            read[: sizes[source - first] + 1, place].copy() if source >= first else None,
        )
        for place, source in enumerate(layout.sources)
    ]
    return Kernel(expansion=state, features=features)


def plain_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Those of a `FoldModel`, with no object left in them but an estimator of the user's own."""
    table, state, form, estimator = (
        fields[k] for k in ("table", "view_state", "form", "estimator")
    )
    if table.get("texts"):
        texts = {
            column: (words if isinstance(words, dict) else vocabulary_of(words), directions)
            for column, (words, directions) in table["texts"].items()
        }
        table = table | {"texts": texts}
    if "transformer" in state:
        state = dict(state)
        state["basis"] = basis_of(state.pop("transformer"))
    if form == "booster" and not isinstance(estimator, dict):
        estimator = from_lightgbm(estimator)
    elif form == "stack" and not isinstance(estimator["trees"], dict | None):
        estimator = estimator | {"trees": from_lightgbm(estimator["trees"])}
    elif form == "estimator" and fields["view"] == "splines":
        form, estimator = "linear", linear_form(estimator, table, state)
    elif form == "estimator" and fields["view"] == "frame":
        form, estimator = "kernel", kernel_form(estimator, table)
    return fields | {"table": table, "view_state": state, "form": form, "estimator": estimator}
