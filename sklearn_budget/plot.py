"""Pictures of fitted estimators, as scikit-learn's `Display` classes. They need matplotlib."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ._common.extras import require
from ._common.wrappers import column_names, final_input, layers
from ._design import Array
from ._linear.cv.base import standard_error
from ._linear.path.ridge_function import sketched_ridge_path
from ._search.effects import are_numbers, scores_by_parameter
from ._table.frames import Frame

__all__ = [
    "BudgetDisplay",
    "ConvergenceDisplay",
    "ExplanationDisplay",
    "ImportanceDisplay",
    "LeaderboardDisplay",
    "ParameterDisplay",
    "PathDisplay",
    "RidgePathDisplay",
    "StoppingDisplay",
]

_MOST_LINES, _MOST_NAMES, _MOST_BARS = 200, 10, 15


def _fitted(estimator: Any, attribute: str, wanted: str) -> Any:
    """The estimator, or the one inside a pipeline or a search, that has the attribute."""
    check_is_fitted(estimator)
    for inner in layers(estimator):
        if hasattr(inner, attribute):
            return inner
    raise ValueError(
        f"This display needs a fitted {wanted}; got {type(inner).__name__}, which has no "
        f"{attribute}."
    )


class _Display(ABC):
    def plot(self, ax: Any = None) -> Self:
        """Draw the picture, and keep its axes and figure as `ax_` and `figure_`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default, in a new figure.
        """
        if ax is None:
            _, ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    @abstractmethod
    def _draw(self, ax: Any) -> None: ...


class BudgetDisplay(_Display):
    """Score against time, with each fit of a search as a bar whose colour gives its rows.

    A line follows the incumbent, the best candidate so far, and ends at the winner's score. Its
    distance from that score is the incumbent's from the winner on the same validation rows, so an
    easier split does not lift it. Fits that were scored on other rows are bars only.

    Parameters
    ----------
    history : dict of ndarray
        A search's `history_`.
    unit : str, default="seconds"
        What the time is measured in.
    best_index : int, default=None
        The search's `best_index_`. By default, the candidate of the last final fit. Without a
        winner there is no line.
    best_score : float, default=None
        The search's `best_score_`. By default, the winner's mean over its splits.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import CoarseGridSearchCV, SketchedRidge
    >>> from sklearn_budget.plot import BudgetDisplay
    >>> search = CoarseGridSearchCV(
    ...     SketchedRidge(), {"alpha": [0.1, 1]}, budget=10_000, cost=lambda params, n: n
    ... )
    >>> BudgetDisplay.from_estimator(search.fit(*load_diabetes(return_X_y=True))).ax_.get_xlabel()
    'cost units'
    """

    def __init__(
        self,
        history: dict[str, Array],
        *,
        unit: str = "seconds",
        best_index: int | None = None,
        best_score: float | None = None,
    ) -> None:
        self.history, self.unit = history, unit
        self.best_index, self.best_score = best_index, best_score

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted `CoarseGridSearchCV` or `CoarseRandomSearchCV`."""
        search = _fitted(estimator, "history_", "CoarseGridSearchCV or CoarseRandomSearchCV")
        return cls(
            search.history_,
            unit="cost units" if search.cost else "seconds",
            best_index=getattr(search, "best_index_", None),
            best_score=getattr(search, "best_score_", None),
        ).plot(ax)

    def _incumbent_path(self) -> list[tuple[float, float]]:
        """The time and the incumbent's score after each fit on the winner's validation rows."""
        history, winner = self.history, self.best_index
        if winner is None:
            winner = [None, *history["candidate"][history["status"] == "fitted"]][-1]
        ends, scored = history["start"] + history["cost"], history["status"] == "scored"
        split, n_test, score = history["split"], history["n_test_samples"], history["score"]
        own = np.flatnonzero(scored & (history["candidate"] == winner))
        largest = {split[k]: k for k in own[np.argsort(history["n_samples"][own], kind="stable")]}
        if not largest:
            return []
        level = self.best_score
        if level is None or not np.isfinite(level):
            level = score[list(largest.values())].mean()

        leads: dict[int, dict[int, float]] = {}  # each candidate's lead over the winner, by split
        path, incumbent = [], None
        for k in np.flatnonzero(scored)[np.argsort(ends[scored], kind="stable")]:
            mark, candidate = largest.get(split[k]), history["candidate"][k]
            if mark is None or n_test[k] != n_test[mark]:
                continue
            leads.setdefault(candidate, {})[split[k]] = score[k] - score[mark]
            incumbent = candidate if incumbent is None else incumbent
            # A rival takes over only if it has run all of the incumbent's splits, and leads there.
            splits = leads[incumbent].keys()
            rivals = leads if candidate == incumbent else (incumbent, candidate)
            totals = {
                c: sum(leads[c][s] for s in splits) for c in rivals if leads[c].keys() >= splits
            }
            incumbent = max(totals, key=totals.__getitem__)
            path.append((ends[k], level + np.mean(list(leads[incumbent].values()))))
        return [*path, (ends[scored].max(), level), (ends.max(), level)]

    def _draw(self, ax: Any) -> None:
        start, score, status = (self.history[key] for key in ("start", "score", "status"))
        end, scored = start + self.history["cost"], status == "scored"
        rows = self.history["n_samples"][scored]
        bars = ax.hlines(score[scored], start[scored], end[scored], lw=5, array=rows, norm="log")
        bars.set_capstyle("projecting")  # so that the shortest fit still shows
        ax.figure.colorbar(bars, ax=ax, label="training rows")
        if path := self._incumbent_path():
            ax.step(*np.transpose(path), "k", where="post", lw=0.8, label="best candidate so far")
        for name, colour, chosen in (
            ("final fit", "tab:green", status == "fitted"),
            ("failed or cut off", "tab:red", ~scored & (status != "fitted")),
        ):
            if chosen.any():
                spans = list(zip(start[chosen], (end - start)[chosen], strict=True))
                style = {"transform": ax.get_xaxis_transform(), "color": colour, "alpha": 0.2}
                ax.broken_barh(spans, (0, 1), label=name, zorder=0, **style)
        ax.set(xlabel=self.unit, ylabel="score", xlim=(0, 1.02 * end.max()))
        ax.legend(loc="lower right")


