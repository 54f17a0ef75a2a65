"""Training the arbitrage-free architecture."""

import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks
from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import Grid
from heston_vae.core.jit import each
from heston_vae.core.target import Target
from heston_vae.latent.arbitrage_free import ArbitrageFreeModel
from heston_vae.latent.autoencoder import Autoencoder
from heston_vae.latent.axes import with_named_axes
from heston_vae.latent.checkpoint import Checkpoint
from heston_vae.latent.coefficient_data import ProjectedTargets, Quadratics
from heston_vae.latent.components import whitening
from heston_vae.latent.dense import affine
from heston_vae.latent.model import Model
from heston_vae.latent.neighbours import examples_of
from heston_vae.latent.posterior import Posterior
from heston_vae.latent.unknowns import Unknowns
from heston_vae.vae.loop import TrainingConfig, TrainingData
from heston_vae.vae.network import skip_network

MAX_MATURITIES = 48
_MATURITY_RATIO = 1.25  # between rows of coefficients, when the data has too many maturities
# A shorter history has seen few regimes, and hidden layers go astray in the next one.
DAYS_FOR_HIDDEN_LAYERS = 8000
# The rest were tuned on the article's box and on the S&P 500 of 2006 to 2008.
# At beta 1, a nat of KL costs as much as an error of this share of the data's standard deviation.
_RESOLUTION, _LINEAR_RESOLUTION = 0.005, 0.0015
_STEPS, _LINEAR_STEPS = 25_000, 3000
_WARM_KL = 1000.0
_DECAY = 1.5  # of the weights, if noise sets the KL's weight; without it, noise is learnt by heart
_LEAST_INPUT_NOISE = 3e-4  # in log vol: slighter components are not scaled up for the encoder
_INPUTS_PER_LATENT, _OUTPUTS_PER_LATENT, _SPARE_OUTPUTS = 3, 2, 40


def _maturities(targets: list[Target]) -> Array:
    days = np.unique(np.concatenate([np.unique(target.days) for target in targets]))
    if len(days) <= MAX_MATURITIES:
        return days
    count = np.log(days[-1] / days[0]) / np.log(_MATURITY_RATIO)
    return np.geomspace(days[0], days[-1], int(np.clip(count, 2, MAX_MATURITIES)))


def _covering_grid(targets: list[Target], maturities: Array) -> Grid:
    reach = np.median([np.abs(target.log_moneyness).max() for target in targets])
    return Grid(maturities, np.linspace(-1, 1, 61) * max(reach, 0.05))


def _variance(outputs: Array, errors: Quadratics) -> float:
    """Of the surfaces that these outputs give, in the units of the error."""
    return float(outputs.var(axis=0) @ np.diag(errors.metric.mean(axis=0)))


def _check_samples(autoencoder: Autoencoder, errors: Quadratics) -> None:
    """A network can rebuild its data well before draws from the prior resemble that data."""
    draws = np.random.default_rng(0).normal(size=(512, len(autoencoder.code_map) - 1))
    ratio = (_variance(autoencoder.decode(draws), errors) / _variance(errors.best, errors)) ** 0.5
    if not 0.5 < ratio < 2:
        message = f"this model's samples vary {ratio:.2g} times as much as its data: try more steps"
        warnings.warn(message, stacklevel=6)


