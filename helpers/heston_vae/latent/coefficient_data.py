"""Training targets, restated so that a training step never has to price anything.

1. Each target is projected to coefficients, once.
2. The coefficients are compressed to the few directions that move the vols most.
3. Each target's squared vol error becomes a quadratic in those, from its own Jacobian.

Errors are weighted mean squares of the vol error over the target's typical vol.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.marginals import plain_coefficients
from heston_vae.arbitrage_free.projection import project
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.jit import each
from heston_vae.core.progress import track
from heston_vae.core.target import Target
from heston_vae.latent.components import principal_components

_PROBES = 16  # targets that stand for all the others, where an average is enough
_FOLDS = 5
_NOISES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)  # tried by cross-validation, as fractions of the vol
_CANDIDATES = 4  # times as many directions as are kept are first taken from the coefficients
# An error of 1 in every coefficient counts as this relative vol error, seen by the quotes or not.
_UNSEEN_ERROR = 0.01
_SLIGHT = 0.01  # of the largest output's standard deviation: smaller ones are not scaled up


class Quadratics(NamedTuple):
    """Each target's error at x is (x - best)' metric (x - best) + floor."""

    best: Array  # (targets, directions)
    metric: Array  # (targets, directions, directions)
    floor: Array  # (targets,)


def _probes(count: int) -> Array:
    return np.unique(np.linspace(0, count - 1, _PROBES).astype(int))


def _precision(target: Target, noise: float) -> Array:
    return np.sqrt(target.weight) / np.hypot(noise * target.level, target.uncertainty)


class ProjectedTargets:
    """`noise` is that of one vol, as a fraction of it; `coefficients` are (targets, maturities × GAPS).

    `references` say what each surface does where it has no quotes. Without them, it departs from a
    flat surface as the data typically does.
    """

    def __init__(
        self,
        targets: list[Target],
        maturities: Array,
        references: Sequence[Array] | None,
        progress: bool,
    ) -> None:
        self.targets, self.maturities = targets, maturities
        probes = [targets[n] for n in _probes(len(targets))]
        # One step tighter than the best, because training averages noise away but would learn a bias.
        misses = list(each(lambda noise: self._cross_validate(probes, noise), _NOISES))
        self.noise = _NOISES[max(int(np.argmin(misses)) - 1, 0)]
        if references is None:
            departures = [
                self._project(one, self.noise, self._flat(one)) - self._flat(one) for one in probes
            ]
            typical = np.median(departures, axis=0)
            references = [self._flat(target) + typical for target in targets]
        pairs = list(zip(targets, references, strict=True))
        projected = each(lambda pair: self._project(pair[0], self.noise, pair[1]).ravel(), pairs)
        self.coefficients = np.array(list(track(projected, len(targets), "Projecting", progress)))

    def _evaluator(self, target: Target) -> Evaluator:
        return Evaluator(self.maturities, target.days, target.log_moneyness)

    def _flat(self, target: Target) -> Array:
        return plain_coefficients(target.level * np.sqrt(self.maturities / DAYS_PER_YEAR))

    def _project(self, target: Target, noise: float, reference: Array) -> Array:
        precision, evaluator = _precision(target, noise), self._evaluator(target)
        return project(
            evaluator, lambda vols: ((vols - target.vol) * precision, precision), reference
        )

    def _cross_validate(self, probes: list[Target], noise: float) -> float:
        """The absolute error on points that are hidden from a projection which assumes `noise`."""
        total = 0.0
        for n, target in enumerate(probes):
            if len(target.vol) >= _FOLDS:
                hide = np.arange(len(target.vol)) % _FOLDS == n % _FOLDS
                shown, hidden = target.select(~hide), target.select(hide)
                coefficients = self._project(shown, noise, self._flat(shown))
                miss = self._evaluator(hidden).evaluate(coefficients).vols - hidden.vol
                total += np.mean(np.abs(miss) * np.sqrt(hidden.weight)) / target.level
        return total

    def _scale(self, target: Target) -> Array:
        """What turns a target's vol errors into residuals whose squares add up to its error."""
        precision = _precision(target, self.noise)
        return precision / (target.level * np.linalg.norm(precision))

    def error(self, n: int, coefficients: Array) -> float:
        """Of target n, by pricing."""
        target = self.targets[n]
        miss = self._evaluator(target).evaluate(coefficients).vols - target.vol
        return float(np.sum((miss * self._scale(target)) ** 2))

    def _quadratic(self, n: int, mean: Array, directions: Array) -> tuple[Array, Array, float]:
        target, own = self.targets[n], self.coefficients[n]
        evaluator, scale = self._evaluator(target), self._scale(target)
        evaluation, nearest = evaluator.evaluate(own), directions @ (own - mean)
        to_nearest = mean + nearest @ directions - own
        slopes = evaluator.jacobian(evaluation, np.vstack([directions, to_nearest]).T)
        jacobian = slopes[:, :-1] * scale[:, None]
        residuals = (evaluation.vols + slopes[:, -1] - target.vol) * scale
        metric = jacobian.T @ jacobian + _UNSEEN_ERROR**2 / len(mean) * np.eye(len(nearest))
        gradient = residuals @ jacobian
        step = np.linalg.solve(metric, gradient)
        return nearest - step, metric, max(residuals @ residuals - step @ gradient, 0.0)

    def _quadratics(self, rows: Sequence[int], mean: Array, directions: Array) -> Quadratics:
        """In x, for coefficients = mean + x @ directions, which must be orthonormal."""
        found = each(lambda n: self._quadratic(n, mean, directions), rows)
        return Quadratics(*map(np.array, zip(*found, strict=True)))

    def _directions(self, training: int, count: int) -> tuple[Array, Array]:
        """The mean, and the directions that move the vols most; not those that move the coefficients most."""
        mean, candidates, _ = principal_components(
            self.coefficients[:training], _CANDIDATES * count
        )
        metric = self._quadratics(_probes(training).tolist(), mean, candidates).metric.mean(axis=0)
        to_vols = np.linalg.cholesky(metric)
        moves = (self.coefficients[:training] - mean) @ candidates.T @ to_vols
        mixes = np.linalg.solve(to_vols.T, principal_components(moves, count)[1].T)
        return mean, np.linalg.qr(mixes)[0].T @ candidates

    def compressed(
        self, training: int, count: int, components: Array | None
    ) -> tuple[Array, Quadratics]:
        """Components, as `affine` takes them, and every target's error in terms of them.

        Unless they are given, `count` are chosen from the first `training` targets. Outputs are then
        uncorrelated, in order of their effect on the vols, and of variance 1 unless that is slight.
        """
        if components is None:
            mean, directions = self._directions(training, count)
        else:
            mean, directions = components[-1], np.linalg.qr(components[:-1].T)[0].T
        best, metric, floor = self._quadratics(range(len(self.targets)), mean, directions)
        to_vols = np.linalg.cholesky(metric[:training].mean(axis=0))
        if components is None:
            centre, axes, stds = principal_components(best[:training] @ to_vols, count)
            rows = np.vstack([np.hypot(stds, _SLIGHT * stds[0])[:, None] * axes, centre])
            components = rows @ np.linalg.inv(to_vols) @ directions
            components[-1] += mean
        mixes, centre = components[:-1] @ directions.T, (components[-1] - mean) @ directions.T
        outputs = (best - centre) @ to_vols @ np.linalg.pinv(mixes @ to_vols)
        return components, Quadratics(outputs, mixes @ metric @ mixes.T, floor)
