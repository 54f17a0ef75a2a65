"""A model fitted to a surface, a batch of surfaces, or quotes."""

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.arbitrage_free import far_end
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface, checked_points
from heston_vae.core import checks
from heston_vae.core.blas import one_blas_thread
from heston_vae.core.calendar import CALENDAR_TIME, trading_time
from heston_vae.core.checks import Array
from heston_vae.core.coverage import Coverage
from heston_vae.core.grid import DAYS_PER_YEAR, checked_days
from heston_vae.core.implied import is_american
from heston_vae.core.jit import each
from heston_vae.core.progress import track
from heston_vae.core.surface import Surface
from heston_vae.core.target import as_targets
from heston_vae.latent import bands, refinement
from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.events import event_table
from heston_vae.latent.previous import Previous, days_between
from heston_vae.latent.solution import Solution, timing_for
from heston_vae.pricing import american

if TYPE_CHECKING:
    from pandas import DataFrame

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
    in_range: whether the latent fit reproduces the target; if not, `doubt` says by how much.
    """

    def __init__(
        self,
        model: SurfaceDecoder,
        target: "Surface | Quotes",
        noise: float | None = None,
        events: Any = None,
        previous: "Fit | None" = None,
    ) -> None:
        if noise is not None:
            noise = float(checks.within("noise, as a decimal vol,", noise, 0, 1))
        self.model, self.target, self.is_refined = model, target, False
        targets, self._batch_shape, self._point_shape = as_targets(target)
        guesses, is_quotes = model.encoder_guess(target), not isinstance(target, Surface)
        for name, value in {"events": events, "previous": previous}.items():
            if value is not None and not (is_quotes and model.is_arbitrage_free):
                raise ValueError(
                    f"{name} needs quotes and an arbitrage-free model, got {target} and {model}"
                )
        with one_blas_thread():
            rolled = None if previous is None else self._rolled(previous)
            timing = (
                timing_for(model, self.quotes, targets[0], events, rolled) if is_quotes else None
            )

            def solve(n: int) -> Solution:
                guess = None if guesses is None else guesses.reshape(len(targets), -1)[n]
                return Solution(model, targets[n], noise, guess, is_quotes, timing, rolled)

            found = list(track(each(solve, range(len(targets))), len(targets), "Fit"))
        self._solutions = found
        self.z = self._stack([one.posterior.z for one in found], (model.latent_dims,))
        self.vols = self._stack([one.vols for one in found], self._point_shape)
        self.outside = self._stack([one.outside for one in found], self._point_shape)
        self.rmse = self._stack([one.target.rmse(one.vols) for one in found])
        self.noise = self._stack([one.posterior.noise for one in found])
        self.doubt = self._stack([one.doubt for one in found])
        self.in_range = self.doubt == ""

    def _rolled(self, previous: "Fit") -> Previous:
        checks.instance("previous", previous, Fit)
        self.model.check_fit("previous", previous.model)
        earlier = previous._single("previous")
        days = days_between(previous.quotes, self.quotes)
        # Refining follows the noise of rough quotes, which will not be there tomorrow.
        surface = earlier.smoothed if earlier.departure.bins.is_rough else earlier.refined
        return Previous.rolled(earlier.departure, surface, days, trading_time(self.quotes.clock))

    def _single(self, what: str) -> Solution:
        if self._batch_shape or not self.model.is_arbitrage_free:
            raise ValueError(
                f"{what} needs one target and an arbitrage-free model, got {self.surface}"
            )
        return self._solutions[0]

    def _stack(self, values: list[Any], shape: tuple[int, ...] = ()) -> Any:
        return (
            np.reshape(values, self._batch_shape + shape)
            if self._batch_shape or shape
            else values[0]
        )

    @property
    def _has_departure(self) -> bool:
        """Whether bands and samples come from a `Departure`, and not from codes alone."""
        return self.is_refined or self._solutions[0].is_timed

    def _marked(self, surface: Any) -> Any:
        counted = self._solutions[0].counted
        surface.coverage = Coverage.of(counted.days, counted.log_moneyness)
        return surface

    @cached_property
    def surface(self) -> Any:
        """The fitted surface on the model's grid; `.at` gives it anywhere else."""
        if self._batch_shape:
            return self.model.decode(self.z)
        return self._marked(self._solutions[0].surface)

    def decode(self, z: ArrayLike) -> Surface:
        """`model.decode` on this fit's clock: with its calendar and events."""
        clock = self.surface.clock if self._solutions[0].is_timed else CALENDAR_TIME
        return self.model.decode(z, clock)

    @cached_property
    def events(self) -> "DataFrame":
        """A row for each event that was given or found, with its implied move."""
        return event_table(
            self._single("events").events(self.is_refined), self.surface, self.quotes
        )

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

    def to_frame(self) -> "DataFrame":
        """The quotes' table with each one's `expiry`, `fitted_vol`, and `richness`.

        That is how far the bid is above the fitted vol, or if negative, the ask below it: 0 inside the
        spread. A quote without a spread counts by its vol.
        """
        import pandas as pd

        if self._batch_shape:
            raise ValueError(f"to_frame needs one target, got a batch of shape {self._batch_shape}")
        quotes = self.quotes
        table, fitted = quotes.table.copy(), self.vols.ravel()[self._solutions[0].target.known]
        if quotes.time is not None and "expiry" not in table:
            expiry = quotes.time + pd.to_timedelta(table["days"], "D")
            table.insert(0, "expiry", expiry.dt.round("min"))
        sides = (quotes.column(name) for name in ("bid_vol", "ask_vol"))
        bid, ask = (np.where(np.isnan(side), table["vol"], side) for side in sides)
        return table.assign(fitted_vol=fitted, richness=fitted.clip(bid, ask) - fitted)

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
        rng, first = np.random.default_rng(checks.random_seed(seed)), self._solutions[0]
        with one_blas_thread():
            if self._has_departure:
                around = first.refined if self.is_refined else first.smoothed
                return self._marked(refinement.draws(first.departure, around, n, rng))
            codes = np.stack([one.draw_codes(n, rng) for one in self._solutions], axis=1)
        surfaces = self.model.decode(codes.reshape(n, *self.z.shape))
        return surfaces if self._batch_shape else self._marked(surfaces)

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
        and for the model's own error. `n` samples set them, unless the fit is refined or has a clock.
        """
        level = float(checks.within("level", level, 0.01, 0.999))
        if self._has_departure:
            grid = self.model.grid
            points = (grid.days[:, None], grid.log_moneyness) if at is None else at
            days, k, shape = checked_points(*points)
            with one_blas_thread():
                departure = self._solutions[0].departure
                low, high = bands.from_departure(departure, self.surface, level, days, k)
            return low.reshape(shape)[()], high.reshape(shape)[()]

        surfaces = self.sample(n, seed)
        vols = surfaces.vols if at is None else surfaces.at(*at)
        # Far from the training data, the model's error grows as the prior's scale does.
        scales = [one.posterior.prior_scale for one in self._solutions]
        point_axes = vols.ndim - 1 - len(self._batch_shape)
        errors = self.model.error * np.reshape(scales, self._batch_shape + (1,) * point_axes)
        if at is not None and isinstance(surfaces, ArbitrageFreeSurface):
            errors = np.hypot(
                errors, far_end.uncertainty(checked_days(at[0]), surfaces.maturities[-1])
            )
        return bands.from_samples(vols, level, errors)

    def refine(self) -> "Fit":
        """A new fit, freed from the decoder to go through bid and ask; or through the mids.

        It is still smooth and free of arbitrage, so quotes that hold arbitrage cannot all be met.
        `z` and `in_range` stay those of the latent fit.
        """
        solution, refined = self._single("refine"), copy(self)
        vars(refined).pop("events", None)
        with one_blas_thread():
            refined.surface, refined.is_refined = self._marked(solution.refined), True
        vols = refined.surface.at(solution.target.days, solution.target.log_moneyness)
        refined.vols, refined.rmse = vols.reshape(self._point_shape), solution.target.rmse(vols)
        refined.outside = np.zeros(self._point_shape, bool)
        if self.doubt and not self.is_refined:
            refined.doubt = f"before refining, {self.doubt}"
        return refined