@dataclass
class _Training:
    projected: ProjectedTargets
    grid: Grid
    mask: Mask
    linear: bool
    start: Model | None
    checkpoint: Checkpoint

    def _completed(self, config: TrainingConfig, errors: Quadratics) -> TrainingConfig:
        """The network, the schedule and the KL's weight that suit this data."""
        variance = _variance(errors.best, errors)
        points = np.median([len(target.vol) for target in self.projected.targets])
        noise = 2 * self.projected.noise**2 / points  # what it would be pointless to encode
        kl_weight = float(
            max(variance * (_LINEAR_RESOLUTION if self.linear else _RESOLUTION) ** 2, noise)
        )
        if self.linear:
            return config.completed(
                partial(skip_network, depth=0), _LINEAR_STEPS, kl_weight=kl_weight
            )
        warm = (
            1.0 if self.start else float(max(_WARM_KL * variance * _RESOLUTION**2 / kl_weight, 1.0))
        )
        decay = 0.0 if config.network else float(_DECAY * noise / kl_weight)
        return config.completed(
            skip_network, _STEPS, kl_weight=kl_weight, warm_kl=warm, weight_decay=decay
        )

    def _features(self, outputs: Array) -> Array:
        """Log vols on the mask, with holes filled in. Scattered quotes have only their outputs."""
        if not self.mask.any():
            return outputs
        maturities = self.projected.maturities
        rows = self.projected.coefficients.reshape(len(outputs), len(maturities), -1)
        return np.log(ArbitrageFreeSurface(self.grid, maturities, rows).vols[:, self.mask])

    def _input_map(self, features: Array, latent_dims: int) -> Array:
        if self.start:
            return self.start.autoencoder.input_map
        if not self.mask.any():
            return np.eye(features.shape[1] + 1, features.shape[1])
        noise = max(self.projected.noise, _LEAST_INPUT_NOISE * np.sqrt(self.mask.sum()))
        return whitening(features, _INPUTS_PER_LATENT * latent_dims, noise)

    def _fitting_error(self, model: ArbitrageFreeModel, rows: range, guesses: Array) -> float:
        """Of fits that see half the points; per unit of prior scale, since bands multiply it by that."""

        def squared(n: int) -> float:
            target = self.projected.targets[n]
            half = np.random.default_rng(n).permutation(len(target.vol))[::2]
            fit = Posterior(Unknowns(model), target.select(np.sort(half)), guess=guesses[n])
            return self.projected.error(n, model.coefficients(fit.z)) / fit.prior_scale**2

        # A mean would hang on the one worst day.
        return float(np.sqrt(np.quantile(list(each(squared, rows)), 0.8)))

    def run(self, config: TrainingConfig, held: int) -> ArbitrageFreeModel:
        """Of the last 2 × `held` targets, the first half picks the weights and the second sets the error."""
        count, dims = len(self.projected.targets), config.latent_dims
        training, testing = count - 2 * held, range(count - held, count)
        components, errors = self.projected.compressed(
            training,
            _SPARE_OUTPUTS + _OUTPUTS_PER_LATENT * dims,
            self.start.components if self.start else None,
        )
        features = self._features(errors.best)
        input_map = self._input_map(features[:training], dims)
        arrays = affine(features, input_map), *errors
        inputs, targets, metric, floor = (
            torch.tensor(a, dtype=torch.float32, device=config.device) for a in arrays
        )
        data = TrainingData(
            inputs, targets, metric, floor, training, range(training, count - held) or range(count)
        )
        config = self._completed(config, Quadratics(*(part[:training] for part in errors)))
        network, history = self.checkpoint.train(data, config, self.start)

        # Give the codes exactly the prior's mean and covariance.
        autoencoder = Autoencoder(input_map, np.eye(dims + 1, dims), module=network)
        codes = autoencoder.encode(features)
        root = np.linalg.cholesky(np.cov(codes[:training].T) + 1e-3 * np.eye(dims))
        autoencoder.code_map = np.vstack([root.T, codes[:training].mean(axis=0)])
        model = ArbitrageFreeModel(
            grid=self.grid,
            autoencoder=autoencoder,
            components=components,
            mask=self.mask,
            maturities=self.projected.maturities,
            extrapolates=self.linear,
            history=history,
        )
        if not self.checkpoint.interrupted:
            _check_samples(autoencoder, errors)
        if held:
            model.error = self._fitting_error(model, testing, autoencoder.encode(features))
        return model


def train_arbitrage_free(
    targets: list[Target],
    grid: Grid | None,
    mask: Mask | None,
    in_time_order: bool,
    start: Model | None,
    config: TrainingConfig,
    checkpoint: Checkpoint,
) -> Model:
    """The encoder reads the vols on `mask`. With none, the targets are scattered quotes."""
    rng, count = np.random.default_rng(config.seed), len(targets)
    if not in_time_order:
        targets = [targets[n] for n in rng.permutation(count)]
    if isinstance(start, ArbitrageFreeModel):
        maturities, grid, mask, linear = (
            start.maturities,
            start.grid,
            start.mask,
            start.extrapolates,
        )
        checks.within(
            "the data's days, to go on from start,", _maturities(targets), 0, maturities[-1]
        )
        references = list(
            each(lambda one: start.coefficients(Posterior(Unknowns(start), one).z), targets)
        )
    else:
        maturities, references = _maturities(targets), None
        linear = mask is None and count < DAYS_FOR_HIDDEN_LAYERS and not config.network
    grid = grid or _covering_grid(targets, maturities)
    projected = ProjectedTargets(targets, maturities, references, config.progress)
    mask = np.zeros(grid.shape, bool) if mask is None else mask
    training = _Training(projected, grid, mask, linear, start, checkpoint)

    held = max(count // 20, min(count // 10, 50), 1)  # a twentieth, or up to a tenth of a small set
    model = training.run(config, held)
    if (
        in_time_order and not checkpoint.interrupted
    ):  # the latest days are too valuable to leave out
        model = replace(training.run(config, held=0), error=model.error)
    model.settings["held_out"] = 2 * held
    if isinstance(start, ArbitrageFreeModel):
        model.reach = start.reach
    with_named_axes(model, rng)
    if linear and not checkpoint.interrupted:
        model.examples = examples_of(model, targets)
    return model
