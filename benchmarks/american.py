"""American implied vols beside QuantLib's, and real American chains from file to refined fit."""

import numpy as np
import QuantLib as ql

import heston_vae as hv
import quantlib_american as peer
from reachable import inside, reachable
from timing import SHARED, duration, once, one_core, seconds, table

SPOT, RATE = 100.0, 0.05
DIVIDENDS = dict.fromkeys(range(24, 731, 91), 1.0)


def options(count, calls):
    """Out of the money, from a week to two years."""
    rng = np.random.default_rng(11)
    days, vols = rng.integers(7, 731, count), rng.uniform(0.1, 0.6, count)
    call = rng.random(count) < calls
    strikes = SPOT * np.exp((2 * call - 1) * rng.uniform(0, 2, count) * vols * np.sqrt(days / 365))
    return [
        peer.Option(SPOT, *terms, RATE, 0.0) for terms in zip(strikes, days, call, strict=True)
    ], vols


def row(job, contracts, prices, vols, theirs, name, cash=None):
    _, strike, days, call, *_ = map(np.array, zip(*contracts, strict=True))
    years = cash and {day / 365: amount for day, amount in cash.items()}

    def ours():
        terms = prices, strike, days / 365, SPOT, RATE, 0, call
        return hv.implied_vol(*terms, exercise="american", cash_dividends=years)

    with one_core():
        own = seconds(ours) / len(vols)
    took, found = once(lambda: np.array(list(map(theirs, contracts, prices))))
    ours_worst, their_worst = (f"{1e4 * np.abs(one - vols).max():.2g}" for one in (ours(), found))
    each = took / len(vols)
    # `impliedVolatility` does not escrow dividends, so only its time compares.
    return (
        job,
        duration(own),
        ours_worst,
        name,
        duration(each),
        "" if cash else their_worst,
        f"{each / own:.0f}×",
    )


def solver():
    contracts, vols = options(400, calls=0)
    prices = np.array(list(map(peer.precise_price, contracts, vols)))
    yield row("400 puts", contracts, prices, vols, peer.fast_vol, "fast scheme, Brent")

    contracts, vols = options(60, calls=0.5)
    prices = np.array(
        [peer.grid_price(*pair, DIVIDENDS) for pair in zip(contracts, vols, strict=True)]
    )

    def theirs(option, price):
        return option.instrument().impliedVolatility(
            price, option.process(0.3), peer.schedule(DIVIDENDS)
        )

    job = "60 options with cash dividends"
    yield row(job, contracts, prices, vols, theirs, "`impliedVolatility`", DIVIDENDS)


def chains():
    model, folder = hv.load_model("market"), SHARED / "chains"
    for path in [folder / "spy_2026-08-12.csv.gz", *sorted(folder.glob("*_2026-04-16.csv.gz"))]:

        def refined(path=path):
            return model.fit(hv.read_quotes(path)).refine()

        fit, name = refined(), path.name.split("_")[0].upper()
        yield (
            name,
            f"{len(fit.quotes):,}",
            f"{inside(fit):.1%}",
            f"{reachable(fit.quotes):.1%}",
            duration(seconds(refined, 3)),
        )


def spy_against_spx():
    model = hv.load_model("market")
    spy, spx = (
        model.fit(hv.read_quotes(SHARED / "chains" / f"{name}_2026-08-12.csv.gz")).refine()
        for name in ("spy", "spx")
    )
    rates = spy.quotes.carry()["rate"]
    days = rates.loc[30:365].index.to_numpy()[:, None]
    k = np.linspace(-1, 1, 5) * 0.15 * np.sqrt(days / 365)
    gap = np.abs(spy.surface.at(days, k) - spx.surface.at(days, k)).mean()
    worst = np.abs(rates + np.log(spx.quotes.discount(rates.index)) * 365 / rates.index).max()
    print(
        f"SPY's vols are {1e4 * gap:.1f} bp from SPX's on average, and its rates at most {worst:.2%}.\n"
    )


def main():
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = peer.TODAY
        table(
            (
                "Job",
                "Ours, each",
                "Worst error (bp)",
                "QuantLib",
                "Each",
                "Worst error (bp)",
                "Ratio",
            ),
            solver(),
        )
    if SHARED.is_dir():
        table(
            ("Chain", "Quotes", "Inside bid-ask", "Linear programme", "File to refined fit"),
            chains(),
        )
        spy_against_spx()
