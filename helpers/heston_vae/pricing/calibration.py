"""Heston parameters from vols, by damped Gauss-Newton with analytic gradients."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from heston_vae.core import black
from heston_vae.core.checks import Array, Indices
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.jit import each, kernel
from heston_vae.core.least_squares import Linearised, damped_step, minimise
from heston_vae.core.params import NAMES, Heston, parameter_range
from heston_vae.core.progress import track
from heston_vae.core.surface import Surface
from heston_vae.core.target import Target, as_targets
from heston_vae.pricing.cumulant import cumulant, cumulant_gradient, outline
from heston_vae.pricing.fourier import smile_order
from heston_vae.pricing.quadrature import price_smiles

if TYPE_CHECKING:
    from heston_vae.core.quotes import Quotes

BOUNDS = {
    "v0": (1e-6, 25.0),
    "kappa": (1e-4, 100.0),
    "theta": (1e-6, 25.0),
    "sigma": (1e-3, 20.0),
    "rho": (-0.999, 0.999),
}
_V0, _KAPPA, _THETA, _SIGMA, _RHO = range(5)
_TYPICAL_RHO = 0.7  # an equity index's |rho|, which turns a skew into a first guess of sigma


@dataclass(frozen=True)
class Calibration:
    """`vols` are at the target's points, in its order; `rmse` is unweighted, in decimal vol.

    `doubt` names the free parameters that ended on a bound, and so are not what the vols ask for.
    """

    params: Heston
    vols: Array = field(repr=False)
    rmse: float | Array
    doubt: str | Array = ""


@kernel
def _vols_and_jacobian(row: Array, years: Array, ends: Indices, k: Array) -> tuple[Array, Array]:
    rows, out = np.empty((len(years), 5)), np.empty((len(k), 6))
    for smile in range(len(years)):
        rows[smile] = row
    price_smiles(cumulant, cumulant_gradient, outline, rows, years, ends, k, out)
    vols = black.invert(k, out[:, 0].copy())
    smile = 0
    for i in range(len(k)):
        smile += i == ends[smile]
        per_log_price = np.exp(out[i, 0] - black.log_vega(k[i], vols[i])) / np.sqrt(years[smile])
        vols[i] /= np.sqrt(years[smile])
        for column in range(1, 6):
            out[i, column] *= per_log_price
    return vols, out[:, 1:]


def _starts(target: Target) -> list[Array]:
    """Guesses with slow and with fast mean reversion, from a regression of the squared vols."""
    years, k, variance = target.days / DAYS_PER_YEAR, target.log_moneyness, target.vol**2
    closeness = np.sqrt(target.weight) / (1 + k**2 / (variance * years))
    level, guesses = target.level**2, []
    for kappa in (1.0, 6.0):
        memory = -np.expm1(-kappa * years) / (kappa * years)
        # To first order in sigma: variance = v0 m + theta (1 - m) + rho sigma k (1 - m) / (kappa T).
        terms = np.column_stack([memory - 1, np.ones(len(k)), k * (1 - memory) / (kappa * years)])
        solved = np.linalg.lstsq(terms * closeness[:, None], (variance - level) * closeness, 1e-3)
        gap, excess, skew = solved[0]
        v0, theta = np.clip([level + excess, level + excess - gap], level / 5, 5 * level)
        sigma = np.hypot(skew / _TYPICAL_RHO, np.sqrt(level * kappa))
        guesses.append(np.array([v0, kappa, theta, sigma, skew / sigma]))
    return guesses


def _moved(x: Array, step: Array, low: Array, high: Array) -> Array:
    """Prices are nearly linear in kappa × theta and sigma × rho, so those move in straight lines."""
    floor = np.maximum(low, np.where(np.arange(5) == _RHO, -1, x / 8))
    new = np.clip(x + step, floor, high)
    for first, second in ((_KAPPA, _THETA), (_SIGMA, _RHO)):
        if new[first] > 0:
            new[second] = x[second] + step[second] * x[first] / new[first]
    return np.clip(new, floor, high)


def _calibrate_one(target: Target, low: Array, high: Array) -> tuple[Array, Array]:
    order, ends = smile_order(target.log_moneyness, target.days)
    points = target.select(order)
    years, known = points.days[ends - 1] / DAYS_PER_YEAR, points.known
    root_weight, wanted = np.sqrt(points.weight) * known, np.nan_to_num(points.vol)

    def linearise(x: Array) -> Linearised:
        vols, jacobian = _vols_and_jacobian(x, years, ends, points.log_moneyness)
        residuals, jacobian = (vols - wanted) * root_weight, jacobian * root_weight[:, None]
        hessian, gradient = jacobian.T @ jacobian, residuals @ jacobian
        # A parameter pressed against its bound stays there for this step.
        free = ~((x <= low) & (gradient >= 0) | (x >= high) & (gradient <= 0))
        unit = free / np.sqrt(np.diag(hessian) + 1e-20)

        def propose(damping: float) -> tuple[Array, float]:
            step, fall = damped_step(
                hessian * np.outer(unit, unit), gradient * unit, damping + 1e-15
            )
            return _moved(x, step * unit, low, high), fall

        return Linearised(x, residuals @ residuals, propose, vols)

    # Each start is followed roughly, and only the better one to the end.
    descend = partial(minimise, linearise, absolute=1e-24 * known.sum(), evaluations=200)
    fits: list[Linearised] = []
    for start in _starts(points.select(known)):
        fits.append(descend(linearise(np.clip(start, low, high)), damping=1e-3, relative=3e-3))
        if fits[-1].cost < 1e-16 * known.sum():
            break
    best = min(fits, key=lambda fit: np.nan_to_num(fit.cost, nan=np.inf))
    best = descend(best, damping=1e-5, relative=1e-7)
    return best.x, best.state[np.argsort(order)]


def _on_a_bound(row: Array, low: Array, high: Array) -> str:
    is_at_one = (np.isclose(row, low, 1e-3, 0) | np.isclose(row, high, 1e-3, 0)) & (low < high)
    names = [name for name, is_there in zip(NAMES, is_at_one, strict=True) if is_there]
    return f"{' and '.join(names)} ended on a bound" if names else ""


def calibrate(
    target: "Surface | Quotes",
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
) -> Calibration:
    """The Heston parameters with the least weighted squared vol error. No starting guess is needed.

    The target is a surface (holes allowed), a batch of them, or quotes. `fixed` holds parameters
    at a value, as in {"v0": 0.05}; `bounds` replaces their ranges in `BOUNDS`.

    >>> import heston_vae as hv
    >>> truth = Heston(v0=0.05, kappa=0.5, theta=0.03, sigma=0.3, rho=-0.5)
    >>> round(calibrate(hv.fourier_surface(truth, hv.Grid.article())).params.kappa, 6)
    0.5
    """
    given = {**getattr(bounds, "ranges", bounds or {}), **(fixed or {})}
    ranges = BOUNDS | {name: parameter_range(name, value) for name, value in given.items()}
    low, high = np.array([ranges[name] for name in NAMES]).T
    targets, batch_shape, point_shape = as_targets(target)
    solved = each(lambda one: _calibrate_one(one, low, high), targets)
    rows, vols = zip(*track(solved, len(targets), "Calibration"), strict=True)
    errors = [one.rmse(fitted) for one, fitted in zip(targets, vols, strict=True)]
    doubts = [_on_a_bound(row, low, high) for row in rows]
    return Calibration(
        Heston(*(np.transpose(rows) if batch_shape else rows[0])),
        np.reshape(vols, batch_shape + point_shape),
        np.reshape(errors, batch_shape) if batch_shape else errors[0],
        np.reshape(doubts, batch_shape) if batch_shape else doubts[0],
    )
