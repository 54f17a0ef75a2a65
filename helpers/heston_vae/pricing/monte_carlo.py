"""Heston surfaces by Monte Carlo: splits the job, launches it, and adds up the parts."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.jit import threaded
from heston_vae.core.params import Heston
from heston_vae.core.progress import track
from heston_vae.core.surface import Surface
from heston_vae.pricing import cpu, scheme
from heston_vae.pricing.device import choose_device
from heston_vae.pricing.estimate import vols_from_bins

MAX_PATHS = 2**40
MAX_STEPS = 2**20
MAX_STRIKES = 2000  # one smile's bins must fit a GPU block's shared memory
_GROUP_SETS = 640
_GROUP_BINS = 1_200_000  # about 30 MB of totals at a time
# Paths in one launch, for up to 512 steps: about a second's work for a full group of sets.
_LAUNCH_PATHS = {"cpu": 2**16, "cuda": 2**21}


def monte_carlo_surface(
    params: Heston,
    grid: Grid,
    paths: int = 2**23,
    seed: int = 0,
    device: str = "auto",
    *,
    steps_per_day: int = 1,
    progress: bool = True,
) -> Surface:
    """Vols and standard errors under the full-truncation Euler scheme, for one set or a batch.

    A vol is NaN where fewer than 10 paths end in the money, or where the spot's tail is so heavy that
    the paths miss the forward by 6 standard errors. All sets share their draws, and a seed gives the
    same result on any number of threads. `settings["device"]` says where it ran.

    >>> params = Heston(v0=0.04, kappa=1.0, theta=0.04, sigma=0.0, rho=0.0)
    >>> monte_carlo_surface(params, Grid([30], [0.0]), paths=2**18).vols.round(2)
    array([[0.2]])
    """
    checks.instance("params", params, Heston)
    checks.instance("grid", grid, Grid)
    checks.require("days", grid.days, grid.days % 1 == 0, "whole numbers for Monte Carlo")
    checks.whole("the number of strikes", grid.shape[1], 1, MAX_STRIKES)
    checks.affordable("the surfaces", (len(params), grid.size))
    paths, seed = checks.whole("paths", paths, 1, MAX_PATHS), checks.random_seed(seed)
    steps_per_day = checks.whole("steps_per_day", steps_per_day, 1, MAX_STEPS // int(grid.days[-1]))
    # A longer step would overshoot the long-run variance.
    checks.within("kappa, at this steps_per_day,", params.kappa, 0, DAYS_PER_YEAR * steps_per_day)
    device = choose_device(device)

    rows = params.rows()
    order = np.lexsort(rows.T[::-1])
    size = int(np.clip(_GROUP_BINS // grid.size, 1, _GROUP_SETS))
    groups = [order[start : start + size] for start in range(0, len(rows), size)]
    launch_paths = max(
        _LAUNCH_PATHS[device] // (1 + int(grid.days[-1]) * steps_per_day // 512), 512
    )
    launches = range(0, paths, launch_paths)

    def parts() -> Iterator[Array]:
        for group in groups:
            plan = scheme.make_plan(rows[group], grid, steps_per_day, seed)
            work = ((plan, first, min(launch_paths, paths - first)) for first in launches)
            if device == "cuda":
                from heston_vae.pricing import cuda

                yield from (cuda.simulate(*launch) for launch in work)
            else:
                yield from threaded(lambda launch: cpu.simulate(*launch), work)

    vols, stderr = np.empty((2, len(rows), *grid.shape))
    done = track(parts(), len(groups) * len(launches), "Monte Carlo", progress)
    for group in groups:
        bins = next(done)
        for more in islice(done, len(launches) - 1):
            bins += more
        vols[group], stderr[group] = vols_from_bins(bins, grid)
    next(done, None)  # lets the bar finish

    settings = {"method": "monte carlo", "params": rows.tolist(), "paths": paths, "seed": seed}
    settings |= {"steps_per_day": steps_per_day, "device": device}
    shape = params.shape + grid.shape
    return Surface(grid, vols.reshape(shape), stderr.reshape(shape), settings)
