"""Heston surfaces by Monte Carlo: splits the job, launches it, and adds up the parts."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.device import choose_device
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.jit import threaded
from heston_vae.core.params import Heston
from heston_vae.core.progress import track
from heston_vae.core.surface import Surface
from heston_vae.pricing import cpu, plan
from heston_vae.pricing.device import cuda_problem
from heston_vae.pricing.estimate import vols_from_bins

MAX_PATHS = 2**40
MAX_STEPS = 2**20
MAX_STRIKES = 2000  # one smile's bins must fit a GPU block's shared memory
_GROUP_SETS = 640
_GROUP_BINS = 1_200_000  # about 30 MB of totals at a time
# Paths in one launch, for up to 512 draws: about a second's work for a full group of sets.
_LAUNCH_PATHS = {"cpu": 2**16, "cuda": 2**21}


def _groups(
    params: Heston, grid: Grid, steps_per_day: int | None
) -> Iterator[tuple[Array, plan.Steps]]:
    """Sets that are simulated together, with their steps. A set's steps do not depend on its batch."""
    order = np.lexsort(params.rows().T[::-1])
    if steps_per_day is None:
        longest = plan.longest_steps(params.rows()[order])
        count = np.ceil(grid.days[-1] / longest.min())
        checks.whole(
            "the number of steps, which grows with kappa × years,", int(count), 1, MAX_STEPS
        )
        alike = [
            (order[longest == d], plan.quadratic_steps(grid.days, d)) for d in np.unique(longest)
        ]
    else:
        daily = checks.whole("steps_per_day", steps_per_day, 1, MAX_STEPS // int(grid.days[-1]))
        # A longer step would overshoot the long-run variance.
        checks.within("kappa, at this steps_per_day,", params.kappa, 0, DAYS_PER_YEAR * daily)
        alike = [(order, plan.euler_steps(grid.days, daily))]
    size = int(np.clip(_GROUP_BINS // grid.size, 1, _GROUP_SETS))
    for sets, steps in alike:
        yield from ((sets[start : start + size], steps) for start in range(0, len(sets), size))


def monte_carlo_surface(
    params: Heston,
    grid: Grid,
    paths: int = 2**23,
    seed: int = 0,
    device: str = "auto",
    *,
    steps_per_day: int | None = None,
    progress: bool = True,
) -> Surface:
    """Vols and their standard errors, for one parameter set or a batch.

    The default scheme's bias is under about a basis point. `steps_per_day` takes Euler steps instead,
    whose bias is not in `stderr`: 1 is the article's scheme, and can be off by tens of basis points.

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
    rows, groups = params.rows(), list(_groups(params, grid, steps_per_day))
    device = choose_device(device, cuda_problem)

    def launches(steps: plan.Steps) -> range:
        return range(0, paths, max(_LAUNCH_PATHS[device] // (1 + steps.legs[-1, 1] // 512), 512))

    def parts() -> Iterator[Array]:
        for group, steps in groups:
            job, firsts = plan.make_plan(rows[group], grid, steps, seed), launches(steps)
            work = ((job, first, min(firsts.step, paths - first)) for first in firsts)
            if device == "cuda":
                from heston_vae.pricing import cuda

                yield from (cuda.simulate(*launch) for launch in work)
            else:
                yield from threaded(lambda launch: cpu.simulate(*launch), work)

    vols, stderr = np.empty((2, len(rows), *grid.shape))
    done = track(parts(), sum(len(launches(steps)) for _, steps in groups), "Monte Carlo", progress)
    for group, steps in groups:
        bins = next(done)
        for more in islice(done, len(launches(steps)) - 1):
            bins += more
        vols[group], stderr[group] = vols_from_bins(bins, grid)
    next(done, None)  # lets the bar finish

    settings = {"method": "monte carlo", "params": rows.tolist(), "paths": paths, "seed": seed}
    settings |= {"steps_per_day": steps_per_day and int(steps_per_day), "device": device}
    shape = params.shape + grid.shape
    return Surface(grid, vols.reshape(shape), stderr.reshape(shape), settings)
