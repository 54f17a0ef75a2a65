import numpy as np
import pytest

import heston_vae as hv
from gaussian import conditioning_errors

# What each file lacks, then how many quotes it has and how many maturities.
FILES = {
    "dax_2002_long.csv": ({}, 104, 8),
    "dax_2002_matrix.csv": ({"spot": 4468.17}, 104, 8),
    "sx5e_2010_matrix.csv": ({}, 155, 12),
    "spx_2022_cboe.csv": ({}, 9340, 45),
    "spx_2023_bid_ask_vols.csv": ({}, 6749, 48),
    "spx_2025_matrix.xlsx": ({}, 77, 7),
    "spx_2026_yfinance.csv": ({"date": "2026-01-30"}, 10_034, 59),
    "spx_semicolons.csv": ({"spot": 4522.5, "option_type": "call", "rate": 0.0}, 627, 7),
}


def read(shared, name):
    return hv.read_quotes(shared / "quotes" / name, **FILES[name][0])


@pytest.mark.parametrize("name", FILES)
def test_reads_fits_and_refines(shared, market, name):
    quotes = read(shared, name)
    table, fit = quotes.table, market.fit(quotes)
    assert (len(quotes), table["days"].nunique()) == (
        pytest.approx(FILES[name][1], rel=0.02),
        FILES[name][2],
    )
    assert fit.in_range and not fit.outside.any()
    assert fit.rmse < hv.calibrate(quotes).rmse / 2

    refined = fit.refine()
    dense = hv.Grid(np.geomspace(0.5, 1800, 150), np.linspace(-2, 1, 900))
    assert hv.check_arbitrage(
        hv.Surface(dense, refined.surface.at(dense.days[:, None], dense.log_moneyness))
    )
    if "bid_vol" in table:
        assert (
            np.mean((table["bid_vol"] <= refined.vols) & (refined.vols <= table["ask_vol"])) > 0.9
        )
    else:
        assert refined.rmse < (20e-4 if "dax" in name else 10e-4)  # the DAX table holds arbitrage


def test_known_facts_of_the_files(shared):
    yahoo, cboe, matrix = (
        read(shared, n)
        for n in ("spx_2026_yfinance.csv", "spx_2022_cboe.csv", "spx_2025_matrix.xlsx")
    )
    assert (yahoo.dropped["zero bid"], yahoo.dropped["crossed"]) == (910, 13)
    assert yahoo.forward(7) == pytest.approx(6940.5, abs=0.3)
    assert (str(cboe.date), cboe.spot, "duplicate" in cboe.dropped) == (
        "2022-02-04",
        4500.5298,
        False,
    )
    first = matrix.table.iloc[0][["days", "strike", "forward", "bid_vol", "vol", "ask_vol"]]
    np.testing.assert_allclose(first, [61, 0.8 * 6543.93, 6581.58, 0.3798, 0.3812, 0.3827])


def test_a_history_completes_surfaces_better_than_gaussian_conditioning(shared, training_seed):
    history = hv.read_history(shared / "series" / "spx_surfaces_2006_2009.csv")
    split, rng = int(0.8 * len(history)), np.random.default_rng(training_seed)
    model = hv.train(history[:split], training_seed, steps=1500)
    logs = np.log([day.table["vol"] for day in history])
    for count in (9, 5):
        errors, baselines, covered = [], [], []
        for day, today in zip(history[split::2], logs[split::2], strict=True):
            rows = np.split(rng.permutation(len(day)), [count])
            shown, hidden = (day.table.iloc[part] for part in rows)
            fit, at = model.fit(hv.Quotes(shown)), (hidden["days"], hidden["log_moneyness"])
            low, high = fit.bands(at=at, n=30)
            errors.append(np.abs(fit.surface.at(*at) - hidden["vol"]).mean())
            baselines.append(conditioning_errors(logs[:split], today, *rows).mean(axis=1))
            covered.append(hidden["vol"].between(low, high).mean())
            assert hv.check_arbitrage(fit.surface)
        assert np.mean(errors) < np.mean(baselines, axis=0).min()  # its best nugget, in hindsight
        assert 0.78 < np.mean(covered) < 0.97


@pytest.mark.parametrize("coin", ["BTC", "ETH"])
def test_our_vols_match_deribits_within_the_spread(shared, coin):
    path = shared / "chains" / "deribit_2026-07-31.csv"
    ours = hv.read_quotes(path, underlying=coin).table
    theirs = hv.read_quotes(path, underlying=coin, columns={"vol": "mark_iv"}).table
    both = ours.merge(theirs, on=["days", "strike"], suffixes=("", "_mark"))
    assert len(both) == len(ours)
    assert both["vol_mark"].between(both["bid_vol"], both["ask_vol"]).mean() > 0.97


def test_real_histories_and_an_fx_sheet(shared):
    assert len(hv.read_history(shared / "series" / "sse50_chains_2015_2019.csv.gz")) == 1194
    days = hv.read_history((shared / "chains").glob("spx_*.csv.gz"))
    assert [day.spot for day in days] == pytest.approx(
        [7753.11, 7728.20, 7748.50, 7798.99], rel=5e-4
    )
    fx = hv.read_quotes(shared / "chains" / "eurusd_2023-04-03.xlsx").table
    year = fx[fx["days"] == 365].iloc[5]
    assert (len(fx), year["vol"], year["ask_vol"] - year["bid_vol"]) == pytest.approx(
        (198, 0.0785, 0.002)
    )
