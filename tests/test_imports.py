import subprocess
import sys


def test_importing_and_a_small_fit_load_nothing_heavy_or_optional():
    code = (
        "import sys, sklearn_budget.plot\n"
        "sklearn_budget.SketchedRidge().fit([[0], [1]], [0, 1])\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "sklearn_budget" in loaded
    assert not loaded & {"array_api_compat", "dask", "matplotlib", "numba", "torch", "tqdm"}
