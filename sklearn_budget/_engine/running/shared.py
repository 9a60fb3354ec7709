"""Objects handed between processes in files that the system deletes, however a process ends."""

import contextlib
import mmap
import os
import pickle
import struct
import tempfile
from collections.abc import Callable
from typing import IO, Any

from .. import system
from ..timeouts import StoppableReader, StoppableWriter, stoppable_copy
from .pickling import Pickler

_ALIGNMENT = 64
_FOOTER = struct.Struct("<q")


class SharedData:
    """A pickle, followed by its arrays' memory, followed by where each part lies."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __del__(self) -> None:
        with contextlib.suppress(OSError):  # a full disk, which `pack` has reported
            self._file.close()

    @classmethod
    def pack(
        cls, value: Any, *, reply: bool, must_stop: Callable[[], bool] = lambda: False
    ) -> "SharedData":
        """Write `value`, or raise `TimeoutError` once it `must_stop`."""
        folder = os.environ.get("JOBLIB_TEMP_FOLDER")
        try:
            data = cls(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            data._write(value, reply, must_stop)
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(
                error.errno,
                f"{error.strerror}. The search passes data and models between processes through "
                f"the temporary folder {folder or tempfile.tempdir}. Make room there, or set the "
                "environment variable JOBLIB_TEMP_FOLDER to a folder that has room.",
            ) from None
        return data

    def unpack(self, *, shared: bool = False, must_stop: Callable[[], bool] = lambda: False) -> Any:
        """Read the value, or raise `TimeoutError` once it `must_stop`.

        If `shared`, its arrays map the file, and copy only the pages that they change.
        """
        memory = memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY))
        (length,) = _FOOTER.unpack(memory[-_FOOTER.size :])
        spans = pickle.loads(memory[-_FOOTER.size - length : -_FOOTER.size])
        stream, *buffers = (memory[start : start + size] for start, size in spans)
        if shared:
            return pickle.loads(stream, buffers=buffers)
        copies = (stoppable_copy(buffer, must_stop) for buffer in buffers)
        return pickle.load(StoppableReader(stream, must_stop), buffers=copies)

    def send(self, connection: system.Connection) -> None:
        system.send_files(connection, [self._file.fileno()])

    @classmethod
    def receive(cls, connection: system.Connection) -> "SharedData":
        return cls(os.fdopen(system.receive_files(connection)[0], "rb"))

    def _write(self, value: Any, reply: bool, must_stop: Callable[[], bool]) -> None:
        file, buffers = self._file, list[pickle.PickleBuffer]()
        writer = StoppableWriter(file.write, must_stop)
        Pickler(writer, reply=reply, buffer_callback=buffers.append).dump(value)
        spans = [(0, file.tell())]
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            spans.append((file.tell(), writer.write(buffer)))
        file.write(_FOOTER.pack(file.write(pickle.dumps(spans))))
        file.flush()
