"""What earnings say about the rest of a surface: it is a single stock's.

An index's high vol soon falls back to its usual level. A stock's is its usual level, so without this the
vol after the last quoted expiry would sag.
"""

from typing import Any

import numpy as np

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.core.checks import Array
from heston_vae.latent.unknowns import Prior

LEAST_SIZE = 6.0  # business days; an index's announcements add fewer
_DAYS = np.array([4.0, 12.0, 40.0, 150.0, 500.0])
# Of the log vol from each of those to the next, earnings aside; as in US stocks' chains.
_RISE, _RISE_STD = 0.025, 0.025


def stock_prior(model: Any, z: Array) -> Prior:
    """N(0, I), given those rises. The decoder is linearised at z."""
    here, jacobian = model.linearised()(z, Evaluator(model.maturities, _DAYS, 0 * _DAYS))
    slopes = np.diff(jacobian / here.vols[:, None], axis=0) / _RISE_STD
    wanted = (_RISE - np.diff(np.log(here.vols))) / _RISE_STD + slopes @ z
    covariance = np.linalg.inv(np.eye(len(z)) + slopes.T @ slopes)
    return Prior(covariance @ slopes.T @ wanted, np.linalg.cholesky(covariance), may_widen=False)
