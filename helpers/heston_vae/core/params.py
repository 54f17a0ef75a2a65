"""Heston parameters, and boxes of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array, Index

LIMITS = {
    "v0": (0.0, 100.0),
    "kappa": (0.0, 1000.0),
    "theta": (0.0, 100.0),
    "sigma": (0.0, 100.0),
    "rho": (-1.0, 1.0),
}
NAMES = tuple(LIMITS)
MAX_SETS = 2**20


@dataclass(frozen=True, eq=False)
class Heston:
    """dS/S = √v dW, dv = kappa (theta - v) dt + sigma √v dB, d<W, B> = rho dt, v(0) = v0.

    Each field is a scalar or a 1-D array; arrays make a batch, and scalars are repeated along it.

    >>> Heston(v0=0.05, kappa=0.5, theta=0.03, sigma=[0.2, 0.3], rho=-0.5)[1]
    Heston(v0=0.05, kappa=0.5, theta=0.03, sigma=0.3, rho=-0.5)
    """

    v0: Any
    kappa: Any
    theta: Any
    sigma: Any
    rho: Any

    def __post_init__(self) -> None:
        fields = {name: checks.within(name, getattr(self, name), *LIMITS[name]) for name in NAMES}
        shape = checks.common_shape(**fields)
        if len(shape) > 1 or (shape and not 1 <= shape[0] <= MAX_SETS):
            raise ValueError(
                f"parameters must be scalars or 1-D arrays of 1 to {MAX_SETS:,} values, "
                f"got shape {shape}"
            )
        for name, value in fields.items():
            field = checks.frozen(np.broadcast_to(value, shape)) if shape else float(value)
            object.__setattr__(self, name, field)

    @property
    def shape(self) -> tuple[int, ...]:
        """() for one set, (n,) for a batch."""
        return np.shape(self.v0)

    def rows(self) -> Array:
        """(sets, 5), in the order v0, kappa, theta, sigma, rho."""
        return np.column_stack([getattr(self, name) for name in NAMES])

    def __len__(self) -> int:
        return np.size(self.v0)

    def __getitem__(self, index: Index) -> "Heston":
        return Heston(*(np.atleast_1d(getattr(self, name))[index] for name in NAMES))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Heston) and np.array_equal(self.rows(), other.rows())


def parameter_range(name: str, value: ArrayLike) -> tuple[float, float]:
    """(low, high) for a Heston parameter, from such a pair or from one fixed value."""
    ends = checks.within(checks.one_of("parameter", name, NAMES), value, *LIMITS[name]).ravel()
    if ends.size not in (1, 2) or ends[0] > ends[-1]:
        raise ValueError(f"{name} must be a number or a (low, high) pair, got {value!r}")
    return float(ends[0]), float(ends[-1])


@dataclass(frozen=True)
class Box:
    """Ranges of Heston parameters: each field is (low, high), or one number to fix it.

    >>> len(Box.article().lattice(5))
    625
    """

    v0: Any
    kappa: Any
    theta: Any
    sigma: Any
    rho: Any

    def __post_init__(self) -> None:
        for name in NAMES:
            object.__setattr__(self, name, parameter_range(name, getattr(self, name)))

    @classmethod
    def article(cls) -> "Box":
        return cls(0.05, (0.1, 0.9), (0.0025, 0.0625), (0.1, 0.5), (-0.9, -0.1))

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {name: getattr(self, name) for name in NAMES}

    @property
    def free(self) -> list[str]:
        """The parameters that vary."""
        return [name for name, (low, high) in self.ranges.items() if low < high]

    def lattice(self, n: int) -> Heston:
        """Every combination of n evenly spaced values of each free parameter."""
        n = checks.whole("n", n, 2, int(MAX_SETS ** (1 / max(len(self.free), 1))))
        axes = [np.unique(np.linspace(low, high, n)) for low, high in self.ranges.values()]
        return Heston(*(axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")))

    def sample(self, n: int, seed: int = 0) -> Heston:
        """n uniform draws, spread evenly by a scrambled Sobol sequence."""
        low, high = np.array(list(self.ranges.values())).T
        return Heston(*(low + (high - low) * sobol(n, len(NAMES), seed)).T)


def sobol(n: int, dimensions: int, seed: int) -> Array:
    """The first n points of a scrambled Sobol sequence in the unit cube."""
    from scipy.stats import qmc

    n = checks.whole("n", n, 1, MAX_SETS)
    sequence = qmc.Sobol(dimensions, rng=checks.random_seed(seed))
    return sequence.random_base2((n - 1).bit_length())[:n]
