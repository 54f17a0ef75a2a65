"""A table of options as plain arrays, which are many times as quick as a DataFrame at these sizes."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from heston_vae.core.checks import Array, Indices, Mask
from heston_vae.core.dividends import NO_DIVIDENDS
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading import names


def _spans(numbers: Array) -> list[slice]:
    """The runs of equal numbers."""
    ends = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1))
    return [slice(*pair) for pair in itertools.pairwise(ends)]


class Rows(dict[str, Array]):
    """Columns by name. One that the table lacks reads as NaN.

    Beside the roles in names.py:
    part, row: where in the `Stack` it came from.
    call: 1, 0, or NaN if unknown.
    day, hour: of the quotes, on the market's clock. `days` are those to expiry.
    snapshot: counts the times of quoting, in order. smile: counts the expiries of all snapshots.
    """

    def __init__(self, columns: dict[str, Array]) -> None:
        super().__init__(columns)
        self.dropped: list[tuple[str, Array]] = []  # a reason, and the snapshot of each row
        self.cash = NO_DIVIDENDS  # in years since 1970, or since the quotes if they have no date

    @property
    def size(self) -> int:
        return len(self["part"])

    @property
    def axis(self) -> str:
        """The role that places an option along its smile."""
        return next((role for role in names.STRIKES if role in self), "")

    def __missing__(self, name: str) -> Array:
        return self.unknown()

    def unknown(self) -> Array:
        return np.full(self.size, np.nan)

    def but(self, **columns: Array) -> "Rows":
        changed = Rows(self | columns)
        changed.dropped, changed.cash = list(self.dropped), self.cash
        return changed

    def discard(self, *unwanted: str) -> None:
        for name in unwanted:
            self.pop(name, None)

    def keep(self, places: Indices) -> None:
        self.update({name: column[places] for name, column in self.items()})

    def drop(self, reason: str, unwanted: Mask) -> None:
        if not unwanted.any():
            return
        self.dropped.append((reason, self["snapshot"][unwanted]))
        if unwanted.all():
            raise ValueError(f"no usable quote is left; dropped {self.counts()}")
        self.keep(np.flatnonzero(~unwanted))

    def counts(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for reason, snapshots in self.dropped:
            counts[reason] = counts.get(reason, 0) + len(snapshots)
        return counts

    def snapshots(self) -> Iterator["Rows"]:
        """They must be in order."""
        for span in _spans(self["snapshot"]):
            own = Rows({name: column[span] for name, column in self.items()})
            number = self["snapshot"][span.start]
            own.dropped = [
                (reason, dropped[dropped == number])
                for reason, dropped in self.dropped
                if number in dropped
            ]
            own.cash = self.cash
            yield own

    def by(self, name: str) -> "Groups":
        return Groups(self[name], int(self[name].max()) + 1)


def ranks(*keys: Array) -> Indices:
    """0, 1, 2, ... for the distinct combinations, in order. NaN is a value, and comes last."""
    codes, count = np.zeros(len(keys[0]), int), 1
    for key in keys:
        own, values = pd.factorize(key, sort=True, use_na_sentinel=False)
        if len(values) > 1 and count > 1:
            own, values = pd.factorize(codes * len(values) + own, sort=True)
        if len(values) > 1:
            codes, count = own, len(values)
    return codes


def first_known(*choices: Array | None) -> Array:
    """Place by place, the first that is not NaN."""
    known, *others = (choice for choice in choices if choice is not None)
    for other in others:
        known = np.where(np.isnan(known), other, known)
    return known


def typical(values: Array) -> float:
    """The median of what is known, or NaN."""
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size else np.nan


class Groups(NamedTuple):
    """Statistics with one value for each group. They skip NaN, and are NaN for an empty group."""

    codes: Indices
    size: int

    def where(self, chosen: Mask | Indices) -> "Groups":
        return Groups(self.codes[chosen], self.size)

    def sum(self, values: Array) -> Array:
        return np.bincount(self.codes, np.nan_to_num(values), self.size)

    def any_one(self, values: Array) -> Array:
        """For values that are the same throughout a group."""
        found, known = np.full(self.size, np.nan), np.isfinite(values)
        found[self.codes[known]] = values[known]
        return found

    def least(self, values: Array) -> Array:
        found = np.full(self.size, np.nan)
        np.fmin.at(found, self.codes, values)
        return found

    def greatest(self, values: Array) -> Array:
        return -self.least(-values)

    def order(self, values: Array) -> Indices:
        """By group, and by value within it."""
        by_value = np.argsort(values)
        return by_value[np.argsort(self.codes[by_value], kind="stable")]

    def place(self, values: Array) -> Indices:
        """Of each value within its group, from 0 for the least."""
        order, counts = self.order(values), np.bincount(self.codes, minlength=self.size)
        places = np.empty(len(order), int)
        places[order] = np.arange(len(order)) - (counts.cumsum() - counts)[self.codes[order]]
        return places

    def median(self, values: Array, weights: Array | None = None) -> Array:
        found, known = self.any_one(values), np.isfinite(values)
        if np.array_equal(found[self.codes][known], values[known]):
            return found
        groups, values = self.where(known), values[known]
        weights = np.ones(len(values)) if weights is None else weights[known]
        order = groups.order(values)
        # Each group's weights add up to 1, so its median is where their running sum passes a half.
        running = np.cumsum((weights / groups.sum(weights)[groups.codes])[order])
        halves = np.arange(np.isfinite(found).sum()) + 0.5
        low, high = (values[order][np.searchsorted(running, halves + e)] for e in (-1e-9, 1e-9))
        found[np.isfinite(found)] = (low + high) / 2
        return found


class Expiries:
    """One value for each smile. Smiles must be numbered without gaps; `spans` are the snapshots'."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.smiles = rows, rows.by("smile")
        self.days = self.smiles.any_one(rows["days"])
        self.years = self.days / DAYS_PER_YEAR
        snapshot = self.smiles.any_one(rows["snapshot"]).astype(int)
        self.snapshots = Groups(snapshot, snapshot.max() + 1)
        self.spans = _spans(snapshot)

    def of(self, name: str) -> Array:
        return self.smiles.median(self.rows[name]) if name in self.rows else np.nan * self.days

    def positive(self, name: str) -> Array:
        values = self.of(name)
        return np.where(values > 0, values, np.nan)

    def usual(self, values: Array) -> Array:
        """The median in each one's snapshot."""
        return self.snapshots.median(values)[self.snapshots.codes]

    def least(self, values: Array) -> Array:
        return self.snapshots.least(values)[self.snapshots.codes]

    def greatest(self, values: Array) -> Array:
        return self.snapshots.greatest(values)[self.snapshots.codes]

    def first(self, values: Array) -> Array:
        """The nearest expiry's, of those that have one."""
        days = np.where(np.isfinite(values), self.days, np.nan)
        return self.usual(np.where(days == self.least(days), values, np.nan))
