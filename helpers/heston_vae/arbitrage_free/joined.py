"""A batch of arbitrage-free surfaces that each keep their own maturities, clock and knots."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.arbitrage_free.measures import MeasuredSurface
from heston_vae.core import checks
from heston_vae.core.checks import Array, Index, Mask
from heston_vae.core.surface import Surface

if TYPE_CHECKING:
    from pandas import DataFrame


class JoinedSurfaces(MeasuredSurface):
    """What `Surface.concatenate` makes of them. Its `parts` may be batches themselves."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts, grid = list(parts), parts[0].grid
        vols = [part.vols.reshape(-1, *grid.shape) for part in parts]
        self._starts = np.cumsum([0, *map(len, vols)])
        super().__init__(grid, np.concatenate(vols))

    @classmethod
    def of(cls, batches: Sequence[Surface]) -> "JoinedSurfaces":
        return cls([part for batch in batches for part in getattr(batch, "parts", [batch])])

    def _joined(self, batches: Sequence[Surface]) -> Surface:
        return self.of(batches)

    @property
    def strike_range(self) -> tuple[float, float]:
        return self.parts[0].strike_range

    def __getitem__(self, index: Index) -> Surface:
        rows = np.arange(len(self))[index]
        if rows.ndim:
            return (
                JoinedSurfaces([self[row] for row in rows])
                if rows.size
                else super().__getitem__(index)
            )
        which = np.searchsorted(self._starts, rows, "right") - 1
        part = self.parts[which]
        for place in np.unravel_index(rows - self._starts[which], part.batch_shape):
            part = part[place]
        return part

    def _each(self, method: str, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        shape = checks.common_shape(days=np.asarray(days), log_moneyness=np.asarray(log_moneyness))
        checks.affordable("the result", self.batch_shape + shape)
        found = []
        for part, count in zip(self.parts, np.diff(self._starts), strict=True):
            values = getattr(part, method)(days, log_moneyness)
            found.append(np.broadcast_to(values, part.batch_shape + shape).reshape(count, *shape))
        return np.concatenate(found)

    def at(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        return self._each("at", days, log_moneyness)

    def density(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        return self._each("density", days, log_moneyness)

    def probability_above(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        return self._each("probability_above", days, log_moneyness)

    def local_vol(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        return self._each("local_vol", days, log_moneyness)

    def extrapolated(self, days: ArrayLike, log_moneyness: ArrayLike) -> Mask:
        """For each surface, since each has quotes of its own."""
        return self._each("extrapolated", days, log_moneyness)

    def to_frame(self) -> "DataFrame":
        table = super().to_frame()
        if any(part.coverage for part in self.parts):
            table["extrapolated"] = self.extrapolated(*self.grid.points()).ravel()
        return table

    def _stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        headers = []
        arrays: dict[str, Array] = {}
        for n, part in enumerate(self.parts):
            header, own = part._stored()
            headers.append(header)
            arrays |= {f"{n}.{name}": values for name, values in own.items()}
        return {"parts": headers}, arrays
