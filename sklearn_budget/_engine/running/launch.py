"""A new interpreter that imports what the caller's would, and runs one of our functions."""

import os
import sys
from collections.abc import Callable, Sequence

from ..system import Connection, Process

# It never imports `__main__`, so scripts need no guard. This package is loaded from its own file,
# since the caller may have left the directory in which it found it.
_SCRIPT = """
import sys
_, file, module, function, handles, *sys.path = sys.argv
del sys.argv[1:]
import importlib.util
spec = importlib.util.spec_from_file_location("sklearn_budget", file)
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
getattr(importlib.import_module(module), function)(*map(int, handles.split()))
"""


def launch(
    function: Callable[..., None], connections: Sequence[Connection], environment: dict[str, str]
) -> Process:
    """The function is called with the connections' numbers."""
    flags = [*["-O"] * sys.flags.optimize, f"-Xutf8={sys.flags.utf8_mode}"]
    target = str(sys.modules["sklearn_budget"].__file__), function.__module__, function.__name__
    handles = " ".join(str(connection.fileno()) for connection in connections)
    arguments = [*flags, "-c", _SCRIPT, *target, handles, *origin()[1:]]
    return Process(arguments, connections, environment)


def origin() -> tuple[str, ...]:
    """The working directory and the search path, which decide what an import finds."""
    paths = (path for path in sys.path if isinstance(path, str))
    # An entry that is not on disk may be an editable install's marker, which must stay as it is.
    return os.getcwd(), *(os.path.abspath(p) if os.path.exists(p or ".") else p for p in paths)
