import re
import runpy
from pathlib import Path

import pytest

from sklearn_budget._engine.complexity import KNOWN

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/searching.md"])
def test_the_example_runs_as_written(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    exec("".join(blocks[: 2 if page == "README.md" else 1]), names := {})
    assert names["search"].best_score_ > 0.9
    assert page != "README.md" or names["model"].best_score_ > -0.15


@pytest.mark.parametrize(
    "page", ["blend", "serving", "linear", "kernel", "large-data", "many-rows"]
)
def test_the_examples_in_a_guide_run_as_written_and_fit_well(page):
    """Fragments, and blocks that need a cluster or a GPU, are marked `py`, and left out."""
    text = (ROOT / f"docs/{page}.md").read_text("utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names := {})
        assert (names.get("score") or names["model"].score(names["X"], names["y"])) > 0.4


def test_the_examples_of_metrics_give_what_they_say():
    text, names = (ROOT / "docs/metrics.md").read_text("utf-8"), {}
    fraud, costs = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(fraud, names)
    assert 0.06 < names["model"].threshold_ < 0.3
    exec(costs, names)
    is_under = names["cost"][3000:] <= names["model"].predict(names["X"][3000:])
    assert is_under.mean() == pytest.approx(0.9, abs=0.04)


def test_the_pictures_fill_four_panels():
    assert all(
        ax.has_data() for ax in runpy.run_path(ROOT / "docs/examples/pictures.py")["axes"].flat
    )


def test_the_table_of_nested_parameters_is_the_one_in_use():
    rows = dict(
        re.findall(
            r"\| (richer|simpler) \| (.*) \|", (ROOT / "docs/strategies.md").read_text("utf-8")
        )
    )
    listed = dict.fromkeys(re.findall(r"`(\w+)`", rows["simpler"]), -1)
    assert listed | dict.fromkeys(re.findall(r"`(\w+)`", rows["richer"]), 1) == KNOWN


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")
def test_each_hierarchy_gets_a_class_that_holds_the_truth_and_is_not_far_larger():
    chosen = runpy.run_path(ROOT / "docs/examples/hierarchies.py")["chosen"]
    assert chosen["n-gram order"] == (1, 2)
    assert 3 <= chosen["polynomial degree"] <= 8
    assert 5 <= chosen["Fourier degree"]["degree"] <= 20
    assert 6 <= chosen["number of features"] <= 24
    assert 3 <= chosen["mixture components"] <= 6


def test_the_norm_penalty_picks_the_radius_of_the_truth():
    search = runpy.run_path(ROOT / "docs/examples/radius.py")["search"]
    assert search.best_params_ == {"constraint__radius": 4}


def test_the_chosen_stop_beats_an_earlier_and_a_later_one():
    errors = runpy.run_path(ROOT / "docs/examples/stopping.py")["errors"]
    assert 2 * errors.pop("chosen") < min(errors.values())


def test_the_claims_example_finds_the_truth_and_its_page_shows_its_table():
    found = runpy.run_path(ROOT / "docs/examples/claims.py")
    assert found["expected"].sum() == pytest.approx(found["claims"][30_000:].sum(), rel=0.05)
    table = found["table"]
    for name, truth in {"area_country": -0.4, "car_sports": 0.6, "car_van": 0}.items():
        (row,) = (table["name"] == name).nonzero()[0]
        assert abs(table["estimate"][row] - truth) < 3 * table["std_error"][row]
        assert f"{table['estimate'][row]:.4g}" in (ROOT / "docs/claims.md").read_text("utf-8")
