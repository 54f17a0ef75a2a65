# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 13. Exotics
#
# How far do a few vanilla quotes pin down an exotic's price? All quotes here are **synthetic**.

# %% tags=["parameters"]
PRESET = "full"  # or "quick"
OUTPUTS = "outputs"  # in the folder where the command was started
SEED = 0
DEVICE = "auto"  # or "cpu", "cuda"

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import QuantLib as ql

import heston_vae as hv

hv.use_style()
study = hv.Study(PRESET, OUTPUTS, SEED, DEVICE)

# %%
model = hv.load_model("market")
quotes = hv.read_quotes(hv.example_chain(seed=SEED))
fit = model.fit(quotes)
spot = float(quotes.forward(0))
fit

# %% [markdown]
# ## What do a few quotes say about a barrier?
#
# Suppose we see only three strikes at each of two maturities. Many surfaces fit them. For each one
# drawn from the posterior, QuantLib prices two options under that surface's local vol: a vanilla put
# that is among the quotes, and the same put knocked out at 80% of the spot.

# %%
table = quotes.table[quotes.table["days"].isin([109, 291])]
few = pd.concat(
    table.loc[(table["log_moneyness"] - k).abs().groupby(table["days"]).idxmin()]
    for k in (-0.06, 0, 0.06)
)
sparse = model.fit(hv.Quotes(few, quotes.clock, quotes.spot), noise=0.001)
draws = sparse.sample(study.pick(quick=6, full=20), SEED)

today = ql.Settings.instance().evaluationDate = ql.Date.from_date(quotes.date)
knock_out = 0.8
strikes = few.query("days == 291")["strike"]
strike = strikes.iloc[len(strikes) // 2]
terms = ql.PlainVanillaPayoff(ql.Option.Put, strike), ql.EuropeanExercise(today + 291)
vanilla, barrier = (
    ql.VanillaOption(*terms),
    ql.BarrierOption(ql.Barrier.DownOut, knock_out * spot, 0, *terms),
)


def local_vol_prices(fit, surface=None):
    vanilla.setPricingEngine(hv.to_quantlib_engine(fit, 291, surface))
    barrier.setPricingEngine(hv.to_quantlib_engine(fit, 291, surface, barrier=True))
    return {"vanilla put": vanilla.NPV(), "down-and-out put": barrier.NPV()}


posterior = pd.DataFrame([local_vol_prices(sparse, one) for one in draws])
informed = local_vol_prices(fit)

_, ax = plt.subplots(figsize=(8, 2.4))
for name, values in posterior.items():
    ax.plot(100 * (values / values.mean() - 1), [name] * len(values), "o", alpha=0.5)
ax.set(xlabel="price against the posterior mean (%)", ylim=(-0.6, 1.6))

relative = posterior.std() / posterior.mean()
if SEED == 0 and len(few) == 6 and knock_out == 0.8:
    forward, discount = sparse.quotes.forward(291), sparse.quotes.discount(291)
    exact = discount * forward * draws.price(291, np.log(strike / forward), call=False)
    assert np.allclose(posterior["vanilla put"], exact, rtol=0.002)
    assert relative["down-and-out put"] > 2 * relative["vanilla put"]
pd.DataFrame(
    {"mean": posterior.mean(), "spread (%)": 100 * relative, "from all quotes": informed}
).round(2)

# %% [markdown]
# The quotes hold the vanilla tightly. The barrier depends on the skew near the knock-out level and on
# how it changes with time, which they leave open. This spread is within local vol; other dynamics that
# fit the same surface would widen it.
