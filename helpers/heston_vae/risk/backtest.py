"""A walk through a history: each day's value at risk, from the days before, against what came next."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from heston_vae.core import checks
from heston_vae.core.processes import in_processes
from heston_vae.core.progress import track
from heston_vae.core.quotes import Quotes
from heston_vae.latent.fit import Fit
from heston_vae.risk import breaches
from heston_vae.risk.book import Book, tail_loss
from heston_vae.risk.dynamics import LEAST_DAYS, MAX_SCENARIOS, Dynamics, daily, fit_dynamics
from heston_vae.risk.holdings import Holdings
from heston_vae.risk.series import LONGEST_GAP, SPLIT
from heston_vae.risk.strategies import usual_books

Books = Book | Mapping[str, Book] | Callable[[Fit], Book | Mapping[str, Book]] | None


@dataclass(frozen=True, repr=False)
class Backtest:
    """Each table has a row for the date on which a profit was made, and a column for each book."""

    level: float
    value_at_risk: pd.DataFrame
    profit: pd.DataFrame
    dropped: dict[str, str]  # the days without a row, and why

    @property
    def breaches(self) -> pd.DataFrame:
        # A book with nothing at risk must not be breached by rounding.
        return self.profit < -self.value_at_risk - 1e-9 * self.profit.abs().max(axis=None)

    def summary(self) -> pd.DataFrame:
        """By book: its breaches and their rate, the p-values of two tests, and its Basel zone."""
        breached = self.breaches.to_numpy()
        table = {
            "breaches": breached.sum(axis=0),
            "rate": breached.mean(axis=0),
            "kupiec": breaches.kupiec(breached, self.level),
            "christoffersen": breaches.christoffersen(breached),
            "zone": breaches.basel_zone(breached, self.level),
        }
        return pd.DataFrame(table, self.profit.columns)

    def __repr__(self) -> str:
        left_out = f"; {len(self.dropped):,} days left out, see .dropped" * bool(self.dropped)
        table, (days, books) = self.summary(), self.profit.shape
        return (
            f"Backtest({books} books over {days:,} days: {100 * self.level:g}% VaR breached on "
            f"{table['rate'].mean():.2%}; {(table['kupiec'] < 0.05).sum()} fail Kupiec's test at 5%"
            f"{left_out})"
        )


def _positions(books: Books, fit: Fit) -> tuple[pd.DataFrame, pd.DataFrame]:
    if books is None:
        return usual_books(fit)
    found = books(fit) if callable(books) else books
    named: Mapping[str, Any] = found if isinstance(found, Mapping) and found else {"book": found}
    for book in named.values():
        checks.instance("books, or what its function returns,", book, Book)
    tables = [book.table for book in named.values()]
    quantities = block_diag(*(table[["quantity"]] for table in tables))
    table = pd.concat(tables, ignore_index=True)
    has_expired = table["date"].notna().to_numpy(copy=True)
    if has_expired.any():
        has_expired[has_expired] = fit.quotes.days_until(table["date"][has_expired]) <= 0
    return table[~has_expired], pd.DataFrame(quantities[~has_expired], columns=list(named))


@dataclass(frozen=True)
class _Walk:
    history: list[Quotes]
    books: Books
    level: float
    n: int
    options: dict[str, Any]

    def days(self, span: range) -> list[tuple[Any, Any]]:
        """For each day that ends in the span: its date, and its result or why it has none."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Scenarios rest on")
            dynamics = fit_dynamics(self.history[: span.start], **self.options)
            return [(self.history[day].time, self._day(dynamics, day)) for day in span]

    def _day(self, dynamics: Dynamics, day: int) -> pd.DataFrame | str:
        quotes, steps = self.history[day], dynamics.steps_to(self.history[day])
        if steps > LONGEST_GAP or dynamics.cannot_fit:
            why = dynamics.cannot_fit or f"it follows a gap of {steps} trading days"
            dynamics.update(quotes)
            return why
        table, quantities = _positions(self.books, dynamics.today)
        if table.empty:
            dynamics.update(quotes)
            return "every position has expired"
        holdings = Holdings(table, dynamics.today)
        scenarios = dynamics.scenarios(self.n, steps, seed=(dynamics.seed + day) % 2**63)
        risk = tail_loss(holdings.profits(scenarios, quantities.to_numpy()), self.level)
        if why := dynamics.update(quotes).cannot_fit or SPLIT * dynamics.has_split:
            return why
        return pd.DataFrame(
            {"risk": risk, "profit": holdings.realised(dynamics.today) @ quantities}
        )


def _results(walk: _Walk, spans: list[range]) -> Iterator[tuple[Any, Any]]:
    return (result for span in in_processes(walk.days, spans) for result in span)


def backtest(
    history: Sequence[Quotes],
    books: Books = None,
    *,
    level: float = 0.99,
    start: int | None = None,
    n: int = 1000,
    retrain_every: int = 50,
    **options: Any,
) -> Backtest:
    """One-day value at risk from `n` scenarios, beside the profit that the next day's refined fit shows.

    The first `start` days, half by default, only teach. `books` is a `Book`, a dict of them, or a function
    of each day's fit that returns either; by default, 52 straddles, strangles, risk reversals, calendars
    and butterflies. The other options are those of `fit_dynamics`.
    """
    days, dropped = daily(history)
    if len(days) <= LEAST_DAYS:
        raise ValueError(f"a backtest needs more than {LEAST_DAYS} days, got {len(days)}")
    start = max(len(days) // 2, LEAST_DAYS) if start is None else start
    start = checks.whole("start", start, LEAST_DAYS, len(days) - 1)
    every = checks.whole("retrain_every", retrain_every, 1, 10**6)
    tail_loss(np.zeros(checks.whole("n", n, 1, MAX_SCENARIOS)), level)
    walk = _Walk(days, books, level, n, options)
    spans = [
        range(first, min(first + every, len(days))) for first in range(start, len(days), every)
    ]

    rows = {}
    for date, result in track(_results(walk, spans), len(days) - start, "Backtest"):
        if isinstance(result, str):
            dropped[str(date.date())] = result
        else:
            rows[date] = result
    if not rows:
        raise ValueError(f"no day could be tested: {dropped!r:.200}")
    table = pd.concat(rows, names=["date", "book"])
    risk, profit = (table[name].unstack(sort=False) for name in ("risk", "profit"))
    return Backtest(level, risk, profit, dropped)
