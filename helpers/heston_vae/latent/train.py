"""`train`: checks what was asked for, makes targets of it, and hands them to an architecture."""

from typing import Any

import numpy as np

from heston_vae.core import checks
from heston_vae.core.device import choose_device
from heston_vae.core.grid import Grid
from heston_vae.core.params import LIMITS, Box, Heston
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface, interpolate
from heston_vae.core.target import Target, as_targets
from heston_vae.latent.checkpoint import Checkpoint
from heston_vae.latent.model import Model
from heston_vae.latent.smooth.model import WIDEST_REACH
from heston_vae.latent.train_article import train_article
from heston_vae.latent.train_smooth import train_smooth
from heston_vae.latent.training import Options, one_thread, torch_problem
from heston_vae.pricing.fourier import fourier_surface

ARCHITECTURES = ("arbitrage-free", "article")
BOX_SURFACES = 4096
MIN_SURFACES, MAX_SURFACES = 8, 50_000
MAX_LATENTS = 32
_MARGIN = 0.015


@one_thread()
def train(
    data: Any,
    seed: int = 0,
    *,
    architecture: str = "arbitrage-free",
    latent_dims: int | None = None,
    beta: float = 1.0,
    steps: int | None = None,
    grid: Grid | None = None,
    device: str = "auto",
    progress: bool = True,
    checkpoint: PathLike | None = None,
) -> Model:
    """Train a VAE. The same seed gives the same model.

    data: a `Box` of Heston parameters, a batch of surfaces (noise and holes allowed), or a list of
        `Quotes`, one per day.
    architecture: "arbitrage-free", or "article" for the article's network.
    latent_dims: by default 4; the number of free parameters for a box; 12 for quotes.
    beta: the weight of the KL term. More gives smoother codes and looser fits.
    steps: optimiser steps, if not the architecture's own number.
    grid: where the model shows its surfaces; by default the data's, or the article's for a box.
        Its maturities must lie within the data's.
    checkpoint: where an interrupt leaves the best model so far, for a rerun in a new process to go on
        from. A rerun in the same process needs no file.
    """
    checks.one_of("architecture", architecture, ARCHITECTURES)
    if isinstance(data, Box) and not data.free:
        raise ValueError(f"a box must have a parameter that varies, got {data}")
    if isinstance(data, list | tuple) and data and all(isinstance(one, Surface) for one in data):
        data = Surface.concatenate(data)
    if latent_dims is None:
        latent_dims = (
            len(data.free) if isinstance(data, Box) else 4 if isinstance(data, Surface) else 12
        )
    options = Options(
        checks.random_seed(seed),
        checks.whole("latent_dims", latent_dims, 1, MAX_LATENTS),
        float(checks.positive("beta", beta)),
        None if steps is None else checks.whole("steps", steps, 10, 10**8),
        choose_device(device, torch_problem),
        progress,
    )
    if grid is not None:
        checks.instance("grid", grid, Grid)
    if isinstance(data, Box):
        grid = grid or Grid.article()
        plain = architecture == "article"
        data = (
            fourier_surface(data.sample(BOX_SURFACES, seed), grid)
            if plain
            else _priced(data, grid, seed)
        )

    targets, stopped = _targets(data), Checkpoint(checkpoint)
    grid = _supported_grid(grid, data, targets)
    model: Model
    if architecture == "article":
        checks.instance("data for the article's network", data, Surface)
        model = train_article(_resampled(data, grid), options, stopped)
    else:
        mask = _usually_known(data, grid) if isinstance(data, Surface) else None
        model = train_smooth(targets, grid, mask, options, stopped)
    model.settings |= options._asdict() | {"surfaces": len(targets)}
    return stopped.finish(model)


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


def _targets(data: Any) -> list[Target]:
    if not isinstance(data, Surface | list | tuple):
        raise ValueError(
            f"data must be a Box, a batch of surfaces or a list of Quotes, got {type(data).__name__}"
        )
    count = data.vols.size // data.grid.size if isinstance(data, Surface) else len(data)
    checks.whole("the number of surfaces in data", count, MIN_SURFACES, MAX_SURFACES)
    parts = [data] if isinstance(data, Surface) else data
    targets = [target for part in parts for target in as_targets(part)[0]]
    return [target.select(np.abs(target.distance) < WIDEST_REACH[1]) for target in targets]


def _supported_grid(grid: Grid | None, data: Any, targets: list[Target]) -> Any:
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


def _within_strikes(data: Surface, grid: Grid) -> Any:
    low, high = data.grid.log_moneyness[[0, -1]]
    return (grid.log_moneyness >= low) & (grid.log_moneyness <= high)


def _resampled(data: Surface, grid: Grid) -> Surface:
    """The data on `grid`, with holes beyond its own strikes."""
    if grid == data.grid:
        return data
    vols, inside = np.full(data.batch_shape + grid.shape, np.nan), _within_strikes(data, grid)
    vols[..., inside] = data.at(grid.days[:, None], grid.log_moneyness[inside])
    return Surface(grid, vols)


def _usually_known(data: Surface, grid: Grid) -> Any:
    """The points of `grid` at which most of the data has a vol."""
    known = np.mean(data.vols.reshape(-1, *data.grid.shape) > 0, axis=0)
    share = interpolate(data.grid, known, *grid.points()).reshape(grid.shape)
    mask = (share > 0.5) & _within_strikes(data, grid)
    if not mask.any():
        raise ValueError(f"grid must have a point at which most of the data has a vol, got {grid}")
    return mask
