"""The result of a search: its ranking, and the winner's model."""

from dataclasses import dataclass

from .._engine.budget import Budget
from .._engine.models import Held
from .models import Models
from .planning.planner import Planner
from .trials import SearchHistory, SearchTrial


@dataclass(frozen=True)
class SearchResult:
    history: SearchHistory
    ranking: list[int]  # the candidates that have a score, the winner first
    model: Held[SearchTrial] | None  # the winner's


def result_so_far(
    planner: Planner, history: SearchHistory, models: Models, budget: Budget
) -> SearchResult:
    """The winner is the best candidate whose model is at hand, and can be loaded in time."""
    ranking, held = planner.ranking(history), models.held
    if not planner.problem.refit or not held:
        return SearchResult(history, ranking, None)
    spare = budget.seconds_left + budget.overtime
    order = [candidate for candidate in [*ranking, *held] if candidate in held]
    winner = min(order, key=lambda candidate: max(held[candidate].load_time, spare))
    return SearchResult(history, list(dict.fromkeys([winner, *ranking])), held[winner])
