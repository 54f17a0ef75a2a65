"""The arbitrage-free layer's speed, and SOAP beside AdamW on the shipped recipes."""

from functools import partial

import numpy as np
import torch

import heston_vae as hv
from heston_vae.recipes import train_market
from heston_vae.vae.network import skip_network
from timing import ROOT, duration, one_core, seconds, table

GRID, BOX = hv.Grid.article(), hv.Box.article()
OPTIMISERS = {"SOAP": None} | {
    f"AdamW, rate {rate}": partial(torch.optim.AdamW, lr=rate, weight_decay=0)
    for rate in (0.003, 0.01)
}


def layer():
    rng = np.random.default_rng(7)
    days, k = rng.uniform(1, 364, 1000), rng.uniform(-0.4, 0.4, 1000)
    module = hv.ArbitrageFree(GRID.days)
    coefficients = (0.3 * torch.randn(256, module.size)).requires_grad_()
    z, decoder = torch.randn(256, 4, requires_grad=True), hv.load_model().to_torch()
    jobs = {"`ArbitrageFree`": (module, coefficients), "`model.to_torch()`": (decoder, z)}
    for name, (function, x) in jobs.items():
        forward = partial(function, x, days, k)
        both = seconds(lambda forward=forward: forward().sum().backward())
        yield name, duration(seconds(forward)), duration(both)


def article(times, **options):
    surfaces = hv.Study("full", ROOT / "outputs").article_surfaces()
    model = hv.train(surfaces, architecture="article", steps=6000 * times, **options)
    return f"{model.objective(surfaces)['loss']:.2f}"


def heston(times, **options):
    model = hv.train(BOX, steps=25_000 * times, **options)
    errors = model.fit(hv.fourier_surface(BOX.sample(500, seed=7), GRID)).rmse
    return f"{1e4 * np.sqrt(np.mean(errors**2)):.2f} bp"


def market(times, **options):
    """An eighth of the recipe's surfaces and steps, with its network."""
    return f"{train_market(2000, 5000 * times, network=skip_network, **options).error:.2%}"


def optimisers():
    for name, optimiser in OPTIMISERS.items():
        times = 2 if optimiser else 1  # AdamW's steps are cheaper
        recipes = article, heston, market
        yield name, *(recipe(times, optimiser=optimiser, progress=False) for recipe in recipes)


def main():
    with one_core():
        table(("256 surfaces × 1,000 points", "Forward", "Forward and backward"), layer())
    table(
        ("Optimiser", "Article's loss", "Heston, fresh surfaces", "Market, held out"), optimisers()
    )
