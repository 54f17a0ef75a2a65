# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 5. A VAE that cannot produce arbitrage
#
# The article's decoder covers only its mask, hardly sees short maturities, and can produce
# arbitrage. Here we train a model without those faults, and compare four ways of summing up a surface.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"

# %%
import time

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import heston_vae as hv
from heston_vae.latent.components import principal_components
from heston_vae.vae.network import MLP, same_layers, skip_network, starting_from_pca

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## The construction
#
# Instead of vols, the decoder describes the distribution of the spot at each maturity, as an increasing
# function of one standard normal: $S_t = f_t(X)$, with mean 1.
#
# - Prices that come from a distribution have no **butterfly or call-spread** arbitrage.
# - Each earlier $f$ is made by averaging the next one, so each later distribution is a spread-out
#   version of the one before. That rules out **calendar** arbitrage.
#
# The network only sets the logs of positive slopes and of positive amounts of averaging. Any real
# numbers will do, so every code gives a valid surface, at every strike and between maturities.
#
# Here it is for a skewed surface at two maturities. `hv.ArbitrageFree` is the construction on its own.

# %%
example = hv.Grid([60, 240], np.linspace(-0.5, 0.35, 341))
layer = hv.ArbitrageFree(example.days)
skewed = hv.fourier_surface(hv.Heston(0.04, 1.0, 0.04, 0.4, -0.6), example)
built, k = layer.surface(layer.project(skewed), example), example.log_moneyness
x = np.linspace(-3, 3, 200)

_, (normal, increasing, density, smile) = plt.subplots(1, 4, figsize=(13, 3.2))
normal.plot(x, stats.norm.pdf(x), color="black")
for days in example.days:
    slopes = np.diff(built.price(days, k, call=False)) / np.diff(np.exp(k))  # the chance of S < K
    increasing.plot(stats.norm.ppf(slopes), np.exp(k[1:] + k[:-1]) ** 0.5, label=f"{days:g} days")
    density.plot(k, built.density(days, k))
    smile.plot(k, 100 * built.at(days, k))
normal.set(title="1. One standard normal", xlabel="X", ylabel="density")
increasing.set(title="2. An increasing map", xlabel="X", ylabel="spot / forward", xlim=(-3, 3))
increasing.legend()
density.set(title="3. The spot's density", xlabel="log(spot / forward)", ylabel="density")
smile.set(title="4. The smile", xlabel="log(strike / forward)", ylabel="implied vol (%)")
plt.show()

# %% [markdown]
# The later map is the steeper, and crosses the earlier one: the same mean, further spread out.
#
# ## The network
#
# `inputs` are the leading principal components of a surface's log vols, and `outputs` those of the
# construction's coefficients. So a straight line from one to the other is PCA, and the layers learn
# only what that misses. Any `nn.Module` can stand here, as in notebook 12.


# %%
def network(inputs, outputs, latent_dims):
    hidden, activations = [64, 64, 64], ["silu", "silu", "silu", "identity"]
    encoder = MLP([inputs, *hidden, 2 * latent_dims], activations, skip=True)
    decoder = MLP([latent_dims, *hidden, outputs], activations, skip=True)
    return starting_from_pca(encoder, decoder)


# %% [markdown]
# ## Beta, and how the KL is counted
#
# Beta sets the price of information: a larger one buys codes that look more like the prior with a
# looser fit. Its value means nothing without the units of the error. The article sums squared errors
# of vol² × days, and *averages* the KL over 4 latents, so its beta of 1 is 1/4 on the usual *summed*
# KL, and would weaken as latents are added. Here the KL is summed, and the error is measured in vol
# against the data's own spread, so beta 1 suits any box and any number of latents.

# %%
box, grid = hv.Box.article(), hv.Grid.article()
beta, latent_dims = 1.0, len(box.free)
model = study.arbitrage_free_model(box, grid, network=network, beta=beta, latent_dims=latent_dims)
as_written = (box, grid, beta) == (hv.Box.article(), hv.Grid.article(), 1) and same_layers(
    model.network, skip_network(12, 48, 4)
)
study.keep(model, "arbitrage-free")  # later notebooks load it by that name
print(
    f"{model}\n{model.settings['surfaces']:,} synthetic surfaces, on the {model.settings['device']}"
)

_, ax = plt.subplots(figsize=(6, 3))
ax.semilogy(model.history["step"], 100 * np.sqrt(model.history["error"]))
ax.set(xlabel="step", ylabel="held-out error, z drawn (% of vol)")
plt.show()

# %% [markdown]
# ## Four methods on the same held-out surfaces
#
# PCA is fitted to log vols, with 4 components. The article's VAE is trained as in notebook 3, on
# Monte Carlo surfaces from this box, so its errors here include their bias.

# %%
count = study.pick(quick=60, full=400)
low, high = np.array(list(box.ranges.values())).T
sets = hv.Heston(*np.random.default_rng(SEED + 1).uniform(low, high, (count, 5)).T)
held_out = hv.fourier_surface(sets, grid)

training_logs = np.log(hv.fourier_surface(box.sample(1024), grid).vols).reshape(1024, -1)
mean, directions, stds = principal_components(training_logs, 4)


