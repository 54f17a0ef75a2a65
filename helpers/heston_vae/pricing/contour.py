"""Where the Fourier integral's contour goes.

It crosses the real axis near the integrand's saddle point, where nothing cancels, so a price keeps
its relative accuracy however small it is. From there it bends, as a hyperbola, to the side on which
the integrand dies quickly (sinh-acceleration: Boyarchenko and Levendorskii, 2019).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from heston_vae.core import simd
from heston_vae.core.checks import Array, Complexes
from heston_vae.core.jit import inline

_CANDIDATES = 16
_LEAN = 4.5  # digits of e given up at the first strike, so that strikes further out can share


class Crossing(NamedTuple):
    power: float  # where the contour crosses the real axis
    height: float  # log of the integrand there, with a penalty for being close to a singularity
    room: float  # how far that point can move before the integrand changes much


# (parameters, years, z, out) writes log E[S^z] to `out`.
Cumulant = Callable[[Array, float, Complexes, Complexes], None]


@inline
def _between(near: float, far: float, place: float) -> float:
    """A point of (near, far). Even steps in `place` crowd towards both ends."""
    return near + (far - near) / (1.0 + simd.exp(-place))


@inline
def find_crossing(
    cumulant: Cumulant, row: Array, years: float, k: float, near: float, far: float, lean: bool
) -> Crossing:
    """Zoom in on the saddle point between a pole, `near`, and the next singularity, `far`."""
    z, values = np.empty(_CANDIDATES, np.complex128), np.empty(_CANDIDATES, np.complex128)
    heights = np.empty(_CANDIDATES)
    low, high = -math.log(max(abs(far - near), 1.0)) - 8.0, 12.0
    for _ in range(16):
        spacing = (high - low) / (_CANDIDATES - 1)
        for n in range(_CANDIDATES):
            z[n] = _between(near, far, low + n * spacing)
        cumulant(row, years, z, values)
        for n in range(_CANDIDATES):
            x = z[n].real
            height = values[n].real + k * (1.0 - x) - simd.log(abs(x * (x - 1.0) * (far - x)))
            heights[n] = height if height == height else math.inf
        best = min(max(int(np.argmin(heights)), 1), _CANDIDATES - 2)
        last = best
        while last < _CANDIDATES - 2 and heights[last + 1] < heights[best] + _LEAN:
            last += 1
        if last > best + 1:
            break
        low, high = low + (best - 1) * spacing, low + (last + 1) * spacing

    n = last if lean else best
    power, before, after = z[n].real, z[n - 1].real, z[n + 1].real
    slopes = (
        (heights[n] - heights[n - 1]) / (power - before),
        (heights[n + 1] - heights[n]) / (after - power),
    )
    curvature = abs(2 * (slopes[1] - slopes[0]) / (after - before))
    room = min(3.0 / math.sqrt(curvature), abs(power - near), abs(far - power))
    return Crossing(power, heights[best] + math.log(abs(far - z[best].real)), room)


@inline
def direction(k: float, centre: float, decay: float, cone: float) -> tuple[float, float]:
    """The contour's tilt from the vertical, and how far it could turn either way and still decay."""
    against = min(math.atan2(decay, abs(k - centre)), cone)
    return math.copysign(cone - against, k - centre) / 2, (cone + against) / 2


@inline
def node(power: float, size: float, tilt: tuple[float, float], y: float) -> tuple[complex, complex]:
    """z(y) on the hyperbola, and z'(y) / i. `tilt` is the angle's sine and cosine."""
    growth = simd.exp(y)
    cosh, sinh = 0.5 * size * (growth + 1.0 / growth), 0.5 * size * (growth - 1.0 / growth)
    point = complex(power + tilt[0] * (cosh - size), tilt[1] * sinh)
    return point, complex(tilt[1] * cosh, -tilt[0] * sinh)
