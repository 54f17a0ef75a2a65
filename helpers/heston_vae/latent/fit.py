"""A model fitted to a surface, a batch of surfaces, or quotes."""

from copy import copy
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.arbitrage_free.refine import carry_over, refine
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.implied import is_american
from heston_vae.core.jit import each
from heston_vae.core.progress import track
from heston_vae.core.surface import Surface
from heston_vae.core.target import as_targets
from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.posterior import Posterior
from heston_vae.pricing import american

if TYPE_CHECKING:
    from heston_vae.core.quotes import Quotes

MAX_DRAWS = 10_000
MAX_RELATIVE_STRIKE = 10.0


class Fit:
    """The result of `model.fit`. For a batch, every attribute has the batch's axes first.

    z: the most probable code.
    vols: at the target's points, in its order; NaN where `outside`.
    outside: which of the target's points are beyond the model's range, and so were not fitted.
    rmse: unweighted, in decimal vol, over the other points.
    noise: the standard deviation of a quote that the fit assumed.
    in_range: whether the target is something that the model knows; if not, `doubt` says why.
    """

    def __init__(
        self, model: SurfaceDecoder, target: "Surface | Quotes", noise: float | None = None
    ) -> None:
        if noise is not None:
            noise = float(checks.within("noise, as a decimal vol,", noise, 0, 1))
        self.model, self.target = model, target
        self._refinement: tuple[ArbitrageFreeSurface, ArbitrageFreeSurface] | None = None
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

    def price(
        self,
        strike: ArrayLike,
        expiry: ArrayLike,
        call: ArrayLike = True,
        *,
        exercise: str = "european",
    ) -> Array:
        """Option prices in the quotes' currency. `expiry` is a date, or a number of days.

        An "american" one has the surface's vol at its strike, and the quotes' rate and dividends.
        """
        quotes = self.quotes
        days = checks.positive("the days to expiry", quotes.days_until(expiry))
        strike, forward = checks.positive("strike", strike), quotes.forward(days)
        if not quotes.has_currency:
            allowed = "a fraction of the forward, since the quotes have no spot= or forward"
            checks.require("strike", strike, strike < MAX_RELATIVE_STRIKE, allowed)
        discount, k = quotes.discount(days), np.log(strike / forward)
        if not is_american(exercise):
            return discount * forward * self.surface.price(days, k, call)

        years = days / DAYS_PER_YEAR
        spot = (
            forward if quotes.terms.on_futures else quotes.terms.implied_spot or quotes.forward(0)
        )
        terms = spot, forward, -np.log(discount) / years, strike, years, checks.flags("call", call)
        vols, *flat = np.broadcast_arrays(self.surface.at(days, k + 0 * terms[-1]), *terms)
        spot, forward, rate, strike, years, is_call = (term.flatten() for term in flat)
        cash = quotes.terms.cash
        options = american.with_forward(
            spot, forward, rate, strike, years, is_call, cash, 0 * years
        )
        return american.prices(vols.flatten(), options, cash).reshape(vols.shape)[()]

    def sample(self, n: int, seed: int = 0) -> Surface:
        """n surfaces from the posterior, along a new first axis."""
        n = checks.whole("n", n, 1, MAX_DRAWS)
        checks.affordable("the surfaces", (n, *self._batch_shape, self.model.grid.size))
        rng = np.random.default_rng(checks.random_seed(seed))
        codes = np.stack([posterior.draw(n, rng) for posterior in self._posteriors], axis=1)
        surfaces: Any = self.model.decode(codes.reshape(n, *self.z.shape))
        # After `refine`, each gets the adjustment that the mode got.
        return carry_over(surfaces, *self._refinement) if self._refinement else surfaces

    def bands(
        self,
        level: float = 0.9,
        *,
        at: tuple[ArrayLike, ArrayLike] | None = None,
        n: int = 200,
        seed: int = 0,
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
        # Far from the training data, the model's error grows as the prior's scale does.
        scales = np.reshape([p.prior_scale for p in self._posteriors], self._batch_shape)
        own = NormalDist().inv_cdf((1 + level) / 2) * self.model.error * (middle.T * scales.T).T
        return middle - np.hypot(middle - low, own), middle + np.hypot(high - middle, own)

    def refine(self) -> "Fit":
        """A new fit, freed from the decoder to go through bid and ask; or through the mids.

        It is still smooth and free of arbitrage, so quotes that hold arbitrage cannot all be met.
        `z` and `in_range` stay those of the latent fit.
        """
        start = self.model.decode(self.z)
        if not isinstance(start, ArbitrageFreeSurface) or start.batch_shape:
            raise ValueError(f"refine needs one target and an arbitrage-free model, got {start}")
        target = self._posteriors[0].target
        reached = target.days <= start.maturities[-1]
        surface = refine(start, target.select(reached & target.known & (target.weight > 0)))
        vols = np.full(len(reached), np.nan)
        vols[reached] = surface.at(target.days[reached], target.log_moneyness[reached])

        refined = copy(self)
        refined.surface, refined._refinement = surface, (start, surface)
        refined.vols, refined.rmse = vols.reshape(self._point_shape), target.rmse(vols)
        refined.outside = (target.known & ~reached).reshape(self._point_shape)
        if self.doubt and not self._refinement:
            refined.doubt = f"before refining, {self.doubt}"
        return refined
