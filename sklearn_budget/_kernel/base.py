"""What the two boosting estimators share: the order of work, storing and predicting."""

import copy
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._common import loss_functions
from .._common.advice import advise
from .._common.checks import check_generator, check_integer
from .._common.progress import Bar
from .._design import Array, DeviceMatrix, RowVector, spans
from .._migrate.kernel import migrate_kernel
from .._table.timeline import split_by_date
from .boosting import BoostingOptions, boost_squared, boost_stepwise
from .costs import WorkModel
from .diagnostics import warn_if_autocorrelated
from .drawn import draw_sample
from .expansion import Expansion
from .factor import Factor
from .factorisation import blas_for, check_size, factorise
from .fixed import fixed_kernel
from .importance import PROBE_ROWS, importances
from .kernels import OF_DISTANCE, Kernel
from .later import Forecasts, weigh_forecasts, with_forecasts
from .objectives import ScaledLoss, with_huber_bend
from .paths import Path, coefficients, compacted, reach
from .pivots import rounding_level
from .plan import EXACT_ROWS, BudgetPlan, TimePlan, seconds_an_entry
from .ranges import training_ranges
from .reading import Reading
from .sample import Observed, Sample, make_sample
from .spectrum import Spectrum
from .stopping import RULES, Evidence
from .trace import MOST_STEPS
from .tuning.loop import tune
from .tuning.tuner import Tuned

_EVERY_STAGE = 1000
_LATEST_ENTRIES = 2000  # rows times outputs, on which forecasts are weighed
_CHECKED_IN_HASTE = 300  # rows on which the user's own kernel is checked, under a budget


