# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 8. The explorer
#
# Run all cells, then drag the sliders. The model ships with the package, so there is nothing to train.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"
MODEL = "heston"  # or "market", "article" (notebook 3), "arbitrage-free" (notebook 5), or a path

# %%
import pandas as pd

import heston_vae as hv

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %%
model = study.model(MODEL)
explorer = hv.explore(model, folder=study.path("explorer"))
explorer

# %% [markdown]
# - **Drag** a slider, or a white point of a curve. Click a point to pin it, and then pull on another.
# - **Views.** Smiles, the surface (drag it to turn it), the at-the-money term structure, and the
#   density that the prices imply.
# - **Pin** keeps a surface in orange to compare with. **Export GIF** morphs through every pin.
# - **Heston** moves the latents to the closest surface, and says when the target is something that
#   the model does not know. Try changing v0, which the article's box fixes.
# - `explorer.z` and `explorer.surface` are what you see, for use in later cells.
#
# ## What the sliders do
#
# A slider's unit is one standard deviation of the prior. Because $N(0, I)$ is the same in every
# direction, the axes could be turned after training to line up with familiar features. This is how
# much each slider moves each feature, in vol points per unit. The article's axes are not turned,
# and have no such table.

# %%
effects = pd.DataFrame(
    [axis["effects"] for axis in model.axes], [axis["label"] for axis in model.axes]
)
if MODEL in ("heston", "market"):
    assert all(effects.loc[name, name] > 0 for name in effects.index[:4])
assert len(explorer.sliders) == model.latent_dims
(100 * effects).round(2)

# %% [markdown]
# In the Heston model, level and term slope move almost together: the short vol is fixed, so a higher
# long vol is also a steeper curve. No rotation can separate them.
#
# ## Your own market
#
# Here the market model is on a **synthetic** chain, with its bids and asks. Drop a file of your own under
# **Your file**: one day's quotes, or a history to play.

# %%
market = hv.load_model("market")
refined = market.fit(hv.read_quotes(hv.example_chain(seed=SEED))).refine()
hv.explore(market, start=refined, folder=study.path("explorer"))
