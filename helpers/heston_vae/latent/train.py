"""`train`: checks what was asked for, makes targets of it, and hands them to an architecture."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from heston_vae.core import checks
from heston_vae.core.checks import Mask
from heston_vae.core.device import choose_device
from heston_vae.core.grid import Grid
from heston_vae.core.params import LIMITS, Box, Heston
from heston_vae.core.quotes import Quotes
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface, interpolate
from heston_vae.core.target import Target, as_targets
from heston_vae.latent.arbitrage_free import WIDEST_REACH
from heston_vae.latent.bridge import built
from heston_vae.latent.checkpoint import Checkpoint
from heston_vae.latent.loading import ARCHITECTURES
from heston_vae.latent.model import Model
from heston_vae.latent.outliers import bad_cells
from heston_vae.latent.train_arbitrage_free import train_arbitrage_free
from heston_vae.latent.train_article import train_article
from heston_vae.pricing.fourier import fourier_surface
from heston_vae.vae.loop import TrainingConfig
from heston_vae.vae.loss import Batch, elbo
from heston_vae.vae.network import VAE, same_layers
from heston_vae.vae.runtime import borrowed_torch, torch_problem

BOX_SURFACES = 4096
MIN_SURFACES, MAX_SURFACES = 8, 50_000
MAX_LATENTS = 32
_MARGIN = 0.015  # of a box's width


@borrowed_torch()
def train(
    data: Box | Surface | Sequence[Surface] | Sequence[Quotes],
    seed: int = 0,
    *,
    architecture: str | None = None,
    latent_dims: int | None = None,
    beta: float = 1.0,
    steps: int | None = None,
    grid: Grid | None = None,
    network: Callable[[int, int, int], VAE] | None = None,
    loss: Callable[[Batch], Tensor] = elbo,
    optimiser: Callable[[list[nn.Parameter]], Optimizer] | None = None,
    start: Model | None = None,
    device: str = "auto",
    progress: bool = True,
    checkpoint: PathLike | None = None,
) -> Model:
    """Train a VAE. The same seed gives the same model.

    data: a `Box` of Heston parameters, a batch of surfaces (noise and holes allowed), or a list of
        `Quotes`, one per day.
    architecture: what the decoder's outputs stand for: "arbitrage-free" (the default) or "article".
    latent_dims: by default 4; the number of free parameters for a box; 20 for quotes.
    beta: the weight of the KL term. More gives smoother codes and looser fits; 0 is a plain autoencoder.
    steps: optimiser steps, if not the architecture's own number.
    grid: where the model shows its surfaces; by default the data's, or the article's for a box.
        Its maturities must lie within the data's.
    network: a function of (inputs, outputs, latent_dims) that returns a `VAE`.
    loss: a function of a `Batch` that returns one number.
    optimiser: a function of the weights that returns a torch optimiser. Its rate is warmed up and
        then brought down to zero.
    start: a model to go on from. It is not changed, and sets the architecture, latents and grid.
    checkpoint: where an interrupt leaves the best model so far, for a rerun in a new process to go on
        from. A rerun in the same process needs no file.
    """
    if start is not None:
        _check_start(start, network, architecture=architecture, latent_dims=latent_dims, grid=grid)
        architecture, latent_dims, grid = start.architecture, start.latent_dims, start.grid
    is_article = (
        checks.one_of("architecture", architecture or "arbitrage-free", ARCHITECTURES) == "article"
    )
    for name, function in {"loss": loss, "optimiser": optimiser or elbo}.items():
        if not callable(function):
            raise ValueError(f"{name} must be a function, got {type(function).__name__}")
    if grid is not None:
        checks.instance("grid", grid, Grid)
    if isinstance(data, Box) and not data.free:
        raise ValueError(f"a box must have a parameter that varies, got {data}")
    config = TrainingConfig(
        seed=checks.random_seed(seed),
        latent_dims=checks.whole(
            "latent_dims",
            _usual_latents(data) if latent_dims is None else latent_dims,
            1,
            MAX_LATENTS,
        ),
        beta=float(checks.within("beta", beta, 0)),
        steps=0 if steps is None else checks.whole("steps", steps, 10, 10**8),
        device=choose_device(device, torch_problem),
        progress=progress,
        network=network,
        loss=loss,
        optimiser=optimiser,
    )
    if isinstance(data, Box):
        grid = grid or Grid.article()
        data = (
            fourier_surface(data.sample(BOX_SURFACES, seed), grid)
            if is_article
            else _priced(data, grid, seed)
        )
    examples, in_time_order = _examples(data)
    examples, targets = _cleaned(examples)
    if start is None:
        grid = _supported_grid(grid, examples, targets)

    stopped = Checkpoint(checkpoint)
    if is_article:
        if not (isinstance(examples, Surface) and grid):
            raise ValueError("data for the article's network must be a Box or surfaces, got quotes")
        model = train_article(_resampled(examples, grid), start, config, stopped)
    else:
        mask = (
            _usually_known(examples, grid)
            if isinstance(examples, Surface) and grid and not start
            else None
        )
        model = train_arbitrage_free(targets, grid, mask, in_time_order, start, config, stopped)
    recorded = ("seed", "latent_dims", "beta", "device", "progress")
    model.settings |= {name: getattr(config, name) for name in recorded}
    model.settings |= {"steps": config.steps or None, "surfaces": len(targets)}
    return stopped.finish(model)


def _check_start(
    start: Model, network: Callable[[int, int, int], VAE] | None, **given: object
) -> None:
    checks.instance("start", start, Model)
    if network and not same_layers(
        built(network, *start.sizes), deepcopy(start.autoencoder).network
    ):
        raise ValueError("network must have start's layers, or be left out")
    for name, value in given.items():
        if value is not None and value != getattr(start, name):
            raise ValueError(f"{name} must be start's, {getattr(start, name)!r}, got {value!r}")


def _usual_latents(data: object) -> int:
    if isinstance(data, Box):
        return len(data.free)
    return 20 if isinstance(data, list | tuple) and data and isinstance(data[0], Quotes) else 4


def _priced(box: Box, grid: Grid, seed: int) -> Surface:
    """Surfaces from a little beyond the box and the grid, so that the model is right at their edges."""
    margin = {name: _MARGIN * (high - low) for name, (low, high) in box.ranges.items()}
    wider = {
        name: np.clip([low - margin[name], high + margin[name]], *LIMITS[name])
        for name, (low, high) in box.ranges.items()
    }
    for name in ("v0", "theta"):  # a variance near zero is a different kind of surface
        wider[name][0] = max(wider[name][0], box.ranges[name][0] / 1.5)
    # Random draws almost never land in a corner, where the surfaces are most extreme.
    rows = np.vstack([Box(**wider).sample(BOX_SURFACES, seed).rows(), box.lattice(2).rows()])

    k = grid.log_moneyness
    wings = np.linspace(-5, 5, 25) * np.sqrt(max(box.v0[1], box.theta[1]) * grid.years[-1])
    early = grid.days[0] * np.array([1 / 6, 1 / 3, 0.6, 1.5])
    days = np.union1d(grid.days, early[early < grid.days[-1]])
    surfaces = fourier_surface(
        Heston(*rows.T), Grid(days, np.union1d(k, wings[(wings < k[0]) | (wings > k[-1])]))
    )
    strikes = surfaces.grid.log_moneyness
    on_grid = np.isin(days, grid.days)[:, None] & np.isin(strikes, k)
    surfaces.vols[~on_grid & (strikes**2 > 8**2 * surfaces.total_variance)] = np.nan
    return surfaces


def _examples(data: Any) -> tuple[Surface | list[Quotes], bool]:
    """One batch of surfaces or a list of quotes, and whether that is a history, oldest first."""
    if isinstance(data, list | tuple) and data and all(isinstance(one, Surface) for one in data):
        data = Surface.concatenate(data)
    is_quotes = isinstance(data, list | tuple) and all(isinstance(one, Quotes) for one in data)
    if not (is_quotes or isinstance(data, Surface)):
        raise ValueError(
            f"data must be a Box, a batch of surfaces or a list of Quotes, got {data!r:.80}"
        )
    count = len(data) if is_quotes else data.vols.size // data.grid.size
    checks.whole("the number of surfaces in data", count, MIN_SURFACES, MAX_SURFACES)
    if is_quotes and all(one.date for one in data):
        return sorted(data, key=lambda one: one.date), True
    return list(data) if is_quotes else data, False


def _cleaned(examples: Surface | list[Quotes]) -> tuple[Surface | list[Quotes], list[Target]]:
    """The examples and their targets, without bad cells, holes and strikes beyond any model's reach."""
    if isinstance(examples, Surface):
        targets = as_targets(examples)[0]
        bad = bad_cells(targets, [f"surface {n}" for n in range(len(targets))])
        left_out = np.reshape(bad, (-1, *examples.grid.shape))
        vols = np.where(left_out, np.nan, examples.vols.reshape(left_out.shape))
        examples = Surface(examples.grid, vols[~left_out.all(axis=(1, 2))])
    else:
        targets = [as_targets(quotes)[0][0] for quotes in examples]
        bad = bad_cells(
            targets, [f"the quotes of {one.date or f'index {n}'}" for n, one in enumerate(examples)]
        )
    kept = [(np.abs(t.distance) < WIDEST_REACH) & ~b for t, b in zip(targets, bad, strict=True)]
    return examples, [t.select(rows) for t, rows in zip(targets, kept, strict=True) if rows.any()]


