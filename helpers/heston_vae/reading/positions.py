"""A table of positions, as a book takes it. docs/risk.md describes the columns."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from heston_vae.core import checks
from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import MAX_DAYS
from heston_vae.reading import cells, labels, markets, names, symbols
from heston_vae.reading.arguments import Reading, ask, listed
from heston_vae.reading.cells import Cells, Numbers
from heston_vae.reading.contracts import STYLES, side_of
from heston_vae.reading.dates import Dates
from heston_vae.reading.rows import first_known
from heston_vae.reading.sources import TOP_ROWS, Sheet, Source, sheets_of
from heston_vae.reading.tables import Row, Table

MAX_POSITIONS = 100_000
# As in names.py, the first that is present wins.
_SPELLINGS = {
    "quantity": "quantity qty position pos netposition netqty contracts lots size units amount",
    "multiplier": "multiplier mult contractmultiplier contractsize lotsize",
    "direction": "direction buysell longshort action bs",
}
_SHARED = ("strike", "expiry", *names.DAYS_IN, "type", "symbol", "underlying", "exercise")
ROLES = (*_SPELLINGS, *_SHARED)
_UNDERLYING = re.compile(
    r"underlying|stock|stk|shares?|equity|spot|index|fut(ures?)?|etf|coin", re.I
)
_DIRECTIONS = {
    1.0: re.compile(r"b|buy|bought|l|long", re.I),
    -1.0: re.compile(r"s|sell|sold|short", re.I),
}
_FLAGS = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}
_SUM = re.compile(r"(sub|grand )?totals?|sum|net", re.I)


def positions_of(quantity: Array | float, strike: Array, days: Array, call: Array) -> pd.DataFrame:
    """The underlying has no strike. An expiry is a `date`, or else `days`; `american` is NaN if not said."""
    table = {"quantity": quantity, "strike": strike, "date": pd.NaT, "days": days, "call": call}
    return pd.DataFrame(table | {"american": np.nan, "underlying": ""})


def _direction(word: str) -> float:
    return next((sign for sign, marks in _DIRECTIONS.items() if marks.fullmatch(word)), np.nan)


def _places(header: Row, sample: list[Row], given: Mapping[str, str | None]) -> dict[str, int]:
    simple = [names.simplified(re.sub(r"\(.*\)", "", name)) for name in header]
    columns = [names.recognise(name[:200]) for name in header]
    places = {}
    for place, name in enumerate(simple):
        words = [row[place] for row in sample if row[place]]
        if name == "side" and words and np.isfinite([_direction(word) for word in words]).any():
            places["direction"], columns[place] = place, names.Column()
        elif name in ("call", "iscall"):
            columns[place] = names.Column("type", names.GIVEN)
    places |= {r: n for r, n in names.best_places(header, columns).items() if r in _SHARED}
    for role, spellings in _SPELLINGS.items():
        if found := [simple.index(name) for name in spellings.split() if name in simple]:
            places[role] = found[0]
    for role, named in given.items():
        places.pop(checks.one_of("a role in columns", role, ROLES), None)
        if found := names.places_of(named, header) if named else []:
            places[role] = found[0]
    return places


def _columns(sheet: Sheet, reading: Reading) -> dict[str, Cells] | None:
    for number, row in enumerate(sheet.top):
        places = _places(row, sheet.top[number + 1 :], reading.columns or {})
        if "quantity" in places and places.keys() & {"strike", "symbol", "type"}:
            table = Table(sheet, row, number, number + 1)
            table.check_width()
            for name in filter(None, (reading.columns or {}).values()):
                if not names.places_of(name, row):
                    raise ValueError(f"columns names {name!r}, but the table has {listed(row, 30)}")
            return {role: table.column(place) for role, place in places.items()}
    return None


class _Positions:
    """A row that cannot be read is refused, since a book without it would be another book."""

    def __init__(self, columns: dict[str, Cells], reading: Reading) -> None:
        self.columns, self.reading = columns, reading
        self.texts = pd.DataFrame(
            {role: cells.read_each(one, str, object) for role, one in columns.items()}
        )
        counted = ("quantity", "strike", "multiplier", *names.DAYS_IN)
        self.numbers = Numbers([columns[role] for role in counted if role in columns], reading)
        self.symbols = [symbols.parse(text) for text in self.text("symbol")]

    def text(self, role: str) -> Any:
        return self.texts[role] if role in self.texts else pd.Series("", self.texts.index)

    def is_written(self, role: str) -> Mask:
        return ~self.text(role).map(cells.is_blank).to_numpy(bool)

    def number(self, role: str) -> Array:
        if role not in self.columns:
            return np.full(len(self.texts), np.nan)
        found = self.numbers(self.columns[role])
        self.refuse(
            np.isnan(found) & self.is_written(role) & self.is_position, f"a number as its {role}"
        )
        return found

    @property
    def is_position(self) -> Mask:
        """And not an empty row, a note or a total."""
        written = np.array([self.is_written(role) for role in self.texts])
        is_sum = self.texts.map(_SUM.fullmatch).notna().any(axis=1).to_numpy()
        has_terms = self.is_written("quantity") | (written.sum(axis=0) > 1)
        return has_terms & ~is_sum

    def refuse(self, wrong: Mask, wanted: str, *answers: str) -> None:
        if wrong.any():
            row = {role: text for role, text in self.texts.iloc[wrong.argmax()].items() if text}
            doubt = f"each position must have {wanted}, got {row!r:.200}"
            raise ask(doubt, *answers) if answers else ValueError(doubt)

    def of_symbols(self, name: str) -> Array:
        return np.array([getattr(symbol, name) for symbol in self.symbols], float)

    def expiries(self) -> tuple[Array, Array]:
        """Each one's date and hour, in days since 1970; or else its days from the valuation."""
        written = [
            own or symbol.expiry
            for own, symbol in zip(self.text("expiry"), self.symbols, strict=True)
        ]
        texts = cells.as_cells(written)
        day, hour, _ = Dates([texts], self.reading)(texts)
        figures, tenors = self.numbers(texts), [labels.tenor_days(text) for text in written]
        days = first_known(
            *(self.number(unit) * length for unit, length in names.DAYS_IN.items()),
            np.array(tenors, float),
            np.where(figures <= MAX_DAYS, figures, np.nan),
        )
        return day + np.nan_to_num(hour) / 24, np.where(np.isnan(day), days, np.nan)

    def quantities(self) -> Array:
        quantity, is_position = self.number("quantity"), self.is_position
        self.refuse(is_position & ~np.isfinite(quantity), "a quantity")
        if "direction" in self.columns:
            sign = self.text("direction").map(_direction).to_numpy()
            self.refuse(
                is_position & (np.isnan(sign) | ((sign > 0) & (quantity < 0))),
                "buy or sell, with a quantity to match",
            )
            quantity = sign * np.abs(quantity)
        multiplier = self.number("multiplier")
        self.refuse(is_position & (multiplier <= 0), "a positive multiplier")
        return quantity * np.nan_to_num(multiplier, nan=1.0)

    def table(self) -> pd.DataFrame:
        kinds, is_position = self.text("type"), self.is_position
        sides = kinds.map(lambda word: _FLAGS.get(word.lower(), side_of(word))).to_numpy(float)
        call = first_known(sides, self.of_symbols("call"))
        strike = first_known(self.number("strike"), self.of_symbols("strike"))
        date, days = self.expiries()
        has_expiry = np.isfinite(first_known(date, days))
        is_named = kinds.map(_UNDERLYING.fullmatch).notna().to_numpy()
        is_bare = ~(strike > 0) & ~has_expiry & ~self.is_written("expiry")
        # A flag may be all that a table of booleans can hold for the underlying.
        is_bare &= ~self.is_written("type") | kinds.str.lower().isin(_FLAGS).to_numpy()
        is_option = is_position & ~is_named & ~(is_bare & np.isnan(self.of_symbols("call")))
        self.refuse(
            is_option & np.isnan(call),
            "call, put or underlying as its type",
            "columns={'type': ...}",
        )
        self.refuse(is_option & ~((strike > 0) & np.isfinite(strike)), "a positive strike")
        is_unread = ~has_expiry & (is_option | (is_position & self.is_written("expiry")))
        self.refuse(is_unread | (is_position & (days <= 0)), "an expiry: a date, or the days to it")

        roots = [
            markets.root_of(own or symbol.root)
            for own, symbol in zip(self.text("underlying"), self.symbols, strict=True)
        ]
        is_root = self.is_written("underlying") | np.isfinite(self.of_symbols("call"))
        table = positions_of(
            self.quantities(), np.where(is_option, strike, np.nan), days, call == 1
        )
        return table.assign(
            date=pd.to_datetime(np.round(1440 * date), unit="m"),
            american=self.text("exercise").str[:1].str.lower().map(STYLES).astype(float),
            underlying=np.where(is_root, [markets.family_of(root, False) for root in roots], ""),
        )[is_position]


