"""Imports of what only an extra installs."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which could not be imported. Install it with: "
            f'pip install "sklearn-budget[{extra}]"'
        ) from error
