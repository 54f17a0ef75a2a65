from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heston_vae as hv
from heston_vae.latent.loading import WEIGHTS
from heston_vae.reading import example
from hidden_quotes import TUNED, UNTUNED, hidden_rows, read
from hiding import HIDDEN, part
from reachable import inside

CASES = Path(__file__).parents[1] / "reading" / "cases"


@pytest.fixture(scope="module")
def fit(market):
    return market.fit(hv.read_quotes(hv.example_chain()))


@pytest.mark.parametrize(("vol", "rho"), [(0.05, -0.7), (0.2, 0.6), (0.5, 0.0), (1.5, -0.4)])
def test_the_market_model_spans_levels_and_skews(market, vol, rho):
    days = np.geomspace(2, 1825, 12)
    params = hv.Heston(vol**2, 2.0, vol**2, 2 * min(vol, vol**0.5 / 2), rho)
    smiles = [
        hv.fourier_surface(params, hv.Grid([d], np.linspace(-2, 2, 9) * vol * np.sqrt(d / 365)))
        for d in days
    ]
    fit = market.fit(hv.Quotes(pd.concat(smile.to_frame() for smile in smiles)))
    assert fit.in_range and fit.rmse < 0.02 * vol
    assert (WEIGHTS / "market.npz").stat().st_size < 5e6


def test_quotes_beyond_the_range_are_reported(market, fit):
    far = pd.DataFrame({"days": [30, 5000], "log_moneyness": [-2.0, 0.0], "vol": 0.2})
    table = fit.quotes.table[[*far, "bid_vol", "ask_vol"]]
    wider = market.fit(hv.Quotes(pd.concat([far, table]), fit.quotes.clock))
    assert np.flatnonzero(wider.outside).tolist() == [0, 1]
    assert wider.rmse == pytest.approx(fit.rmse)


def test_refining_finds_the_truth_between_quotes(fit):
    refined, days = fit.refine(), np.array([[30], [150], [400]])
    k = np.linspace(-2, 1, 20) * 0.2 * np.sqrt(days / 365)
    assert np.abs(refined.surface.at(days, k) - example.example_vols(days, k)).max() < 30e-4
    low, high = refined.bands(at=(days, k), n=20)
    assert ((low < refined.surface.at(days, k)) & (refined.surface.at(days, k) < high)).all()


def test_prices_are_in_the_chains_currency_and_dates(fit):
    chain = hv.example_chain().query("expiry > date and ask > bid")
    prices = fit.refine().price(chain["strike"], chain["expiry"], call=chain["type"] == "call")
    assert np.mean((chain["bid"] <= prices) & (prices <= chain["ask"])) > 0.97
    assert fit.price(5000, "2026-06-19") == fit.price(5000, 109)


@pytest.mark.parametrize("factor", [0.4, 1.5, 4.0])
def test_wild_quotes_do_not_move_the_latent_fit(market, fit, factor):
    table = fit.quotes.table.copy()
    table.loc[table.sample(20, random_state=0).index, ["bid_vol", "vol", "ask_vol"]] *= factor
    wild = market.fit(hv.Quotes(table, fit.quotes.clock))
    assert np.nanmean(np.abs(wild.vols - fit.vols)) < 3e-4


def test_strikes_from_before_a_split_do_not_move_it(market):
    clean = hv.read_quotes(CASES / "08_presplit_strikes.csv")
    stale = clean.table.iloc[::3].assign(vol=1.1, bid_vol=1.09, ask_vol=1.11)
    stale["log_moneyness"] += np.log(4)
    both = market.fit(hv.Quotes(pd.concat([clean.table, stale]), clean.clock))
    np.testing.assert_allclose(both.vols[: len(clean)], clean.table["vol"], atol=0.003)


def test_a_mistyped_mid_does_not_move_the_refined_surface(market, fit):
    table = fit.quotes.table[["days", "log_moneyness"]].copy()
    truth = table["vol"] = example.example_vols(*table.to_numpy().T)
    table.loc[[40, 200, 333], "vol"] *= [10, 0.1, 2]
    np.testing.assert_allclose(market.fit(hv.Quotes(table)).refine().vols, truth, atol=0.002)


def test_a_lumpy_smile_with_tight_spreads_is_reached(market):
    assert inside(market.fit(hv.read_quotes(CASES / "19_lumpy_tight_smile.csv")).refine()) == 1


def test_refined_bands_close_to_about_the_spread(fit):
    table = fit.quotes.table
    low, high = fit.refine().bands(at=(table["days"], table["log_moneyness"]))
    assert 0.7 < np.median((high - low) / (table["ask_vol"] - table["bid_vol"])) < 1.3


