"""The posterior of a fit's unknowns given one target: its mode, and draws from it.

The mode minimises Σ weight × (residual / noise)² + |x|², by damped Gauss-Newton. The last term is
the prior, which matters only when the quotes are few or noisy. Wild quotes lose their weight.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.least_squares import Linearised, damped_step, minimise
from heston_vae.core.target import Target
from heston_vae.latent.decoder import Observation, Observer
from heston_vae.latent.unknowns import Unknowns

_SCREENING_POINTS = 48  # of a target, to choose where a search starts
# The noises and prior scales that are weighed, evenly spaced in their logs.
_NOISES, _MOST_NOISE = 41, 0.1  # of the vol
_PRIOR_SCALES = np.geomspace(1, 20, 21)
_SETTLED = math.log(1.33)  # a smaller change of either is not worth another descent
_LEAST_NOISE = 0.2  # of the model's error: at a few points a fit does better than over a surface
_POOR_MODEL_ERRORS, _POOR_OF_VOL = 2.5, 0.00125  # a fit that misses by more is tried again
_REAL_QUOTES = 3.0  # times that, since they miss by more than synthetic ones at the best minimum
_WILD_MISSES, _WILD_OF_VOL = 8.0, 0.1  # a quote is wild past so many median misses, and this far
_ALWAYS_WILD = 0.4  # in log vol, unless the fit is still that far from most quotes
_SLIGHT_GAIN = 1e-3  # of the cost; on real quotes, for each of them
_WING = 2.5  # standard deviations
_NOISE_STD = 1.2  # of its log, where a prior expects one


def _deviance(jacobian: Array, data: Array, noises: Array, prior_scales: Array) -> Array:
    """-2 log evidence of data = jacobian @ z + noise, for z ~ N(0, scale²): (scales, noises)."""
    points, latents = jacobian.shape
    strengths, directions = np.linalg.eigh(jacobian.T @ jacobian)
    precisions = np.maximum(strengths, 0) + (noises / prior_scales)[..., None] ** 2
    explained = np.sum((data @ jacobian @ directions) ** 2 / precisions, axis=-1)
    volume = np.log(precisions).sum(axis=-1) + 2 * latents * np.log(prior_scales / noises)
    return (data @ data - explained) / noises**2 + volume + 2 * points * np.log(noises)


def trust(target: Target, vols: Array, by_smile: bool = False) -> Array:
    """From 1 for a quote that `vols` explain, to 0 for a wild one.

    `by_smile` forgives a miss that a whole smile shares, as it does after an event.
    """
    misses = np.log(np.maximum(vols, 1e-9) / target.vol)
    if by_smile:
        order = np.lexsort((misses, target.days))
        _, first, counts = np.unique(target.days[order], return_index=True, return_counts=True)
        misses[order] -= np.repeat(misses[order][first + counts // 2] * (counts > 2), counts)
    sizes = np.abs(misses)
    median = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
    in_the_wings = 1 + np.minimum(
        (target.distance / _WING) ** 2, 1.5
    )  # models are further off there
    usual = min(_WILD_MISSES * median, max(_ALWAYS_WILD, 3 * median))
    wild = np.maximum(usual, _WILD_OF_VOL * in_the_wings)
    beyond_spread = np.maximum(sizes - target.uncertainty / target.vol, 0)
    return 1 - (2 * beyond_spread / wild - 1).clip(0, 1) ** 2 * 0.999999


class Mode(NamedTuple):
    """Where a search ended."""

    x: Array
    noise: float
    prior_scale: float
    root_weight: Array  # of each point; a wild one has lost its own


class Posterior:
    """`x` is the mode, and `z` its code. The model must cover all of the target.

    The search starts from the code `guess`, and there is none if the `mode` is known.
    """

    def __init__(
        self,
        unknowns: Unknowns,
        target: Target,
        noise: float | None = None,
        guess: Array | None = None,
        mode: Mode | None = None,
    ) -> None:
        self.unknowns, self.model, self.target = unknowns, unknowns.model, target
        self.stated_noise, self.level = noise, target.level
        self.model_error = max(self.model.error, 1e-6) * self.level
        if mode:
            self.x, self.noise, self.prior_scale, self._root_weight = mode
        else:
            if guess is None or np.isnan(guess).any():
                guess = self._nearest_start()
            best = self._best_from(guess)
            self.x, self.seen = best.x, best.state
        self.z = unknowns.code(self.x)

    @property
    def mode(self) -> Mode:
        return Mode(self.x, self.noise, self.prior_scale, self._root_weight)

    @cached_property
    def seen(self) -> Observation:
        return self._observe(self.x)

    @property
    def misfit(self) -> float:
        return self._misfit(self.seen)

    @cached_property
    def _observe(self) -> Observer:
        return self.unknowns.observer(self.target)

    def __getstate__(self) -> dict[str, object]:
        """Without that closure, so that a fit can go to another process."""
        return {name: value for name, value in vars(self).items() if name != "_observe"}

    def _best_from(self, start: Array) -> Linearised:
        """Search from `start`, and from elsewhere if that may have ended in a local minimum."""
        origin = np.zeros(self.unknowns.size)
        best = self._search(np.append(start, origin[len(start) :]))
        if self.model.kinked:
            ends = [self._descend(x, self._observe(x)) for x in (origin, self._nearest_start())]
            return min(best, *ends, key=lambda end: end.cost)
        quoted = np.sqrt(np.mean(self._root_weight**2 * self.target.uncertainty**2))
        errors = _POOR_MODEL_ERRORS * (_REAL_QUOTES if self.unknowns.timing else 1)
        poor = errors * self.model_error, _POOR_OF_VOL * self.level
        if self._misfit(best.state) > max(*poor, self.stated_noise or quoted):
            other = self._descend(origin, self._observe(origin))
            if other.cost < 0.9 * best.cost:
                return self._search(other.x)
        return best

    def _search(self, x: Array) -> Linearised:
        """Descend from x, and again while the wild quotes, likely noise or prior's scale change much."""
        seen, trusted = self._observe(x), np.ones(1)
        self.noise, self.prior_scale = math.inf, 1.0
        for _ in range(6):
            before, trusted = trusted, trust(self.target, seen.vols, bool(self.unknowns.timing))
            self._root_weight = np.sqrt(self.target.weight * trusted)
            noise, prior_scale = self._likely_scales(x, seen)
            changes = self.noise / noise, self.prior_scale / prior_scale
            is_settled = all(abs(math.log(change)) < _SETTLED for change in changes)
            if is_settled and np.abs(trusted - before).max() < 0.5:
                break
            self.noise, self.prior_scale = noise, prior_scale
            best = self._descend(x, seen)
            x, seen = best.x, best.state
        return best

    def _misfit(self, seen: Observation) -> float:
        misses = (seen.vols - self.target.vol) * self._root_weight
        return math.sqrt(misses @ misses / (self._root_weight @ self._root_weight))

    def _nearest_start(self) -> Array:
        if self.unknowns.prior:
            return np.zeros(self.model.latent_dims)
        few = self.target.select(slice(None, None, 1 + len(self.target.vol) // _SCREENING_POINTS))
        misses = np.abs(self.model.starting_vols(few) - few.vol)
        nearest = np.nanargmin(np.minimum(misses, _WILD_OF_VOL * 2 * self.level) @ few.weight)
        return self.model.starting_codes[nearest]

    @property
    def _crowding(self) -> float:
        """Errors of neighbouring quotes go together, so a dense chain says less than its size suggests."""
        counts_as = self.model.independent_quotes if self.stated_noise is None else math.inf
        return math.sqrt(max(len(self.target.vol) / counts_as, 1.0))

    @property
    def own_noise(self) -> float:
        """Of one quote, without that allowance."""
        return self.noise / self._crowding

    def _likely_scales(self, x: Array, seen: Observation) -> tuple[float, float]:
        """The noise and the prior's scale, averaged in logs by the linearised model's evidence.

        The prior's scale is 1, unless the model can extrapolate or the prior is a narrow one.
        """
        least = _LEAST_NOISE * self.model_error
        if self.stated_noise is None:
            noises = least * (_MOST_NOISE * self.level / least) ** (
                np.arange(_NOISES) / (_NOISES - 1)
            )
        else:
            noises = np.full(1, math.hypot(self.stated_noise, least))
        prior = self.unknowns.prior
        may_widen = prior.may_widen if prior else self.model.extrapolates
        scales = _PRIOR_SCALES[:, None] if may_widen else np.ones((1, 1))
        jacobian = seen.jacobian * self._root_weight[:, None]
        data = jacobian @ x - seen.residuals * self._root_weight
        deviance = _deviance(jacobian, data, noises, scales)
        deviance += 2 * np.log(scales)  # wide is unlikely
        if prior and prior.noise:
            deviance += (np.log(noises / prior.noise) / _NOISE_STD) ** 2
        odds = np.exp((deviance.min() - deviance) / 2)
        noise, prior_scale = (
            math.exp(np.sum(odds * np.log(values)) / odds.sum()) for values in (noises, scales)
        )
        return noise * self._crowding, prior_scale

    def _descend(
        self, x: Array, seen: Observation, shift: Array | float = 0.0, centre: Array | float = 0.0
    ) -> Linearised:
        """Minimise |residuals / noise + shift|² + |x / prior_scale - centre|², times prior_scale²."""
        scale = self._root_weight * (self.prior_scale / self.noise)

        def linearise(x: Array, seen: Observation | None = None) -> Linearised:
            seen = seen or self._observe(x)
            residuals = seen.residuals * scale + self.prior_scale * shift
            offset = x - self.prior_scale * centre
            jacobian = seen.jacobian * scale[:, None]
            hessian = jacobian.T @ jacobian + np.eye(len(x))
            gradient = residuals @ jacobian + offset

            def propose(damping: float) -> tuple[Array, float]:
                step, expected = damped_step(hessian, gradient, damping * stiffness)
                return x + step, expected

            return Linearised(x, float(residuals @ residuals + offset @ offset), propose, seen)

        start = linearise(x, seen)
        stiffness = start.cost + 1.0  # at damping 1, a step of length 1 costs all there is to gain
        # A draw's noise is most of its cost, so a share of that cost would stop it before it moved.
        relative = 1e-4 if np.isscalar(shift) else 0.0
        absolute = _SLIGHT_GAIN * (len(self.target.vol) if self.unknowns.timing else 1)
        return minimise(
            linearise, start, damping=0.03, relative=relative, absolute=absolute, evaluations=60
        )

    def at_the_money(self, days: Array) -> Array:
        return self.unknowns.surface(self.x).at(days, 0.0)

    def code_covariance(self) -> Array:
        """Of z, for the decoder as it is linearised at the mode."""
        jacobian, latents = (
            self.seen.jacobian * (self._root_weight / self.noise)[:, None],
            len(self.z),
        )
        precision = jacobian.T @ jacobian + np.eye(len(self.x)) / self.prior_scale**2
        covariance, prior = np.linalg.inv(precision)[:latents, :latents], self.unknowns.prior
        return prior.root @ covariance @ prior.root.T if prior else covariance

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """n values of x, each the mode for jittered quotes and a jittered prior.

        That is an exact posterior draw for a linear decoder, and it follows a curved one.
        """
        sizes = len(self.target.vol), len(self.x)
        jitters = ([rng.normal(size=size) for size in sizes] for _ in range(n))
        return np.array([self._descend(self.x, self.seen, *jitter).x for jitter in jitters])
