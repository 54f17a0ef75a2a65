"""Implied vols on a grid: one surface, or a batch."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import black, checks, storage
from heston_vae.core.checks import Array, Index, Indices, Mask
from heston_vae.core.coverage import Coverage
from heston_vae.core.grid import DAYS_PER_YEAR, Grid, checked_days, checked_log_moneyness
from heston_vae.core.storage import PathLike

if TYPE_CHECKING:
    from pandas import DataFrame


class Surface:
    """Decimal vols of shape (..., days, log_moneyness), NaN where unknown.

    `stderr` holds their standard errors, from Monte Carlo, and `settings` what made them. A fitted
    surface knows the `coverage` of its quotes, and marks what lies beyond as `extrapolated`.

    >>> surface = Surface(Grid([30, 60], [-0.1, 0.1]), [[0.24, 0.2], [0.23, 0.2]])
    >>> float(surface.at(30, 0.1))
    0.2
    """

    coverage: Coverage | None = None

    def __init__(
        self,
        grid: Grid,
        vols: ArrayLike,
        stderr: ArrayLike | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        checks.instance("grid", grid, Grid)
        self.grid = grid
        self.vols = checks.numbers("vols", vols)
        self.stderr = None if stderr is None else checks.numbers("stderr", stderr)
        self.settings = dict(settings or {})
        if self.vols.shape[-2:] != grid.shape:
            raise ValueError(f"vols must end in the shape {grid.shape}, got {self.vols.shape}")
        if self.stderr is not None and self.stderr.shape != self.vols.shape:
            raise ValueError(f"stderr must have shape {self.vols.shape}, got {self.stderr.shape}")
        valid = ~((self.vols < 0) | np.isinf(self.vols))
        checks.require("vols", self.vols, valid, "finite and not negative, or NaN")

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.vols.shape[:-2]

    @property
    def total_variance(self) -> Array:
        """vol² × years."""
        return self.vols**2 * self.grid.years[:, None]

    @property
    def mask(self) -> Mask:
        """The grid points known in every surface of the batch."""
        return np.logical_and.reduce(np.isfinite(self.vols).reshape(-1, *self.grid.shape))

    @property
    def strike_range(self) -> tuple[float, float]:
        """The log-moneyness that `at` takes."""
        return self.grid.log_moneyness[0], self.grid.log_moneyness[-1]

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError("a single surface has no length: only a batch does")
        return self.batch_shape[0]

    def __iter__(self) -> Iterator["Surface"]:
        return map(self.__getitem__, range(len(self)))

    def singles(self) -> list["Surface"]:
        """Each surface of a batch, whatever its shape; or itself."""
        return [one for part in self for one in part.singles()] if self.batch_shape else [self]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Index) -> "Surface":
        """Part of a batch."""
        rows = np.arange(len(self))[index]
        return Surface(
            self.grid, self.vols[rows], None if self.stderr is None else self.stderr[rows]
        )

    def __repr__(self) -> str:
        batch = f"batch of {' × '.join(map(str, self.batch_shape))}, " if self.batch_shape else ""
        return f"{type(self).__name__}({batch}{self.grid})"

    @staticmethod
    def concatenate(batches: Sequence["Surface"]) -> "Surface":
        """Join surfaces, or batches, that share a grid. Arbitrage-free ones stay so, unless others join."""
        grid = batches[0].grid
        if any(batch.grid != grid for batch in batches):
            raise ValueError(f"surfaces must share one grid, got {[b.grid for b in batches]}")
        plainest = next((batch for batch in batches if type(batch) is Surface), batches[0])
        return plainest._joined(batches)

    def _joined(self, batches: Sequence["Surface"]) -> "Surface":
        grid = self.grid
        vols = np.concatenate([batch.vols.reshape(-1, *grid.shape) for batch in batches])
        errors = [b.stderr.reshape(-1, *grid.shape) for b in batches if b.stderr is not None]
        return Surface(grid, vols, np.concatenate(errors) if len(errors) == len(batches) else None)

    def at(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        """Vols inside the grid, by linear interpolation of total variance, which may hold arbitrage.

        Arguments broadcast, and batch axes come first.
        """
        grid = self.grid
        days = checks.within("days", checks.duration("days", days), grid.days[0], grid.days[-1])
        k = checks.within("log_moneyness", log_moneyness, *self.strike_range)
        checks.affordable(
            "vols", self.batch_shape + checks.common_shape(days=days, log_moneyness=k)
        )
        variance = self.vols**2 * grid.days[:, None]
        return np.sqrt(interpolate(grid, variance, days, k) / days)

    def price(self, days: ArrayLike, log_moneyness: ArrayLike, call: ArrayLike = True) -> Array:
        """Undiscounted option prices, over the forward."""
        days = checks.duration("days", days)
        total_vols = self.at(days, log_moneyness) * np.sqrt(days / DAYS_PER_YEAR)
        k = np.asarray(log_moneyness, float)
        log_otm = black.log_otm_price(k, total_vols)
        return black.option_price(log_otm, np.ones(()), np.exp(k), checks.flags("call", call))

    def extrapolated(self, days: ArrayLike, log_moneyness: ArrayLike) -> Mask:
        """Whether each point is beyond the maturities or strikes of the quotes that this was fitted to."""
        days, k = checked_days(days), checked_log_moneyness(log_moneyness)
        shape = checks.common_shape(days=days, log_moneyness=k)
        return self.coverage.excludes(days, k) if self.coverage else np.zeros(shape, bool)[()]

    def to_frame(self) -> "DataFrame":
        """A row per point: days, log_moneyness, vol; `surface` for a batch, `extrapolated` for a fit."""
        import pandas as pd

        count = self.vols.size // self.grid.size
        days, k = (np.tile(axis, count) for axis in self.grid.points())
        table = pd.DataFrame({"days": days, "log_moneyness": k, "vol": self.vols.ravel()})
        if self.batch_shape:
            table.insert(0, "surface", np.repeat(np.arange(count), self.grid.size))
        if self.coverage:
            table["extrapolated"] = self.extrapolated(days, k)
        return table

    def to_csv(self, path: PathLike) -> None:
        storage.write_csv(path, self.to_frame())

    def _stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """What a file holds beside the grid and settings: more of its header, and arrays."""
        return {}, {"vols": self.vols} | ({} if self.stderr is None else {"stderr": self.stderr})

    def save(self, path: PathLike) -> None:
        """Store the whole surface, with its settings; `load_surface` reads it."""
        header, arrays = self._stored()
        storage.write(
            path, "data set", {"settings": self.settings} | header, vars(self.grid) | arrays
        )


def interpolate(grid: Grid, values: Array, days: Array, log_moneyness: Array) -> Array:
    """Bilinear interpolation of (..., days, log_moneyness) values, flat outside the grid."""

    def neighbours(axis: Array, points: Array) -> list[tuple[Indices, Array]]:
        # On a node both neighbours are that node, so a hole next to it does not spread.
        place = np.interp(points, axis, np.arange(len(axis)))
        return [
            (np.floor(place).astype(int), 1 - place % 1),
            (np.ceil(place).astype(int), place % 1),
        ]

    corners = [
        values[..., row, column] * (row_weight * column_weight)
        for row, row_weight in neighbours(grid.days, days)
        for column, column_weight in neighbours(grid.log_moneyness, log_moneyness)
    ]
    return np.sum(corners, axis=0)
