"""A surface in three dimensions, projected to lines that any 2-D plotting library can draw."""

from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.viz.style import DAYS_LABEL, STRIKE_LABEL
from heston_vae.viz.views import Curves

EXTENT = (-1.1, 1.1), (-0.8, 0.64)  # holds the box and its labels
_HEIGHT = 0.8


@dataclass(frozen=True)
class Camera:
    """Looks at the box of a grid's strikes and maturities and the given vertical `limits`."""

    grid: Grid
    limits: tuple[float, float]
    azimuth: float = 35.0  # degrees
    elevation: float = 22.0

    @property
    def _ranges(self) -> list[tuple[float, float]]:
        k = self.grid.log_moneyness
        return [(k[0], k[-1]), (0.0, self.grid.days[-1]), self.limits]

    def _centred(self, axis: int, values: ArrayLike) -> Array:
        low, high = self._ranges[axis]
        share = (np.asarray(values) - low) / (high - low)
        return (np.sqrt(share) if axis == 1 else share) - 0.5  # √days spreads the short end out

    def _project(
        self, across: Array | float, along: Array | float, up: Array | float
    ) -> tuple[Array, Array]:
        turn, tilt = np.radians([self.azimuth, self.elevation])
        depth = along * np.cos(turn) - across * np.sin(turn)
        x = across * np.cos(turn) + along * np.sin(turn)
        return x, _HEIGHT * up * np.cos(tilt) + 0.85 * depth * np.sin(tilt)

    def wireframe(self, smiles: Curves, rib_count: int = 25) -> tuple[Curves, Curves]:
        """The smiles, and ribs that join them at even steps along each."""
        k = smiles.x[0]
        along = self._centred(1, smiles.days)[:, None]
        x, y = self._project(self._centred(0, k), along, self._centred(2, smiles.y))
        known = np.where(
            np.isfinite(smiles.y) | np.isnan(smiles.y).all(axis=1, keepdims=True), k, np.nan
        )
        wanted = np.linspace(np.nanmin(known, axis=1), np.nanmax(known, axis=1), rib_count)
        ribs = np.arange(len(x)), np.abs(k - wanted[..., None]).argmin(axis=-1)
        across = Curves(x[ribs], y[ribs], np.full(rib_count, np.nan))
        return Curves(x, y, smiles.days), across

    def frame(self, vertical_label: str) -> tuple[Curves, list[tuple[float, float, str]]]:
        """The floor's grid lines and the vertical axis, and (x, y, text) for their labels."""
        turn = np.radians(self.azimuth)
        # Labels go on the floor's two near edges, and the vertical axis on its leftmost corner.
        across, along = np.copysign(0.5, [np.sin(turn), -np.cos(turn)])
        left = np.copysign(0.5, [-np.cos(turn), -np.sin(turn)])
        lines = [[(*left, -0.5), (*left, 0.5)]]
        texts = []
        for axis, (low, high) in enumerate(self._ranges):
            ticks = [t for t in MaxNLocator(5).tick_values(low, high) if low <= t <= high]
            if axis == 1:  # round numbers, evenly spaced in √days
                ticks = [float(f"{high * share**2:.1g}") for share in (0.2, 0.45, 0.7)] + [
                    np.floor(high)
                ]
            for tick, at in zip(ticks, self._centred(axis, ticks), strict=True):
                place = [(at, 1.18 * along, -0.5), (1.18 * across, at, -0.5), (*1.15 * left, at)]
                if axis < 2 or at > -0.42:
                    texts.append((place[axis], f"{round(tick, 10) + 0:g}"))
            for at in [-0.5, *self._centred(axis, ticks), 0.5] if axis < 2 else []:
                lines.append([(end, at, -0.5) if axis else (at, end, -0.5) for end in (-0.5, 0.5)])
        texts += [
            ((0, 1.75 * along, -0.56), STRIKE_LABEL),
            ((1.75 * across, 0, -0.56), DAYS_LABEL),
            ((*left, 0.62), vertical_label),
        ]
        x, y = self._project(*np.moveaxis(np.array(lines), -1, 0))
        labels = [(self._project(*place), text) for place, text in texts]
        return Curves(x, y, np.full(len(x), np.nan)), [
            (float(a), float(b), t) for (a, b), t in labels
        ]
