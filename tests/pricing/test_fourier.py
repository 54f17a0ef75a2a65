import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import heston_vae as hv
from heston_vae.core import black
from heston_vae.pricing.reference import quantlib_surface

markets = st.builds(
    hv.Heston,
    st.floats(4e-4, 2),
    st.floats(0, 30),
    st.floats(4e-4, 2),
    st.floats(0, 5),
    st.floats(-0.99, 0.99),
)


@mpmath.workdps(30)
def mpmath_log_price(params, years, k):
    """The textbook characteristic function, integrated along a ray by mpmath's own quadrature."""
    v0, kappa, theta, sigma, rho = map(mpmath.mpf, params.rows()[0])

    def log_integrand(z):
        b = kappa - rho * sigma * z
        d = mpmath.sqrt(b * b - sigma**2 * z * (z - 1))
        g, fade = (b - d) / (b + d), mpmath.exp(-d * years)
        drift = kappa * theta * ((b - d) * years - 2 * mpmath.log((1 - g * fade) / (1 - g)))
        return (drift + v0 * (b - d) * (1 - fade) / (1 - g * fade)) / sigma**2 + k * (1 - z)

    def finite(z):  # the Riccati equation's denominator has not passed through zero
        b = kappa - rho * sigma * z
        d = mpmath.sqrt(b * b - sigma**2 * z * (z - 1))
        half = d * years / 2
        return (
            abs(half.imag) < mpmath.pi and (mpmath.cosh(half) + b / d * mpmath.sinh(half)).real > 0
        )

    outside = [(1 + x if k >= 0 else -x) for x in map(mpmath.mpf, np.geomspace(0.011, 1e6, 300))]
    powers = [mpmath.mpf(0.51), *(z for z in outside if finite(z) and finite(z * 1.02))]
    power = min(powers, key=lambda z: log_integrand(z).real - mpmath.log(abs(z * (z - 1))))
    ray = mpmath.expj(
        mpmath.pi / 2 - 0.25 * mpmath.sign(k + rho * (v0 + kappa * theta * years) / sigma)
    )
    ray = ray if abs(rho) > 0.5 or sigma > 0.3 else mpmath.mpc(0, 1)
    peak = log_integrand(power).real

    def integrand(t):
        z = power + t * ray
        return (mpmath.exp(log_integrand(z) - peak) / (z * (z - 1)) * ray).imag / mpmath.pi

    total = mpmath.quad(
        integrand, [0, *np.geomspace(1e-3, 1e9, 25)], method="gauss-legendre", maxdegree=4
    )
    return float(
        mpmath.log(total * mpmath.exp(peak) + (min(1, mpmath.exp(k)) if 0 < power < 1 else 0))
    )


def wide_draw(seed):
    rng = np.random.default_rng(seed)
    low, high = np.log([[4e-4, 0.01, 4e-4, 0.02, 1 / 365], [2, 30, 2, 5, 15]])
    v0, kappa, theta, sigma, years = np.exp(rng.uniform(low, high))
    params = hv.Heston(v0, kappa, theta, sigma, np.clip(rng.uniform(-1.2, 1.2), -0.99, 0.99))
    variance = theta * years - (v0 - theta) * np.expm1(-kappa * years) / kappa
    return params, years, np.linspace(-8, 8, 17) * np.sqrt(variance), rng.integers(17)


@pytest.mark.parametrize("seed", range(24))
def test_wide_random_draws_against_mpmath(seed):
    params, years, k, n = wide_draw(seed)
    vols = hv.fourier_surface(params, hv.Grid([365 * years], k)).vols[0]
    expected = black.vol_from_log_otm(k[n], years, mpmath_log_price(params, years, k[n]))
    assert vols[n] == pytest.approx(expected, abs=1e-8)


def test_reference_grid_vols(shared, grid):
    table = pd.read_csv(shared / "reference" / "heston_grid_vols.csv")
    for values, rows in table.groupby(list(table.columns[:5])):
        vols = hv.fourier_surface(hv.Heston(*values), grid).vols
        np.testing.assert_allclose(vols.ravel(), rows["vol"], rtol=0, atol=1e-10)


