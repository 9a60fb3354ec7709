import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import synthetic
from benchmarks.method import peak_bytes
from sklearn_budget import (
    EarlyStoppedKernelBoost,
    EarlyStoppedKernelBoostClassifier,
    NewtonSketchLogistic,
    SketchedRidge,
    SketchedRidgeCV,
)
from tests.storage.models import MODELS, assert_fits_as_in_memory

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")


def mapped(folder, values):
    np.save(file := folder / f"{len([*folder.iterdir()])}.npy", values)
    return np.load(file, mmap_mode="r")


@pytest.mark.parametrize("name", MODELS)
def test_a_file_gives_the_model_of_the_array(name, tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_budget._design.tiled._CACHED_BYTES", 5000)
    assert_fits_as_in_memory(name, lambda values: mapped(tmp_path, values), np.asarray)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    X, y = synthetic.classification(100_000, 500, 0.9)
    return mapped(tmp_path_factory.mktemp("large"), X), y


@pytest.mark.parametrize(
    "model",
    [
        SketchedRidge(solver="pcg"),
        SketchedRidgeCV(),
        NewtonSketchLogistic(),
        EarlyStoppedKernelBoost(gamma="scale", n_components=30),
        EarlyStoppedKernelBoostClassifier(
            gamma="scale", n_components=30, max_iter=2, stopping=None
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_allocations_stay_under_15_percent_of_the_file(large, model):
    X, y = large
    model.fit(X[:2100], y[:2100])  # so that compiling is not counted
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < 0.15 * X.nbytes


def test_a_file_of_bytes_is_not_converted_as_a_whole(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (50_000, 200), dtype=np.uint8)
    X, y, model = mapped(tmp_path, pixels), pixels[:, 0] - 2.0 * pixels[:, 1], SketchedRidge()
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < 0.15 * 8 * X.size
    assert_allclose(model.predict(X), y, atol=1e-3)


def test_a_kernel_function_is_not_handed_bytes_that_would_wrap_around(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (50, 3), dtype=np.uint8)
    model, y = EarlyStoppedKernelBoost(lambda A, B: A @ B.T), pixels @ [1.0, 2, 3]
    expected = model.fit(pixels, y).predict(pixels)
    assert_allclose(model.fit(mapped(tmp_path, pixels), y).predict(pixels), expected)