class ParameterDisplay(_Display):
    """Score against each parameter that varies, with a panel for each and a dot for a candidate.

    The panels replace the axes that are given, and are kept as `axes_`.

    Parameters
    ----------
    values : dict of list
        Each parameter's value for each candidate.
    scores : ndarray of shape (n_candidates,)
        Scores that compare with each other.
    best_params : dict, default=None
        Values to mark.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import CoarseGridSearchCV, SketchedRidge
    >>> from sklearn_budget.plot import ParameterDisplay
    >>> search = CoarseGridSearchCV(
    ...     SketchedRidge(), {"alpha": [0.01, 0.1, 1]}, budget=10_000, cost=lambda params, n: n
    ... )
    >>> display = ParameterDisplay.from_estimator(search.fit(*load_diabetes(return_X_y=True)))
    >>> display.axes_[0].get_xlabel()
    'alpha'
    """

    def __init__(
        self,
        values: dict[str, list[Any]],
        scores: Array,
        *,
        best_params: dict[str, Any] | None = None,
    ) -> None:
        self.values, self.scores, self.best_params = values, scores, best_params

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the most candidates that a fitted search scored on the same rows."""
        search = _fitted(estimator, "history_", "CoarseGridSearchCV or CoarseRandomSearchCV")
        values, scores = scores_by_parameter(search)
        if not values:
            raise ValueError("No two candidates were scored on the same rows, so none compare.")
        return cls(values, scores, best_params=getattr(search, "best_params_", None)).plot(ax)

    def _draw(self, ax: Any) -> None:
        across = int(np.ceil(np.sqrt(len(self.values))))
        grid = ax.get_subplotspec().subgridspec(-(-len(self.values) // across), across)
        ax.set_axis_off()
        self.axes_: list[Any] = []
        for place, (name, values) in enumerate(self.values.items()):
            panel = ax.figure.add_subplot(grid[place], sharey=self.axes_[0] if place else None)
            marked = [value for key, value in (self.best_params or {}).items() if key == name]
            places = [*values, *marked]
            if not are_numbers(places):
                places = [str(value).replace("$", r"\$") for value in places]
            elif min(places) > 0 and max(places) >= 20 * min(places):
                panel.set_xscale("log")
            panel.plot(places[: len(values)], self.scores, ".")
            for best in places[len(values) :]:
                panel.axvline(best, color="grey", ls="--", zorder=0)
            panel.set_xlabel(name, parse_math=False)
            panel.set_ylabel("" if place % across else "score")
            self.axes_.append(panel)


class LeaderboardDisplay(_Display):
    """Each candidate's score against the seconds that it took, with a colour for each family.

    A member of the blend is drawn larger, and is marked with its weight. The legend gives each
    family's seconds, and the title says whether more time would help.

    Parameters
    ----------
    leaderboard : dict of columns
        The `leaderboard_` of a `BudgetClassifier` or `BudgetRegressor`.
    best_score : float
        The blend's, which is drawn as a line.
    outlook : str, default=""
        The title.
    history : dict of ndarray, default=None
        The estimator's `history_`. If it is given, the learning curves are drawn instead: each
        fit's held-out loss against the rows that it saw, on the split that was used first.

    Examples
    --------
    >>> from sklearn_budget.plot import LeaderboardDisplay
    >>> board = {"family": ["kernel"], "score": [-0.3], "weight": [1.0], "seconds": [4.0]}
    >>> LeaderboardDisplay(board, best_score=-0.3).plot().ax_.get_ylabel()
    'held-out score'
    """

    def __init__(
        self,
        leaderboard: dict[str, Any],
        *,
        best_score: float,
        outlook: str = "",
        history: dict[str, Array] | None = None,
    ) -> None:
        self.leaderboard, self.best_score, self.outlook = leaderboard, best_score, outlook
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, curves: bool = False, ax: Any = None) -> Self:
        """Draw a fitted `BudgetClassifier` or `BudgetRegressor`, or its learning `curves`."""
        model = _fitted(estimator, "leaderboard_", "BudgetClassifier or BudgetRegressor")
        outlook = model._outlook.partition(":")[0]
        history = model.history_ if curves else None
        return cls(
            model.leaderboard_, best_score=model.best_score_, outlook=outlook, history=history
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        if self.history is None:
            self._draw_scores(ax)
        else:
            self._draw_curves(ax, self.history)
        ax.set_title(self.outlook)
        ax.legend()

    def _draw_curves(self, ax: Any, history: dict[str, Array]) -> None:
        is_shown = (history["status"] == "scored") & (history["split"] >= 0)
        is_shown &= history["split"] == history["split"][is_shown][0]
        for number, family in enumerate(dict.fromkeys(history["family"][is_shown].tolist())):
            own, label = is_shown & (history["family"] == family), family.replace("$", r"\$")
            for candidate in np.unique(history["candidate"][own]):
                fits = own & (history["candidate"] == candidate)
                curve = history["n_samples"][fits], history["loss"][fits]
                ax.semilogx(*curve, "o-", color=f"C{number}", label=label)
                label = None
        ax.set(xlabel="rows seen", ylabel="held-out loss")

    def _draw_scores(self, ax: Any) -> None:
        names = "family", "score", "weight", "seconds"
        families, scores, weights, seconds = (np.asarray(self.leaderboard[name]) for name in names)
        for family in dict.fromkeys(families.tolist()):
            own = families == family
            label = f"{seconds[own].sum():.1f} s: {family}".replace("$", r"\$")
            ax.scatter(seconds[own], scores[own], 15 + 400 * weights[own], alpha=0.7, label=label)
        for place in np.flatnonzero(weights):
            point = seconds[place], scores[place]
            ax.annotate(f"{weights[place]:.0%}", point, (9, -3), textcoords="offset points")
        ax.axhline(self.best_score, color="grey", ls="--", label="the blend (optimistic)")
        ax.set(xlabel="seconds spent on the candidate", ylabel="held-out score")


def _largest(values: ArrayLike, names: Any) -> tuple[Array, list[str]]:
    """Those to draw as bars, the largest first. The smallest share one bar if there are many."""
    values = np.asarray(values, np.float64)
    order = np.argsort(-np.abs(values), kind="stable")
    shown = order if len(order) <= _MOST_BARS else order[: _MOST_BARS - 1]
    labels = [str(names[place]).replace("$", r"\$") for place in shown.tolist()]
    if len(rest := order[len(shown) :]):
        return np.append(values[shown], values[rest].sum()), [*labels, f"{len(rest):,} others"]
    return values[shown], labels


class ImportanceDisplay(_Display):
    """A bar for each of the columns that matter most.

    Parameters
    ----------
    importances : array-like of shape (n_features,)
        An estimator's `feature_importances_`.
    feature_names : list of str
        The columns' names.

    Examples
    --------
    >>> from sklearn_budget.plot import ImportanceDisplay
    >>> ImportanceDisplay([0.2, 0.8], ["town", "area"]).plot().ax_.get_yticklabels()[0].get_text()
    'area'
    """

    def __init__(self, importances: ArrayLike, feature_names: Any) -> None:
        self.importances, self.feature_names = importances, feature_names

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted blend or kernel model."""
        model = _fitted(estimator, "column_types_", "blend or kernel model")
        return cls(model.feature_importances_, list(model.column_types_)).plot(ax)

    def _draw(self, ax: Any) -> None:
        values, labels = _largest(self.importances, self.feature_names)
        ax.barh(-np.arange(len(values)), values, tick_label=labels)
        ax.set(xlabel="share of the change in the prediction when shuffled")


