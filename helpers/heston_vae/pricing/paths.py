"""A few whole paths of the Monte Carlo scheme, to look at."""

import numpy as np

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS
from heston_vae.core.jit import kernel
from heston_vae.core.params import Heston
from heston_vae.pricing import scheme


@kernel
def _walk(dynamics: Array, rho: float, shocks: Array, spot: Array, variance: Array) -> None:
    process = dynamics[1], dynamics[2], dynamics[3]
    for path in range(len(spot)):
        now = dynamics[0]
        for day in range(shocks.shape[1]):
            now, floored, noise = scheme.euler_step((now, 0.0, 0.0), process, shocks[path, day, 0])
            growth = 1.0 + scheme.spot_return(floored, noise, rho, shocks[path, day, 1])
            spot[path, day + 1] = spot[path, day] * growth
            variance[path, day + 1] = max(now, 0.0) * DAYS_PER_YEAR


def sample_paths(params: Heston, days: int, paths: int, seed: int = 0) -> tuple[Array, Array]:
    """Daily spot (from 1) and variance (floored at 0), each of shape (paths, days + 1)."""
    if params.shape:
        raise ValueError(f"params must be one parameter set, got a batch of {len(params)}")
    days = checks.whole("days", checks.duration("days", days).tolist(), 1, MAX_DAYS)
    paths = checks.whole("paths", paths, 1, checks.MAX_VALUES // (4 * days))
    shocks = np.random.default_rng(checks.random_seed(seed)).normal(size=(paths, days, 2))
    spot, variance = np.ones((paths, days + 1)), np.full((paths, days + 1), params.v0)
    _walk(params.rows()[0, :4] / DAYS_PER_YEAR, params.rho, shocks, spot, variance)
    return spot, variance
