"""Bringing a stored boosting estimator up to date."""

from typing import Any

from scipy import sparse

from .importance import PROBE_ROWS
from .kernels import Kernel
from .transform import NARROW, Encoding, Transform


def from_state_1(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes that state 2 adds or changes. The model predicts exactly as it did.

    In state 1, a kernel held its own centres, scales and bends, which were its whole transform.
    """
    old, landmarks = dict(state["_kernel"]), state["landmarks_"]
    centres, scales, bends = (old.pop(name) for name in ("centres", "scales", "bends"))
    kernel = Kernel(**old)
    if not kernel.is_given:
        narrow = len(centres) <= NARROW or kernel.form.startswith("sobolev")
        encoding = Encoding(
            centres, scales, centres, narrow or not sparse.issparse(landmarks), bends
        )
        kernel = Kernel(**old, transform=Transform(encoding))
    return {
        "_kernel": kernel.state(),
        "_landmark_folds": None,
        "_levels": {},
        "_probes": None if kernel.form == "precomputed" else landmarks[:PROBE_ROWS],
        "_calibrations": None,
        "kernel_": kernel.form,
        "nu_": kernel.nu,
    }
