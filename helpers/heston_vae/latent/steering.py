"""Codes whose surfaces have given vols at a few points."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.calendar import CALENDAR_TIME
from heston_vae.core.checks import Array
from heston_vae.core.surface import Surface
from heston_vae.core.target import Target
from heston_vae.latent.model import Model
from heston_vae.latent.walks import MAX_FRAMES

STEPS = 12
_CLOSE_ENOUGH, _LONGEST_STEP = 3e-4, 0.25  # in log vol
FIRM = 0.002  # of a vol: the uncertainty of one that is to be met
_NUDGE = 1e-5


def _slopes(model: Model, z: Array, days: Array, k: Array) -> Array:
    """Of the log vols by the code, (points, latents)."""
    if not model.is_arbitrage_free:
        logs = np.log(model.decode(z + _NUDGE * np.eye(len(z) + 1, len(z))).at(days, k))
        return (logs[:-1] - logs[-1]).T / _NUDGE
    ones = np.ones(len(k))
    seen = model.observer(Target(days.clip(max=model.grid.days[-1]), k, ones, ones, 0 * ones))(z)
    return seen.jacobian / seen.vols[:, None]


def steered(
    model: Model,
    wanted: Target,
    origin: Array,
    z: Array,
    decode: Callable[[Array], Surface],
    steps: int = STEPS,
) -> Array:
    """The likeliest code with those vols, a standard normal step from `origin`; searched for from `z`."""
    days, k, gives = (
        wanted.days,
        wanted.log_moneyness,
        np.nan_to_num(wanted.uncertainty / wanted.vol, nan=1),
    )
    furthest = max(1.5 * model.longest_code, float(np.linalg.norm(origin)))
    for _ in range(steps):
        surface = decode(z)
        misses = np.nan_to_num(np.log(wanted.vol / surface.at(days, k))).clip(
            -_LONGEST_STEP, _LONGEST_STEP
        )
        slopes = np.nan_to_num(
            _slopes(model, z, getattr(surface, "clock", CALENDAR_TIME).at(days), k)
        )
        pulls = np.linalg.solve(
            slopes @ slopes.T + np.diag(gives**2), misses + slopes @ (z - origin)
        )
        step = origin + pulls @ slopes - z
        z = z + step / max(np.linalg.norm(step) / 2, 1)
        z = z / max(np.linalg.norm(z) / furthest, 1)
        if np.abs(slopes @ step).max() ** 2 < _CLOSE_ENOUGH:  # it leaves about its square
            break
    return z


def follow_vol(model: Model, start: Array, days: float, vols: ArrayLike) -> Array:
    """For each of `vols`, a code near `start` that has that at-the-money vol at `days`."""
    wanted, start = checks.positive("vols", vols).ravel(), model.checked_codes(start, "start")
    checks.whole("the number of vols", len(wanted), 1, MAX_FRAMES)
    points = (Target(*np.array([[days], [0.0], [vol], [1.0], [FIRM * vol]])) for vol in wanted)
    return np.array([steered(model, point, start, start, model.decode) for point in points])
