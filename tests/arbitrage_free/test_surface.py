import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

import heston_vae as hv
from heston_vae.arbitrage_free import marginals, prices
from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.spline import basis
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface


def audit(surface):
    days = np.union1d(np.geomspace(0.01, 36_500, 80), surface.maturities)
    dense = hv.Grid(days, np.union1d(np.linspace(-1.5, 1.5, 601) ** 3, np.linspace(-1, 1, 400)))
    vols = surface.at(dense.days[:, None], dense.log_moneyness)
    assert np.isfinite(vols).all() and (vols > 0).all()
    assert (
        hv.check_arbitrage(hv.Surface(dense, vols), tolerance=1e-12)
        .violations.head()
        .to_dict("records")
        == []
    )


@pytest.mark.parametrize("name", ["heston", "market"])
@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), length=st.sampled_from([0, 2, 5, 10, 1e3, 1e300]))
def test_no_code_gives_arbitrage(name, seed, length):
    model = hv.load_model(name)
    z = np.random.default_rng(seed).normal(size=model.latent_dims)
    audit(model.decode(z / np.linalg.norm(z) * length))


@settings(max_examples=30)
@given(seed=st.integers(0, 10**6), wildness=st.sampled_from([0.3, 1.0, 2.0]))
def test_no_coefficients_give_arbitrage(seed, wildness):
    days = np.array([3.0, 30, 200, 900])
    plain = marginals.plain_coefficients(0.3 * np.sqrt(days / 365))
    noise = wildness * np.random.default_rng(seed).normal(size=plain.shape)
    audit(ArbitrageFreeSurface(hv.Grid(days, [0.0]), days, plain + noise))


@pytest.fixture(scope="module")
def surface(model):
    return model.decode([0.5, -1.5, 1.0, 0.3])


def test_at_passes_through_the_grid_and_broadcasts(surface, model):
    np.testing.assert_allclose(surface.at(*model.grid.points()), surface.vols.ravel(), rtol=1e-13)
    batch = model.sample(3)
    assert batch.at([[9.5], [40]], [0, 0.1, 0.2]).shape == (3, 2, 3)
    assert batch[2].at(9.5, 0.1) == batch.at(9.5, 0.1)[2]
    for days in (0, 36_501):
        with pytest.raises(ValueError, match="days"):
            surface.at(days, 0.0)


@pytest.mark.parametrize("days", [0.5, 9, 100, 364])
def test_prices_are_integrals_of_the_density(surface, days):
    k = np.linspace(-14, 8, 40_001) * 0.25 * np.sqrt(days / 365)
    density = surface.density(days, k)
    assert (density >= 0).all() and np.abs(np.diff(density)).max() < 0.003 * density.max()
    assert integrate.simpson([density, density * np.exp(k)], x=k) == pytest.approx([1, 1], abs=1e-6)
    put = integrate.simpson(density * np.maximum(np.exp(k[24_000]) - np.exp(k), 0), x=k)
    assert surface.price(days, k[24_000], call=False) == pytest.approx(put, rel=1e-5)


def test_local_vol_is_dupires(surface):
    days, k = np.array([[2.5], [15], [200]]), np.array([-0.04, 0.001, 0.03])
    growth = (surface.price(days + 1e-3, k) - surface.price(days - 1e-3, k)) / (2e-3 / 365)
    expected = np.sqrt(2 * growth / (np.exp(k) * surface.density(days, k)))
    np.testing.assert_allclose(surface.local_vol(days, k), expected, rtol=1e-5)


def test_far_beyond_the_grid_everything_stays_finite(surface):
    days, k = np.array([[1e-6], [0.1], [364]]), np.array([-50, -5, 5, 50])
    for values in (surface.at(days, k), surface.local_vol(days, k)):
        assert np.isfinite(values).all() and (values > 0).all()


def test_jacobians_match_finite_differences(surface):
    rng = np.random.default_rng(0)
    evaluator = Evaluator(
        surface.maturities, rng.uniform(0.5, 364, 300), rng.uniform(-0.4, 0.4, 300)
    )
    evaluation, direction = (
        evaluator.evaluate(surface.coefficients),
        rng.normal(size=(surface.coefficients.size, 1)),
    )
    up, down = (
        evaluator.evaluate(surface.coefficients.ravel() + h * direction[:, 0]).vols
        for h in (1e-5, -1e-5)
    )
    np.testing.assert_allclose(
        evaluator.jacobian(evaluation, direction)[:, 0], (up - down) / 2e-5, atol=1e-6
    )
    back = prices.gather(
        *marginals.coefficient_stencil(evaluation.marginals),
        marginals.tangent_shifts(evaluation.marginals, direction),
    )
    np.testing.assert_allclose(back, direction, atol=1e-9)
    np.testing.assert_allclose(
        marginals.coefficients_of(evaluation.marginals.controls, surface.spline),
        surface.coefficients,
        atol=1e-7,
    )


@pytest.mark.parametrize("seed", range(4))
def test_finer_knots_hold_the_same_surface_and_no_arbitrage(market, seed):
    wide, fine = market.sample(1, seed)[0], basis("fine")
    coefficients = marginals.coefficients_of(wide.controls_at(wide.maturities, fine), fine)
    surface = ArbitrageFreeSurface(wide.grid, wide.maturities, coefficients, spline=fine)
    days = np.array([[1], [30], [700]])
    k = np.linspace(-1.5, 1.5, 7) * wide.at(days, 0.0) * np.sqrt(days / 365)
    np.testing.assert_allclose(surface.at(days, k), wide.at(days, k), rtol=0.02)
    audit(surface)
