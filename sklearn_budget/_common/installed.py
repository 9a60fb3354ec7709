"""Which modules are installed libraries, as opposed to the user's own code."""

import functools
import importlib.metadata
import sysconfig
from pathlib import Path

_OWN_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_in_environment(name: str, file: str) -> bool:
    """Whether the module's file is in the interpreter's own folders."""
    return file.startswith(_OWN_FOLDERS)


def is_installed(name: str, file: str) -> bool:
    """The same, or in any other folder where an installer put it, as on `PYTHONPATH`."""
    return is_in_environment(name, file) or _was_placed(name.partition(".")[0], file)


@functools.cache
def _was_placed(package: str, file: str) -> bool:
    path = Path(file)
    if {"site-packages", "dist-packages"} & set(path.parts):
        return True
    roots = (part.parent for part in (path, *path.parents) if part.stem == package)
    return any(package in _recorded(root) for root in roots)


@functools.cache
def _recorded(folder: Path) -> set[str]:
    """The packages and modules that installers say they have put in the folder."""
    found = importlib.metadata.distributions(path=[str(folder)])
    lines = (line for one in found for line in (one.read_text("RECORD") or "").splitlines())
    return {line.partition("/")[0].partition(".")[0] for line in lines}
