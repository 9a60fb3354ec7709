"""Reading a dask frame where its partitions are. Only the sample comes back."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import Any

from .batches import Uniformity, rows_of
from .blocks import Block, cut, spread_order
from .kinds import DaskSource, Source
from .reservoir import Drawn, Rule


def current_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


class ClusterScan:
    """`begin` is told the first block and the rows that the sample would have, and may alter those.

    The sample's rate is known only at the end, so until then the workers keep rather more.
    """

    def __init__(
        self, client: Any, source: DaskSource, rule: Rule, begin: Callable[[Block, int], int]
    ) -> None:
        self._client, self._source, self._rule, self._begin = client, source, rule, begin
        self._done: list[tuple[Any, int]] = []  # each part's future, and the rows scanned by then
        self._most_rows = 0

    def counts(self) -> Generator[int, None, None]:
        """The rows that have been scanned, after each part."""
        client, n_scanned, running = self._client, 0, deque[tuple[Any, Any]]()
        waiting = deque(spread_order(self._source.n_parts))
        while waiting or running:
            while waiting and len(running) < 2 * max(sum(client.nthreads().values()), 1):
                part, threshold = waiting.popleft(), self._most_rows / n_scanned if n_scanned else 1
                frame = client.compute(self._source.partitions[part])
                draw = partial(_draw_part, self._rule, part, threshold)
                drawn = client.submit(draw, frame, pure=False, priority=1)
                running.append((drawn, client.submit(_summary, drawn, priority=2)))
            drawn, summary = running.popleft()
            blocks, most_rows = summary.result()
            if blocks and not n_scanned:
                self._most_rows = self._begin(blocks[0], most_rows)
            n_scanned += sum(block.n_rows for block in blocks)
            self._done.append((drawn, n_scanned))
            yield n_scanned

    def gather(self, n_scanned: int) -> list[Drawn]:
        """The sample of so many rows, as `counts` gave them."""
        thin = partial(_thinned, self._most_rows / max(n_scanned, 1))
        done = [drawn for drawn, count in self._done if count <= n_scanned]
        parts = self._client.gather(self._client.map(thin, done, pure=False))
        return [drawn for part in parts for drawn in part]


def _draw_part(rule: Rule, part: int, threshold: float, frame: Any) -> tuple[list[Drawn], int]:
    if not len(frame := Uniformity(rule.roles)(frame)):
        return [], 0
    drawn = [rule.draw(*block).thinned(threshold) for block in cut([(part, frame)])]
    return drawn, rule.most_rows(frame)


def _summary(drawn: tuple[list[Drawn], int]) -> tuple[list[Block], int]:
    return [piece.block for piece in drawn[0]], drawn[1]


def _thinned(threshold: float, drawn: tuple[list[Drawn], int]) -> list[Drawn]:
    return [piece.thinned(threshold) for piece in drawn[0]]


def blocks_by_worker(
    client: Any, source: DaskSource, blocks: list[Block], *, mixes: bool
) -> list[tuple[str, list[Block]]]:
    """A partition that is in a worker's memory stays there. The others are dealt out in turn.

    With `mixes`, blocks are dealt out one by one, so that each worker has some from everywhere.
    """
    workers = sorted(client.nthreads())
    futures = sys.modules["distributed"].futures_of(source.frame)
    holders = client.who_has(futures) if len(futures) == source.n_parts and not mixes else {}
    held = {key[-1]: own[0] for key, own in holders.items() if own and isinstance(key, tuple)}
    turns = {part: turn for turn, part in enumerate(sorted({block.part for block in blocks}))}
    shares = dict[str, list[Block]]()
    for place, block in enumerate(sorted(blocks) if workers else []):
        dealt = workers[(place if mixes else turns[block.part]) % len(workers)]
        shares.setdefault(held.get(block.part, dealt), []).append(block)
    return list(shares.items())


class WorkerSource(Source):
    """Some of a dask frame's partitions, which are computed on the worker that reads them."""

    def __init__(self, client: Any, worker: Any, partitions: dict[int, Any]) -> None:
        self._client, self._worker, self._partitions = client, worker, partitions

    def batches(self, part: int, start: int) -> Iterable[Any]:
        placing = {"workers": [self._worker.address], "allow_other_workers": True}
        future = self._client.compute(self._partitions[part], **placing)
        sys.modules["distributed"].wait(future)
        # `result` would send it through a socket, even from this worker to itself.
        frame = self._worker.data.get(future.key)
        frame = future.result() if frame is None else frame
        return [rows_of(frame, slice(start, None))]
