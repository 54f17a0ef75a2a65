"""Still pictures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.surface import Surface
from heston_vae.viz import style
from heston_vae.viz.drawing import Drawing
from heston_vae.viz.views import View

_HEADROOM = 1.3


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    return style.subplots(plt.figure(figsize=style.INCHES, dpi=style.DPI))


def plot_surface(
    surface: Surface,
    view: str = "smiles",
    quantity: str = "vol",
    *,
    target: Surface | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One of the views of `export_gif`. On the 2-D views, `target` is overlaid as dots.

    A fitted surface is dashed where it is extrapolated.
    """
    ax, shown = _axes(ax), View(view, quantity)
    limits = shown.limits([surface] if target is None else [surface, target])
    if surface.coverage and view != "surface":  # far wings would squash what was quoted
        quoted = shown.within_quotes(surface).y
        if np.isfinite(quoted).any():
            limits = limits[0], min(limits[1], _HEADROOM * np.nanmax(quoted))
    drawing = Drawing(ax, shown, surface.grid, limits)
    drawing.show(surface)
    if surface.coverage:
        drawing.mark_extrapolated(ax, surface)
        if view == "term_structure":
            ax.set_xlim(
                0,
                min(
                    surface.grid.days[-1], 2 * max(surface.coverage.days[-1], surface.grid.days[0])
                ),
            )
    if target is not None and not drawing.camera:
        dots = shown.curves(target)
        ax.scatter(dots.x, dots.y, s=4, color=style.INK, linewidths=0, zorder=4, label="target")
        ax.legend(markerscale=3, frameon=False)
    return ax


def plot_map(
    grid: Grid, values: Array, label: str, *, ax: Axes | None = None, **colours: Any
) -> Axes:
    """A value at each grid point, such as an error in bp. `colours` go to `pcolormesh`."""
    ax = _axes(ax)
    colours = {"cmap": "magma_r", "shading": "nearest", **colours}
    mesh = ax.pcolormesh(grid.log_moneyness, grid.days, np.asarray(values, float), **colours)
    ax.figure.colorbar(mesh, ax=ax, label=style.literal(label))
    ax.set(xlabel=style.STRIKE_LABEL, ylabel=style.DAYS_LABEL, facecolor="#e4e4e4")
    ax.set_ylim(bottom=max(ax.get_ylim()[0], 0))
    return ax
