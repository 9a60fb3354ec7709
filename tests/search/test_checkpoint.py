import errno
import json
import logging
import re
import shutil
import threading
import types
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from joblib import parallel_config
from scipy.stats import uniform
from sklearn import config_context
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import CategoricalNB

from sklearn_budget import CoarseGridSearchCV, CoarseRandomSearchCV, strategies
from sklearn_budget._engine import journal
from sklearn_budget._engine.fingerprint import folder_for
from sklearn_budget._engine.running.workers import stop_all
from sklearn_budget.exceptions import PartialRefitWarning
from tests.search.processes import eventually, output, python
from tests.search.toys import Scripted, Toy, numbered, rows_as_cost

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")

FIXTURE = Path(__file__).parents[1] / "fixtures" / "checkpoint_v1"
DATA = numbered(20_000)


class Tally:
    """Counts fits from outside the fingerprint, and interrupts one on request."""

    fits, interrupt_at = 0, None


class Counted(Toy):
    def fit(self, X, y):
        Tally.fits += 1
        if Tally.fits == Tally.interrupt_at:
            raise KeyboardInterrupt
        return super().fit(X, y)


def run(checkpoint, data=DATA, interrupt_at=None, **settings):
    Tally.fits, Tally.interrupt_at = 0, interrupt_at
    settings = {"budget": 9000, "cost": rows_as_cost, "random_state": 0} | settings
    grid = {"quality": [0.2, 0.5, 0.9, 0.4], "C": [1, 2]}
    return CoarseGridSearchCV(Counted(), grid, checkpoint=checkpoint, **settings).fit(*data)


def assert_same(search, other):
    np.testing.assert_equal(search.history_, other.history_)
    np.testing.assert_equal(search.best_estimator_.X_, other.best_estimator_.X_)
    np.testing.assert_equal(search.best_rows_, other.best_rows_)
    np.testing.assert_equal(
        search.cv_results_["rank_test_score"], other.cv_results_["rank_test_score"]
    )
    assert (search.best_params_, search.budget_used_) == (other.best_params_, other.budget_used_)


@pytest.mark.parametrize("strategy", ["auto", "uniform", "coarse", "fast_rate", "bandit"])
def test_an_interrupted_search_resumes_to_the_same_end_and_a_finished_one_fits_nothing(
    tmp_path, strategy
):
    whole = run(None, strategy=strategy)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, interrupt_at=3, strategy=strategy)
    assert_same(run(tmp_path, strategy=strategy), whole)
    assert Tally.fits == len(whole.history_["cost"]) - 2
    assert_same(run(tmp_path, strategy=strategy), whole)
    assert Tally.fits == 0


def test_a_journal_cut_at_any_point_loses_only_what_was_cut(tmp_path):
    whole = run(tmp_path / "whole")
    (original,) = (tmp_path / "whole").glob("*/journal")
    text = original.read_bytes()
    for length in np.linspace(0, len(text) - 1, 9).astype(int):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(length))
        (folder / original.parent.name / "journal").write_bytes(text[:length])
        assert_same(run(folder), whole)
        assert Tally.fits == len(whole.history_["cost"]) - max(text[:length].count(b"\n") - 1, 0)


def test_a_larger_budget_continues_and_spends_only_the_difference(tmp_path):
    first, second = run(tmp_path), run(tmp_path, budget=40_000)
    n_first = len(first.history_["cost"])
    np.testing.assert_equal(second.history_["cost"][:n_first], first.history_["cost"])
    assert Tally.fits == len(second.history_["cost"]) - n_first
    assert second.history_["cost"].sum() == second.budget_used_ <= 40_000
    assert second.best_n_samples_ > first.best_n_samples_
    assert_same(run(tmp_path, budget=100), second)


def test_an_interrupted_continuation_leaves_the_finished_search_whole(tmp_path):
    first = run(tmp_path / "broken")
    shutil.copytree(tmp_path / "broken", tmp_path / "whole")
    second = run(tmp_path / "whole", budget=40_000)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "broken", budget=40_000, interrupt_at=Tally.fits)
    assert_same(run(tmp_path / "broken"), first)
    assert Tally.fits == 0
    assert_same(run(tmp_path / "broken", budget=40_000), second)
    assert len(list(tmp_path.glob("broken/*/*"))) == len(list(tmp_path.glob("whole/*/*")))


