import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import norm

import heston_vae as hv


def calls(table, name):
    total_vol, k = table[name] * np.sqrt(table["days"] / 365), table["log_moneyness"]
    d1 = total_vol / 2 - k / total_vol
    return norm.cdf(d1) - np.exp(k) * norm.cdf(d1 - total_vol)


@pytest.mark.parametrize("seed", range(6))
def test_each_gain_is_that_of_a_linear_programme(seed):
    """It buys any mix of the forward and of calls that expire no sooner, to cover the payoff everywhere."""
    rng = np.random.default_rng(seed)
    vols = rng.normal(0.25, 0.02, 24)
    table = {"days": rng.choice([30, 36, 45], 24), "log_moneyness": rng.integers(-6, 7, 24) / 50}
    quotes = hv.Quotes(table | {"vol": vols, "bid_vol": vols - 0.004, "ask_vol": vols + 0.004})
    table = quotes.table
    strikes, asks = (
        np.append(np.exp(table["log_moneyness"]), 0),
        np.append(calls(table, "ask_vol"), 1),
    )
    payoffs = np.maximum(np.append(strikes, 1e4)[:, None] - strikes, 0)
    gains = []
    for n, bid in enumerate(calls(table, "bid_vol")):
        usable = np.append(table["days"] >= table["days"][n], True)
        gains.append(bid - linprog(asks[usable], -payoffs[:, usable], -payoffs[:, n]).fun)

    report = hv.check_arbitrage(quotes)
    found = report.violations.set_index("sell")["amount"].reindex(table.index, fill_value=0)
    np.testing.assert_allclose(found, np.maximum(gains, 0), atol=1e-7)
    assert not report and sum(report.counts.values()) == np.sum(np.array(gains) > 1e-9)


def test_one_stale_quote_is_marked_with_its_neighbours(market):
    quotes = hv.read_quotes(hv.example_chain())
    assert hv.check_arbitrage(quotes)
    row = quotes.table.query("days == 109")["log_moneyness"].abs().idxmin()
    quotes.table.loc[row, ["bid_vol", "vol", "ask_vol"]] += 0.01
    report, table = hv.check_arbitrage(quotes), market.fit(quotes).refine().to_frame()
    assert report.counts == {"calendar": 0, "butterfly": 1, "call_spread": 0}
    assert table.index[table["in_arbitrage"]].tolist() == [row - 1, row, row + 1]
    assert table["richness"].idxmax() == row
