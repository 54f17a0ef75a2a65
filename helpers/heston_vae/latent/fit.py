"""A model fitted to a surface, a batch of surfaces, or quotes."""

from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.jit import each
from heston_vae.core.progress import track
from heston_vae.core.surface import Surface
from heston_vae.core.target import as_targets
from heston_vae.latent.posterior import Posterior
from heston_vae.latent.smooth.surface import SmoothSurface

if TYPE_CHECKING:
    from heston_vae.core.quotes import Quotes
    from heston_vae.latent.model import Model

MAX_DRAWS = 10_000


class Fit:
    """The result of `model.fit`. For a batch, every attribute has the batch's axes first.

    z: the most probable code.
    vols: at the target's points, in its order; NaN where `outside`.
    outside: which of the target's points are beyond the model's range, and so were not fitted.
    rmse: unweighted, in decimal vol, over the other points.
    noise: the standard deviation of a quote that the fit assumed.
    in_range: whether the target is something that the model knows; if not, `doubt` says why.
    """

    def __init__(self, model: "Model", target: Any, noise: float | None = None) -> None:
        if noise is not None:
            noise = float(checks.within("noise, as a decimal vol,", noise, 0, 1))
        self.model, self.target = model, target
        targets, self._batch_shape, self._point_shape = as_targets(target)
        guesses = model.encoder_guess(target)

        def solve(n: int) -> Posterior:
            guess = None if guesses is None else guesses.reshape(len(targets), -1)[n]
            return Posterior(model, targets[n], noise, guess)

        self._posteriors = found = list(
            track(each(solve, range(len(targets))), len(targets), "Fit")
        )
        self.z = self._stack([p.z for p in found], (model.latent_dims,))
        self.vols = self._stack([p.vols for p in found], self._point_shape)
        self.outside = self._stack([p.outside for p in found], self._point_shape)
        self.rmse = self._stack([p.target.rmse(p.vols) for p in found])
        self.noise = self._stack([p.noise for p in found])
        self.doubt = self._stack([p.doubt for p in found])
        self.in_range = self.doubt == ""

    def _stack(self, values: list[Any], shape: tuple[int, ...] = ()) -> Any:
        return (
            np.reshape(values, self._batch_shape + shape)
            if self._batch_shape or shape
            else values[0]
        )

    @cached_property
    def surface(self) -> Surface:
        """The fitted surface on the model's grid; `.at` gives it anywhere else."""
        return self.model.decode(self.z)

    def __repr__(self) -> str:
        text = f"RMSE {np.sqrt(np.mean(np.square(self.rmse))) * 1e4:.2f} bp"
        if self.outside.any():
            text += f", {self.outside.sum():,} points outside the model's range left out"
        if self._batch_shape:
            return f"Fit({text}, {self.in_range.sum():,} of {self.in_range.size:,} in range)"
        return f"Fit({text}, {'in range' if self.in_range else 'NOT in range: ' + self.doubt})"

    @cached_property
    def quotes(self) -> "Quotes":
        """The target as quotes, with their date, forwards and discount factors."""
        from heston_vae.core.quotes import Quotes

        if isinstance(self.target, Surface):
            return Quotes(self.target.to_frame().query("vol > 0"))
        return self.target

    def price(self, strike: Any, expiry: Any, call: Any = True) -> Array:
        """European option prices in the quotes' currency. `expiry` is a date, or a number of days."""
        days = checks.positive("the days to expiry", self.quotes.days_until(expiry))
        strike, forward = checks.positive("strike", strike), self.quotes.forward(days)
        return (
            self.quotes.discount(days)
            * forward
            * self.surface.price(days, np.log(strike / forward), call)
        )

    def sample(self, n: int, seed: int = 0) -> Surface:
        """n surfaces from the posterior, along a new first axis."""
        n = checks.whole("n", n, 1, MAX_DRAWS)
        checks.affordable("the surfaces", (n, *self._batch_shape, self.model.grid.size))
        rng = np.random.default_rng(checks.random_seed(seed))
        codes = np.stack([posterior.draw(n, rng) for posterior in self._posteriors], axis=1)
        return self.model.decode(codes.reshape(n, *self.z.shape))

    def bands(
        self, level: float = 0.9, *, at: tuple[Any, Any] | None = None, n: int = 200, seed: int = 0
    ) -> tuple[Array, Array]:
        """Lower and upper vols that hold the true surface with probability `level`, point by point.

        They are on the model's grid, or `at` (days, log_moneyness). They allow for the posterior
        and for the model's own error.
        """
        level = float(checks.within("level", level, 0.01, 0.999))
        surfaces = self.sample(n, seed)
        vols = surfaces.vols if at is None else surfaces.at(*at)
        low, middle, high = np.quantile(
            vols, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0, method="weibull"
        )
        # Far from the training data, the model's error grows as the prior's spread does.
        spreads = np.reshape([p.spread for p in self._posteriors], self._batch_shape)
        own = NormalDist().inv_cdf((1 + level) / 2) * self.model.error * (middle.T * spreads.T).T
        return middle - np.hypot(middle - low, own), middle + np.hypot(high - middle, own)

    def refine(self) -> "Fit":
        """A new fit, freed from the decoder to go through bid and ask; or through the mids.

        It is still smooth and free of arbitrage, so quotes that hold arbitrage cannot all be met.
        `z` and `in_range` stay those of the latent fit.
        """
        return RefinedFit(self)


class RefinedFit(Fit):
    def __init__(self, fit: Fit) -> None:
        from heston_vae.latent.smooth.refine import refine

        start = fit.model.decode(fit.z)
        if not isinstance(start, SmoothSurface) or start.batch_shape:
            raise ValueError(f"refine needs one target and an arbitrage-free model, got {start}")
        vars(self).update(vars(fit))
        self.doubt = fit.doubt and f"before refining, {fit.doubt.removeprefix('before refining, ')}"
        self._start, target = start, self._posteriors[0].target
        reached = target.days <= start.maturities[-1]
        self.surface = refine(start, target.select(reached & target.known & (target.weight > 0)))
        vols = np.full(len(reached), np.nan)
        vols[reached] = self.surface.at(target.days[reached], target.log_moneyness[reached])
        self.vols, self.rmse = vols.reshape(self._point_shape), target.rmse(vols)
        self.outside = (target.known & ~reached).reshape(self._point_shape)

    def sample(self, n: int, seed: int = 0) -> Surface:
        """The latent fit's posterior surfaces, each given the same adjustment as its mode."""
        from heston_vae.latent.smooth.refine import carry_over

        return carry_over(super().sample(n, seed), self._start, self.surface)