def read_positions(source: Source | Mapping[str, Any], **options: Any) -> pd.DataFrame:
    reading = Reading(**options)
    is_records = isinstance(source, list) and all(isinstance(row, Mapping) for row in source)
    table: Any = pd.DataFrame(source) if isinstance(source, Mapping) or is_records else source
    sheets = list(sheets_of(table, reading))
    found = [(sheet, columns) for sheet in sheets if (columns := _columns(sheet, reading))]
    if not found:
        widest = max(
            (row for sheet in sheets for row in sheet.top),
            key=lambda row: sum(map(bool, row)),
            default=[],
        )
        doubt = (
            f"a book needs a header with a quantity and a strike or symbol in its first {TOP_ROWS} rows, "
            f"got {listed(filter(None, widest), 30)}"
        )
        raise ask(doubt, "columns={'quantity': ..., 'strike': ..., 'expiry': ..., 'type': ...}")
    if len(tabs := [sheet.name for sheet, _ in found if sheet.name]) > 1 and reading.sheet is None:
        raise ask(
            f"the sheets {listed(tabs)} all hold positions", f"sheet={tabs[0]!r}", f"sheet={tabs}"
        )
    checks.whole(
        "the number of positions", sum(len(one["quantity"]) for _, one in found), 1, MAX_POSITIONS
    )
    positions = pd.concat([_Positions(one, reading).table() for _, one in found], ignore_index=True)

    underlyings = sorted(set(positions["underlying"]) - {""})
    if reading.underlying and underlyings:
        wanted = markets.family_of(markets.root_of(reading.underlying), False)
        positions = positions[
            positions["underlying"] == checks.one_of("underlying", wanted, underlyings)
        ]
    elif len(underlyings) > 1:
        doubt = f"a book must be on one underlying, and has {listed(underlyings, 20)}"
        raise ask(doubt, *(f"underlying={name!r}" for name in underlyings[:3]))
    checks.whole("the number of positions", len(positions), 1, MAX_POSITIONS)
    return positions.reset_index(drop=True)
