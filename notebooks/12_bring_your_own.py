# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 12. Bring your own
#
# Can your own surfaces, network and loss, or a generator that is no VAE at all, be free of arbitrage
# too? We try each on **synthetic** SABR surfaces.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn

import heston_vae as hv

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %% [markdown]
# ## Your surfaces
#
# Hagan's formula gives the vols of the lognormal SABR model, with level $\alpha$, vol of vol $\nu$ and
# correlation $\rho$, at log-moneyness $k$ and maturity $T$:
#
# $$\sigma = \alpha \frac{u}{x(u)} \left(1 + \left(\frac{\rho \nu \alpha}{4} + \frac{2 - 3 \rho^2}{24}
# \nu^2\right) T\right), \quad u = -\frac{\nu}{\alpha} k, \quad
# x(u) = \log \frac{\sqrt{1 - 2 \rho u + u^2} + u - \rho}{1 - \rho}.$$


# %%
def sabr(count, seed):
    draws = np.random.default_rng(seed).uniform([0.15, 0.4, -0.7], [0.4, 1.2, 0.1], (count, 3))
    alpha, nu, rho = draws.T[:, :, None, None]
    u = -nu / alpha * grid.log_moneyness
    x = np.log((np.sqrt(1 - 2 * rho * u + u**2) + u - rho) / (1 - rho))
    ratio = np.divide(u, x, out=np.ones_like(u), where=np.abs(u) > 1e-8)
    drift = rho * nu * alpha / 4 + (2 - 3 * rho**2) * nu**2 / 24
    return hv.Surface(grid, alpha * ratio * (1 + drift * grid.years[:, None]))


grid = hv.Grid([30, 61, 122, 243, 365], np.linspace(-0.35, 0.3, 27))
data, fresh = sabr(study.pick(quick=300, full=1500), SEED), sabr(200, SEED + 1)
hv.plot_surface(data[0])
plt.show()

# %% [markdown]
# ## Your network and your loss
#
# The network is any pair of modules. The loss below gives each latent one nat for free ("free bits"),
# so that the KL cannot switch a latent off. The default is `hv.elbo`.


# %%
class Residual(nn.Module):
    def __init__(self, inputs, outputs, width=64):
        super().__init__()
        self.straight = nn.Linear(inputs, outputs)
        self.curved = nn.Sequential(
            nn.Linear(inputs, width), nn.LayerNorm(width), nn.GELU(), nn.Linear(width, outputs)
        )

    def forward(self, x):
        return self.straight(x) + self.curved(x)


def network(inputs, outputs, latent_dims):
    return hv.VAE(Residual(inputs, 2 * latent_dims), Residual(latent_dims, outputs))


def loss(batch):
    kl = batch.kl.mean(dim=0).clamp(min=1.0)  # (latents,)
    return batch.error.mean() + batch.kl_weight * kl.sum()


# %%
steps = study.pick(quick=800, full=4000)
vae = study.trained(data, "arbitrage-free", steps, network=network, loss=loss, latent_dims=3)
vae.save(study.path("sabr_vae.npz"))  # hv.load_model(path, network=network) opens it
print(f"Fresh SABR surfaces are fitted to {1e4 * vae.fit(fresh).rmse.mean():.1f} bp")
print(f"1,000 samples: {(report := hv.check_arbitrage(vae.sample(1000, SEED)))}")
assert report.ok
hv.explore(vae, folder=study.path("explorer"))

# %% [markdown]
# ## A generator that is not a VAE
#
# `hv.ArbitrageFree` is a layer without weights: put it after any network, and that network's surfaces
# are free of arbitrage, trained or not. This generator has no encoder. It learns by shrinking the energy
# distance between its samples $X$ and the data $Y$, which is zero only if they have one distribution:
#
# $$2\, \mathbb{E} \lVert X - Y \rVert - \mathbb{E} \lVert X - X' \rVert - \mathbb{E} \lVert Y - Y' \rVert.$$

# %%
torch.manual_seed(SEED)
layer = hv.ArbitrageFree(grid.days)
generator = nn.Sequential(nn.Linear(3, 32), nn.SiLU(), nn.Linear(32, 8), nn.Linear(8, layer.size))
with torch.no_grad():  # start near a typical surface
    generator[-1].weight *= 0.1
    generator[-1].bias[:] = layer.project(data[:32]).mean(dim=0)

real = torch.tensor(data.vols, dtype=torch.float32).flatten(1)
steps, distances = study.pick(quick=300, full=1200), []
optimiser = torch.optim.Adam(generator.parameters(), lr=0.01)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
for _ in range(steps):
    made = layer(generator(torch.randn(64, 3)), *grid.points())  # (64, points)
    seen = real[torch.randperm(len(real))[:256]]
    distance = (
        2 * torch.cdist(made, seen).mean() - torch.pdist(made).mean() - torch.pdist(seen).mean()
    )
    optimiser.zero_grad()
    distance.backward()
    optimiser.step()
    schedule.step()
    distances.append(distance.item())

# %% [markdown]
# `hv.from_generator` makes a model of it, which can be sampled, fitted and put under the sliders.

# %%
other = hv.from_generator(generator, layer, latent_dims=3, grid=grid)
samples = {"SABR": data, "VAE": vae.sample(300, SEED), "generator": other.sample(300, SEED)}

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6))
left.plot(pd.Series(distances).rolling(20).mean())
left.set(xlabel="step", ylabel="energy distance, mean of 20 steps")
for name, surfaces in samples.items():
    put, middle, call = 100 * surfaces[:300].at(122, [-0.1, 0.0, 0.1]).T
    right.scatter(middle, call - put, s=6, label=name)
right.set(xlabel="122-day at-the-money vol (%)", ylabel="skew (vol points)")
right.legend(markerscale=2)
plt.show()

print(f"1,000 samples: {(report := hv.check_arbitrage(other.sample(1000, SEED)))}")
assert report.ok
hv.explore(other, folder=study.path("explorer"))
