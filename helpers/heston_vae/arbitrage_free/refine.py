"""Freeing a fitted surface to go through the quotes. It stays free of arbitrage."""

from functools import partial

import numpy as np

from heston_vae.arbitrage_free import marginals
from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.projection import Misfit, project
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core.blas import one_blas_thread
from heston_vae.core.checks import Array
from heston_vae.core.target import Target

MAX_MATURITIES = 150
_MID_NOISE = 5e-4  # for quotes without a spread, as a fraction of the vol
_LEAST_HALF_SPREAD = 2e-5
_FEW, _SMOOTH_WILL_DO = 0.015, 0.03  # shares of the quotes that are outside
# Tuned on US stocks' chains, for quotes inside at no cost in hidden ones: edge, softness, smoothing.
_ROUGH_STAGES = (0.6, 0.5, 1e-3), (0.85, 0.15, 3e-4), (0.93, 0.06, 3e-4)
_INSIDE_COST, _OUTSIDE_COST = 0.3, 10.0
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


def _gentle(miss: Array) -> tuple[Array, Array]:
    """Residuals and their slopes, from misses in half spreads: soft inside, and steep at the edges."""
    steep = (miss + miss * miss * miss) / 2
    return 3 * np.arcsinh(steep), 1.5 * (1 + 3 * miss**2) / np.sqrt(1 + steep**2)


def _counting(edge: float, softness: float, miss: Array) -> tuple[Array, Array]:
    """Nearer to a count of the quotes outside: almost free up to the `edge`, and then logarithmic."""
    beyond, inner = np.maximum(np.abs(miss) - edge, 0) / softness, 1 / (1 + miss**2)
    size = np.sqrt(_INSIDE_COST * (1 - inner) + _OUTSIDE_COST * np.log1p(beyond**2)) + 1e-12
    half_slope = (
        _INSIDE_COST * np.abs(miss) * inner**2 + _OUTSIDE_COST * beyond / (1 + beyond**2) / softness
    )
    return np.copysign(size, miss), half_slope / size


def through_quotes(maturities: Array, reference: Array, target: Target) -> Array:
    """Coefficients near `reference` that meet the target; a stale quote is let go.

    If a smooth surface leaves more than a few quotes outside their spreads, smoothness gives way.
    """
    evaluator = Evaluator(maturities, target.days, target.log_moneyness)
    has_spread, weight = target.uncertainty > 0, np.sqrt(target.weight)
    unit = np.where(
        has_spread, np.maximum(target.uncertainty, _LEAST_HALF_SPREAD), _MID_NOISE * target.level
    )

    def improved(
        start: Array, loss: Misfit, slack: float, relative: float, smoothing: float = 1.0
    ) -> Array:
        def misfit(vols: Array) -> tuple[Array, Array]:
            miss = (vols - target.vol) / (unit * slack)
            residuals, slopes = loss(miss)
            # A mid has no edge, so it keeps its balance with the smoothness.
            residuals = np.where(has_spread, residuals, miss * smoothing**0.5)
            return weight * residuals, weight * np.where(has_spread, slopes, smoothing**0.5) / (
                unit * slack
            )

        return project(
            evaluator,
            misfit,
            reference,
            start,
            relative=relative,
            smoothing=smoothing,
            is_tight=bool(has_spread.any()),
        )

    def share_outside(coefficients: Array) -> float:
        is_outside = np.abs(evaluator.evaluate(coefficients).vols - target.vol) > unit
        return np.sum(is_outside & has_spread) / max(has_spread.sum(), 1)

    # Wide spreads first, so that no quote is given up early.
    found = improved(improved(reference, _gentle, 6.0, 0.02), _gentle, 1.5, 0.01)
    if share_outside(found) <= _SMOOTH_WILL_DO:
        found = improved(found, _gentle, 1.0, 0.003)
    for edge, softness, smoothing in _ROUGH_STAGES:
        if share_outside(found) > _FEW:
            found = improved(found, partial(_counting, edge, softness), 1.0, 0.01, smoothing)
    return found


def refine(surface: ArbitrageFreeSurface, target: Target) -> ArbitrageFreeSurface:
    maturities = refined_maturities(surface.maturities, target.days)
    reference = restated(surface.coefficients, surface.maturities, maturities)
    with one_blas_thread():
        coefficients = through_quotes(maturities, reference, target)
    return ArbitrageFreeSurface(surface.grid, maturities, coefficients)
