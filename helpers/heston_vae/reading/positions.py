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
from heston_vae.reading.cells import Numbers
from heston_vae.reading.contracts import STYLES, side_of
from heston_vae.reading.dates import Dates
from heston_vae.reading.position_columns import Columns, columns_of, direction_in
from heston_vae.reading.rows import first_known
from heston_vae.reading.sources import TOP_ROWS, Source, sheets_of

MAX_POSITIONS = 100_000
_UNDERLYING = (
    r"(?:.*\W)?(?:underlying|stock|stk|shares?|equity|spot|index|futures?|fut|forward|fwd|etf|coin)"
)
_TICKER = r"(?!.*\d[CP]E?$)[$^/]?[\w.&-]{1,12}(?: [A-Z]{2})?(?: Equity| Index)?"
_EXOTIC = r"digital|binary|barrier|knock|asian|touch|lookback"
_SUM = r"(?:sub|grand )?totals?|sum|net"
_FLAGS = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}


def positions_of(quantity: Array | float, strike: Array, days: Array, call: Array) -> pd.DataFrame:
    """The underlying has no strike. An expiry is a `date`, or else `days`; `american` is NaN if not said."""
    table = {"quantity": quantity, "strike": strike, "date": pd.NaT, "days": days, "call": call}
    return pd.DataFrame(table | {"american": np.nan, "underlying": ""})


