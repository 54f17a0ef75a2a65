# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 7. Fitting a surface by latent search
#
# Can the decoder make a surface that it has never seen? We draw fresh Heston parameters, price their
# surface, and search for the code that comes closest.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"
MODEL = "heston"  # or "market", "article" (notebook 3), "arbitrage-free" (notebook 5), or a path

# %%
import time

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import heston_vae as hv
from heston_vae.latent.baseline import adam_search

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %%
model = study.model(MODEL)
box = hv.Box(**model.settings.get("box", hv.Box.article().ranges))  # notebook 5 records its box
params = box.sample(1, seed=SEED + 1)[0]
target = hv.monte_carlo_surface(
    params, hv.Grid.article(), study.paths, SEED + 1, DEVICE, steps_per_day=1
)
as_written = MODEL == "heston" and SEED == 0 and params == hv.Box.article().sample(1, seed=1)[0]
params

# %% [markdown]
# ## Gauss-Newton
#
# The search is a least-squares problem in a handful of unknowns. With residuals $r$ and their
# Jacobian $J$, both in units of the noise, each step solves
#
# $$(J^\top J + I + \lambda I)\, \delta = -(J^\top r + z).$$
#
# The $I$ and the $z$ are the prior, and the damping $\lambda$ grows whenever a step fails. It starts
# from the encoder's guess, and needs only a few steps.

# %%
fit = model.fit(target)
errors = 1e4 * (fit.vols - target.vols)
by_maturity = np.sqrt(pd.DataFrame(errors**2).mean(axis=1))

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=[3, 2])
hv.plot_surface(hv.Surface(target.grid, fit.vols), target=target, ax=left)
right.plot(target.grid.days, by_maturity, "o-")
right.set(xlabel="days to expiry", ylabel="RMSE (bp)", ylim=(0, None))
if as_written:
    assert fit.rmse < study.pick(quick=60e-4, full=10e-4)
fit

# %% [markdown]
# The target is a Monte Carlo surface, so these errors include its noise and its Euler bias.
#
# ## The article's search
#
# The article runs Adam for 50,000 steps on the mean squared error of vol² × days. Here are both
# searches on the article's network, with the same target.

# %%
article = study.article_model()
article.fit(target)  # the first call loads compiled code

start = time.perf_counter()
newton = article.fit(target)
newton_seconds = time.perf_counter() - start
newton_mse = np.nanmean(((newton.vols**2 - target.vols**2) * target.grid.days[:, None]) ** 2)

start = time.perf_counter()
_, adam_mse = adam_search(article, target, steps=study.pick(quick=2000, full=50_000))
adam_seconds = time.perf_counter() - start

_, ax = plt.subplots(figsize=(7, 3.4))
ax.loglog(np.arange(1, len(adam_mse) + 1), adam_mse, label="Adam", linewidth=0.8)
ax.axhline(newton_mse, color="C1", label="Gauss-Newton's result")
ax.set(xlabel="Adam step", ylabel="MSE of vol² × days")
ax.legend()

if as_written:
    assert newton_mse < 1.01 * adam_mse.min()
pd.DataFrame(
    {"seconds": [adam_seconds, newton_seconds], "MSE": [adam_mse.min(), newton_mse]},
    index=["Adam", "Gauss-Newton"],
)
