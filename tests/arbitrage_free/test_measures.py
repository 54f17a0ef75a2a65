import numpy as np
import pytest
from scipy.stats import norm

import heston_vae as hv

DAYS = np.array([30.0, 91, 365])


@pytest.fixture(scope="module", params=[(0.04, 1.5, 0.06, 0.5, -0.7), (0.2, 3.0, 0.1, 0.9, 0.2)])
def heston(request, market):
    params = hv.Heston(*request.param)
    total_vols = np.sqrt(params.v0 * DAYS / 365)
    smiles = [
        hv.fourier_surface(params, hv.Grid([d], v * np.linspace(-8, 6, 71)))
        for d, v in zip(DAYS, total_vols, strict=True)
    ]
    table = {
        name: np.concatenate([s.to_frame()[name] for s in smiles])
        for name in ("days", "log_moneyness", "vol")
    }
    return params, market.fit(hv.Quotes(table)).refine().surface


def test_variance_swaps_match_hestons_closed_form(heston):
    params, surface = heston
    decay = params.kappa * DAYS / 365
    exact = np.sqrt(params.theta - (params.v0 - params.theta) * np.expm1(-decay) / decay)
    np.testing.assert_allclose(surface.variance_swap(DAYS), exact, atol=2e-4)


def test_probabilities_match_hestons_digitals(heston):
    params, surface = heston
    strikes, step = np.array([0.85, 1.0, 1.1]), 1e-4
    low, high = (hv.price(params, strikes + h, 91 / 365) for h in (-step, step))
    found = surface.probability_above(91, np.log(strikes))
    np.testing.assert_allclose(found, (low - high) / (2 * step), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_vols_by_delta_return_to_their_strikes(market, seed):
    surface, rng = market.sample(1, seed)[0], np.random.default_rng(seed)
    days = np.exp(rng.uniform(-2, 8, 50))
    k = rng.uniform(-2, 2, 50) * surface.at(days, 0.0) * np.sqrt(days / 365)
    vols = surface.at(days, k)
    total_vols = vols * np.sqrt(days / 365)
    calls = norm.cdf(total_vols / 2 - k / total_vols)
    np.testing.assert_allclose(surface.at_delta(days, [calls, calls - 1]), [vols, vols], rtol=1e-8)


def test_a_batch_gives_what_each_surface_does(market):
    batch = hv.Surface.concatenate([market.sample(2), market.sample(1, seed=1)])
    days = DAYS[:, None]
    for ask in (
        lambda s: s.at_delta(days, [-0.1, 0.4]),
        lambda s: s.risk_reversal(days, [0.1, 0.25]),
        lambda s: s.butterfly(days, [0.1, 0.25]),
        lambda s: s.forward_vol(days, [400, 800]),
        lambda s: s.variance_swap(days * [1, 2]),
        lambda s: s.probability_above(days, [0, 0.1]),
    ):
        assert ask(batch).shape == (3, 3, 2)
        np.testing.assert_allclose(ask(batch), [ask(one) for one in batch], rtol=1e-5)


def test_the_signs_of_an_index(market):
    surface = market.fit(hv.read_quotes(hv.example_chain())).refine().surface
    assert surface.risk_reversal(109) < 0 < surface.butterfly(109, 0.1)
    near, far = surface.at([109, 291], 0.0)
    assert near**2 * 109 + surface.forward_vol(109, 291) ** 2 * 182 == pytest.approx(far**2 * 291)
    for call, name in [
        (lambda: surface.at_delta(30, 25), "delta"),
        (lambda: surface.at_delta(30, 0), "delta"),
        (lambda: surface.risk_reversal(30, -0.25), "delta"),
        (lambda: surface.forward_vol(91, 30), "far_days"),
    ]:
        with pytest.raises(ValueError, match=name):
            call()


def test_the_index_is_cboes_formula_on_the_quotes(shared, market):
    quotes = hv.read_quotes(shared / "chains" / "spx_2026-08-12.csv.gz")
    smile = quotes.table.query("days == 30")
    strike, k, forward = smile["strike"], smile["log_moneyness"], quotes.forward(30)
    total_vol, at_the_money = smile["vol"] * np.sqrt(30 / 365), strike[strike <= forward].max()
    side, d1 = np.where(strike > at_the_money, 1, -1), total_vol / 2 - k / total_vol
    mids = side * (forward * norm.cdf(side * d1) - strike * norm.cdf(side * (d1 - total_vol)))
    mids += (strike == at_the_money) * (forward - at_the_money) / 2
    variance = (
        2 * np.sum(np.gradient(strike) * mids / strike**2) - (forward / at_the_money - 1) ** 2
    )
    index = market.fit(quotes).refine().surface.vix()
    assert index == pytest.approx(100 * np.sqrt(variance * 365 / 30), abs=0.05)
