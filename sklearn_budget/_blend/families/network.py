"""A small neural network, which plans its steps for the time that it is given."""

import math
from functools import partial

import numpy as np
from scipy import sparse

from ..._design import Array
from ..._network.inputs import encoded, learn_inputs
from ..._network.layers import Network, Weights, initial_weights, outputs_of
from ..._network.training import Plan, train
from ..objectives import BlendObjective
from .base import Family, FitRequest, FitResult, Settings, Shape
from .pacing import StopsAtDeadline

_MOST_COLUMNS = 1000
_JUDGED_ROWS = 2000
_LEAST_STEPS, _BATCHES_AN_EPOCH, _LEAST_BATCH, _MOST_BATCH = 300, 16, 64, 256

# "features" names the view.
_SPACE = {
    "features": ["target", "constructed"],
    "epochs": [10, 20, 40, 80, 160, 320],
    "width": [32, 64, 128, 256],
    "learning_rate": [0.001, 0.002, 0.004, 0.008, 0.016],
    "frequency": [0.5, 1.0, 2.0, 4.0, 8.0, 16.0],
    "dropout": [0.0, 0.1, 0.2, 0.35],
    "weight_decay": [0.0, 0.03, 0.1, 0.3, 1.0],
}


class NetworkFamily(Family):
    name, needs, pace = "network", ("lightgbm",), StopsAtDeadline()
    promise, cost, share = 0.04, 2.5, 0.15
    objectives, most_losses = (BlendObjective,), 2
    varies_by_seed = True

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        # In the order of benchmarks/portfolio.py.
        rows = [
            ("constructed", 20, 64, 0.002, 2.0, 0.1, 0.03),
            ("target", 40, 64, 0.004, 2.0, 0.1, 0.03),
            ("target", 160, 32, 0.004, 8.0, 0.2, 0.1),
        ]
        # Many classes need many units, and a network serves them all for the time of one.
        rows.insert(0 if self.has_many_classes else 3, ("target", 320, 128, 0.008, 1.0, 0.1, 0.1))
        self.space = _SPACE
        if self.has_many_classes:  # for which screening features would be slow
            self.promise, self.share, self.space = 0.5, 0.35, _SPACE | {"features": ["target"]}
            rows = [row for row in rows if row[0] == "target"]
        self.portfolio = [dict(zip(_SPACE, row, strict=True)) for row in rows]

    def suits(self, shape: Shape) -> bool:
        return not shape.is_sparse and shape.n_columns <= _MOST_COLUMNS

    def view(self, settings: Settings) -> str:
        return settings["features"]

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        fold, y, objective = request.fold, request.y, request.fold.objective
        rows = request.rows.toarray() if sparse.issparse(request.rows) else request.rows
        table = fold.table[1]
        inputs = learn_inputs(rows, table.categories, max(rows.shape[1] - table.values.shape[1], 0))
        held = np.flatnonzero(fold.early_stopping_rows)[-_JUDGED_ROWS:]
        fitted = np.setdiff1d(np.arange(len(y)), held, assume_unique=True)
        weights = np.ones(len(y)) if fold.unit_weights is None else fold.unit_weights
        offsets, spread = objective.raw_start(y, weights)
        dense, levels = encoded(inputs, rows[fitted])

        def slopes_of(outputs: Array, batch: Array) -> Array:
            own = fitted[batch]
            slopes = objective.raw_slopes(offsets + spread * outputs.T, y[own]).T
            return (slopes * weights[own]).astype(np.float32, order="C")

        def judge(encoding: tuple[Array, Array], tried: Weights) -> float:
            raw = offsets + spread * outputs_of(tried, *encoding)
            return float(objective.raw_losses(raw, y[held]) @ weights[held])

        size = int(np.clip(len(fitted) // _BATCHES_AN_EPOCH // 32 * 32, _LEAST_BATCH, _MOST_BATCH))
        n_steps = max(math.ceil(settings["epochs"] * len(fitted) / size), _LEAST_STEPS)
        plan = Plan(
            *(request.size or n_steps, request.deadline, size, settings["learning_rate"]),
            *(settings["weight_decay"], settings["dropout"], fold.seed),
        )
        start = initial_weights(
            *(inputs, dense.shape[1], settings["width"], len(offsets), settings["frequency"]),
            seed=fold.seed,
        )
        judged = partial(judge, encoded(inputs, rows[held])) if len(held) else None
        trained = train(start, dense, levels, slopes_of, judged, plan)
        network = Network(inputs=inputs, weights=trained.weights, offsets=offsets, spread=spread)
        return FitResult(network, "network", trained.was_hurried, size=trained.n_steps)
