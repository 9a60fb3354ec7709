import re

import numpy as np
import pandas as pd
import pytest

from benchmarks import demo


def flights(n_rows):
    rng = np.random.default_rng(0)
    names = "carrier flight tailnum origin dest hour weekday sched_dep_time sched_arr_time"
    X = pd.DataFrame({name: rng.integers(0, 6, n_rows) for name in names.split()})
    X = X.assign(date=rng.integers(1, 366, n_rows), distance=rng.integers(80, 5000, n_rows))
    return X, (X["hour"] + rng.normal(size=n_rows) > 3).to_numpy(int)


@pytest.mark.slow
@pytest.mark.parametrize("demonstrate", [demo.choose, demo.tune])
def test_the_demo_shows_a_bar_and_then_both_scores(demonstrate, capsys):
    demonstrate(*flights(3000), budget=6)
    printed, bar = capsys.readouterr()
    assert re.search(r"/6 s, \d+ fits, best score -0\.", bar)
    assert [float(auc) > 0.9 for auc in re.findall(r"AUC ([\d.]+)", printed)] == [True, True]


def test_dates_and_distances_are_written_as_in_a_spreadsheet():
    X = pd.DataFrame({"date": [304, 1], "distance": [1416, 80], "hour": [5, 23]})
    assert demo.as_text(X).to_dict("list") == {
        "date": ["31/10/2013", "01/01/2013"],
        "distance": ["1,416 mi", "80 mi"],
        "hour": ["5", "23"],
    }


def test_the_blend_gets_only_text_and_lightgbm_gets_the_same_rows_typed(monkeypatch):
    given = []

    class Recorder:
        def __init__(self, *arguments, **settings):
            pass

        def fit(self, X, y):
            given.append(X)
            return self

        def predict_proba(self, X):
            given.append(X)
            return np.full((len(X), 2), 0.5)

        def report(self):
            return ""

    monkeypatch.setattr(demo, "BudgetClassifier", Recorder)
    monkeypatch.setattr(demo, "LGBMClassifier", Recorder)
    demo.choose(*flights(100), budget=1)
    text_train, text_test, typed_train, typed_test = given
    for text, typed in [(text_train, typed_train), (text_test, typed_test)]:
        assert {type(cell) for cell in text.to_numpy().flat} == {str}
        assert text["distance"].tolist() == [f"{miles:,} mi" for miles in typed["distance"]]
