from copy import copy, deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import heston_vae as hv


def changed(quotes, vols=1.0, spot=1.0):
    other = copy(quotes)
    other.table = quotes.table.copy()
    other.table[["vol", "bid_vol", "ask_vol"]] *= vols
    other.table[["strike", "forward"]] *= spot
    other.spot, other.terms = quotes.spot * spot, quotes.terms._replace(implied_spot=None)
    return other


def test_tomorrow_has_the_historys_features(dynamics, history):
    scenarios, today = dynamics.scenarios(2000), dynamics.today
    moves = np.log(scenarios.surface.at(46, 0.0) / today.surface.at(46, 0.0))
    # The history was made with a correlation of -0.7, t shocks, and returns at 15/16 of the short vol.
    assert -0.85 < np.corrcoef(scenarios.returns, moves)[0, 1] < -0.55
    assert stats.kurtosis(scenarios.returns) > 0.5
    assert scenarios.returns.std() * 252**0.5 == pytest.approx(today.surface.at(18, 0.0), rel=0.25)
    assert abs(moves.mean()) < 0.4 * moves.std()
    np.testing.assert_array_equal(dynamics.scenarios(2000).returns, scenarios.returns)
    assert not np.array_equal(dynamics.scenarios(2000, seed=1).returns, scenarios.returns)


def test_scenarios_start_from_the_refined_surface_and_move_as_their_states_do(dynamics):
    from heston_vae.risk import states

    scenarios, table = dynamics.scenarios(50), dynamics.quotes.table
    days, k = table["days"].to_numpy(), table["log_moneyness"].to_numpy()
    still = scenarios._surfaces(0 * scenarios._changes[0], 0.0)
    np.testing.assert_allclose(still.at(days, k), dynamics.today.vols, atol=1e-12)
    days = np.unique(days)
    found = np.log(scenarios._surfaces(scenarios._changes, 0.0).at(days, 0.0) / still.at(days, 0.0))
    wanted = scenarios._changes[:, : states.SIZE] @ states.design(still.clock.at(days), 0 * days).T
    assert np.std(found - wanted) < 0.1 * np.std(wanted)


@pytest.mark.parametrize(("days", "spot_move"), [(1, None), (1, -0.3), (20, 0.4), (250, None)])
def test_no_scenario_has_arbitrage(dynamics, days, spot_move, tmp_path):
    scenarios = dynamics.scenarios(40, days, spot_move=spot_move)
    grid = hv.Grid(np.geomspace(0.5, 6000, 40), 0.02 * np.sinh(np.linspace(-5, 5, 81)))
    vols = scenarios.surface.at(grid.days[:, None], grid.log_moneyness)
    assert hv.check_arbitrage(hv.Surface(grid, vols)) and np.isfinite(vols).all()
    scenarios.surface[3:5].save(tmp_path / "two.npz")
    np.testing.assert_allclose(
        hv.load_surface(tmp_path / "two.npz").vols, scenarios.surface.vols[3:5], rtol=1e-6
    )
    np.testing.assert_allclose(scenarios.surfaces_along(4)[-1].vols, scenarios.surface[4].vols)


def test_a_year_stays_like_the_history(dynamics, history):
    year = dynamics.scenarios(400, 250)
    seen = [quotes.table["vol"][27] for quotes in history]  # at about three months, near the money
    low, middle, high = np.quantile(year.surface.at(75, 0.0), [0.01, 0.5, 0.99])
    assert 0.75 * min(seen) < low < middle < high < 1.35 * max(seen) and high > 1.4 * low
    assert year.returns.std() == pytest.approx(middle, rel=0.3)
    assert (year.surface.at(75, -0.05) > year.surface.at(75, 0.0)).mean() > 0.95
    sizes = np.abs(np.diff(year.paths))
    assert np.corrcoef(sizes[:, 1:].ravel(), sizes[:, :-1].ravel())[0, 1] > 0.05


@pytest.mark.parametrize("days", [1, 10])
def test_a_fall_raises_the_vols(dynamics, days):
    fall = dynamics.scenarios(200, days, spot_move=-0.1)
    np.testing.assert_allclose(fall.returns, np.log(0.9))
    vols = fall.surface.at(46, 0.0) / dynamics.today.surface.at(46, 0.0)
    assert 1.1 < np.median(vols) < 2 and vols.std() > 0.01


