"""The fitted attributes of a blend, from its trials and its models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.budget import Budget
from .._table.timeline import N_FORECASTS
from . import report
from .blending import Blend, Shares
from .checks import constant_share
from .distinct import DistinctRows
from .fitted.later import LaterBlend
from .latest import LatestRows
from .objective import BlendObjective
from .planner import BlendPlanner
from .seen import SeenRows
from .streaming.rest import Rest
from .trials import BlendHistory

_LATER_MODELS = 2  # of each member, since a later row is predicted at up to three dates


@dataclass(frozen=True)
class Judges:
    """What judges a blend beside its folds: the latest rows, the copies of rows, and a constant."""

    distinct: DistinctRows
    objective: BlendObjective
    latest: LatestRows | None
    seen: SeenRows | None
    tries_constant: bool

    @property
    def constant(self) -> Any:
        return self.objective.best_constant(self.distinct.data.y, self.distinct.data.weights)

    def in_given_units(self, loss: Any) -> Any:
        with np.errstate(over="ignore"):
            return loss * self.distinct.y_unit * self.distinct.y_unit


def fitted_attributes(
    blend: Blend,
    planner: BlendPlanner,
    history: BlendHistory,
    judges: Judges,
    budget: Budget,
    most_numbers: int,
    rest: Rest | None,
) -> dict[str, Any]:
    blender, trials, n_splits = planner.blender, planner.models.trials(), blend.n_splits_compared
    data, notes = judges.distinct.data, []

    def has_time() -> bool:
        return budget.left + 0.6 * budget.overtime > 2 * blender.scoring_seconds

    def shown(score: Any) -> Any:
        return judges.in_given_units(score) if blender.scorer is None else score

    # Members that have been fitted again on all rows are not exchanged for others.
    shares = blend.weights if planner.models.refits else blender.refined(trials, blend, has_time)
    shares, kept = planner.trimmed(shares, n_splits)
    rows, predicted = blender.held_out(trials, shares, n_splits)
    score, constant = blender.score(trials, shares, n_splits), None
    if judges.tries_constant:
        share = constant_share(rows, predicted, judges.constant, data, judges.objective)
        safer = (1 - share) * predicted + share * judges.constant
        if share and has_time() and not (safer_score := blender.score_of(rows, safer)) < score:
            score, predicted, constant = safer_score, safer, (judges.constant, share)
            notes.append(
                f"It did not clearly beat a constant there, so {share:.0%} of each prediction is "
                "that constant."
            )
    remembered = None if judges.seen is None else judges.seen.remembered(rows, predicted)
    if remembered is not None:
        loss, without = map(judges.in_given_units, (remembered.loss, remembered.loss_without))
        notes.append(
            f"Those rows were new to it. On {remembered.n_rows:,} that have copies, knowing the "
            f"copies cuts the mean loss from {without:.5g} to {loss:.5g}."
        )
    later = _later_blend(
        shares,
        planner,
        history,
        judges,
        notes,
        lambda *given: shown(blender.score_of(*given)) if has_time() else np.nan,
    )

    shape = rest.n_rows if rest else len(data.y), data.matrix.shape[1]
    board = report.leaderboard(planner, history, shares, n_splits, has_time)
    columns = report.history_columns(history)
    board["score"], columns["loss"] = shown(board["score"]), judges.in_given_units(columns["loss"])
    members = board["candidate"][: len(shares)].tolist()
    return ({} if data.classes is None else {"classes_": data.classes}) | {
        "leaderboard_": board,
        "weights_": board["weight"][: len(shares)],
        "best_score_": shown(score),
        "history_": columns,
        "_stored_models": [[model.read() for model in kept[c]] for c in members],
        "_loaded": {},
        "_powers": [blender.power(trials[c], n_splits) for c in members],
        "_class_shares": blender.class_shares,
        "_constant": constant,
        "_y_unit": judges.distinct.y_unit,
        "_later": later,
        "_memory": remembered and remembered.memory,
        "_other_scores": notes,
        "_outlook": report.outlook(
            planner,
            history,
            blend,
            shape,
            most_numbers,
            is_unfinished=bool(rest and not rest.has_ended),
        ),
        "_pass_seconds": rest.seconds if rest else 0.0,
        "_n_judged": len(rows),
        "_budget_given": planner.sizing.budget,
        "_target": data.target,
    }


def _later_blend(
    shares: Shares,
    planner: BlendPlanner,
    history: BlendHistory,
    judges: Judges,
    notes: list[str],
    score: Callable[..., float],
) -> LaterBlend | None:
    """It adds its score to the `notes`."""
    if (latest := judges.latest) is None:
        return None
    # If members are fitted again, other candidates may never have seen the last dates.
    held = shares if planner.models.refits else planner.models.trials()
    scored = [
        t for t in history.on_latest_rows if t.outcome.status == "scored" and t.candidate in held
    ]
    if (chosen := latest.choose(scored, shares)) is None:
        notes.append(
            "There was no time to judge it on the latest rows, so later rows get the same weights."
        )
        return None
    notes.append(
        f"Rows dated after the training range have weights of their own, which score "
        f"{score(latest.test, chosen.predicted):.5g} on {len(latest.test):,} of the latest rows."
    )
    return {
        "timeline": latest.whole,
        "models": [
            [m.read() for m in planner.models.of(c)[:_LATER_MODELS]] for c in chosen.weights
        ],
        "weights": np.reshape(list(chosen.weights.values()), (-1, N_FORECASTS)),
        "constant": judges.constant,
    }
