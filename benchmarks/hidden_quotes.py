"""How well each method gives back real quotes that were hidden from it, and whether our bands hold them."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

import heston_vae as hv
from hiding import HIDDEN, shifted, splits
from smile_fitters import interpolation, ssvi, svi, voltorch
from timing import SHARED, duration, once, seconds, table

STOCKS = ("aapl", "intc", "iwm", "jpm", "meta", "nvda", "unh", "xom")
TUNED, UNTUNED = "SPX, tuned on", "SPX, not tuned on"
MARKETS = {
    TUNED: [
        ("quotes/spx_2022_cboe.csv", {}),
        ("quotes/spx_2023_bid_ask_vols.csv", {}),
        ("chains/spx_2026-08-10.csv.gz", {}),
    ],
    UNTUNED: [
        ("quotes/spx_2026_yfinance.csv", {"date": "2026-01-30"}),
        ("chains/spx_2026-08-13.csv.gz", {}),
    ],
    "US stocks": [(f"chains/{name}_2026-04-16.csv.gz", {}) for name in STOCKS],
    "Crypto": [("chains/deribit_2026-07-31.csv", {"underlying": coin}) for coin in ("BTC", "ETH")],
    "EURUSD": [("chains/eurusd_2023-04-03.xlsx", {})],
}
PEERS = {"SVI": svi, "SSVI": ssvi, "Interpolation": interpolation, "voltorch": voltorch}
BUCKETS = (0, 7, 30, 91, 365, np.inf)
DRAWS = 4


def read(market):
    return [hv.read_quotes(SHARED / name, **options) for name, options in MARKETS[market]]


def scores(model, shown, hidden, peers=PEERS):
    """A row for each hidden quote: each method's error in bp, and how the refined bands did."""
    fit, at = model.fit(shown), (hidden["days"], hidden["log_moneyness"])
    refined = fit.refine()
    vols = {"Latent": fit.surface.at(*at), "Refined": refined.surface.at(*at)}
    vols |= {name: peer(shown.table, hidden) for name, peer in peers.items()}
    low, high = refined.bands(at=at)
    errors = pd.DataFrame({name: 1e4 * np.abs(v - hidden["vol"]) for name, v in vols.items()})
    return errors.assign(
        held=hidden["vol"].between(low, high),
        width=(high - low) / (hidden["ask_vol"] - hidden["bid_vol"]),
        bucket=pd.cut(hidden["days"], BUCKETS, labels=False),
    )


def _held_by_bucket(found):
    held = found.groupby("bucket")["held"]
    return held.mean()[held.size() >= 10]


def hidden_rows(model, chains, peers=PEERS):
    """Each chain counts alike."""
    for row in HIDDEN:
        found = [[scores(model, *pair, peers) for pair in splits(q, row, DRAWS)] for q in chains]
        found = [pd.concat(each) for each in found if each]
        if not found:
            continue
        means = pd.DataFrame([one.mean() for one in found]).mean()
        buckets = pd.concat([_held_by_bucket(one) for one in found], axis=1).mean(axis=1)
        yield (
            row,
            *(
                "" if np.isnan(means[n]) else f"{means[n]:.{int(means[n] < 20)}f}"
                for n in ("Latent", "Refined", *peers)
            ),
            f"{means['held']:.0%}",
            f"{buckets.min():.0%}",
            f"{np.mean([one['width'].median() for one in found]):.1f}",
        )


def whole_chains(model):
    for market in TUNED, UNTUNED:
        for quotes in read(market):
            fit, chain = model.fit(quotes), quotes.table
            misses = (fit.vols - chain["vol"])[chain["ask_vol"] - chain["bid_vol"] < 0.01]
            at = chain["days"], chain["log_moneyness"]
            refining = np.median([once(model.fit(quotes).refine)[0] for _ in range(9)])
            banding = np.median(
                [once(partial(model.fit(quotes).bands, at=at))[0] for _ in range(9)]
            )
            times = seconds(partial(model.fit, quotes)), refining, banding
            rmse = f"{1e4 * np.sqrt(np.mean(misses**2)):.0f}"
            yield (
                quotes.date,
                f"{len(quotes):,}",
                rmse,
                *map(duration, times),
                duration(once(partial(voltorch, chain, chain))[0]),
            )


def yesterday(model):
    for before, today in pairwise(hv.read_history((SHARED / "chains").glob("spx_*.csv.gz"))):
        earlier, errors = model.fit(before).refine(), []
        for shown, hidden in splits(today, "all but 10 quotes", draws=20):
            fits = model.fit(shown), model.fit(shown, previous=earlier)
            ours = [
                fit.refine().surface.at(hidden["days"], hidden["log_moneyness"]) for fit in fits
            ]
            vols = np.vstack([shifted(earlier, shown, hidden), ours])
            errors.append(1e4 * np.abs(vols - hidden["vol"].to_numpy()).mean(axis=1))
        means = np.mean(errors, axis=0)
        yield today.date, *(f"{mean:.1f}" for mean in means), f"{means[-1] / means[:2].min():.2f}"


def main():
    if not SHARED.is_dir():
        return print(
            "Skipped: the real files, which are not ours to share, are not in ../shared/data\n"
        )
    model = hv.load_model("market")
    table(
        ("SPX chain", "Quotes", "Latent RMSE", "Fit", "Refine", "Bands at every quote", "voltorch"),
        whole_chains(model),
    )
    table(
        (
            "Date",
            "Shifted, by moneyness",
            "Shifted, by strike",
            "Ours, alone",
            "With `previous`",
            "Ratio",
        ),
        yesterday(model),
    )
    for market in MARKETS:
        header = market, "Latent", "Refined", *PEERS, "Bands hold", "Worst bucket", "Width"
        table(header, hidden_rows(model, read(market)))
