"""A digest that is the same, in any process, only for the same search."""

import copyreg
import hashlib
import inspect
import pickle
import sys
import types
from collections.abc import Callable, ItemsView, KeysView, ValuesView
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats.distributions import rv_frozen
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter

from .._common.installed import is_installed
from .._common.sklearn_private import CONFIGURED
from .._common.stored import Stored
from .._migrate.checkpoints import names_by_old_library_rule

IsLibrary = Callable[[str, str], bool]  # of a module's name and file


def folder_for(directory: Path, settings: Any, data: Any) -> Path:
    """The fit's own folder among the checkpoints in `directory`."""
    libraries = set[tuple[str, str]]()

    def is_library(name: str, file: str) -> bool:
        if installed := is_installed(name, file):
            libraries.add((name, file))
        return installed

    folder = directory / fingerprint(settings, data, is_library)
    if folder.exists() or not directory.exists():
        return folder
    earlier = names_by_old_library_rule(libraries, partial(fingerprint, settings, data))
    return next((directory / name for name in earlier if (directory / name).exists()), folder)


def fingerprint(settings: Any, data: Any, is_library: IsLibrary = is_installed) -> str:
    """The name of a checkpoint's folder."""

    def digest_with(pickler: type[_SettingsPickler]) -> str:
        digest = hashlib.sha256()
        stream = types.SimpleNamespace(write=digest.update)
        pickler(stream, is_library).dump(settings)
        _DataPickler(stream, is_library).dump(data)
        return digest.hexdigest()[:32]

    try:  # stored folders are named by the first, so the second is only for what it refuses
        return digest_with(_SettingsPickler)
    except (TypeError, ValueError, RuntimeError, pickle.PicklingError):
        return digest_with(_TolerantPickler)


class _DataPickler(pickle.Pickler):
    """Writes values, and leaves out how they happen to be stored or shared."""

    def __init__(self, stream: Any, is_library: IsLibrary) -> None:
        super().__init__(stream, protocol=5)
        self._is_library = is_library
        self.fast = True  # no references to earlier objects
        self._described: list[object] = []

    def reducer_override(self, obj: Any) -> Any:
        description = self._describe(obj)
        return NotImplemented if description is None else (tuple, (description,))

    def _describe(self, obj: Any) -> Any:
        if isinstance(obj, type | types.FunctionType):
            return (
                self._describe_code(obj) if self._is_users(obj) or "<" in obj.__qualname__ else None
            )
        if isinstance(obj, types.CodeType):
            return obj.co_code, obj.co_consts, obj.co_names
        if isinstance(obj, types.ModuleType):
            return obj.__name__
        if isinstance(obj, np.ndarray | np.generic):
            plain = obj.dtype.kind in "biufc"
            values = np.ascontiguousarray(obj.T if np.isfortran(obj) else obj)
            content = hashlib.sha256(values.data).digest() if plain else values.tolist()
            return str(obj.dtype), obj.shape, np.isfortran(obj), content
        if hasattr(obj, "get_params") or isinstance(obj, Stored):
            return self._describe_settings(obj)
        if isinstance(obj, MetadataRequest | MetadataRouter):  # which refers back to its owner
            return repr(obj)
        if isinstance(obj, rv_frozen):  # which holds the global random state
            return type(obj.dist), obj.args, obj.kwds
        if hasattr(obj, "tocsr"):
            matrix = obj.tocsr()
            return matrix.shape, matrix.data, matrix.indices, matrix.indptr
        if type(obj).__name__ == "DataFrame":
            polars = hasattr(obj, "get_columns")
            columns = obj.get_columns() if polars else [column for _, column in obj.items()]
            return list(obj.columns), list(columns)
        if type(obj).__name__ == "Series":
            return str(obj.dtype), obj.to_numpy()
        if isinstance(obj, property):
            return obj.fget, obj.fset
        if isinstance(obj, staticmethod | classmethod):
            return (obj.__func__,)
        return None

    def _describe_code(self, obj: Any) -> Any:
        """The user's own code counts by what it does, so that an edit starts a new journal."""
        if any(obj is earlier for earlier in self._described):
            return obj.__qualname__
        self._described.append(obj)
        if isinstance(obj, type):
            kinds = types.FunctionType | property | staticmethod | classmethod
            methods = [item for item in sorted(vars(obj).items()) if isinstance(item[1], kinds)]
            return obj.__qualname__, obj.__bases__, methods
        names = sorted(_names(obj.__code__) & obj.__globals__.keys()) if self._is_users(obj) else []
        cells = [cell.cell_contents for cell in obj.__closure__ or ()]
        used = [obj.__globals__[name] for name in names]
        for module in filter(self._is_users, filter(inspect.ismodule, [*cells, *used])):
            reached = sorted(_names(obj.__code__) & vars(module).keys())
            used.append([vars(module)[name] for name in reached])
        return obj.__code__, obj.__defaults__, obj.__kwdefaults__, cells, used

    def _describe_settings(self, obj: Any) -> Any:
        """Leaves out parameters at their defaults, so that a release may add more."""
        kind = type(obj)
        defaults = {
            name: p.default for name, p in inspect.signature(kind.__init__).parameters.items()
        }
        params = obj.get_params(deep=False) if hasattr(obj, "get_params") else vars(obj)
        given = {
            name: value
            for name, value in sorted(params.items())
            if name not in defaults or repr(value) != repr(defaults[name])
        }
        fitted = {
            name: value
            for name, value in sorted(vars(obj).items())
            if (name.endswith("_") or name in CONFIGURED) and name not in params
        }
        own = (
            kind if self._is_users(kind) else (kind.__module__.partition(".")[0], kind.__qualname__)
        )
        return own, given, fitted

    def _is_users(self, obj: Any) -> bool:
        """Whether a module, class or function is the user's own, and not an installed one."""
        name = obj.__name__ if isinstance(obj, types.ModuleType) else obj.__module__ or "__main__"
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        ours = name.partition(".")[0] == "sklearn_budget"
        loose = file.endswith(".py") and not self._is_library(name, file)
        return name == "__main__" or (loose and not ours)


class _SettingsPickler(_DataPickler):
    """Also puts sets in order, which is too slow to look for in data."""

    def persistent_id(self, obj: Any) -> Any:
        return sorted(obj, key=repr) if isinstance(obj, set | frozenset) else None


class _TolerantPickler(_SettingsPickler):
    """Also takes objects that hold themselves, and counts a lock or an open file by its type."""

    def __init__(self, stream: Any, is_library: IsLibrary) -> None:
        super().__init__(stream, is_library)
        self._seen: dict[int, tuple[int, object]] = {}  # held, so that no id is used again

    def persistent_id(self, obj: Any) -> Any:
        if not callable(obj) and (isinstance(obj, list | dict) or hasattr(obj, "__dict__")):
            if id(obj) in self._seen:
                return self._seen[id(obj)][0]
            self._seen[id(obj)] = len(self._seen), obj
        return super().persistent_id(obj)

    def _describe(self, obj: Any) -> Any:
        if isinstance(obj, types.MappingProxyType | KeysView | ValuesView | ItemsView):
            return list(obj.items() if isinstance(obj, types.MappingProxyType) else obj)
        description = super()._describe(obj)
        if description is None and not callable(obj) and type(obj) not in copyreg.dispatch_table:
            try:
                obj.__reduce_ex__(5)
            except (TypeError, RuntimeError, pickle.PicklingError):
                return type(obj).__qualname__
        return description


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(value) for value in code.co_consts if isinstance(value, types.CodeType))
    return set(code.co_names).union(*inner)
