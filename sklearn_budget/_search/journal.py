"""A checkpoint on disk: one search's finished fits and best models. See docs/checkpoints.md."""

import contextlib
import json
import os
import pickle
import sys
import zlib
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from .ledger import Fit, Outcome, Record
from .models import Held
from .running.pickling import StoragePickler

FORMAT = 1


@dataclass
class Ending:
    """How a search that ran to its end came out."""

    budget: float
    spent: float
    preference: list[int]
    n_records: int = 0


@dataclass
class Past:
    records: list[Record] = field(default_factory=list)
    models: dict[int, Held] = field(default_factory=dict)  # by position in `records`
    ending: Ending | None = None  # the latest

    def rewind_for(self, budget: float) -> Ending | None:
        """The ending, if this budget goes no further. The fits of a larger one are then dropped."""
        if self.ending is None or budget > max(self.ending.budget, self.ending.spent):
            return None
        del self.records[self.ending.n_records :]
        return self.ending


class Journal:
    """Holds the lock from when it is opened until it is closed.

    After a failed write it writes no more, so what is on disk is always a prefix of the search.
    """

    def __init__(self, folder: Path, seed: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self.error = folder, ""
        self._file = (folder / "journal").open("a+b", buffering=0)
        try:
            _lock(self._file.fileno(), folder)
            header, *entries = self._read() or [None]
            if header is None:
                self._append(header := {"format": FORMAT, "seed": seed})
            if header["format"] > FORMAT:
                raise ValueError(
                    f"The checkpoint {folder} has format {header['format']}, and this release "
                    f"reads up to {FORMAT}. Upgrade sklearn-budget to resume it."
                )
        except BaseException:
            self.close()
            raise
        self.seed: int = header["seed"]
        self.past, self._names = Past(), dict[int, str]()
        for entry in entries:
            self._recall(entry)
        # An ended run keeps its models until the next one ends, since it may be asked for again.
        n_ended = self.past.ending.n_records if self.past.ending else 0
        self._ended = {
            self._names[id(m.record)] for k, m in self.past.models.items() if k < n_ended
        }

    def add(self, record: Record, held: Collection[Held], spare_time: float) -> None:
        """Write a record, with its model if that is held, and drop those that no longer are."""
        entry = asdict(record)
        model = next((model for model in held if model.record is record), None)
        # The model is read, written, and read again to be returned.
        if model is not None and 3 * model.load_time > spare_time:
            self.error = self.error or "too little time was left to store a model"
        if model is not None and not self.error:
            entry["model"] = self._names[id(record)] = f"model-{self._file.tell()}.pickle"
            with self._writing(), (self._folder / entry["model"]).open("wb") as file:
                StoragePickler(file).dump(model.load())
                entry["model_bytes"] = file.tell()
            if self.error:  # half a model would only keep the disk full
                with self._writing():
                    (self._folder / entry["model"]).unlink(missing_ok=True)
        self._append(entry)
        if model is not None and not self.error:
            self._prune(held)

    def end(self, ending: Ending, held: Collection[Held]) -> None:
        self._append(
            {"budget": ending.budget, "spent": ending.spent, "preference": ending.preference}
        )
        if not self.error:
            self._ended.clear()
            self._prune(held)

    def close(self) -> None:
        self._file.close()

    def _read(self) -> list[Any]:
        """The entries up to the first that is torn or damaged, where the file is then cut."""
        self._file.seek(0)
        entries, length = [], 0
        for line in self._file.read().splitlines(keepends=True):
            if line != _framed(line[9:-1]):
                break
            entries.append(json.loads(line[9:]))
            length += len(line)
            if entries[0]["format"] > FORMAT:  # not ours to cut
                return entries
        self._file.truncate(length)
        self._file.seek(length)
        return entries

    def _recall(self, entry: dict[str, Any]) -> None:
        past = self.past
        if "preference" in entry:
            past.ending = Ending(**entry, n_records=len(past.records))
            return
        record = Record(
            Fit(**entry["fit"]), Outcome(**entry["outcome"]), entry["start"], entry["cost"]
        )
        if "model" in entry:
            path = self._folder / Path(entry["model"]).name
            if path.exists() and path.stat().st_size == entry["model_bytes"]:
                past.models[len(past.records)] = Held(record, partial(_load, path), 0.0)
                self._names[id(record)] = path.name
        past.records.append(record)

    def _append(self, entry: dict[str, Any]) -> None:
        line = _framed(json.dumps(entry, default=float).encode())
        with self._writing():
            while line and not self.error:
                line = line[self._file.write(line) :]

    def _prune(self, held: Collection[Held]) -> None:
        wanted = {self._names.get(id(model.record)) for model in held} | self._ended
        with self._writing():
            for path in self._folder.glob("model-*.pickle"):
                if path.name not in wanted:
                    path.unlink()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pickle.PicklingError, TypeError) as error:  # or a model has no pickle
            self.error = self.error or str(error)


def _framed(text: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _lock(descriptor: int, folder: Path) -> None:
    """The system frees this lock when its process ends, however that happens."""
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, 0, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise RuntimeError(
            f"The checkpoint {folder} is in use by the same search in another process or thread. "
            "Wait for it to end, or give this one another checkpoint directory."
        ) from None
