"""A model that is slow to load, or to delete from a checkpoint, does not make a search late."""

import pickle
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.running.shared import SharedData
from sklearn_budget._engine.timeouts import in_time_to_undo
from tests.search.toys import Toy, numbered

pytestmark = pytest.mark.filterwarnings("ignore")


class SlowPart:
    """Quick to write and slow to read, as a tree is on a machine that is short of memory."""

    def __init__(self):
        self.padding = bytes(100_000)

    def __setstate__(self, state):
        time.sleep(0.05)


class Forest(Toy):
    """On all rows it has parts that take ten seconds to load."""

    def fit(self, X, y):
        self.parts_ = [SlowPart() for _ in range(200 * (len(y) == 100))]
        self.values_ = np.ones(10**7 * (len(y) == 100))
        return super().fit(X, y)


@pytest.mark.parametrize("large", [np.ones(10**5), [bytes([k]) * 10**5 for k in range(3)]])
def test_loading_stops_when_told_to_and_is_otherwise_whole(large):
    packed, answers = SharedData.pack(large, reply=True), iter([False])
    with pytest.raises(TimeoutError):
        packed.unpack(must_stop=lambda: next(answers, True))
    assert pickle.dumps(packed.unpack()) == pickle.dumps(large)


@pytest.mark.parametrize(
    ("at_first", "now", "stops"), [(1, 0.5, False), (9, 0.5, True), (np.inf, np.inf, False)]
)
def test_a_longer_copy_stops_farther_from_its_deadline(at_first, now, stops):
    assert in_time_to_undo(iter([at_first, now]).__next__)() == stops


@pytest.mark.processes
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_final_model_that_cannot_be_loaded_in_time_gives_way_to_the_scored_one(
    tmp_path, is_stored
):
    CoarseGridSearchCV(Forest(), {}, cv=2).fit(*numbered(20))  # which starts the worker
    search = CoarseGridSearchCV(Forest(), {}, cv=2, budget=2, random_state=0)
    search.set_params(checkpoint=tmp_path if is_stored else None)
    began = time.perf_counter()
    search.fit(*numbered(100))
    assert time.perf_counter() - began <= 1.05 * 2 + 0.5
    assert search.best_n_samples_ < 100
    assert "timeout" in search.history_["status"]


@pytest.mark.processes
def test_deleting_a_stored_model_is_not_waited_for_past_the_deadline(tmp_path, monkeypatch):
    CoarseGridSearchCV(Toy(), {}).fit(*numbered(20))
    returned, waits = threading.Event(), []
    monkeypatch.setattr(Path, "unlink", lambda *_, **__: waits.append(returned.wait(5)))
    search = CoarseGridSearchCV(Toy(), {}, cv=2, budget=1, checkpoint=tmp_path, random_state=0)
    began = time.perf_counter()
    search.fit(*numbered(100))
    seconds = time.perf_counter() - began
    returned.set()
    assert seconds <= 1.05 * 1 + 0.5
    assert search.best_n_samples_ == 100
    assert search.budget_used_ >= 1  # so a deletion did hang
