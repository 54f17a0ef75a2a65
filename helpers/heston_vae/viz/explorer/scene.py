"""What the explorer holds, apart from any widget. Its controls change this, and then show it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.surface import Surface
from heston_vae.core.target import Target
from heston_vae.latent.fit import Fit
from heston_vae.latent.history import Fits
from heston_vae.latent.model import Model
from heston_vae.latent.steering import FIRM, STEPS, steered

Point = tuple[float, float]  # days and log-moneyness
_OTHERS_GIVE = 0.15  # of a vol


class Pin(NamedTuple):
    z: Array
    surface: Surface


class Scene:
    """`z` is the one source of truth, and `surface` follows it.

    `fit` is that of the day on show, if any. `held` are the vols of the points that are pinned.
    While it `is_plain`, surfaces leave out that fit's clock and detail.
    """

    def __init__(self, model: Model, start: Fit | Fits | ArrayLike | None) -> None:
        self.model = model
        self.history: Fits | None = None
        self.fit: Fit | None = None
        if isinstance(start, Fit | Fits):
            model.check_fit("start", start.model)
        if isinstance(start, Fits):
            self.history = start[start.is_fitted]
            start = self.history[-1]
        if isinstance(start, Fit):
            self.fit, start = start, start.z
        self.start = (
            np.zeros(model.latent_dims) if start is None else model.checked_codes(start, "start")
        )
        if self.start.ndim > 1:
            raise ValueError(
                f"start must be one fit or code, got a batch of shape {self.start.shape[:-1]}"
            )
        self.reset()

    def reset(self) -> None:
        self.pins: list[Pin] = []
        self.is_plain = False
        self.target: Surface | None = None
        if self.fit and isinstance(self.fit.target, Surface):
            self.target = self.fit.target
        self.move_to(self.start)

    @property
    def quotes(self) -> Any:
        return self.fit.quotes if self.fit and not isinstance(self.fit.target, Surface) else None

    def quoted_vols(self) -> Array:
        """The surface's at each quote; NaN beyond the grid of the article's model."""
        days, k = (self.quotes.column(name) for name in ("days", "log_moneyness"))
        rows = np.isfinite(self.fit.vols.ravel()) if self.fit else slice(None)
        vols = np.full(len(days), np.nan)
        vols[rows] = self.surface.at(days[rows], k[rows])
        return vols

    def decode(self, z: Array) -> Surface:
        return self.fit.decode(z) if self.fit and not self.is_plain else self.model.decode(z)

    def move_to(self, z: ArrayLike) -> None:
        """It lets go of the held points, since they move too."""
        z = self.model.checked_codes(z)
        if z.ndim > 1:
            raise ValueError(f"z must be one code, got the shape {z.shape}")
        self.z, self.surface = checks.frozen(z), self.decode(z)
        self.held: dict[Point, float] = {}

    def show_day(self, day: int) -> None:
        assert self.history
        self.fit = fit = self.history[day]
        self.start, self.is_plain = fit.z, False
        self.move_to(fit.z)

    def pull(
        self, point: Point, vol: float, origin: Pin, others: list[Point], steps: int = STEPS
    ) -> None:
        """To a code with that vol there, and the held ones. The `others` move no more than they must."""
        firm = self.held | {point: vol}
        days, k = np.transpose([*firm, *(one for one in others if one not in firm)])
        vols, gives = origin.surface.at(days, k), np.full(len(k), _OTHERS_GIVE)
        vols[: len(firm)], gives[: len(firm)] = list(firm.values()), FIRM
        wanted = Target(days, k, vols, np.ones(len(k)), gives * vols)

        def decode(z: Array) -> Surface:
            return self.surface if z is self.z else self.decode(z)

        held = {one: firm[one] for one in self.held}
        self.move_to(steered(self.model, wanted, origin.z, self.z, decode, steps))
        self.held = held

    def hold_or_release(self, point: Point) -> None:
        if self.held.pop(point, None) is None:
            self.held[point] = float(self.surface.at(*point))
