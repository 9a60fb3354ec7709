"""Torch's tensors, on the device that SKLEARN_BUDGET_DEVICE names: by default, the processor."""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context

from sklearn_budget import EarlyStoppedKernelBoost, NewtonSketchLogistic, SketchedRidge
from sklearn_budget._kernel.kernels import FORMS
from tests.storage.models import MODELS, X, Y, assert_fits_as_in_memory

torch = pytest.importorskip("torch")

DEVICE = os.environ.get("SKLEARN_BUDGET_DEVICE", "cpu")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    """There, numpy cannot read a tensor. So here too, any mixing of the two is an error."""

    def refuse(*arguments, **settings):
        raise TypeError("A tensor was handed to numpy.")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with config_context(array_api_dispatch=True):
        yield


def moved(values):
    return torch.asarray(values, device=DEVICE)


def fetch(tensor):
    assert tensor.device.type == DEVICE
    return tensor.cpu().numpy()


@pytest.mark.parametrize("name", MODELS)
def test_a_tensor_gives_the_model_of_the_array(name):
    assert_fits_as_in_memory(name, moved, fetch)


@pytest.mark.parametrize("kernel", FORMS)
def test_every_named_kernel_runs_on_the_device(kernel):
    rows = np.vstack([X[1:], X[:1] + 1000])
    model = EarlyStoppedKernelBoost(kernel, gamma=0.1, degree=2, n_components=30, random_state=0)
    expected = model.fit(rows, Y).predict(X)
    assert_allclose(fetch(model.fit(moved(rows), moved(Y)).predict(moved(X))), expected, atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [SketchedRidge(), NewtonSketchLogistic(), EarlyStoppedKernelBoost(gamma=0.01, n_components=20)],
    ids=lambda model: type(model).__name__,
)
def test_most_of_x_never_reaches_the_host(model, monkeypatch):
    torch.manual_seed(0)
    rows, sizes, convert = torch.randn(50_000, 200, device=DEVICE), [], np.from_dlpack
    monkeypatch.setattr(np, "from_dlpack", lambda t: sizes.append(t.numel()) or convert(t))
    model.fit(rows, (rows[:, 0] + torch.randn(len(rows), device=DEVICE) > 0).double())
    assert 0 < sum(sizes) < rows.numel() / 4


def test_single_precision_far_from_zero_with_gradients_and_text_labels():
    rows = moved(X + 1e4).float().requires_grad_()
    labels = np.where(Y > 4.5, "high", "low")
    model = pickle.loads(pickle.dumps(NewtonSketchLogistic().fit(rows, labels)))
    assert isinstance(model.coef_, np.ndarray)
    assert model.score(rows, labels) == np.mean(model.predict(rows) == labels) > 0.85


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="NaN"):
        SketchedRidge().fit(moved(np.where(X > 7, np.nan, X)), moved(Y))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        SketchedRidge().fit(moved(X), moved(Y[1:]))
    with pytest.raises(ValueError, match="On a device, kernel must be a name"):
        EarlyStoppedKernelBoost("matern", nu=0.7).fit(moved(X), moved(Y))


def test_bfloat16_gives_the_model_of_its_values():
    rows = moved(X).bfloat16()
    expected = SketchedRidge().fit(fetch(rows.double()), Y).coef_
    assert_allclose(SketchedRidge().fit(rows, moved(Y)).coef_, expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float32, torch.bfloat16])
def test_labels_and_offsets_may_be_tensors_beside_a_tensor(dtype):
    expected = NewtonSketchLogistic().fit(X, Y > 5, offset=X[:, 1]).predict_proba(X, X[:, 1])
    model = NewtonSketchLogistic().fit(moved(X), moved(Y > 5).to(dtype), offset=moved(X[:, 1]))
    assert_allclose(fetch(model.predict_proba(moved(X), moved(X[:, 1]))), expected, atol=1e-6)