def from_scores(scores):
    return hv.Surface(grid, np.exp(mean + scores @ directions).reshape(-1, *grid.shape))


def pca(surfaces):
    return from_scores((np.log(surfaces.vols).reshape(len(surfaces), -1) - mean) @ directions.T)


article = study.article_model(box, grid)
scores = stds * np.random.default_rng(SEED).normal(size=(count, len(stds)))
methods = {  # how each fits, and samples of it
    "article's VAE": (article.fit, article.sample(count, SEED)),
    "arbitrage-free VAE": (model.fit, model.sample(count, SEED)),
    "PCA": (pca, from_scores(scores)),
    "Heston calibration": (hv.calibrate, held_out),
}

rows = {}
_, axes = plt.subplots(2, 2, figsize=(10, 6.4))
for ax, (name, (fit, samples)) in zip(axes.flat, methods.items(), strict=True):
    fit(held_out[:1])  # the first call loads compiled code
    start = time.perf_counter()
    errors = 1e4 * (fit(held_out).vols - held_out.vols)
    rows[name] = {
        "ms a surface": 1e3 * (time.perf_counter() - start) / count,
        "points": np.isfinite(errors[0]).sum(),
        "RMSE (bp)": np.sqrt(np.nanmean(errors**2)),
        "worst (bp)": np.nanmax(np.abs(errors)),
        "samples with arbitrage (%)": 100 * (1 - hv.check_arbitrage(samples).clean.mean()),
    }
    by_point = np.sqrt(np.mean(errors**2, axis=0)).clip(0.05)
    hv.plot_map(grid, by_point, "RMSE (bp)", ax=ax, norm="log", vmin=0.05, vmax=100).set_title(name)

results = pd.DataFrame(rows).T
assert results.loc["arbitrage-free VAE", "samples with arbitrage (%)"] == 0
if as_written:
    assert results.loc["arbitrage-free VAE", "RMSE (bp)"] < study.pick(quick=5, full=0.5)
    assert results.loc["Heston calibration", "RMSE (bp)"] < 1e-4
results.round(2)

# %% [markdown]
# **On pure Heston data, direct calibration is exact**, and no VAE can beat it. What the VAE adds is a
# prior to sample from and to lean on, and a method that carries over to surfaces that no formula
# gives, such as those of notebook 9.
#
# ## The latent space

# %%
codes = model.encode(held_out)
_, axes = plt.subplots(1, len(box.free), figsize=(3.5 * len(box.free), 3.2), squeeze=False)
for ax, name in zip(axes.flat, box.free, strict=True):
    values = getattr(sets, name)
    a, b = np.resize(np.argsort(-np.abs(np.corrcoef(values, codes.T)[0, 1:])), 2)
    plt.colorbar(ax.scatter(codes[:, a], codes[:, b], c=values, s=9, cmap="plasma"), label=name)
    ax.set(xlabel=f"{model.labels[a]} latent", ylabel=f"{model.labels[b]} latent")
if as_written:
    assert codes.std(axis=0).min() > 0.7

# %% [markdown]
# ## Completing a surface from a few quotes
#
# Six quotes, each with 20 bp of noise, cannot pin down a surface. The fit leans on the prior, and its
# bands say how much is left open.

# %%
rng = np.random.default_rng(SEED)
quoted_days = grid.days[np.round(np.array([0.2, 0.55, 1]) * (len(grid.days) - 1)).astype(int)]
table = pd.DataFrame({"days": quoted_days.repeat(2), "log_moneyness": rng.uniform(-1.5, 1.5, 6)})
table["log_moneyness"] *= held_out[0].vols.mean() * np.sqrt(table["days"] / 365)
table["log_moneyness"] = table["log_moneyness"].clip(*held_out.strike_range)
table["vol"] = held_out[0].at(table["days"], table["log_moneyness"])
noisy = table.assign(vol=table["vol"] + 0.002 * rng.normal(size=len(table)))
fit = model.fit(hv.Quotes(noisy), noise=0.002)
lower, upper = fit.bands()

_, axes = plt.subplots(1, 3, figsize=(11, 3.2), sharey=True)
for ax, (days, quoted) in zip(axes, fit.quotes.table.groupby("days"), strict=False):
    row, k = np.searchsorted(grid.days, days), grid.log_moneyness
    ax.plot(k, 100 * fit.surface.vols[row], label="fit")
    ax.fill_between(k, 100 * lower[row], 100 * upper[row], alpha=0.2, label="90% band")
    ax.plot(k, 100 * held_out.vols[0, row], "--", label="truth")
    ax.plot(quoted["log_moneyness"], 100 * quoted["vol"], "ko", label="quotes")
    ax.set(title=f"{days:g} days", xlabel="log(strike / forward)")
axes[0].set_ylabel("implied vol (%)")
axes[0].legend()
plt.show()

# %% [markdown]
# A target from outside the box is not passed off as a good fit:

# %%
stranger = model.fit(hv.fourier_surface(hv.Heston(4 * box.v0[1], 0.5, 0.03, 0.3, -0.5), grid))
if as_written:
    assert not stranger.in_range
stranger
