"""A fit for each day of a history."""

import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from heston_vae.core import checks, storage, tree
from heston_vae.core.checks import Array, Mask
from heston_vae.core.processes import in_processes
from heston_vae.core.progress import track
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.latent import stored_solution
from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.events import checked_dates
from heston_vae.latent.fit import Fit, checked_noise, fitted

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from heston_vae.core.quotes import Quotes

MAX_DAYS = 20_000
Day = dict[str, Any] | str  # a stored solution, or why there is none


def _attempt(work: Callable[..., Fit], model: SurfaceDecoder, day: tuple["Quotes", Day]) -> Day:
    """Days pass between processes in their stored form, which leaves the model behind."""
    if isinstance(day[1], str):
        return day[1]
    try:
        return work(model, *day)._stored_solutions()[0]
    except (ValueError, ArithmeticError) as error:
        return str(error)


def _fit(model: SurfaceDecoder, quotes: "Quotes", options: dict[str, Any]) -> Fit:
    return fitted(model, quotes, **options)


def _refine(model: SurfaceDecoder, quotes: "Quotes", solution: dict[str, Any]) -> Fit:
    return Fit(model, quotes, [stored_solution.restored(model, solution)]).refine()


class Fits:
    """The result of `model.fit(history)`: a `Fit` for each day, by place or by date.

    A day that could not be fitted is None, with NaN in `z` and `rmse`; `failures` says why, by place.
    """

    def __init__(
        self,
        model: SurfaceDecoder,
        history: Sequence["Quotes"],
        days: list[Day],
        is_refined: bool = False,
    ) -> None:
        self.model, self.history, self.is_refined = model, list(history), is_refined
        self.failures = {n: day for n, day in enumerate(days) if isinstance(day, str)}
        self._days, self._fits = days, dict[int, Fit]()

    def __len__(self) -> int:
        return len(self._days)

    def __iter__(self) -> Iterator[Fit | None]:
        return map(self._at, range(len(self)))

    def _at(self, n: int) -> Fit | None:
        if not isinstance(day := self._days[n], str) and n not in self._fits:
            solutions = [stored_solution.restored(self.model, day)]
            self._fits[n] = Fit(self.model, self.history[n], solutions, self.is_refined)
        return self._fits.get(n)

    @cached_property
    def _places(self) -> "Series":
        import pandas as pd

        times = pd.DatetimeIndex([quotes.time for quotes in self.history])
        return pd.Series(np.arange(len(self)), times)

    def _place_of(self, index: Any) -> int:
        import pandas as pd

        if hasattr(index, "__index__"):
            if not -len(self) <= index < len(self):
                raise IndexError(f"there is no day {index} among {len(self):,}")
            return operator.index(index) % len(self)
        moment, times = pd.Timestamp(index), self._places.index
        places = np.flatnonzero((times == moment) | (times.normalize() == moment))
        if len(places) != 1:
            raise ValueError(f"a date or time must pick one day; {index!r} picks {len(places)}")
        return int(places[0])

    def __getitem__(self, index: Any) -> Any:
        """A slice, list or mask gives `Fits`. A slice by dates holds both its ends."""
        if isinstance(index, slice):
            by_date = any(not hasattr(end or 0, "__index__") for end in (index.start, index.stop))
            if by_date:
                first, last = (end and str(end) for end in (index.start, index.stop))
                index = slice(first, last, index.step)
            places = (self._places.loc if by_date else self._places.iloc)[index]
        elif not np.ndim(index):
            return self._at(self._place_of(index))
        elif np.asarray(index).dtype == bool:
            places = np.arange(len(self))[index]
        else:
            places = list(map(self._place_of, index))
        history, days = [self.history[n] for n in places], [self._days[n] for n in places]
        return Fits(self.model, history, days, self.is_refined)

    def __repr__(self) -> str:
        text = f"{len(self):,} days, {self.in_range.sum():,} in range"
        return f"Fits({text}{f', {len(self.failures):,} not fitted' * bool(self.failures)})"

    def _each(self, name: str, missing: Any) -> Any:
        return np.array([getattr(fit, name) if fit else missing for fit in self])

    @property
    def z(self) -> Array:
        return self._each("z", np.full(self.model.latent_dims, np.nan))

    @property
    def rmse(self) -> Array:
        return self._each("rmse", np.nan)

    @property
    def in_range(self) -> Mask:
        return self._each("in_range", False)

    @property
    def is_fitted(self) -> Mask:
        return np.array([not isinstance(day, str) for day in self._days])

    @cached_property
    def surface(self) -> Any:
        """All days' surfaces, as a batch."""
        if self.failures or not len(self):
            raise ValueError(f"surface needs a fit for each of {self}: use fits[fits.is_fitted]")
        return Surface.concatenate([fit.surface for fit in self if fit])

    def summary(self) -> "DataFrame":
        """A row for each day: its date, quotes, rmse, in_range, and any doubt or failure."""
        import pandas as pd

        doubts = [fit.doubt if fit else self.failures[n] for n, fit in enumerate(self)]
        table = {"date": [quotes.time for quotes in self.history], "quotes": map(len, self.history)}
        return pd.DataFrame(table).assign(rmse=self.rmse, in_range=self.in_range, doubt=doubts)

    def to_frame(self) -> "DataFrame":
        """Every day's `fit.to_frame()`, with its place as `surface`."""
        import pandas as pd

        tables = [fit.to_frame().assign(surface=n) for n, fit in enumerate(self) if fit]
        return pd.concat(tables or [pd.DataFrame()], ignore_index=True)

    def to_csv(self, path: PathLike) -> None:
        """`read_history` reads it."""
        storage.write_csv(path, self.to_frame())

    def refine(self) -> "Fits":
        """Every day refined."""
        if not self.model.is_arbitrage_free:
            raise ValueError(f"refine needs an arbitrage-free model, got {self.model}")
        if self.is_refined:
            return self
        return _for_each_day(_refine, self.model, self.history, self._days, is_refined=True)

    def save(self, path: PathLike) -> None:
        """One file, with the model once. `load_fit` gives it back."""
        from heston_vae.core import stored_quotes

        history = [stored_quotes.stored(quotes) for quotes in self.history]
        whole = {"history": history, "days": self._days, "is_refined": self.is_refined}
        storage.write(path, "fit", {}, tree.packed(whole | {"model": self.model._stored()}))

    @classmethod
    def _restored(cls, model: SurfaceDecoder, stored: dict[str, Any]) -> "Fits":
        from heston_vae.core import stored_quotes

        history = [stored_quotes.restored(quotes) for quotes in stored["history"]]
        fits = cls(model, history, stored["days"], stored["is_refined"])
        list(fits)  # so that a damaged day is blamed on the file
        return fits


