"""Check a final fit against the model that was scored, so that a diverged fit is not returned.

The final model is scored on validation rows of the scored model. It has usually been trained on
them, so a sound fit scores at least as well, up to noise.
"""

import contextlib
import copy
import math
import time
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from ..._engine.cache import Cache
from ..._engine.running.job import Result
from .judging import judge
from .rows import is_pairwise, take

if TYPE_CHECKING:
    from .job import SearchJob, SearchTask

N_BLOCKS = 5  # parts of the rows, whose scores measure the noise
DEVIATIONS = 3.0  # of that noise, by which a sound fit may fall short
_OUTPUTS = ("predict_proba", "decision_function", "predict", "transform", "score_samples")


@dataclass(frozen=True)
class FinalCheck:
    """What is expected of a final model on the task's `test` rows."""

    score: float  # of the scored model
    n_rows: int  # on which that was measured
    tolerance: float  # a smaller loss is accepted without asking whether it is noise
    subsets: list[np.ndarray]  # growing sets of positions in `test`. Later ones need time to spare
    seconds: float


def fit_and_check(
    job: "SearchJob", task: "SearchTask", cache: Cache | None, owns_data: bool
) -> Result:
    """The result of the final fit, or a failure if its model fails the task's check."""
    assert task.check is not None and task.test is not None
    began = time.perf_counter()
    if is_pairwise(clone(job.estimator).set_params(**clone(task.params, safe=False))):
        judged, rows, owns_data = job, task.test, False
    else:  # the rows are copied first, since the fit may overwrite the data
        judged, rows = job.of_rows(task.test), np.arange(len(task.test))
        judged = replace(judged, X=copy.deepcopy(judged.X), y=copy.deepcopy(judged.y))
    fit = replace(task, test=None, check=None)
    if (growth := task.growth) is not None and math.isfinite(task.check.seconds):
        seconds = max(growth.seconds - task.check.seconds, growth.seconds / 2)
        fit = replace(fit, growth=replace(growth, seconds=seconds))
    result = job.run(fit, cache, owns_data=owns_data)
    if result.model is None:
        return result
    with warnings.catch_warnings(action="ignore"):
        fault = _Inspection(judged, result.model(), task).fault(task.check, rows)
    outcome = replace(
        result.outcome, score_time=time.perf_counter() - began - result.outcome.fit_time
    )
    if fault is None:
        return replace(result, outcome=outcome)
    error = f"It did not match the model that was scored, so it was discarded: {fault}."
    return Result(replace(outcome, status="failed", error=error))


@dataclass(frozen=True)
class _Inspection:
    job: "SearchJob"
    model: Any
    task: "SearchTask"

    def fault(self, check: FinalCheck, test: np.ndarray) -> str | None:
        ends = time.perf_counter() + check.seconds
        for subset, next_size in zip(check.subsets, [*map(len, check.subsets[1:]), 0], strict=True):
            began, rows = time.perf_counter(), test[subset]
            score, now = self._score(rows), time.perf_counter()
            if now + (now - began) * next_size / len(rows) > ends:
                break
        if math.isnan(score):  # the scorer may be at fault, as when these rows lack a class
            return None if self._has_finite_output(rows) else "it gives no finite predictions"
        if score >= check.score - check.tolerance:
            return None
        score, noise = self._on_scale_of(check, score, rows)
        if score >= check.score - max(check.tolerance, DEVIATIONS * noise):
            return None
        return f"it scored {score:.4g} on validation rows where that model scored {check.score:.4g}"

    def _score(self, rows: np.ndarray) -> float:
        with contextlib.suppress(Exception):
            return judge(self.job, self.model, replace(self.task, test=rows), None).score
        return math.nan

    def _on_scale_of(
        self, check: FinalCheck, score: float, rows: np.ndarray
    ) -> tuple[float, float]:
        """The score as it would be on as many rows as the check's, and its standard error."""
        scale, more_rows = max(abs(check.score), 1.0), check.n_rows / len(rows)
        blocks = np.array([self._score(block) for block in self._blocks(rows)])
        if not np.isfinite(blocks).all():  # so it is unknown whether the scorer is a sum
            return max(score, score * more_rows), scale / math.sqrt(len(rows))
        noise = blocks.std(ddof=1) / math.sqrt(N_BLOCKS)
        if abs(score - blocks.sum()) < abs(score - blocks.mean()):
            score, noise = score * more_rows, noise * N_BLOCKS * more_rows
        # A few wild predictions make the blocks differ as much as they lower the score.
        return score, min(noise, scale)

    def _blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        """Equal parts, over which each class is spread."""
        if self.job.y is not None:
            with contextlib.suppress(TypeError, ValueError):  # y has no order
                y = np.asarray(take(self.job, self.model, rows, self.task.train)[1])
                rows = rows[np.argsort(y.reshape(len(rows)), kind="stable")]
        return [np.sort(rows[block::N_BLOCKS]) for block in range(N_BLOCKS)]

    def _has_finite_output(self, rows: np.ndarray) -> bool:
        if (name := next((n for n in _OUTPUTS if hasattr(self.model, n)), None)) is None:
            return True
        try:
            output = getattr(self.model, name)(take(self.job, self.model, rows, self.task.train)[0])
        except Exception:
            return False
        with contextlib.suppress(TypeError, ValueError):  # labels, or several outputs
            return bool(np.isfinite(np.asarray(output, dtype=float)).all())
        return True
