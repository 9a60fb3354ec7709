"""A table as numbers of which none is missing: filled and scaled columns, splines and indicators.

scikit-learn's transformers learn these, and only their arrays are kept.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)

from .._design import Array
from .codes import code_slots
from .polylines import FEW_ROWS, Polylines

_MOST_INDICATORS, _MOST_SPLINED_INDICATORS = 32, 500
_MOST_SPLINED, _N_KNOTS = 100, 6


class Curve(TypedDict):
    """Hat functions, with peaks at `knots`, of a column's rank among its `quantiles`."""

    column: int
    median: float
    quantiles: Array
    knots: Array


class Basis(TypedDict):
    """In order: the numbers, flags of missing values, the `curves`, and indicators of levels.

    Missing numbers take their `medians`, and the `flagged` columns get a flag. Any `scaling` then
    has a factor and a shift that take those columns to [0, 1], where they are clipped, and a mean
    and a spread. Each of the `levels` gives the indicator of a missing code, of code 0 and so on,
    and last of any other code; −1 is for none.
    """

    medians: Array
    flagged: Array
    scaling: Array | None
    curves: list[Curve]
    levels: list[Array]
    n_indicators: int


def learn_basis(values: Any, n_categories: int, *, has_splines: bool) -> tuple[Any, Any]:
    """The basis, and these rows in it. That of a sparse matrix is only each column's scale."""
    transformer = _transformer(values, n_categories, has_splines=has_splines)
    with config_context(transform_output="default"):
        rows = transformer.fit_transform(values)
    return basis_of(transformer), rows


