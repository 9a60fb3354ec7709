"""A booster as a few flat arrays, read from LightGBM's text."""

import re
from typing import Any, TypedDict

import numpy as np

from .._design import Array

_IS_CATEGORICAL, _DEFAULT_LEFT, _MISSING_IS_NAN = 1, 2, 8  # in LightGBM's `decision_type`
_ZERO = float(np.float32(1e-35))  # LightGBM reads a number no larger than this as 0

#: How a node splits. A row goes left if its value is at most the threshold, or in the node's set.
MISSING_RIGHT, MISSING_LEFT, BY_SET = range(3)


class Trees(TypedDict):
    """Nodes, and leaves, are numbered through all the trees. Tree t adds to output t % `n_outputs`.

    `roots` and `children` name a leaf by its number's complement, `~leaf`. A node that splits
    `BY_SET` has its set's number as its threshold. Set s has the bits of `set_words` from
    `set_bounds[s]` to `set_bounds[s + 1]`.
    """

    n_outputs: int
    roots: Array
    columns: Array
    thresholds: Array
    kinds: Array
    children: Array
    values: Array
    set_bounds: Array
    set_words: Array


def from_lightgbm(booster: Any) -> Trees:
    text = booster.model_to_string(num_iteration=-1).partition("end of trees")[0]

    def field(name: str, dtype: type) -> Array:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

    n_leaves, n_sets = field("num_leaves", np.int32), field("num_cat", np.int32)
    n_nodes, decisions = n_leaves - 1, field("decision_type", np.int32)
    first_node, first_leaf, first_set = (np.cumsum(n) - n for n in (n_nodes, n_leaves, n_sets))
    tree = np.repeat(np.arange(len(n_leaves)), n_nodes)
    children = np.column_stack([field("left_child", np.int32), field("right_child", np.int32)])
    children += np.where(children < 0, -first_leaf[tree, None], first_node[tree, None])

    thresholds, by_set = field("threshold", np.float64), decisions & _IS_CATEGORICAL > 0
    # Where no value was missing in training, a missing value is read as 0.
    goes_left = np.where(decisions & _MISSING_IS_NAN, decisions & _DEFAULT_LEFT, thresholds >= 0)
    is_tiny = (thresholds >= -_ZERO) & (thresholds < _ZERO) & ~by_set
    thresholds[is_tiny] = np.where(thresholds[is_tiny] < 0, np.nextafter(-_ZERO, -1), _ZERO)
    thresholds[by_set] += first_set[tree[by_set]]
    sizes = np.diff(field("cat_boundaries", np.int32))
    return Trees(
        n_outputs=booster.num_model_per_iteration(),
        roots=np.where(n_nodes > 0, first_node, ~first_leaf).astype(np.int32),
        columns=field("split_feature", np.int32),
        thresholds=thresholds,
        kinds=np.where(by_set, BY_SET, goes_left > 0).astype(np.int8),
        children=children,
        values=field("leaf_value", np.float64),
        # Each tree's bounds start again at 0, and no set is empty.
        set_bounds=np.cumsum([0, *sizes[sizes > 0]], dtype=np.int32),
        set_words=field("cat_threshold", np.uint32),
    )


def joined(parts: list[Trees], columns: list[Array]) -> Trees:
    """One set of arrays, in which each part's nodes split on its own entry of `columns`."""
    fields: dict[str, list[Array]] = {name: [] for name in Trees.__annotations__}
    n_nodes = n_leaves = n_sets = n_words = 0
    for part, own in zip(parts, columns, strict=True):
        nodes = part["roots"], part["children"]
        roots, children = (np.where(at < 0, at - n_leaves, at + n_nodes) for at in nodes)
        moved = {"roots": roots, "children": children, "columns": own}
        moved["thresholds"] = part["thresholds"] + n_sets * (part["kinds"] == BY_SET)
        moved["set_bounds"] = part["set_bounds"][bool(fields["roots"]) :] + n_words
        for name, values in (dict(part) | moved).items():
            fields[name].append(np.atleast_1d(values))  # type: ignore[call-overload]
        n_nodes, n_leaves = n_nodes + len(own), n_leaves + len(part["values"])
        n_sets, n_words = n_sets + len(part["set_bounds"]) - 1, n_words + len(part["set_words"])
    whole: Any = {name: np.concatenate(each) for name, each in fields.items()}
    return whole | {"n_outputs": int(whole["n_outputs"].sum())}


def go_left(trees: Trees, nodes: Array, values: Array) -> Array:
    """For nodes and values of one shape."""
    thresholds, kinds = trees["thresholds"].take(nodes), trees["kinds"].take(nodes)
    is_left = (values <= thresholds) | ((kinds == MISSING_LEFT) & np.isnan(values))
    if len(trees["set_words"]) and (by_set := kinds == BY_SET).any():
        sets, found = thresholds[by_set].astype(np.intp), values[by_set]
        start, bounds = trees["set_bounds"].take(sets), trees["set_bounds"].take(sets + 1)
        is_known = (found > -1) & (found < 32 * (bounds - start))
        levels = np.where(is_known, found, 0).astype(np.uint32)
        bits = trees["set_words"].take(start + (levels >> 5)) >> (levels & 31)
        is_left[by_set] = is_known & (bits & 1 > 0)
    return is_left


def members_of_sets(trees: Trees, nodes: Array) -> Array:
    """The levels that any of these nodes, which split by sets, sends left."""
    sets, bounds = trees["thresholds"][nodes].astype(np.intp), trees["set_bounds"]
    sizes = bounds[sets + 1] - bounds[sets]
    places = ranges(sizes)
    union = np.zeros(sizes.max(initial=0), "<u4")
    np.bitwise_or.at(union, places, trees["set_words"][np.repeat(bounds[sets], sizes) + places])
    return np.flatnonzero(np.unpackbits(union.view(np.uint8), bitorder="little"))


def ranges(sizes: Array) -> Array:
    """``arange(size)`` for each of the sizes, end to end."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
