"""The arbitrage-free surface closest to given vols, smooth where they leave it free.

Gauss-Newton over every coefficient. In terms of shifts, each vol and each coefficient involves only a
few unknowns at two neighbouring maturities, so a step is one banded solve: its cost is linear in the
quotes and in the maturities.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import linalg, sparse

from heston_vae.arbitrage_free import marginals, prices
from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.spline import GAPS
from heston_vae.core.checks import Array, Indices
from heston_vae.core.jit import kernel
from heston_vae.core.least_squares import Linearised, minimise

_BANDS = 2 * GAPS + 2
_LONGEST_STEP = 2.0
# The smoothness prior, tuned on Heston surfaces and index quotes: standard deviations of a departure,
# of its first and second differences across strikes, and of its change from one maturity to the next.
_SIZE_STD, _SLOPE_STD, _BEND_STD, _TERM_STD = 5.0, 0.5, 0.2, 0.7

# Vols -> residuals in units of their noise, and the residuals' slopes by the vols.
Misfit = Callable[[Array], tuple[Array, Array]]


@cache
def roughness(maturities: int) -> sparse.coo_array:
    """The precision matrix of the coefficients' departure from a reference surface."""
    across = [sparse.csr_array(np.diff(np.eye(GAPS), order, axis=0)) for order in (1, 2)]
    smile = (across[0].T @ across[0]) / _SLOPE_STD**2 + (across[1].T @ across[1]) / _BEND_STD**2
    along = np.diff(np.eye(maturities), axis=0)[:-1]  # the last row is of another kind
    term = sparse.kron(along.T @ along / _TERM_STD**2, sparse.eye_array(GAPS))
    size = sparse.eye_array(maturities * GAPS) / _SIZE_STD**2
    return sparse.coo_array(sparse.kron(sparse.eye_array(maturities), smile).tocsr() + term + size)


@kernel
def _add_products(
    bands: Array, indices: Indices, weights: Array, rows: Indices, columns: Indices, middle: Array
) -> None:
    """bands += the lower bands of A' M A, for A as in `prices.gather` and M as coordinates."""
    for entry in range(len(middle)):
        row, column = rows[entry], columns[entry]
        for a in range(indices.shape[1]):
            left, i = middle[entry] * weights[row, a], indices[row, a]
            if left != 0:
                for b in range(indices.shape[1]):
                    j = indices[column, b]
                    if j <= i and weights[column, b] != 0:
                        bands[j, i - j] += left * weights[column, b]


def project(
    evaluator: Evaluator,
    misfit: Misfit,
    reference: Array,
    start: Array | None = None,
    *,
    relative: float = 0.01,
    smoothing: float = 1.0,
    is_tight: bool = False,
    steps: int = 60,
) -> Array:
    """Coefficients that minimise |misfit|² + smoothing × the roughness of their change from `reference`.

    A fit that `is_tight` presses coefficients against arbitrage, where plain steps stall. Coleman and
    Li's scaling moves those by about 1 a step; it would only slow down a loose fit.
    """
    size, prior = reference.size, smoothing * roughness(len(reference))
    everything = np.arange(max(size, evaluator.size))

    def linearise(coefficients: Array) -> Linearised:
        evaluation = evaluator.evaluate(coefficients)
        residuals, slopes = misfit(evaluation.vols)
        departure = (coefficients - reference).ravel()
        pull = prior @ departure
        cost = residuals @ residuals + departure @ pull

        def propose(damping: float) -> tuple[Array, float]:
            by_vol, by_coefficient = (
                evaluator.by_shifts(evaluation),
                marginals.coefficient_stencil(evaluation.marginals),
            )
            # Damping is smooth too, and in proportion to what there is still to gain.
            stiffness = 1 + damping * cost / size
            bands = np.zeros((size, _BANDS))
            _add_products(bands, *by_vol, everything, everything, slopes**2)
            _add_products(bands, *by_coefficient, prior.row, prior.col, stiffness * prior.data)
            gradient = prices.scatter(*by_vol, residuals * slopes, size)
            if is_tight:
                force = marginals.coefficient_gradient(evaluation.marginals, gradient) + pull
                _add_products(bands, *by_coefficient, everything, everything, np.abs(force))
            gradient += prices.scatter(*by_coefficient, pull, size)
            bands[:, 0] *= 1 + 1e-13
            try:
                shifts = linalg.solveh_banded(
                    bands.T, -gradient, True, lower=True, check_finite=False
                )
            except linalg.LinAlgError:
                return coefficients, cost  # a step that gains nothing, which raises the damping
            step = prices.gather(*by_coefficient, shifts[:, None]).reshape(reference.shape)
            step = step.clip(-_LONGEST_STEP, _LONGEST_STEP)
            return marginals.clipped(coefficients + step), float(-gradient @ shifts)

        return Linearised(coefficients, cost, propose)

    here = linearise(reference if start is None else start)
    return minimise(linearise, here, damping=1.0, relative=relative, evaluations=steps).x
