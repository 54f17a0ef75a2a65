"""Which underlying each row belongs to, and so which market."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from heston_vae.core.checks import Indices
from heston_vae.reading import cells, markets
from heston_vae.reading.arguments import Reading, ask, listed
from heston_vae.reading.layouts import Stack
from heston_vae.reading.markets import Market
from heston_vae.reading.rows import Groups, Rows
from heston_vae.reading.symbols import Symbols

Names = tuple[Indices, list[str]]  # each row's place in a list


class Series(NamedTuple):
    """Options that are listed together. For SPXW, the family is SPX."""

    root: str
    underlying: str
    family: str


def _shared_names(codes: Indices, texts: list[str], rows: Rows) -> Names:
    """Blank for the names of single options, or a footer: an underlying has more than one strike."""
    groups, strikes = Groups(codes, len(texts)), rows[rows.axis]
    is_shared = groups.greatest(strikes) > groups.least(strikes)
    if len(texts) == 1:
        return codes, [markets.root_of(texts[0])]
    if is_shared[codes].mean() < 0.5:
        return np.zeros(rows.size, int), [""]
    named = zip(texts, is_shared, strict=True)
    return codes, [markets.root_of(text) if shared else "" for text, shared in named]


def _series_of(rows: Rows, stack: Stack, symbols: Symbols) -> tuple[Indices, list[Series]]:
    columns = stack.columns
    if "root" in columns and not symbols.are_options:
        root_codes, roots = _shared_names(*cells.distinct(columns["root"]), rows)
    else:
        distinct, codes = np.unique([symbol.root for symbol in symbols.found], return_inverse=True)
        root_codes, roots = _shared_names(codes[symbols.codes], distinct.tolist(), rows)
    if "underlying" in columns:
        name_codes, names = _shared_names(*cells.distinct(columns["underlying"]), rows)
    else:
        in_titles, texts = cells.distinct(stack.around("underlying"))
        names = ["" if any(roots) else markets.root_of(text) for text in texts]
        name_codes = in_titles[rows["part"]]

    combined, codes = np.unique(root_codes * len(names) + name_codes, return_inverse=True)
    both = [(roots[n // len(names)], names[n % len(names)]) for n in combined]
    both = [(root or name, name or root) for root, name in both]
    on_futures = not symbols.are_us and all(markets.is_future(name) for _, name in both if name)
    return codes, [Series(*pair, markets.family_of(pair[1], on_futures)) for pair in both]


class SeveralUnderlyings(ValueError):
    rows: dict[str, Indices]  # of each


def _chosen(found: list[Series], codes: Indices, reading: Reading) -> list[Series]:
    families = sorted({series.family for series in found} - {""})
    if reading.underlying and families:
        if chosen := [one for one in found if markets.root_of(reading.underlying) in one]:
            return chosen
        doubt = f"underlying must be one of {listed(families, 20)}, got {reading.underlying!r}"
        raise ask(f"{doubt}. To call them all so", "columns={'underlying': None, 'symbol': None}")
    if len(families) > 1:
        doubt = f"the table must hold one underlying, and has {listed(families, 20)}"
        error = SeveralUnderlyings(*ask(doubt, *(f"underlying={n!r}" for n in families[:3])).args)
        names = pd.Series([series.family for series in found]).take(codes)
        error.rows = {name: rows for name, rows in names.groupby(names).indices.items() if name}
        raise error
    return found


def keep_one(rows: Rows, stack: Stack, symbols: Symbols, reading: Reading) -> Market:
    """Also marks the rows of `adjusted` contracts, and of roots that settle in the `morning`."""
    rows["series"], found = _series_of(rows, stack, symbols)
    chosen = _chosen(found, rows["series"], reading)
    roots = {series.root for series in chosen} - {""}
    is_adjusted = [one.root[-1:].isdigit() and one.root[:-1] in roots for one in found]
    rows["adjusted"] = np.array(is_adjusted)[rows["series"]]
    # One bare name is the underlying's, and says nothing of the root.
    are_roots = (
        symbols.are_options or "root" in stack.columns or len({x.root for x in found} - {""}) > 1
    )
    is_morning = [are_roots and one.root in markets.MORNING_ROOTS for one in found]
    rows.setdefault("morning", np.array(is_morning)[rows["series"]])
    if len(chosen) < len(found):
        is_kept = np.array([one in chosen for one in found])[rows["series"]]
        rows.keep(np.flatnonzero(is_kept))
        reading.note(
            f"{np.sum(~is_kept):,} rows are not {reading.underlying}'s, and were left out."
        )

    named = max(chosen, key=lambda series: series.family)
    family = named.family or markets.family_of(markets.root_of(reading.underlying or ""), False)
    if family:
        with_roots = f", with the roots {listed(sorted(roots))}" if roots - {family} else ""
        reading.note(f"The underlying is {family}{with_roots}.")
    on_futures = markets.is_future(named.underlying) and not symbols.are_us
    has_spot = reading.spot or "spot" in rows or symbols.are_us
    on_futures |= family in markets.FUTURES_ROOTS and not has_spot
    on_futures |= "fut" in stack.headings.get("forward", "").lower() and not (family or has_spot)
    on_futures = (reading.said("underlying") or ("future" if on_futures else "spot")) == "future"
    market = markets.FUTURES if on_futures else markets.market_of(family, symbols.are_us)
    return markets.as_user_says(market._replace(underlying=family), reading)
