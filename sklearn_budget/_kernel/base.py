"""What the two boosting estimators share: the order of work, storing and predicting."""

import copy
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from .. import _losses
from .._checks import check_generator, check_integer
from .._design import Array, DeviceMatrix, spans
from .._progress import Bar
from .bandwidth import calibrate
from .boosting import Course, boost_squared, boost_stepwise
from .dependence import warn_if_autocorrelated
from .kernels import FORMS, Kernel
from .objectives import Objective, with_huber_bend
from .paths import Path, coefficients, compacted, reach
from .rank import check_size, factorise
from .sample import Sample, make_sample
from .settings import Settings
from .spectrum import Spectrum
from .stopping import RULES, Evidence
from .tiles import expand
from .trace import MOST_STEPS

_EVERY_STAGE = 1000


class KernelBoost(Settings):
    """The base of the boosting estimators."""

    def _boost(
        self, X: Any, y: Array, weights: Array, factors: Array, splits: list[tuple[Array, Array]]
    ) -> None:
        """Fit to a column of y for each target, or to one of labels counted from 0."""
        check_size(self.n_components, int(np.count_nonzero(weights)))
        kernel = self._plain_kernel(X)
        adaptive = self.gamma == "adaptive" and not callable(self.kernel) and self.kernel in FORMS
        with Bar.of(type(self).__name__, self.verbose) as bar:
            labelled = is_classifier(self)
            sample = make_sample(
                X, y, weights, factors, splits, labelled=labelled, reorder=adaptive
            )
            objective = self._objective(sample)
            spectrum = self._factorise(kernel, sample, objective, bar)
            if objective.loss is _losses.HUBER:
                objective = with_huber_bend(objective, spectrum)
            course = self._course(spectrum, objective, partial(bar.approach, 1, 0.1))
            if objective.loss is _losses.SQUARED_ERROR:
                path, evidence = boost_squared(spectrum, objective.data, course)
            else:
                path, evidence = boost_stepwise(spectrum, objective, course)
            self.n_iter_ = self._stop(course, evidence, path)
            self._store(spectrum, objective, path, evidence)
            bar.show(1, f"rank {self.n_components_:,}, {self.n_iter_:,} steps")

        def residuals(places: Array, steps: float) -> Array:
            coef, rows = coefficients(path, np.array([steps]))[:, 0], X[sample.rows[places]]
            z = expand(spectrum.factor.kernel, self.landmarks_, coef, rows) + objective.start
            return objective.loss(z, objective.data[places])[1]

        if self.stopping is not None and not splits:
            warn_if_autocorrelated(sample, evidence.trace, self.n_iter_, residuals)

    def _plain_kernel(self, X: Any) -> Kernel:
        d, shape = X.shape[1], (int(self.degree), float(self.coef0), float(self.nu))
        kernel = Kernel(self.kernel, np.zeros(d), np.ones(d), 1.0, *shape)
        if isinstance(X, DeviceMatrix) and not kernel.runs_on_device:
            raise ValueError(
                "On a device, kernel must be a name, and for 'matern' nu must be 0.5, 1.5, 2.5 or "
                f"np.inf; got kernel={self.kernel!r}, nu={self.nu!r}. Or pass a numpy array."
            )
        return kernel

    def _objective(self, sample: Sample) -> Objective:
        objective = self._objectives[self.loss](sample, self.fit_intercept)
        if np.size(self.noise_std) not in (1, len(objective.unit)):
            raise ValueError(
                f"noise_std must be one number, or one for each of the {len(objective.unit)} "
                f"outputs; got {self.noise_std!r}."
            )
        return objective

    def _factorise(
        self, kernel: Kernel, sample: Sample, objective: Objective, bar: Bar
    ) -> Spectrum:
        return factorise(
            calibrate(
                kernel, self.gamma, sample, objective.stand_in, partial(bar.approach, 0.15, 1)
            ),
            sample,
            objective.stand_in,
            self.n_components,
            intercept=self.fit_intercept,
            labelled=is_classifier(self),
            rng=check_generator(self.random_state),
            say=partial(bar.approach, 0.7, 0.3),
        )

    def _noise_units(self, objective: Objective) -> Array:
        return np.ones_like(objective.unit) if is_classifier(self) else objective.unit

    def _course(
        self, spectrum: Spectrum, objective: Objective, say: Callable[[str], None]
    ) -> Course:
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
            uneven = sample.size < sample.counts.sum() / 2
            validating = bool(sample.splits) or is_classifier(self) or uneven
        # Chasing an outlier lowers Huber's training loss without end, so every rule needs folds.
        validating |= objective.loss is _losses.HUBER and self.stopping is not None
        noise = self.noise_std
        return Course(
            float(rate),
            self.max_iter or math.inf,
            self.average,
            self.fit_intercept,
            None if self.stopping is None else RULES[self.stopping],
            sample.folds() if validating else [],
            None if noise is None else np.ravel(noise) / self._noise_units(objective),
            say,
        )

    def _stop(self, course: Course, evidence: Evidence, path: Path) -> int:
        if course.rule is None:
            return int(course.limit)
        wanted, trace = course.rule(evidence), evidence.trace
        # Past the trace lies only rounding error to fit, unless the kernel's rank is all used up.
        exhausted = trace.dof[-1] > len(evidence.eigenvalues) - 1e-6
        if not (exhausted and wanted < min(reach(path), MOST_STEPS)):
            wanted = min(wanted, trace.steps[-1])
        wanted = max(round(wanted), 1)
        if wanted >= course.limit:
            warnings.warn(
                f"Boosting reached max_iter={self.max_iter} before stopping={self.stopping!r} "
                "would stop it. Leave max_iter=None, or set stopping=None if this is meant.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return int(min(wanted, course.limit))

    def _store(
        self, spectrum: Spectrum, objective: Objective, path: Path, evidence: Evidence
    ) -> None:
        factor = spectrum.factor
        self._kernel, self._path = {**vars(factor.kernel)}, path
        self._unit = objective.unit
        self._origin = objective.offset + objective.unit * objective.start
        coef = self._coefficients(np.array([self.n_iter_]))[:, 0]
        self.dual_coef_, self.intercept_, self._path = coef[:-1], coef[-1], compacted(path)
        self.landmarks_, self.n_components_ = factor.landmarks, factor.rank
        self.gamma_, self.feature_scales_ = factor.kernel.gamma, factor.kernel.scales
        self.eigenvalues_, self.learning_rate_ = spectrum.values, evidence.rate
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
        return short

    def _outputs(self, X: Any) -> Array:
        X, coef = self._check_rows(X), np.vstack([self.dual_coef_, self.intercept_])
        return expand(Kernel(**self._kernel), self.landmarks_, coef, X)

    def _staged_outputs(self, X: Any, iterations: Iterable[int] | None) -> Iterator[Array]:
        X, kernel = self._check_rows(X), Kernel(**self._kernel)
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
                outputs = expand(kernel, self.landmarks_, coefs.reshape(len(coefs), -1), X)
                yield from outputs.reshape(len(outputs), -1, k).transpose(1, 0, 2).copy()

        return stages()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")
