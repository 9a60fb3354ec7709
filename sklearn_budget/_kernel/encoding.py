"""Choosing each column's coordinates: itself, indicators of its levels and gaps, and its effect."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._design import Array
from .effects import AdditiveModel, Effect
from .sample import Sample
from .transform import NARROW, Encoding, Lookup

BEND = 3.0  # spreads from the median, which for a normal column is 3.8 deviations
# Beside its effect, a category has indicators for so many levels, of those with this share of rows.
_INDICATED, _INDICATED_SHARE = 12, 0.02
_EFFECT_COORDINATES = 2  # for several outputs: the leading principal components
_SETTLED_LEVERAGE = 0.05
_LEVEL_GAIN, _DETAIL_GAIN = 2.0, 5.0  # nats on unseen rows, for an effect to be worth having


@dataclass(frozen=True)
class Layout:
    """What the tuning needs to know of an encoding's coordinates.

    The coordinates of one group share a learned scale, which starts at the group's entry in
    `starts`. `sources` are the columns that the groups come from. `numbers` are the coordinates
    that may be warped, and `details` marks the groups that are the effects of numbers. A lookup is
    `settled` if it is an effect on a numeric target, with many rows for each degree of freedom.
    `leverage` is the mean pull of a row on its own fit through those.
    """

    groups: Array
    starts: Array
    sources: Array
    numbers: Array
    details: Array
    settled: tuple[bool, ...]
    leverage: float


def basic_encoding(sample: Sample, centres: Array, scales: Array, *, dense: bool) -> Encoding:
    """Numbers are standardised, and codes pass through to the terms, where lookups read them."""
    columns, d = sample.columns, sample.X.shape[1]
    categorical = np.isin(np.arange(d), list(columns.n_levels))
    dense |= d <= NARROW or not sparse.issparse(sample.X[sample.rows[:1]])
    gapped = columns.gapped if dense else columns.gapped[:0]
    kept = np.flatnonzero(np.append(~categorical, np.ones(len(gapped), bool)))
    centres, scales = np.where(categorical, 0, centres), np.where(categorical, 1, scales)
    kept_or_all = kept if categorical.any() else None
    return Encoding(centres, scales, columns.centres, dense, None, gapped, kept_or_all)


def _indicators(sample: Sample, column: int, most: int, least_share: float = 0.0) -> Lookup:
    """One coordinate for each of the commonest levels."""
    size = sample.columns.n_levels[column]
    mass = np.bincount(sample.X[sample.rows, column].astype(np.intp), sample.weights, size)
    commonest = np.argsort(-mass.astype(np.float32), kind="stable")[: min(most, size - 1)]
    commonest = commonest[: max(np.count_nonzero(mass >= least_share), 1)]
    return Lookup(column, None, 1.0 * (np.arange(size)[:, None] == commonest)[None])


def one_hot(encoding: Encoding, sample: Sample) -> Encoding:
    """For a kernel that is not tuned."""
    lookups = (_indicators(sample, column, NARROW) for column in sample.columns.n_levels)
    return replace(encoding, lookups=tuple(lookups))


def robust_encoding(sample: Sample, *, short_tails: bool) -> Encoding:
    """An encoding that no shift or rescaling of a column changes."""
    columns = sample.columns
    encoding = basic_encoding(sample, columns.centres, columns.scales, dense=False)
    bends = np.full(len(columns.scales), BEND)
    bends[list(columns.n_levels)] = np.inf
    return replace(encoding, bends=bends if short_tails else None)


def additive_terms(encoding: Encoding, sample: Sample) -> dict[int, int]:
    """The terms of an additive model, as `AdditiveModel` takes them."""
    d, n_levels = len(encoding.scales), dict(sample.columns.n_levels)
    if d > NARROW and not n_levels:
        return {}
    varying = np.flatnonzero(encoding.scales).tolist()[:NARROW]
    gaps = range(d, d + len(encoding.gapped))
    return dict.fromkeys(varying, 0) | n_levels | dict.fromkeys(gaps, 2)


def _condensed(lookup: Lookup, terms: Array) -> Lookup:
    """An effect's leading principal components over the rows, with a total variance of 1."""
    values = lookup(terms[:: len(terms) // 20_000 + 1])
    centre = values.mean(axis=0)
    variances, directions = np.linalg.eigh((values - centre).T @ (values - centre) / len(values))
    leading = directions[:, ::-1][:, :_EFFECT_COORDINATES] / np.sqrt(variances.sum() + 1e-300)
    return replace(lookup, values=(lookup.values - centre) @ leading)


def _effects(encoding: Encoding, sample: Sample, Y: Array, details: bool) -> list[Effect]:
    """Those that predict rows which they have not seen, and that the kernel would miss."""
    terms, used = encoding.terms(sample.X[sample.rows]), additive_terms(encoding, sample)
    model = AdditiveModel(terms, used, Y, sample.size * sample.weights, sample.fold_shares())

    def wanted(effect: Effect) -> bool:
        if effect.lookup.knots is not None:
            return details and effect.detail > _DETAIL_GAIN
        return (
            sample.columns.n_levels.get(effect.lookup.column, 0) > 3 and effect.gain > _LEVEL_GAIN
        )

    effects = filter(wanted, model.effects(only_detailed=True))
    return [replace(effect, lookup=_condensed(effect.lookup, terms)) for effect in effects]


def with_effects(
    encoding: Encoding, sample: Sample, Y: Array, most_rows: int, *, details: bool
) -> tuple[Encoding, Layout]:
    """Add the lookups that a tuned kernel gets. With `details`, numbers may have effects too."""
    n_levels, d = sample.columns.n_levels, len(encoding.scales)
    kept = np.arange(d + len(encoding.gapped)) if encoding.kept is None else encoding.kept
    plain, effects, size = np.append(np.arange(d), encoding.gapped)[kept], [], sample.size
    if details or n_levels:
        some, places = sample.thinned(most_rows)
        effects, size = _effects(encoding, some, Y[places], details), some.size
    lookups = [_indicators(sample, column, _INDICATED, _INDICATED_SHARE) for column in n_levels]
    lookups += [effect.lookup for effect in effects]
    # Two levels start as far apart as two rows that differ by one spread; more levels, half that.
    starts = [0.7 if size <= 3 else 0.35 for size in n_levels.values()] + [0.7] * len(effects)
    widths = [*[1] * len(plain), *(lookup.values.shape[2] for lookup in lookups)]
    independent = not (sample.splits or sample.labelled)
    # An effect's optimism is about a nat for each of its degrees of freedom and each output.
    leverages = [max(effect.optimism, 0) / Y.shape[1] / size for effect in effects]
    settled = [independent and leverage < _SETTLED_LEVERAGE for leverage in leverages]
    layout = Layout(
        groups=np.repeat(np.arange(len(widths)), widths),
        starts=np.append(np.ones(len(plain)), starts),
        sources=np.append(plain, [lookup.column for lookup in lookups]).astype(np.intp),
        numbers=np.flatnonzero(kept < d),
        details=np.append(np.zeros(len(plain)), [each.knots is not None for each in lookups]) > 0,
        settled=(*[False] * len(n_levels), *settled),
        # The kernel fits some of the same noise, and its own leverage counts that. Half remains.
        leverage=min(float(np.dot(leverages, settled)) / 2, 0.5),
    )
    return replace(encoding, lookups=tuple(lookups)), layout


def for_final_fit(encoding: Encoding, layout: Layout) -> Encoding:
    """Without the cross-fitting of settled effects.

    Cross-fitting keeps the kernel from trusting an effect that has partly learned the rows' own
    noise. But it also gives equal rows different points, which blurs a fit that is nearly exact.
    """
    pairs = zip(encoding.lookups, layout.settled, strict=True)
    lookups = (replace(each, values=each.values[-1:]) if done else each for each, done in pairs)
    return replace(encoding, lookups=tuple(lookups))
