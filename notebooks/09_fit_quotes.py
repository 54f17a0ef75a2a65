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
# From a file of option quotes to an arbitrage-free surface that you can question, keep and send on. Set
# `QUOTES` to its path. If it leaves a doubt, the error names an argument such as `rate=`: set the
# parameter of that name, `RATE`. From a shell, `heston-vae fit FILE --out DIR` does the same job.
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
# The report says what was read as what, and counts every row that is left out. Check it first. Of
# a file with many dates, we look at the last, and fit them all at the end.

# %%
given = {"date": DATE, "expiry": EXPIRY, "underlying": UNDERLYING, "option_type": OPTION_TYPE}
given |= {"spot": SPOT, "forward": FORWARD, "rate": RATE, "dividend": DIVIDEND}
given |= {"exercise": EXERCISE, "cash_dividends": CASH_DIVIDENDS}
given |= {"settlement": SETTLEMENT, "timezone": TIMEZONE, "columns": COLUMNS, "units": UNITS}
given |= {"sheet": SHEET, "separator": SEPARATOR, "encoding": ENCODING}
history = hv.read_history(QUOTES or hv.example_chain(seed=SEED), **given)
quotes = history[-1]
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
methods = {"Heston": heston, "latent fit": fit, "refined": refined}

covered = ~fit.outside
errors = {name: 1e4 * (one.vols - table["vol"])[covered] for name, one in methods.items()}
results = pd.DataFrame({"RMSE (bp)": {name: np.sqrt(np.mean(e**2)) for name, e in errors.items()}})
if {"bid_vol", "ask_vol"} <= set(table):
    results["inside bid and ask (%)"] = [
        100 * np.mean(((table["bid_vol"] <= one.vols) & (one.vols <= table["ask_vol"]))[covered])
        for one in methods.values()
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
hv.plot_term_structure(refined)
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
# ## Rich, cheap, and arbitrage
#
# `richness` is how far a bid is above the surface, or if negative, an ask below it. Against the latent
# fit, it shows what is out of line with the market as a whole; against the refined one, with its
# neighbours. Quotes can also hold arbitrage among themselves, whatever the surface.

# %%
arbitrage = hv.check_arbitrage(quotes)
print(f"Among the quotes: {arbitrage}")
marks = fit.to_frame()
marks.loc[marks["richness"].abs().nlargest(5).index].dropna(axis=1)

# %% [markdown]
# ## What a desk asks
#
# Each question works on a batch of surfaces too, so draws from the posterior give it a band. We ask about
# the quoted expiry nearest to a month.

# %%
expiries = np.unique(table["days"])
days = expiries[np.abs(expiries - 30).argmin()]
questions = {
    "at-the-money vol": lambda surface: surface.at_delta(days, 0.5),
    "25-delta risk reversal": lambda surface: surface.risk_reversal(days, 0.25),
    "25-delta butterfly": lambda surface: surface.butterfly(days, 0.25),
    "forward vol, to twice as far": lambda surface: surface.forward_vol(days, 2 * days),
    "variance swap": lambda surface: surface.variance_swap(days),
    "VIX-style index": lambda surface: surface.vix() / 100,
    "chance of a 5% fall": lambda surface: 1 - surface.probability_above(days, np.log(0.95)),
}
draws = refined.sample(study.pick(quick=20, full=60), seed=SEED)
answers = {
    name: [ask(refined.surface), *np.quantile(ask(draws), [0.05, 0.95])]
    for name, ask in questions.items()
}
print(f"At {days:.4g} days, in per cent:")
100 * pd.DataFrame(answers, ["refined", "5%", "95%"]).T.round(4)

# %%
hv.plot_densities(refined)
plt.show()

# %% [markdown]
# ## Prices and Greeks
#
# They are in the quotes' currency, with vega per unit of vol and theta per year. For `delta`, each vol
# stays with its strike. For `smile_delta`, the smile moves with the spot.

# %%
greeks = f"Prices need these parameters: {quotes.lacks}"
if not quotes.lacks:
    strikes = quotes.forward(days) * np.array([0.9, 0.95, 1.0, 1.05, 1.1])
    is_call = strikes >= quotes.forward(days)
    greeks = refined.greeks(strikes, days, is_call, exercise=quotes.exercise)
    greeks = greeks.assign(strike=strikes, call=is_call).set_index(["strike", "call"])
greeks

# %% [markdown]
# ## Keeping it
#
# The stored fit holds the quotes, curves, clock, posterior and model. `read_quotes` reads the tables back,
# and the page opens in any browser. `hv.explore(model, start=refined)` puts sliders on it, and
# `hv.to_quantlib(refined)` hands it to QuantLib.

# %%
names = "fit.npz", "fitted_quotes.csv", "vols_by_delta.csv", "fitted_surface.csv", "fit.html"
stored, by_quote, by_delta, on_the_grid, page = map(study.path, names)
refined.save(stored)
refined.to_csv(by_quote)
refined.to_csv(by_delta, expiries=expiries)  # or by strike, with strikes=[...]
refined.surface.to_csv(on_the_grid)
hv.export_page(refined, page, source=str(QUOTES or "a synthetic chain"))
print(f"In the folder {OUTPUTS}/{PRESET}:", *names)

assert np.array_equal(hv.load_fit(stored).surface.vols, refined.surface.vols)
refined.to_grid().drop(columns="convention").head(12)

# %% [markdown]
# ## Every day of a history
#
# A list of quotes is fitted on all cores, and `fits.refine()` refines it as a whole. A day that cannot be
# fitted is reported, and does not stop the rest.

# %%
if len(history) > 1:
    fits = model.fit(history, events=EVENTS)
    fits.save(study.path("fits.npz"))
    print(fits, f"is in {OUTPUTS}/{PRESET}/fits.npz")
    summary = fits.summary()[fits.is_fitted].assign(vix=fits[fits.is_fitted].surface.vix())
    summary.plot("date" if quotes.date else None, "vix", ylabel="VIX-style index", legend=False)
else:
    print("This file has one date.")
