"""The leaderboard and the history of a finished search, and both in words."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from .._design import Array
from .._engine.trials import FINAL
from .._table.schema import MatrixLayout
from .blending import Blend, Shares, by_candidate
from .candidates import own_settings
from .construction.names import leading_features
from .goal import Goal
from .planner import BlendPlanner
from .trials import LATEST, BlendHistory

Columns = dict[str, Any]

_SHOWN, _MOST_NAMED = 10, 100  # candidates, and columns of one type
_WHY_IGNORED: dict[str | None, str] = {
    "declared": "ignored, as column_types says",
    "empty": "ignored, since it is empty",
    "constant": "ignored, since it has one value",
    "id": "ignored, since nearly every row has its own value",
}
_NOTABLE = 0.005  # of the error


def leaderboard(
    planner: BlendPlanner,
    history: BlendHistory,
    shares: Shares,
    n_splits: int,
    has_time: Callable[[], bool],
) -> Columns:
    """A row for each candidate: the members by weight, and then the others by score.

    A score is on the same first splits for all. It is NaN if some lack, or time ran out.
    """
    scored, blender = by_candidate(history), planner.blender
    params = {trial.candidate: trial.params for trial in history}
    fitted = (t for t in history if t.outcome.status in ("scored", "fitted"))
    seen = {trial.candidate: trial.n_seen for trial in sorted(fitted, key=lambda t: t.n_seen)}
    scores = dict.fromkeys(params, np.nan)
    for candidate in sorted(scored, key=lambda c: c not in shares):
        if blender.n_leading_splits(scored[candidate]) >= n_splits and has_time():
            scores[candidate] = blender.score(scored, {candidate: 1.0}, n_splits)
    order = sorted(params, key=lambda c: (-shares.get(c, 0), np.isnan(scores[c]), -scores[c], c))
    return {
        "candidate": np.array(order),
        "family": np.array([params[c]["family"] for c in order]),
        "params": [own_settings(params[c]) for c in order],
        "score": np.array([scores[c] for c in order]),
        "weight": np.array([shares.get(c, 0.0) for c in order]),
        "n_splits": np.array([len(scored.get(c, ())) for c in order]),
        "n_samples": np.array([seen.get(c, 0) for c in order]),
        "seconds": np.array([history[c].spent for c in order]),
        "status": np.array([history[c].status for c in order]),
    }


def history_columns(history: BlendHistory) -> dict[str, Array]:
    """A row for each fit. Its loss is the objective's mean loss on its own split."""
    columns: dict[str, Callable[[Any], Any]] = {
        "candidate": lambda trial: trial.candidate,
        "family": lambda trial: trial.family,
        "split": lambda trial: trial.split,
        "n_samples": lambda trial: trial.n_seen,
        "start": lambda trial: trial.start,
        "cost": lambda trial: trial.cost,
        "status": lambda trial: trial.outcome.status,
        "loss": lambda trial: -trial.outcome.score,
        "error": lambda trial: trial.outcome.error,
    }
    return {
        name: np.array([read(trial) for trial in history.every_trial])
        for name, read in columns.items()
    }


def outlook(
    planner: BlendPlanner,
    history: BlendHistory,
    blend: Blend,
    shape: tuple[int, int],
    most_numbers: int,
    *,
    is_unfinished: bool,
) -> str:
    """Whether more time would help, and why. X `is_unfinished` if it was not read to its end."""
    (n_rows, n_columns), reasons = shape, []
    members = [model.trial for c in blend.weights for model in planner.models.of(c)]
    most = max(trial.n_seen for trial in members)
    if is_unfinished:
        reasons.append("there was none to read all of X")
    if most_numbers < n_columns:
        reasons.append(f"each model was given the best {most_numbers:,} of {n_columns:,} columns")
    elif planner.ran_out_of_ideas and not is_unfinished and most >= 0.7 * n_rows:
        return "More time is unlikely to help: the search found nothing more worth trying."
    suited = planner.candidates.families.keys() - planner.candidates.unsuited
    if untried := sorted(suited - {trial.family for trial in history}):
        reasons.append(f"there was none for {', '.join(untried)}")
    if most < 0.7 * n_rows:
        reasons.append(f"no member has seen more than {most:,} of the {n_rows:,} rows")
    if any(trial.outcome.was_hurried for trial in members):
        reasons.append("some members were still improving when their time was up")
    if (n_used := blend.n_splits_compared) < (n_splits := len(planner.blender.order)) / 2:
        reasons.append(f"the blend rests on {n_used} of the {n_splits} splits")
    half = max(trial.start + trial.cost for trial in history) / 2
    early = {
        candidate: splits
        for candidate, splits in planner.models.trials().items()
        if candidate in blend.errors and min(trial.start for trial in splits.values()) < half
    }
    before = planner.blender.blend(early, blend.n_splits_compared)
    gain = (
        1 - blend.error / before.error
        if before and before.n_splits_compared == blend.n_splits_compared and before.error
        else 0
    )
    if gain > _NOTABLE:
        reasons.append(f"candidates from the second half of the time cut the error by {gain:.1%}")
    if reasons:
        return f"More time is likely to help: {'; '.join(reasons)}."
    return "More time may help a little: its second half cut the error by under 0.5%."