class _Positions:
    """A row that is in doubt is refused, since a book without it would be another book."""

    def __init__(self, columns: Columns, reading: Reading) -> None:
        self.columns, self.reading, self.is_typed = columns.by_role, reading, columns.is_typed
        self.texts, self.others = (
            pd.DataFrame(
                {name: cells.read_each(one, str, object) for name, one in some.items()}, dtype=str
            )
            for some in (columns.by_role, columns.unused)
        )
        counted = ("quantity", "strike", "multiplier", *names.DAYS_IN)
        self.numbers = Numbers(
            [self.columns[role] for role in counted if role in self.columns], reading
        )
        self.symbols = [symbols.parse(text) for text in self.text("symbol")]
        written = np.sum([self.is_written(role) for role in self.texts], axis=0)
        is_total = self.anywhere(f"(?:{_SUM})$") & ~self.is_written("strike")
        self.is_position = (self.is_written("quantity") | (written > 1)) & ~is_total

    def text(self, role: str) -> Any:
        return self.texts[role] if role in self.texts else pd.Series("", self.texts.index)

    def is_written(self, role: str) -> Mask:
        return ~self.text(role).map(cells.is_blank).to_numpy(bool)

    def matches(self, role: str, pattern: str) -> Mask:
        return self.text(role).map(re.compile(pattern, re.I).fullmatch).notna().to_numpy()

    def anywhere(self, pattern: str) -> Mask:
        """Whether any cell of each row starts so."""
        cells_match = pd.concat([self.texts, self.others], axis=1).map(
            re.compile(pattern, re.I).match
        )
        return cells_match.notna().any(axis=1).to_numpy()

    def refuse(self, wrong: Mask, wanted: str, *answers: str) -> None:
        if (wrong := wrong & self.is_position).any():
            both = pd.concat([self.texts, self.others], axis=1).iloc[wrong.argmax()]
            doubt = f"each position must have {wanted}, got { {k: v for k, v in both.items() if v}!r:.200}"
            raise ask(doubt, *answers) if answers else ValueError(doubt)

    def number(self, role: str) -> Array:
        if role not in self.columns:
            return np.full(len(self.texts), np.nan)
        found = self.numbers(self.columns[role])
        is_odd = np.isnan(found) | cells.has_percent_sign(self.columns[role])
        self.refuse(is_odd & self.is_written(role), f"a plain number as its {role}")
        return found

    def of_symbols(self, name: str) -> Array:
        return np.array([getattr(symbol, name) for symbol in self.symbols], float)

    def expiries(self) -> tuple[Array, Array]:
        """Each one's date and hour, in days since 1970; or else its days from the valuation."""
        written = [
            own or one.expiry for own, one in zip(self.text("expiry"), self.symbols, strict=True)
        ]
        texts = cells.as_cells(written)
        day, hour, _ = Dates([texts], self.reading)(texts)
        figures, tenors = self.numbers(texts), [labels.tenor_days(text) for text in written]
        doubt = "an expiry that is plainly days or years"
        self.refuse(
            (figures > 0) & (figures < 1), doubt, "columns={'years': ...}", "columns={'days': ...}"
        )
        days = first_known(
            *(self.number(unit) * length for unit, length in names.DAYS_IN.items()),
            np.array(tenors, float),
            np.where(figures <= MAX_DAYS, figures, np.nan),
        )
        return day + np.nan_to_num(hour) / 24, np.where(np.isnan(day), days, np.nan)

    def quantities(self, is_option: Mask) -> Array:
        quantity = self.number("quantity")
        self.refuse(~np.isfinite(quantity), "a quantity")
        if self.is_typed and not self.reading.said("decimal"):
            may_be_thousands = self.matches("quantity", r"[-+]?[1-9]\d{0,2}\.\d00") & (
                np.abs(quantity) < 1000
            )
            answers = (f"units={ {'decimal': mark} }" for mark in ("point", "comma"))
            self.refuse(may_be_thousands, "a quantity that is plainly units or thousands", *answers)
        sign = first_known(
            *(self.text(role).map(direction_in).to_numpy(float) for role in ("direction", "type"))
        )
        is_unsaid = np.isnan(sign) & ("direction" in self.columns)
        self.refuse(
            is_unsaid | ((sign > 0) & (quantity < 0)), "buy or sell, with a quantity to match"
        )
        multiplier = self.number("multiplier")
        is_missing = is_option & np.isnan(multiplier) & np.isfinite(multiplier[is_option]).any()
        self.refuse((multiplier <= 0) | is_missing, "a positive multiplier")
        return np.where(np.isnan(sign), quantity, sign * np.abs(quantity)) * np.nan_to_num(
            multiplier, nan=1.0
        )

    def are_options(self, strike: Array) -> Mask:
        """The other positions must plainly be the underlying."""
        is_named, in_symbol = (
            self.matches("type", _UNDERLYING),
            np.isfinite(self.of_symbols("call")),
        )
        # A flag may be all that a table of booleans can hold for the underlying.
        has_type = self.is_written("type") & ~self.text("type").str.lower().isin(_FLAGS).to_numpy()
        is_bare = ~((strike > 0) | self.is_written("expiry") | has_type | in_symbol)
        self.refuse(is_named & ((strike > 0) | in_symbol), "no strike if it is not an option")
        is_ticker = self.matches("symbol", _TICKER)
        self.refuse(
            is_bare & self.is_written("symbol") & ~is_ticker,
            "a ticker, or an option's symbol such as XYZ250919P00100000",
        )
        is_anonymous = is_bare & ~is_ticker & ~self.anywhere(f"{_UNDERLYING}$")
        has_words = (
            self.others.map(re.compile(r"[^\W\d]{2}").search)
            .notna()
            .any(axis=1)
            .reindex(self.texts.index, fill_value=False)
        )
        quantity = np.nan_to_num(self.number("quantity")) * self.is_position
        is_a_sum = (
            np.isclose(2 * quantity, quantity.cumsum())
            & (self.is_position.cumsum() > 2)
            & self.is_typed
        )
        self.refuse(
            is_anonymous & (has_words.to_numpy() | is_a_sum),
            "a strike, or the type 'underlying' if it is that",
        )
        return self.is_position & ~is_named & ~is_bare

    def table(self) -> pd.DataFrame:
        self.refuse(
            self.matches("type", f".*(?:{_EXOTIC}).*") | self.is_written("barrier"),
            "a plain call or put",
        )
        sides = (
            self.text("type")
            .map(lambda word: _FLAGS.get(word.lower(), side_of(word)))
            .to_numpy(float)
        )
        call = first_known(sides, self.of_symbols("call"))
        strike = first_known(self.number("strike"), self.of_symbols("strike"))
        (date, days), is_option = self.expiries(), self.are_options(strike)
        kinds = "call, put, underlying or future as its type"
        self.refuse(is_option & np.isnan(call), kinds, "columns={'type': ...}")
        self.refuse(is_option & ~((strike > 0) & np.isfinite(strike)), "a positive strike")
        is_unread = np.isnan(first_known(date, days)) & (is_option | self.is_written("expiry"))
        self.refuse(is_unread | (days <= 0), "an expiry: a date, or the days to it")

        is_root = np.isfinite(self.of_symbols("call")) | (
            ~is_option & np.isnan(first_known(date, days))
        )
        named = zip(self.text("underlying"), self.symbols, is_root, strict=True)
        roots = [
            markets.root_of(own or symbol.root * bool(counts)) for own, symbol, counts in named
        ]
        table = positions_of(
            self.quantities(is_option), np.where(is_option, strike, np.nan), days, call == 1
        )
        return table.assign(
            date=pd.to_datetime(np.round(1440 * date), unit="m"),
            american=self.text("exercise").str[:1].str.lower().map(STYLES).astype(float),
            underlying=[markets.family_of(root, False) for root in roots],
        )[self.is_position]


