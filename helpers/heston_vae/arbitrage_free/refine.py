"""Freeing a fitted surface to go through the quotes. It stays free of arbitrage."""

from functools import partial
from typing import Any

import numpy as np

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.projection import Misfit, project
from heston_vae.arbitrage_free.spline import Basis
from heston_vae.core.checks import Array
from heston_vae.core.target import Target

MAX_MATURITIES = 150
_MID_NOISE = 5e-4  # for quotes without a spread, as a fraction of the vol
_LEAST_HALF_SPREAD = 2e-5
_FEW, _SMOOTH_WILL_DO, _FAR = 0.015, 0.03, 0.4  # shares of the quotes that are outside
_SMOOTHING = 0.2  # tuned on hidden strikes of SPX chains
# Tuned on US stocks' chains, for quotes inside at no cost in hidden ones: edge, softness, smoothing.
_ROUGH_STAGES = (0.6, 0.5, 1e-2), (0.85, 0.15, 3e-3), (0.93, 0.06, 3e-3)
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


def through_quotes(
    maturities: Array,
    reference: Array,
    quotes: Target,
    spline: Basis | None = None,
    held: Target | None = None,
) -> Array:
    """Coefficients near `reference` that meet the quotes; a stale one is let go.

    If a smooth surface leaves more than a few outside their spreads, smoothness gives way. `held` are
    vols to stay near where no quote is, with a standard deviation as their uncertainty.
    """
    has_spread = quotes.uncertainty > 0
    half_spread = np.maximum(quotes.uncertainty, _LEAST_HALF_SPREAD)
    target = quotes._replace(
        uncertainty=np.where(has_spread, half_spread, _MID_NOISE * quotes.level)
    )
    if held:
        target = Target(*map(np.append, target, held))
        has_spread = np.append(has_spread, np.zeros(len(held.vol), bool))
    evaluator = Evaluator(maturities, target.days, target.log_moneyness, spline)
    unit, weight = target.uncertainty, np.sqrt(target.weight)

    def improved(
        start: Array, loss: Misfit, slack: float, relative: float, smoothing: float = 1.0
    ) -> Array:
        # A mid has no edge, so it keeps its balance with the smoothness.
        mid_slope = smoothing**0.5

        def misfit(vols: Array) -> tuple[Array, Array]:
            miss = (vols - target.vol) / (unit * slack)
            residuals, slopes = loss(miss)
            residuals = np.where(has_spread, residuals, miss * mid_slope)
            slopes = np.where(has_spread, slopes, mid_slope) / (unit * slack)
            return weight * residuals, weight * slopes

        options: Any = {"relative": relative, "smoothing": smoothing, "is_tight": has_spread.any()}
        return project(evaluator, misfit, reference, start, **options)

    def share_outside(coefficients: Array) -> float:
        is_outside = np.abs(evaluator.evaluate(coefficients).vols - target.vol) > unit
        return np.sum(is_outside & has_spread) / max(has_spread.sum(), 1)

    found = reference
    if share_outside(found) > _FAR or not has_spread.any():
        # Wide spreads first, so that no quote is given up early.
        found = improved(found, _gentle, 6.0, 0.02)
    if share_outside(found) > _SMOOTH_WILL_DO:
        found = improved(found, _gentle, 1.5, 0.02, _SMOOTHING)
    if share_outside(found) <= _SMOOTH_WILL_DO:
        found = improved(found, _gentle, 1.0, 0.01, _SMOOTHING)
    for edge, softness, smoothing in _ROUGH_STAGES:
        if share_outside(found) <= _FEW:
            break
        found = improved(found, partial(_counting, edge, softness), 1.0, 0.01, smoothing)
    return found