def aims(goal: Goal, decision: str | None, rescaling: tuple[float, float]) -> dict[str, str]:
    """The loss that was fitted, and where any threshold comes from, in words."""
    text = f"The loss that was fitted is {goal.objective.label}"
    if goal.is_guessed:
        text += ", which is the most like the scorer"
    if rescaling != (1, 0):
        factor, shift = rescaling
        change = f"shifted by {shift:.3g}" if shift else f"multiplied by {factor:.3g}"
        text += f". For the scorer, the predictions were then {change}"
    return {"loss": f"{text}.", "threshold": decision or ""}


def _aim_lines(model: Any) -> list[str]:
    if not hasattr(model, "threshold_"):
        return [model._aims["loss"]]
    shown = np.array2string(np.array(model.threshold_), precision=3, threshold=30)
    return [model._aims["loss"], f"The threshold is {shown}, which {model._aims['threshold']}."]


def report(model: Any) -> str:
    board, history = model.leaderboard_, model.history_
    n_fits, n_candidates = len(history["cost"]), len(board["score"])
    lines = [
        f"{model.budget_used_:.1f} s of {model._budget_given:g} s went on {n_fits} fits "
        f"of {n_candidates} candidates.",
        *_aim_lines(model),
        "",
        "Leaderboard:",
        f"{'weight':>8} {'score':>11} {'splits':>6} {'rows seen':>12} {'seconds':>8}  model",
    ]
    for row in range(min(max(_SHOWN, len(model.weights_)), len(board["score"]))):
        settings = ", ".join(f"{key}={value!r}" for key, value in board["params"][row].items())
        score, status = board["score"][row], board["status"][row]
        shown = f"{score:.5g}" if not np.isnan(score) else "-" if status == "scored" else status
        lines.append(
            f"{board['weight'][row]:8.2f} {shown:>11} {board['n_splits'][row]:6} "
            f"{board['n_samples'][row]:12,} {board['seconds'][row]:8.1f}  "
            f"{board['family'][row]}({settings})"
        )
    lines += [
        "",
        f"The blend scores {model.best_score_:.5g} on {model._n_judged:,} held-out rows. That is "
        "optimistic, since it was chosen on the same rows.",
        *model._other_scores,
        "",
        "Where the time went:",
    ]
    for family in dict.fromkeys(board["family"].tolist()):
        own = board["family"] == family
        lines.append(
            f"{board['seconds'][own].sum():8.1f} s  {family}: {own.sum()} tried, "
            f"{board['weight'][own].sum():.0%} of the weight"
        )
    lines.append(f"{history['start'].min():8.1f} s  reading the data and starting workers")
    if model._pass_seconds:
        lines.append(
            f"{model._pass_seconds:8.1f} s  a pass over the rows that are not in the sample"
        )
    if (history["split"] == LATEST).any():
        seconds = history["cost"][history["split"] == LATEST].sum()
        lines.append(f"{seconds:8.1f} s  judging candidates on the latest rows")
    if (history["split"] == FINAL).any():
        seconds = history["cost"][history["split"] == FINAL].sum()
        lines.append(f"Of those, {seconds:.1f} s went on fitting again on all rows.")
    lines += ["", "Columns:", *_column_lines(model), *_feature_lines(model)]
    return "\n".join([*lines, "", model._outlook])


def _feature_lines(model: Any) -> list[str]:
    if model._typical_rows is None:  # an earlier release stored it, which constructed none
        return []
    members = zip(model.weights_, model._predictor().members, strict=True)
    models = [(weight / len(own), each) for weight, own in members for each in own]
    layout = MatrixLayout(**model._typical_rows["layout"])
    listed = [f"  {text}" for text in leading_features(models, layout, list(model.column_types_))]
    return ["", "The constructed features that mattered most:", *listed] if listed else []


def _column_lines(model: Any) -> list[str]:
    """The columns' names by type, with the reason for any that are ignored."""
    columns = model._schema["columns"] if model._schema else []
    reasons = {column["name"]: column.get("why_ignored") for column in columns}
    groups: dict[str, list[Any]] = {}
    for name, kind in model.column_types_.items():
        groups.setdefault(_WHY_IGNORED.get(reasons.get(name), kind), []).append(name)
    lines = []
    for label, names in sorted(groups.items(), key=lambda group: group[0].startswith("ignored")):
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        text = f"{label}: {', '.join(map(repr, names[:_MOST_NAMED]))}{more}"
        lines += textwrap.wrap(text, 100, initial_indent="  ", subsequent_indent="    ")
    return lines
