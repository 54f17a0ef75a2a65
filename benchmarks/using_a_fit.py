"""Greeks beside QuantLib's, its engine on real chains, a history, and the fit command."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import QuantLib as ql

import heston_vae as hv
import quantlib_american as peer
from timing import SHARED, VERSUS, duration, once, one_core, seconds, table, versus

OPTIONS, PEER_OPTIONS = 100_000, 1000
SPX = SHARED / "chains" / "spx_2026-08-13.csv.gz"


def _peer_greeks(contract, vol, exercise):
    """Its European Greeks are analytic. Its fast American engine has none, so they take five prices."""
    if exercise == "european":
        payoff = contract.instrument().payoff()
        option = ql.VanillaOption(
            ql.as_plain_vanilla_payoff(payoff), ql.EuropeanExercise(peer.TODAY + contract.days)
        )
        option.setPricingEngine(ql.AnalyticEuropeanEngine(contract.process(vol)))
        return option.NPV(), option.delta(), option.gamma(), option.vega(), option.theta()
    spot, quote = ql.SimpleQuote(contract.spot), ql.SimpleQuote(vol)
    flat = contract.process(quote)
    curves = flat.dividendYield(), flat.riskFreeRate(), flat.blackVolatility()
    process = ql.BlackScholesMertonProcess(ql.QuoteHandle(spot), *curves)
    option = contract.priced_by(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.fastScheme()))
    prices = []
    for by_spot, by_vol in (1, 1), (0.999, 1), (1.001, 1), (1, 0.99), (1, 1.01):
        spot.setValue(contract.spot * by_spot)
        quote.setValue(vol * by_vol)
        prices.append(option.NPV())
    return prices


def greeks(fit):
    quotes, rng = fit.quotes, np.random.default_rng(5)
    days, call = rng.integers(1, 731, OPTIONS), rng.random(OPTIONS) < 0.5
    strike = quotes.spot * np.exp(rng.normal(0, 0.2, OPTIONS) * np.sqrt(days / 365))
    rate = -np.log(quotes.discount(days)) * 365 / days
    dividend = rate - np.log(quotes.forward(days) / quotes.spot) * 365 / days
    terms = (x[:PEER_OPTIONS].tolist() for x in (strike, days, call, rate, dividend))
    contracts = [peer.Option(quotes.spot, *row) for row in zip(*terms, strict=True)]
    vols = fit.greeks(strike, days, call)["vol"].tolist()
    ql.Settings.instance().evaluationDate = peer.TODAY
    for style in ("european", "american"):
        with one_core():
            ours = seconds(lambda style=style: fit.greeks(strike, days, call, exercise=style))
        theirs = seconds(
            lambda style=style: list(map(_peer_greeks, contracts, vols, [style] * PEER_OPTIONS))
        )
        job = f"Greeks of 100,000 {style.title()} options"
        yield versus(job, ours, "QuantLib, given the vols", theirs * OPTIONS / PEER_OPTIONS)


def engine_errors(fit):
    quotes = fit.quotes
    today = ql.Settings.instance().evaluationDate = ql.Date.from_date(quotes.date)
    for whole_days in (2, 5, 15, 44, 120, 365, 730):
        expiry = np.datetime64(quotes.date) + whole_days
        days, engine = quotes.days_until(expiry), hv.to_quantlib_engine(fit, expiry)
        for distance in (-2, -1, 0, 0.7, 1.5):
            k = distance * fit.surface.at(days, 0.0) * np.sqrt(days / 365)
            strike, side = float(quotes.forward(days) * np.exp(k)), 1 if k > 0 else -1
            payoff = ql.PlainVanillaPayoff(side, strike)
            option = ql.VanillaOption(payoff, ql.EuropeanExercise(today + whole_days))
            option.setPricingEngine(engine)
            yield abs(option.NPV() / fit.price(strike, expiry, side > 0) - 1)


def engines(model):
    for name in ("spx_2026-08-13", "spy_2026-08-12", "aapl_2026-04-16"):
        fit = model.fit(hv.read_quotes(SHARED / "chains" / f"{name}.csv.gz")).refine()
        errors = list(engine_errors(fit))
        yield name, f"{np.median(errors):.3%}", f"{max(errors):.3%}"


def many(model):
    history = hv.read_history(SHARED / "series" / "sse50_chains_2015_2019.csv.gz")
    first, fits = once(lambda: model.fit(history))
    yield "Fit the 1,194 SSE days, starting the processes", duration(first)
    yield "Again", duration(once(lambda: model.fit(history))[0])
    took, refined = once(fits.refine)
    yield "Refine them", duration(took)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fits.npz")
        yield (
            "Save and load them",
            duration(once(lambda: (refined.save(path), hv.load_fit(path)))[0]),
        )
        command = [Path(sys.executable).with_name("heston-vae"), "fit", SPX, "--out", folder]
        took = seconds(lambda: subprocess.run(command, check=True, capture_output=True), 8)
        yield "`heston-vae fit`, a whole SPX chain", duration(took)


def main():
    model = hv.load_model("market")
    table(VERSUS, greeks(model.fit(hv.read_quotes(SPX)).refine()))
    table(("Chain", "Median error", "Worst"), engines(model))
    table(("Job", "Time"), many(model))
