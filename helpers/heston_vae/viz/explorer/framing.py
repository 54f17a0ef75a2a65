"""Which maturities and strikes the explorer draws, so that they suit what is shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.surface import Surface
from heston_vae.viz.explorer.scene import Scene
from heston_vae.viz.views import Curves, View

ACROSS = ("strike", "delta")
_MOST_SMILES, _MOST_PLAIN_SMILES, _POINTS = 8, 20, 60  # each costs the browser time in every frame
_REACH, _TWO_YEARS = 2.3, 740  # in standard deviations, and in days
_TOO_WIDE = 8.0  # the highest vol over the lowest, on a model's own grid


@dataclass(frozen=True, eq=False, kw_only=True)
class Framing(View):
    """A view of any surface at the points of `grid` that are in `mask`.

    One expiry may be drawn against `across`, such as strikes, in place of its log-moneyness.
    """

    grid: Grid
    mask: Mask
    across: Array | None = None
    across_label: str = ""

    @property
    def labels(self) -> tuple[str, str]:
        return self.across_label or super().labels[0], super().labels[1]

    def span(self, grid: Grid) -> tuple[float, float]:
        return super().span(grid) if self.across is None else (self.across[0], self.across[-1])

    def sampled(self, surface: Surface) -> Surface:
        days, k = self.grid.points()
        low, high = surface.strike_range
        shown = self.mask.ravel() & (k >= low) & (k <= high)
        if type(surface) is Surface:
            shown &= (days >= surface.grid.days[0]) & (days <= surface.grid.days[-1])
        vols = np.full(len(days), np.nan)
        vols[shown] = surface.at(days[shown], k[shown])
        return Surface(self.grid, vols.reshape(self.grid.shape))

    def curves(self, surface: Surface) -> Curves:
        x, y, days = super().curves(self.sampled(surface))
        return Curves(self.x_of(x), y, days)

    def x_of(self, k: Array) -> Array:
        return k if self.across is None else np.interp(k, self.grid.log_moneyness, self.across)

    def y_of(self, vols: Array, days: Array) -> Array:
        return self._shown(vols, days / DAYS_PER_YEAR)

    def vol_of(self, y: float, days: float) -> float:
        return (
            y / 100 if self.quantity == "vol" else float(np.sqrt(max(y, 0) * DAYS_PER_YEAR / days))
        )


def expiries(scene: Scene) -> Array:
    """Those that are quoted, or else the model's."""
    if not (scene.fit and scene.quotes):
        return scene.model.grid.days
    days = scene.quotes.column("days")  # the article's model has no vols beyond its grid
    return np.unique(days if scene.model.is_arbitrage_free else days[np.isfinite(scene.fit.vols)])


def _spread_out(days: Array) -> Array:
    if days[0] < _TWO_YEARS / 4:
        days = days[days <= _TWO_YEARS]
    if len(days) <= _MOST_SMILES:
        return days
    wanted = np.log(np.geomspace(days[0] + 10, days[-1] + 10, _MOST_SMILES))
    return np.unique(days[np.abs(wanted[:, None] - np.log(days + 10)).argmin(axis=1)])


def _ends(scene: Scene, days: Array, reach: float) -> Array:
    """Each smile's lowest and highest log-moneyness, (days, 2): within its quotes, and that reach."""
    surface, root_years = scene.surface, np.sqrt(days[:, None] / DAYS_PER_YEAR)
    ends = np.zeros((len(days), 2))
    if not scene.model.is_arbitrage_free:
        return ends + surface.strike_range
    for _ in range(3):  # a distance is in the strike's own total vol
        ends = (np.array([-reach, reach]) * root_years * surface.at(days[:, None], ends)).clip(
            -3, 3
        )
    if scene.quotes:
        quoted = scene.quotes.table.groupby("days")["log_moneyness"].agg(["min", "max"]).loc[days]
        inside = np.clip(quoted.to_numpy(), ends[:, :1], ends[:, 1:])
        margin = 0.04 * np.diff(ends)
        ends = np.where(np.diff(inside) > 2 * margin, inside + margin * [-0.5, 0.5], ends)
    return ends


def _suits_its_grid(scene: Scene) -> bool:
    """A model without quotes is shown on its own grid, unless that reaches far into the wings."""
    grid, surface = scene.model.grid, scene.surface
    if scene.quotes or not scene.model.is_arbitrage_free:
        return not scene.quotes
    is_small = len(grid.days) <= _MOST_PLAIN_SMILES and grid.days[-1] <= _TWO_YEARS
    return is_small and bool(np.nanmax(surface.vols) < _TOO_WIDE * np.nanmin(surface.vols))


def _smiles(scene: Scene, is_whole: bool) -> tuple[Grid, Mask]:
    """A density or a solid needs each smile whole."""
    own = scene.model.grid
    if _suits_its_grid(scene):
        k = own.log_moneyness
        if scene.model.is_arbitrage_free:
            k = np.linspace(k[0], k[-1], _POINTS if len(k) > 1 else 1)
        grid = Grid(own.days if len(own.days) <= _MOST_PLAIN_SMILES else _spread_out(own.days), k)
        return grid, np.ones(grid.shape, bool)
    days = _spread_out(expiries(scene))
    ends = _ends(scene, days, _REACH)
    narrowest = np.diff(ends).min() / 2
    low, high = np.arcsinh(np.array([ends.min(), ends.max()]) / narrowest)
    k = narrowest * np.sinh(np.linspace(low, high, 2 * _POINTS))
    return Grid(days, k), is_whole | ((k >= ends[:, :1] - 1e-9) & (k <= ends[:, 1:] + 1e-9))


def _one_expiry(scene: Scene, days: float, across: str) -> dict[str, Any]:
    low, high = _ends(scene, np.array([days]), 2.8 if across == "delta" else 4.0)[0]
    grid = Grid([days], np.linspace(low, high, 2 * _POINTS))
    k, quotes = grid.log_moneyness, scene.quotes
    if across == "delta":
        total_vol = scene.surface.at(days, k) * np.sqrt(days / DAYS_PER_YEAR)
        deltas = np.fmax.accumulate(np.nan_to_num(100 * ndtr(k / total_vol - total_vol / 2)))
        x, label = deltas, "put delta (%)"
    elif quotes and "forward" in quotes.table:
        x, label = quotes.forward(days) * np.exp(k), "strike"
    else:
        x, label = np.exp(k), "strike / forward"
    return {"grid": grid, "mask": np.ones(grid.shape, bool), "across": x, "across_label": label}


def framed(scene: Scene, kind: str, quantity: str, expiry: float | None, across: str) -> Framing:
    if kind == "smiles" and expiry is not None:
        return Framing(kind, quantity, **_one_expiry(scene, expiry, across))
    if kind == "term_structure":
        quoted = expiries(scene)
        first, last = quoted[[0, -1]] if len(quoted) > 1 else quoted * [0.5, 2]
        between = np.linspace(first**0.5, last**0.5, _POINTS)[1:-1] ** 2
        grid = Grid(np.union1d(quoted, between), [0.0])
        return Framing(kind, quantity, grid=grid, mask=np.ones(grid.shape, bool))
    grid, mask = _smiles(scene, is_whole=kind == "density")
    return Framing(kind, quantity, grid=grid, mask=mask)
