import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.demo import choose, tune

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("demonstrate", [choose, tune])
def test_the_demo_shows_a_bar_and_then_both_scores(demonstrate, capsys):
    rng = np.random.default_rng(0)
    names = "carrier flight tailnum origin dest date hour weekday sched_dep_time sched_arr_time"
    X = pd.DataFrame({name: rng.integers(0, 6, 3000) for name in [*names.split(), "distance"]})
    demonstrate(X, (X["hour"] + rng.normal(size=3000) > 3).to_numpy(int), budget=6)
    printed, bar = capsys.readouterr()
    assert re.search(r"/6 s, \d+ fits, best score -0\.", bar)
    assert [float(auc) > 0.9 for auc in re.findall(r"AUC ([\d.]+)", printed)] == [True, True]
