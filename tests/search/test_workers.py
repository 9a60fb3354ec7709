"""Workers that die at awkward moments, and callers with unusual settings."""

import contextlib
import errno
import importlib
import mmap
import os
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from joblib import parallel_config
from sklearn.exceptions import FitFailedWarning

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine import system
from sklearn_budget._engine.running import launch, processes, shared, workers
from sklearn_budget._engine.samples import Samples
from sklearn_budget.exceptions import BudgetTooSmallError, PartialRefitWarning
from tests.search.processes import eventually, is_gone, output, python
from tests.search.toys import Toy, numbered

pytestmark = pytest.mark.processes

GRID = {"quality": [0.2, 0.9, 0.4]}


def assert_searches_whole(**settings):
    search = CoarseGridSearchCV(Toy(), GRID, **settings).fit(*numbered(50))
    assert (search.best_params_, search.best_n_samples_) == ({"quality": 0.9}, 50)


def our_processes(recursive=False):
    """Other tests leave children too, such as joblib's."""
    ours = []
    for child in psutil.Process().children(recursive):
        with contextlib.suppress(psutil.Error):
            ours += [child] * ("spec_from_file_location" in " ".join(child.cmdline()))
    return ours


def kill_family():
    family = our_processes(recursive=True)
    assert family
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    assert eventually(lambda: all(is_gone(process.pid) for process in family))


def test_a_cold_search_that_is_too_short_for_a_worker_is_on_time_and_warms_one():
    workers.stop_all()
    began = time.perf_counter()
    with pytest.raises(BudgetTooSmallError, match="worker"):
        CoarseGridSearchCV(Toy(), GRID, budget=0.1).fit(*numbered(50))
    assert time.perf_counter() - began <= 1.05 * 0.1 + 0.5
    started = set(workers._alive)
    assert_searches_whole()
    assert set(workers._alive) == started


def test_workers_that_were_killed_between_searches_are_replaced():
    assert_searches_whole()
    kill_family()
    assert_searches_whole()


def test_a_worker_that_is_killed_while_it_starts_is_replaced():
    workers.stop_all()
    (killer := threading.Timer(0.2, kill_family)).start()
    assert_searches_whole()
    killer.join()


