"""Tomorrow's vols beside the baselines', value at risk, hedging and speed, on real histories."""

from collections import defaultdict

import numpy as np
import pandas as pd

import forecasters
import heston_vae as hv
from heston_vae.core.surface import interpolate
from timing import SHARED, duration, once, seconds, table

OURS, REFERENCE = "Ours", "Filtered historical simulation"
BASELINES = {
    REFERENCE: forecasters.filtered,
    "Historical simulation, 250 days": forecasters.historical,
    "PCA with GARCH": forecasters.pca_garch,
    "Filtered, with a neural drift and scale": forecasters.neural,
}
RETRAIN_EVERY, DRAWS, BLOCK = 50, 500, 20
ROLLING = hv.Grid([7, 14, 21, 30, 45, 60, 91, 135, 182, 250], np.linspace(-0.3, 0.3, 25))


def histories():
    series = SHARED / "series"
    yield "S&P 500", hv.read_history(series / "spx_surfaces_2006_2009.csv", rate=0)
    yield "SSE 50", hv.read_history(series / "sse50_chains_2015_2019.csv.gz")


def crps(draws, truth):
    """The fair one, which does not reward a larger number of draws."""
    count = len(draws)
    spread = (2 * np.arange(count) + 1 - count) @ np.sort(draws, axis=0) / (count * (count - 1))
    return np.mean(np.abs(draws - truth).mean(axis=0) - spread)


def scored(quotes):
    """Those of a week or more, within two and a half standard deviations."""
    rows = quotes.table[quotes.table["days"] >= 7]
    distance = rows["log_moneyness"] / (rows["vol"] * np.sqrt(rows["days"] / 365))
    return rows[distance.abs() < 2.5]