def test_draws_differ_on_a_huge_chain_and_open_as_the_bands_do(market):
    refined = market.fit(hv.read_quotes(hv.example_chain(6700))).refine()
    draws, at = refined.sample(30), ([46, 2500], [0.0, -0.2])
    low, high = refined.bands(at=at)
    assert len(np.unique(draws.at(46, 0.0))) == 30 and hv.check_arbitrage(draws)
    assert draws.at(*at).std(axis=0)[1] == pytest.approx((high - low)[1] / 3.29, rel=0.4)
    assert (high - low)[1] > 3 * (high - low)[0]


def test_in_range_counts_zeros_as_misses(market, fit):
    vols = market.decode(fit.z).vols
    assert market.fit(hv.Surface(market.grid, vols)).in_range
    vols[::2] = 0
    assert "of 1,140 vols are missed" in market.fit(hv.Surface(market.grid, vols)).doubt
    assert not market.fit(hv.Quotes({"days": [30, 90], "log_moneyness": 0.0, "vol": 1e-4})).in_range


def test_what_is_beyond_the_quotes_is_marked(fit):
    table = fit.quotes.table
    for surface in fit.surface, fit.refine().surface, fit.sample(2)[0]:
        assert not surface.extrapolated(table["days"], table["log_moneyness"]).any()
        assert surface.extrapolated([2, 30, 30, 700], [0, 0, 1, 0]).tolist() == [1, 0, 1, 1]
        assert surface.to_frame().query("days > 655")["extrapolated"].all()
    assert hv.plot_surface(fit.surface).get_title("right") == "dashed: extrapolated"


def test_past_the_last_maturity_the_vol_at_the_money_stays_flat(market, model, fit):
    for surface in fit.refine().surface, model.sample(1)[0]:
        last = surface.clock.inverse().at(surface.maturities[-1])
        vols = surface.at([last * (1 - 1e-9), last * (1 + 1e-9), 2 * last, 36_500], 0.0)
        assert vols[1] == pytest.approx(vols[0], rel=1e-7)
        np.testing.assert_allclose(vols, vols[0], rtol=3e-3)
    assert fit.price(5000, 7000) > fit.price(5000, 3650) > 0
    far = pd.DataFrame({"days": 9000, "log_moneyness": [-0.5, 0, 0.5], "vol": [0.24, 0.22, 0.205]})
    refined = market.fit(hv.Quotes(pd.concat([far, fit.quotes.table[list(far)]]))).refine()
    np.testing.assert_allclose(refined.vols[:3], far["vol"], atol=5e-4)


TARGETS = dict(zip(HIDDEN, (5, 70, 13, 50, 100, 65, 22), strict=True))  # mean absolute, in bp


@pytest.fixture(scope="module")
def untuned(shared):
    return read(UNTUNED)


def test_hidden_spx_quotes(market, untuned):
    for row, _, refined, *_ in hidden_rows(market, untuned, peers={}):
        assert float(refined) < TARGETS[row]
    for row, _, _, *shares, width in hidden_rows(market, untuned + read(TUNED), peers={}):
        held, worst_bucket = (float(share.rstrip("%")) for share in shares)
        assert held >= 85 and worst_bucket >= 80 and (held <= 95 or float(width) <= 1), row


def test_the_latent_fit_on_tight_spx_quotes_and_far_beyond_a_month_of_them(market, untuned):
    table = untuned[0].table
    misses = (market.fit(untuned[0]).vols - table["vol"])[
        table["ask_vol"] - table["bid_vol"] < 0.01
    ]
    assert np.sqrt(np.mean(misses**2)) < 25e-4
    month, later = market.fit(part(untuned[0], table["days"] <= 30)), table[table["days"] > 30]
    low, high = month.bands(at=(later["days"], later["log_moneyness"]))
    assert later["vol"].between(low, high).mean() > 0.85
    assert month.surface.at(730, 0) == pytest.approx(
        market.fit(untuned[0]).surface.at(730, 0), abs=0.02
    )


def test_the_table_of_a_fit_shows_what_is_rich_and_cheap(market, fit):
    table = fit.quotes.table.copy()
    for row, change in (100, 0.02), (300, -0.02):
        table.loc[row, ["bid_vol", "vol", "ask_vol"]] += change
    frame = market.fit(hv.Quotes(table, fit.quotes.clock)).refine().to_frame()
    assert (frame["richness"].idxmax(), frame["richness"].idxmin()) == (100, 300)
    assert (frame["richness"] == 0).mean() > 0.98 and str(
        frame["expiry"][0]
    ) == "2026-03-06 16:00:00"
    assert (
        frame["fitted_vol"].between(fit.quotes.table["bid_vol"], fit.quotes.table["ask_vol"]).mean()
        > 0.98
    )
