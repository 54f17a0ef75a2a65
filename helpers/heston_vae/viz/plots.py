"""Still pictures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.surface import Surface
from heston_vae.viz import style
from heston_vae.viz.drawing import Drawing
from heston_vae.viz.views import View


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    with style.styled():
        return plt.subplots()[1]


def plot_surface(
    surface: Surface,
    view: str = "smiles",
    quantity: str = "vol",
    *,
    target: Surface | None = None,
    ax: Any = None,
) -> Any:
    """One of the views of `export_gif`. On the 2-D views, `target` is overlaid as dots."""
    ax, shown = _axes(ax), View(view, quantity)
    limits = shown.limits([surface] if target is None else [surface, target])
    drawing = Drawing(ax, shown, surface.grid, limits)
    drawing.show(surface)
    if target is not None and not drawing.camera:
        dots = shown.curves(target)
        ax.scatter(dots.x, dots.y, s=4, color=style.INK, linewidths=0, zorder=4, label="target")
        ax.legend(markerscale=3)
    return ax


def plot_map(grid: Grid, values: Array, label: str, *, ax: Any = None, **colours: Any) -> Any:
    """A value at each grid point, such as an error in bp. `colours` go to `pcolormesh`."""
    ax = _axes(ax)
    colours = {"cmap": "magma_r", "shading": "nearest", **colours}
    mesh = ax.pcolormesh(grid.log_moneyness, grid.days, np.asarray(values, float), **colours)
    ax.figure.colorbar(mesh, ax=ax, label=label)
    ax.set(xlabel=style.STRIKE_LABEL, ylabel=style.DAYS_LABEL, facecolor="#e4e4e4")
    return ax