def on_a_grid(history):
    """A grid's own vols. For chains, the baselines get our refined fits, and today's at the quotes."""
    first, last = history[0].table, history[-1].table
    if np.array_equal(first["days"], last["days"]):
        grid = hv.Grid(
            first["days"].unique(), first["log_moneyness"][: len(first) // first["days"].nunique()]
        )
        return grid, [hv.Surface(grid, one.column("vol").reshape(grid.shape)) for one in history]
    return ROLLING, [fit.surface for fit in hv.load_model("market").fit(history).refine()]


def hedging_errors(dynamics, scenarios, tomorrow):
    """Of quoted calls over the spot, hedged by Black's delta and by the scenarios'."""
    today, rows = dynamics.today, dynamics.quotes.table.iloc[1::5]
    strike, days = rows["strike"].to_numpy(), rows["days"].to_numpy()
    books = [
        hv.Book({"quantity": [1], "strike": [k], "expiry": [t], "call": [True]})
        for k, t in zip(strike, days, strict=True)
    ]
    deltas = (
        today.greeks(strike, days)["delta"],
        [book.minimum_variance_delta(scenarios) for book in books],
    )
    later = dynamics.update(tomorrow).today
    elapsed = (tomorrow.time - today.quotes.time) / pd.Timedelta(days=1)
    profit = later.price(strike, days - elapsed) - today.price(strike, days)
    return (profit - np.array(deltas) * (tomorrow.spot - today.quotes.spot)) / today.quotes.spot


def walk(history, days, is_hedged, baselines=BASELINES):
    """By method, a row for each day: the CRPS, the share in the 95% band, and the share with arbitrage."""
    grid, surfaces = on_a_grid(history)
    logs = np.log(
        [
            one.vols if one.grid == grid else one.at(grid.days[:, None], grid.log_moneyness)
            for one in surfaces
        ]
    )
    changes, rows, hedges = np.diff(logs, axis=0).reshape(-1, grid.size), defaultdict(list), []
    for day in days:
        if (day - days[0]) % RETRAIN_EVERY == 0:
            dynamics = hv.fit_dynamics(history[:day])
            methods = {name: BASELINES[name](changes[: day - 1]) for name in baselines}
        quoted, scenarios = scored(history[day]), dynamics.scenarios(DRAWS, seed=day)
        points, truth = (
            (quoted["days"].to_numpy(), quoted["log_moneyness"].to_numpy()),
            quoted["vol"].to_numpy(),
        )
        found = {
            OURS: (
                scenarios.surface.at(*points),
                scenarios.surface[:20].at(grid.days[:, None], grid.log_moneyness),
            )
        }
        today = surfaces[day - 1].at(points[0], points[1].clip(*surfaces[0].strike_range))
        for name, method in methods.items():
            moves = method(changes[: day - 1]).reshape(-1, *grid.shape)
            some = moves[np.random.default_rng(day).integers(len(moves), size=20)]
            found[name] = (
                today * np.exp(interpolate(grid, moves, *points)),
                np.exp(logs[day - 1] + some),
            )
        for name, (draws, some) in found.items():
            low, high = np.quantile(draws, [0.025, 0.975], axis=0)
            clean = hv.check_arbitrage(hv.Surface(grid, some)).clean
            rows[name].append(
                (crps(draws, truth), np.mean((low <= truth) & (truth <= high)), 1 - clean.mean())
            )
        if is_hedged:
            hedges.append(hedging_errors(dynamics, scenarios, history[day]))
        else:
            dynamics.update(history[day])
    return {name: np.array(values) for name, values in rows.items()}, np.array(hedges)


def ratio(one, other):
    """Of their means, less 1, with a 95% interval from resampling blocks of days."""
    starts = np.random.default_rng(0).integers(len(one), size=(2000, len(one) // BLOCK, 1))
    days = (starts + np.arange(BLOCK)).reshape(2000, -1) % len(one)
    low, high = np.quantile(one[days].mean(axis=1) / other[days].mean(axis=1) - 1, [0.025, 0.975])
    return f"{one.mean() / other.mean() - 1:+.1%} ({low:+.1%} to {high:+.1%})"


def forecasts(name, history, days):
    scores, hedges = walk(history, days, is_hedged=name == "S&P 500")
    rows = (
        (
            method,
            f"{1e4 * own[:, 0].mean():.1f}",
            "" if method == REFERENCE else ratio(own[:, 0], scores[REFERENCE][:, 0]),
            *(f"{share:.1%}" for share in own[:, 1:].mean(axis=0)),
        )
        for method, own in scores.items()
    )
    table(
        (
            f"{name}, {len(days)} days",
            "CRPS, bp",
            "Against filtered",
            "95% band holds",
            "With arbitrage",
        ),
        rows,
    )
    if hedges.size:
        black, ours = ((hedges - hedges.mean(axis=0)) ** 2).mean(axis=2).T
        print(
            f"Variance left by the minimum-variance delta, against Black's: {ratio(ours, black)}\n"
        )


def backtests(both):
    for name, history in both.items():
        took, result = once(lambda history=history: hv.backtest(history))
        found = result.summary()
        failing = (int((found[test] < 0.05).sum()) for test in ("kupiec", "christoffersen"))
        zones = ", ".join(str((found["zone"] == zone).sum()) for zone in ("green", "yellow", "red"))
        yield name, f"{found['rate'].mean():.2%}", *failing, zones, duration(took)


def speed(history):
    took, dynamics = once(lambda: hv.fit_dynamics(history[:1000]))
    yield "Learn from 1,000 days of chains", duration(took)
    rng, spot = np.random.default_rng(0), dynamics.quotes.spot
    columns = {"quantity": rng.integers(-9, 9, 100), "strike": spot * rng.uniform(0.85, 1.15, 100)}
    book = hv.Book(columns | {"expiry": rng.integers(5, 400, 100), "call": rng.random(100) < 0.5})
    yield (
        "10,000 scenarios, with the profit of 100 options",
        duration(seconds(lambda: book.profit(dynamics.scenarios(10_000)), 3)),
    )
    yield (
        "The same, 250 days ahead",
        duration(once(lambda: book.profit(dynamics.scenarios(10_000, 250)))[0]),
    )
    yield (
        "One more day, with its refined fit",
        duration(once(lambda: [dynamics.update(one).today for one in history[1000:1020]])[0] / 20),
    )


def main():
    both = dict(histories())
    for name, history in both.items():
        forecasts(name, history, range(len(history) // 2, len(history)))
    header = (
        "52 books",
        "99% VaR breached",
        "Fail Kupiec",
        "Fail Christoffersen",
        "Green, yellow, red",
        "Time",
    )
    table(header, backtests(both))
    table(("Job", "Time"), speed(both["SSE 50"]))