class KernelBoost(Reading):
    """The base of the boosting estimators."""

    _calibrations: list[dict[str, Any]] | None
    _forecasts: Forecasts | None
    _ranges: Array | None
    _dtype: str  # in which `predict` computes the kernel

    def _boost(self, data: Observed, began: float) -> None:
        """Fit. The budget counts from `began`, a reading of `time.perf_counter`."""
        kernel, self._forecasts = self._plain_kernel(data.X), None
        plan = self._plan(kernel, data, began)
        with Bar.of(type(self).__name__, self.verbose) as bar:
            sample = self._sample(data, plan)
            alone = replace(sample, population=None)
            tuned, rounding = self._tune(kernel, alone, plan, partial(bar.approach, 0.4, 0.3))
            self.tuning_time_ = time.perf_counter() - began
            rows, rank = plan.final_shape(tuned.rank)
            with blas_for(rank):
                self._final_fit(
                    replace(tuned, rank=rank), sample.thinned(rows)[0], rounding, plan, bar
                )
            if data.dates:
                self._weigh_forecasts(data)
            bar.show(1, f"rank {self.n_components_:,}, {self.n_iter_:,} steps")

    def _final_fit(
        self, tuned: Tuned, sample: Sample, rounding: float, plan: TimePlan, bar: Bar
    ) -> None:
        objective = self._objective(sample)
        spectrum = factorise(
            tuned.kernel,
            sample,
            objective,
            tuned.rank,
            plan,
            rounding=rounding,
            intercept=self.fit_intercept,
            rng=check_generator(self.random_state),
            say=partial(bar.approach, 0.7, 0.3),
        )
        if objective.loss is loss_functions.HUBER:
            objective = with_huber_bend(objective, spectrum)
        options = self._options(spectrum, objective, partial(bar.approach, 1, 0.1), plan)
        if objective.loss is loss_functions.SQUARED_ERROR:
            path, evidence = boost_squared(spectrum, objective, options)
        else:
            path, evidence = boost_stepwise(spectrum, objective, options)
        self.n_iter_ = self._stop(options, evidence, path)
        self._store_model(tuned, spectrum.factor, objective, path)
        self._store_evidence(objective, evidence)
        self._dtype = "f8"
        if self._expansion().is_exact_in_single(self._probes, self.noise_std_):
            self._dtype = "f4"

        def coef_after(steps: float) -> Array:
            return coefficients(path, np.array([steps], np.float64))[:, 0]

        def residuals(places: Array, steps: float) -> Array:
            z = spectrum.factor.values_on(sample.fetched(places), coef_after(steps))
            return objective.loss(z + objective.start, objective.data[places])[1]

        dof = float(np.interp(self.n_iter_, evidence.trace.steps, evidence.trace.dof))
        self._calibrate(spectrum, objective, coef_after(self.n_iter_), dof, tuned.leverage)
        if self.stopping is not None and not sample.splits:
            warn_if_autocorrelated(sample, evidence.trace, self.n_iter_, residuals)

    def _calibrate(
        self, spectrum: Spectrum, objective: ScaledLoss, coef: Array, dof: float, leverage: float
    ) -> None:
        """Keep what prediction intervals need, if the estimator has them."""

    def _weigh_forecasts(self, data: Observed) -> None:
        data, most = data.counted(), max(_LATEST_ENTRIES // data.n_outputs, 200)
        if (split := split_by_date(data.X, data.dates, data.least, most, seed=0)) is not None:
            weights, outputs = weigh_forecasts(self._evaluate, data, split)
            widening = self._widening(data.X[split.test], data.y[split.test], outputs)
            self._forecasts = {"timeline": split.whole, "weights": weights, "widening": widening}

    def _widening(self, X: Array, Y: Array, outputs: Array) -> Array:
        """How many times wider the intervals, if any, must be to hold these targets."""
        return np.ones(Y.shape[1])

    def _plan(self, kernel: Kernel, data: Observed, began: float) -> TimePlan:
        rows, width = int((data.weights > 0).sum()), data.X.size / data.X.shape[0]
        check_size(self.n_components, rows)
        costs = WorkModel(width, data.n_outputs, self.loss != "squared_error", len(data.splits))
        if self.budget is None:
            return TimePlan(costs, self.n_components)
        costs = replace(costs, slow_entry=seconds_an_entry(kernel, data.X))
        return BudgetPlan(costs, self.n_components, self.budget, began, rows)

    def _sample(self, data: Observed, plan: TimePlan) -> Sample:
        rows = len(data.y) if self.kernel == "precomputed" else plan.most_rows(len(data.y))
        reorder = self._encodes and self.gamma == "adaptive"
        # A near copy misleads only what is chosen by looking at the data.
        merge_near = self._learns_metric or self.stopping is not None
        make = partial(
            make_sample, reorder=reorder, merge_near=merge_near, heed_ids=self._learns_metric
        )
        sample = draw_sample(data, make) if isinstance(data.y, RowVector) else None
        sample = sample or make(data.fetched().thinned(rows))
        plan.rows = sample.n_trained
        return sample

    def _tune(
        self, kernel: Kernel, sample: Sample, plan: TimePlan, say: Callable[[str], None]
    ) -> tuple[Tuned, float]:
        """The kernel and its rank, and the rounding error that the user's own kernel shows."""
        objective = self._objective(sample)
        if (
            objective.loss is loss_functions.HUBER
        ):  # whose outliers must not steer the tuning either
            sample = sample.at(np.arange(len(sample.rows)), objective.inlier_weights())
        if not self._learns_metric:
            kernel = fixed_kernel(kernel, self.gamma, sample, intercept=self.fit_intercept)
        checked = EXACT_ROWS if self.budget is None else _CHECKED_IN_HASTE
        is_exact = plan.fixed_rank == plan.rows
        rounding = rounding_level(kernel, sample, plan.rows if is_exact else checked, is_exact)
        Y, learns_form = objective.stand_in, self.kernel == "auto"
        return tune(kernel, sample, Y, plan, say, learns_form=learns_form), rounding

    def _plain_kernel(self, X: Any) -> Kernel:
        form = "rbf" if self.kernel == "auto" else self.kernel
        kernel = Kernel(form, 1.0, int(self.degree), float(self.coef0), float(self.nu))
        if isinstance(X, DeviceMatrix) and not kernel.runs_on_device:
            raise ValueError(
                "On a device, kernel must be a name, and for 'matern' nu must be 0.5, 1.5, 2.5 or "
                f"np.inf; got kernel={self.kernel!r}, nu={self.nu!r}. Or pass a numpy array."
            )
        return kernel

    def _objective(self, sample: Sample) -> ScaledLoss:
        objective = self._objectives[self.loss](sample, self.fit_intercept)
        if np.size(self.noise_std) not in (1, len(objective.unit)):
            raise ValueError(
                f"noise_std must be one number, or one for each of the {len(objective.unit)} "
                f"outputs; got {self.noise_std!r}."
            )
        return objective

    def _noise_units(self, objective: ScaledLoss) -> Array:
        return np.ones_like(objective.unit) if is_classifier(self) else objective.unit

    def _options(
        self, spectrum: Spectrum, objective: ScaledLoss, say: Callable[[str], None], plan: TimePlan
    ) -> BoostingOptions:
        sample = spectrum.factor.sample
        rate = 1 / (objective.steepest * spectrum.values.sum())
        if not isinstance(self.learning_rate, str):
            rate, largest = self.learning_rate, 2 / (objective.steepest * spectrum.values[0])
            if rate >= largest:
                raise ValueError(
                    f"learning_rate={rate!r} would diverge: with this kernel and loss it must be "
                    f"below {largest:.4g}. 'auto' is always safe."
                )
        validating = self.stopping == "validation"
        if self.stopping == "auto":
            # GCV knows neither a classifier's uneven curvature nor a heavy row's own leverage.
            uneven = sample.size < sample.counts.sum() * sample.times / 2
            validating = bool(sample.splits) or is_classifier(self) or uneven
        # Chasing an outlier lowers Huber's training loss without end, so every rule needs folds.
        validating |= objective.loss is loss_functions.HUBER and self.stopping is not None
        noise = self.noise_std
        return BoostingOptions(
            float(rate),
            self.max_iter or math.inf,
            self.average,
            self.fit_intercept,
            None if self.stopping is None else RULES[self.stopping],
            sample.trained.validation_splits() if validating else [],
            None if noise is None else np.ravel(noise) / self._noise_units(objective),
            say,
            plan.seconds_left,
        )

    def _stop(self, options: BoostingOptions, evidence: Evidence, path: Path) -> int:
        trace = evidence.trace
        wanted = options.limit if options.rule is None else options.rule(evidence)
        if evidence.out_of_time and wanted >= trace.steps[-1]:
            advise(
                f"budget={self.budget:g} ran out after {trace.steps[-1]:,.0f} steps, before "
                "boosting would have stopped. A larger one will give a better model.",
                ConvergenceWarning,
                stacklevel=5,
            )
            return int(trace.steps[-1])
        if options.rule is None:
            return int(options.limit)
        # Past the trace lies only rounding error to fit, unless the kernel's rank is all used up.
        exhausted = trace.dof[-1] > len(evidence.eigenvalues) - 1e-6
        if not (exhausted and wanted < min(reach(path), MOST_STEPS)):
            wanted = min(wanted, trace.steps[-1])
        wanted = max(round(wanted), 1)
        if wanted >= options.limit:
            advise(
                f"Boosting reached max_iter={self.max_iter} before stopping={self.stopping!r} "
                "would stop it. Leave max_iter=None, or set stopping=None if this is meant.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return int(min(wanted, options.limit))

    def _store_model(self, tuned: Tuned, factor: Factor, objective: ScaledLoss, path: Path) -> None:
        kernel, sample, places = factor.kernel, factor.sample, factor.pivots.places
        self._kernel, self._path, self._unit = kernel.state(), path, objective.unit
        self._origin = objective.offset + objective.unit * objective.start
        coef = self._coefficients(np.array([self.n_iter_]))[:, 0]
        self.dual_coef_, self.intercept_, self._path = coef[:-1], coef[-1], compacted(path)
        precomputed, rows = kernel.form == "precomputed", sample.rows[places]
        self.landmarks_ = rows if precomputed else sample.X[rows]
        self._landmark_folds, self.n_components_ = sample.folds[places], factor.rank
        self._probes = None if precomputed else sample.X[sample.thinned(PROBE_ROWS)[0].rows]
        is_local = self._learns_metric and kernel.form in OF_DISTANCE
        self._ranges = training_ranges(sample, self.landmarks_) if is_local else None
        self.kernel_, self.gamma_, self.nu_ = kernel.form, kernel.gamma, kernel.nu
        self.feature_scales_ = tuned.column_weights * np.ones(sample.X.shape[1])
        if kernel.transform is not None:
            self.feature_scales_ *= kernel.transform.encoding.scales
        if self._sources is not None:  # a column has the scale of its first part
            used, firsts = np.unique(self._sources, return_index=True)
            self.feature_scales_ = np.bincount(
                used, self.feature_scales_[firsts], self.n_features_in_
            )
        self.n_samples_fit_ = sample.n_trained

    def _store_evidence(self, objective: ScaledLoss, evidence: Evidence) -> None:
        with np.errstate(over="ignore"):  # a loss may be too large for a float, though y is not
            trace, unit = evidence.trace, np.mean(self._noise_units(objective) ** 2)
        self.loss_history_ = {
            "n_iter": trace.steps,
            "training": unit * trace.loss,
            "risk": unit * trace.risk,
        }
        self.eigenvalues_, self.learning_rate_ = evidence.eigenvalues, evidence.rate
        self.critical_radius_ = evidence.radius
        noise = evidence.noise * self._noise_units(objective)
        single = is_classifier(self) or len(noise) == 1
        self.noise_std_ = math.hypot(*noise) / len(noise) ** 0.5 if single else noise

    def _coefficients(self, steps: Array) -> Array:
        coefs = coefficients(self._path, steps.astype(np.float64)) * self._unit
        coefs[-1] += self._origin
        return coefs

    def _cut_short(self, steps: int) -> Self:
        """A copy as `stopping=None` would have left it after so many steps, for a search."""
        short, coef = copy.copy(self), self._coefficients(np.array([steps]))[:, 0]
        short.n_iter_, short.dual_coef_, short.intercept_ = steps, coef[:-1], coef[-1]
        short._dtype = self._dtype if steps == self.n_iter_ else "f8"
        short._calibrations = self._calibrations if steps == self.n_iter_ else None
        return short

    def _outputs(self, X: Any) -> Array:
        return self._evaluate(self._check_rows(X))

    def _evaluate(self, X: Any, coef: Array | None = None) -> Array:
        """The model on rows that have been checked, or other functions of its landmarks."""
        expansion = self._expansion()
        if coef is not None:
            expansion = replace(expansion, coef=coef, dtype="f8")
        return with_forecasts(expansion, X, self._forecasts)

    def _expansion(self) -> Expansion:
        kernel, coef = Kernel.restore(self._kernel), np.vstack([self.dual_coef_, self.intercept_])
        points = kernel.points(self.landmarks_, self._landmark_folds)
        return Expansion(kernel, points, coef, self._ranges, self._dtype)

    def _staged_outputs(self, X: Any, iterations: Iterable[int] | None) -> Iterator[Array]:
        X = self._check_rows(X)
        if iterations is None and self.n_iter_ <= _EVERY_STAGE:
            iterations = range(1, self.n_iter_ + 1)
        elif iterations is None:
            ladder = np.geomspace(1, self.n_iter_, 200)[:-1]
            iterations = [*sorted({round(step) for step in ladder}), self.n_iter_]
        steps = np.array([check_integer("Each of iterations", t, at_least=1) for t in iterations])
        if steps.max(initial=0) > reach(self._path):
            raise ValueError(
                f"iterations goes up to {steps.max()}, but this fit made {reach(self._path):.0f} "
                "steps. To see more, fit with stopping=None and a larger max_iter."
            )
        k = len(self.intercept_)

        def stages() -> Iterator[Array]:
            for batch in spans(0, len(steps), max(1, min(2**23 // X.shape[0], 256) // k)):
                coefs = self._coefficients(steps[batch])
                outputs = self._evaluate(X, coefs.reshape(len(coefs), -1))
                yield from outputs.reshape(len(outputs), -1, k).transpose(1, 0, 2).copy()

        return stages()

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the squared change in the output when it is shuffled."""
        check_is_fitted(self)
        if self._probes is None:
            raise AttributeError("A precomputed kernel has no features, and so no importances.")
        return importances(self._evaluate, self._probes, self._sources, self.n_features_in_)

    def _migrate(self, version: int) -> None:
        if self.__sklearn_is_fitted__():
            migrate_kernel(self.__dict__, version)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")
