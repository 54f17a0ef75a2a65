"""A surface as curves to draw. Stills, GIFs and the explorer all show these."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heston_vae.core import black, checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.surface import Surface
from heston_vae.viz.style import DAYS_LABEL, STRIKE_LABEL, VOL_LABEL

KINDS = ("smiles", "surface", "term_structure", "density")
QUANTITIES = {"vol": VOL_LABEL, "total_variance": "total variance (vol² × years)"}
_DENSITY_CURVES = 6


class Curves(NamedTuple):
    x: Array  # (curves, points)
    y: Array
    days: Array  # (curves,), for colour; NaN for a curve across maturities


@dataclass(frozen=True)
class View:
    """`surface` has the same curves as `smiles`, and a `Camera` turns them into three dimensions."""

    kind: str = "smiles"
    quantity: str = "vol"

    def __post_init__(self) -> None:
        checks.one_of("view", self.kind, KINDS)
        checks.one_of("quantity", self.quantity, QUANTITIES)

    @property
    def labels(self) -> tuple[str, str]:
        if self.kind == "density":
            return STRIKE_LABEL, "density of log(spot / forward)"
        if self.kind == "term_structure":
            return DAYS_LABEL, f"at-the-money {QUANTITIES[self.quantity]}"
        return STRIKE_LABEL, QUANTITIES[self.quantity]

    def span(self, grid: Grid) -> tuple[float, float]:
        """The horizontal range."""
        ends = (0, grid.days[-1]) if self.kind == "term_structure" else grid.log_moneyness[[0, -1]]
        return float(ends[0]), float(ends[1])

    def curves(self, surface: Surface) -> Curves:
        if surface.batch_shape:
            raise ValueError(f"surface must be a single surface, got a batch of {len(surface)}")
        grid = surface.grid
        if self.kind == "density":
            return _densities(surface)
        if self.kind == "term_structure":
            vols = surface.at(grid.days, 0.0)
            return Curves(grid.days[None], self._shown(vols, grid.years)[None], np.full(1, np.nan))
        values = self._shown(surface.vols, grid.years[:, None])
        return Curves(np.broadcast_to(grid.log_moneyness, grid.shape), values, grid.days)

    def within_quotes(self, surface: Surface) -> Curves:
        """The curves, with gaps where a fitted surface is extrapolated."""
        x, y, days = self.curves(surface)
        points = (x, 0.0) if self.kind == "term_structure" else (days[:, None], x)
        return Curves(x, np.where(surface.extrapolated(*points), np.nan, y), days)

    def _shown(self, vols: Array, years: Array) -> Array:
        return 100 * vols if self.quantity == "vol" else vols**2 * years

    def limits(self, surfaces: Iterable[Surface]) -> tuple[float, float]:
        """A vertical range that holds all of `surfaces`."""
        values = np.concatenate([self.curves(surface).y.ravel() for surface in surfaces])
        if np.isnan(values).all():
            raise ValueError(f"surface must have vols to draw in the {self.kind} view, got none")
        low, high = np.nanmin(values), np.nanmax(values)
        margin = 0.04 * max(high - low, 0.1 * high)
        from_zero = self.kind == "density" or self.quantity == "total_variance"
        return 0.0 if from_zero else max(float(low - margin), 0.0), float(high + margin)


def _densities(surface: Surface) -> Curves:
    """From second differences of call prices, so that a butterfly arbitrage shows as negative."""
    grid = surface.grid
    # The shortest maturities are spikes that would flatten the rest.
    rows = np.linspace(len(grid.days) // 5, len(grid.days) - 1, _DENSITY_CURVES).astype(int)
    rows, k = np.unique(rows), grid.log_moneyness
    strike = np.exp(k)
    log_otm = black.log_otm_price(k, np.sqrt(surface.total_variance[rows]))
    slopes = np.diff(black.option_price(log_otm, np.ones(1), strike, True)) / np.diff(strike)
    density = 2 * np.diff(slopes) / (k[2:] - k[:-2])
    return Curves(np.broadcast_to(k[1:-1], density.shape), density, grid.days[rows])
