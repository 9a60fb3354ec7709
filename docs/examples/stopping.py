"""Too few steps, the chosen number, and too many. Give a file's name to save the picture."""

import sys

import numpy as np

from sklearn_budget import EarlyStoppedKernelBoost

rng = np.random.default_rng(0)
X, grid = rng.random((200, 1)), np.linspace(0, 1, 500)[:, None]
y, truth = np.sin(8 * X[:, 0]) + rng.normal(0, 0.4, 200), np.sin(8 * grid[:, 0])

model = EarlyStoppedKernelBoost("sobolev1").fit(X, y)
steps = {"under-fitted": model.n_iter_ // 15, "chosen": model.n_iter_}
steps["over-fitted"] = 100 * model.n_iter_
curves = dict(zip(steps, model.staged_predict(grid, steps.values()), strict=True))
errors = {name: np.mean((curve - truth) ** 2) for name, curve in curves.items()}
print(errors)

if __name__ == "__main__" and len(sys.argv) > 1:
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 3, figsize=(11, 3.2), sharey=True, layout="constrained")
    for panel, (name, curve) in zip(panels, curves.items(), strict=True):
        panel.plot(X, y, ".", color="silver")
        panel.plot(grid, truth, "k--", label="truth")
        panel.plot(grid, curve, label="model")
        panel.set_title(f"{name}: {steps[name]:,} steps, error {errors[name]:.3f}", fontsize=10)
    panels[0].legend()
    figure.savefig(sys.argv[1], dpi=90)
