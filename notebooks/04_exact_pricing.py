# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 4. Exact prices: Fourier beside Monte Carlo and QuantLib
#
# Monte Carlo surfaces have noise, a bias from their time step, and holes in the wings. How large is
# each, and can we do without all three?

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"

# %%
from timeit import timeit

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import heston_vae as hv
from heston_vae.pricing import reference

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## The method
#
# The Heston model gives $E[S^z]$ in closed form, and an option price is an integral of it:
#
# $$\text{price}(k) = \frac{1}{2 \pi i} \int \frac{E[S^z]\, e^{k (1 - z)}}{z (z - 1)}\, dz .$$
#
# On the usual path a tiny price is what remains after large terms cancel, so it drowns in rounding.
# We move the path through the integrand's saddle point, where nothing cancels, and bend it towards
# the side on which the integrand dies quickly. The error is then relative, however small the price.

# %%
grid = hv.Grid.article()
params = hv.Heston(v0=0.05, kappa=0.1, theta=0.0025, sigma=0.5, rho=-0.9)  # a corner of the box
exact = hv.fourier_surface(params, grid)
simulated = hv.monte_carlo_surface(params, grid, study.paths, SEED, DEVICE, steps_per_day=1)
quantlib = reference.quantlib_surface(params, grid)
surfaces = {"Monte Carlo": simulated, "QuantLib": quantlib, "Fourier": exact}

_, axes = plt.subplots(1, 3, figsize=(13, 3.6))
for ax, (name, surface) in zip(axes, surfaces.items(), strict=True):
    hv.plot_surface(surface, ax=ax)
    ax.set_title(f"{name}: {surface.mask.sum():,} points")
limits = [ax.get_ylim() for ax in axes]
plt.setp(axes, ylim=(np.min(limits), np.max(limits)))

as_written = params == hv.Heston(0.05, 0.1, 0.0025, 0.5, -0.9) and grid == hv.Grid.article()
if as_written:
    assert exact.mask.all() and hv.check_arbitrage(exact)
    assert np.nanmax(np.abs(exact.vols - quantlib.vols)) < 1e-4
furthest = hv.price(params, np.exp(grid.log_moneyness[-1]), grid.years[0])
print(f"The {grid.days[0]:g}-day call at the highest strike is worth {furthest:.3e}")

# %% [markdown]
# QuantLib's prices are good to a fixed number of decimal places, so we leave out those below 1e-11.
#
# ## Sampling error and Euler bias
#
# Sampling error falls like one over the root of the number of paths. The bias of Euler steps does
# not: it falls in proportion to the time step. The pricer's default scheme leaves almost none.

# %%
vol = exact.vols[0, np.abs(grid.log_moneyness).argmin()]
short = hv.Grid([6], vol * np.linspace(-0.36, 0.27, 29))
truth = hv.fourier_surface(params, short).vols[0]
year = hv.Grid([364], vol * np.linspace(-1.35, 0.45, 9))
counts = 4 ** np.arange(5, study.pick(quick=9, full=11))

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6))
runs = [[hv.monte_carlo_surface(params, year, n, s, DEVICE) for s in range(16)] for n in counts]
spread = np.array([np.nanmean(np.std([run.vols for run in same], axis=0, ddof=1)) for same in runs])
stated = np.array([np.nanmean(same[0].stderr) for same in runs])
left.loglog(counts, 1e4 * spread, "o", label="spread over 16 seeds")
left.loglog(counts, 1e4 * stated, label="stated standard error")
left.set(xlabel="paths", ylabel="error at 364 days (bp)")
left.legend()

worst = {}
for steps in (1, 2, 4, 16, None):
    run = hv.monte_carlo_surface(params, short, 2**22, SEED, DEVICE, steps_per_day=steps)
    bias = 1e4 * (run.vols[0] - truth)
    worst[steps] = np.nanmax(np.abs(bias))
    right.plot(short.log_moneyness, bias, label=f"{steps} a day" if steps else "default scheme")
right.set(xlabel="log(strike / forward)", ylabel="Monte Carlo − exact at 6 days (bp)")
right.legend(title="Euler steps")

if as_written and SEED == 0:
    assert np.all(np.abs(np.log(spread / stated)) < 0.6)
    assert max(worst[16], worst[None]) < worst[1] / 3

# %% [markdown]
# ## Calibration
#
# The same integral gives the derivatives by the parameters, so recovering them takes a few
# Gauss-Newton steps and no starting guess.

# %%
found = hv.calibrate(exact)
if as_written:
    assert np.allclose(found.params.rows(), params.rows(), rtol=0, atol=1e-6)
found

# %% [markdown]
# ## Time for one surface, on this machine

# %%
options = reference.quantlib_options(grid)
jobs = {
    f"Monte Carlo, {study.paths:,} paths": (
        lambda: hv.monte_carlo_surface(params, grid, study.paths, SEED, DEVICE, progress=False),
        1,
    ),
    "QuantLib, prices only": (lambda: reference.quantlib_prices(params, options), 5),
    "Fourier, with vols": (lambda: hv.fourier_surface(params, grid), 100),
    "Calibration": (lambda: hv.calibrate(exact), 5),
}
pd.Series({name: 1e3 * timeit(job, number=n) / n for name, (job, n) in jobs.items()}).round(
    2
).to_frame("ms")
