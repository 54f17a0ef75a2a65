"""Pictures of a fit and its quotes. Each function returns a new figure."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS
from heston_vae.core.surface import Surface
from heston_vae.core.target import as_targets
from heston_vae.latent.fit import Fit
from heston_vae.viz import style

if TYPE_CHECKING:
    from pandas import DataFrame

    from heston_vae.core.quotes import Quotes

_DENSITY_DAYS = np.array([7, 30, 91, 182, 365])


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
        ax.set_title(f"{chosen[n]:.4g} day{'s' * bool(chosen[n] != 1)}", size="medium", y=1)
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


def _one_fit(fit: Fit) -> Array:
    """Its quoted maturities."""
    checks.instance("fit", fit, Fit)
    fit._single("this picture")
    return np.unique(fit.quotes.column("days"))


def plot_term_structure(fit: Fit) -> Figure:
    """At-the-money vols with their 90% band, beside the skew. Weekends make saw teeth, and events steps."""
    quoted, surface = _one_fit(fit), fit.surface
    days = np.union1d(np.geomspace(quoted[0] / 2, min(3 * quoted[-1], MAX_DAYS), 300), quoted)
    vols, beyond = 100 * surface.at(days, 0.0), (days < quoted[0]) | (days > quoted[-1])
    low, high = fit.bands(at=(days, 0.0))

    figure = plt.figure(figsize=(11, 3.4), dpi=style.DPI)
    level, skew = style.subplots(figure, 1, 2, width_ratios=[3, 2])
    level.plot(days, np.where(beyond, np.nan, vols), label="fit")
    level.plot(days, vols, "--", color=style.BLUE, linewidth=0.8, label="extrapolated")
    level.fill_between(days, 100 * low, 100 * high, alpha=0.2, label="90% band")
    level.plot(quoted, 100 * surface.at(quoted, 0.0), ".", color=style.INK, label="quoted expiries")
    skew.plot(quoted, 100 * surface.risk_reversal(quoted), ".-", label="risk reversal")
    skew.plot(quoted, 100 * surface.butterfly(quoted), ".-", label="butterfly")
    for ax, label in (level, "at-the-money vol (%)"), (skew, "at 25 delta (vol points)"):
        ax.set(xscale="log", xlabel=style.DAYS_LABEL, ylabel=label)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_locator(NullLocator())
        ax.legend(frameon=False)
    return figure


def plot_densities(fit: Fit) -> Figure:
    """The risk-neutral density at a few of the quoted maturities, and the chance of ending above a level."""
    quoted, surface = _one_fit(fit), fit.surface
    wanted = _DENSITY_DAYS * min(quoted[-1] / _DENSITY_DAYS[-1], 1) ** np.linspace(0, 1, 5)
    days = np.unique(quoted[np.abs(np.log(wanted[:, None] / quoted)).argmin(axis=1)])
    total_vol = surface.at(days[-1], 0.0) * np.sqrt(days[-1] / DAYS_PER_YEAR)
    k = min(total_vol, 1.5) * np.linspace(-2.8, 2.2, 400)

    figure = plt.figure(figsize=(11, 3.4), dpi=style.DPI)
    density, chance = style.subplots(figure, 1, 2)
    smooth = fit._solutions[0].denoised if fit.is_refined else surface
    if smooth is not surface:
        density.set_title("smoothed, since the quotes are noisy", loc="right", size="small")
    for one, colour in zip(days, style.maturity_scale(days).to_rgba(days), strict=True):
        density.plot(k, smooth.density(one, k), color=colour, label=f"{one:.4g} days")
        chance.plot(k, 100 * surface.probability_above(one, k), color=colour)
    density.set(xlabel=style.STRIKE_LABEL, ylabel="density of log(spot / forward)")
    chance.set(xlabel=style.STRIKE_LABEL, ylabel="chance of ending above (%)")
    density.legend(frameon=False)
    return figure
