"""Pickles that carry the user's own classes to a worker, and instances of them back."""

import functools
import io
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np

from ..._common.installed import is_installed
from .launch import origin

_sent: "weakref.WeakValueDictionary[int, type]" = weakref.WeakValueDictionary()
_received: "weakref.WeakKeyDictionary[type, int]" = weakref.WeakKeyDictionary()


class Pickler(cloudpickle.Pickler):
    """What a worker cannot import travels by value.

    A class that did so is only named in a reply. Sent back by value, it would overwrite the
    original's methods with copies that no longer see their module's variables change.
    """

    def __init__(self, file: Any, *, reply: bool, buffer_callback: Any = None) -> None:
        super().__init__(file, protocol=5, buffer_callback=buffer_callback)
        self._reply = reply

    def reducer_override(self, obj: Any) -> Any:
        # numpy would copy a memory map, or a strided view, into the stream, which is not shared.
        if isinstance(obj, np.memmap) or (type(obj) is np.ndarray and not obj.flags.forc):
            return (np.asarray(obj) if obj.flags.forc else np.array(obj, order="C")).__reduce_ex__(
                5
            )
        if isinstance(obj, types.ModuleType) and not self._reply and _is_out_of_reach(obj):
            cloudpickle.register_pickle_by_value(obj)
        if not isinstance(obj, type | types.FunctionType):
            return super().reducer_override(obj)
        if self._reply:
            if isinstance(obj, type) and obj in _received:
                return _recall, (_received[obj],)
            return super().reducer_override(obj)
        module = sys.modules.get(obj.__module__)
        if module is not None and _is_out_of_reach(module):
            cloudpickle.register_pickle_by_value(module)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            _sent[id(obj)] = obj
            return _remember, (id(obj), *reduced[:2]), *reduced[2:]
        return reduced


class StoragePickler(cloudpickle.Pickler):
    """Names a script's classes, as `pickle` does, so that a later run gets its own back."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and obj is getattr(sys.modules["__main__"], obj.__name__, None):
            return NotImplemented
        return super().reducer_override(obj)


def dumps(value: Any, *, reply: bool) -> bytes:
    stream = io.BytesIO()
    Pickler(stream, reply=reply).dump(value)
    return stream.getvalue()


def _remember(token: int, rebuild: Callable[..., type], arguments: tuple[Any, ...]) -> type:
    copy = rebuild(*arguments)
    _received[copy] = token
    return copy


def _recall(token: int) -> type:
    return _sent[token]


def _is_out_of_reach(module: types.ModuleType) -> bool:
    """Whether the module was loaded from a file that importing its name would not find."""
    file = getattr(module, "__file__", None) or ""
    name = module.__name__
    if not file.endswith(".py") or name.partition(".")[0] in ("__main__", "sklearn_budget"):
        return False
    if is_installed(name, file) or sys.modules.get(name) is not module:
        return False
    return _locate(name, origin()) != file


@functools.lru_cache(maxsize=256)
def _locate(name: str, origin: tuple[str, ...]) -> str | None:
    """`origin` only keys the cache."""
    parts, within, file = name.split("."), None, None
    for depth in range(1, len(parts) + 1):
        specs = (finder.find_spec(".".join(parts[:depth]), within) for finder in sys.meta_path)
        spec = next(filter(None, specs), None)
        if spec is None:
            return None
        within, file = list(spec.submodule_search_locations or []), spec.origin
    return file
