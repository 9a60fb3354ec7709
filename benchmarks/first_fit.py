"""What the first large fit in a process costs beyond a later one, with and without a cache.

python -m benchmarks.first_fit
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
from scipy import sparse

from sklearn_budget import NewtonSketchLogistic

from . import method, synthetic

STORAGE = {"C order": np.asarray, "Fortran order": np.asfortranarray, "CSR": sparse.csr_array}


def extra_seconds(storage: str) -> float:
    X, y = synthetic.classification(30_000, 100, correlation=0.5)
    X = STORAGE[storage](X)
    first, second = (method.seconds(lambda: NewtonSketchLogistic().fit(X, y)) for _ in range(2))
    return first - second


def in_new_process(storage: str, cache: str) -> float:
    code = f"from benchmarks.first_fit import extra_seconds; print(extra_seconds({storage!r}))"
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", code], env=environment))


def main() -> None:
    print(method.machine(), "| X | empty cache | cached |\n|---|---|---|", sep="\n\n")
    for storage in STORAGE:
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (in_new_process(storage, cache) for _ in range(2))
        print(f"| {storage} | {cold:.1f} s | {warm:.1f} s |")


if __name__ == "__main__":
    main()
