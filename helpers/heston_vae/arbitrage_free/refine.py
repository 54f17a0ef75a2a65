"""Freeing a fitted surface to go through the quotes. It stays smooth and free of arbitrage."""

from functools import partial

import numpy as np

from heston_vae.arbitrage_free import marginals
from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.projection import project
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core.checks import Array
from heston_vae.core.target import Target

MAX_MATURITIES = 150
_MID_NOISE = 5e-4  # for quotes without a spread, as a fraction of the vol
_LEAST_HALF_SPREAD = 1e-4
_NEXT_TO = 0.1  # in log days


def refined_maturities(own: Array, quoted: Array) -> Array:
    """Every quoted maturity, and those of the model that are not next to one."""
    quoted = np.unique(quoted)
    if len(quoted) > MAX_MATURITIES:
        quoted = np.unique(np.quantile(quoted, np.linspace(0, 1, MAX_MATURITIES), method="nearest"))
    apart = np.abs(np.log(own[:, None] / quoted)).min(axis=1) > _NEXT_TO
    apart[-1] = own[-1] > quoted[-1]
    return np.union1d(quoted, own[apart])


def restated(coefficients: Array, maturities: Array, wanted: Array) -> Array:
    """The coefficients of the same marginals at other maturities, none later than the last."""
    controls = marginals.marginals_from(coefficients).controls
    controls = np.vstack([np.ones(controls.shape[1]), controls])
    points = Evaluator(maturities, wanted, np.zeros(len(wanted))).points
    blend = points.blend[:, None]
    return marginals.coefficients_of(
        (1 - blend) * controls[points.row] + blend * controls[points.row + 1]
    )


def carry_over(
    others: ArbitrageFreeSurface, before: ArbitrageFreeSurface, after: ArbitrageFreeSurface
) -> ArbitrageFreeSurface:
    """Change a batch of surfaces as `before` was changed into `after`."""
    rows = [before.coefficients, *others.coefficients]
    start, *moved = (restated(row, before.maturities, after.maturities) for row in rows)
    return ArbitrageFreeSurface(
        after.grid, after.maturities, np.array(moved) + after.coefficients - start
    )


def through_quotes(maturities: Array, reference: Array, target: Target) -> Array:
    """Coefficients near `reference` that meet the target.

    A quote with a spread pulls gently inside it and hard at its edges; a stale one is let go.
    """
    evaluator = Evaluator(maturities, target.days, target.log_moneyness)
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
            evaluator, partial(misfit, slack), reference, coefficients, relative=0.003
        )
    return coefficients


def refine(surface: ArbitrageFreeSurface, target: Target) -> ArbitrageFreeSurface:
    maturities = refined_maturities(surface.maturities, target.days)
    reference = restated(surface.coefficients, surface.maturities, maturities)
    return ArbitrageFreeSurface(
        surface.grid, maturities, through_quotes(maturities, reference, target)
    )
