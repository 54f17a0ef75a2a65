"""How a market's log vols depart from a model's: a sum of Matérn kernels in maturity and distance.

The parts are independent, so a miss near the money is not blown up into one in the wings. The numbers
were set on three SPX chains, by their likelihood and by the error on hidden quotes. The usual scale is
a model's held-out error.
"""

from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.jit import kernel

# For each part: broad, narrow, and wings. Its lengths in log days and in standard deviations; its size;
# and the logs of how many times larger that is in the wings, the last days and the furthest years.
_LENGTHS = np.array([[3.1, 0.84], [0.6, 0.5], [2.0, 0.8]])
_SIZES = np.array([2.2, 0.9, 10.0])
_GROWTH = np.array([[0.0, 1.0, 1.6], [2.0, 1.0, 1.6], [0.0, 0.5, 0.5]])
SHORT_DAYS, _LONG_DAYS, _WING_DISTANCE, _FIRST_DAYS = 37.0, 950.0, 2.9, 0.4


class Places(NamedTuple):
    log_days: Array
    distance: Array  # from the forward, in standard deviations
    sizes: Array  # of each part there: (parts, points)

    @property
    def std(self) -> Array:
        return np.sqrt(np.sum(self.sizes**2, axis=0))


def places(business_days: Array, distance: Array, scale: Array | float = 1.0) -> Places:
    wing = np.tanh(distance / _WING_DISTANCE) ** 2
    short, long = 1 / (1 + business_days / SHORT_DAYS), 1 / (1 + _LONG_DAYS / business_days)
    sizes = _SIZES[:, None] * np.exp(_GROWTH @ [wing, short, long]) * scale
    sizes[-1] *= wing**2
    return Places(np.log(business_days + _FIRST_DAYS), distance, sizes)


def _scaled(at: Places) -> Array:
    """(parts, 6, points): both coordinates over their lengths, then size × exp(± one ± the other)."""
    along, across = at.log_days / _LENGTHS[:, :1], at.distance / _LENGTHS[:, 1:]
    exponentials = np.exp([along + across, along - across, -along - across, across - along])
    return np.stack([along, across, *(at.sizes * exponentials)], axis=1)


@kernel
def _covariance(rows: Array, columns: Array) -> Array:
    out = np.zeros((rows.shape[2], columns.shape[2]))
    for i in range(len(out)):
        line = out[i]
        for part in range(len(rows)):
            own_along, own_across, r0, r1, r2, r3 = rows[part, :, i]
            along, across = columns[part, 0], columns[part, 1]
            c0, c1, c2, c3 = columns[part, 2], columns[part, 3], columns[part, 4], columns[part, 5]
            for j in range(len(line)):
                a, b = abs(along[j] - own_along), abs(across[j] - own_across)
                # exp(-a - b) is the least of the four ways to sign them, so no pair needs an exp.
                decay = min(min(r0 * c2[j], r2 * c0[j]), min(r1 * c3[j], r3 * c1[j]))
                line[j] += (1 + a) * (1 + b + b * b * (1 / 3)) * decay
    return out


def covariance(rows: Places, columns: Places) -> Array:
    return _covariance(_scaled(rows), _scaled(columns))
