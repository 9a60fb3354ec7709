import multiprocessing.reduction
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")

os.environ.setdefault("MPLBACKEND", "Agg")  # no test opens a window
if "_SKLEARN_BUDGET_AS_MACOS" in os.environ:
    multiprocessing.reduction.ACKNOWLEDGE = True


@pytest.fixture(autouse=True, scope="module")
def one_thread_beside_other_tests(request):
    """Under xdist each core has a process already. `tests/design` is where threads are tested."""
    shared = "PYTEST_XDIST_WORKER" in os.environ and request.path.parent.name != "design"
    with threadpool_limits(1 if shared else None):
        yield


@pytest.fixture(autouse=True)
def unseeded_estimators_are_repeatable(monkeypatch):
    """With `random_state=None`, each fit in a test draws other numbers, but the same in every run.

    That covers the linear and kernel estimators. A search needs a `random_state` of its own.
    """
    seeds, default_rng = np.random.SeedSequence(0), np.random.default_rng

    def seeded(seed=None):
        return default_rng(seeds.spawn(1)[0] if seed is None else seed)

    monkeypatch.setattr(np.random, "default_rng", seeded)
