"""Limits on the threads of numerical libraries."""

import functools
import sys

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from ..._design import callers_limits

_VARIABLES = {
    "blas": ["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"],
    "openmp": ["OMP_NUM_THREADS"],
    "other": ["VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS"],
}


def thread_caps(n_workers: int, inner_max: int | None = None) -> dict[str, str]:
    """The environment that gives each worker its share of the cores, within the caller's limits."""
    share = max(cpu_count() // n_workers, 1)
    pools = callers_limits(_controller(len(sys.modules)))
    caps = {"LOKY_MAX_CPU_COUNT": str(inner_max or share)}  # what an inner n_jobs=-1 means
    for api, variables in _VARIABLES.items():
        limits = [pool["num_threads"] for pool in pools if api in (pool["user_api"], "other")]
        caps |= dict.fromkeys(variables, str(inner_max or min([share, *limits])))
    return caps


@functools.lru_cache(maxsize=1)
def _controller(n_modules: int) -> ThreadpoolController:
    """Finding the libraries is slow, and only an import can load a new one."""
    return ThreadpoolController()
