import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from sklearn_budget import _design


@pytest.fixture(autouse=True)
def unexpected_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def passes(monkeypatch):
    """A list that grows by one with each fused pass over X."""
    calls, sweep = [], _design.TiledDesign.sweep

    def counted(self, *arguments):
        calls.append(self.compiled)
        return sweep(self, *arguments)

    monkeypatch.setattr(_design.TiledDesign, "sweep", counted)
    return calls
