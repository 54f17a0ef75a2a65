"""Freeing a fitted surface to go through the quotes. It stays smooth and free of arbitrage."""

from functools import partial
from typing import Any

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.target import Target
from heston_vae.latent.smooth import laws
from heston_vae.latent.smooth.lens import Lens
from heston_vae.latent.smooth.projection import project
from heston_vae.latent.smooth.surface import SmoothSurface

MAX_MATURITIES = 150
_MID_NOISE = 5e-4  # for quotes without a spread, as a fraction of the vol
_LEAST_HALF_SPREAD = 1e-4


def refined_maturities(own: Array, quoted: Array) -> Array:
    """Every quoted maturity, and those of the model that are not next to one."""
    quoted = np.unique(quoted)
    if len(quoted) > MAX_MATURITIES:
        quoted = np.unique(np.quantile(quoted, np.linspace(0, 1, MAX_MATURITIES), method="nearest"))
    apart = np.abs(np.log(own[:, None] / quoted)).min(axis=1) > 0.1
    apart[-1] = own[-1] > quoted[-1]
    return np.union1d(quoted, own[apart])


def restated(coefficients: Array, maturities: Array, wanted: Array) -> Array:
    """The coefficients of the same laws at other maturities, none later than the last."""
    controls = laws.laws_from(coefficients).controls
    controls = np.vstack([np.ones(controls.shape[1]), controls])
    points = Lens(maturities, wanted, np.zeros(len(wanted))).points
    blend = points.blend[:, None]
    return laws.coefficients_of(
        (1 - blend) * controls[points.row] + blend * controls[points.row + 1]
    )


def carry_over(others: Any, before: Any, after: Any) -> SmoothSurface:
    """Change a batch of surfaces as `before` was changed into `after`."""
    rows = [before.coefficients, *others.coefficients]
    start, *moved = (restated(row, before.maturities, after.maturities) for row in rows)
    return SmoothSurface(after.grid, after.maturities, np.array(moved) + after.coefficients - start)


def refine(surface: SmoothSurface, target: Target) -> SmoothSurface:
    """A quote with a spread pulls gently inside it and hard at its edges; a stale one is let go."""
    maturities = refined_maturities(surface.maturities, target.days)
    reference = restated(surface.coefficients, surface.maturities, maturities)
    lens = Lens(maturities, target.days, target.log_moneyness)
    has_spread = target.uncertainty > 0
    unit = np.where(
        has_spread, np.maximum(target.uncertainty, _LEAST_HALF_SPREAD), _MID_NOISE * target.level
    )
    weight = np.sqrt(target.weight)

    def misfit(slack: float, vols: Array) -> tuple[Array, Array]:
        miss = (vols - target.vol) / (unit * slack)
        steep = (miss + miss**3) / 2
        residuals = np.where(has_spread, 3 * np.arcsinh(steep), miss)
        slopes = np.where(has_spread, 1.5 * (1 + 3 * miss**2) / np.hypot(1, steep), 1.0)
        return weight * residuals, weight * slopes / (unit * slack)

    coefficients = reference
    for slack in (10.0, 3.0, 1.0):  # wide spreads first, so that no quote is given up early
        coefficients = project(
            lens, partial(misfit, slack), reference, coefficients, relative=0.003
        )
    return SmoothSurface(surface.grid, maturities, coefficients)
