import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import heston_vae as hv
from chains import FRIDAYS, MONDAY, chain, heston_with_a_jump
from hiding import part, shifted, splits


def later(days, vol=0.3, move=0.08):
    truth = heston_with_a_jump(vol, move * (days < 9), 9 - days)
    expiries = [d - days for d in FRIDAYS if d > days]
    return chain(truth, expiries, MONDAY + pd.Timedelta(days=days))


def error(fit, quotes):
    table = quotes.table
    return np.abs(fit.surface.at(table["days"], table["log_moneyness"]) - table["vol"]).mean()


def few(quotes, seed, count=6):
    return part(quotes, np.random.default_rng(seed).permutation(len(quotes)) < count)


@pytest.mark.parametrize("days", [1, 7, 10])
def test_earnings_keep_their_date_and_then_pass(market, days):
    earlier, today = market.fit(later(0), events=["2026-03-11"]), later(days, 0.31)
    fits = [market.fit(few(today, seed), previous=earlier) for seed in range(4)]
    alone = [market.fit(few(today, seed)) for seed in range(4)]
    assert (
        np.mean([error(f, today) for f in fits]) < np.mean([error(f, today) for f in alone]) / 1.5
    )
    assert len(fits[0].events) == (days < 9) and hv.check_arbitrage(fits[0].surface)
    again = market.fit(few(today, 0), events=["2026-03-11"], previous=earlier)
    np.testing.assert_allclose(again.vols, fits[0].vols)


def test_a_crash_overrules_the_earlier_fit(market):
    today = later(1, 0.9, move=0)
    assert (
        error(market.fit(few(today, 0, 30), previous=market.fit(later(0, 0.15, 0))), today) < 0.02
    )


def test_a_chain_of_thin_days_stays_on_the_market_and_the_calendar(market):
    table, fit = chain(heston_with_a_jump(), (4, 32, 109)).table, None
    for week in range(60):
        quotes = hv.Quotes(table, MONDAY + pd.Timedelta(weeks=week))
        fit = market.fit(few(quotes, week), previous=fit)
    assert error(fit, quotes) < 0.01 and np.linalg.norm(fit.z) < market.longest_code
    saturday, wednesday = fit.surface.local_vol([201, 198], 0.0)
    assert saturday < 0.7 * wednesday


def test_ten_spx_quotes_beat_yesterdays_surface_shifted(shared, market):
    history = hv.read_history((shared / "chains").glob("spx_*.csv.gz"))
    ours, simple = [], []
    for before, today in pairwise(history):
        yesterday = market.fit(before).refine()
        for shown, hidden in splits(today, "all but 10 quotes", draws=6):
            ours.append(error(market.fit(shown, previous=yesterday).refine(), hv.Quotes(hidden)))
            simple.append(
                np.abs(shifted(yesterday, shown, hidden) - hidden["vol"].to_numpy()).mean(axis=1)
            )
    assert np.mean(ours) < 0.75 * np.mean(simple, axis=0).min()


def test_a_wrong_previous_is_named(market, model):
    fit = market.fit(later(1))
    for target, previous in (
        (later(0), fit),
        (later(2), model.fit(later(0))),
        (later(2), "yesterday"),
    ):
        with pytest.raises(ValueError, match="previous"):
            market.fit(target, previous=previous)


def test_a_new_list_of_events_moves_or_cancels_the_old(market):
    earlier, today = market.fit(later(0), events=["2026-03-11"]).refine(), later(1)
    today = few(part(today, today.table["days"] > 30), 0)
    for date in "2026-03-18", "2026-03-11 07:00":
        (event,) = market.fit(today, events=[date], previous=earlier).events.itertuples()
        assert event.date.date() == pd.Timestamp(date).date()
        assert event.move == pytest.approx(0.08, rel=0.15)
    assert market.fit(today, events=[], previous=earlier).events.empty


def test_todays_date_is_past_if_it_was_this_morning_and_else_a_question(market):
    earlier, quotes = market.fit(later(8), events=["2026-03-11"]), later(9)
    assert market.fit(quotes, events=["2026-03-11"], previous=earlier).events.empty
    with pytest.raises(ValueError, match="Give its hour"):
        market.fit(part(quotes, quotes.table["days"] > 14), events=["2026-03-11"])
    tonight = market.fit(later(8), events=["2026-03-10"]).events
    assert tonight["move"].tolist() == pytest.approx([0.08], rel=0.1)


def test_a_fit_can_go_to_another_process(market):
    earlier = market.fit(later(0)).refine()
    fit = market.fit(few(later(1), 0), previous=earlier).refine()
    sent = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal(sent.bands(), fit.bands())
    np.testing.assert_array_equal(*(market.fit(later(2), previous=p).vols for p in (sent, fit)))