@pytest.mark.parametrize("budget", [1, 500, 9000])
def test_an_interrupted_search_that_resumes_with_less_keeps_every_fit_and_counts_it(
    tmp_path, budget
):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, budget=40_000, interrupt_at=6)
    resumed = run(tmp_path, budget=budget)
    assert len(resumed.history_["cost"]) == 5 + Tally.fits
    assert resumed.budget_used_ == resumed.history_["cost"].sum()
    assert_same(run(tmp_path, budget=budget), resumed)


def test_a_search_that_resumes_with_its_time_spent_returns_its_best_model_so_far(tmp_path):
    search = CoarseGridSearchCV(Toy(), {"quality": [0.1, 0.9]}, checkpoint=tmp_path)
    with parallel_config("threading"):
        search.fit(*numbered(50))
    (path,) = tmp_path.glob("*/journal")
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-2]))  # to its final fit
    stop_all()  # a warm worker could make that fit again, within the half second allowed
    assert search.set_params(budget=1e-3).fit(*numbered(50)).best_n_samples_ == 40


def test_the_budget_suggested_with_a_checkpoint_counts_what_was_spent(tmp_path):
    run(tmp_path, budget=12_000)
    with pytest.warns(PartialRefitWarning) as caught:
        run(tmp_path, budget=13_000)
    suggestion = float(re.search(r"budget of about (\S+)", str(caught[0].message))[1])
    assert suggestion >= 13_000 + 2 * 20_000
    assert run(tmp_path, budget=suggestion).best_n_samples_ == 20_000


def test_a_winning_model_that_was_deleted_is_fitted_again_once(tmp_path):
    first = run(tmp_path, numbered(50), budget=1e6)
    max(tmp_path.glob("*/model-*"), key=lambda path: int(path.stem[6:])).unlink()
    with pytest.warns(UserWarning, match="lost its winning model"):
        second = run(tmp_path, numbered(50), budget=1e6)
    assert (second.best_params_, second.best_n_samples_, Tally.fits) == (first.best_params_, 50, 1)
    assert second.history_["start"][-1] == first.budget_used_ == second.budget_used_ - 50
    assert_same(run(tmp_path, numbered(50), budget=1e6), second)
    assert Tally.fits == 0


def test_a_stored_model_with_one_bit_flipped_is_fitted_again(tmp_path):
    first = run(tmp_path, numbered(50), budget=1e6)
    path = max(tmp_path.glob("*/model-*"), key=lambda path: int(path.stem[6:]))
    stored = bytearray(path.read_bytes())
    stored[stored.index(first.best_estimator_.X_.tobytes()) + 15] ^= 1
    path.write_bytes(stored)
    with pytest.warns(UserWarning, match="lost its winning"), pytest.warns(match="was damaged"):
        second = run(tmp_path, numbered(50), budget=1e6)
    assert Tally.fits == 1
    np.testing.assert_equal(second.best_estimator_.X_, first.best_estimator_.X_)


def test_a_library_on_pythonpath_counts_by_its_name_and_not_by_its_code(tmp_path):
    """Its lock has no pickle, and so no fingerprint."""
    (tmp_path / "shelf-1.dist-info").mkdir()
    (tmp_path / "shelf-1.dist-info" / "RECORD").write_text("shelf.py,,")
    source = "import threading\nLOCK = threading.Lock()\ndef judge(model, X, y):\n with LOCK: "
    script = f"""
        import sys
        sys.path.append({str(tmp_path)!r})
        from shelf import judge
        from sklearn_budget import CoarseGridSearchCV
        from tests.search.toys import Toy, numbered, rows_as_cost
        settings = {{"scoring": judge, "cost": rows_as_cost, "checkpoint": {str(tmp_path / "c")!r}}}
        search = CoarseGridSearchCV(Toy(), {{}}, budget=1e6, **settings)
        print(search.fit(*numbered(20)).best_score_)
        """
    for score in ("1", "22"):
        (tmp_path / "shelf.py").write_text(f"{source} return {score}")
        assert output(python(script)) == ["1.0"]


