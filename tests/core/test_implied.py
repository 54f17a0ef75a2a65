import mpmath
import numpy as np
import pytest
import QuantLib as ql
from hypothesis import given
from hypothesis import strategies as st

import heston_vae as hv
from heston_vae.core import black


@mpmath.workdps(60)
def exact_price(vol, strike, years, spot, rate, dividend, call):
    vol, strike, years, spot, rate, dividend = map(
        mpmath.mpf, (vol, strike, years, spot, rate, dividend)
    )
    asset, cash = spot * mpmath.exp(-dividend * years), strike * mpmath.exp(-rate * years)
    s, sign = vol * mpmath.sqrt(years), 1 if call else -1
    d1 = mpmath.log(asset / cash) / s + s / 2
    return float(sign * (asset * mpmath.ncdf(sign * d1) - cash * mpmath.ncdf(sign * (d1 - s))))


def test_relative_error_down_to_the_smallest_prices():
    rng, n = np.random.default_rng(0), 1500
    vol, years = np.exp(rng.uniform(-5, 0.5, n)), np.exp(rng.uniform(-7, 2, n))
    rate, dividend = rng.uniform(-0.02, 0.1, (2, n))
    k = rng.uniform(-37, 37, n) * rng.choice([1e-3, 0.1, 1], n) * vol * np.sqrt(years)
    terms = (
        100 * np.exp(k + (rate - dividend) * years),
        years,
        np.full(n, 100.0),
        rate,
        dividend,
        k > 0,
    )
    prices = np.array([exact_price(*row) for row in zip(vol, *terms, strict=True)])
    kept = prices > 1e-300
    assert prices[kept].min() < 1e-280
    np.testing.assert_allclose(hv.implied_vol(prices, *terms)[kept], vol[kept], rtol=1e-12)


@pytest.mark.parametrize("call", [True, False])
@pytest.mark.parametrize("strike", [70.0, 100.0, 140.0])
def test_agrees_with_quantlib(strike, call):
    kind, forward, discount = (
        ql.Option.Call if call else ql.Option.Put,
        100 * np.exp(0.04),
        np.exp(-0.06),
    )
    price = ql.blackFormula(kind, strike, forward, 0.3 * np.sqrt(2), discount)
    assert hv.implied_vol(price, strike, 2, 100, 0.03, 0.01, call) == pytest.approx(0.3, rel=1e-12)


@given(st.floats(-16, 2.5), st.floats(-50, 50))
def test_round_trip_in_logs(log_total_vol, k):
    k, s = np.array([k]), np.exp([log_total_vol])
    if s[0] > 5:
        k = np.abs(k)  # adding k to the log of a put near its bound rounds the vol away
    assert black.vol_from_log_otm(k, 1.0, black.log_otm_price(k, s)) == pytest.approx(s, rel=1e-11)


def test_cases_that_broke_other_libraries():
    assert np.isnan(hv.implied_vol(1576.65, 500, 93 / 365, spot=2076.65))
    vol = hv.implied_vol(1529.75, 2600, 133 / 252, 4127.83, 0.01, 0.016)
    assert vol == pytest.approx(0.4002918, abs=5e-8)


def test_intrinsic_value_never_gives_a_vol():
    spot, strike = np.random.default_rng(1).integers(1, 500_000, (2, 5000))
    assert np.isnan(
        hv.implied_vol(abs(spot - strike) / 100, strike / 100, 0.3, spot / 100, call=spot > strike)
    ).all()


def test_each_nan_has_its_reason_and_spoils_nothing():
    prices = [20.0, 9.0, 101.0, 10.0, np.nan, np.inf, -1.0, 20.0, 20.0]
    vols, reasons = hv.implied_vol(prices, 90, [1] * 7 + [0, 1], spot=100, explain=True)
    assert vols[0] == vols[-1] == hv.implied_vol(20.0, 90, 1, spot=100)
    assert np.isnan(vols[1:-1]).all()
    words = [
        "",
        "below the intrinsic",
        "upper bound",
        "no time value",
        "finite",
        "finite",
        "below",
        "expiry",
        "",
    ]
    assert all(word in reason for word, reason in zip(words, reasons, strict=True))


def test_broadcasts_across_chunks_and_accepts_nothing():
    vols = hv.implied_vol(np.full((40_000, 1), 0.1), [1.0, 1.1], 1.0)
    np.testing.assert_allclose(
        vols, [[hv.implied_vol(0.1, k, 1.0) for k in (1.0, 1.1)]] * 40_000, rtol=1e-14
    )
    assert hv.implied_vol([], 1.0, 1.0).shape == (0,)


@pytest.mark.parametrize(
    "bad",
    [
        {"strike": -1},
        {"years": -1},
        {"spot": 0},
        {"rate": np.nan},
        {"call": "put"},
        {"call": -1},
        {"strike": [1, 2, 3]},
    ],
)
def test_refuses_bad_terms(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        hv.implied_vol(**{"price": [0.1, 0.2], "strike": 1.0, "years": 1.0} | bad)