def test_reference_prices(shared):
    for _, row in pd.read_csv(shared / "reference" / "heston_prices.csv").iterrows():
        params = hv.Heston(row.v0, row.kappa, row.theta, row.sigma, row.rho)
        price = hv.price(params, row.K, row["T"], row.S, row.r, row.q, row.type == "C")
        assert abs(price - row["quantlib_1.44"]) < 1e-12 * row.S, row.case


def test_alan_lewis_published_prices():
    prices = hv.price(
        hv.Heston(0.04, 4, 0.25, 1, -0.5), [80, 120], 1, 100, 0.01, 0.02, [False, True]
    )
    np.testing.assert_allclose(prices, [7.958878113256768, 9.024913483457836], rtol=1e-11)


def test_agrees_with_quantlib_where_it_resolves_a_price(params, grid):
    assert (
        np.nanmax(
            np.abs(hv.fourier_surface(params, grid).vols - quantlib_surface(params, grid).vols)
        )
        < 1e-5
    )


@pytest.mark.parametrize("sigma", [0, 1e-300, 1e-12])
def test_vanishing_vol_of_vol(sigma):
    params = hv.Heston(0.03, 1.25, 0.01, sigma, -0.9)
    assert hv.price(params, 120, 2, spot=100) == pytest.approx(1.7642357448, abs=1e-10)
    flat = hv.fourier_surface(hv.Heston(0.0004, 0, 0.5, sigma, 0.3), hv.Grid([1, 5475], [-1, 0, 1]))
    np.testing.assert_allclose(flat.vols, 0.02, rtol=1e-7)


def test_no_time_or_no_variance_gives_the_intrinsic_value(params):
    assert hv.price(params, [90, 110], 0, spot=100, call=[[True], [False]]).tolist() == [
        [10, 0],
        [0, 10],
    ]
    assert hv.price(hv.Heston(0, 1, 0, 0.3, 0), [90, 110], 1, spot=100).tolist() == [10, 0]


@pytest.mark.parametrize("rho", [-1, 1])
def test_perfect_correlation_is_the_limit(rho):
    prices = hv.price(
        hv.Heston(0.04, 1, 0.04, 0.5, [rho, rho * (1 - 1e-9)]), [0.5, 0.9, 1, 1.1, 2], 1
    )
    np.testing.assert_allclose(prices[0], prices[1], atol=1e-8, equal_nan=False)


@given(markets, st.floats(1 / 365, 15), st.floats(-0.02, 0.1))
def test_parity_bounds_and_convexity(params, years, rate):
    strikes = np.linspace(0.2, 3, 29)
    calls, puts = hv.price(params, strikes, years, rate=rate, call=[[True], [False]])
    np.testing.assert_allclose(calls - puts, 1 - strikes * np.exp(-rate * years), atol=1e-13)
    assert ((calls >= 0) & (calls <= 1) & (puts >= 0)).all()
    assert np.diff(calls).max() < 1e-11 and np.diff(calls, 2).min() > -1e-10


@given(markets, st.floats(1, 5475))
def test_sharing_a_contour_changes_nothing(params, days):
    k = np.linspace(-8, 8, 9) * np.sqrt(min(params.v0, params.theta) * days / 365)
    together = hv.fourier_surface(params, hv.Grid([days], k)).vols[0]
    alone = [hv.fourier_surface(params, hv.Grid([days], [one])).vols.item() for one in k]
    np.testing.assert_allclose(together, alone, rtol=0, atol=1e-8, equal_nan=False)


def test_a_batch_adds_a_leading_axis():
    sets, strikes, years = (
        hv.Box.article().sample(200),
        np.array([1.2, 0.8, 1.0]),
        np.array([[2.0], [0.1]]),
    )
    prices = hv.price(sets, strikes, years)
    assert prices.shape == (200, 2, 3)
    assert prices[177, 1, 1] == pytest.approx(hv.price(sets[177], 0.8, 0.1), rel=1e-12)
