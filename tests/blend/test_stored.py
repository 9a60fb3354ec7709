"""A stored blend and its checkpoint load, and predict as they did. Never regenerate them."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.base import clone

FIXTURES = Path(__file__).parents[1] / "fixtures"
FRAME = pd.DataFrame({"x": np.arange(40) / 8, "kind": list("abcd") * 10})
Y = (FRAME["x"] - 2) ** 2 + np.arange(40) % 4 + np.arange(40) * 7 % 5 / 5
EXPECTED = [3.44864669, 4.8372256, 5.53869583]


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
