"""Objects handed between processes in files that have no name, and so cannot be left behind."""

import io
import math
import mmap
import os
import pickle
import struct
import sys
import tempfile
import time
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import IO, Any

from .pickling import Pickler

_ALIGNMENT = 64
_CHUNK = 1 << 24
_FOOTER = struct.Struct("<q")


class SharedData:
    """A pickle, followed by its arrays' memory, followed by where each part lies."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __del__(self) -> None:
        self._file.close()

    @classmethod
    def pack(cls, value: Any, *, reply: bool, deadline: float = math.inf) -> "SharedData":
        """Write `value`, or raise `TimeoutError` once `time.perf_counter` passes the deadline."""
        data = cls(tempfile.TemporaryFile(dir=os.environ.get("JOBLIB_TEMP_FOLDER")))  # noqa: SIM115
        file = data._file
        writer = _TimedWriter(file, deadline)
        buffers: list[pickle.PickleBuffer] = []
        Pickler(writer, reply=reply, buffer_callback=buffers.append).dump(value)
        spans = [(0, file.tell())]
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            spans.append((file.tell(), writer.write(buffer.raw())))
        file.write(_FOOTER.pack(file.write(pickle.dumps(spans))))
        file.flush()
        return data

    def unpack(self, *, shared: bool = False) -> Any:
        """Read the value. If `shared`, its arrays map the file, copying only pages they change."""
        memory = memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY))
        (length,) = _FOOTER.unpack(memory[-_FOOTER.size :])
        spans = pickle.loads(memory[-_FOOTER.size - length : -_FOOTER.size])
        stream, *buffers = (memory[start : start + size] for start, size in spans)
        return pickle.loads(stream, buffers=buffers if shared else map(bytearray, buffers))

    def send(self, connection: Connection, pid: int) -> None:
        handle = self._file.fileno()
        if sys.platform == "win32":
            import msvcrt

            handle = msvcrt.get_osfhandle(handle)
        reduction.send_handle(connection, handle, pid)

    @classmethod
    def receive(cls, connection: Connection) -> "SharedData":
        handle = reduction.recv_handle(connection)
        if sys.platform == "win32":
            import msvcrt

            handle = msvcrt.open_osfhandle(handle, os.O_RDONLY)
        return cls(os.fdopen(handle, "rb"))


class _TimedWriter(io.RawIOBase):
    def __init__(self, file: IO[bytes], deadline: float) -> None:
        self._file, self._deadline = file, deadline

    def write(self, data: Any) -> int:
        view = memoryview(data)
        for start in range(0, len(view), _CHUNK):
            if time.perf_counter() > self._deadline:
                raise TimeoutError
            self._file.write(view[start : start + _CHUNK])
        return len(view)
