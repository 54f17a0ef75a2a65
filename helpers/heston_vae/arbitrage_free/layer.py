"""The arbitrage-free surface as a torch layer, for any generator."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.marginals import plain_coefficients
from heston_vae.arbitrage_free.refine import MAX_MATURITIES, through_quotes
from heston_vae.arbitrage_free.spline import GAPS
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface, checked_points
from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.jit import each
from heston_vae.core.surface import Surface
from heston_vae.core.target import Target, as_targets

if TYPE_CHECKING:
    from heston_vae.core.quotes import Quotes

PLAIN_VOL = 0.2


class _Vols(torch.autograd.Function):
    """The compiled kernels price in float64 on the CPU, and their Jacobians give the gradient."""

    @staticmethod
    def forward(context: Any, coefficients: Tensor, evaluator: Evaluator) -> Tensor:
        rows = checks.within("coefficients", coefficients.double().numpy(force=True))
        context.rows = rows
        context.evaluator, context.found = evaluator, [evaluator.evaluate(row) for row in rows]
        vols = np.reshape([found.vols for found in context.found], (len(rows), evaluator.size))
        return coefficients.new_tensor(vols)

    @staticmethod
    def backward(context: Any, by_vols: Tensor) -> tuple[Tensor, None]:
        if torch.is_grad_enabled():  # the result would pass for a constant
            raise RuntimeError(
                "the layer has first derivatives only, by backward without create_graph"
            )
        each_surface = zip(
            context.rows, context.found, by_vols.double().numpy(force=True), strict=True
        )
        gradients = [context.evaluator.gradient(*one) for one in each_surface]
        return by_vols.new_tensor(np.reshape(gradients, context.rows.shape)), None


def _in_numpy(name: str, values: ArrayLike) -> ArrayLike:
    if isinstance(values, Tensor) and values.requires_grad:
        raise ValueError(f"{name} must not require a gradient: only the coefficients get one")
    return values.numpy(force=True) if isinstance(values, Tensor) else values


def differentiable_vols(
    maturities: Array, coefficients: Tensor, days: ArrayLike, log_moneyness: ArrayLike
) -> Tensor:
    """(..., maturities × GAPS) -> (..., *points)."""
    days, k = _in_numpy("days", days), _in_numpy("log_moneyness", log_moneyness)
    days, k, shape = checked_points(days, k, tuple(coefficients.shape[:-1]), maturities[-1])
    evaluator = Evaluator(maturities, days, k)
    vols = _Vols.apply(coefficients.reshape(-1, coefficients.shape[-1]), evaluator)
    return vols.reshape(coefficients.shape[:-1] + shape)


class ArbitrageFree(nn.Module):
    """Turns any `size` real numbers into a surface that is free of static arbitrage. It has no weights.

    `maturities` are days. Each has 55 coefficients, and the surface covers all days up to the last.
    Zeros give about 20% within a few standard deviations of the forward. A change of 1 is a large one.

    >>> layer = ArbitrageFree([30, 91, 365])
    >>> coefficients = torch.zeros(8, layer.size, requires_grad=True)
    >>> vols = layer(coefficients, days=[30, 200], log_moneyness=[0.0, -0.1])
    >>> tuple(vols.shape), round(vols[0, 0].item(), 2)
    ((8, 2), 0.2)
    """

    def __init__(self, maturities: ArrayLike) -> None:
        super().__init__()
        self.maturities = Grid(_in_numpy("maturities", maturities), [0.0]).days
        checks.whole("the number of maturities", len(self.maturities), 1, MAX_MATURITIES)
        self.size, self.plain = len(self.maturities) * GAPS, self._flat(PLAIN_VOL)

    def _flat(self, vol: float) -> Array:
        return plain_coefficients(vol * np.sqrt(self.maturities / DAYS_PER_YEAR))

    def _absolute(self, coefficients: ArrayLike) -> Tensor:
        coefficients = torch.as_tensor(coefficients)
        if coefficients.shape[-1:] != (self.size,):
            raise ValueError(
                f"coefficients must have shape (..., {self.size}), got {tuple(coefficients.shape)}"
            )
        return coefficients.cpu().double() + torch.tensor(self.plain.ravel())

    def forward(self, coefficients: Tensor, days: ArrayLike, log_moneyness: ArrayLike) -> Tensor:
        """(batch, size) -> (batch, points). Days and log-moneyness broadcast, and serve the whole batch."""
        given = torch.as_tensor(coefficients)
        vols = differentiable_vols(self.maturities, self._absolute(given), days, log_moneyness)
        return vols.to(given.device, torch.result_type(given, 1.0))

    def surface(self, coefficients: ArrayLike, grid: Grid | None = None) -> ArbitrageFreeSurface:
        """The surfaces, with `at`, `density` and the rest; on `grid`, or at the layer's maturities."""
        flat = checks.within("coefficients", self._absolute(coefficients).numpy(force=True))
        grid = grid or Grid(self.maturities, np.linspace(-0.5, 0.5, 101))
        checks.within("grid.days", grid.days, 0, self.maturities[-1])
        return ArbitrageFreeSurface(grid, self.maturities, flat.reshape(*flat.shape[:-1], -1, GAPS))

    def project(self, target: "Surface | Quotes") -> Tensor:
        """The coefficients, in float64, that come closest to a surface, each of a batch, or quotes."""
        targets, batch_shape, _ = as_targets(target)

        def closest(one: Target) -> Array:
            one = one.select(one.known & (one.weight > 0))
            checks.within("the target's days", one.days, 0, self.maturities[-1])
            return through_quotes(self.maturities, self._flat(one.level), one) - self.plain

        return torch.tensor(np.reshape(list(each(closest, targets)), (*batch_shape, self.size)))
