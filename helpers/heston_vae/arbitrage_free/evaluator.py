"""Vols, and their derivatives by the coefficients, at fixed points."""

from copy import copy
from typing import NamedTuple

import numpy as np

from heston_vae.arbitrage_free import prices
from heston_vae.arbitrage_free.marginals import (
    Marginals,
    clipped,
    coefficient_gradient,
    marginals_from,
    tangent_shifts,
)
from heston_vae.arbitrage_free.spline import GAPS, Basis, basis
from heston_vae.core.checks import Array, Indices
from heston_vae.core.grid import DAYS_PER_YEAR


class Evaluation(NamedTuple):
    marginals: Marginals
    pieces: Array
    solution: prices.Solution
    vols: Array
    total_vols: Array


class Evaluator:
    """`maturities` are the days that have a row of coefficients; no point may be later than the last."""

    def __init__(
        self, maturities: Array, days: Array, log_moneyness: Array, spline: Basis | None = None
    ) -> None:
        self.spline = spline or basis()
        self.root_years = np.sqrt(np.append(0, maturities) / DAYS_PER_YEAR)
        self.points = prices.locate(self.root_years, days, log_moneyness)
        self.size = len(days)

    @property
    def first_row(self) -> int:
        """Of the coefficients that move any of the points."""
        return max(int(self.points.row.min(initial=len(self.root_years) - 1)) - 1, 0)

    def with_strikes_of(self, row: int) -> "Evaluator":
        """Where the log-moneyness has a row for each of several surfaces."""
        one, (k, strike, *maturities) = copy(self), self.points
        one.points = prices.Points(k[row], strike[row], *maturities)
        return one

    def evaluate(self, coefficients: Array) -> Evaluation:
        return self.of_marginals(marginals_from(coefficients.reshape(-1, GAPS), self.spline))

    def of_marginals(self, marginals: Marginals, pieces: Array | None = None) -> Evaluation:
        pieces = prices.polynomials(marginals) if pieces is None else pieces
        solution = prices.solve(
            marginals.spline.knots.side, pieces, self.points, self.root_years[-1]
        )
        vols = prices.vols_of(self.points, solution)
        return Evaluation(marginals, pieces, solution, vols, vols * self.points.root_years)

    def by_shifts(self, evaluation: Evaluation) -> tuple[Indices, Array]:
        """The vols' sparse Jacobian by the shifts."""
        return prices.sensitivities(
            self.spline.influence, self.points, evaluation.solution, evaluation.vols
        )

    def jacobian(self, evaluation: Evaluation, directions: Array) -> Array:
        """The vols' derivatives along each column of `directions`: (points, columns).

        Those may leave out the coefficients before `first_row`.
        """
        return prices.gather(
            *self.by_shifts(evaluation), tangent_shifts(evaluation.marginals, directions)
        )

    def gradient(self, coefficients: Array, evaluation: Evaluation, by_vols: Array) -> Array:
        """by_vols @ the Jacobian, without forming it. A clipped coefficient moves nothing."""
        coefficients = coefficients.reshape(-1, GAPS)
        by_shifts = prices.scatter(*self.by_shifts(evaluation), by_vols, coefficients.size)
        by_shifts[-GAPS:] += prices.tail_gradient(
            self.spline.influence,
            evaluation.pieces,
            self.points,
            evaluation.solution,
            evaluation.vols,
            by_vols,
            self.root_years[-1],
        )
        free = clipped(coefficients) == coefficients
        return coefficient_gradient(evaluation.marginals, by_shifts) * free.ravel()
