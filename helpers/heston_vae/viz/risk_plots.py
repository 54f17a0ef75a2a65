"""Pictures of a backtest and of a scenario."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from heston_vae.core import checks
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.risk.backtest import Backtest
from heston_vae.risk.scenarios import Scenarios
from heston_vae.viz import style
from heston_vae.viz.drawing import Drawing
from heston_vae.viz.gif import write_gif
from heston_vae.viz.views import View

_MOST_PANELS = 12
_DAYS = np.array([21.0, 35, 55, 80, 110, 150, 200, 270, 365])


def plot_backtest(result: Backtest, books: str | Sequence[str] | None = None) -> Figure:
    """Profits against the value at risk, and under them each day's breaches over all books.

    By default it shows the book with the most breaches, and a typical one.
    """
    checks.instance("result", result, Backtest)
    breaches, dates = result.breaches, result.profit.index
    if books is None:
        ranked = breaches.sum().sort_values(kind="stable").index
        books = list(dict.fromkeys(ranked[[-1, len(ranked) // 2]]))
    books = [books] if isinstance(books, str) else list(books)
    checks.whole("the number of books", len(books), 1, _MOST_PANELS)
    if unknown := [name for name in books if name not in breaches]:
        raise ValueError(f"books must be among {list(breaches)!r:.300}, got {unknown[0]!r}")

    figure = plt.figure(figsize=(11, 2.3 * len(books) + 2), dpi=style.DPI)
    heights = [3] * len(books) + [2]
    *panels, counts = style.subplots(figure, len(heights), 1, sharex=True, height_ratios=heights)
    for ax, name in zip(panels, books, strict=True):
        profit, breached = result.profit[name], breaches[name]
        ax.plot(dates, profit, ".", color=style.GREY, markersize=3, label="profit")
        ax.plot(
            dates, -result.value_at_risk[name], linewidth=1, label=f"{100 * result.level:g}% VaR"
        )
        ax.plot(profit[breached], "o", color=style.ORANGE, markersize=5, label="breach")
        title = (
            f"{name}: {breached.sum()} breaches, and {(1 - result.level) * len(dates):.1f} expected"
        )
        ax.set_title(style.literal(title), loc="left", size="medium")
        ax.set_ylabel("profit")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False
    )
    counts.vlines(dates, 0, breaches.sum(axis=1), color=style.ORANGE)
    counts.set(ylabel=f"books breached,\nof {breaches.shape[1]}", ylim=0)
    counts.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    return figure


def export_scenario_gif(
    scenarios: Scenarios,
    file: PathLike,
    scenario: int = 0,
    *,
    view: str = "surface",
    frame_seconds: float = 0.06,
) -> Path:
    """Write a GIF of one scenario, day by day: its spot beside its surface. Views are `export_gif`'s."""
    checks.instance("scenarios", scenarios, Scenarios)
    shown, along, today = View(view), scenarios.surfaces_along(scenario), scenarios.today
    width = float(today.surface.at(91, 0.0)) * np.sqrt(91 / DAYS_PER_YEAR)
    grid = Grid(_DAYS, width * np.linspace(-2, 1.5, 29))
    surfaces = Surface(grid, along.at(grid.days[:, None], grid.log_moneyness))
    spots = np.exp(np.append(0, scenarios.paths[scenario])) * (today.quotes.spot or 1)

    figure = Figure((9.4, 3.8), style.DPI)
    left, right = style.subplots(figure, 1, 2, width_ratios=[2, 3])
    left.plot(spots, color="#dddddd")
    left.set(xlabel="trading days from today", ylabel="spot")
    (so_far,) = left.plot([], [], "o-", color=style.BLUE, markevery=[-1], animated=True)
    drawing = Drawing(right, shown, grid, shown.limits(surfaces))

    def show(frame: int) -> list[Any]:
        so_far.set_data(np.arange(frame + 2), spots[: frame + 2])
        drawing.show(surfaces[frame])
        return [so_far, *drawing.layers[::-1]]

    captions = [f"simulated day {day + 1}" for day in range(len(surfaces))]
    return write_gif(right, show, captions, file, frame_seconds)
