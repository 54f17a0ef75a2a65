# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 3. The article's VAE
#
# Can four numbers stand for a whole surface? We train the article's variational autoencoder on the
# 625 surfaces of notebook 2, and compare it with the figures in the article's logs.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from torch import nn

import heston_vae as hv
from heston_vae.vae.network import article_network, same_layers

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## The idea
#
# The **encoder** maps a surface $x$ to a normal distribution over a code $z$, with mean $\mu$ and
# standard deviation $s$. The **decoder** maps a code back to a surface $\hat x(z)$.

# %%
stages = [
    "surface\n$x$",
    "encoder\n32, 64, 128",
    "$\\mu,\\ \\log s^2$",
    "$z = \\mu + s\\,\\varepsilon$",
]
stages += ["decoder\n128, 64, 32", "surface\n$\\hat x$"]
_, ax = plt.subplots(figsize=(10, 2))
for place, stage in enumerate(stages):
    colour = "#cfe0f0" if "coder" in stage else "#eeeeee"
    ax.text(
        place, 0, stage, ha="center", va="center", bbox={"boxstyle": "round,pad=0.6", "fc": colour}
    )
for place in range(5):
    ax.text(place + 0.5, 0, "→", ha="center", va="center", size=16)
for place, text in [
    (2, "KL from N(0, I)"),
    (3, "$\\varepsilon \\sim N(0, I)$"),
    (5, "squared error"),
]:
    ax.text(place, -0.7, text, ha="center", color="C1")
ax.set(xlim=(-0.5, 5.5), ylim=(-1, 0.6))
ax.set_axis_off()

# %% [markdown]
# A random draw has no gradient. **Reparameterisation** writes $z = \mu + s\,\varepsilon$ with
# $\varepsilon \sim N(0, I)$, so the randomness is an input and gradients reach $\mu$ and $s$.
# `hv.VAE` does that one step between any encoder and decoder.
#
# ## The network
#
# This cell and the next are what gets trained: change them, and run on. The article's outer layers
# are 32 wide, so they see only 32 directions of the data. `inputs` and `outputs` are those 32, as
# scaled principal components.


# %%
def network(inputs, outputs, latent_dims):
    encoder = nn.Sequential(
        *(nn.Linear(inputs, 32), nn.LeakyReLU()),
        *(nn.Linear(32, 64), nn.LeakyReLU()),
        *(nn.Linear(64, 128), nn.LeakyReLU()),
        nn.Linear(128, 2 * latent_dims),  # the means, then the log-variances
    )
    decoder = nn.Sequential(
        nn.Linear(latent_dims, 128),
        *(nn.Linear(128, 64), nn.LeakyReLU()),
        *(nn.Linear(64, 32), nn.LeakyReLU()),
        nn.Linear(32, outputs),
    )
    nn.init.constant_(encoder[-1].bias[latent_dims:], -6)  # narrow at first, so that no latent dies
    return hv.VAE(encoder, decoder)


# %% [markdown]
# ## The loss
#
# A VAE maximises the evidence lower bound (ELBO), $\mathbb{E} \log p(x \mid z) - \text{KL}$. With
# Gaussian errors, that is to minimise a squared error plus the Kullback-Leibler divergence (KL) of the
# code's distribution from the prior $N(0, I)$. The article averages the KL over its 4 latents:
#
# $$\mathbb{E}\, \lVert x - \hat x(z) \rVert^2 + \beta \cdot \frac14 \sum_{j=1}^4
# \tfrac12 \left(\mu_j^2 + s_j^2 - 1 - \log s_j^2\right).$$
#
# The first term asks for a good copy. The second packs the codes together, so that a draw from the
# prior decodes to a surface.

# %%
beta = 1.0


def loss(batch):
    error = batch.error  # (surfaces,): summed over the mask, in (vol² × days)²
    kl = batch.kl.mean(dim=1)  # (surfaces, latents) -> (surfaces,)
    return (error + beta * kl).mean()


