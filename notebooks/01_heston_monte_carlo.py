# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 1. Heston paths, prices and implied vols
#
# What does an implied-volatility surface look like when volatility itself is random? This notebook
# simulates the Heston model, turns its prices into vols, and checks them against QuantLib.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import heston_vae as hv
from heston_vae.pricing.reference import quantlib_surface

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## The model
#
# With zero rates, the spot $S$ and its variance $v$ follow
#
# $$dS = S \sqrt{v}\, dW, \qquad dv = \kappa (\theta - v)\, dt + \sigma \sqrt{v}\, dB,
# \qquad d\langle W, B \rangle = \rho\, dt.$$
#
# The variance is pulled towards theta at speed kappa, and shaken by sigma. A negative rho makes it
# rise when the spot falls, as it does in equity markets.

# %%
params = hv.Heston(v0=0.05, kappa=0.5, theta=0.0325, sigma=0.3, rho=-0.5)
spot, variance = hv.sample_paths(params, days=364, paths=2000, seed=SEED)

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4))
left.plot(spot[:5].T, linewidth=1)
left.set(xlabel="days", ylabel="spot")
right.plot(100 * np.sqrt(variance[:5].T), linewidth=1)
right.set(xlabel="days", ylabel="instantaneous vol (%)")

correlation = np.corrcoef(np.diff(np.log(spot)).ravel(), np.diff(variance).ravel())[0, 1]
print(f"Daily moves of the spot and of the variance have a correlation of {correlation:.2f}")

# The checks in these notebooks apply to the settings that they were written for. Change any freely.
as_written = params == hv.Heston(0.05, 0.5, 0.0325, 0.3, -0.5)
if as_written:
    assert abs(correlation - params.rho) < 0.02

# %% [markdown]
# ## Monte Carlo
#
# The article steps once a day. A step can take the variance below zero, so the scheme uses
# $v^+ = \max(v, 0)$ wherever the variance is read ("full truncation"):
#
# $$v_{n+1} = v_n + \kappa (\theta - v_n^+) \Delta + \sigma \sqrt{v_n^+ \Delta}\; \varepsilon_n.$$
#
# Once the variance path is known, the log-spot is a sum of normal steps, so it is normal too:
#
# $$\log S = -\tfrac12 I + \rho M + \sqrt{(1 - \rho^2) I}\; Z, \qquad
# I = \sum v_n^+ \Delta, \quad M = \sum \sqrt{v_n^+ \Delta}\; \varepsilon_n.$$
#
# So the pricer draws one normal a step instead of two. It prices the out-of-the-money option at each
# strike, after weighting the paths so that their average spot is exactly the forward.

# %%
grid = hv.Grid.article()
surface = hv.monte_carlo_surface(params, grid, study.paths, SEED, DEVICE, steps_per_day=1)
print(f"{study.paths:,} paths on the {surface.settings['device']}: {hv.check_arbitrage(surface)}")
hv.plot_surface(surface)
plt.show()

# %% [markdown]
# Short smiles stop early: a vol is NaN where fewer than 10 paths ended in the money.
#
# ## From a price to a vol
#
# The implied vol is the one number that makes the Black-Scholes formula return a given price. It
# exists only for prices strictly between the intrinsic value and the upper bound.

# %%
prices = np.array([9.0, 10.0, 12.0, 20.0, 101.0])
vols, reasons = hv.implied_vol(prices, strike=90, years=1, spot=100, explain=True)
assert np.array_equal(np.isfinite(vols), reasons == "")
pd.DataFrame({"call price": prices, "vol": vols, "why NaN": reasons})

# %% [markdown]
# ## Beside QuantLib
#
# QuantLib integrates the characteristic function, so it has neither sampling error nor steps. Beside
# the article's daily steps we run the pricer's default, a scheme whose error falls with the square of
# the step.

# %%
exact = quantlib_surface(params, grid)
runs = {
    "daily Euler steps": surface,
    "default scheme": hv.monte_carlo_surface(params, grid, study.paths, SEED, DEVICE),
}

_, axes = plt.subplots(1, 3, figsize=(10, 3.2))
for ax, row in zip(axes, [0, len(grid.days) // 3, -1], strict=True):
    for name, run in runs.items():
        gap, band = 1e4 * (run.vols - exact.vols)[row], 1.96e4 * run.stderr[row]
        ax.fill_between(grid.log_moneyness, gap - band, gap + band, alpha=0.25)
        ax.plot(grid.log_moneyness, gap, label=name)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set(title=f"{grid.days[row]:g} days", xlabel="log(strike / forward)")
axes[0].set_ylabel("Monte Carlo − QuantLib (bp)")
axes[-1].legend()

if as_written and grid == hv.Grid.article() and SEED == 0:
    euler, default = (np.abs(run.vols - exact.vols) - 4 * run.stderr for run in runs.values())
    assert np.nanmax(euler[grid.days >= 182]) < 3e-4 and np.nanmax(default) < 3e-4

# %% [markdown]
# The bands are 95% intervals; a basis point (bp) is 0.0001 of vol. At long maturities both agree with
# QuantLib to about the sampling error. At 6 days Euler's gap is the bias of taking only six steps.
