"""When trees are worth a compiler, which takes seconds to start on a new machine."""

import importlib
from types import ModuleType

from .._design import may_compile

_MUCH_WORK = 1_000_000  # rows times trees, which numpy would take a fifth of a second for
_MANY_ROWS = 200

_kernels: ModuleType | None = None


def compiled_kernels(n_rows: int, n_trees: int) -> ModuleType | None:
    """None if numpy is to do the work. A few rows never wait for the compiler."""
    is_worthwhile = n_rows >= _MANY_ROWS and n_rows * n_trees >= _MUCH_WORK and may_compile()
    return load_kernels() if is_worthwhile else _kernels


def load_kernels() -> ModuleType:
    global _kernels
    _kernels = importlib.import_module(".kernels", __package__)
    return _kernels
