"""The posterior of the latent code given one target: its mode, and draws from it.

The mode minimises Σ weight × (residual / noise)² + |z|², by damped Gauss-Newton. The last term is
the prior, which matters only when the quotes are few or noisy.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.least_squares import Linearised, damped_step, minimise
from heston_vae.core.target import Target

if TYPE_CHECKING:
    from heston_vae.latent.model import Model, Observation

_LADDER = np.linspace(0, 1, 41)
_WIDEST_SPREAD = 20.0
_SCREENING_POINTS = 48


class Posterior:
    """`z` is the mode; `vols` are its vols at the target's points, NaN outside the model's range."""

    def __init__(
        self, model: "Model", target: Target, noise: float | None, guess: Array | None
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
        # At a few points a fit can do much better than the model's error over a whole surface.
        self._least_noise = 0.2 * self.model_error
        self._root_weight = np.sqrt(self.used.weight)
        observe = model.observer(self.used)

        z = self._nearest_anchor() if guess is None or np.isnan(guess).any() else guess
        best = self._search(observe, z)
        origin = np.zeros_like(z)
        if model.kinked:
            starts = origin, self._nearest_anchor()
            ends = [self._descend(observe, start, observe(start)) for start in starts]
            best = min(best, *ends, key=lambda end: end.cost)
        elif self._misfit(best.state) > self._allowed_misfit / 2:  # it may be a local minimum
            other = self._descend(observe, origin, observe(origin))
            if other.cost < 0.9 * best.cost:
                best = self._search(observe, other.x)
        self.z, seen = best.x, best.state
        self.misfit = self._misfit(seen)

        self.vols = np.full(len(used), np.nan)
        self.vols[used] = seen.vols
        if (rest := covered & ~used).any():
            self.vols[rest] = model.decode(self.z).at(target.days[rest], target.log_moneyness[rest])

    def _search(self, observe: Any, z: Array) -> Linearised:
        """Descend from z, and again whenever the likely noise or spread has changed much."""
        seen = observe(z)
        self.noise, self.spread = 0.0, 1.0
        for _ in range(5):
            noise, spread = self._likely_scales(z, seen)
            if 0.75 < self.noise / noise < 1.33 and 0.75 < self.spread / spread < 1.33:
                break
            self.noise, self.spread = noise, spread
            best = self._descend(observe, z, seen)
            z, seen = best.x, best.state
        return best

    def _misfit(self, seen: "Observation") -> float:
        return math.sqrt(np.average((seen.vols - self.used.vol) ** 2, weights=self.used.weight))

    @cached_property
    def _allowed_misfit(self) -> float:
        quoted = float(np.sqrt(np.mean(self.used.weight * self.used.uncertainty**2)))
        return max(5 * self.model_error, 0.0025 * self.level, 2 * (self.stated_noise or quoted))

    def _nearest_anchor(self) -> Array:
        codes, surfaces = self.model.anchors
        few = self.used.select(slice(None, None, 1 + len(self.used.vol) // _SCREENING_POINTS))
        misses = (surfaces.at(few.days, few.log_moneyness) - few.vol) ** 2 @ few.weight
        return codes[np.nanargmin(misses)]

    def _likely_scales(self, z: Array, seen: "Observation") -> tuple[float, float]:
        """The noise, and the prior's spread, that the linearised model finds likely.

        The noise's own prior is flat in its log. The spread is 1, unless the model can extrapolate.
        """
        if self.stated_noise is None:
            noises = self._least_noise ** (1 - _LADDER) * (0.1 * self.level) ** _LADDER
        else:
            noises = np.full(1, math.hypot(self.stated_noise, self._least_noise))
        spreads = (
            _WIDEST_SPREAD ** _LADDER[::2, None] if self.model.extrapolates else np.ones((1, 1))
        )
        jacobian = seen.jacobian * self._root_weight[:, None]
        data = jacobian @ z - seen.residuals * self._root_weight
        strengths, directions = np.linalg.eigh(jacobian.T @ jacobian)
        totals = (
            np.maximum(strengths, 0) + (noises / spreads)[..., None] ** 2
        )  # (spreads, noises, latents)
        explained = np.sum((data @ jacobian @ directions) ** 2 / totals, axis=-1)
        deviance = (data @ data - explained) / noises**2 + np.log(totals).sum(axis=-1)
        deviance += 2 * (len(data) - len(z)) * np.log(noises) + 2 * (len(z) + 1) * np.log(spreads)
        odds = np.exp((deviance.min() - deviance) / 2)
        noise, spread = (math.exp(np.sum(odds * np.log(x)) / odds.sum()) for x in (noises, spreads))
        # Errors of neighbouring quotes go together, so a dense chain says less than its size suggests.
        crowding = len(data) / self.model.independent_quotes if self.stated_noise is None else 1.0
        return noise * math.sqrt(max(crowding, 1.0)), spread

    def _descend(
        self, observe: Any, z: Array, seen: "Observation", shift: Any = 0.0, centre: Any = 0.0
    ) -> Linearised:
        """Minimise |residuals / noise + shift|² + |z / spread - centre|², times spread²."""
        scale = self._root_weight * (self.spread / self.noise)

        def linearise(z: Array, seen: "Observation | None" = None) -> Linearised:
            seen = seen or observe(z)
            residuals = seen.residuals * scale + self.spread * shift
            offset = z - self.spread * centre
            jacobian = seen.jacobian * scale[:, None]
            hessian = jacobian.T @ jacobian + np.eye(len(z))
            gradient = residuals @ jacobian + offset

            def propose(damping: float) -> tuple[Array, float]:
                step, expected = damped_step(hessian, gradient, damping * stiffness)
                return z + step, expected

            return Linearised(z, residuals @ residuals + offset @ offset, propose, seen)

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
        if radius > 1.3 * longest:
            return f"|z| is {radius:.1f}, and the prior's draws stay under {longest:.1f}"
        if self.outside.sum() > 0.25 * self.target.known.sum():
            return (
                f"{self.outside.sum()} of the points are beyond the model's maturities or strikes"
            )
        return ""
