"""Opening stored surfaces. One that is free of arbitrage comes back as itself, and not as a grid."""

from typing import Any

import numpy as np

from heston_vae.arbitrage_free.joined import JoinedSurfaces
from heston_vae.arbitrage_free.spline import GAPS, basis
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks, storage
from heston_vae.core.calendar import BusinessTime
from heston_vae.core.checks import Array
from heston_vae.core.coverage import Coverage
from heston_vae.core.grid import Grid
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface


def _increasing(name: str, values: Array, before: float) -> Array:
    values = checks.within(name, values)
    checks.require(name, values, np.diff(values, prepend=before) > 0, "increasing")
    return values


def surface_from(
    grid: Grid, header: dict[str, Any], arrays: dict[str, Array], prefix: str = ""
) -> Surface:
    """Kernels check no bounds, so the arrays must be seen to fit together first."""
    maturities = _increasing("maturities", arrays[f"{prefix}maturities"], 0)
    coefficients = checks.within("coefficients", arrays[f"{prefix}coefficients"])
    if (
        maturities.ndim != 1
        or not maturities.size
        or coefficients.shape[-2:] != (len(maturities), GAPS)
    ):
        raise ValueError(f"its coefficients have the shape {coefficients.shape}")
    checks.affordable("its surfaces", coefficients.shape[:-2] + grid.shape)
    days, business = (_increasing("clock", row, -1e-300) for row in arrays[f"{prefix}clock"])
    clock = BusinessTime(days, business, float(header["settlement"]))
    surface = ArbitrageFreeSurface(grid, maturities, coefficients, clock, basis(header["knots"]))
    if f"{prefix}coverage" in arrays:
        surface.coverage = Coverage(*arrays[f"{prefix}coverage"])
    return surface


def load_surface(path: PathLike) -> Surface:
    """What `surface.save` stored."""
    with storage.read(path, "data set") as (header, arrays):
        grid = Grid(arrays["days"], arrays["log_moneyness"])
        if "parts" in header:
            parts = [
                surface_from(grid, own, arrays, f"{n}.") for n, own in enumerate(header["parts"])
            ]
            surface: Surface = JoinedSurfaces(parts)
        elif "knots" in header:
            surface = surface_from(grid, header, arrays)
        else:
            surface = Surface(grid, arrays["vols"], arrays.get("stderr"))
        surface.settings = dict(header["settings"])
        return surface
