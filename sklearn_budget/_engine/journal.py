"""A checkpoint on disk: one run's finished trials and best models. See docs/checkpoints.md."""

import contextlib
import json
import pickle
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, Generic

import numpy as np

from . import system
from .budget import Budget
from .models import Held
from .running.pickling import StoragePickler
from .space import Space
from .timeouts import OutOfTimeError, StoppableWriter, in_time_to_undo, within
from .trials import Outcome, TrialT

FORMAT = 5

_LEAST_WAIT = 0.02  # seconds, in which small files are deleted
_NO_TIME = "too little time was left to store a model"

Entry = dict[str, Any]


@dataclass(frozen=True)
class Ending:
    """How a run that reached its end came out."""

    budget: float
    spent: float
    conclusion: Entry  # what the client needs, beside the trials, to give the same result again
    n_trials: int


@dataclass(frozen=True)
class EntryTypes(Generic[TrialT]):
    """What a client's journal holds. `upgrade` takes any entry that an earlier release wrote."""

    trial: type[TrialT]
    outcome: type[Outcome]
    upgrade: Callable[[Entry], Entry]


class Journal(Generic[TrialT]):
    """Holds the lock from when it is opened until it is closed.

    After a failed write it writes no more, so what is on disk is always a prefix of the history.
    """

    def __init__(self, folder: Path, seed: int, types: EntryTypes[TrialT]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self.error, self.damaged = folder, "", list[Path]()
        self._types = types
        self._file = (folder / "journal").open("a+b", buffering=0)
        try:
            _lock(self._file.fileno(), folder)
            header, *entries = self._read() or [None]
            if header is None:
                self._append(header := {"format": FORMAT, "seed": seed})
            if (newest := max(line.get("format", 0) for line in [header, *entries])) > FORMAT:
                raise ValueError(
                    f"The checkpoint {folder} has format {newest}, and this release "
                    f"reads up to {FORMAT}. Upgrade sklearn-budget to resume it."
                )
        except BaseException:
            self.close()
            raise
        self.seed: int = header["seed"]
        self.format: int = header["format"]  # in which the journal was begun
        self.entries: list[Entry] = []  # of trials
        self.ending: Ending | None = None  # the latest
        self.finished: Ending | None = None  # the same, unless the budget goes further
        for entry in entries:
            entry = entry if entry.get("format") == FORMAT else types.upgrade(entry)
            if "fit" in entry:
                self.entries.append(entry)
            else:
                ended = entry["budget"], entry["spent"], entry["conclusion"]
                self.ending = Ending(*ended, n_trials=len(self.entries))
        self._names: dict[int, str] = {}  # of the trials' models, by `id`
        # An ended run keeps its models until the next one ends, since it may be asked for again.
        earlier = self.entries[: self.ending.n_trials if self.ending else 0]
        self._ended = {entry["model"] for entry in earlier if "model" in entry}

    def resume(self, space: Space, budget: Budget) -> None:
        """Take the candidates drawn with this journal's seed, and charge for an earlier run."""
        self._space, self._given, self._budget = space, budget.total, budget
        if (ending := self.ending) is None:
            return
        if budget.total > max(ending.budget, ending.spent):
            budget.resume_at(ending.spent, budget.total)
            return
        self.finished, self._given = ending, ending.budget
        del self.entries[ending.n_trials :]  # which a larger budget made
        # The budget is there afresh, in case the winner must be fitted again.
        budget.resume_at(ending.spent, ending.spent + budget.total)

    def trial(self, entry: Entry) -> TrialT:
        """A list in an outcome is an array. A field that the entry lacks takes its default."""
        arrays = {key: np.array(v) for key, v in entry["outcome"].items() if isinstance(v, list)}
        fit, outcome = dict(entry["fit"]), self._types.outcome(**entry["outcome"] | arrays)
        if "recipe" in entry and self._space.support is not None:
            (fit["candidate"],) = self._space.add([self._space.support.params(entry["recipe"])])
        fit |= {"start": entry["start"], "cost": entry["cost"], "outcome": outcome}
        return self._types.trial(**fit, params=self._space.params[fit["candidate"]])

    def load(self, entry: Entry) -> tuple[TrialT, Held[TrialT] | None]:
        """The trial, and its model if that is still on disk and undamaged."""
        trial, path = self.trial(entry), self._folder / Path(entry.get("model", "none")).name
        if not path.exists():
            return trial, None
        is_whole = path.stat().st_size == entry["model_bytes"]
        if not is_whole or ("model_crc" in entry and entry["model_crc"] != _checksum(path)):
            self.damaged.append(path)
            return trial, None
        self._names[id(trial)] = path.name
        return trial, Held(trial, partial(_load, path), 0.0)

    def add(self, trial: TrialT, held: Collection[Held[TrialT]]) -> None:
        """Write a trial, with its model if that is held, and drop those that no longer are."""
        fit = asdict(replace(trial, params={}))
        del fit["params"]  # the candidate's number, or its recipe, stands for them
        entry: Entry = {"fit": fit} | {name: fit.pop(name) for name in ("outcome", "start", "cost")}
        if trial.candidate >= self._space.n_listed and self._space.support is not None:
            entry["recipe"] = self._space.support.recipe(trial.params)
        model = next((model for model in held if model.trial is trial), None)
        if model is not None and model.load_time > self._spare_time():
            self.error = self.error or _NO_TIME
        if model is not None and not self.error:
            entry["model"] = self._names[id(trial)] = f"model-{self._file.tell()}.pickle"
            with self._writing():
                entry |= _store(model.load(), self._folder / entry["model"], self._spare_time)
            if self.error:  # half a model would only keep the disk full
                self._delete([self._folder / entry["model"]])
        self._append(entry)
        if model is not None and not self.error:
            self._prune(held)

    def end(self, spent: float, conclusion: Entry, held: Collection[Held[TrialT]]) -> None:
        self._append({"budget": self._given, "spent": spent, "conclusion": conclusion})
        if not self.error:
            self._ended.clear()
            self._prune(held)

    def close(self) -> None:
        self._file.close()

    def _spare_time(self) -> float:
        return self._budget.seconds_left + self._budget.grace

    def _read(self) -> list[Any]:
        """The entries up to the first that is torn or damaged, where the file is then cut."""
        self._file.seek(0)
        entries, length = [], 0
        for line in self._file.read().splitlines(keepends=True):
            if line != _framed(line[9:-1]):
                break
            entries.append(json.loads(line[9:]))
            length += len(line)
            if entries[-1].get("format", 0) > FORMAT:  # not ours to cut
                return entries
        self._file.truncate(length)
        self._file.seek(length)
        return entries

    def _append(self, entry: dict[str, Any]) -> None:
        """Each line states its format, since a journal of an earlier format may be continued."""
        entry = {"format": FORMAT} | entry
        line = _framed(json.dumps(entry, default=lambda value: value.tolist()).encode())
        with self._writing():
            while line and not self.error:
                line = line[self._file.write(line) :]

    def _prune(self, held: Collection[Held[TrialT]]) -> None:
        wanted = {self._names.get(id(model.trial)) for model in held} | self._ended
        with self._writing():
            self._delete([p for p in self._folder.glob("model-*.pickle") if p.name not in wanted])

    def _delete(self, paths: list[Path]) -> None:
        """Deleting a large file takes a while, so at the deadline it goes on in the background."""

        def unlink() -> None:
            for path in paths:
                path.unlink(missing_ok=True)

        with self._writing(), contextlib.suppress(OutOfTimeError):
            within(max(self._spare_time(), _LEAST_WAIT), "deleting a model", unlink)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            self.error = self.error or _NO_TIME
        except (OSError, pickle.PicklingError, TypeError) as error:  # or a model has no pickle
            self.error = self.error or str(error)


def _framed(text: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _store(model: Any, path: Path, spare_time: Callable[[], float]) -> Entry:
    checksum = 0
    with path.open("wb") as file:

        def write(part: memoryview) -> None:
            nonlocal checksum
            checksum = zlib.crc32(part, checksum)
            file.write(part)

        StoragePickler(StoppableWriter(write, in_time_to_undo(spare_time))).dump(model)
        return {"model_bytes": file.tell(), "model_crc": checksum}


def _checksum(path: Path) -> int:
    with path.open("rb") as file:
        parts = iter(partial(file.read, 1 << 20), b"")
        return reduce(lambda checksum, part: zlib.crc32(part, checksum), parts, 0)


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _lock(descriptor: int, folder: Path) -> None:
    """The system frees this lock when its process ends, however that happens."""
    try:
        system.lock(descriptor)
    except (BlockingIOError, PermissionError):
        raise RuntimeError(
            f"The checkpoint {folder} is in use by the same search in another process or thread. "
            "Wait for it to end, or give this one another checkpoint directory."
        ) from None