def _of_one_underlying(positions: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    underlyings = sorted(set(positions["underlying"]) - {""})
    if reading.underlying and underlyings:
        wanted = markets.family_of(markets.root_of(reading.underlying), False)
        is_kept = positions["underlying"].isin(
            ["", checks.one_of("underlying", wanted, underlyings)]
        )
        reading.note(f"{(~is_kept).sum():,} positions are not on {wanted}, and were left out.")
        return positions[is_kept]
    if len(underlyings) > 1:
        doubt = f"a book must be on one underlying, and has {listed(underlyings, 20)}"
        raise ask(doubt, *(f"underlying={name!r}" for name in underlyings[:3]))
    return positions


def read_positions(source: Source | Mapping[str, Any], **options: Any) -> tuple[pd.DataFrame, str]:
    """With a report of what was read as what."""
    reading = Reading(**options)
    is_records = isinstance(source, list) and all(isinstance(row, Mapping) for row in source)
    table: Any = pd.DataFrame(source) if isinstance(source, Mapping) or is_records else source
    sheets = list(sheets_of(table, reading))
    found = [(sheet, columns) for sheet in sheets if (columns := columns_of(sheet, reading))]
    if not found:
        widest = max(
            (row for sheet in sheets for row in sheet.top),
            key=lambda row: sum(map(bool, row)),
            default=[],
        )
        doubt = f"a book needs a header with a quantity and a strike or symbol in its first {TOP_ROWS} rows"
        answer = "columns={'quantity': ..., 'strike': ..., 'expiry': ..., 'type': ...}"
        raise ask(f"{doubt}, got {listed(filter(None, widest), 30)}", answer)
    if len(tabs := [sheet.name for sheet, _ in found if sheet.name]) > 1 and reading.sheet is None:
        raise ask(
            f"the sheets {listed(tabs)} all hold positions", f"sheet={tabs[0]!r}", f"sheet={tabs}"
        )
    rows = sum(len(one.by_role["quantity"]) for _, one in found)
    checks.whole("the number of positions", rows, 1, MAX_POSITIONS)
    positions = pd.concat([_Positions(one, reading).table() for _, one in found], ignore_index=True)
    positions = _of_one_underlying(positions, reading).reset_index(drop=True)
    checks.whole("the number of positions", len(positions), 1, MAX_POSITIONS)
    count, shorts = positions["strike"].notna().sum(), (positions["quantity"] < 0).sum()
    reading.note(
        f"Options: {count:,}. Underlying: {len(positions) - count:,}. Short: {shorts:,} of those."
    )
    return positions, "\n".join(reading.notes)
