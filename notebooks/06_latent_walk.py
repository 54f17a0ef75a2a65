# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 6. A walk through latent space
#
# If the decoder has learnt the family of surfaces, then small steps in the code should give small,
# smooth changes of the surface. We take a random walk and film it.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"
MODEL = "heston"  # or "market", "article" (notebook 3), "arbitrage-free" (notebook 5), or a path

# %%
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Image
from scipy import stats

import heston_vae as hv

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## The article's walk
#
# Each step has length 0.2, in a direction drawn from a Gaussian: $z_{n+1} = z_n + 0.2\, g / |g|$.
# The picture is total variance against strike, with a curve for each maturity. Curves that crossed
# would be a calendar arbitrage.

# %%
model = study.model(MODEL)
steps = study.pick(quick=100, full=500)
step_size = 0.2
walk = hv.random_walk(model.latent_dims, steps, step_size=step_size, seed=SEED)
print(f"Steps of length {np.linalg.norm(np.diff(walk, axis=0), axis=1).mean():.3g}")

film = hv.export_gif(model, walk, study.path("article_walk.gif"), quantity="total_variance")
if MODEL == "heston" and steps <= 500 and step_size == 0.2:
    assert film.stat().st_size < 5e6
print(f"{film.name}: {steps} frames, {film.stat().st_size / 1e6:.1f} MB")

_, axes = plt.subplots(1, 2, figsize=(10, 3.6))
for ax, step in zip(axes, [steps // 5, steps], strict=True):
    hv.plot_surface(model.decode(walk[step - 1]), quantity="total_variance", ax=ax)
    ax.set_title(f"step {step}")

# %% [markdown]
# ## Staying where the model knows its way
#
# After $n$ steps such a walk is about $0.2 \sqrt{n}$ from the origin, while the training codes lie
# where the prior does. `typical_walk` smooths Gaussian noise around a circle instead. Every point of
# it is a draw from the prior, and it ends where it began, so its film loops without a jump.

# %%
edge = stats.chi(model.latent_dims).ppf(0.99)
radii = {
    kind.__name__: np.linalg.norm(
        [kind(model.latent_dims, 500, step_size, seed=n) for n in range(100)], axis=2
    )
    for kind in (hv.random_walk, hv.typical_walk)
}

_, ax = plt.subplots(figsize=(7, 3.4))
for name, radius in radii.items():
    ax.plot(np.median(radius, axis=0), label=name)
    ax.fill_between(range(500), *np.quantile(radius, [0.05, 0.95], axis=0), alpha=0.2)
ax.axhline(edge, color="grey", linestyle="--", label="99% of the prior")
ax.set(xlabel="step", ylabel="|z|, median and 90% range")
ax.legend()
if model.latent_dims == 4 and step_size == 0.2:
    assert np.mean(radii["typical_walk"] > edge) < 0.03 < np.mean(radii["random_walk"] > edge)

# %%
loop = hv.typical_walk(model.latent_dims, steps, step_size, seed=SEED)
hv.export_gif(model, loop, study.path("latent_walk.gif"), view="surface")
print(f"Along the loop: {hv.check_arbitrage(model.decode(loop))}")

short_loop = hv.typical_walk(model.latent_dims, 60, seed=SEED)
film = hv.export_gif(model, short_loop, study.path("short_loop.gif"), frame_seconds=0.08)
# Labelled as a PNG, which every notebook viewer shows; browsers still play it.
Image(film.read_bytes(), format="png")
