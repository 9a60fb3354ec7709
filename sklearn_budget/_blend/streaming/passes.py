"""The pass over a source that can be read again, here or on the workers of a dask cluster."""

import contextlib
import math
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._common.extras import require
from ..._common.graphs import Sealed, allow_large_graphs
from ..._hashed.learner import Learner
from ..._hashed.model import HashedModel
from ..._sources.blocks import Block, Cursor
from ..._sources.cluster import WorkerSource, blocks_by_worker
from ..._sources.feed import Feed
from ..._sources.kinds import DaskSource, Source
from .chunks import Chunk, Encoder
from .mixing import Strata, mixed_chunks

_MERGING_SHARE, _MERGING_SECONDS = 0.25, 3.0  # of a cluster's time, and at most, for each level
_MERGED_AT_ONCE = 4
_STALLED_SHARE = 0.3  # of the time, spent waiting for one chunk


@dataclass(frozen=True)
class Learned:
    """`error` ended the pass early, if it is not empty."""

    model: HashedModel
    n_rows: int
    n_unusable: int
    error: str


def learn_source(
    source: Source,
    encoder: Encoder,
    strata: Strata,
    seconds: float,
    must_stop: Callable[[], bool] = lambda: False,
) -> Learned:
    """One thread reads and encodes the next chunk while the others learn."""
    deadline, cursor, n_rows = time.perf_counter() + seconds, Cursor(source), 0
    learner, rng = Learner(encoder.recipe), np.random.default_rng(0)

    def read(block: Block) -> Chunk:
        return encoder.chunk(cursor.read(block), strata.sampled[block])

    def chunks() -> Generator[Chunk, None, None]:
        with contextlib.closing(cursor):
            yield from mixed_chunks(strata, read, len(encoder.recipe["fields"]["sizes"]), deadline)

    with Feed(chunks(), lambda: deadline) as feed:
        for chunk in feed:
            n_rows += chunk.teach(learner, rng, deadline)
            if must_stop():
                break
    has_stalled = feed.last_wait > max(_STALLED_SHARE * seconds, 1)
    error = "it stalled." * has_stalled if feed.error is None else repr(feed.error)
    return Learned(learner.model(), n_rows, encoder.n_unusable, error)


def learn_on_cluster(
    client: Any, source: DaskSource, encoder: Encoder, strata: Strata, seconds: float
) -> Learned | None:
    """Each worker learns from its own partitions, and the models are merged.

    If a worker dies, dask runs its task again on another, until the same signal to stop.
    """
    distributed, deadline = require("distributed", "dask"), time.perf_counter() + seconds
    allow_large_graphs()
    shares = blocks_by_worker(client, source, list(strata.sampled), mixes=len(strata.shares) > 1)
    n_levels = max(math.ceil(math.log(max(len(shares), 1), _MERGED_AT_ONCE)), 1)
    learning = seconds - min(_MERGING_SHARE * seconds, _MERGING_SECONDS * n_levels)
    stop = distributed.Event(client=client)
    futures = []
    for place, (worker, blocks) in enumerate(shares):
        share = strata.for_worker(set(blocks), place, len(shares))
        own = {block.part: source.partitions[block.part] for block in share.sampled}
        work = partial(_learn_on_worker, own, encoder, share, learning, stop.name)
        placing = {"workers": [worker], "allow_other_workers": True}
        futures.append(client.submit(_call, Sealed(work), pure=False, **placing))

    def finished(futures: Iterable[Any], until: float) -> list[Any]:
        with contextlib.suppress(TimeoutError):
            distributed.wait(futures, max(until - time.perf_counter(), 0.01))
        return [future for future in futures if future.status == "finished"]

    finished(futures, deadline - (seconds - learning))
    stop.set()
    done = finished(futures, deadline - (seconds - learning) / 2)
    if not done:
        if failed := [future for future in futures if future.status == "error"]:
            raise failed[0].exception()
        return None
    while len(done) > _MERGED_AT_ONCE:
        groups = (done[k : k + _MERGED_AT_ONCE] for k in range(0, len(done), _MERGED_AT_ONCE))
        done = [client.submit(_merged, group, pure=False) for group in groups]
    return _merged(client.gather(done))


def _call(work: Sealed) -> Any:
    return work.value()


def _learn_on_worker(
    partitions: dict[int, Any], encoder: Encoder, strata: Strata, seconds: float, signal: str
) -> Learned:
    distributed = require("distributed", "dask")
    with distributed.worker_client() as client:  # which frees this thread for reading partitions
        source = WorkerSource(client, distributed.get_worker(), partitions)
        return learn_source(
            source, encoder, strata, seconds, distributed.Event(signal, client).is_set
        )


def _merged(parts: list[Learned]) -> Learned:
    if len(parts) == 1:
        return parts[0]
    return Learned(
        Learner.resumed(*(part.model for part in parts)).model(),
        sum(part.n_rows for part in parts),
        sum(part.n_unusable for part in parts),
        max(part.error for part in parts),
    )
