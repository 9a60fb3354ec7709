"""Models of frames that state 3 stored predict as they did. Never regenerate the fixtures."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.base import clone

from tests.stored_frames import in_polars, sales

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "frame_predictions_v3.json").read_text())
FRAME, Y = sales()
NEW, _ = sales(60, start=160)


# The stored linear models hold scipy's splines, which an earlier scipy cannot use.
pytest.importorskip("scipy", minversion="1.17")


def stored(name):
    return pickle.loads((FIXTURES / f"{name}.pkl").read_bytes())


def predicted(name, model):
    if name == "budget_classifier_frame_v3":
        return model.predict_proba(in_polars(NEW))[:, 1]
    if name == "kernel_boost_classifier_frame_v3":
        return model.predict_proba(NEW[model.feature_names_in_])[:, 1]
    return model.predict(NEW)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_of_a_frame_predicts_as_it_did_also_once_stored_again(name):
    for model in stored(name), pickle.loads(pickle.dumps(stored(name))):
        assert_allclose(predicted(name, model), EXPECTED[name], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "folder", "data"),
    [
        ("budget_regressor_frame_v3", "checkpoint_v4_frame", (FRAME, Y)),
        ("budget_classifier_frame_v3", "checkpoint_v4_polars", (in_polars(FRAME), Y > 22)),
    ],
)
def test_the_checkpoint_of_a_frame_is_read_back_without_fitting(tmp_path, name, folder, data):
    shutil.copytree(FIXTURES / folder, tmp_path / "copy")
    before = next(tmp_path.rglob("journal")).read_bytes()
    with parallel_config(backend="threading"):
        model = clone(stored(name)).set_params(checkpoint=tmp_path / "copy").fit(*data)
    assert [path.read_bytes() for path in tmp_path.rglob("journal")] == [before]
    assert_allclose(predicted(name, model), EXPECTED[name], atol=1e-6)
