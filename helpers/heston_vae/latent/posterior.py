"""The posterior of the latent code given one target: its mode, and draws from it.

The mode minimises Σ weight × (residual / noise)² + |z|², by damped Gauss-Newton. The last term is
the prior, which matters only when the quotes are few or noisy.
"""

import math
from functools import cached_property

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.least_squares import Linearised, damped_step, minimise
from heston_vae.core.target import Target
from heston_vae.latent.decoder import Observation, Observer, SurfaceDecoder

_SCREENING_POINTS = 48  # of a target, to choose where a search starts
# The noises and prior scales that are weighed, evenly spaced in their logs.
_NOISES, _MOST_NOISE = 41, 0.1  # of the vol
_PRIOR_SCALES = np.geomspace(1, 20, 21)
_SETTLED = math.log(1.33)  # a smaller change of either is not worth another descent
# The rest were tuned for bands that cover, and for doubts about targets from outside the article's box.
_LEAST_NOISE = 0.2  # of the model's error: at a few points a fit does better than over a surface
_ALLOWED_MODEL_ERRORS, _ALLOWED_NOISES, _ALLOWED_OF_VOL = 5, 2, 0.0025
_ALLOWED_RADIUS, _ALLOWED_OUTSIDE = 1.3, 0.25  # of the longest code; of the points


def _deviance(jacobian: Array, data: Array, noises: Array, prior_scales: Array) -> Array:
    """-2 log evidence of data = jacobian @ z + noise, for z ~ N(0, scale²): (scales, noises)."""
    points, latents = jacobian.shape
    strengths, directions = np.linalg.eigh(jacobian.T @ jacobian)
    precisions = np.maximum(strengths, 0) + (noises / prior_scales)[..., None] ** 2
    explained = np.sum((data @ jacobian @ directions) ** 2 / precisions, axis=-1)
    volume = np.log(precisions).sum(axis=-1) + 2 * latents * np.log(prior_scales / noises)
    return (data @ data - explained) / noises**2 + volume + 2 * points * np.log(noises)


