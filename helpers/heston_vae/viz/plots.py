"""Still pictures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.surface import Surface
from heston_vae.core.target import as_targets
from heston_vae.latent.fit import Fit
from heston_vae.viz import style
from heston_vae.viz.drawing import Drawing
from heston_vae.viz.views import View

if TYPE_CHECKING:
    from pandas import DataFrame

    from heston_vae.core.quotes import Quotes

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


def _at_quotes(fit: Fit, name: str, vols: ArrayLike | Surface) -> Array:
    """Vols in the shape of `fit.vols`, as one for each row of `fit.quotes`, which has no holes."""
    if isinstance(vols, Surface):
        return vols.at(fit.quotes.column("days"), fit.quotes.column("log_moneyness"))
    vols = checks.numbers(f"others[{name!r}]", vols)
    if vols.shape == (len(fit.quotes),):
        return vols
    if vols.shape != fit.vols.shape:
        raise ValueError(f"others[{name!r}] must have shape {fit.vols.shape}, got {vols.shape}")
    return vols[as_targets(fit.target)[0][0].known.reshape(vols.shape)]


def _draw_quotes(ax: Axes, smile: "DataFrame") -> None:
    k = smile["log_moneyness"]
    if "bid_vol" in smile and "ask_vol" in smile:
        bars = 100 * smile["bid_vol"], 100 * smile["ask_vol"]
        ax.vlines(k, *bars, color=style.INK, linewidth=1.6, label="bid to ask", zorder=3)
    ax.scatter(k, 100 * smile["vol"], s=5, color=style.INK, linewidths=0, zorder=3)


def plot_fit(fit: Fit, others: dict[str, Array] | None = None, panels: int = 6) -> Figure:
    """Smiles of a fit over its quotes, with 90% bands, at up to `panels` maturities. Returns the figure.

    `others` are more curves by name: surfaces, or vols at the fit's points, such as a calibration's.
    """
    if fit.z.ndim > 1:
        raise ValueError(f"fit must be of one target, got a batch of shape {fit.z.shape[:-1]}")
    checks.instance("others", {} if others is None else others, Mapping)
    others = {name: _at_quotes(fit, name, vols) for name, vols in (others or {}).items()}
    table = fit.quotes.table
    fitted = table[np.isfinite(_at_quotes(fit, "fit", fit.vols))]
    quoted, panels = np.unique(fitted["days"]), checks.whole("panels", panels, 1, 200)
    chosen = quoted[np.unique(np.linspace(0, len(quoted) - 1, panels).round().astype(int))]
    ends = table.groupby("days")["log_moneyness"].agg(["min", "max"]).loc[chosen]
    k = np.linspace(ends["min"] - 0.005, ends["max"] + 0.005, 120, axis=1)
    k = k.clip(*fit.surface.strike_range)
    vols, (low, high) = fit.surface.at(chosen[:, None], k), fit.bands(at=(chosen[:, None], k), n=60)

    rows = -(-len(chosen) // 3)
    figure = plt.figure(figsize=(11, 3 * rows), dpi=style.DPI)
    axes = style.subplots(figure, rows, 3).ravel()
    for ax in axes[len(chosen) :]:
        ax.remove()
    for n, ax in enumerate(axes[: len(chosen)]):
        smile = table[table["days"] == chosen[n]].sort_values("log_moneyness")
        _draw_quotes(ax, smile)
        ax.plot(k[n], 100 * vols[n], label="fit")
        ax.fill_between(k[n], 100 * low[n], 100 * high[n], alpha=0.2, label="90% band")
        for other in others.values():
            ax.plot(smile["log_moneyness"], 100 * other[smile.index], "--", label="other")
        ax.set_title(f"{chosen[n]:.4g} days", size="medium")
        ax.locator_params("x", nbins=4)
    # Named here, since matplotlib would leave out a label that starts with an underscore.
    labels = axes[0].legend(frameon=False).get_texts()
    for label, name in zip(labels[len(labels) - len(others) :], others, strict=True):
        label.set_text(style.literal(name))
    figure.supxlabel(style.STRIKE_LABEL, size="medium")
    figure.supylabel(style.VOL_LABEL, size="medium")
    return figure


def plot_carry(quotes: "Quotes") -> Figure:
    """`quotes.carry()` by expiry: the rates, what holding the underlying earns, and that in cash."""
    if not hasattr(quotes, "carry"):
        raise ValueError(f"quotes must be Quotes, got {type(quotes).__name__}")
    carry = quotes.carry()
    figure = plt.figure(figsize=(11, 3.2), dpi=style.DPI)
    rates, yields, cash = style.subplots(figure, 1, 3)
    rates.plot(100 * carry["rate"], ".-", label="from today")
    rates.plot(100 * carry["forward_rate"], drawstyle="steps-pre", label="from the expiry before")
    yields.plot(100 * carry["yield"], ".-", label="dividends and borrow")
    if carry["borrow"].notna().any():
        yields.plot(100 * carry["borrow"], ".-", label="borrow")
    cash.plot(carry["dividends"], ".-")
    labels = "rate (%)", "yield (%)", "present value of the yield"
    for ax, label in zip((rates, yields, cash), labels, strict=True):
        ax.set(xlabel=style.DAYS_LABEL, ylabel=label)
    for ax in (rates, yields):
        low, high = ax.get_ylim()  # a point either way, so that a flat curve looks flat
        ax.set_ylim(min(low, (low + high) / 2 - 1), max(high, (low + high) / 2 + 1))
        ax.legend(frameon=False)
    return figure