def test_a_scorer_may_use_objects_that_have_no_pickle_or_that_hold_themselves(tmp_path):
    lock, log, ring = threading.Lock(), logging.getLogger("mine"), types.SimpleNamespace()
    ring.next, ring.items = ring, (items := [1])
    items.append(items)

    def judge(model, X, y):
        with lock:
            log.debug(ring)
        return model.quality

    first = run(tmp_path, scoring=judge)
    assert_same(run(tmp_path, scoring=judge), first)
    assert Tally.fits == 0
    items[0] = 2
    run(tmp_path, scoring=judge)
    assert Tally.fits > 0


@pytest.mark.parametrize("view", [types.MappingProxyType, dict.values])
def test_a_view_of_a_dict_counts_by_its_contents(tmp_path, view):
    def judge(model, X, y):
        return model.quality * len(seen)

    for settings in ({"a": 1}, {"a": 2}):
        seen = view(settings)
        run(tmp_path, scoring=judge)
        assert Tally.fits > 0


def test_a_model_that_has_no_pickle_costs_a_warning_and_leaves_no_file(tmp_path):
    class Locked(Toy):
        def fit(self, X, y):
            self.lock_ = threading.Lock()
            return super().fit(X, y)

    search = CoarseGridSearchCV(Locked(), {}, budget=1e6, cost=rows_as_cost, checkpoint=tmp_path)
    with pytest.warns(UserWarning, match="only part of this search.*cannot pickle"):
        assert search.fit(*numbered(50)).best_n_samples_ == 50
    assert not list(tmp_path.glob("*/model-*"))


def test_a_finished_search_still_shows_which_candidate_timed_out(tmp_path):
    search = CoarseGridSearchCV(
        Toy(), {"trouble": [None, "sleep"]}, budget=1, n_jobs=2, checkpoint=tmp_path
    )
    for _ in range(2):
        with parallel_config("threading"), pytest.warns(FitFailedWarning, match="cut off"):
            search.fit(*numbered(50))
        assert search.cv_results_["status"].tolist() == ["scored", "timeout"]


def test_other_data_starts_another_journal_and_disturbs_none(tmp_path):
    first = run(tmp_path)
    run(tmp_path, data=(DATA[0] + 1, DATA[1]))
    assert Tally.fits > 0
    assert len(list(tmp_path.iterdir())) == 2
    assert_same(run(tmp_path), first)


def test_a_full_disk_costs_a_warning_and_not_the_search(tmp_path, monkeypatch):
    def dump(pickler, model):
        if Tally.fits > 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        super(journal.StoragePickler, pickler).dump(model)

    whole = run(None)
    with monkeypatch.context() as patch:
        patch.setattr(journal.StoragePickler, "dump", dump)
        with pytest.warns(UserWarning, match="only part of this search.*No space"):
            assert_same(run(tmp_path), whole)
    assert_same(run(tmp_path), whole)
    assert 0 < Tally.fits < len(whole.history_["cost"])


def test_an_unseeded_random_search_resumes_with_the_same_candidates(tmp_path):
    search = CoarseRandomSearchCV(
        Toy(), {"quality": uniform()}, budget=3000, cost=rows_as_cost, checkpoint=tmp_path
    )
    first = search.fit(*DATA).cv_results_["params"], search.best_rows_
    np.testing.assert_equal((search.fit(*DATA).cv_results_["params"], search.best_rows_), first)


def test_a_second_process_is_refused_and_a_killed_one_is_resumed(tmp_path):
    gate, folder = tmp_path / "gate", tmp_path / "journals"
    script = f"""
        import os, time
        from joblib import parallel_config
        from sklearn_budget import CoarseGridSearchCV
        from tests.search.toys import Toy, numbered

        def judge(model, X, y):
            while model.C == 2 and not os.path.exists({str(gate)!r}):
                time.sleep(0.01)
            return model.C

        settings = {{"scoring": judge, "checkpoint": {str(folder)!r}}}
        search = CoarseGridSearchCV(Toy(), {{"C": [1, 2]}}, **settings)
        try:
            with parallel_config("threading"):  # which is quicker to start
                search.fit(*numbered(50))
            print(search.best_params_["C"], search.best_n_samples_, len(search.history_["cost"]))
        except RuntimeError as error:
            print(error)
        """
    first = python(script)
    assert eventually(lambda: any(folder.glob("*/model-*")))
    with python(script) as second:
        assert "in use by the same search" in second.stdout.read()
    with first:
        first.kill()
    gate.touch()
    with python(script) as third:
        assert third.stdout.read().split() == ["2", "50", "11"]
    (path,) = folder.glob("*/journal")
    assert path.read_text().count('"fit"') == 11


