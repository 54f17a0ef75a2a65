"""From any real coefficients, one row per maturity, to marginals of the spot that are free of arbitrage.

The last row sets the longest maturity: exp(coefficient) is the log of the ratio of two neighbouring
controls. Each other row takes one implicit diffusion step back in time, which averages controls:

    earlier = later + moves(shift),   shift = exp(coefficient) × the earlier law's gaps.

A *shift* across gap j raises control j and lowers control j + 1 without changing the mean. Positive
shifts are exactly what it takes for every option to be cheaper at the earlier maturity. Small changes
are expressed as shifts too, because a price depends on only a few of them.
"""

from typing import NamedTuple

import numpy as np

from heston_vae.arbitrage_free.spline import GAPS, HALF, Basis, basis
from heston_vae.core.checks import Array, Indices
from heston_vae.core.jit import inline, kernel

# Coefficients are clipped to these, which keeps every number well inside float64.
_LOWEST, _HIGHEST_RATE, _HIGHEST_RATIO = -25.0, 12.0, 1.5


class Marginals(NamedTuple):
    controls: Array  # (maturities, GAPS + 1)
    gaps: Array  # (maturities, GAPS)
    rates: Array  # exp(coefficients)
    spline: Basis


@inline
def _step_back(spline: Basis, rates: Array, values: Array, as_shifts: bool) -> None:
    """Solve the step's tridiagonal system in place, for each column of gaps or of shifts."""
    pivots = np.empty(GAPS)
    pivots[0] = 1.0 / (1.0 + rates[0])
    for j in range(1, GAPS):
        below = spline.rightward[j - 1] * rates[j if as_shifts else j - 1] * pivots[j - 1]
        above = spline.leftward[j] * rates[j - 1 if as_shifts else j]
        pivots[j] = 1.0 / (1.0 + rates[j] - below * above)
        for column in range(values.shape[1]):
            values[j, column] += below * values[j - 1, column]
    for column in range(values.shape[1]):
        values[-1, column] *= pivots[-1]
    for j in range(GAPS - 2, -1, -1):
        above = spline.leftward[j + 1] * rates[j if as_shifts else j + 1]
        for column in range(values.shape[1]):
            values[j, column] = (values[j, column] + above * values[j + 1, column]) * pivots[j]


@inline
def _fill_row(spline: Basis, row: int, rates: Array, controls: Array, gaps: Array) -> None:
    """One maturity's controls and gaps, from its rates and the next maturity's."""
    last = row == len(rates) - 1
    if last:
        controls[row, 0] = np.exp(-rates[row, :HALF].sum())
    else:
        for j in range(GAPS):
            gaps[row, j, 0] = gaps[row + 1, j, 0]
        _step_back(spline, rates[row], gaps[row], False)
        raised = spline.leftward[0] * rates[row, 0] * gaps[row, 0, 0]
        controls[row, 0] = controls[row + 1, 0] + raised
    mean = spline.weights[0] * controls[row, 0]
    for j in range(GAPS):
        if last:
            gaps[row, j, 0] = controls[row, j] * np.expm1(rates[row, j])
        controls[row, j + 1] = controls[row, j] + gaps[row, j, 0]
        mean += spline.weights[j + 1] * controls[row, j + 1]
    for j in range(GAPS):  # for all but the last row, this only removes rounding
        controls[row, j] /= mean
        gaps[row, j, 0] /= mean
    controls[row, GAPS] /= mean


@kernel
def _marginals(spline: Basis, rates: Array) -> tuple[Array, Array]:
    controls, gaps = np.empty((len(rates), GAPS + 1)), np.empty((len(rates), GAPS, 1))
    for row in range(len(rates) - 1, -1, -1):
        _fill_row(spline, row, rates, controls, gaps)
    return controls, gaps.reshape(len(rates), GAPS)


def clipped(coefficients: Array) -> Array:
    inside = np.minimum(np.maximum(coefficients, _LOWEST), _HIGHEST_RATE)
    inside[-1] = np.minimum(inside[-1], _HIGHEST_RATIO)
    return inside


def marginals_from(coefficients: Array, spline: Basis) -> Marginals:
    rates = np.exp(clipped(coefficients))
    return Marginals._make((*_marginals(spline, rates), rates, spline))


@inline
def _shifts(spline: Basis, moves: Array) -> Array:
    """The shifts (GAPS, columns) that move the controls as given; summed inwards, for accuracy."""
    shifts = np.zeros((GAPS, moves.shape[1]))
    for column in range(moves.shape[1]):
        carried = 0.0
        for j in range(HALF):
            shifts[j, column] = (moves[j, column] + carried) / spline.leftward[j]
            carried = spline.rightward[j] * shifts[j, column]
        carried = 0.0
        for j in range(GAPS - 1, HALF - 1, -1):
            shifts[j, column] = (carried - moves[j + 1, column]) / spline.rightward[j]
            carried = spline.leftward[j] * shifts[j, column]
    return shifts


@kernel
def _as_shifts(spline: Basis, moves: Array) -> Array:
    return _shifts(spline, moves)


@kernel
def _earlier_shifts(
    spline: Basis, rates: Array, gaps: Array, directions: Array, shifts: Array
) -> None:
    for row in range(len(directions) - 2, -1, -1):
        for j in range(GAPS):
            push = rates[row, j] * gaps[row, j]
            for column in range(directions.shape[2]):
                shifts[row, j, column] = (
                    shifts[row + 1, j, column] + push * directions[row, j, column]
                )
        _step_back(spline, rates[row], shifts[row], True)