class ExplanationDisplay(_Display):
    """How one row's columns take the prediction from the background's mean to its own.

    Parameters
    ----------
    values : array-like of shape (n_features,)
        The row's Shapley values.
    base_value : float
        The background's mean prediction.
    feature_names : list of str
        A label for each column.
    output : str, default="prediction"
        What is explained.

    Examples
    --------
    >>> from sklearn_budget.plot import ExplanationDisplay
    >>> ExplanationDisplay([3, -1], 10, ["area = 90", "town = Ely"]).plot().ax_.get_title()
    'prediction: 12'
    """

    def __init__(
        self, values: ArrayLike, base_value: float, feature_names: Any, output: str = "prediction"
    ) -> None:
        self.values, self.base_value = values, base_value
        self.feature_names, self.output = feature_names, output

    @classmethod
    def from_estimator(cls, estimator: Any, row: Any, *, label: Any = None, ax: Any = None) -> Self:
        """Draw a fitted blend's explanation of one row.

        Parameters
        ----------
        estimator : estimator
            A fitted blend.
        row : {frame, array-like} of shape (1, n_features)
            The row, as `predict` takes it.
        label : object, default=None
            The class whose probability is explained. By default, the second of two, or the one that
            is predicted of more.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.
        """
        if not hasattr(estimator, "explain"):
            raise ValueError(f"This display needs a fitted blend; got {type(estimator).__name__}.")
        if np.ndim(row) != 2 or np.shape(row)[0] != 1:
            raise ValueError(f"row must be a table of one row, as X[:1] is; got {np.shape(row)}.")
        found, output = estimator.explain(row), "prediction"
        values, base = found["values"][0], found["base_values"][0]
        if hasattr(estimator, "classes_"):
            classes = estimator.classes_.tolist()
            if label is None:
                label = classes[1] if len(classes) == 2 else estimator.predict(row).tolist()[0]
            if label not in classes:
                raise ValueError(f"label must be one of {classes}; got {label!r}.")
            place, output = classes.index(label), f"probability of {label}"
            values, base = values[:, place], base[place]
        frame, names = Frame(row), found["feature_names"]
        by_name = frame.has_names and estimator._schema and estimator._schema["by_name"]
        given = map(str, frame.names) if by_name else names
        cells = {name: frame.cells(k).spellings.listed[0] for k, name in enumerate(given)}
        labels = [f"{name} = {cells.get(name, '')[:30]}" for name in names]
        return cls(values, float(base), labels, output).plot(ax)

    def _draw(self, ax: Any) -> None:
        values, labels = _largest(self.values, self.feature_names)
        # The bars add up from the bottom, so that the largest ends at the prediction.
        starts = self.base_value + values.sum() - np.cumsum(values)
        colours = np.where(values > 0, "C3", "C0")
        bars = ax.barh(
            -np.arange(len(values)), values, left=starts, color=colours, tick_label=labels
        )
        ax.bar_label(bars, [f"{value:+.3g}" for value in values], padding=2)
        ax.axvline(self.base_value, color="grey", ls="--", label="the background's mean")
        output = self.output.replace("$", r"\$")
        ax.set(title=f"{output}: {self.base_value + values.sum():.4g}", xlabel=output)
        ax.use_sticky_edges = False
        ax.margins(x=0.15)
        ax.legend()


