"""Training the arbitrage-free VAE."""

from dataclasses import replace
from typing import Any

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.target import Target
from heston_vae.latent.axes import meaningful_axes
from heston_vae.latent.checkpoint import Checkpoint
from heston_vae.latent.components import whitening
from heston_vae.latent.smooth import dataset
from heston_vae.latent.smooth.model import WIDEST_REACH, SmoothModel
from heston_vae.latent.smooth.surface import SmoothSurface
from heston_vae.latent.training import Options, Problem, Recipe, optimise

HELD_OUT = 0.1
MAX_MATURITIES = 48
# A shorter history has seen few regimes, and hidden layers go astray in the next one.
DAYS_FOR_HIDDEN_LAYERS = 8000
# At beta 1, a nat of KL costs as much as a root-mean-square error of this share of the data's spread.
RESOLUTION, LINEAR_RESOLUTION = 0.005, 0.0015


def _recipe(
    data: dataset.Dataset, points: float, linear: bool, options: Options
) -> tuple[Recipe, float]:
    """The network and its schedule, and the weight of the KL term."""
    variance = np.mean(data.outputs**2, axis=0) @ np.diag(data.metric.mean(axis=0))
    chance = 2 * data.noise**2 / points  # what the data's own noise makes it pointless to encode
    kl_weight = max(variance * (LINEAR_RESOLUTION if linear else RESOLUTION) ** 2, chance)
    if linear:
        return Recipe(
            (), (), steps=3000, batch=256, rate=0.008, skip=True
        ), options.beta * kl_weight
    hidden = ((max(64, 10 * options.latent_dims), "silu"),) * 3
    warm = max(1000 * variance * RESOLUTION**2 / kl_weight, 1.0)
    decay = 1.5 * chance / kl_weight  # noisy data would otherwise be learnt by heart
    recipe = Recipe(
        hidden, hidden, steps=25_000, batch=256, rate=0.008, skip=True, decay=decay, warm_kl=warm
    )
    return recipe, options.beta * kl_weight


def _maturities(targets: list[Target]) -> Array:
    days = np.unique(np.concatenate([np.unique(target.days) for target in targets]))
    if len(days) <= MAX_MATURITIES:
        return days
    steps = int(np.clip(np.log(days[-1] / days[0]) / np.log(1.25), 2, MAX_MATURITIES))
    return np.geomspace(days[0], days[-1], steps)


def _covering_grid(targets: list[Target], maturities: Array) -> Grid:
    reach = np.median([np.abs(target.log_moneyness).max() for target in targets])
    return Grid(maturities, np.linspace(-1, 1, 61) * max(reach, 0.05))


def train_smooth(
    targets: list[Target], grid: Grid | None, mask: Any, options: Options, checkpoint: Checkpoint
) -> SmoothModel:
    """The encoder reads the vols on `mask`. With none, the targets are scattered market quotes."""
    rng, dims = np.random.default_rng(options.seed), options.latent_dims
    targets = [targets[n] for n in rng.permutation(len(targets))]
    maturities = _maturities(targets)
    grid = grid or _covering_grid(targets, maturities)
    data = dataset.build(targets, maturities, 40 + 2 * dims, options.progress)

    linear = mask is None and len(targets) < DAYS_FOR_HIDDEN_LAYERS
    points = float(np.median([len(target.vol) for target in targets]))
    recipe, kl_weight = _recipe(data, points, linear, options)
    if mask is None:
        mask, features = np.zeros(grid.shape, bool), data.outputs
        matrix, shift = np.eye(features.shape[1]), np.zeros(features.shape[1])
    else:
        rows = data.coefficients.reshape(len(targets), len(maturities), -1)
        features = np.log(SmoothSurface(grid, maturities, rows).vols[:, mask])
        matrix, shift = whitening(features, 3 * dims, max(data.noise, 3e-4 * np.sqrt(mask.sum())))
    held_out = max(round(HELD_OUT * len(targets)), 1)
    inputs = features @ matrix + shift
    trained = optimise(
        Problem(inputs, data.outputs, data.metric, data.floor, kl_weight, held_out),
        recipe,
        options,
        checkpoint,
    )

    # Give the codes exactly the prior's mean and covariance.
    encoder = trained.encoder.then(np.eye(2 * dims, dims))
    codes = encoder(inputs)
    centre, root = codes.mean(axis=0), np.linalg.cholesky(np.cov(codes.T) + 1e-3 * np.eye(dims))
    miss = (trained.decoder(codes) - data.outputs)[-held_out:]
    errors = np.einsum("ni,nij,nj->n", miss, data.metric[-held_out:], miss) + data.floor[-held_out:]
    model = SmoothModel(
        grid=grid,
        encoder=encoder.after(matrix, shift)
        .then(np.eye(dims), -centre)
        .then(np.linalg.inv(root.T)),
        decoder=trained.decoder.after(root.T, centre),
        maturities=maturities,
        components=data.components,
        mask=mask,
        reach=np.array(WIDEST_REACH),
        error=float(np.sqrt(errors.mean())),
        history=trained.history,
        settings={"interrupted": trained.interrupted, "held_out": held_out},
    )

    draws = rng.normal(size=(512, dims))
    draws = np.vstack([draws, -draws])
    rotation, axes = meaningful_axes(draws, model.decode(draws))
    encoder, decoder = model.encoder.then(rotation), model.decoder.after(rotation.T, np.zeros(dims))
    return replace(model, encoder=encoder, decoder=decoder, axes=axes)
