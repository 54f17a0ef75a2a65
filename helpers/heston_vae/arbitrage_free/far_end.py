"""Past a surface's last maturity, its at-the-money vol stays flat.

The spot is multiplied by a lognormal of growing size that moves with it, so the smile slowly fades.
Each marginal then crosses the one before it once and has the same mean. That makes every option worth
more: there is no calendar arbitrage.
"""

import numpy as np

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.marginals import Marginals
from heston_vae.core.checks import Array

_GROWTH = 1.06 ** np.arange(150) - 1  # of the total vol
_FURTHEST, _LARGEST_LOG, _NEVER = 20.0, 300.0, 1e30
_MOST_TOTAL_VOL = 12.0  # a call is then worth the forward to nine digits, and stays there
_STD = (
    0.1  # of a log vol, for each factor e: Heston's and real term structures miss flat by that much
)


def uncertainty(days: Array, last_days: Array | float) -> Array:
    """The standard deviation of the log vol, from following this rule."""
    return _STD * np.log(days / last_days).clip(0)


def continued(last_days: float, earlier: Marginals) -> tuple[Array, Marginals]:
    """Maturities from that of the last `earlier` marginal on, and their marginals."""
    last, places = np.log(earlier.controls[-1]), earlier.spline.knots.places
    total_vol = np.diff(np.interp([-1, 1], places, last)) / 2
    added = np.minimum(_GROWTH * total_vol, _LARGEST_LOG / _FURTHEST)
    logs = last + np.outer(added, places.clip(-_FURTHEST, _FURTHEST))
    logs -= np.logaddexp.reduce(logs + earlier.spline.log_weights, axis=1, keepdims=True)
    controls = np.exp(logs)
    marginals = Marginals(controls, np.diff(controls), np.diff(logs), earlier.spline)

    # Each belongs to the maturity at which it has the last one's at-the-money vol.
    rows = 1.0 + np.arange(len(_GROWTH))
    total_vols = Evaluator(rows, rows, 0 * rows).of_marginals(marginals).total_vols
    is_usable = (np.diff(total_vols, prepend=0) > 0) & (total_vols < _MOST_TOTAL_VOL)
    count = max(int(np.logical_and.accumulate(is_usable).sum()), 1)
    maturities = last_days * (total_vols[:count] / total_vols[0]) ** 2
    kept = [*range(count), count - 1]
    return np.append(maturities, _NEVER), Marginals._make(
        [*(x[kept] for x in marginals[:3]), earlier.spline]
    )
