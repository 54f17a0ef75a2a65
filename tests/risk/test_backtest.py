import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

import heston_vae as hv
from heston_vae.risk import breaches


def runs(*days, length=250):
    return np.isin(np.arange(length), days)


def test_the_tests_are_likelihood_ratios():
    breached = runs(3, 4, 50, 51, 52, 200)
    theirs = stats.power_divergence([6, 244], [2.5, 247.5], lambda_="log-likelihood").pvalue
    assert breaches.kupiec(breached, 0.99) == pytest.approx(theirs)
    pairs = pd.crosstab(breached[:-1], breached[1:])
    theirs = stats.chi2_contingency(pairs, correction=False, lambda_="log-likelihood").pvalue
    assert breaches.christoffersen(breached) == pytest.approx(theirs)
    assert breaches.christoffersen(runs()) == 1


def test_basels_own_table():
    zones = [str(breaches.basel_zone(runs(*range(count)), 0.99)) for count in (0, 4, 5, 9, 10)]
    assert zones == ["green", "green", "yellow", "yellow", "red"]


def test_it_never_sees_the_future(table, history, market):
    later = table.copy()
    is_later = later["date"] > pd.Timestamp(history[74].date)
    later.loc[is_later, ["bid_vol", "ask_vol"]] *= 1.5
    later.loc[is_later, ["spot", "forward", "strike"]] *= 0.9
    options = {"start": 70, "n": 100, "retrain_every": 4, "model": market}
    one, other = (hv.backtest(days[:79], **options) for days in (history, hv.read_history(later)))
    pd.testing.assert_frame_equal(one.value_at_risk[:6], other.value_at_risk[:6], check_exact=True)
    pd.testing.assert_frame_equal(one.profit[:5], other.profit[:5], check_exact=True)
    assert not one.value_at_risk.iloc[6].equals(other.value_at_risk.iloc[6])
    assert other.breaches["short near straddle"].iloc[5] and one.profit.shape == (9, 52)


def test_a_users_books(history, market):
    def books(fit):
        call = {"quantity": [1], "strike": [fit.quotes.spot], "expiry": [60], "call": [True]}
        return {"$call$": hv.Book(call), "stock": hv.Book({"quantity": [2], "type": ["stock"]})}

    result = hv.backtest(history[:66], books, start=60, n=100, model=market)
    np.testing.assert_allclose(
        result.profit["stock"], 2 * np.diff([one.spot for one in history[59:66]])
    )
    assert "$call$" in hv.plot_backtest(result, "$call$").axes[0].get_title("left").replace(
        "\\", ""
    )


def test_tomorrows_vols_on_the_sp500(shared, market):
    """Over the crash of 2008, beside filtered historical simulation."""
    import scenarios as benchmark

    history = hv.read_history(shared / "series" / "spx_surfaces_2006_2009.csv", rate=0)
    scores, _ = benchmark.walk(
        history, range(620, 700), is_hedged=False, baselines=[benchmark.REFERENCE]
    )
    (ours, held, arbitrage), (theirs, *_) = (scores[name].mean(axis=0) for name in scores)
    assert ours < 1.03 * theirs and 0.88 < held < 0.98 and arbitrage == 0


def test_a_gif_of_a_scenario(dynamics, tmp_path):
    with Image.open(
        hv.export_scenario_gif(dynamics.scenarios(3, 4), tmp_path / "year.gif", 2)
    ) as gif:
        assert gif.n_frames == 4


def test_a_crash_is_a_breach_and_an_expired_option_is_gone(table, market):
    table = table[table["date"] > "2025-11-20"].copy()
    table.loc[table["date"] >= "2026-02-26", ["spot", "forward", "strike"]] *= 0.78
    book = hv.Book(
        {"quantity": [100, 1], "strike": [None, 5000], "expiry": [None, "2026-02-24"], "call": True}
    )
    history = hv.read_history(table)
    result = hv.backtest(history, book, start=len(history) - 6, n=100, model=market)
    assert result.breaches["book"]["2026-02-26"].item() and not result.dropped