class StoppingDisplay(_Display):
    """Where boosting stopped: among a kernel's eigenvalues, and on the curve of its loss.

    After t steps, the components with eigenvalues above 1 / (rate · t) are mostly fitted. For the
    squared loss, the theory puts that level at δ², the square of the critical radius.

    The eigenvalues are drawn on `ax_`, and the loss on `loss_ax_`. That is a second panel, or an
    inset if you give the axes. It is None without a `loss_history`.

    Parameters
    ----------
    eigenvalues : ndarray of shape (rank,)
        Largest first.
    critical_radius : float
        δ.
    n_iter : int
        Steps taken.
    learning_rate : float
        The size of each.
    loss_history : dict of ndarray, default=None
        An estimator's `loss_history_`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_budget import EarlyStoppedKernelBoost
    >>> from sklearn_budget.plot import StoppingDisplay
    >>> model = EarlyStoppedKernelBoost().fit(*make_friedman1(100, noise=1, random_state=0))
    >>> display = StoppingDisplay.from_estimator(model)
    >>> display.ax_.get_ylabel(), display.loss_ax_.get_ylabel()
    ('eigenvalue', 'loss')
    """

    def __init__(
        self,
        eigenvalues: Array,
        *,
        critical_radius: float,
        n_iter: int,
        learning_rate: float,
        loss_history: dict[str, Array] | None = None,
    ) -> None:
        self.eigenvalues, self.critical_radius = eigenvalues, critical_radius
        self.n_iter, self.learning_rate, self.loss_history = n_iter, learning_rate, loss_history

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted `EarlyStoppedKernelBoost` or `EarlyStoppedKernelBoostClassifier`."""
        model = _fitted(estimator, "critical_radius_", "kernel boosting estimator")
        return cls(
            model.eigenvalues_,
            critical_radius=model.critical_radius_,
            n_iter=model.n_iter_,
            learning_rate=model.learning_rate_,
            loss_history=getattr(model, "loss_history_", None),  # which old pickles lack
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the picture, and keep its axes and figure as `ax_`, `loss_ax_` and `figure_`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default, in a new figure.
        """
        self.loss_ax_: Any = None
        if self.loss_history is not None:
            if ax is None:
                subplots = require("matplotlib.pyplot", "plot").subplots
                _, (ax, self.loss_ax_) = subplots(1, 2, figsize=(10, 4), layout="constrained")
            else:
                self.loss_ax_ = ax.inset_axes([0.62, 0.62, 0.36, 0.36])
            self._draw_loss(self.loss_ax_, self.loss_history)
        return super().plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.loglog(1 + np.arange(len(self.eigenvalues)), self.eigenvalues, ".-", label="eigenvalues")
        ax.axhline(self.critical_radius**2, color="C1", ls="--", label="critical radius, squared")
        level = 1 / (self.learning_rate * self.n_iter)
        ax.axhline(level, color="C2", label=f"the stop, after {self.n_iter:,} steps")
        ax.set(xlabel="component", ylabel="eigenvalue")
        ax.legend(loc="lower left")

    def _draw_loss(self, ax: Any, history: dict[str, Array]) -> None:
        # Long after the stop, the risk can grow so large that it would flatten the rest.
        shown = (history["n_iter"] <= self.n_iter) | (history["risk"] <= 2 * history["risk"][0])
        shown &= history["n_iter"] <= 1000 * self.n_iter
        for key, label in ("training", "training rows"), ("risk", "new rows, estimated"):
            ax.semilogx(history["n_iter"][shown], history[key][shown], label=label)
        ax.axvline(self.n_iter, color="C2")
        ax.set(xlabel="steps", ylabel="loss")
        ax.legend(loc="upper right", fontsize="small")


