"""The arbitrage-free model: its decoder gives coefficients, and any coefficients give a valid surface."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.arbitrage_free.evaluator import Evaluation, Evaluator
from heston_vae.arbitrage_free.marginals import Marginals, marginals_from
from heston_vae.arbitrage_free.prices import polynomials
from heston_vae.arbitrage_free.spline import GAPS, basis
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core.calendar import BusinessTime
from heston_vae.core.checks import Array, Mask, Singles
from heston_vae.core.target import Target
from heston_vae.latent.decoder import Observation, Observer
from heston_vae.latent.dense import affine
from heston_vae.latent.model import Model

if TYPE_CHECKING:
    from torch import Tensor

WIDEST_REACH = 80.0  # standard deviations; the lognormal tail takes over at about 100
_LINEAR_RADIUS = 5  # times the longest code: how far a linear decoder is followed


@dataclass(eq=False, repr=False, kw_only=True)
class ArbitrageFreeModel(Model):
    architecture: ClassVar[str] = "arbitrage-free"
    is_arbitrage_free: ClassVar[bool] = True
    stored_arrays: ClassVar[tuple[str, ...]] = (*Model.stored_arrays, "maturities", "reach")

    maturities: Array  # the days that have a row of coefficients
    # The strikes that it covers, as a `Target.distance`.
    reach: Array = field(default_factory=lambda: np.array([-WIDEST_REACH, WIDEST_REACH]))

    @property
    def free_radius(self) -> float:
        return self.longest_code * (_LINEAR_RADIUS if self.extrapolates else 1)

    def features(self, vols: Array) -> Array:
        read = vols[..., self.mask]
        return np.log(np.where(read > 0, read, np.nan))

    def coefficients(self, z: Array) -> Array:
        flat = affine(self.autoencoder.decode(self.limit_radius(z, np.tanh)), self.components)
        return flat.reshape(*z.shape[:-1], len(self.maturities), GAPS)

    def _decode(self, z: Array, clock: BusinessTime) -> ArbitrageFreeSurface:
        return ArbitrageFreeSurface(self.grid, self.maturities, self.coefficients(z), clock)

    def _torch_vols(self, outputs: "Tensor", days: ArrayLike, log_moneyness: ArrayLike) -> "Tensor":
        from heston_vae.arbitrage_free.layer import differentiable_vols

        coefficients = affine(outputs, outputs.new_tensor(self.components))
        return differentiable_vols(self.maturities, coefficients, days, log_moneyness)

    def covers(self, target: Target) -> Mask:
        distance = target.distance
        too_far = (distance < self.reach[0]) | (distance > self.reach[1])
        return (target.days <= self.maturities[-1]) & ~too_far

    @cached_property
    def _starting_marginals(self) -> list[tuple[Marginals, Array]]:
        found = (marginals_from(rows, basis()) for rows in self.coefficients(self.starting_codes))
        return [(marginals, polynomials(marginals)) for marginals in found]

    def starting_vols(self, target: Target) -> Array:
        evaluator = Evaluator(self.maturities, target.days, target.log_moneyness)
        return np.array([evaluator.of_marginals(*one).vols for one in self._starting_marginals])

    @cached_property
    def _single_components(self) -> Singles:
        return np.ascontiguousarray(self.components[:-1].T, np.float32)

    def linearised(self) -> Callable[[Array, Evaluator], tuple[Evaluation, Array]]:
        """A function of one code and some points: its surface there, and the vols' Jacobian by it."""
        decoder = self.autoencoder.linearised_decoder()

        def at(z: Array, evaluator: Evaluator) -> tuple[Evaluation, Array]:
            if math.hypot(*z) <= self.free_radius:
                outputs, tangents = decoder(z)
            else:
                limited, step = self.limit_radius(z, np.tanh), 1e-6
                outputs, tangents = decoder(limited)
                stepped = self.limit_radius(z + step * np.eye(len(z)), np.tanh)
                tangents = (stepped - limited) / step @ tangents
            evaluation = evaluator.evaluate(affine(outputs, self.components))
            moving = self._single_components[evaluator.first_row * GAPS :]
            return evaluation, evaluator.jacobian(
                evaluation, moving @ tangents.T.astype(np.float32)
            )

        return at

    def observer(self, target: Target) -> Observer:
        evaluator = Evaluator(self.maturities, target.days, target.log_moneyness)
        at = self.linearised()

        def observe(z: Array) -> Observation:
            evaluation, jacobian = at(z, evaluator)
            return Observation(evaluation.vols, evaluation.vols - target.vol, jacobian)

        return observe