def _supported_grid(grid: Grid | None, data: object, targets: list[Target]) -> Grid | None:
    """A grid on which no maturity has to be invented; None leaves the choice to the architecture."""
    first = min(target.days.min() for target in targets)
    last = max(target.days.max() for target in targets)
    if grid is not None:
        allowed = f"within the data's maturities, {first:g} to {last:g} days"
        checks.require("grid.days", grid.days, (grid.days >= first) & (grid.days <= last), allowed)
    elif isinstance(data, Surface):
        days = data.grid.days
        grid = Grid(days[(days >= first) & (days <= last)], data.grid.log_moneyness)
    return grid


def _within_strikes(data: Surface, grid: Grid) -> Mask:
    low, high = data.strike_range
    return (grid.log_moneyness >= low) & (grid.log_moneyness <= high)


def _resampled(data: Surface, grid: Grid) -> Surface:
    """The data on `grid`, with holes beyond its own strikes."""
    if grid == data.grid:
        return data
    vols, inside = np.full(data.batch_shape + grid.shape, np.nan), _within_strikes(data, grid)
    vols[..., inside] = data.at(grid.days[:, None], grid.log_moneyness[inside])
    return Surface(grid, vols)


def _usually_known(data: Surface, grid: Grid) -> Mask:
    """The points of `grid` at which most of the data has a vol."""
    known = np.mean(data.vols.reshape(-1, *data.grid.shape) > 0, axis=0)
    share = interpolate(data.grid, known, *grid.points()).reshape(grid.shape)
    mask = (share > 0.5) & _within_strikes(data, grid)
    if not mask.any():
        raise ValueError(f"grid must have a point at which most of the data has a vol, got {grid}")
    return mask
