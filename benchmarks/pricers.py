"""Monte Carlo, Fourier, implied vol and calibration beside their peers, on one core."""

from functools import partial
from importlib.util import find_spec

import foureng
import numpy as np
import QuantLib as ql

import heston_vae as hv
from heston_vae.pricing import reference
from plain_torch import plain_prices
from timing import VERSUS, duration, once, one_core, seconds, table, versus

GRID, BOX = hv.Grid.article(), hv.Box.article()
SETS = BOX.sample(4, seed=7)


def monte_carlo():
    def ours(params, paths, steps_per_day=1):
        options = {"device": "cpu", "steps_per_day": steps_per_day, "progress": False}
        hv.monte_carlo_surface(params, GRID, 100, **options)
        return once(lambda: hv.monte_carlo_surface(params, GRID, paths, **options))[0]

    # The loop gets the round size that suits it best.
    plain = min(
        once(lambda n=n: plain_prices(SETS[0], GRID, n))[0] * 2**23 / n
        for n in (2**14, 2**16, 2**18)
    )
    yield versus(
        "Monte Carlo, 625 surfaces × 2²³ paths",
        ours(BOX.lattice(5), 2**23),
        "the article's loop, scaled",
        625 * plain,
    )
    yield versus(
        "Monte Carlo, one surface × 2²³ paths",
        ours(SETS[0], 2**23),
        "the article's loop, scaled",
        plain,
    )
    yield versus(
        "The same, by the default scheme",
        ours(SETS[0], 2**23, steps_per_day=None),
        "the article's loop, scaled",
        plain,
    )


def bias():
    """Points further from the exact vol than 3 standard errors and 1 bp."""
    for values in [
        (0.05, 0.5, 0.03, 0.3, -0.5),
        (0.04, 0.5, 0.04, 1, 0.1),
        (0.1, 30, 0.04, 3, -0.7),
    ]:
        params, row = hv.Heston(*values), [", ".join(map(str, values))]
        for steps in (1, None):
            took, run = once(
                partial(hv.monte_carlo_surface, params, GRID, steps_per_day=steps, progress=False)
            )
            excess = np.abs(run.vols - hv.fourier_surface(params, GRID).vols) - 3 * run.stderr
            row += [f"{np.mean(excess[run.mask] > 1e-4):.1%}", duration(took)]
        yield row


def fourier():
    options, strikes = reference.quantlib_options(GRID), np.exp(GRID.log_moneyness)

    def cos(p):
        model = foureng.HestonParams(kappa=p.kappa, theta=p.theta, nu=p.sigma, rho=p.rho, v0=p.v0)
        for years in GRID.years:
            foureng.price_strip(
                "heston", "cos_improved", strikes, foureng.ForwardSpec(1.0, 0.0, 0.0, years), model
            )

    def each_set(job):
        return seconds(lambda: [job(params) for params in SETS]) / len(SETS)

    job, ours = (
        "Exact surface, 1,700 vols (peers: prices only)",
        each_set(lambda p: hv.fourier_surface(p, GRID)),
    )
    yield versus(
        job,
        ours,
        "QuantLib exponential fitting",
        each_set(lambda p: reference.quantlib_prices(p, options)),
    )
    yield versus(job, ours, "fourier-option-pricer COS", each_set(cos))


def implied():
    if not find_spec("pyfeng"):  # see the bench extra
        return
    import lbp
    import pyfeng

    rng, n = np.random.default_rng(7), 10**6
    years, vol = rng.uniform(0.02, 3, n), rng.uniform(0.08, 0.9, n)
    k = rng.uniform(0, 4, n) * vol * np.sqrt(years)
    strike = np.exp(k)
    price = pyfeng.Bsm(vol).price(strike, 1.0, years)
    prices, log_forwards = price.tolist(), (-k).tolist()

    def precise():  # it takes one option at a time
        return list(map(lbp.black_iv, prices, log_forwards))

    np.testing.assert_allclose(
        hv.implied_vol(price, strike, years), precise() / np.sqrt(years), rtol=1e-10
    )
    job, ours = (
        "Implied vol, each of a million",
        seconds(lambda: hv.implied_vol(price, strike, years)) / n,
    )
    yield versus(job, ours, "lets-be-precise", seconds(precise) / n)
    yield versus(
        job, ours, "PyFENG", seconds(lambda: pyfeng.Bsm(0.2).impvol(price, strike, 1.0, years)) / n
    )
    theirs = seconds(lambda: ql.blackFormulaImpliedStdDev(ql.Option.Call, 1.1, 1.0, 0.05))
    yield versus(
        "Implied vol, one call from Python",
        seconds(lambda: hv.implied_vol(0.05, 1.1, 1.0)),
        "QuantLib",
        theirs,
    )


def quantlib_calibration(table):
    model = reference.quantlib_model(hv.Heston(0.04, 1.0, 0.04, 0.4, -0.5))
    engine = ql.AnalyticHestonEngine(
        model, ql.AnalyticHestonEngine.AngledContour, ql.FourierIntegration.gaussLaguerre(64)
    )
    curve = ql.YieldTermStructureHandle(
        ql.FlatForward(0, ql.NullCalendar(), 0.0, ql.Actual365Fixed())
    )
    helpers = []
    for days, k, vol in table.itertuples(index=False):
        terms = (
            ql.Period(int(days), ql.Days),
            ql.NullCalendar(),
            1.0,
            np.exp(k),
            ql.QuoteHandle(ql.SimpleQuote(vol)),
        )
        helpers.append(
            ql.HestonModelHelper(*terms, curve, curve, ql.BlackCalibrationHelper.ImpliedVolError)
        )
        helpers[-1].setPricingEngine(engine)
    model.calibrate(helpers, ql.LevenbergMarquardt(), ql.EndCriteria(400, 40, 1e-8, 1e-8, 1e-8))


def calibration():
    grid = hv.Grid([30, 60, 91, 122, 182, 273, 365, 456, 547, 730], np.linspace(-0.2, 0.15, 15))
    for noise in (0, 20):
        tables = [hv.fourier_surface(params, grid).to_frame() for params in SETS]
        shocks = np.random.default_rng(7).normal(size=grid.size)
        quotes = [hv.Quotes(t.assign(vol=t["vol"] + 1e-4 * noise * shocks)) for t in tables]
        ours = seconds(lambda quotes=quotes: [hv.calibrate(one) for one in quotes]) / len(SETS)
        theirs = seconds(
            lambda quotes=quotes: [quantlib_calibration(one.table) for one in quotes]
        ) / len(SETS)
        yield versus(
            f"Calibration, 150 quotes with {noise} bp of noise",
            ours,
            "QuantLib angled contour, 64 nodes",
            theirs,
        )


def main():
    with one_core():
        table(
            VERSUS, (row for part in (fourier, implied, calibration, monte_carlo) for row in part())
        )
        table(("v0, kappa, theta, sigma, rho", "Daily Euler", "Time", "Default", "Time"), bias())