# %% [markdown]
# ## Training
#
# The target, float64 and the rule of keeping the best checkpoint are the article's too. The way to the
# minimum is not:
#
# | | Article | Here |
# |---|---|---|
# | Optimiser | Adam with weight decay | SOAP (Adam in a rotated basis); pass `optimiser=` for another |
# | Rate | cut on a plateau | warm-up, then a steady decay |
# | Best checkpoint | judged on one draw of $z$ | judged on several fixed draws |

# %%
lattice, grid = hv.Box.article().lattice(5), hv.Grid.article()
steps = study.pick(quick=600, full=6000)
surfaces = study.surfaces(lattice, grid)
model = study.trained(surfaces, "article", steps, network=network, loss=loss, beta=beta)
study.keep(model, "article")  # later notebooks load it as MODEL = "article"
history, points = model.history, surfaces.mask.sum()
print(f"{model}\n{history['step'][-1]:,.0f} epochs on the {model.settings['device']}")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4))
left.plot(history["step"], np.log10(history["error"] / points))
left.axhline(np.log10(6.3e-4), color="grey", linestyle="--", label="article, 1.12 million epochs")
left.set(xlabel="epoch", ylabel="log₁₀ MSE")
left.legend()
right.plot(history["step"], np.log10(history["kl"] / model.latent_dims))
right.axhline(np.log10(3.26), color="grey", linestyle="--")
right.set(xlabel="epoch", ylabel="log₁₀ KL per latent")
plt.show()

# %% [markdown]
# ## The result
#
# Our figures are averages over 64 draws of each code. The loss sums over the mask, so the last
# column restates it for the article's 1,501 points.

# %%
ours = model.objective(surfaces)
results = pd.DataFrame(
    [{"mse": 6.3e-4, "kl": 3.26, "loss": 4.2, "points": 1501}, ours | {"points": points}],
    index=["article", "here"],
)
results["loss on 1,501 points"] = 1501 * results["mse"] + results["kl"]
# The claims below are about the article's data, layers and loss. The last is recognised by its values.
elbo = history["error"] + history["kl"] / 4
as_published = (
    (lattice, grid) == (hv.Box.article().lattice(5), hv.Grid.article())
    and same_layers(model.network, article_network(32, 32, 4))
    and np.allclose(history["loss"], elbo)
    and (SEED, steps) == (0, study.pick(quick=600, full=6000))
)
if as_published:
    study.keep(model, "published")  # the baseline of notebooks 5 and 7
    assert ours["mse"] < study.pick(quick=1e-2, full=6.3e-4)
    assert results.loc["here", "loss on 1,501 points"] < study.pick(quick=15, full=4.2)
results.round(5)

# %% [markdown]
# ## Reconstructions

# %%
rebuilt = model.decode(model.encode(surfaces))
errors = 1e4 * np.sqrt(np.mean((rebuilt.vols - surfaces.vols) ** 2, axis=0))

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4))
middle = len(surfaces) * 3 // 7
hv.plot_surface(rebuilt[middle], quantity="total_variance", target=surfaces[middle], ax=left)
hv.plot_map(model.grid, errors, f"RMSE over the {len(surfaces)} (bp)", ax=right)
print(f"RMSE in vol: {np.sqrt(np.nanmean(errors**2)):.2f} bp")

# %% [markdown]
# These are the surfaces that it was trained on; the article holds none out. Nor does anything stop
# this decoder from producing arbitrage. Well trained, it seldom does where the prior's draws lie, at
# $|z|$ of about 2. But a walk or a fit can go further out:

# %%
directions = np.random.default_rng(SEED).normal(size=(500, model.latent_dims))
directions /= np.linalg.norm(directions, axis=1, keepdims=True)
shares = {
    length: 100 * (1 - hv.check_arbitrage(model.decode(length * directions)).clean.mean())
    for length in (2, 4, 6, 10)
}
if as_published:
    assert shares[10] > 0
pd.Series(shares).rename_axis("|z|").to_frame("with arbitrage (%)").round(1)
