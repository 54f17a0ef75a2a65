"""The one look that every picture shares."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.rcsetup import cycler

from heston_vae.core.checks import Array

INK, GREY, BLUE, ORANGE, GREEN = "#222222", "#9a9a9a", "#2a6fb0", "#d9631e", "#2e8b57"
# Viridis without its palest end, which is lost on white.
MATURITY_COLOURS = ListedColormap(mpl.colormaps["viridis"](np.linspace(0, 0.9, 256)))
STRIKE_LABEL = "log(strike / forward)"
VOL_LABEL = "implied vol (%)"
DAYS_LABEL = "days to expiry"

INCHES, DPI = (8, 4.2), 90
SETTINGS: Any = {
    "figure.figsize": INCHES,
    "figure.dpi": DPI,
    "figure.constrained_layout.use": True,
    "font.size": 11,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, "#8250a8", GREY]),
    "legend.frameon": False,
    "lines.linewidth": 1.4,
}


def use_style() -> None:
    """Give this look to every later matplotlib figure."""
    mpl.rcParams.update(SETTINGS)


def subplots(figure: Any, rows: int = 1, columns: int = 1, **options: Any) -> Any:
    """Axes in this look, made without touching matplotlib's settings, which all threads share."""
    figure.set_layout_engine("constrained")
    axes = figure.subplots(rows, columns, **options)
    for ax in np.ravel(axes):
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_prop_cycle(SETTINGS["axes.prop_cycle"])
    return axes


def literal(text: object) -> str:
    """Text that matplotlib shows as it is: it would read $SPX vs $NDX as maths."""
    return str(text).replace("$", r"\$")


def maturity_scale(days: Array) -> ScalarMappable:
    """Maps days to colours, evenly in √days."""
    return ScalarMappable(PowerNorm(0.5, 0, float(np.max(days))), MATURITY_COLOURS)


def curve_colours(scale: ScalarMappable, days: Array) -> Any:
    """A curve that runs across maturities has NaN days, and is plain blue."""
    return [BLUE] if np.isnan(days).all() else scale.to_rgba(days)
