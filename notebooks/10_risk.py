# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 10. Risk
#
# How much could a book of options lose by tomorrow, and can we trust that number? We learn how the spot
# and its surface have moved together, draw tomorrows that are free of arbitrage, price the book again in
# each, and then test the method on the history itself.
#
# Set `HISTORY` to a file or folder of daily quotes, and `BOOK` to a file of positions. Without them, both
# are **synthetic**.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"
HISTORY = None  # a path; at least 60 days, and 250 or more for a 99% VaR
READ = None  # what read_history asks for: {"rate": 0.04}
EVENTS = None  # dates of earnings, past and to come
BOOK = None  # a path; columns quantity, strike, expiry and type

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Image

import heston_vae as hv

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## Learning from the history
#
# Each day's quotes become log vols at fixed maturities and distances from the forward. Tomorrow's change is
#
# $$\Delta x = \text{drift} + \text{scale} \times \text{shock}.$$
#
# The drift pulls back recent moves, the scale follows how large they have been, and the shock is a
# whole day of the history: its return, with its change of every vol. So falls raise vols as they did there.

# %%
source = HISTORY or hv.example_history(study.pick(quick=160, full=500), SEED)
history = hv.read_history(source, **READ or {})
dynamics = hv.fit_dynamics(history, SEED, events=EVENTS)
today = dynamics.today
print(HISTORY or "Synthetic history", history[-1].report, dynamics, sep="\n")
for date, reason in list(dynamics.dropped.items())[:10]:
    print(f"{date} was left out, since {reason}")

# %% [markdown]
# ## Tomorrow
#
# Each scenario starts from today's refined surface, so the fit's error never counts as a move. Each
# spoke on the left is one day of the history, drawn at several sizes.

# %%
scenarios = dynamics.scenarios(study.pick(quick=1000, full=10_000))
quoted = np.unique(today.quotes.table["days"])
days = quoted[np.abs(quoted - 60).argmin()]
vol = float(today.surface.at(days, 0.0))
k = vol * np.sqrt(days / 365) * np.linspace(-2, 1.5, 60)
crash = dynamics.scenarios(200, spot_move=-0.1)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6))
left.plot(100 * scenarios.returns, 100 * (scenarios.surface.at(days, 0.0) - vol), ".", markersize=2)
left.set(xlabel="return (%)", ylabel=f"change of the {days:.0f}-day vol (points)")
for name, batch in {
    "tomorrow": scenarios.surface[:1000],
    "given a fall of 10%": crash.surface,
}.items():
    band = np.quantile(100 * batch.at(days, k), [0.025, 0.975], axis=0)
    right.fill_between(k, *band, alpha=0.4, label=f"{name}, 95% band")
right.plot(k, 100 * today.surface.at(days, k), color="black", label="today")
right.set(xlabel="log(strike / forward)", ylabel="implied vol (%)")
right.locator_params("x", nbins=5)
right.legend()
assert hv.check_arbitrage(scenarios.surface[:200])

# %% [markdown]
# ## A book
#
# An expiry is a date, or a number of days. A row without a strike is the underlying.

# %%
spot = today.quotes.spot
near, far = np.round([days, quoted[-1]])
rows = [
    (-10, 0.9, near, "put"),
    (4, 1.0, near, "call"),
    (-6, 1.05, far, "call"),
    (5, 0.9, far, "put"),
]
example = pd.DataFrame(
    [
        *((size, share * spot, *terms) for size, share, *terms in rows),
        (2, None, None, "underlying"),
    ],
    columns=["quantity", "strike", "expiry", "type"],
)
book = hv.Book(BOOK or example)
print(book.report)
book.table.dropna(axis=1, how="all").join(book.greeks(today, by_position=True)).head(20)

# %% [markdown]
# Every position is priced again in every scenario, with its time run down. The value at risk is the loss
# that 1% of them pass, and the expected shortfall is the mean of the worst 2.5%. A stress test is the same
# thing, given the spot's move.

# %%
cases = {
    "tomorrow": scenarios,
    "in ten days": dynamics.scenarios(2000, days=10),
    "a fall of 10% tomorrow": crash,
    "a fall of 10% in ten days": dynamics.scenarios(500, days=10, spot_move=-0.1),
}
risk = {
    name: [book.profit(case).mean(), book.value_at_risk(case), book.expected_shortfall(case)]
    for name, case in cases.items()
}
print(
    f"Black's delta is {book.greeks(today)['delta']:.4g}; the one that leaves the least variance is "
    f"{book.minimum_variance_delta(scenarios):.4g}"
)
pd.DataFrame(risk, ["mean profit", "99% VaR", "97.5% shortfall"]).T

# %% [markdown]
# ## The backtest
#
# We walk through the second half of the history. Each day, from the days before it alone, we take the VaR of
# 52 books struck at that day's quotes, and compare it with what they then made. A 99% VaR should be breached
# on 1% of days (Kupiec's test), and not in runs (Christoffersen's). By chance alone, one book in twenty
# fails each test at 5%. The Basel zone turns yellow or red for too many breaches.

# %%
start = max(len(history) - study.pick(quick=40, full=10_000), len(history) // 2, 60)
result = hv.backtest(history, start=start, n=500, seed=SEED, events=EVENTS)
print(result)
hv.plot_backtest(result).savefig(study.path("backtest.png"))
plt.show()
if not HISTORY and PRESET == "full" and SEED == 0:
    assert 0.005 < result.summary()["rate"].mean() < 0.016
result.summary().sort_values("kupiec").head(8).round(3)

# %% [markdown]
# ## A simulated year
#
# Of a hundred simulated years, this is the one whose low is the tenth deepest.

# %%
year = dynamics.scenarios(100, days=study.pick(quick=30, full=250))
rough = int(np.argsort(year.paths.min(axis=1))[9])
Image(
    hv.export_scenario_gif(year, study.path("simulated_year.gif"), rough).read_bytes(), format="png"
)
