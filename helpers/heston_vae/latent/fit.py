"""A model fitted to a surface, a batch of surfaces, or quotes."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.arbitrage_free import far_end
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface, checked_points
from heston_vae.core import checks, storage, tree
from heston_vae.core.blas import one_blas_thread
from heston_vae.core.calendar import CALENDAR_TIME, trading_time
from heston_vae.core.checks import Array
from heston_vae.core.coverage import Coverage
from heston_vae.core.grid import Grid, checked_days
from heston_vae.core.jit import each
from heston_vae.core.progress import track
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.core.target import as_targets
from heston_vae.latent import bands, refinement, stored_solution, tables
from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.events import event_table
from heston_vae.latent.previous import Previous, days_between
from heston_vae.latent.solution import Solution, solve, timing_for
from heston_vae.pricing.vanillas import Vanillas

if TYPE_CHECKING:
    from pandas import DataFrame

    from heston_vae.core.quotes import Quotes

MAX_DRAWS = 10_000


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
        solutions: list[Solution],
        is_refined: bool = False,
    ) -> None:
        self.model, self.target, self.is_refined = model, target, is_refined
        self._solutions = solutions
        self._batch_shape = target.batch_shape if isinstance(target, Surface) else ()
        points = target.grid.shape if isinstance(target, Surface) else (len(target),)
        vols = [one.refined_vols if is_refined else one.vols for one in solutions]
        pairs = list(zip((one.target for one in solutions), vols, strict=True))

        self.z = self._stack([one.posterior.z for one in solutions], (model.latent_dims,))
        self.vols = self._stack(vols, points)
        self.outside = self._stack([one.known & np.isnan(own) for one, own in pairs], points)
        self.rmse = self._stack([one.rmse(own) for one, own in pairs])
        self.noise = self._stack([one.posterior.noise for one in solutions])
        self.doubt = self._stack([one.doubt for one in solutions])
        self.in_range = self.doubt == ""
        if is_refined and self.doubt:
            self.doubt = f"before refining, {self.doubt}"

    def _rolled_to(self, quotes: "Quotes") -> Previous:
        earlier = self._single("previous")
        days = days_between(self.quotes, quotes)
        return Previous.rolled(
            earlier.departure, earlier.denoised, days, trading_time(quotes.clock)
        )

    def _check_one(self, what: str) -> None:
        if self._batch_shape:
            raise ValueError(f"{what} needs one target, got a batch of shape {self._batch_shape}")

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
        solution = self._solutions[0]
        return self._marked(solution.refined if self.is_refined else solution.surface)

    def decode(self, z: ArrayLike) -> Surface:
        """`model.decode` on this fit's clock, and with the detail that refining or `previous` added.

        So the fit's own code gives its own surface, and a code near it gives one near that.
        """
        clock = self.surface.clock if self._solutions[0].is_timed else CALENDAR_TIME
        if not (self.is_refined or self._solutions[0].previous):
            return self.model.decode(z, clock)
        z, own = self.model.checked_codes(z), self.surface
        if z.ndim > 1:
            return Surface.concatenate([self.decode(one) for one in z])
        if np.array_equal(z, self.z):
            return own
        plain: Any = self.model.decode(z, clock)
        return self._marked(plain.stretched(self._detail, own.maturities, own.spline))

    @cached_property
    def _detail(self) -> Array:
        plain: Any = self.model.decode(self.z)
        return self.surface.log_ratios() / plain.log_ratios(
            self.surface.maturities, self.surface.spline
        )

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
        """The quotes' table with each one's `expiry`, `fitted_vol`, `richness` and `in_arbitrage`.

        Richness is how far the bid is above the fitted vol, or if negative, the ask below it: 0 inside
        the spread. A quote without a spread counts by its vol.
        """
        self._check_one("to_frame")
        return tables.by_quote(self.quotes, self.vols.ravel()[self._solutions[0].target.known])

    def to_grid(
        self,
        *,
        strikes: ArrayLike | None = None,
        deltas: ArrayLike | None = None,
        expiries: ArrayLike | None = None,
    ) -> "DataFrame":
        """Vols with a row for each expiry, and a column for each strike or forward delta.

        By default they are the quoted expiries, and the usual deltas. A put's delta is negative.
        """
        self._check_one("to_grid")
        if strikes is None:
            self._single("a grid by delta")
        return tables.grid(self.quotes, self.surface, strikes, deltas, expiries)

    def to_csv(self, path: PathLike, **grid: ArrayLike) -> None:
        """Writes `to_frame()`; or `to_grid`, given any of its arguments. `read_quotes` reads either."""
        storage.write_csv(path, self.to_grid(**grid) if grid else self.to_frame())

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
        return Vanillas(self.quotes, strike, expiry, call).prices(self.surface, exercise)

    def greeks(
        self,
        strike: ArrayLike,
        expiry: ArrayLike,
        call: ArrayLike = True,
        *,
        exercise: str = "european",
    ) -> "DataFrame":
        """A row for each option: price, vol, delta, gamma, vega, theta and smile_delta.

        Vols stay with their strikes, except that for `smile_delta` the smile moves with the spot. Delta
        is by the spot, vega per unit of vol, and theta per year.
        """
        self._check_one("greeks")
        return Vanillas(self.quotes, strike, expiry, call).greeks(self.surface, exercise)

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
        solution = self._single("refine")
        with one_blas_thread():
            return Fit(self.model, self.target, [solution], is_refined=True)

    def _stored_solutions(self) -> list[dict[str, Any]]:
        kept = "refined" if self.is_refined else "surface"
        is_kept = self.model.is_arbitrage_free and not self._batch_shape
        return [stored_solution.stored(one, kept if is_kept else None) for one in self._solutions]

    def _stored(self) -> dict[str, Any]:
        target, solutions = self.target, self._stored_solutions()
        aim: dict[str, Any]
        if isinstance(target, Surface):
            aim = {
                "surface": [target.grid.days, target.grid.log_moneyness, target.vols, target.stderr]
            }
        else:
            from heston_vae.core import stored_quotes

            aim = {"quotes": stored_quotes.stored(target)}
        return aim | {"solutions": solutions, "is_refined": self.is_refined}

    @classmethod
    def _restored(cls, model: SurfaceDecoder, stored: dict[str, Any]) -> "Fit":
        from heston_vae.core import stored_quotes

        target: Surface | Quotes
        if "surface" in stored:
            days, k, *values = stored["surface"]
            target = Surface(Grid(days, k), *values)
        else:
            target = stored_quotes.restored(stored["quotes"])
        solutions = [stored_solution.restored(model, one) for one in stored["solutions"]]
        return cls(model, target, solutions, stored["is_refined"])

    def save(self, path: PathLike) -> None:
        """Store everything, the model included. `load_fit` gives it back, with prices to the last bit."""
        storage.write(
            path, "fit", {}, tree.packed(self._stored() | {"model": self.model._stored()})
        )


def checked_noise(noise: float | None) -> float | None:
    return None if noise is None else float(checks.within("noise, as a decimal vol,", noise, 0, 1))


def fitted(
    model: SurfaceDecoder,
    target: Any,
    noise: float | None = None,
    events: Any = None,
    previous: Fit | None = None,
) -> Fit:
    """See `Model.fit`."""
    noise, targets = checked_noise(noise), as_targets(target)[0]
    guesses, is_quotes = model.encoder_guess(target), not isinstance(target, Surface)
    for name, value in {"events": events, "previous": previous}.items():
        if value is not None and not (is_quotes and model.is_arbitrage_free):
            raise ValueError(
                f"{name} needs quotes and an arbitrage-free model, got {target} and {model}"
            )
    if previous is not None:
        checks.instance("previous", previous, Fit)
        model.check_fit("previous", previous.model)
    with one_blas_thread():
        rolled = previous._rolled_to(target) if previous else None
        timing = timing_for(model, target, targets[0], events, rolled) if is_quotes else None

        def one(n: int) -> Solution:
            guess = None if guesses is None else guesses.reshape(len(targets), -1)[n]
            return solve(model, targets[n], noise, guess, is_quotes, timing, rolled)

        return Fit(model, target, list(track(each(one, range(len(targets))), len(targets), "Fit")))