def test_the_results_so_far_survive_when_no_replacement_can_be_started(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    workers.stop_all()
    assert_searches_whole()
    monkeypatch.setattr(workers.Worker, "__init__", refuse)
    search = CoarseGridSearchCV(Toy(), {"trouble": [None, "crash"]}, budget=20)
    with pytest.warns() as caught:
        search.fit(*numbered(50))
    assert any(re.search("ended early.*Cannot allocate", str(one.message)) for one in caught)
    assert {FitFailedWarning, PartialRefitWarning} < {warning.category for warning in caught}
    assert search.best_params_ == {"trouble": None}


def test_a_process_that_a_fit_started_ends_with_it(tmp_path):
    class Parent(Toy):
        def fit(self, X, y):
            if self.trouble:
                command = [sys.executable, "-c", "import time; time.sleep(600)"]
                Path(tmp_path, str(subprocess.Popen(command).pid)).touch()
            return super().fit(X, y)

    with pytest.warns(FitFailedWarning):
        CoarseGridSearchCV(Parent(), {"trouble": [None, "crash"]}).fit(*numbered(50))
    assert (notes := list(tmp_path.iterdir()))
    assert eventually(lambda: all(is_gone(int(note.name)) for note in notes), 5)


@pytest.mark.skipif(not system.CAN_FORK, reason="only Linux has a fork server")
def test_a_replacement_has_the_estimators_library_already():
    def parent_and_imports(model, X, y):
        if model.C == 2:
            os._exit(1)
        return {"parent": os.getppid(), "imported": "sklearn.svm" in sys.modules}

    from sklearn.svm import SVC

    workers.stop_all()
    CoarseGridSearchCV(SVC(), {}).fit(*numbered(50))
    search = CoarseGridSearchCV(Toy(), {"C": [1, 2, 3]}, scoring=parent_and_imports, refit=False)
    with pytest.warns(FitFailedWarning):
        results = search.fit(*numbered(50)).cv_results_
    (server,) = our_processes()
    assert results["mean_test_parent"][[0, 2]].tolist() == [server.pid] * 2
    assert results["mean_test_imported"][[0, 2]].tolist() == [1, 1]


def test_the_first_fits_do_not_wait_for_the_whole_of_x(monkeypatch, tmp_path):
    """Here the whole is held back until a fit has been made."""

    def late(work):
        return in_background(lambda: eventually(lambda: any(tmp_path.iterdir()), 20) and work())

    def judge(model, X, y, sample_weight):
        assert np.array_equal(sample_weight, X[:, 0]) and np.array_equal(y, X[:, 0] % 2)
        assert np.array_equal(model.params_["sample_weight"], model.X_[:, 0])
        return model.quality

    in_background, (X, y) = processes.in_background, numbered(30_000)
    monkeypatch.setattr(processes, "in_background", late)
    search = CoarseGridSearchCV(Toy(note=tmp_path), GRID, scoring=judge, error_score="raise")
    search.fit(X, y, sample_weight=X[:, 0])
    assert (search.best_params_, search.best_n_samples_) == ({"quality": 0.9}, 30_000)


def test_a_full_temporary_folder_is_named_with_the_way_out(monkeypatch, tmp_path):
    def write(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("JOBLIB_TEMP_FOLDER", str(tmp_path))
    monkeypatch.setattr(shared.StoppableWriter, "write", write)
    with pytest.raises(OSError, match=f"No space.*{tmp_path.name}.*JOBLIB_TEMP_FOLDER") as caught:
        assert_searches_whole()
    assert caught.value.errno == errno.ENOSPC


def test_the_multiprocessing_backend_gets_our_own_workers():
    with parallel_config(backend="multiprocessing", n_jobs=2):
        assert_searches_whole()
    workers.stop_all()
    assert eventually(lambda: not our_processes(), 5)


def test_a_default_timeout_for_sockets_does_not_reach_the_workers():
    workers.stop_all()
    socket.setdefaulttimeout(0.001)
    try:
        assert_searches_whole()
    finally:
        socket.setdefaulttimeout(None)


def test_workers_run_the_code_that_the_caller_imported_before_it_changed_directory(tmp_path):
    for folder, score in (("first", 1), ("second", 2)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.py").write_text(f"def judge(model, X, y): return {score}")
    process = python(
        """
        import os, mine
        from sklearn_budget import CoarseGridSearchCV
        from tests.search.toys import Toy, numbered
        os.chdir("../second")
        print(CoarseGridSearchCV(Toy(), {}, scoring=mine.judge).fit(*numbered(20)).best_score_)
        """,
        cwd=tmp_path / "first",
    )
    assert output(process) == ["1.0"]


def test_a_worker_imports_the_users_code_under_todays_environment(tmp_path, monkeypatch):
    assert_searches_whole()
    (tmp_path / "late.py").write_text(
        "import os\nLEVEL = float(os.environ['LEVEL'])\ndef judge(model, X, y): return LEVEL"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LEVEL", "1")
    assert_searches_whole()
    monkeypatch.setenv("LEVEL", "3")
    search = CoarseGridSearchCV(Toy(), {}, scoring=importlib.import_module("late").judge)
    assert search.fit(*numbered(20)).best_score_ == 3


def test_the_marker_of_an_editable_install_reaches_the_workers_unchanged(monkeypatch):
    monkeypatch.syspath_prepend(marker := "__editable__.acme-1.0.finder.__path_hook__")
    assert marker in launch.origin()


def test_workers_share_a_view_of_some_columns():
    view = np.arange(30_000.0).reshape(-1, 3)[:, :2]
    received = shared.SharedData.pack(view, reply=False).unpack(shared=True)
    np.testing.assert_array_equal(received, view)
    while isinstance(received, np.ndarray):
        received = received.base
    assert isinstance(received.obj, mmap.mmap)


def test_a_wide_table_whose_levels_take_long_to_find_does_not_delay_the_return(monkeypatch):
    assert_searches_whole()
    monkeypatch.setattr(Samples, "train", lambda *arguments: time.sleep(5))
    search = CoarseGridSearchCV(Toy(), {}, budget=0.5)
    X, y = np.zeros((2000, 1000), dtype=np.int8), np.arange(2000) % 2
    began = time.perf_counter()
    with pytest.raises(BudgetTooSmallError, match="drawing a sample"):
        search.fit(X, y)
    assert time.perf_counter() - began <= 1.05 * 0.5 + 0.5
