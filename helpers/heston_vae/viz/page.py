"""One HTML page about a fit, with its pictures inside it and no script."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from heston_vae.core import checks, storage
from heston_vae.core.arbitrage import check_arbitrage
from heston_vae.core.checks import Array
from heston_vae.core.storage import PathLike
from heston_vae.latent.fit import Fit
from heston_vae.viz import fit_plots

_SMILES, _LISTED, _MOST_EXPIRIES = 9, 10, 150
_MOVE = 0.1  # of the forward, for the chances of a fall and a rise


def _picture(figure: Figure) -> str:
    image, layout = io.BytesIO(), figure.get_layout_engine()
    if layout:  # or saving would draw it twice
        layout.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(image, format="svg", metadata={"Date": None})
    plt.close(figure)
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _spelled(values: Any, form: str) -> list[str]:
    return ["" if pd.isna(value) else format(value, form) for value in values]


def _percent(values: Any) -> list[str]:
    return _spelled(100 * np.asarray(values), "z.2f")


def _aligned(values: pd.Series) -> list[str]:
    """With the decimals that give a typical one five digits."""
    size = np.log10(values.abs().median() + 1e-30)
    return _spelled(values, f"z,.{int(np.clip(4 - np.floor(size), 0, 12))}f")


def _when(fit: Fit, days: Array) -> dict[str, list[str]]:
    dated = fit.quotes.time is not None
    dates = {"expiry": _spelled(fit.quotes.expiries(days), "%Y-%m-%d %H:%M")} if dated else {}
    return dates | {"days": _spelled(days, ",.2f")}


def _headline(fit: Fit, table: pd.DataFrame) -> dict[str, str]:
    facts = {"quotes": f"{len(table):,}", "RMSE from the mids": f"{1e4 * fit.rmse:,.1f} bp"}
    if {"bid_vol", "ask_vol"} <= set(table):
        facts["inside bid and ask"] = f"{1000 * (table['richness'] == 0).sum() // len(table) / 10}%"
    if fit.quotes.spot:
        facts["spot"] = f"{fit.quotes.spot:,.6g}"
    beyond = ", extrapolated" * bool(fit.surface.extrapolated(30, 0.0))
    return facts | {f"VIX-style index{beyond}": f"{fit.surface.vix():.2f}"}


def _vols(fit: Fit, days: Array) -> dict[str, list[str]]:
    surface, grid = fit.surface, fit.to_grid(expiries=days)
    by_delta = grid.loc[:, "convention":].iloc[:, 1:]
    above = surface.probability_above(days[:, None], np.log([1 - _MOVE, 1 + _MOVE]))
    columns = dict(by_delta.items()) | {
        "25 RR": surface.risk_reversal(days),
        "25 BF": surface.butterfly(days),
        "forward vol": np.append(np.nan, surface.forward_vol(days[:-1], days[1:])),
        "variance swap": surface.variance_swap(days),
        f"below −{_MOVE:.0%}": 1 - above[:, 0],
        f"above +{_MOVE:.0%}": above[:, 1],
    }
    return _when(fit, days) | {name: _percent(values) for name, values in columns.items()}


def _calls(fit: Fit, days: Array) -> dict[str, list[str]]:
    quotes = fit.quotes
    forward, carry = quotes.forward(days), quotes.carry().loc[days]
    greeks = fit.greeks(forward, days, exercise=quotes.exercise).drop(columns="vol")
    columns = _when(fit, days) | {"forward": _spelled(forward, ",.6g")}
    columns |= {f"{name} (%)": _percent(carry[name]) for name in ("rate", "yield")}
    return columns | {name.replace("_", " "): _aligned(greeks[name]) for name in greeks}


def _strikes(table: pd.DataFrame) -> pd.Series:
    return table["strike"] if "strike" in table else np.exp(table["log_moneyness"])


def _quoted(fit: Fit, rows: pd.DataFrame) -> dict[str, list[str]]:
    names = [
        name for name in ("bid_vol", "vol", "ask_vol", "fitted_vol", "richness") if name in rows
    ]
    columns = _when(fit, rows["days"].to_numpy()) | {"strike": _spelled(_strikes(rows), ",.6g")}
    return columns | {name.replace("_", " "): _percent(rows[name]) for name in names}


def _trades(fit: Fit, table: pd.DataFrame, trades: pd.DataFrame) -> dict[str, list[str]]:
    strikes, days = _strikes(table), table["days"]

    def named(row: int) -> str:
        return "the forward" if row < 0 else f"{strikes[row]:,.6g} at {days[row]:.4g} days"

    covers = zip(trades["buy_lower"], trades["buy_higher"], strict=True)
    return {
        "kind": [kind.replace("_", " ") for kind in trades["kind"]],
        "sell": list(map(named, trades["sell"])),
        "buy": [" and ".join(map(named, dict.fromkeys(pair))) for pair in covers],
        "earns (bp of the forward)": _spelled(1e4 * trades["amount"], ",.3f"),
    }


def _events(fit: Fit) -> dict[str, list[str]]:
    events = fit.events
    origin = np.select([events["extrapolated"], events["given"]], ["guessed", "given"], "found")
    return {
        "after (days)": _spelled(events["after_days"], ",.2f"),
        "by (days)": _spelled(events["days"], ",.2f"),
        "implied move (%)": _percent(events["move"]),
        "origin": origin.tolist(),
    }


def export_page(fit: Fit, path: PathLike, source: str = "") -> None:
    """Write a page with what was read, the smiles, term structure, densities, curves and main numbers.

    It needs no network and no other file. `source` names where the quotes came from.
    """
    checks.instance("fit", fit, Fit)
    fit._single("a page")
    quotes, table = fit.quotes, fit.to_frame()
    quoted = np.unique(table["days"])
    days = quoted[:: -(-len(quoted) // _MOST_EXPIRIES)]
    has_carry = {"forward", "discount"} <= set(table)
    arbitrage: Any = check_arbitrage(quotes)
    parts = {
        "title": " ".join(str(part) for part in (quotes.underlying or source, quotes.date) if part),
        "source": source,
        "fit": fit,
        "headline": _headline(fit, table),
        "expiries": (min(len(quoted), _SMILES), len(quoted)),
        "smiles": _picture(fit_plots.plot_fit(fit, panels=_SMILES)),
        "term_structure": _picture(fit_plots.plot_term_structure(fit)),
        "densities": _picture(fit_plots.plot_densities(fit)),
        "carry": has_carry and _picture(fit_plots.plot_carry(quotes)),
        "events": len(fit.events) and _events(fit),
        "vols": _vols(fit, days),
        "calls": has_carry and _calls(fit, days),
        "rich": _quoted(fit, table[table["richness"] > 0].nlargest(_LISTED, "richness")),
        "cheap": _quoted(fit, table[table["richness"] < 0].nsmallest(_LISTED, "richness")),
        "arbitrage": arbitrage,
        "trades": _trades(fit, table, arbitrage.violations.head(_LISTED)),
    }
    template = Path(__file__).with_suffix(".html").read_text("utf-8")
    text = jinja2.Template(template, autoescape=True, trim_blocks=True).render(parts, zip=zip)
    with storage.atomic(path) as file:
        file.write(text.encode(errors="replace"))
