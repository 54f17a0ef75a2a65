"""Exact Heston prices and surfaces."""

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import black, checks
from heston_vae.core.checks import Array, Indices, Mask
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS, Grid
from heston_vae.core.implied import contract_terms
from heston_vae.core.jit import in_chunks, kernel
from heston_vae.core.params import Heston
from heston_vae.core.surface import Surface
from heston_vae.pricing.cumulant import cumulant, outline
from heston_vae.pricing.quadrature import no_gradient, price_smiles

_POINTS_PER_CHUNK = 20_000
_SMILES_PER_CHUNK = 256


@kernel
def _log_shares(rows: Array, years: Array, ends: Indices, k: Array) -> Array:
    out = np.empty((len(k), 1))
    price_smiles(cumulant, no_gradient, outline, rows, years, ends, k, out)
    return out.ravel()


def _has_variance(rows: Array) -> Mask:
    return rows[:, 0] + rows[:, 1] * rows[:, 2] > 0


def fourier_surface(params: Heston, grid: Grid) -> Surface:
    """Exact vols at every point of a grid, for one parameter set or a batch.

    Every price is checked as it is integrated; one that cannot be trusted gives NaN.

    >>> params = Heston(v0=0.05, kappa=0.5, theta=0.0325, sigma=0.3, rho=-0.5)
    >>> fourier_surface(params, Grid([6], [-0.4])).vols.round(8)
    array([[0.28983031]])
    """
    checks.instance("params", params, Heston)
    checks.instance("grid", grid, Grid)
    checks.affordable("the surfaces", (len(params), grid.size))
    rows = params.rows()
    vols = np.empty((len(rows), *grid.shape))

    def fill(sets: slice) -> None:
        smiles = np.repeat(rows[sets], len(grid.days), axis=0)
        years, k = np.resize(grid.years, len(smiles)), np.tile(grid.log_moneyness, len(smiles))
        shares = _log_shares(smiles, years, grid.shape[1] * np.arange(1, len(smiles) + 1), k)
        vols[sets] = black.total_vols(k, shares).reshape(-1, *grid.shape) / np.sqrt(
            grid.years[:, None]
        )

    in_chunks(fill, len(rows), max(_POINTS_PER_CHUNK // grid.size, 1))
    vols[~_has_variance(rows)] = 0.0
    settings = {"method": "fourier", "params": rows.tolist()}
    return Surface(grid, vols.reshape(params.shape + grid.shape), settings=settings)


def smile_order(k: Array, *keys: Array) -> tuple[Indices, Indices]:
    """An order that groups points with equal keys and sorts each group by k; and the groups' ends."""
    order = np.lexsort((k, *keys))
    changes = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return order, np.append(np.flatnonzero(changes) + 1, len(k))


def price(
    params: Heston,
    strike: ArrayLike,
    years: ArrayLike,
    spot: ArrayLike = 1.0,
    rate: ArrayLike = 0.0,
    dividend: ArrayLike = 0.0,
    call: ArrayLike = True,
) -> Array:
    """European option prices. The terms broadcast; a batch of parameters adds a leading axis.

    >>> params = Heston(v0=0.04, kappa=1.5, theta=0.04, sigma=0.3, rho=-0.7)
    >>> round(float(price(params, strike=100, years=0.02, spot=100, rate=0.05)), 7)
    1.1775156
    """
    checks.instance("params", params, Heston)
    terms = contract_terms(strike, years, spot, rate, dividend, call)
    checks.within("years", terms["years"], 0, MAX_DAYS / DAYS_PER_YEAR)
    shape = checks.common_shape(**terms)
    checks.affordable("the prices", params.shape + shape)
    strike, years, spot, rate, dividend, call = (checks.flat(t, shape) for t in terms.values())
    asset, cash = spot * np.exp(-dividend * years), strike * np.exp(-rate * years)
    k, rows = np.log(cash / asset), params.rows()

    shares = np.full((len(rows), len(k)), -np.inf)
    sets, options = np.nonzero(_has_variance(rows)[:, None] & (years > 0))
    if len(sets):
        order, ends = smile_order(k[options], years[options], sets)
        sets, options, starts = sets[order], options[order], np.append(0, ends[:-1])

        def fill(smiles: slice) -> None:
            first, points = starts[smiles], slice(starts[smiles][0], ends[smiles][-1])
            shares[sets[points], options[points]] = _log_shares(
                rows[sets[first]],
                years[options[first]],
                ends[smiles] - first[0],
                k[options[points]],
            )

        in_chunks(fill, len(ends), _SMILES_PER_CHUNK)
    prices = black.option_price(shares + np.minimum(k, 0), asset, cash, call)
    return prices.reshape(params.shape + shape)[()]
