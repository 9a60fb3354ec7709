"""The fitted attributes of a blend, from its trials and its models."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._engine.budget import Budget
from .._engine.messages import Due
from .._engine.trials import FINAL
from .._table.timeline import N_FORECASTS
from . import report
from .blending import Blend, Shares
from .candidates import own_settings
from .checks import constant_share
from .decision import choose_decision
from .distinct import DistinctRows
from .explaining import typical_rows
from .fitted.correction import Correction
from .fitted.later import LaterBlend
from .goal import Goal
from .latest import LatestRows
from .noise import HeldOut, learn_noise
from .objectives import QuantileObjective, TweedieObjective
from .planner import BlendPlanner
from .recipe import LaterRecipe, Recipe, RecipeMember, level_of
from .refining import best_rescaling, refined_shares
from .seen import SeenRows
from .streaming.rest import Rest
from .trials import BlendHistory

_FINAL_SHARE = 0.5  # of a member, for its model of all the rows. Its folds' saw a fifth fewer
_LATER_MODELS = 2  # of each member, since a later row is predicted at up to three dates
_SAMPLE_SHARE = 0.45  # of the rows: a member that saw fewer keeps to that many in a fixed blend
_FOLDS_A_SEED = 3  # models of folds, for which one fit on all rows stands


@dataclass(frozen=True)
class Judges:
    """What judges a blend beside its folds: the latest rows, the copies of rows, and a constant."""

    distinct: DistinctRows
    goal: Goal
    latest: LatestRows | None
    seen: SeenRows | None
    is_current: bool  # or else of an old checkpoint, whose weights stay as they were chosen

    @property
    def constant(self) -> Any:
        return self.goal.objective.best_constant(self.distinct.data.y, self.distinct.data.weights)

    def in_given_units(self, loss: Any) -> Any:
        """With an offset, the rows' weights were scaled by their exposures."""
        given, unit = self.distinct.given, self.distinct.y_unit
        if (counts := given.counts) is not None and given.weights is not None:
            total = len(counts.y) if counts.weights is None else counts.weights.sum()
            return loss * given.weights.sum() / total
        with np.errstate(over="ignore"):
            return loss * unit * unit


