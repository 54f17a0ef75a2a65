"""What we write, we read back."""

import csv

import numpy as np
import pandas as pd
import pytest

import heston_vae as hv


def scaled_chain(underlying):
    """Around a spot of 100, where strikes could pass for moneyness."""
    chain = hv.example_chain()
    return chain.assign(
        **{name: chain[name] / 50 for name in ("strike", "bid", "ask")}, ticker=underlying
    )


@pytest.fixture(scope="module", params=["SPX", "USDJPY"])
def fit(market, request):
    return market.fit(hv.read_quotes(scaled_chain(request.param))).refine()


def test_the_table_of_quotes(fit, tmp_path):
    fit.to_csv(tmp_path / "fit.csv")
    back = hv.read_quotes(tmp_path / "fit.csv")
    pd.testing.assert_frame_equal(back.table, fit.quotes.table, rtol=1e-12)
    assert (back.clock, back.spot) == (fit.quotes.clock, fit.quotes.spot)


@pytest.mark.parametrize(
    "grid",
    [
        {"strikes": [90, 100, 110]},
        {"deltas": [-0.05, 0.5, 0.3], "expiries": ["2026-07-01", "2027-01-04"]},
    ],
)
def test_a_grid(fit, tmp_path, grid):
    fit.to_csv(tmp_path / "grid.csv", **grid)
    back = hv.read_quotes(tmp_path / "grid.csv").table
    assert len(back) == 3 * len(fit.to_grid(**grid))
    prices = fit.greeks(back["strike"], back["days"])
    np.testing.assert_allclose(prices["vol"], back["vol"], atol=1e-9)


def test_a_batch(model, tmp_path):
    surfaces = model.sample(12)
    surfaces.to_csv(tmp_path / "batch.csv")
    back = hv.read_history(tmp_path / "batch.csv")
    np.testing.assert_allclose([one.table["vol"] for one in back], surfaces.vols.reshape(12, -1))
    with pytest.raises(ValueError, match="batch of 12"):
        hv.read_quotes(tmp_path / "batch.csv")


def test_a_history(market, tmp_path):
    table = hv.read_quotes(hv.example_chain(10)).table
    history = [hv.Quotes(table.assign(vol=table["vol"] + n / 1e5), f"2026-03-0{n}") for n in (2, 3)]
    market.fit(history).to_csv(tmp_path / "fits.csv")
    for back, quotes in zip(hv.read_history(tmp_path / "fits.csv"), history, strict=True):
        assert back.time == quotes.time
        np.testing.assert_allclose(back.table[list(table)], quotes.table)


def test_text_stays_text(market, tmp_path):
    notes = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "plain"]
    table = {"days": 30, "log_moneyness": np.linspace(-0.1, 0.1, 6), "vol": 0.2, "=name": notes}
    market.fit(hv.Quotes(table | {"kind": pd.Categorical(notes)})).to_csv(tmp_path / "fit.csv")
    with (tmp_path / "fit.csv").open() as file:
        rows = list(csv.DictReader(file))
    expected = [f"'{note}" for note in notes[:-1]] + ["plain"]
    assert [row["'=name"] for row in rows] == [row["kind"] for row in rows] == expected
    assert rows[0]["log_moneyness"] == "-0.1"
