"""The pickled state of a blend, and the stored fields of its fold models."""

from typing import Any

import numpy as np

from .columns import schema_of_kinds


def blend_state(state: dict[str, Any], version: int) -> dict[str, Any]:
    """The attributes that the current state version adds or changes."""
    if "weights_" not in state:
        return {}
    changed: dict[str, Any] = {}
    if version < 3:  # Blends stored before version 3 had no calibration.
        changed |= {"_powers": [1.0] * len(state["weights_"]), "_class_shares": None}
    if version < 4:
        changed |= {"_constant": None, "_y_unit": 1.0, "_later": None, "_memory": None}
        changed |= {"_other_scores": [], "_loaded": {}, "_pass_seconds": 0.0}
    if version < 4 and state["_schema"] is not None:
        changed["_schema"] = schema_of_kinds(state["_schema"])
    if version < 5:
        # They had only the plain losses, and nothing kept a prediction from going under 0.
        changed["_leads"] = [0.0] * len(state["weights_"])
        changed |= {"_corrections": [None] * len(state["weights_"]), "_rescaling": (1.0, 0.0)}
        changed |= {"_recipe": None, "_typical_rows": None, "_fitted_with": {}}
        changed |= {"_least": -np.inf, **_decision_or_noise(state)}
        if later := state.get("_later"):
            changed["_later"] = later | {"corrections": [None] * len(later["models"]), "shift": 0.0}
    return changed


def _decision_or_noise(state: dict[str, Any]) -> dict[str, Any]:
    if "classes_" not in state:
        aims = {"loss": "The loss that was fitted is squared_error."}
        return {"_aims": aims, "_noise": None, "_takes_offset": False}
    n_classes = len(state["classes_"])
    aims = {"loss": "The loss that was fitted is log_loss."}
    return {
        "_aims": aims | {"threshold": "gives the most probable class"},
        "threshold_": 0.5 if n_classes == 2 else np.full(n_classes, 1 / n_classes),
    }


def fold_model_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `FoldModel`, from a checkpoint or a pickle of any version.

    A fold model is unpickled only when it first predicts, so it has a version of its own. Before
    version 4 it stated none, and named neither its objective nor the form of its estimator.
    """
    if "version" in stored:
        return {name: value for name, value in stored.items() if name != "version"}
    fields = {name: stored[name] for name in ("table", "view", "view_state", "estimator")}
    if fields["table"]:  # it neither filled in missing values nor looked for codes
        fields["table"] = fields["table"] | {"typical": np.nan, "codes": {}}
    if n_classes := stored["n_classes"]:
        objective = {"name": "log_loss", "n_classes": n_classes}
        coding = {"present": stored["present"]}
    else:
        objective = {"name": "squared_error"}
        coding = {"centre": stored["centre"], "scale": stored["scale"]}
    form = _form_of(stored["estimator"], is_classification=n_classes > 0)
    return fields | {"form": form, "objective": objective, "coding": coding, "trends": None}


def _form_of(estimator: Any, *, is_classification: bool) -> str:
    if estimator is None:
        return "one class"
    if isinstance(estimator, dict):
        return "forest"
    if hasattr(estimator, "num_model_per_iteration"):
        return "booster"
    if not is_classification or hasattr(estimator, "predict_proba"):
        return "estimator"
    return "margins" if hasattr(estimator, "decision_function") else "labels"
