import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heston_vae as hv
from chains import FRIDAYS, MONDAY, chain, heston_with_a_jump
from heston_vae.core.target import as_targets
from hiding import part

CASES = Path(__file__).parents[1] / "reading" / "cases"


def test_a_weekend_that_was_not_quoted_adds_little(market):
    def trading(days):
        dates = MONDAY.date(), (MONDAY + pd.Timedelta(days=days)).date()
        return 0.1 * days + 1.26 * np.busday_count(*(d + datetime.timedelta(1) for d in dates))

    truth = heston_with_a_jump(0.2, clock=trading)
    refined = market.fit(chain(truth, (1, 3, 4, 7, 9, 11, 18, 25, 46))).refine()
    in_calendar_time = np.sqrt(
        np.interp(14, [11, 18], [truth(d, 0)[0] ** 2 * d for d in (11, 18)]) / 14
    )
    assert abs(refined.surface.at(14, 0) - truth(14, 0)) < abs(in_calendar_time - truth(14, 0)) / 4
    assert refined.events.empty


@pytest.mark.parametrize(
    ("vol", "move", "day"), [(0.25, 0.06, 10), (0.45, 0.1, 17), (0.35, 0.09, 23)]
)
def test_earnings_are_found_and_a_date_places_them(market, vol, move, day):
    truth = heston_with_a_jump(vol, move, day)
    quotes = chain(truth)
    (found,) = market.fit(quotes).events.itertuples()
    assert found.after_days < day <= found.days and not found.given
    assert found.move == pytest.approx(move, rel=0.1)

    refined = market.fit(quotes, events=[MONDAY + pd.Timedelta(days=day)]).refine()
    assert refined.events["move"].tolist() == pytest.approx([move], rel=0.1)
    for days in (day - 1, day):
        assert refined.surface.at(days, 0) == pytest.approx(truth(days, 0)[0], abs=0.02)
    dense = hv.Grid(np.linspace(day - 2, day + 2, 97), np.linspace(-0.5, 0.5, 201))
    assert hv.check_arbitrage(
        hv.Surface(dense, refined.surface.at(dense.days[:, None], dense.log_moneyness))
    )


def test_case_20_before_and_long_after_its_earnings(market):
    quotes, date = hv.read_quotes(CASES / "20_european_twin.csv"), "2026-03-11"
    whole = market.fit(quotes, events=[date])
    first_two = market.fit(part(quotes, quotes.table["days"] < 12), events=date)
    assert whole.in_range
    for before, after in (whole, first_two), (whole.refine(), first_two.refine()):
        assert before.surface.at(8, 0) == pytest.approx(0.3, abs=0.02)
        assert after.surface.at(109, 0) == pytest.approx(
            np.hypot(0.3, 0.07 * (365 / 109) ** 0.5), abs=0.02
        )


@pytest.mark.parametrize(("jumps_by", "hour"), [(11, 9), (12, 16)])
def test_the_quotes_say_whether_a_date_means_its_morning_or_its_evening(market, jumps_by, hour):
    quotes = chain(heston_with_a_jump(move=0.08, day=jumps_by))
    (event,) = market.fit(quotes, events=["2026-03-13"]).events.itertuples()
    assert (event.date.day, event.date.hour) == (13, hour)
    assert event.move == pytest.approx(0.08, rel=0.1)


def test_past_events_are_left_out_and_later_ones_follow_those_measured(market):
    quotes = chain(heston_with_a_jump(move=0.08, day=9), (4, 11, 18, 46))
    events = market.fit(
        quotes, events=["2025-12-10", "2026-06-10", 9, datetime.timedelta(9)]
    ).events
    assert events["extrapolated"].tolist() == [False, True]
    assert 0.05 < events["move"][1] < 0.09


def test_a_w_shaped_smile_is_met(market):
    k, years = np.linspace(-0.2, 0.2, 41), 4 / 365
    flat = hv.Heston(0.09, 1.0, 0.09, 1e-3, 0.0)
    prices = hv.price(flat, np.exp(k), years, np.array([[0.92], [1.08]]), call=k > 0).mean(axis=0)
    vol = hv.implied_vol(prices, np.exp(k), years, call=k > 0)
    table = {
        "days": 4,
        "log_moneyness": k,
        "vol": vol,
        "bid_vol": vol - 0.004,
        "ask_vol": vol + 0.004,
    }
    assert (
        np.abs(market.fit(hv.Quotes(table, MONDAY), events=[2]).refine().vols - vol).max() < 0.004
    )


def test_events_work_with_a_model_that_has_no_calendar(model):
    truth = heston_with_a_jump(0.05**0.5, 0.04, 40)
    quotes = chain(truth, (20, 32, 46, 74, 200))
    assert model.fit(quotes, events=[40]).rmse < model.fit(quotes).rmse / 1.5


def test_local_vol_by_day_adds_up_to_the_variance(market):
    surface = market.fit(chain(heston_with_a_jump(move=0.07, day=9, rho=0.0)), events=[9]).surface
    local = surface.local_vol(np.arange(1, 33), 0.0)
    assert np.sqrt(np.mean(local**2)) == pytest.approx(surface.at(32, 0.0), rel=0.05)


def test_the_jacobian_by_the_timing(market):
    quotes = chain(heston_with_a_jump(move=0.07, day=9))
    posterior = market.fit(quotes, events=[9, 100])._solutions[0].posterior
    observe = posterior.unknowns.observer(as_targets(quotes)[0][0])
    step = 1e-5 * np.random.default_rng(0).normal(size=len(posterior.x))
    change = observe(posterior.x + step).vols - observe(posterior.x - step).vols
    np.testing.assert_allclose(2 * observe(posterior.x).jacobian @ step, change, atol=2e-9)


def test_bad_events_are_named(market, model):
    quotes = chain(heston_with_a_jump(), (30,))
    for target, events in [
        (quotes, ["next week"]),
        (quotes, [np.nan]),
        (quotes, ["2026-05"]),
        (quotes, {"2026-03-11": 0.07}),
        (quotes, pd.Series({pd.Timestamp("2026-03-11"): 0.07})),
        (quotes, [[1, 2]]),
        (quotes, range(1, 300)),
        (hv.Quotes(quotes.table), ["2026-03-11"]),
        (market.decode(np.zeros(market.latent_dims)), [9]),
    ]:
        with pytest.raises(ValueError, match="events"):
            market.fit(target, events=events)


@pytest.mark.parametrize("seed", range(12))
def test_no_event_is_invented(market, seed):
    rng = np.random.default_rng(seed)
    vol, day = np.exp(rng.uniform(np.log(0.15), np.log(1.2))), int(rng.integers(2, 17))
    truth = heston_with_a_jump(vol, vol * rng.uniform(0, 0.35), day, rng.uniform(-0.7, 0.2))
    assert (
        market.fit(chain(truth, FRIDAYS[: rng.integers(4, 10)]), events=[day]).events["given"].all()
    )
