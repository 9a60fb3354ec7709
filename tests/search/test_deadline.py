"""The few tests that must really start and kill processes."""

import os
import subprocess
import time
import warnings

import pytest
from joblib import parallel_config
from sklearn import config_context, get_config
from sklearn.exceptions import FitFailedWarning
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget.exceptions import BudgetTooSmallError, PartialRefitWarning
from tests.search.processes import eventually, is_gone, output, python
from tests.search.toys import Toy, numbered

pytestmark = pytest.mark.processes


@pytest.fixture
def warm():
    CoarseGridSearchCV(Toy(), {}).fit(*numbered(20))


@pytest.mark.parametrize(
    ("trouble", "status"),
    [("sleep", "timeout"), ("spin", "timeout"), ("slow score", "timeout"), ("crash", "failed")],
)
def test_a_candidate_that_hangs_or_crashes_is_lost_alone(warm, trouble, status):
    grid = [{"trouble": [trouble], "quality": [0.99]}, {"quality": [0.3, 0.9]}]
    search, began = CoarseGridSearchCV(Toy(), grid, budget=12), time.perf_counter()
    with pytest.warns(FitFailedWarning, match="cut off|exit code 7"):
        search.fit(*numbered(200))
    assert time.perf_counter() - began <= 1.05 * 12 + 0.5
    assert list(search.cv_results_["status"]) == [status, "scored", "scored"]
    assert search.best_params_ == {"quality": 0.9}
    assert search.best_n_samples_ == 200


def test_a_crash_of_the_first_candidate_on_a_sample_is_lost_alone(warm):
    grid = {"trouble": ["crash", None], "quality": [0.5]}
    search = CoarseGridSearchCV(Toy(trouble="crash"), grid, budget=30, random_state=0)
    with pytest.warns(FitFailedWarning, match="exit code 7"):
        search.fit(*numbered(5000))
    assert search.history_["status"][0] == "failed"
    assert search.best_params_["trouble"] is None


def test_a_search_in_which_nothing_finishes_says_so_and_leaves_no_worker_busy(warm, tmp_path):
    search = CoarseGridSearchCV(Toy(trouble="spin", note=tmp_path), {}, budget=1)
    with pytest.raises(BudgetTooSmallError, match=r"cut off.*Try budget=5"):
        search.fit(*numbered(50))
    (note,) = tmp_path.iterdir()
    assert eventually(lambda: is_gone(int(note.name)))


def test_a_final_fit_that_is_cut_off_leaves_the_incumbent(warm):
    class HangsOnAllRows(Toy):
        def fit(self, X, y):
            time.sleep(10**6 * (len(y) == 100))
            return super().fit(X, y)

    search = CoarseGridSearchCV(HangsOnAllRows(), {"quality": [0.2, 0.8, 0.4]}, budget=1.5)
    began = time.perf_counter()
    with pytest.warns(FitFailedWarning), pytest.warns(PartialRefitWarning, match="80 of the 100"):
        search.fit(*numbered(100))
    assert time.perf_counter() - began <= 1.05 * 1.5 + 0.5
    assert search.best_estimator_.quality == search.best_params_["quality"] == 0.8
    assert search.best_estimator_.X_[:, 0].tolist() == search.best_rows_.tolist()


def test_a_backend_that_the_user_chose_is_used_and_not_waited_for(tmp_path):
    grid = {"trouble": [None, "sleep"]}
    search = CoarseGridSearchCV(Toy(note=tmp_path), grid, budget=2, n_jobs=2)
    began = time.perf_counter()
    with parallel_config(backend="threading"), pytest.warns(FitFailedWarning):
        search.fit(*numbered(50))
    assert time.perf_counter() - began <= 1.05 * 2 + 0.5
    assert search.best_params_ == {"trouble": None}
    assert [note.name for note in tmp_path.iterdir()] == [str(os.getpid())]


def test_workers_see_the_callers_settings_and_their_warnings_come_back_once():
    class Reporter(Toy):
        def fit(self, X, y):
            warnings.warn("mind the gap", RuntimeWarning, stacklevel=1)
            warnings.warn("unwanted", RuntimeWarning, stacklevel=1)
            self.seen_ = (
                get_config()["working_memory"],
                {p["num_threads"] for p in threadpool_info()},
            )
            return super().fit(X, y)

    search = CoarseGridSearchCV(Reporter(), {"C": [1, 2]})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "unwanted")
        with config_context(working_memory=77), threadpool_limits(1):
            search.fit(*numbered(50))
            threads = {pool["num_threads"] for pool in threadpool_info()}
    assert [(w.category, str(w.message)) for w in caught] == [(RuntimeWarning, "mind the gap")]
    assert search.best_estimator_.seen_ == (77, threads)
    assert 1 in threads  # and nothing else, but for Wine's OpenMP, which ignores limits
    assert type(search.best_estimator_) is Reporter