class Posterior:
    """`z` is the mode; `vols` are its vols at the target's points, NaN outside the model's range."""

    def __init__(
        self,
        model: SurfaceDecoder,
        target: Target,
        noise: float | None = None,
        guess: Array | None = None,
    ) -> None:
        self.model, self.target, self.stated_noise = model, target, noise
        covered = model.covers(target)
        self.outside = target.known & ~covered
        used = target.known & covered & (target.weight > 0)
        if not used.any():
            raise ValueError(f"the target must have a point in the range of {model}, got none")
        self.used = target if used.all() else target.select(used)
        self.level = self.used.level
        self.model_error = max(model.error, 1e-6) * self.level
        self._root_weight = np.sqrt(self.used.weight)

        mode = self._mode(
            self._nearest_start() if guess is None or np.isnan(guess).any() else guess
        )
        self.z, self.misfit = mode.x, self._misfit(mode.state)
        self.vols = np.full(len(used), np.nan)
        self.vols[used] = mode.state.vols
        if (rest := covered & ~used).any():
            self.vols[rest] = model.decode(self.z).at(target.days[rest], target.log_moneyness[rest])

    def _mode(self, start: Array) -> Linearised:
        """Search from `start`, and from elsewhere if that may have ended in a local minimum."""
        observe, origin = self.model.observer(self.used), np.zeros_like(start)
        best = self._search(observe, start)
        if self.model.kinked:
            ends = [self._descend(observe, z, observe(z)) for z in (origin, self._nearest_start())]
            return min(best, *ends, key=lambda end: end.cost)
        if self._misfit(best.state) > self._allowed_misfit / 2:
            other = self._descend(observe, origin, observe(origin))
            if other.cost < 0.9 * best.cost:
                return self._search(observe, other.x)
        return best

    def _search(self, observe: Observer, z: Array) -> Linearised:
        """Descend from z, and again whenever the likely noise or prior's scale has changed much."""
        seen = observe(z)
        self.noise, self.prior_scale = math.inf, 1.0
        for _ in range(5):
            noise, prior_scale = self._likely_scales(z, seen)
            changes = self.noise / noise, self.prior_scale / prior_scale
            if all(abs(math.log(change)) < _SETTLED for change in changes):
                break
            self.noise, self.prior_scale = noise, prior_scale
            best = self._descend(observe, z, seen)
            z, seen = best.x, best.state
        return best

    def _misfit(self, seen: Observation) -> float:
        return math.sqrt(np.average((seen.vols - self.used.vol) ** 2, weights=self.used.weight))

    @cached_property
    def _allowed_misfit(self) -> float:
        quoted = float(np.sqrt(np.mean(self.used.weight * self.used.uncertainty**2)))
        return max(
            _ALLOWED_MODEL_ERRORS * self.model_error,
            _ALLOWED_OF_VOL * self.level,
            _ALLOWED_NOISES * (self.stated_noise or quoted),
        )

    def _nearest_start(self) -> Array:
        codes, surfaces = self.model.starting_points
        few = self.used.select(slice(None, None, 1 + len(self.used.vol) // _SCREENING_POINTS))
        misses = (surfaces.at(few.days, few.log_moneyness) - few.vol) ** 2 @ few.weight
        return codes[np.nanargmin(misses)]

    def _likely_scales(self, z: Array, seen: Observation) -> tuple[float, float]:
        """The noise and the prior's scale, averaged in logs by the linearised model's evidence.

        The prior's scale is 1, unless the model can extrapolate.
        """
        least = _LEAST_NOISE * self.model_error
        if self.stated_noise is None:
            noises = least * (_MOST_NOISE * self.level / least) ** (
                np.arange(_NOISES) / (_NOISES - 1)
            )
        else:
            noises = np.full(1, math.hypot(self.stated_noise, least))
        scales = _PRIOR_SCALES[:, None] if self.model.extrapolates else np.ones((1, 1))
        jacobian = seen.jacobian * self._root_weight[:, None]
        data = jacobian @ z - seen.residuals * self._root_weight
        deviance = _deviance(jacobian, data, noises, scales) + 2 * np.log(
            scales
        )  # wide is unlikely
        odds = np.exp((deviance.min() - deviance) / 2)
        noise, prior_scale = (
            math.exp(np.sum(odds * np.log(x)) / odds.sum()) for x in (noises, scales)
        )
        # Errors of neighbouring quotes go together, so a dense chain says less than its size suggests.
        crowding = len(data) / self.model.independent_quotes if self.stated_noise is None else 1.0
        return noise * math.sqrt(max(crowding, 1.0)), prior_scale

    def _descend(
        self,
        observe: Observer,
        z: Array,
        seen: Observation,
        shift: Array | float = 0.0,
        centre: Array | float = 0.0,
    ) -> Linearised:
        """Minimise |residuals / noise + shift|² + |z / prior_scale - centre|², times spread²."""
        scale = self._root_weight * (self.prior_scale / self.noise)

        def linearise(z: Array, seen: Observation | None = None) -> Linearised:
            seen = seen or observe(z)
            residuals = seen.residuals * scale + self.prior_scale * shift
            offset = z - self.prior_scale * centre
            jacobian = seen.jacobian * scale[:, None]
            hessian = jacobian.T @ jacobian + np.eye(len(z))
            gradient = residuals @ jacobian + offset

            def propose(damping: float) -> tuple[Array, float]:
                step, expected = damped_step(hessian, gradient, damping * stiffness)
                return z + step, expected

            return Linearised(z, float(residuals @ residuals + offset @ offset), propose, seen)

        start = linearise(z, seen)
        stiffness = start.cost + 1.0  # at damping 1, a step of length 1 costs all there is to gain
        return minimise(
            linearise, start, damping=0.03, relative=1e-4, absolute=1e-3, evaluations=60
        )

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """n codes, each the mode for jittered quotes and a jittered prior.

        That is an exact posterior draw for a linear decoder, and it follows a curved one.
        """
        observe = self.model.observer(self.used)
        seen, points = observe(self.z), len(self.used.vol)
        jitters = ((rng.normal(size=points), rng.normal(size=len(self.z))) for _ in range(n))
        return np.array([self._descend(observe, self.z, seen, *jitter).x for jitter in jitters])

    @property
    def doubt(self) -> str:
        """Why the target is not something that the model knows; "" if it is."""
        allowed = self._allowed_misfit
        radius, longest = float(np.linalg.norm(self.z)), self.model.longest_code
        if self.misfit > allowed:
            return f"the error, {self.misfit * 1e4:.1f} bp, is over the {allowed * 1e4:.1f} bp expected"
        if radius > _ALLOWED_RADIUS * longest:
            return f"|z| is {radius:.1f}, and the prior's draws stay under {longest:.1f}"
        if self.outside.sum() > _ALLOWED_OUTSIDE * self.target.known.sum():
            return (
                f"{self.outside.sum()} of the points are beyond the model's maturities or strikes"
            )
        return ""
