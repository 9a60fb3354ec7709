"""Checkpoints of formats 1 to 4. See docs/checkpoints.md.

A line of those formats does not state its format. Both kinds of journal had the search's keys, to
some of which the blend gave other meanings.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from .._common.installed import is_in_environment

Entry = dict[str, Any]

_SHARED_FIT = "candidate", "split", "n_samples", "n_test_samples", "limit", "reserve", "parent"
_SHARED_OUTCOME = (
    *("status", "score", "fit_time", "score_time"),
    *("error", "raised", "crashed", "warming", "handling_time"),
)
# From each key that a blend used to its name in format 5.
_BLEND_FIT = {key: key for key in _SHARED_FIT} | {"patience": "seconds", "keep": "is_required"}
_BLEND_OUTCOME = {
    key: key for key in (*_SHARED_OUTCOME, "predictions", "row_time", "was_hurried")
} | {"n_rounds": "equivalent_rounds"}


def search_entry(entry: Entry) -> Entry:
    """A line of a search's journal, in format 5. Keys that it lacks take their defaults."""
    if "preference" in entry:
        return _ending(entry, {"ranking": entry["preference"]})
    outcome = {key: value for key, value in entry["outcome"].items() if key != "row_time"}
    return entry | {"outcome": outcome}


def blend_entry(entry: Entry, *, has_built_in_families: bool) -> Entry:
    """A line of a blend's journal, in format 5."""
    if "preference" in entry:
        return _ending(entry, {"n_splits_compared": entry["preference"][0]})
    grid, places = entry["recipe"]
    if has_built_in_families:
        # In format 3 a forest's size was set by its leaves. The same place in the list is meant.
        renamed = {"forest__min_samples_leaf": "forest__min_samples_split"}
        places = {renamed.get(name, name): place for name, place in places.items()}
    return entry | {
        "fit": _selected(entry["fit"], _BLEND_FIT),
        "outcome": _selected(entry["outcome"], _BLEND_OUTCOME),
        "recipe": [grid, places],
    }


def sample_rules(journal_format: int) -> dict[str, Any]:
    """The fields of `SampleRules` in which a journal that was begun in this format differs."""
    rules: dict[str, Any] = {"arranges_all_rows": True} if journal_format <= 2 else {}
    if journal_format == 1:
        rules |= {"rare_rows": 3, "heeds_groups": False, "heeds_numeric_levels": False}
    return rules


def is_temperature_scaled(journal_format: int) -> bool:
    """Blends had no calibration before format 4, and a checkpoint's blend stays as it was made."""
    return journal_format >= 4


def validates_as_used(journal_format: int) -> bool:
    """Before format 5, a blend's folds were of the rows as they came, and were its only judge."""
    return journal_format >= 5


def names_by_old_library_rule(
    libraries: Iterable[tuple[str, str]], fingerprint: Callable[[Callable[[str, str], bool]], str]
) -> list[str]:
    """Formats 1 and 2 described libraries outside the environment as code, where they could.

    `libraries` are the names and files of the modules that today's fingerprint took for libraries.
    `fingerprint` names the folder, given a test of whether a module is a library.
    """
    if not all(is_in_environment(name, file) for name, file in libraries):
        with contextlib.suppress(Exception):
            return [fingerprint(is_in_environment)]
    return []


def _ending(entry: Entry, conclusion: Entry) -> Entry:
    return {"budget": entry["budget"], "spent": entry["spent"], "conclusion": conclusion}


def _selected(values: Entry, names: dict[str, str]) -> Entry:
    return {new: values[old] for old, new in names.items() if old in values}
