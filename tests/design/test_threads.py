import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_budget import NewtonSketchLogistic
from sklearn_budget._design.threads import map_ranges, thread_cap


def threads_used():
    return len(set(map_ranges(lambda *_: threading.get_ident(), 100, at_most=100)))


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 60))
    y = X[:, 0] + rng.standard_normal(len(X)) > 0
    return lambda: NewtonSketchLogistic(solver="sketch_lbfgs", random_state=0).fit(X, y).coef_


def test_ranges_cover_every_row_once_and_in_order():
    parts = map_ranges(lambda start, stop: list(range(start, stop)), 11, at_most=4)
    assert [row for part in parts for row in part] == list(range(11))


@pytest.mark.parametrize("api", ["blas", "openmp"])
def test_threadpoolctl_caps_our_threads(api):
    with threadpool_limits(1, user_api=api):
        if any(pool["num_threads"] > 1 for pool in threadpool_info() if pool["user_api"] == api):
            pytest.skip("Wine's OpenMP ignores limits")
        assert threads_used() == 1


def test_the_environment_caps_our_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads_used() == 1


def test_the_model_does_not_depend_on_the_number_of_threads(fit):
    with threadpool_limits(1):
        alone = fit()
    assert_allclose(fit(), alone, atol=1e-6)


def test_overlapping_fits_agree_and_leave_the_thread_limits_as_they_were(fit):
    expected, before, cap = fit(), threadpool_info(), thread_cap()
    with ThreadPoolExecutor(4) as pool:
        for result in [pool.submit(fit) for _ in range(8)]:
            assert_array_equal(result.result(), expected)
    assert (threadpool_info(), thread_cap()) == (before, cap)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent(fit):
    expected = fit()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(fit(), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def run_python(code):
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True, timeout=120)


def test_the_limits_come_back_when_the_first_thread_in_is_not_the_last_out():
    """In a process of its own: inside the tests' own limits, other threads can set none."""
    run_python("""
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits
from sklearn_budget._design import serial_blas

def limits():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

before, first, second = limits(), serial_blas(), serial_blas()
with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
    one.submit(first.__enter__).result()
    other.submit(second.__enter__).result()
    assert limits() == {1}
    one.submit(first.__exit__, None, None, None).result()
    other.submit(second.__exit__, None, None, None).result()
    assert limits() == before
    with threadpool_limits(1):  # which does nothing while another thread has control
        assert limits() == {1}
""")


def test_small_problems_never_import_the_compiler():
    run_python("""
import sys
from scipy.sparse import csr_array
from sklearn.datasets import load_digits
from sklearn_budget import NewtonSketchLogistic, SketchedRidge
X, y = load_digits(return_X_y=True)
for data in (X, csr_array(X)):
    for model in (NewtonSketchLogistic(), SketchedRidge(), SketchedRidge(solver="pcg")):
        model.set_params(random_state=0).fit(data, y).predict(data)
assert "numba" not in sys.modules
""")


def test_kernels_compile_where_no_cache_can_be_written():
    run_python("""
import tempfile
import numpy as np

def refuse(*args, **kwargs):
    raise PermissionError("read-only file system")

tempfile.TemporaryFile = refuse  # How numba tries each directory.
from sklearn_budget._design import kernels, make_design
design = make_design(np.ones((1000, 1000)), np.ones(1000), intercept=False)
assert design.moments(np.ones(1000))[1, 0] == 1000
assert kernels.BY_ROWS.moments.stats.cache_path is None
""")
