"""Codes whose surfaces follow a given at-the-money vol."""

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.target import Target
from heston_vae.latent.model import Model
from heston_vae.latent.walks import MAX_FRAMES


def follow_vol(model: Model, start: Array, days: float, vols: ArrayLike) -> Array:
    """For each of `vols`, a code near `start` that has that at-the-money vol at `days`."""
    wanted = np.log(checks.positive("vols", vols)).ravel()
    checks.whole("the number of vols", len(wanted), 1, MAX_FRAMES)
    observe = model.observer(Target(*np.array([[days], [0.0], [1.0], [1.0], [0.0]])))
    codes = np.tile(model.checked_codes(start, "start"), (len(wanted), 1))
    for code, log_vol in zip(codes, wanted, strict=True):
        for _ in range(20):
            seen = observe(code)
            slope, miss = seen.jacobian[0] / seen.vols[0], log_vol - np.log(seen.vols[0])
            code += slope * np.clip(miss, -0.2, 0.2) / (slope @ slope)
    return codes