@pytest.fixture
def no_planning(monkeypatch):
    """A finished checkpoint must open whatever today's strategy would decide."""

    class Refusing(Scripted):
        def next(self, *arguments):
            raise AssertionError("The strategy was asked.")

        ranking = next

    monkeypatch.setattr(strategies, "AutoAllocator", partial(Refusing, None))


def stored_search(folder):
    X = np.arange(120.0).reshape(40, 3) % 7
    search = CoarseGridSearchCV(Ridge(), {"alpha": [0.5, 50.0]}, random_state=0, checkpoint=folder)
    return search.fit(X, X @ [1.0, 2.0, 3.0]), X


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_journal_of_format_1_opens_whole(tmp_path, no_planning):
    """Never regenerate the fixture."""
    search, X = stored_search(shutil.copytree(FIXTURE, tmp_path / "copy"))
    (path,) = FIXTURE.glob("*/journal")
    entries = [json.loads(line[9:]) for line in path.read_text().splitlines()]
    assert search.history_["cost"].tolist() == [entry["cost"] for entry in entries[1:-1]]
    assert search.predict(X) == pytest.approx(Ridge(0.5).fit(X, X @ [1.0, 2.0, 3.0]).predict(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_winner_of_format_1_that_had_a_sample_names_the_same_rows(tmp_path, no_planning):
    """Never regenerate the fixture. Today its groups, levels and rare class give other samples."""
    folder = shutil.copytree(FIXTURE.with_name("checkpoint_v1_sample"), tmp_path / "copy")
    rows = np.arange(2000)
    X, y = np.c_[rows % 3, np.where(rows % 400 == 7, rows // 400 + 1, 0)], (rows % 100 == 0) * 1
    model, cv = CategoricalNB(min_categories=6), [(rows[:1600], rows[1600:])]
    search = CoarseGridSearchCV(
        model, {"alpha": [0.5, 5.0]}, budget=3, cv=cv, random_state=0, checkpoint=folder
    )
    with pytest.warns(PartialRefitWarning, match="162 of the 2,000"):
        search.fit(X, y, groups=rows // 4)
    assert search.best_rows_.tolist() == json.loads((folder / "best_rows.json").read_text())
    rebuilt = model.fit(X[search.best_rows_], y[search.best_rows_])
    np.testing.assert_equal(search.best_estimator_.category_count_, rebuilt.category_count_)
    assert search.best_params_ == {"alpha": 5.0}
    assert search.budget_used_ == pytest.approx(2.37363)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_journal_of_format_2_opens_whole_with_its_proposals(tmp_path, no_planning):
    """Never regenerate the fixture."""
    folder = shutil.copytree(FIXTURE.with_name("checkpoint_v2"), tmp_path / "copy")
    X = np.arange(120.0).reshape(40, 3) % 7
    y, space = X @ [1.0, 2.0, 3.0] + 4, {"alpha": uniform(1, 99), "fit_intercept": [False, True]}
    search = CoarseRandomSearchCV(
        Ridge(), space, n_iter=30, budget=2, cv=2, random_state=0, checkpoint=folder
    ).fit(X, y)
    assert search.history_["candidate"].tolist() == [10, 30, 30, 6, 10, 8, 31, 32, 31, 9, 30]
    assert (search.best_index_, search.best_params_) == (30, {"alpha": 1, "fit_intercept": True})
    assert search.predict(X) == pytest.approx(Ridge().fit(X, y).predict(X))
    results = search.cv_results_
    for params, score in zip(
        results["params"][30:], results["split0_test_score"][30:], strict=True
    ):
        assert Ridge(**params).fit(X[20:], y[20:]).score(X[:20], y[:20]) == pytest.approx(score)


def long_search(folder):
    """Its sides are long enough for format 3 to sample them in its own way."""
    rows = np.arange(700_000)
    X, y = np.c_[rows % 11, rows % 7].astype(float), rows % 11 + 2.0 * (rows % 7) + rows % 3
    settings = {"budget": 4, "random_state": 0, "checkpoint": folder}
    slow = SGDRegressor(max_iter=1000, tol=None, random_state=0)
    return CoarseGridSearchCV(slow, {"alpha": [0.001, 1.0]}, **settings).fit(X, y), X, y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_journal_of_format_3_opens_whole_and_names_the_same_rows(tmp_path, no_planning):
    """Never regenerate the fixture."""
    search, X, y = long_search(shutil.copytree(FIXTURE.with_name("checkpoint_v3"), tmp_path / "c"))
    rows = json.loads((tmp_path / "c" / "best_rows.json").read_text())
    assert (search.best_n_samples_, search.best_rows_.sum()) == (rows["count"], rows["sum"])
    assert search.best_params_ == {"alpha": 0.001}
    assert search.score(X, y) > 0.97


def test_a_journal_of_a_later_format_is_refused_and_left_alone(tmp_path):
    (path,) = shutil.copytree(FIXTURE, tmp_path / "copy").glob("*/journal")
    header = b'{"format": %d}' % (journal.FORMAT + 1)
    path.write_bytes(text := b"%08x %s\nsomething new" % (zlib.crc32(header), header))
    with pytest.raises(ValueError, match=f"has format {journal.FORMAT + 1}"):
        stored_search(tmp_path / "copy")
    assert path.read_bytes() == text


def test_a_journal_that_a_later_release_has_continued_is_refused_and_left_alone(tmp_path):
    (path,) = shutil.copytree(FIXTURE, tmp_path / "copy").glob("*/journal")
    line = b'{"format": %d}' % (journal.FORMAT + 1)
    text = path.read_bytes() + b"%08x %s\nsomething new" % (zlib.crc32(line), line)
    path.write_bytes(text)
    with pytest.raises(ValueError, match=f"has format {journal.FORMAT + 1}"):
        stored_search(tmp_path / "copy")
    assert path.read_bytes() == text


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_journal_of_format_1_is_continued_with_new_lines_and_read_back_whole(tmp_path):
    (path,) = shutil.copytree(FIXTURE, tmp_path / "copy").glob("*/journal")
    path.write_bytes(old := b"".join(path.read_bytes().splitlines(keepends=True)[:4]))
    with parallel_config("threading"):
        (first, X), (again, _) = (stored_search(tmp_path / "copy") for _ in range(2))
    assert path.read_bytes().startswith(old)
    assert len(first.history_["cost"]) > 3
    np.testing.assert_equal(again.history_, first.history_)
    np.testing.assert_equal(again.predict(X), first.predict(X))


def calling_a_helper(k):
    helpers = types.ModuleType("__main__")
    helpers.weight = lambda: k
    return lambda params, n: helpers.weight() * n


@pytest.mark.parametrize(
    "make",
    [
        lambda k: lambda params, n: k * n,
        lambda k: Ridge(alpha=k),
        lambda k: uniform(k),
        lambda k: {"a", "b", k},
        lambda k: np.full((3, 2), k, order="F")[::2],
        lambda k: sp.csc_array(np.eye(3) * k),
        lambda k: pd.DataFrame({"town": ["x", str(k)], "n": pd.Categorical([1, 2])}),
        lambda k: pd.DataFrame({str(k): [1.0]}),
        lambda k: pd.DataFrame([[k, 1]], columns=["twice", "twice"]),
        lambda k: Ridge().set_fit_request(sample_weight=f"weights{k}"),
        lambda k: get_scorer("r2").set_score_request(sample_weight=f"weights{k}"),
        calling_a_helper,
    ],
)
@config_context(enable_metadata_routing=True)
def test_the_fingerprint_follows_values_and_not_objects(make, tmp_path):
    fingerprint = partial(folder_for, tmp_path)
    assert fingerprint(make(2), None) == fingerprint(make(2), None) != fingerprint(make(3), None)