class ConvergenceDisplay(_Display):
    """A linear model's estimated relative error after each step, and its tolerance.

    Parameters
    ----------
    errors : ndarray
        An estimator's `error_history_`.
    tol : float
        The error that was asked for.
    name : str, default="error"
        The curve's label.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_budget import NewtonSketchLogistic
    >>> from sklearn_budget.plot import ConvergenceDisplay
    >>> model = NewtonSketchLogistic().fit(*load_iris(return_X_y=True))
    >>> ConvergenceDisplay.from_estimator(model).name
    'newton'
    """

    def __init__(self, errors: Array, *, tol: float, name: str = "error") -> None:
        self.errors, self.tol, self.name = errors, tol, name

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, name: str | None = None) -> Self:
        """Draw a fitted linear model. Pass the same `ax` to compare several."""
        model = _fitted(estimator, "error_history_", "linear model of this package")
        return cls(model.error_history_, tol=model.tol, name=name or model.solver_).plot(ax)

    def _draw(self, ax: Any) -> None:
        # Before the first step there is no fit for the error to be relative to.
        errors = np.clip(np.where(np.isinf(self.errors), 1, self.errors), 1e-16, None)
        ax.semilogy(errors, "o-", ms=4, label=self.name)
        ax.axhline(self.tol, color="grey", ls="--", label=None if ax.get_legend() else "tol")
        ax.set(xlabel="step", ylabel="estimated relative error")
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.legend(loc="upper right")


