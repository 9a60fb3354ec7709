"""Imports of what only an extra installs."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise _missing(module, extra) from error


def require_installed(module: str, extra: str) -> None:
    """Without importing it, for a module that only workers will use."""
    if find_spec(module) is None:
        raise _missing(module, extra)


def _missing(module: str, extra: str) -> ImportError:
    return ImportError(
        f"This needs {module.partition('.')[0]}, which could not be imported. Install it with: "
        f'pip install "sklearn-budget[{extra}]"'
    )
