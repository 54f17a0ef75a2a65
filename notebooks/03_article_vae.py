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

import heston_vae as hv

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## The objective
#
# The **encoder** maps a surface $x$ to a normal distribution over a code $z$, with mean $\mu$ and
# standard deviation $s$. The **decoder** maps a code back to a surface $\hat x(z)$. Training minimises
#
# $$\mathbb{E}\, \lVert x - \hat x(z) \rVert^2 + \beta \cdot \frac14 \sum_{j=1}^4
# \tfrac12 \left(\mu_j^2 + s_j^2 - 1 - \log s_j^2\right).$$
#
# The first term asks for a good copy. The second is the Kullback-Leibler divergence (KL) from the
# prior $N(0, I)$: it packs the codes together, so that a draw from the prior decodes to a surface.
#
# A random draw has no gradient. **Reparameterisation** writes $z = \mu + s\,\varepsilon$ with
# $\varepsilon \sim N(0, I)$, so the randomness is an input and gradients reach $\mu$ and $s$.
#
# ## What differs from the article
#
# The network (32, 64, 128 → 4 → 128, 64, 32, LeakyReLU, float64), the target, the loss and the rule
# of keeping the best checkpoint are the article's. The way to the minimum is not:
#
# | | Article | Here |
# |---|---|---|
# | Outer layers | trained on raw total variance | trained on principal components, folded back |
# | Start | default weights | at the mean surface, with narrow posteriors |
# | Optimiser | Adam with weight decay | SOAP (Adam in a rotated basis), no weight decay |
# | Rate | cut on a plateau | warm-up, then a steady decay |
# | Best checkpoint | judged on one draw of $z$ | judged on several fixed draws |

# %%
lattice, grid = hv.Box.article().lattice(5), hv.Grid.article()
steps = study.pick(quick=600, full=6000)
surfaces = study.surfaces(lattice, grid)
model = study.trained(surfaces, "article", steps)
study.keep(model)  # later notebooks load it as MODEL = "article"
as_published = (
    lattice == hv.Box.article().lattice(5)
    and grid == hv.Grid.article()
    and (model.latent_dims, model.settings["beta"]) == (4, 1)
    and steps >= study.pick(quick=600, full=6000)
)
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
if as_published:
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
