import pytest
from joblib import parallel_config


@pytest.fixture(scope="module")
def on_threads():
    """Fits on threads need no workers to start."""
    with parallel_config(backend="threading"):
        yield
