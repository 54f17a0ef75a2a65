import numpy as np
import pytest
import QuantLib as ql

import heston_vae as hv
import quantlib_american as peer
from heston_vae.core.dividends import CashDividends
from heston_vae.pricing import american


@pytest.fixture(autouse=True)
def today():
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = peer.TODAY
        yield


def random_options(seed, count, most_vol, rates, yields):
    rng = np.random.default_rng(seed)
    days = np.exp(rng.uniform(0, np.log(1096), count)).astype(int)
    vols = np.exp(rng.uniform(np.log(0.05), np.log(most_vol), count))
    strikes = 100 * np.exp(rng.uniform(-2, 2, count) * np.minimum(vols * np.sqrt(days / 365), 0.7))
    terms = (
        strikes,
        days,
        rng.random(count) < 0.5,
        rng.choice(rates, count),
        rng.choice(yields, count),
    )
    return [peer.Option(100.0, *option) for option in zip(*terms, strict=True)], vols


def implied(options, prices, **more):
    spot, strike, days, call, rate, dividend = map(np.array, zip(*options, strict=True))
    return hv.implied_vol(
        prices, strike, days / 365, spot, rate, dividend, call, exercise="american", **more
    )


def time_values(options, prices):
    return prices - [max((2 * o.call - 1) * (o.spot - o.strike), 0) for o in options]


def test_with_a_yield_against_quantlibs_precise_engine():
    options, vols = random_options(
        21, 600, 2.0, [-0.01, 0, 0.002, 0.05, 0.12], [0, 0.02, 0.05, 0.1]
    )
    prices = np.array(list(map(peer.precise_price, options, vols)))
    has_vol = np.abs(time_values(options, prices)) > 1e-4  # QuantLib's own noise is about 1e-5
    assert has_vol.mean() > 0.9
    assert np.abs(implied(options, prices) - vols)[has_vol].max() < 0.5e-4


@pytest.mark.parametrize("dividends", [dict.fromkeys(range(9, 1100, 91), 1.0), {1: 0.4, 30: 5.0}])
def test_with_cash_dividends_against_a_fine_grid(dividends):
    options, vols = random_options(len(dividends), 40, 0.8, [-0.01, 0, 0.05], [0, 0.01])
    prices = np.array(
        [peer.grid_price(*pair, dividends) for pair in zip(options, vols, strict=True)]
    )
    nudged = np.array(
        [peer.grid_price(o, v + 0.01, dividends, 100) for o, v in zip(options, vols, strict=True)]
    )
    is_resolved = nudged - prices > 0.01  # a vega of 1: under it, the grid's own error shows
    years = {day / 365: amount for day, amount in dividends.items()}
    assert is_resolved.mean() > 0.5
    assert np.abs(implied(options, prices, cash_dividends=years) - vols)[is_resolved].max() < 2e-4


@pytest.mark.parametrize("call", [True, False])
def test_a_dividend_on_the_day_of_expiry(call):
    option, dividends = peer.Option(100.0, 99.0, 30, call, 0.04, 0.0), {30: 2.0}
    price = peer.grid_price(option, 0.25, dividends)
    assert implied([option], [price], cash_dividends={30 / 365: 2.0}) == pytest.approx(
        0.25, abs=2e-4
    )


def test_two_boundaries_under_negative_rates():
    option = peer.Option(100.0, 115.0, 1000, False, -0.01, -0.04)
    assert implied([option], [peer.grid_price(option, 0.12, {})]) == pytest.approx(0.12, abs=1e-4)


def test_no_vol_and_why():
    prices = [30, 29, 130, np.nan, 30.5]
    vols, why = hv.implied_vol(
        prices, 130, 1, 100, 0.05, call=False, exercise="american", explain=True
    )
    assert np.isnan(vols).tolist() == [True] * 4 + [False]
    assert all(
        word in text
        for word, text in zip(["exercise region"] * 2 + ["bound", "finite"], why, strict=False)
    )
    assert why[-1] == ""


def test_european_options_escrow_their_dividends_too():
    escrowed = 100 - 2 * np.exp(-0.05 * 0.5)
    assert hv.implied_vol(
        9.0, 100, 1, 100, 0.05, cash_dividends={0.5: 2, 1.5: 9, -1: 9}
    ) == pytest.approx(hv.implied_vol(9.0, 100, 1, escrowed, 0.05))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exercise": "bermudan"}, "exercise must be"),
        ({"cash_dividends": [1.0]}, "must map"),
        ({"cash_dividends": {0.5: -1}}, "amounts in cash_dividends"),
        ({"cash_dividends": {"2026-06-19": 1}}, "years in cash_dividends"),
        ({"cash_dividends": {0.5: 200}}, "spot less"),
    ],
)
def test_bad_terms(options, message):
    with pytest.raises(ValueError, match=message):
        hv.implied_vol(5.0, 100, 1, 100, **options)


def test_the_two_methods_agree_and_invert_over_a_wide_range():
    """Newton's method once failed for about one put in 10,000, whose yield exceeded its rate."""
    rng, count = np.random.default_rng(0), 30_000
    years, vols, rate = (
        rng.uniform(0.003, 3, count),
        rng.uniform(0.05, 1.5, count),
        rng.uniform(0, 0.12, count),
    )
    dividend = np.minimum(rate * np.exp(rng.uniform(-1, 2.5, count) * vols * years**0.5), 0.15)
    strike = 100 * np.exp(rng.uniform(-1.5, 0.5, count) * vols * years**0.5)
    options = american.Options(
        np.full(count, 100.0), strike, years, rate, dividend, vols < 0, 0 * vols
    )
    prices = american.prices(vols, options)
    has_vol = prices > np.maximum(strike - 100, 0) + 0.01
    assert np.abs(american.vols(prices, options)[0] - vols)[has_vol].max() < 0.5e-4
    assert (prices >= american.european_prices(vols, options) - 1e-9).all()
    no_dividend = CashDividends(np.array([1e-7]), np.array([1e-9]))
    np.testing.assert_allclose(
        american.prices(vols[:2000], options.where(slice(2000)), no_dividend),
        prices[:2000],
        rtol=5e-4,
        atol=1e-3,
    )
