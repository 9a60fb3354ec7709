"""How time and memory are measured, and on what."""

import argparse
import multiprocessing
import platform
import signal
import time
import tracemalloc
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_info


def machine() -> str:
    """The processor, the BLAS kernel in use, and the versions that matter."""
    processor, cpuinfo = platform.processor(), Path("/proc/cpuinfo")
    if cpuinfo.exists():
        names = [line for line in cpuinfo.read_text().splitlines() if line.startswith("model name")]
        processor = names[0].partition(": ")[2] if names else processor
    blas = {
        f"{pool['internal_api']} ({pool.get('architecture')}, {pool['num_threads']} threads)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    versions = (f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "scipy", "numba"))
    return f"{processor}, {joblib.cpu_count()} cores; {', '.join(blas)}; {', '.join(versions)}"


def timed(task: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = task()
    return time.perf_counter() - start, result


def seconds(task: Callable[[], Any]) -> float:
    return timed(task)[0]


def best_of_three(task: Callable[[], Any]) -> float:
    """The least of three times. The caller has run `task` once already, as the warm-up."""
    return min(seconds(task) for _ in range(3))


def touch_memory(n_bytes: int) -> None:
    """Have the system back this much fresh memory, so that no timed copy pays for it."""
    np.ones(n_bytes, dtype=np.uint8)


def peak_bytes(task: Callable[[], Any]) -> int:
    """The most memory that Python and numpy hold at once during `task`, beyond what they held."""
    tracemalloc.start()
    try:
        task()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def within(limit: float, task: Callable[[], Any]) -> Any:
    """The result of `task`, or None if it takes over `limit` seconds.

    It runs in a forked process, which sees the same arrays and can be stopped inside C code.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child() -> None:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, limit)
        sender.send(task())

    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode != -signal.SIGALRM:
            raise RuntimeError(f"The task failed with exit code {process.exitcode}.") from None
        return None
    finally:
        process.join()


def print_tables(description: str | None, tables: Mapping[str, Callable[[], Any]]) -> None:
    """The command line of a module whose tables are frames: it names some, or means all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    names = parser.parse_args().tables or list(tables)
    if unknown := set(names) - set(tables):
        parser.error(f"unknown tables: {', '.join(sorted(unknown))}")
    print(machine())
    for name in names:
        print(name, tables[name]().to_string(float_format="%.4g"), sep="\n", flush=True)


def save_picture(figure: Any, name: str) -> None:
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / f"{name}.png", dpi=90)