def _last_shifts(marginals: Marginals, directions: Array) -> Array:
    """The shifts at the longest maturity, from changes of its coefficients: both (GAPS, columns)."""
    spline, controls = marginals.spline, marginals.controls[-1]
    growth = np.zeros((GAPS + 1, directions.shape[1]))
    np.cumsum(marginals.rates[-1, :, None] * directions, axis=0, out=growth[1:])
    growth -= spline.weights * controls @ growth
    return _as_shifts(spline, controls[:, None] * growth)


def tangent_shifts(marginals: Marginals, directions: Array) -> Array:
    """The shifts that small changes of the coefficients cause, both (maturities × GAPS, columns).

    If `directions` leave out the first maturities, the shifts of those are not set.
    """
    directions = np.ascontiguousarray(directions, float).reshape(-1, GAPS, directions.shape[-1])
    shifts, later = (
        np.empty((*marginals.rates.shape, directions.shape[-1])),
        slice(-len(directions), None),
    )
    shifts[-1] = _last_shifts(marginals, directions[-1])
    rates, gaps = marginals.rates[later], marginals.gaps[later]
    _earlier_shifts(marginals.spline, rates, gaps, directions, shifts[later])
    return shifts.reshape(marginals.rates.size, -1)


@kernel
def _carry_forwards(mirrored: Basis, rates: Array, by_shifts: Array) -> None:
    """The transpose of `_earlier_shifts`' solves, in place. Mirroring the spline transposes a step."""
    for row in range(len(rates) - 1):
        _step_back(mirrored, rates[row], by_shifts[row], False)
        for j in range(GAPS):
            by_shifts[row + 1, j, 0] += by_shifts[row, j, 0]


def coefficient_gradient(marginals: Marginals, by_shifts: Array) -> Array:
    """The transpose of `tangent_shifts`: a gradient by the shifts becomes one by the coefficients."""
    spline, rates = marginals.spline, marginals.rates
    mirrored = spline._replace(
        leftward=np.roll(spline.rightward, 1), rightward=np.roll(spline.leftward, -1)
    )
    carried = by_shifts.reshape(*rates.shape, 1).copy()
    _carry_forwards(mirrored, rates, carried)
    gradient = carried[..., 0] * rates * marginals.gaps
    gradient[-1] = carried[-1, :, 0] @ _last_shifts(marginals, np.eye(GAPS))
    return gradient.ravel()


def coefficient_stencil(marginals: Marginals) -> tuple[Indices, Array]:
    """The inverse of `tangent_shifts`: each coefficient's four shift indices, and their weights."""
    controls, gaps, rates, spline = marginals
    before, after = np.append(0, spline.rightward[:-1]), np.append(spline.leftward[1:], 0)
    push = rates * gaps
    weights = np.stack([-before / gaps, (1 + rates) / push, -after / gaps, -1 / push], axis=-1)
    low, high = controls[-1, :-1] * rates[-1], controls[-1, 1:] * rates[-1]
    centre = -spline.rightward / high - spline.leftward / low
    weights[-1] = np.column_stack([before / low, centre, after / high, np.zeros(GAPS)])
    indices = np.arange(rates.size)[:, None] + [-1, 0, 1, GAPS]
    return indices.clip(0, rates.size - 1), weights.reshape(-1, 4)


@kernel
def _nearest(spline: Basis, wanted: Array) -> tuple[Array, Array, Array]:
    rates, moves = np.empty((len(wanted), GAPS)), np.empty((GAPS + 1, 1))
    controls, gaps = np.empty(wanted.shape), np.empty((len(wanted), GAPS, 1))
    for row in range(len(wanted) - 1, -1, -1):
        last = row == len(wanted) - 1
        for j in range(GAPS + 1):
            moves[j, 0] = 0.0 if last else wanted[row, j] - controls[row + 1, j]
        shifts = _shifts(spline, moves)
        for j in range(GAPS):
            low, high = wanted[row, j], wanted[row, j + 1]
            rate = np.log(high / low) if last else shifts[j, 0] / max(high - low, 1e-300)
            most = np.exp(_HIGHEST_RATIO if last else _HIGHEST_RATE)
            rates[row, j] = min(max(rate, np.exp(_LOWEST)), most)
        _fill_row(spline, row, rates, controls, gaps)
    return controls, gaps.reshape(rates.shape), rates


def nearest_marginals(controls: Array, spline: Basis) -> Marginals:
    """Those with such controls, or as near as they can be without calendar arbitrage.

    Each row starts from what the next one really came to, so one that is out of reach spoils no other.
    """
    return Marginals._make((*_nearest(spline, np.ascontiguousarray(controls)), spline))


def coefficients_of(controls: Array, spline: Basis) -> Array:
    """The inverse of `marginals_from`."""
    return clipped(np.log(nearest_marginals(controls, spline).rates))


def controls_of(log_ratios: Array, spline: Basis) -> Array:
    """The controls of mean 1 whose neighbours have these log ratios, (rows, GAPS)."""
    logs = np.zeros((len(log_ratios), GAPS + 1))
    np.cumsum(log_ratios, axis=1, out=logs[:, 1:])
    logs -= logs[:, HALF, None].copy()
    controls = np.exp(logs.clip(-300, 300, out=logs), out=logs)
    controls /= (controls @ spline.weights)[:, None]
    return controls


def plain_coefficients(total_vols: Array) -> Array:
    """Those of a nearly flat surface: lognormal in the body, with tails that grow only as a power."""
    spline = basis()
    controls = np.exp(3 * np.arcsinh(total_vols[:, None] * spline.knots.places / 3))
    return coefficients_of(controls / (controls @ spline.weights)[:, None], spline)
