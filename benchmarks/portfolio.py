"""The order of a blend's first candidates, by replay: `python -m benchmarks.portfolio`.

Each family's portfolio, and random draws from its space, are fitted once to two thirds of each
table, and their predictions for the other third are kept. A replay then needs no fit: it chooses a
blend's weights on one half of those rows and judges it on the other, both ways round.

Candidates are ordered greedily, by the mean gain for the mean time. Each table is judged with the
order that the other tables give.
"""

import argparse
import math
import pickle
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterSampler

from sklearn_budget._blend.data import read_training
from sklearn_budget._blend.families import FAMILIES
from sklearn_budget._blend.goal import Goal
from sklearn_budget._blend.job import FoldJob, FoldTask
from sklearn_budget._blend.objectives import BlendObjective, SquaredErrorObjective
from sklearn_budget._common.greedy import greedy_counts
from sklearn_budget._engine.budget import Clock

from . import tabarena, tables

DRAWS = {"boosting": 3, "kernel": 0, "linear": 0, "forest": 0, "constructed": 8, "network": 10}
# Three others are in TabArena too, and on flights and letter one family takes all the time.
FRAMES = [
    "ames",
    "hotel_rates",
    "credit_data",
    "hpc_data",
    "lending_club",
    "loans",
    "CPS1988",
    "Caravan",
]
_SECONDS, _KERNEL_SECONDS = 1.0, 1.6  # that a fit has in a blend of 20 s
_JUDGED_ROWS, _STEPS = 6000, 10
_MOST_GAIN = 0.05  # that one table counts for in one step


def candidates() -> Iterator[tuple[str, dict[str, Any]]]:
    for name, n_draws in DRAWS.items():
        family = FAMILIES[name](SquaredErrorObjective())
        drawn = ParameterSampler(dict(family.space), n_draws, random_state=0) if n_draws else []
        listed = family.portfolio[: 1 if name == "kernel" else None]
        yield from ((name, settings) for settings in [*listed, *drawn])


def label(family: str, settings: dict[str, Any]) -> str:
    return f"{family}({', '.join(f'{key}={value!r}' for key, value in sorted(settings.items()))})"


@dataclass
class Recording:
    """For each candidate: the objective's terms of the held-out rows, and the fit's seconds."""

    objective: BlendObjective
    y: np.ndarray
    terms: dict[str, np.ndarray]
    seconds: dict[str, float]

    def error(self, names: frozenset[str]) -> float:
        terms, errors = np.array([self.terms[name] for name in names]), []
        for first in range(2):
            chosen, judged = slice(first, None, 2), slice(1 - first, None, 2)
            error = partial(self.objective.error, y=self.y[chosen], weights=None)
            own = np.ascontiguousarray(terms[:, chosen])
            counts, _ = greedy_counts(own, error, int(error(own).argmin()), _STEPS)
            errors.append(
                self.objective.error(counts @ terms[:, judged] / counts.sum(), self.y[judged], None)
            )
        return math.log(np.mean(errors))


def record(task: tabarena.Task, file: Path) -> None:
    """Only the candidates that the file lacks are fitted."""
    data = read_training(task.blend(1), task.X, task.y, None, None, Clock(math.inf))
    train, test, *_ = task.split(0, np.arange(len(task.y)))
    test, goal = test[:_JUDGED_ROWS], Goal(objective := data.objective)
    found = pickle.loads(file.read_bytes()) if file.exists() else [objective, data.y[test], {}, {}]
    families = {name: FAMILIES[name](objective) for name in DRAWS}
    job = FoldJob(
        *(data.matrix, data.y),
        weights=None,
        groups=None,
        runs_forward=False,
        seed=0,
        layout=data.layout,
        goal=goal,
        families=families,
        most_numbers=data.matrix.shape[1],
    )
    for family, settings in candidates():
        if (name := label(family, settings)) not in found[2]:
            outcome = job.run(
                FoldTask(
                    params={"family": family} | {f"{family}__{k}": v for k, v in settings.items()},
                    train=train,
                    test=test,
                    split=0,
                    home=None,
                    rounds=0,
                    seconds=_KERNEL_SECONDS if family == "kernel" else _SECONDS,
                    times_prediction=False,
                )
            ).outcome
            found[2][name] = objective.row_terms(outcome.predictions, data.y[test])
            found[3][name] = outcome.fit_time
    file.write_bytes(pickle.dumps(found))


def replay(recordings: dict[str, Recording], n_chosen: int) -> None:
    names = list(next(iter(recordings.values())).terms)
    error = cache(lambda table, chosen: recordings[table].error(chosen))

    def order(tables: list[str]) -> list[str]:
        chosen = names[:1]  # the quick model that opens every search

        def worth(name: str) -> float:
            before, after = frozenset(chosen), frozenset([*chosen, name])
            gains = [
                min(error(table, before) - error(table, after), _MOST_GAIN) for table in tables
            ]
            return np.mean(gains) / np.mean([recordings[table].seconds[name] for table in tables])

        while len(chosen) < n_chosen:
            chosen.append(max((name for name in names if name not in chosen), key=worth))
        return chosen

    def ratios(table: str, chosen: list[str]) -> list[float]:
        errors = [error(table, frozenset(chosen[: k + 1])) for k in range(n_chosen)]
        return [each - errors[0] for each in errors]

    best = order(list(recordings))
    apart = {
        table: order([other for other in recordings if other != table]) for table in recordings
    }
    columns = {
        "seconds": [np.mean([own.seconds[name] for own in recordings.values()]) for name in best],
        "error": np.exp(np.mean([ratios(table, best) for table in recordings], axis=0)),
        "left out": np.exp(np.mean([ratios(table, apart[table]) for table in recordings], axis=0)),
    }
    print(pd.DataFrame(columns, best).to_string(float_format="%.4f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="a folder, which is made if it is missing")
    parser.add_argument("--folder", type=Path, help="of TabArena's tables")
    parser.add_argument("--tables", nargs="*", default=[*tabarena.NAMES, *FRAMES])
    parser.add_argument("--chosen", type=int, default=12, help="0 only records")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.recordings.mkdir(exist_ok=True)
    files = {name: options.recordings / f"{name}.pkl" for name in options.tables}
    for name, file in files.items():
        if name in FRAMES:
            X, y = (table := tables.TABLES[name]).load()
            record(tabarena.Task(X, y, len(set(y)) * table.classes), file)
        else:
            record(tabarena.load(name, options.folder), file)
    if options.chosen:
        found = {name: Recording(*pickle.loads(file.read_bytes())) for name, file in files.items()}
        replay(found, options.chosen)


if __name__ == "__main__":
    main()