def test_updating_and_storing(history, market, tmp_path):
    dynamics = hv.fit_dynamics(history[:100], 3, events=["2025-02-03"], model=market)
    assert dynamics.update(history[100]).today.quotes.date == history[100].date
    dynamics.save(tmp_path / "dynamics.npz")
    loaded = hv.load_dynamics(tmp_path / "dynamics.npz")
    one, other = (d.update(history[103]).scenarios(20, 3) for d in (dynamics, loaded))
    np.testing.assert_array_equal(one.returns, other.returns)
    np.testing.assert_array_equal(one.surface.vols, other.surface.vols)
    assert list(loaded.dropped) == ["2025-02-03", "2025-02-04"]
    with pytest.raises(ValueError, match="a day after"):
        dynamics.update(history[103])


def test_bad_days_gaps_and_a_split_change_little(history, dynamics, market):
    rough = [changed(one, spot=0.5) if n >= 200 else one for n, one in enumerate(history)]
    rough[50], rough[90] = changed(rough[50], vols=3), changed(rough[90], spot=10)
    rough[120] = hv.Quotes(rough[120].table, rough[120].clock)
    rough[130] = hv.Quotes(rough[129].table, rough[130].clock, rough[129].spot)
    del rough[140:143]
    found = hv.fit_dynamics(rough[::-1], model=market)
    assert sorted(found.dropped) == [str(history[n].date) for n in (50, 90, 120, 130, 200)]
    one, other = (d.scenarios(1000) for d in (found, dynamics))
    assert one.returns.std() == pytest.approx(other.returns.std(), rel=0.05)
    assert one.surface.at(46, 0.0).std() == pytest.approx(other.surface.at(46, 0.0).std(), rel=0.05)


def test_a_bad_day_warns_today_and_is_forgotten_tomorrow(history, market):
    clean = hv.fit_dynamics(history[:80], model=market)
    spoilt = deepcopy(clean)
    with pytest.warns(UserWarning, match="check those quotes"):
        spoilt.update(changed(history[80], vols=3))
    one, other = (d.update(history[81]).scenarios(20).returns for d in (clean, spoilt))
    np.testing.assert_array_equal(one, other)


def test_a_fixed_grid_of_a_market_that_never_shuts(market):
    levels = 0.6 * np.exp(np.random.default_rng(0).normal(0, 0.02, (2, 70)).cumsum(axis=1))
    rows = [
        (date, 100 * spot, days, moneyness, vol / moneyness**0.2)
        for date, spot, vol in zip(pd.date_range("2025-01-01", "2025-03-11"), *levels, strict=True)
        for days in (30, 90)
        for moneyness in (0.9, 1.0, 1.1)
    ]
    table = pd.DataFrame(rows, columns=["date", "spot", "days", "moneyness", "iv"])
    week = hv.fit_dynamics(hv.read_history(table), model=market).scenarios(500, 7)
    np.testing.assert_array_equal(week.elapsed, np.arange(1, 8))
    assert week.returns.std() == pytest.approx(0.02 * 7**0.5, rel=0.3)
    with pytest.raises(ValueError, match="rate="):
        hv.Book({"quantity": [1], "strike": [60], "expiry": [30], "call": [True]}).profit(week)


def test_earnings_widen_their_own_day(history, market):
    quotes = changed(history[99])
    days = quotes.table["days"]
    for name in ("vol", "bid_vol", "ask_vol"):
        quotes.table[name] = np.sqrt(quotes.table[name] ** 2 + 0.02**2 * 365 / days)
    date = np.busday_offset(quotes.date, 2)
    paths = (
        hv.fit_dynamics([*history[:99], quotes], events=[date], model=market)
        .scenarios(1000, 3)
        .paths
    )
    before, on, after = np.diff(paths, prepend=0).std(axis=0)
    assert on > 1.4 * max(before, after) and (on**2 - after**2) ** 0.5 == pytest.approx(
        0.02, rel=0.5
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda days: days[:30], "at least 60 usable days .* got 30"),
        (lambda days: [hv.Quotes(one.table, one.clock, 100) for one in days], "own spot"),
        (lambda days: days[0], "list of Quotes"),
        (lambda days: [hv.Quotes(one.table, one.clock) for one in days], "a spot for each day"),
        (lambda days: [hv.Quotes(one.table) for one in days], "its date"),
    ],
)
def test_a_history_that_will_not_do(history, market, spoil, message):
    with pytest.raises(ValueError, match=message):
        hv.fit_dynamics(spoil(history), model=market)
