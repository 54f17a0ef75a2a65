# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 9. Fit your own quotes
#
# From a file of option quotes to an arbitrage-free surface. Set `QUOTES` to its path. If it leaves a
# doubt, the error names an argument such as `rate=`: set the parameter of that name, `RATE`.
#
# Without a file, this uses a **synthetic** chain, made from an SSVI surface that is outside the
# family which the model was trained on.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"
MODEL = "market"  # or "heston", "arbitrage-free" (notebook 5), or a path
EVENTS = None  # dates of earnings or announcements: ["2026-04-29"]
QUOTES = None  # a path; the parameters below are for what that file lacks
DATE = None  # "2026-01-30", or "2026-01-30 11:00"
EXPIRY = None
UNDERLYING = None  # "BTC"
SPOT = None
FORWARD = None
RATE = None
DIVIDEND = None
EXERCISE = None  # "american" or "european"
CASH_DIVIDENDS = None  # {"2026-03-20": 1.8}
OPTION_TYPE = None  # "call" or "put"
SETTLEMENT = None  # "15:30 Asia/Tokyo"
TIMEZONE = None
SHEET = None
SEPARATOR = None
ENCODING = None
COLUMNS = None  # {"strike": "Basispreis"}
UNITS = None  # {"dates": "day first"}

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import heston_vae as hv

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## Reading
#
# The report says what was read as what, and counts every row that is left out. Check it first.

# %%
given = {"date": DATE, "expiry": EXPIRY, "underlying": UNDERLYING, "option_type": OPTION_TYPE}
given |= {"spot": SPOT, "forward": FORWARD, "rate": RATE, "dividend": DIVIDEND}
given |= {"exercise": EXERCISE, "cash_dividends": CASH_DIVIDENDS}
given |= {"settlement": SETTLEMENT, "timezone": TIMEZONE, "columns": COLUMNS, "units": UNITS}
given |= {"sheet": SHEET, "separator": SEPARATOR, "encoding": ENCODING}
quotes = hv.read_quotes(QUOTES or hv.example_chain(seed=SEED), **given)
table = quotes.table
print(QUOTES or "Synthetic chain", quotes.report, sep="\n")

# %% [markdown]
# ## Carry
#
# Calls and puts together imply each expiry's forward and rate. What the forward lacks of the spot
# grown at that rate is the yield: dividends, and the fee for borrowing the underlying.

# %%
carry = None
if not quotes.lacks:
    hv.plot_carry(quotes)
    carry = quotes.carry().dropna(axis=1)
carry

# %% [markdown]
# ## Three fits
#
# The market model has 24 latents, and learnt from synthetic surfaces. Its **latent fit** is the most
# probable surface of that kind, on a clock that skips weekends and jumps at events. **Refining** frees the
# surface to go through bid and ask, as smoothly as it can and still without arbitrage. Plain
# **Heston** is the yardstick.

# %%
model = study.model(MODEL)
fit = model.fit(quotes, events=EVENTS)
refined = fit.refine()
heston = hv.calibrate(quotes)
fits = {"Heston": heston, "latent fit": fit, "refined": refined}

covered = ~fit.outside
errors = {name: 1e4 * (one.vols - table["vol"])[covered] for name, one in fits.items()}
results = pd.DataFrame({"RMSE (bp)": {name: np.sqrt(np.mean(e**2)) for name, e in errors.items()}})
if {"bid_vol", "ask_vol"} <= set(table):
    results["inside bid and ask (%)"] = [
        100 * np.mean(((table["bid_vol"] <= one.vols) & (one.vols <= table["ask_vol"]))[covered])
        for one in fits.values()
    ]
print(fit)

assert hv.check_arbitrage(refined.surface)
if (
    MODEL == "market"
    and not QUOTES
    and not EVENTS
    and all(value is None for value in given.values())
):
    assert fit.in_range and fit.rmse < heston.rmse / 2
    assert results.loc["refined", "inside bid and ask (%)"] > 90
results.round(1)

# %%
figure = hv.plot_fit(fit, {"Heston": heston.vols, "refined": refined.vols})
figure.savefig(study.path("quotes_fit.png"))
plt.show()

# %% [markdown]
# ## The term structure, and how sure it is
#
# Weekends make the saw teeth, and an event a step. The band closes at each quoted expiry, and opens
# between and beyond them. The table has each event that was given or found, with its implied move.

# %%
first, last = table["days"].min(), table["days"].max()
span = np.geomspace(first / 2, min(3 * last, 36_500), 400)
at_the_money = 100 * refined.surface.at(span, 0.0)
low, high = refined.bands(0.9, at=(span, 0.0))
beyond = refined.surface.extrapolated(span, 0.0)
expiries = table["days"].unique()

_, ax = plt.subplots(figsize=(10, 3.4))
ax.plot(span, np.where(beyond, np.nan, at_the_money), label="refined")
ax.plot(span, np.where(beyond, at_the_money, np.nan), "--", color="C0", label="extrapolated")
ax.fill_between(span, 100 * low, 100 * high, alpha=0.2, label="90% band")
ax.plot(expiries, 100 * refined.surface.at(expiries, 0.0), "k.", label="quoted expiries")
ax.set(xscale="log", xlabel="days to expiry", ylabel="at-the-money vol (%)")
ax.legend()
plt.show()
refined.events

# %% [markdown]
# ## Residuals

# %%
distance = (table["log_moneyness"] / (table["vol"] * np.sqrt(table["days"] / 365)))[covered]
_, axes = plt.subplots(1, 3, figsize=(12, 3.4), sharey=True)
for ax, (name, error) in zip(axes, errors.items(), strict=True):
    dots = ax.scatter(distance, error, c=table["days"][covered], s=6, norm="log")
    ax.set(title=name, xlabel="standard deviations from the forward")
axes[0].set_ylabel("fit − mid (bp)")
plt.colorbar(dots, label="days to expiry")
plt.show()

# %% [markdown]
# ## Using the surface
#
# It gives vols, prices, densities and local vols at any strike and maturity. `hv.explore(model,
# start=fit)` opens the sliders on it, and `hv.to_quantlib(refined)` hands it to QuantLib.

# %%
refined.surface.to_csv(study.path("fitted_surface.csv"))
longest = min(365, model.grid.days[-1])
maturities = np.round(np.array([14, 30, 91, 182, 365]) * longest / 365).clip(1).astype(int)
k = float(fit.surface.at(longest, 0.0)) * np.sqrt(longest / 365) * np.linspace(-2, 1.4, 300)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4))
for days, colour in zip(maturities, plt.cm.viridis(np.linspace(0, 0.9, 5)), strict=True):
    left.plot(k, fit.surface.density(days, k), color=colour, label=f"{days} days")
    right.plot(k, 100 * fit.surface.local_vol(days, k), color=colour)
left.set(xlabel="log(strike / forward)", ylabel="density")
right.set(xlabel="log(strike / forward)", ylabel="local vol (%)")
left.legend()

days = maturities[2]
if not quotes.lacks:
    forward = float(quotes.forward(days))
    price = refined.price(forward, days, exercise=quotes.exercise)
    print(
        f"The {days}-day {quotes.exercise.title()} call at the forward, {forward:.6g}, is worth {price:.5g}"
    )
else:
    print(f"Prices need these parameters: {quotes.lacks}")
