"""An integer parameter may be a size, or may only number unrelated choices."""

import numpy as np
import pytest

from benchmarks.simulation import simulate
from sklearn_budget._search.planning.forecast import Forecast
from sklearn_budget._search.trials import SearchOutcome
from tests.search.toys import problem_of

SMOOTH = -np.square(np.linspace(-0.6, 0.4, 18))


@pytest.mark.parametrize("names", [range(18), range(100, 280, 10)])
@pytest.mark.parametrize("best", [4, 11, 16])
def test_the_best_of_numbered_learners_is_found_among_poor_neighbours(names, best):
    quality = np.random.default_rng(best).uniform(0.6, 0.8, 18)
    quality[best - 1 : best + 2] = 0.3, 0.95, 0.3

    def world(trial):
        return quality[trial.candidate] - trial.n_samples**-0.5, 0.02 + 1e-4 * trial.n_samples, 0.0

    problem = problem_of({"note": list(names)}, 6, 200_000)
    assert simulate(problem, "auto", world, cold=0.05).model.candidate == best


@pytest.mark.parametrize("values", [range(18), 2 ** np.arange(18)])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_the_scores_decide_whether_neighbouring_integers_are_alike(values, is_shuffled):
    problem = problem_of({"note": list(values)}, 10)
    history, forecast = problem.history(), Forecast(problem)
    scores = np.random.default_rng(0).permutation(SMOOTH) if is_shuffled else SMOOTH
    history += [
        problem.trial(candidate, 0, 10_000, outcome=SearchOutcome("scored", score))
        for candidate, score in enumerate(scores)
    ]
    forecast.update(history)
    assert forecast.process.are_labels.tolist() == [is_shuffled]
