# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 11. Volatility from returns
#
# Options say what volatility is expected. What do the returns say that it was? We fit the
# stochastic-volatility model from Hoffman and Gelman's NUTS paper to the S&P 500 closes that the `arch`
# package ships. Set `CLOSES` to a file with dates and closes to use your own.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"
CLOSES = None  # a path; the parameters below are for what that file leaves in doubt
COLUMNS = None  # {"date": "Datum", "close": "Kurs"}
UNDERLYING = None
UNITS = None  # {"dates": "day first"}
SHEET = None
SEPARATOR = None
ENCODING = None

# %%
import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import torch
from arch.data import sp500, vix
from IPython.display import Image

import heston_vae as hv
from heston_vae.latent.steering import follow_vol

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## The model
#
# The log of the volatility, $h$, is a Gaussian random walk: a zero, then a running sum of normal steps.

# %%
torch.manual_seed(SEED)
walks = hv.GaussianRandomWalk(length=250, step_size=0.1).sample((8,))
_, ax = plt.subplots(figsize=(7, 2.8))
ax.plot(walks.T, linewidth=1)
ax.set(xlabel="trading days", ylabel="h")
plt.show()

# %% [markdown]
# We add the walk to a free starting level, so that the unit of the returns does not matter:
#
# $$\text{step size} \sim \text{Exponential}(10), \qquad \nu \sim \text{Exponential}(0.1), \qquad
# r_t \sim \text{StudentT}(\nu,\, 0,\, e^{h_t}),$$
#
# where the exponentials are given by their rates. A small $\nu$ means fat tails even at a known volatility.

# %%
span = slice(study.pick(quick="2007", full="1999"), study.pick(quick="2014", full="2018"))
given = {"columns": COLUMNS, "underlying": UNDERLYING, "units": UNITS}
given |= {"sheet": SHEET, "separator": SEPARATOR, "encoding": ENCODING}
closes = hv.read_closes(CLOSES or sp500.load().loc[span], **given)
returns = np.log(closes).diff().dropna()
gaps = closes.index.to_series().diff().dt.days.dropna()
per_year = 365.25 / gaps[gaps <= 5 * gaps.median()].mean()  # a hole in the data is no spacing
print(CLOSES or "S&P 500", closes.attrs["report"], f"{per_year:.0f} returns a year", sep="\n")
_, ax = plt.subplots(figsize=(9, 2.8))
ax.plot(100 * returns, linewidth=0.5)
ax.set(ylabel="return (%)")
plt.show()

# %% [markdown]
# ## Sampling
#
# There is one unknown for every return, and neighbours are tightly tied. So the sampler moves the shocks
# of a process that already resembles the posterior. That exact change of variables lets NUTS cross
# thousands of dimensions in 15 to 30 steps.

# %%
trace = hv.fit_stochastic_volatility(
    returns,
    SEED,
    draws=study.pick(quick=400, full=1000),
    warmup=study.pick(quick=300, full=1000),
    progress=False,
)
summary = az.summary(trace, ["step_size", "nu"], round_to=4)
statistics = trace.sample_stats
print(
    f"{len(returns):,} returns, of which {trace.attrs['zero_returns']} are zero and count as missing\n"
    f"{int(statistics['diverging'].sum())} divergences, {float(statistics['n_steps'].mean()):.0f} "
    f"leapfrog steps a draw, acceptance {float(statistics['acceptance_rate'].mean()):.2f}, "
    f"lowest energy BFMI {float(az.bfmi(trace)['energy'].min()):.2f}"
)
as_written = not CLOSES and SEED == 0 and len(returns) == study.pick(quick=2013, full=5030)
if as_written and trace.posterior.sizes["draw"] >= study.pick(quick=400, full=1000):
    assert not statistics["diverging"].any() and summary["r_hat"].max() < study.pick(
        quick=1.03, full=1.01
    )
    assert 0.06 < summary.loc["step_size", "mean"] < 0.12
summary

# %%
_, axes = plt.subplots(2, 2, figsize=(10, 4.6), width_ratios=[2, 3])
for (left, right), name in zip(axes, ["step_size", "nu"], strict=True):
    chains = trace.posterior[name].to_numpy()
    left.hist(chains.T, bins=40, density=True, histtype="step")
    left.set(xlabel=name, ylabel="density, by chain")
    right.plot(chains.T, linewidth=0.3)
    right.set(xlabel="draw", ylabel=name)

# %% [markdown]
# ## The volatility path
#
# $e^h$ is the Student-t's scale. Its standard deviation is larger by $\sqrt{\nu / (\nu - 2)}$, and we
# annualise that by the number of returns in a year. The S&P 500's is set beside the VIX.

# %%
thinned = trace.posterior.isel(draw=slice(None, None, 5))
nu = thinned["nu"].where(thinned["nu"] > 2)
annual = thinned["volatility"] * np.sqrt(per_year * nu / (nu - 2))
low, middle, high = (
    band.to_series() for band in annual.quantile([0.05, 0.5, 0.95], ("chain", "draw"))
)
print(
    f"The vol is typically {middle.median():.1%}, from {middle.min():.1%} on {middle.idxmin():%d %b %Y} "
    f"to {middle.max():.1%} on {middle.idxmax():%d %b %Y}"
)
implied = vix.load()["vix"].reindex(middle.index if not CLOSES else []).dropna() / 100

_, axes = plt.subplots(2, 1, figsize=(10, 5.6))
for ax, dates in zip(
    axes, [middle.index, implied.index if len(implied) else middle.index[-250:]], strict=True
):
    ax.plot(100 * middle[dates], linewidth=0.9, label="posterior median")
    ax.fill_between(dates, 100 * low[dates], 100 * high[dates], alpha=0.25, label="90% band")
    ax.set(ylabel="annualised vol (%)")
if len(implied):
    axes[1].plot(100 * implied, linewidth=0.9, label="VIX")
    print(
        f"Correlation with the VIX {implied.corr(middle):.2f}; the VIX is higher on "
        f"{np.mean(implied > middle[implied.index]):.0%} of days"
    )
if as_written:
    assert implied.corr(middle) > 0.6
axes[1].legend(ncols=3)
plt.show()

# %% [markdown]
# ## Joining the two halves
#
# We start the market model from an index-like surface, and move its code just enough for the 7-day
# at-the-money vol to follow the posterior through its most volatile year. **This is an illustration,
# not market prices**: the skew and the term structure are whatever the model finds natural at each level.

# %%
model = hv.load_model("market")
start = model.fit(hv.read_quotes(hv.example_chain())).z
year = middle[middle.index.year == middle.idxmax().year]
year = year.iloc[:: max(1, len(year) // study.pick(quick=25, full=84))]
codes = follow_vol(model, start, days=7, vols=year)
if as_written:
    assert np.allclose(model.decode(codes).at(7, 0.0), year, rtol=0.01)

captions = [
    f"Illustration, not market prices. {date:%d %b %Y}: {vol:.0%}" for date, vol in year.items()
]
film = hv.export_gif(
    model,
    codes,
    study.path(f"{year.index[0].year}.gif"),
    view="surface",
    frame_seconds=0.1,
    captions=captions,
)
# Labelled as a PNG, which every notebook viewer shows; browsers still play it.
Image(film.read_bytes(), format="png")