def test_two_jobs_use_two_processes_and_keep_them_for_the_next_search(tmp_path):
    def slowly(model, X, y):
        # One warm worker must not finish the grid before the other has started.
        time.sleep(0.05 if len(list(tmp_path.iterdir())) >= 2 else 0.5)
        return model.quality

    search = CoarseGridSearchCV(Toy(note=tmp_path), {"C": [1, 2, 3, 4]}, n_jobs=2, scoring=slowly)
    assert eventually(lambda: search.fit(*numbered(50)) and len(list(tmp_path.iterdir())) >= 2)
    workers = set(tmp_path.iterdir())
    search.fit(*numbered(50))
    assert set(tmp_path.iterdir()) == workers


@pytest.mark.parametrize("ending", ["killed", "Ctrl-C"])
def test_no_worker_or_file_outlives_the_caller(tmp_path, ending):
    notes, temporary = tmp_path / "notes", tmp_path / "temporary"
    notes.mkdir(), temporary.mkdir()
    # It has a console of its own, or a group, and every process there gets its Ctrl-C.
    apart = {"creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0), "start_new_session": True}
    process = python(
        f"""
        import os, signal, threading, time
        from sklearn_budget import CoarseGridSearchCV
        from tests.search.toys import Toy, numbered

        def press():
            while not os.listdir({str(notes)!r}):
                time.sleep(0.02)
            os.kill(0, getattr(signal, "CTRL_C_EVENT", signal.SIGINT))

        signal.signal(signal.SIGINT, signal.default_int_handler)
        if {ending == "Ctrl-C"}:
            threading.Thread(target=press).start()
        grid = [{{"C": [1]}}, {{"C": [2], "trouble": ["spin"], "note": [{str(notes)!r}]}}]
        search = CoarseGridSearchCV(Toy(), grid, budget=600)
        try:
            search.fit(*numbered(50))
        except KeyboardInterrupt:
            print(*search.cv_results_["status"], search.best_estimator_.C)
        """,
        env={"TMPDIR": str(temporary)},
        **apart,
    )
    assert eventually(lambda: any(notes.iterdir()))
    if ending == "killed":
        with process:
            process.kill()
    else:
        assert output(process) == ["scored", "skipped", "1"]
    assert eventually(lambda: is_gone(int(next(notes.iterdir()).name)))
    assert eventually(lambda: not list(temporary.iterdir()))


def test_the_next_search_runs_the_code_as_edited(tmp_path):
    process = python(
        """
        import importlib, pathlib
        from sklearn_budget import CoarseGridSearchCV
        from tests.search.toys import Toy, numbered
        source = pathlib.Path("mine.py")
        for score in ("1", "22"):
            source.write_text(f"def judge(model, X, y): return {score}")
            importlib.invalidate_caches()
            mine = importlib.reload(importlib.import_module("mine"))
            print(CoarseGridSearchCV(Toy(), {}, scoring=mine.judge).fit(*numbered(20)).best_score_)
        """,
        cwd=tmp_path,
    )
    assert output(process) == ["1.0", "22.0"]


def test_a_small_search_finishes_its_grid_without_the_compiler(tmp_path):
    process = python(
        """
        import sys
        from sklearn.datasets import load_breast_cancer
        from sklearn_budget import CoarseGridSearchCV, NewtonSketchLogistic

        def accuracy(model, X, y):
            return model.score(X, y) - ("numba" in sys.modules)

        grid = {"C": [0.001, 0.01, 0.1, 1, 10, 100]}
        search = CoarseGridSearchCV(NewtonSketchLogistic(), grid, budget=30, scoring=accuracy)
        results = search.fit(*load_breast_cancer(return_X_y=True)).cv_results_
        print(min(results["split4_test_score"]) > 0.9, search.best_n_samples_)
        """,
        env={"NUMBA_CACHE_DIR": str(tmp_path)},
    )
    assert output(process) == ["True", "569"]
    assert not list(tmp_path.iterdir())


def test_classes_from_a_script_or_a_loose_file_keep_seeing_their_own_variables(tmp_path):
    (tmp_path / "loose.py").write_text("def judge(model, X, y): return model.level_")
    process = python(
        f"""
        import importlib.util, sys
        from sklearn_budget import CoarseGridSearchCV
        from tests.search.toys import Toy, numbered
        spec = importlib.util.spec_from_file_location("loose", {str(tmp_path / "loose.py")!r})
        loose = sys.modules["loose"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loose)

        class Mine(Toy):
            def fit(self, X, y):
                self.level_ = LEVEL
                return super().fit(X, y)

        for LEVEL in (1, 2):
            search = CoarseGridSearchCV(Mine(), {{}}, scoring=loose.judge).fit(*numbered(20))
            print(search.best_score_, type(search.best_estimator_) is Mine)
        """
    )
    assert output(process) == ["1.0", "True", "2.0", "True"]
