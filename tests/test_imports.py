import subprocess
import sys
from pathlib import Path

import sklearn_budget

HEAVY = {"array_api_compat", "dask", "lightgbm", "matplotlib", "numba", "torch", "tqdm"}


def test_importing_and_a_small_fit_load_nothing_heavy_or_optional():
    code = (
        "import sys, sklearn_budget\n"
        "sklearn_budget.SketchedRidge().fit([[0], [1]], [0, 1])\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "sklearn_budget" in loaded
    assert not loaded & HEAVY


def test_every_public_module_is_reachable_after_a_bare_import_and_loads_nothing_heavy():
    files = Path(sklearn_budget.__file__).parent.glob("[!_]*.py")
    public = sorted(file.stem for file in files)
    assert {"inference", "plot"} < set(public)
    code = (
        "import sys, sklearn_budget\n"
        f"print(*[getattr(sklearn_budget, name).__name__ for name in {public}])\n"
        "print(*sys.modules)"
    )
    reached, loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert reached.split() == [f"sklearn_budget.{name}" for name in public]
    assert not set(loaded.split()) & HEAVY
