"""What a fit aims at: a surface or quotes, seen alike as weighted points."""

from typing import Any, NamedTuple

import numpy as np

from heston_vae.core.checks import Array, Index, Mask
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.surface import Surface


class Target(NamedTuple):
    """Flat arrays, one entry per point. A hole has a NaN vol."""

    days: Array
    log_moneyness: Array
    vol: Array
    weight: Array  # on the squared error, with mean 1
    uncertainty: Array  # of the vol: a standard error, or half the spread; 0 if unknown

    def select(self, rows: Index) -> "Target":
        return Target(*(column[rows] for column in self))

    @property
    def known(self) -> Mask:
        return self.vol > 0

    @property
    def level(self) -> float:
        """A typical vol, by which errors are made relative."""
        return float(np.median(self.vol[self.known]))

    @property
    def distance(self) -> Array:
        """From the forward, in standard deviations at each point's own vol; NaN for a hole."""
        total_vol = np.where(self.known, self.vol, np.nan) * np.sqrt(self.days / DAYS_PER_YEAR)
        return self.log_moneyness / total_vol

    def thinned(self, most: int) -> "Target":
        """About `most` of the points, spread over each smile, and weighted to stand for them all."""
        if len(self.vol) <= most:
            return self
        order = np.lexsort((self.log_moneyness, self.days))
        counts = np.unique(self.days, return_counts=True)[1]
        chance = np.repeat(np.minimum(most / np.sqrt(counts).sum() / np.sqrt(counts), 1), counts)
        is_kept = np.diff(np.round(np.cumsum(chance)), prepend=0) > 0
        few = self.select(order[is_kept])
        weight = few.weight / chance[is_kept]
        return few._replace(weight=weight * (self.weight.mean() / weight.mean()))

    def rmse(self, vols: Array) -> float:
        """Unweighted, over the points that both know."""
        return float(np.sqrt(np.nanmean((vols - self.vol)[self.known] ** 2)))


def as_targets(data: object) -> tuple[list[Target], tuple[int, ...], tuple[int, ...]]:
    """One target per surface, or one for quotes; the batch's shape; and one target's shape."""
    if isinstance(data, Surface):
        size = data.grid.size
        days, k = data.grid.points()
        ones, vols = np.ones(size), data.vols.reshape(-1, size)
        if not (vols.size and (vols > 0).any(axis=1).all()):
            raise ValueError("every surface must have a positive vol, got one with none")
        errors: Any = np.zeros(size) if data.stderr is None else np.nan_to_num(data.stderr)
        errors = np.broadcast_to(errors.reshape(-1, size), vols.shape)
        targets = [Target(days, k, vol, ones, e) for vol, e in zip(vols, errors, strict=True)]
        return targets, data.batch_shape, data.grid.shape

    from heston_vae.core.quotes import Quotes

    if not isinstance(data, Quotes):
        raise ValueError(f"the target must be a Surface or Quotes, got {type(data).__name__}")
    weight = data.column("weight", 1.0)
    spread = np.nan_to_num(data.column("ask_vol") - data.column("bid_vol"))
    points = (data.column(name) for name in ("days", "log_moneyness", "vol"))
    return [Target._make((*points, weight / weight.mean(), spread / 2))], (), (len(data),)
