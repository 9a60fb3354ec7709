"""A stored blend and its checkpoint load, and predict as they did. Never regenerate them."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier

from sklearn_budget import BudgetClassifier
from sklearn_budget._blend.fitted.model import FoldModel

FIXTURES = Path(__file__).parents[1] / "fixtures"
FRAME = pd.DataFrame({"x": np.arange(40) / 8, "kind": list("abcd") * 10})
Y = (FRAME["x"] - 2) ** 2 + np.arange(40) % 4 + np.arange(40) * 7 % 5 / 5
EXPECTED = [3.44864669, 4.8372256, 5.53869583]
LABELS = np.where(Y > 3, "high", "low")
SCALED = [0.40498449, 0.50748120, 0.66474500]  # the chance of "high"


def stored():
    return pickle.loads((FIXTURES / "budget_regressor_v2.pkl").read_bytes())


def test_a_stored_blend_predicts_and_reports():
    assert_allclose(stored().predict(FRAME[:3]), EXPECTED, atol=1e-6)
    assert "kernel(effort=1)" in stored().report()


def test_its_checkpoint_is_read_back_without_fitting(tmp_path):
    shutil.copytree(FIXTURES / "checkpoint_v3_blend", tmp_path / "copy")
    with parallel_config(backend="threading"):
        model = clone(stored()).set_params(checkpoint=tmp_path / "copy").fit(FRAME, Y)
    assert_allclose(model.history_["start"], stored().history_["start"])
    assert_allclose(model.predict(FRAME[:3]), EXPECTED, atol=1e-6)


def test_a_stored_forest_predicts_with_its_temperature_scaling():
    model = pickle.loads((FIXTURES / "budget_classifier_v3.pkl").read_bytes())
    assert_allclose(model.predict_proba(FRAME[:3])[:, 0], SCALED, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "models", "expected"),
    [
        ("checkpoint_v3_forest", ["forest"], [0.40151292, 0.48866568, 0.61503801]),
        ("checkpoint_v4_blend", ["forest", "linear"], SCALED),
    ],
)
def test_a_checkpoint_with_forests_gives_the_blend_that_it_gave(tmp_path, name, models, expected):
    shutil.copytree(FIXTURES / name, tmp_path / "copy")
    before = next(tmp_path.rglob("journal")).read_bytes()
    model = BudgetClassifier(models=models, cv=2, random_state=0, checkpoint=tmp_path / "copy")
    with parallel_config(backend="threading"):
        model.fit(FRAME, LABELS)
    assert [path.read_bytes() for path in tmp_path.rglob("journal")] == [before]
    assert_allclose(model.predict_proba(FRAME[:3])[:, 0], expected, atol=1e-6)
    assert "min_samples_split=24" in model.report()


def test_an_old_journal_is_continued_with_new_lines_and_read_back_whole(tmp_path):
    folder = shutil.copytree(FIXTURES / "checkpoint_v3_blend", tmp_path / "copy")
    path = next(folder.rglob("journal"))
    old = path.read_bytes().splitlines(keepends=True)[:4]  # as if it had died after three fits
    path.write_bytes(b"".join(old))
    model = clone(stored()).set_params(checkpoint=folder)
    with parallel_config(backend="threading"):
        first, again = clone(model).fit(FRAME, Y), model.fit(FRAME, Y)
    lines = path.read_bytes().splitlines(keepends=True)
    assert lines[:4] == old
    assert {json.loads(line[9:])["format"] for line in lines[4:]} == {5}
    assert_allclose(first.history_["start"][:3], stored().history_["start"][:3])
    assert len(first.history_["start"]) > 3
    assert_allclose(again.history_["start"], first.history_["start"])
    assert_allclose(again.predict(FRAME), first.predict(FRAME))


def test_an_old_fold_model_of_a_classifier_without_probabilities_is_read_by_its_margins():
    rows = FRAME[["x"]].to_numpy()
    classifier = RidgeClassifier().fit(rows, Y > 3)
    old = {"table": {}, "view": "codes", "view_state": {}, "estimator": classifier}
    old |= {"n_classes": 3, "present": np.array([0, 2]), "centre": 0.0, "scale": 1.0}
    chance = 1 / (1 + np.exp(-2 * classifier.decision_function(rows)))
    expected = np.column_stack([1 - chance, 0 * chance, chance])
    assert_allclose(FoldModel.loads(pickle.dumps(old)).predict_view(rows), expected)


def test_a_stored_one_pass_model_finds_its_levels_bins_and_words():
    model = pickle.loads((FIXTURES / "budget_classifier_one_pass_v4.pkl").read_bytes())
    notes = ["lot 3 of 9", "lot 4 of 1", "lot 5 of 2", None]
    rows = pd.DataFrame({"kind": ["k0", "k1", "k2", "new"], "x": [1.0, 6, 2, 7], "note": notes})
    assert_allclose(
        model.predict_proba(rows)[:, 1], [0.090527, 0.995145, 0.942847, 0.998514], atol=1e-5
    )


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ("constructed", [3.64261, 9.451045, 4.795976]),
        ("network", [1.775227, 7.718087, 3.968512]),
        ("n-grams", [1.68699, 8.265358, 3.428747]),
    ],
)
def test_stored_crosses_networks_and_ngrams_predict_as_they_did(family, expected):
    model = pickle.loads((FIXTURES / "blends_by_family_v5.pkl").read_bytes())[family]
    rows = {
        "area": [50, 120, np.nan],
        "town": ["Ely", "Rye", "new"],
        "sold": ["2020-03-01", "2021-05-06", "2022-01-02"],
        "note": ["red barn view", "quiet flat", None],
        "noise": [0.5, -1, 0],
        "shop": ["s1", "s2", "s3"],
        "item": ["i4", "i5", "new"],
    }
    assert_allclose(model.predict(pd.DataFrame(rows).assign(same=1)), expected, atol=1e-4)
