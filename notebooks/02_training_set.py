# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 2. The training set
#
# The article (Sina Baghal, [*Generative Modeling of Heston Volatility Surfaces Using Variational
# Autoencoders*](https://sinabaghal.github.io/vae4heston/), 2024) learns from 625 synthetic
# surfaces. Here we price all of them, and find the points that they have in common.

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
# ## The parameters
#
# Today's variance is fixed. The other four parameters take five evenly spaced values each. A change
# here changes this notebook; notebook 3 names its own training set.

# %%
box, grid = hv.Box.article(), hv.Grid.article()
lattice = box.lattice(5)
as_published = lattice == hv.Box.article().lattice(5) and grid == hv.Grid.article()
pd.DataFrame(box.ranges, index=["low", "high"])

# %% [markdown]
# ## Pricing
#
# Rho does not enter the variance, so 125 variance processes serve all 625 sets, and they all share
# their draws. Each final spot is counted into the gap between two strikes, and running sums over
# those bins give every price of a smile at once.

# %%
surfaces = study.surfaces(lattice, grid)
print(f"{surfaces}\n{study.paths:,} paths each, on the {surfaces.settings['device']}")
print(f"median standard error: {1e4 * np.nanmedian(surfaces.stderr):.2f} bp")

report = hv.check_arbitrage(surfaces)
if as_published:
    assert len(surfaces) == 625
    assert report.counts["butterfly"] == report.counts["call_spread"] == 0

# %%
_, axes = plt.subplots(2, 2, figsize=(10, 6.4))
corners = np.round(np.array([4, 20, 600, 624]) / 624 * (len(lattice) - 1)).astype(int)
for ax, index in zip(axes.flat, corners, strict=True):
    p = lattice[index]
    hv.plot_surface(surfaces[index], ax=ax)
    ax.set_title(", ".join(f"{name} {getattr(p, name):.4g}" for name in box.free))

# %% [markdown]
# ## The mask
#
# The article's network needs the same inputs from every surface, so it keeps only the points that
# have a vol in all 625. Paths spread out with time, which makes that region roughly a triangle. Its
# right side is cut by the sets with rho = −0.9, under which the spot can hardly rise far.

# %%
mask = surfaces.mask
ax = hv.plot_map(grid, np.isfinite(surfaces.vols).sum(axis=0), "surfaces with a vol", cmap="Blues")
rows, columns = np.nonzero(mask)
ax.scatter(grid.log_moneyness[columns], grid.days[rows], s=4, color="white", linewidths=0)
ax.set_title(f"The mask (dots): {mask.sum():,} of {grid.size:,} points")

if as_published:
    assert mask[0].sum() < mask[-1].sum()
    assert mask.sum() > study.pick(quick=1200, full=1400)

# %% [markdown]
# The article reports 1,501 points. Our rule is stricter in the far wings, where it asks for 10 paths
# in the money and not merely for a price that inverts.
#
# ## What the network sees
#
# Each surface becomes one vector of total variances, vol² × days, on the mask. Four parameters made
# them, but the family is curved, so it takes more than four straight directions to describe it.

# %%
vectors = (surfaces.vols**2 * grid.days[:, None])[:, mask]
stds = np.linalg.svd(vectors - vectors.mean(axis=0), compute_uv=False) / np.sqrt(len(vectors))

_, ax = plt.subplots(figsize=(6, 3.2))
ax.semilogy(np.arange(1, len(stds) + 1)[:32], stds[:32], "o")
ax.set(xlabel="principal component", ylabel="standard deviation (vol² × days)")
if as_published:
    assert stds[0] > 100 * stds[15]
