"""Damped Gauss-Newton (Levenberg-Marquardt), for calibration, latent fits and refinement."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from heston_vae.core.checks import Array


class Linearised(NamedTuple):
    """A least-squares problem seen from one point."""

    x: Array
    cost: float  # the sum of squares; NaN where the point is unusable
    propose: Callable[[float], tuple[Array, float]]  # damping -> next point, expected fall in cost
    state: Any = None  # whatever the caller wants back from the best point


def minimise(
    linearise: Callable[[Array], Linearised],
    here: Linearised,
    *,
    damping: float = 1e-4,
    relative: float = 1e-6,
    absolute: float = 0.0,
    evaluations: int = 100,
) -> Linearised:
    """Descend from `here` until a step would gain less than relative × cost + absolute."""
    growth = 4.0
    for _ in range(evaluations):
        x, expected = here.propose(damping)
        if not expected > relative * here.cost + absolute:
            break
        trial = linearise(x)
        gain = (here.cost - trial.cost) / expected
        if gain > 0:
            here, growth = trial, 4.0
            damping *= max(0.1, 1 - (2 * min(gain, 1.0) - 1) ** 3)
        else:
            damping, growth = max(damping, 1e-12) * growth, 2 * growth
    return here


def damped_step(hessian: Array, gradient: Array, damping: Array | float) -> tuple[Array, float]:
    """The step for a cost with J'J = hessian and J'r = gradient, and its expected fall."""
    step = -np.linalg.solve(hessian + damping * np.eye(len(gradient)), gradient)
    return step, float(-step @ (2 * gradient + hessian @ step))