def _transformer(values: Any, n_categories: int, *, has_splines: bool) -> Any:
    # These would slow the start of a process that only predicts.
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer

    if sparse.issparse(values):
        filler = SimpleImputer(strategy="constant", fill_value=0, keep_empty_features=True)
        return make_pipeline(filler, MaxAbsScaler()) if has_splines else filler
    numbers = list(range(values.shape[1] - n_categories))
    categories = list(range(len(numbers), values.shape[1]))
    most = _MOST_SPLINED_INDICATORS if has_splines else _MOST_INDICATORS
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=most)
    filler = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    if not has_splines:
        steps = [(filler, numbers), (indicators, categories)]
        return make_column_transformer(*steps, sparse_threshold=0)
    some = values[:: len(values) // 1000 + 1]
    curved = [j for j in numbers if len(np.unique(some[:, j])) > 8]
    ranks = QuantileTransformer(n_quantiles=min(50, len(some)), random_state=0)
    splines = make_pipeline(SimpleImputer(strategy="median"), ranks, SplineTransformer(_N_KNOTS, 1))
    return make_column_transformer(
        (make_pipeline(filler, MinMaxScaler(clip=True), StandardScaler()), numbers),
        (splines, curved if len(curved) <= _MOST_SPLINED else []),
        (indicators, categories),
        sparse_threshold=0.15,
    )


def basis_of(transformer: Any) -> Basis | Array:
    """Of one that `_transformer` made, once it is fitted."""
    if not hasattr(transformer, "transformers_"):
        is_scaled = hasattr(transformer, "steps")
        return transformer[-1].scale_ if is_scaled else np.ones(transformer.n_features_in_)
    nothing = np.empty(0, np.intp)
    basis = Basis(
        medians=np.empty(0), flagged=nothing, scaling=None, curves=[], levels=[], n_indicators=0
    )
    for name, step, columns in transformer.transformers_:
        if name == "remainder" or not len(columns):
            continue
        first, *others = [each for _, each in getattr(step, "steps", [("", step)])]
        if isinstance(first, OneHotEncoder):
            basis["levels"], basis["n_indicators"] = _indicators(first)
        elif first.add_indicator:
            basis["medians"], basis["flagged"] = first.statistics_, first.indicator_.features_
            if others:
                unit, standard = others
                basis["scaling"] = np.array(
                    [unit.scale_, unit.min_, standard.mean_, standard.scale_]
                )
        else:
            parts = columns, first.statistics_, others[0].quantiles_.T, others[1].bsplines_
            basis["curves"] = [
                Curve(
                    column=j, median=float(median), quantiles=quantiles.copy(), knots=hats.t[1:-1]
                )
                for j, median, quantiles, hats in zip(*parts, strict=True)
            ]
    return basis


def _indicators(encoder: Any) -> tuple[list[Array], int]:
    """Each column's rare levels share one indicator, which is its last."""
    levels, n_before = [], 0
    for seen, rare in zip(encoder.categories_, encoder.infrequent_categories_, strict=True):
        codes, shared = (code_slots(np.empty(0) if each is None else each) for each in (seen, rare))
        own = codes[~np.isin(codes, shared)]
        places = np.full(codes.max() + 2, -1, np.int32)
        places[own], places[shared] = n_before + np.arange(len(own)), n_before + len(own)
        levels.append(places)
        n_before += len(own) + (len(shared) > 0)
    return levels, n_before


def numbers_in(basis: Basis, values: Array) -> Array:
    """The filled numbers and their flags."""
    numbers = values[:, : len(basis["medians"])]
    is_missing = np.isnan(numbers)
    block = np.where(is_missing, basis["medians"], numbers).astype(values.dtype, copy=False)
    if len(basis["flagged"]):
        block = np.hstack([block, is_missing[:, basis["flagged"]]])
    if basis["scaling"] is None:
        return block
    factors, shifts, means, spreads = basis["scaling"]
    return ((block * factors + shifts).clip(0, 1) - means) / spreads


def ranks_in(curve: Curve, values: Array) -> Array:
    """From 0 to 1. A value that several quantiles share has the middle of their ranks."""
    quantiles, x = curve["quantiles"], values[:, curve["column"]]
    x, levels = np.where(np.isnan(x), curve["median"], x), np.linspace(0, 1, len(quantiles))
    ranks = np.interp(x, quantiles, levels)
    if (quantiles[1:] == quantiles[:-1]).any():
        ranks = (ranks - np.interp(-x, -quantiles[::-1], -levels[::-1])) / 2
        ranks[x >= quantiles[-1]], ranks[x <= quantiles[0]] = 1, 0
    return ranks


def indicators_in(basis: Basis, values: Array) -> Array:
    """For each category and each row, its indicator or −1."""
    slots = code_slots(values[:, values.shape[1] - len(basis["levels"]) :].T)
    found = [own.take(at, mode="clip") for own, at in zip(basis["levels"], slots, strict=True)]
    return np.array(found, np.intp).reshape(-1, len(values))


def in_basis(basis: Basis | Array, values: Any) -> Any:
    """Of a basis without curves."""
    if not isinstance(basis, dict):
        rows = sparse.csr_matrix(values, copy=True)
        rows.data[np.isnan(rows.data)] = 0
        rows.data /= basis[rows.indices]
        return rows
    indicators = np.zeros((len(values), basis["n_indicators"] + 1), values.dtype)
    indicators[np.arange(len(values)), indicators_in(basis, values)] = 1
    return np.hstack([numbers_in(basis, values), indicators[:, :-1]])


class LinearFunction:
    """Rows in a basis, which are never formed, times `slopes`."""

    def __init__(self, basis: Basis, slopes: Array) -> None:
        curves, n_numbers = basis["curves"], len(basis["medians"]) + len(basis["flagged"])
        ends = np.cumsum([n_numbers, *(len(curve["knots"]) for curve in curves)])
        self._basis, (self._slopes, *self._peaks, effects) = basis, np.split(slopes, ends)
        # Each category's effects, by the places that `code_slots` gives.
        effects, levels = np.vstack([effects, np.zeros(slopes.shape[1])]), basis["levels"]
        sizes = np.array([len(own) for own in levels], np.intp)
        self._effects = effects[np.concatenate([np.empty(0, np.intp), *levels])]
        self._firsts, self._lasts = np.cumsum(sizes) - sizes, sizes - 1

    def __call__(self, values: Array) -> Array:
        basis = self._basis
        outputs = numbers_in(basis, values) @ self._slopes
        slots = code_slots(values[:, values.shape[1] - len(basis["levels"]) :])
        places = self._firsts + np.minimum(slots, self._lasts)
        if len(values) <= FEW_ROWS:
            outputs += self._effects[places].sum(axis=1)
            return outputs + self._curves_at_once(values) if basis["curves"] else outputs
        for curve, peaks in zip(basis["curves"], self._peaks, strict=True):
            ranks = ranks_in(curve, values)
            for output, own in zip(outputs.T, peaks.T, strict=True):
                output += np.interp(ranks, curve["knots"], own)
        for own in places.T:
            outputs += self._effects.take(own, axis=0)
        return outputs

    @cached_property
    def _curves_at_once(self) -> Callable[[Array], Array]:
        """As `ranks_in`, and then the hats."""
        curves = self._basis["curves"]
        columns, medians = [c["column"] for c in curves], np.array([c["median"] for c in curves])
        knots = [curve["quantiles"] for curve in curves]
        levels, (low, high) = (
            [np.linspace(0, 1, len(own)) for own in knots],
            np.array(knots).T[[0, -1]],
        )
        upward = Polylines(knots, levels)
        downward = Polylines([-own[::-1] for own in knots], [own[::-1] for own in levels])
        hats = Polylines([curve["knots"] for curve in curves], self._peaks)

        def effects(values: Array) -> Array:
            x = np.where(np.isnan(x := values[:, columns]), medians, x)
            ranks = np.where(x <= low, 0, np.where(x >= high, 1, (upward(x) + downward(-x)) / 2))
            return hats(ranks).sum(axis=1)

        return effects
