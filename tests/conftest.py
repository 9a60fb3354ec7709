import os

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


@pytest.fixture(autouse=True, scope="module")
def one_thread_beside_other_tests(request):
    """Under xdist each core has a process already. `tests/design` is where threads are tested."""
    shared = "PYTEST_XDIST_WORKER" in os.environ and request.path.parent.name != "design"
    with threadpool_limits(1 if shared else None):
        yield