def fitted_attributes(
    blend: Blend,
    planner: BlendPlanner,
    history: BlendHistory,
    judges: Judges,
    budget: Budget,
    most_numbers: int,
    rest: Rest | None,
    class_weight: Any,
) -> tuple[dict[str, Any], list[Due]]:
    """With the warnings that they call for."""
    blender, trials, n_splits = planner.blender, planner.models.trials(), blend.n_splits_compared
    data, goal, notes = judges.distinct.data, judges.goal, []

    def has_time() -> bool:
        return budget.left + 0.6 * budget.overtime > 2 * blender.scoring_seconds

    def shown(score: Any) -> Any:
        return judges.in_given_units(score) if blender.scorer is None else score

    # Members that have been fitted again on all rows are not exchanged for others.
    shares, may_change = blend.weights, not (planner.models.refits or blender.is_single)
    if may_change and judges.is_current and has_time():
        shares = blender.steadier(trials, blend)
    if may_change and blender.is_refined:
        steady = replace(blend, weights=shares)
        shares = refined_shares(blender, trials, steady, has_time, ranks=goal.ranking is not None)
    shares, kept = planner.trimmed(shares, n_splits)
    rows, predicted = blender.held_out(trials, shares, n_splits)
    constant, rescaling = None, (1.0, 0.0)
    if judges.is_current and (
        share := constant_share(rows, predicted, judges.constant, data, goal.objective)
    ):
        safer = (1 - share) * predicted + share * judges.constant
        if not blender.is_refined or (
            has_time()
            and not blender.score_of(rows, safer) < blender.score(trials, shares, n_splits)
        ):
            predicted, constant = safer, (judges.constant, share)
            notes.append(
                f"It did not clearly beat a constant there, so {share:.0%} of each prediction is "
                "that constant."
            )
    if goal.is_guessed:
        rescaling = best_rescaling(blender, rows, predicted, has_time)
        predicted = np.maximum(rescaling[0] * predicted + rescaling[1], blender.least)
    decision = None
    if data.classes is not None:
        decision = choose_decision(
            blender, judges.distinct, class_weight, rows, predicted, has_time
        )
        blender.decide_by(decision.threshold)
    is_plain = constant is None and rescaling == (1, 0)
    score = (
        blender.score(trials, shares, n_splits) if is_plain else blender.score_of(rows, predicted)
    )
    remembered = None if judges.seen is None else judges.seen.remembered(rows, predicted)
    if remembered is not None:
        loss, without = map(judges.in_given_units, (remembered.loss, remembered.loss_without))
        notes.append(
            f"Those rows were new to it. On {remembered.n_rows:,} that have copies, knowing the "
            f"copies cuts the mean loss from {without:.5g} to {loss:.5g}."
        )
    later, later_recipe, on_latest = _later_blend(
        shares,
        (rows, predicted),
        planner,
        history,
        judges,
        notes,
        lambda *given: shown(blender.score_of(*given)) if has_time() else np.nan,
    )
    own: dict[str, Any]
    if decision is None:
        noise = learn_noise(judges.distinct, (rows, predicted), on_latest, is_local=has_time())
        takes_offset = data.counts is not None or isinstance(goal.objective, TweedieObjective)
        own = {"_noise": noise, "_takes_offset": takes_offset}
    else:
        own = {"classes_": data.classes, "threshold_": decision.threshold}

    shape = rest.n_rows if rest else len(data.y), data.matrix.shape[1]
    board = report.leaderboard(planner, history, shares, n_splits, has_time)
    columns = report.history_columns(history)
    board["score"], columns["loss"] = shown(board["score"]), judges.in_given_units(columns["loss"])
    members = board["candidate"][: len(shares)].tolist()
    lead = _FINAL_SHARE if judges.is_current else 0.0
    own |= {
        "leaderboard_": board,
        "weights_": board["weight"][: len(shares)],
        "best_score_": shown(score),
        "history_": columns,
        "_stored_models": [[model.read() for model in kept[c]] for c in members],
        "_leads": [lead * (kept[c][0].trial.split == FINAL) for c in members],
        "_loaded": {},
        "_powers": [blender.power(trials[c], n_splits) for c in members],
        "_corrections": [blender.correction(trials[c], n_splits) for c in members],
        "_rescaling": rescaling,
        "_least": blender.least,
        "_aims": report.aims(goal, decision.reason if decision else None, rescaling),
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
    own["_typical_rows"] = typical_rows(data.matrix, data.layout, data.y, data.weights)
    own["_recipe"] = Recipe(
        objective=goal.objective.state(),
        classes=None if data.classes is None else data.classes.tolist(),
        models={},
        most_numbers=most_numbers if most_numbers < shape[1] else None,
        members=[
            _recipe_member(planner, c, len(kept[c]), power, correction, len(data.y))
            for c, power, correction in zip(
                members, own["_powers"], own["_corrections"], strict=True
            )
        ],
        weights=own["weights_"].tolist(),
        later=later_recipe,
        is_temperature_scaled=blender.class_shares is not None,
        constant_share=constant[1] if constant else 0.0,
        rescaling=rescaling,
        prior_rows=remembered.memory["prior_rows"] if remembered else None,
        threshold=None,
        level=level_of(data.y, data.weights),
    )
    return own, [] if decision is None else decision.warnings


def _later_blend(
    shares: Shares,
    held_out: HeldOut,
    planner: BlendPlanner,
    history: BlendHistory,
    judges: Judges,
    notes: list[str],
    score: Callable[..., float],
) -> tuple[LaterBlend | None, LaterRecipe | None, HeldOut | None]:
    """With its recipe and its predictions for the latest rows. It adds its score to the `notes`."""
    if (latest := judges.latest) is None:
        return None, None, None
    blender, trials, y = planner.blender, planner.models.trials(), judges.distinct.data.y
    # If members are fitted again, other candidates may never have seen the last dates.
    held = shares if planner.models.refits else trials
    scored = [
        t for t in history.on_latest_rows if t.outcome.status == "scored" and t.candidate in held
    ]
    corrections = {
        c: blender.correction(trials[c], blender.n_leading_splits(trials[c]))
        for c in (trial.candidate for trial in scored)
    }
    chosen = latest.choose(scored, shares, corrections, is_monotone=bool(judges.goal.signs))
    if chosen is None:
        notes.append(
            "There was no time to judge it on the latest rows, so later rows get the same weights."
        )
        return None, None, None
    shift = 0.0
    if isinstance(objective := judges.goal.objective, QuantileObjective):
        residuals = y[latest.test] - chosen.predicted, y[held_out[0]] - held_out[1]
        later, usual = (np.quantile(r, objective.quantile) - np.median(r) for r in residuals)
        # It goes outward only as far as the tail both has grown and was missed.
        ends = np.array([later - usual, np.quantile(residuals[0], objective.quantile)])
        outward = np.sign(objective.quantile - 0.5)
        shift = float(outward * max((outward * ends).min(), 0))
    predicted = np.maximum(chosen.predicted + shift, blender.least)
    notes.append(
        f"Rows dated after the training range have weights of their own, which score "
        f"{score(latest.test, predicted):.5g} on {len(latest.test):,} of the latest rows."
    )
    blend: LaterBlend = {
        "timeline": latest.whole,
        "models": [
            [m.read() for m in planner.models.of(c)[:_LATER_MODELS]] for c in chosen.weights
        ],
        "weights": np.reshape(list(chosen.weights.values()), (-1, N_FORECASTS)),
        "constant": judges.constant,
        "corrections": [corrections[c] for c in chosen.weights],
        "shift": shift,
    }
    members = [_recipe_member(planner, c, 1, 1.0, corrections[c], len(y)) for c in chosen.weights]
    recipe = LaterRecipe(members=members, weights=blend["weights"], shift=shift)
    return blend, recipe, (latest.test, predicted)


def _recipe_member(
    planner: BlendPlanner,
    candidate: int,
    n_models: int,
    power: float,
    correction: Correction | None,
    n_rows: int,
) -> RecipeMember:
    family, trials = planner.candidates.family_of(candidate), planner.models.of_folds(candidate)
    trial = max((model.trial for model in trials), key=lambda trial: trial.outcome.size)
    settings, rounds = own_settings(trial.params), planner.models.final_rounds(candidate)
    # A booster that had to raise its rate has fewer trees than it has rounds at its own rate.
    growth = rounds / trial.outcome.equivalent_rounds if rounds else 1
    most_rows = max(model.trial.n_seen for model in planner.models.of(candidate))
    return RecipeMember(
        candidate=candidate,
        family=family.name,
        objective=family.take_loss(settings).state(),
        settings=settings,
        rounds=rounds,
        size=math.ceil(growth * trial.outcome.size),
        seconds=trial.seconds,
        most_rows=most_rows if most_rows < _SAMPLE_SHARE * n_rows else None,
        n_seeds=math.ceil(n_models / _FOLDS_A_SEED) if family.varies_by_seed else 1,
        power=power,
        correction=correction,
    )
