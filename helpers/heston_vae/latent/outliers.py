"""Finding the odd mistyped vol in training data. One is enough to ruin a least-squares fit."""

import warnings

import numpy as np

from heston_vae.core.checks import Array, Mask
from heston_vae.core.target import Target

# A vol is bad if it stands further from its neighbours than this many times the largest such step that
# three surfaces in four have, and also by more than this factor.
_TIMES_USUAL, _LEAST_FACTOR = 4.0, 1.25
# A few surfaces are bad if their levels are this factor from all the others'. Markets leave no such gap.
_LEVEL_GAP, _FEW = 3.0, 0.25
_NAMED = 5


def _spikes(target: Target) -> Array:
    """How far each log vol lies outside the range of two other strikes of its maturity: (2, points).

    Those are first its neighbours, and then the next ones out, which show up a pair of bad cells.
    """
    known = np.flatnonzero(target.known)
    order = known[np.lexsort((target.log_moneyness[known], target.days[known]))]
    days, logs, place = target.days[order], np.log(target.vol[order]), np.arange(len(order))
    first, last = np.searchsorted(days, days), np.searchsorted(days, days, "right") - 1
    spikes = np.zeros((2, len(target.vol)))
    for row, step in zip(spikes, (1, 2), strict=True):
        below = np.where(place - step < first, place + 2 * step, place - step).clip(first, last)
        above = np.where(place + step > last, place - 2 * step, place + step).clip(first, last)
        others = logs[[below, above]]
        excess = np.abs(logs - logs.clip(others.min(axis=0), others.max(axis=0)))
        row[order] = excess * (
            last - first >= 2 * step
        )  # of too few vols, any may be the wrong one
    return spikes


def _odd_levels(targets: list[Target]) -> Mask:
    """Surfaces in another unit, such as a day in percent."""
    logs = np.log([target.level for target in targets])
    ranked = np.sort(logs)
    group = np.searchsorted(ranked[1:][np.diff(ranked) > np.log(_LEVEL_GAP)], logs, "right")
    odd = group != np.bincount(group).argmax()
    return odd & (odd.mean() < _FEW)


def bad_cells(targets: list[Target], names: list[str]) -> list[Mask]:
    """For each target, the points to leave out. A warning names them."""
    spikes, odd = [_spikes(target) for target in targets], _odd_levels(targets)
    usual = np.quantile([one.max(axis=1) for one in spikes], 0.75, axis=0, method="lower")
    limits = np.maximum(_TIMES_USUAL * usual, np.log(_LEAST_FACTOR))[:, None]
    bad = [(one > limits).any(axis=0) for one in spikes]
    found = [
        f"all of {names[n]}, at vols around {targets[n].level:.3g}" for n in np.flatnonzero(odd)
    ]
    for target, name, points in zip(targets, names, bad, strict=True):
        for days, k, vol in zip(*target.select(points)[:3], strict=True) if points.any() else ():
            found.append(f"{vol} at {days:g} days and log-moneyness {k:g} in {name}")
    if found:
        more = f"; and {len(found) - _NAMED} more" * (len(found) > _NAMED)
        listed = "; ".join(found[:_NAMED]) + more
        warnings.warn(
            f"training leaves out vols that are far from the rest: {listed}", stacklevel=5
        )
    return [points | whole for points, whole in zip(bad, odd, strict=True)]
