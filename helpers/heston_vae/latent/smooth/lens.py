"""Fixed points through which coefficients are seen as vols."""

from typing import Any, NamedTuple

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.latent.smooth import prices
from heston_vae.latent.smooth.basis import GAPS, basis
from heston_vae.latent.smooth.laws import Laws, laws_from, tangent_shifts


class Sight(NamedTuple):
    laws: Laws
    pieces: Array
    solution: prices.Solution
    vols: Array


class Lens:
    """`maturities` are the days that have a row of coefficients; no point may be later than the last."""

    def __init__(self, maturities: Array, days: Array, log_moneyness: Array) -> None:
        self.root_years = np.sqrt(np.append(0, maturities) / DAYS_PER_YEAR)
        self.points = prices.locate(self.root_years, days, log_moneyness)

    def look(self, coefficients: Array) -> Sight:
        laws = laws_from(coefficients.reshape(-1, GAPS))
        pieces = prices.polynomials(laws)
        solution = prices.solve(pieces, self.points, self.root_years[-1])
        return Sight(laws, pieces, solution, prices.vols_of(self.points, solution))

    def by_shifts(self, sight: Sight) -> tuple[Any, Array]:
        """The vols' sparse Jacobian by the shifts."""
        return prices.sensitivities(basis().influence, self.points, sight.solution, sight.vols)

    def jacobian(self, sight: Sight, directions: Array) -> Array:
        """The vols' derivatives along each column of `directions`: (points, columns)."""
        return prices.gather(*self.by_shifts(sight), tangent_shifts(sight.laws, directions))