def _for_each_day(
    work: Callable[..., Fit],
    model: SurfaceDecoder,
    history: Sequence["Quotes"],
    days: list[Day],
    is_refined: bool = False,
) -> Fits:
    found = in_processes(partial(_attempt, work, model), list(zip(history, days, strict=True)))
    label = "Refine" if is_refined else "Fit"
    fits = Fits(model, history, list(track(found, len(history), label)), is_refined)
    if failed := [n for n in fits.failures if not isinstance(days[n], str)]:
        first = f"day {failed[0]}, {history[failed[0]]}, since {fits.failures[failed[0]]}"
        if len(fits.failures) == len(fits):
            raise ValueError(f"no day could be fitted; the first is {first}")
        warnings.warn(
            f"{len(failed):,} of {len(fits):,} days could not be fitted, and are None. The first is "
            f"{first}. See .failures",
            stacklevel=4 - is_refined,
        )
    return fits


def checked_history(history: Any) -> list["Quotes"]:
    from heston_vae.core.quotes import Quotes

    if not isinstance(history, list | tuple):
        raise ValueError(
            f"history must be a list of Quotes, as read_history gives, got {history!r:.80}"
        )
    checks.whole("the number of days in a history", len(history), 1, MAX_DAYS)
    for n, quotes in enumerate(history):
        checks.instance(f"day {n} of the history", quotes, Quotes)
    return list(history)


def fit_history(
    model: SurfaceDecoder, history: Sequence[Any], noise: float | None, events: Any, previous: Any
) -> Fits:
    history = checked_history(history)
    if previous is not None:
        raise ValueError(
            "previous needs one day's quotes: pass each day's fit to the next in a loop"
        )
    options = {"noise": checked_noise(noise), "events": checked_dates(events)}
    return _for_each_day(_fit, model, history, [options] * len(history))
