"""The kinds of source. Making one reads nothing, since reading may stall."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2 import dependencies

from .._table.frames import wrapped
from .batches import Roles, rows_of

_BATCH_ROWS = 2**16  # that a library is asked for at once
_PART_ENTRIES, _LEAST_PART_ROWS = 2**23, 2**17
_MANY_FILES = 1000  # which are parts enough, so that their row groups need not be listed
_ALL_ROWS = 2**62


class Source(ABC):
    is_repeatable = True

    @property
    def n_parts(self) -> int:
        return 1

    @abstractmethod
    def batches(self, part: int, start: int) -> Iterable[Any]:
        """Frames of any length, from this row of the part to its end."""


def _from_row(start: int, batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        if start < len(batch):
            yield rows_of(batch, slice(start, None)) if start else batch
        start = max(start - len(batch), 0)


def _part_rows(n_columns: int) -> int:
    return max(_PART_ENTRIES // n_columns, _LEAST_PART_ROWS)


class ArrowSource(Source):
    """A part is a file, or a run of row groups of parquet files."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    @cached_property
    def _parts(self) -> list[list[Any]]:
        try:
            files = list(self._dataset.get_fragments())
        except ValueError:  # a dataset with a filter does not list them
            return [[self._dataset]]
        if len(files) > _MANY_FILES or not all(hasattr(file, "row_groups") for file in files):
            return [[file] for file in files]
        parts, n_rows = list[list[Any]](), _LEAST_PART_ROWS
        for group in (group for file in files for group in file.split_by_row_group()):
            if n_rows >= _LEAST_PART_ROWS:
                parts.append([])
                n_rows = 0
            parts[-1].append(group)
            n_rows += group.row_groups[0].num_rows
        return parts

    @property
    def n_parts(self) -> int:
        return len(self._parts)

    def batches(self, part: int, start: int) -> Iterable[Any]:
        def of(piece: Any) -> Iterable[Any]:
            schema = {} if piece is self._dataset else {"schema": self._dataset.schema}
            ahead = {"batch_readahead": 2, "fragment_readahead": 1}
            return piece.to_batches(batch_size=_BATCH_ROWS, **schema, **ahead)

        return _from_row(start, (batch for piece in self._parts[part] for batch in of(piece)))


class PolarsSource(Source):
    """It has parts only if polars can go straight to a row, without reading those before it."""

    def __init__(self, query: Any) -> None:
        self._query = query

    @cached_property
    def _shape(self) -> tuple[int, int | None]:
        """The number of parts, and the rows of each."""
        plan = self._query.slice(1, 1).explain()
        if not ("Parquet SCAN" in plan and "SLICE: " in plan and "SLICE[" not in plan):
            return 1, None
        n_rows = self._query.select(sys.modules["polars"].len()).collect().item()
        each = _part_rows(len(self._query.collect_schema()))
        return -(-n_rows // each), each

    @property
    def n_parts(self) -> int:
        return self._shape[0]

    def batches(self, part: int, start: int) -> Iterable[Any]:
        if (each := self._shape[1]) is not None:
            return [self._query.slice(part * each + start, each - start).collect()]
        return self._query.slice(start).collect_batches(chunk_size=_BATCH_ROWS)


class DuckSource(Source):
    def __init__(self, relation: Any) -> None:
        self._relation = relation

    def batches(self, part: int, start: int) -> Iterable[Any]:
        rest = self._relation.limit(_ALL_ROWS, start) if start else self._relation
        with rest.to_arrow_reader(_BATCH_ROWS) as reader:  # an open one would block the connection
            yield from reader


class DaskSource(Source):
    """The parts are the partitions."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    @cached_property
    def partitions(self) -> list[Any]:
        return self.frame.to_delayed()

    @property
    def n_parts(self) -> int:
        return len(self.partitions)

    def batches(self, part: int, start: int) -> Iterable[Any]:
        return _from_row(start, [self.partitions[part].compute()])


class IteratorSource(Source):
    is_repeatable = False

    def __init__(self, frames: Iterable[Any]) -> None:
        self._frames = frames

    def batches(self, part: int, start: int) -> Iterable[Any]:
        return self._frames


class FrameSource(Source):
    """A frame in memory, of which only the rows that some model will see are to be converted."""

    def __init__(self, frame: Any) -> None:
        self._frame, self._each = frame, _part_rows(frame.shape[1])

    @property
    def n_parts(self) -> int:
        return -(-len(self._frame) // self._each)

    def batches(self, part: int, start: int) -> Iterable[Any]:
        return [rows_of(self._frame, slice(part * self._each + start, (part + 1) * self._each))]


def as_source(X: Any) -> Source | None:
    """None if X is in memory."""
    if dependencies.is_polars_lazyframe(X):
        return PolarsSource(X)
    if dependencies.is_dask_dataframe(X):
        return DaskSource(X)
    if isinstance(X, getattr(sys.modules.get("duckdb"), "DuckDBPyRelation", ())):
        return DuckSource(X)
    if isinstance(X, getattr(sys.modules.get("pyarrow.dataset"), "Dataset", ())):
        return ArrowSource(X)
    reader = getattr(sys.modules.get("pyarrow"), "RecordBatchReader", ())
    return IteratorSource(X) if isinstance(X, (Iterator, reader)) else None


def with_roles(source: Source, **given: Any) -> tuple[Source, Roles]:
    """Each of `Roles` is given as a column's name, or beside a dask frame as a dask series."""
    for role, value in given.items():
        if isinstance(source, DaskSource) and hasattr(value, "dask") and hasattr(value, "index"):
            given[role] = name = f"__{role}__"
            source = DaskSource(source.frame.assign(**{name: value}))
        elif not isinstance(value, str | int | None):
            raise ValueError(
                f"X is read in batches, so {role} must be the name of one of its columns; got a "
                f"{type(value).__name__}."
            )
    return source, Roles(**given)


def frame_with_roles(frame: Any, **given: Any) -> tuple[Source, Roles]:
    """Each of `Roles` is given as a column's name, or as a value for each row."""
    table = wrapped(frame)
    for role, values in given.items():
        if values is not None and not np.isscalar(values):
            given[role] = name = f"__{role}__"
            column = nw.new_series(name, np.asarray(values), backend=table.implementation)
            table = table.with_columns(column)
    return FrameSource(table.to_native()), Roles(**given)