class PathDisplay(_Display):
    """A linear model's coefficients and its cross-validated score against alpha.

    Parameters
    ----------
    alphas : ndarray of shape (n_alphas,)
        In any order.
    coefs : ndarray of shape (n_alphas, ..., n_features), default=None
        As from `coefficient_path`. Of more than 200 paths, the largest are drawn.
    scores : ndarray of shape (n_alphas,) or (n_targets, n_alphas), default=None
        The mean score of each alpha.
    best : float or ndarray, default=None
        The chosen alpha.
    errors : ndarray of shape (n_alphas,), default=None
        The standard errors of the scores, which are drawn as a band.
    feature_names : list of str, default=None
        The ten largest paths are named in the legend.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import SketchedElasticNetCV
    >>> from sklearn_budget.plot import PathDisplay
    >>> model = SketchedElasticNetCV(l1_ratio=1).fit(*load_diabetes(return_X_y=True, as_frame=True))
    >>> PathDisplay.from_estimator(model).feature_names[:3]
    ['age', 'sex', 'bmi']
    """

    def __init__(
        self,
        alphas: ArrayLike,
        *,
        coefs: Array | None = None,
        scores: Array | None = None,
        best: ArrayLike | None = None,
        errors: Array | None = None,
        feature_names: list[str] | None = None,
    ) -> None:
        self.alphas, self.coefs, self.scores, self.best = np.ravel(alphas), coefs, scores, best
        self.errors, self.feature_names = errors, feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw any of the cross-validated linear models, fitted, at its chosen `l1_ratio`.

        `SketchedRidgeCV` keeps no path, so its coefficients are drawn only if X and y are given.
        """
        wanted = "SketchedRidgeCV or another of the cross-validated linear models"
        model = _fitted(estimator, "alpha_", wanted)
        names = column_names(estimator, model.n_features_in_)
        if not hasattr(model, "coef_path_"):
            coefs, scores = None, _fitted(model, "scores_", wanted).scores_
            if X is not None:
                settings = {"fit_intercept": model.fit_intercept, "sample_weight": sample_weight}
                X = final_input(estimator, X)
                coefs, _ = sketched_ridge_path(X, y, model.alphas, **settings)
            found = {"coefs": coefs, "scores": scores}
            return cls(model.alphas, best=model.alpha_, feature_names=names, **found).plot(ax)
        ratios = np.ravel(model.l1_ratios_ if hasattr(model, "scores_") else model.l1_ratio)
        row, shape = np.abs(ratios - model.l1_ratio_).argmin(), model.coef_path_.shape[:2]
        if hasattr(model, "scores_"):
            scores = model.scores_[:, row]
        else:
            scores = -model.mse_path_.reshape(*shape, -1)[row].T
        return cls(
            np.broadcast_to(model.alphas_, shape)[row],
            coefs=model.coef_path_[row],
            scores=scores.mean(axis=0),
            best=model.alpha_,
            errors=standard_error(scores) if len(scores) > 1 else None,
            feature_names=names,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        order, named = np.argsort(self.alphas), []
        alphas = self.alphas[order]
        ax.set(xscale="log", xlabel="alpha")
        if self.coefs is not None:
            paths = self.coefs.reshape(len(order), -1)[order]
            largest = np.argsort(-np.abs(paths).max(axis=0))[:_MOST_LINES]
            lines = ax.plot(alphas, paths[:, largest], lw=0.8)
            ax.set_ylabel("coefficient")
            if names := self.feature_names:
                named = lines[:_MOST_NAMES]
                for line, place in zip(named, largest, strict=False):
                    output, column = divmod(place, len(names))
                    line.set_label(names[column] + f" [{output}]" * (paths.shape[1] > len(names)))
                for line in lines[_MOST_NAMES:]:
                    line.set(color="lightgrey", zorder=1)
        if self.scores is not None:
            ax = ax if self.coefs is None else ax.twinx()
            scores = np.atleast_2d(self.scores).T[order]
            named.append(ax.plot(alphas, scores, "k", lw=2)[0])
            named[-1].set_label("score")
            ax.set_ylabel("cross-validated score")
            if self.errors is not None:
                band = scores[:, 0] - self.errors[order], scores[:, 0] + self.errors[order]
                ax.fill_between(alphas, *band, color="k", alpha=0.1, lw=0)
        if self.best is not None:
            style = {"transform": ax.get_xaxis_transform(), "color": "grey", "ls": "--"}
            named.append(ax.vlines(np.ravel(self.best), 0, 1, label="chosen alpha", **style))
        if named:
            # A column's name is plain text, even if it starts with "_" or holds a "$".
            below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14), "frameon": False}
            legend = ax.legend(named, ["name"] * len(named), ncols=4, fontsize="small", **below)
            for text, line in zip(legend.get_texts(), named, strict=True):
                text.set(text=line.get_label(), parse_math=False)


class RidgePathDisplay(PathDisplay):
    """`PathDisplay` for `SketchedRidgeCV` and `sketched_ridge_path`, with the same arguments.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import SketchedRidgeCV
    >>> from sklearn_budget.plot import RidgePathDisplay
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = SketchedRidgeCV([1e-3, 1e-2, 1e-1, 1]).fit(X, y)
    >>> RidgePathDisplay.from_estimator(model, X, y).coefs.shape
    (4, 10)
    """
