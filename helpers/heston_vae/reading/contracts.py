"""From cells to numbers, and what each row's option is: its type and its strike."""

import re

import numpy as np
import pyarrow as pa

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.reading import cells, labels, names, underlyings
from heston_vae.reading.arguments import Reading, ask, listed
from heston_vae.reading.layouts import Part, Stack
from heston_vae.reading.markets import Market
from heston_vae.reading.rows import Rows, first_known, typical
from heston_vae.reading.symbols import Symbols

_MAY_BE_PERCENT = (*names.VALUES, "rate", "dividend", *names.STRIKES[1:])
_NEVER_ZERO = ("spot", "underlying_price", "forward", "discount")  # a zero there is a blank
_SIDES = {
    1.0: re.compile(r"c|c[ae]|(.*\W)?calls?(\W.*)?|认购|看涨"),
    0.0: re.compile(r"p|p[ae]|(.*\W)?puts?(\W.*)?|认沽|看跌"),
}
STYLES = {"a": 1.0, "e": 0.0}
_TRUE = re.compile(r"1(\.0)?|true|yes|y|am", re.I)


def side_of(word: str) -> float:
    return next((side for side, marks in _SIDES.items() if marks.fullmatch(word.lower())), np.nan)


def _settle_axis(columns: Part, reading: Reading) -> None:
    """Leaves one column that places options along their smiles, with numbers for its labels.

    A list may have labels too: "25P", "ATM", "90%"; or "500.00C", a strike with its type.
    """
    said = "moneyness" if reading.said("strike") == "offset" else reading.said("strike")
    present = [role for role in names.STRIKES if role in columns]
    if not present:
        return
    role = said if said in present else present[0]
    column = columns[role]
    for other in present:
        del columns[other]
    if "kind" not in columns and cells.plain_floats(column) is None:
        codes, texts = cells.distinct(column)
        found = [x if x.is_label else labels.Label() for x in map(labels.parse, texts)]
        if kinds := {label.kind for label in found} - {""}:
            are_types = role == "strike" and kinds <= {"call", "put"}
            columns["type" if are_types else "kind"] = cells.as_cells(x.kind for x in found).take(
                codes
            )
            column = cells.as_cells(label.strike for label in found).take(codes)
            role = role if are_types or kinds == {"atm"} else "delta"
    if role == "strike" and cells.has_percent_sign(column).any():
        role = "moneyness"
    columns[said if said in names.STRIKES else role] = column


def _check_unread(role: str, stack: Stack) -> None:
    """Bids that are there must not give way to last trades because we cannot read them."""
    written = [text for text in cells.distinct(stack.columns[role])[1] if not cells.is_blank(text)]
    if written:
        doubt = f"the column {stack.headings[role]!r} must hold numbers, got {listed(written, 3)}"
        if role == "price":
            raise ValueError(f"{doubt}: write them as decimals")
        raise ask(f"{doubt}. To do without bids and asks", "columns={'bid': None, 'ask': None}")


def _read_numbers(rows: Rows, stack: Stack, reading: Reading) -> None:
    """A column without any number is left out. "vol%" and the like mark cells with a percent sign."""
    for role in names.NUMERIC:
        column = stack.columns.get(role)
        values = None if column is None else stack.numbers(column)
        if values is None or np.isnan(values).all():
            if column is not None and (
                role in ("bid", "ask")
                or (role == "price" and not {"bid", "vol"} & stack.columns.keys())
            ):
                _check_unread(role, stack)
            if not any(role in stated for stated in stack.stated):
                continue
            column = stack.around(role).take(rows["part"])
            values = stack.numbers.including(stack.around(role))(column)
            reading.note(f"The {role} is the one in the title.")
        rows[role] = np.where(values == 0, np.nan, values) if role in _NEVER_ZERO else values
        if role in _MAY_BE_PERCENT:
            rows[f"{role}%"] = cells.has_percent_sign(column)


def _read_types(rows: Rows, words: cells.Cells, by_symbol: Array, reading: Reading) -> None:
    """Two unknown words for the types leave an `unnamed_side`, which prices will name."""
    codes, texts = cells.distinct(words)
    sides = np.array([side_of(text) for text in texts])
    rows["call"] = first_known(sides[codes], by_symbol)
    common = [n for n in np.flatnonzero(np.bincount(codes) > rows.size / 10) if texts[n]]
    if len(common) == 2 and np.isnan(sides[common]).any() and np.isnan(by_symbol).all():
        rows["unnamed_side"] = np.select([codes == n for n in common], [1.0, 0.0], np.nan)
    if reading.option_type is not None:
        word = str(reading.option_type).lower().removesuffix("s")
        side = side_of(checks.one_of("option_type", word, ("call", "put", "c", "p")))
        if (rows["call"] == 1 - side).all():
            doubt = f"option_type={reading.option_type!r}, but every row says the opposite"
            raise ask(doubt, "option_type=None", "columns={'type': None, 'symbol': None}")
        rows["call"] = np.nan_to_num(rows["call"], nan=side)


def typed_rows(stack: Stack, reading: Reading) -> tuple[Rows, Market]:
    """The rows of one underlying, and its market."""
    columns, part = stack.columns, stack.part_of_row
    _settle_axis(columns, reading)
    rows = Rows({"part": part, "row": np.arange(len(part))})
    _read_numbers(rows, stack, reading)
    for name, words in {"kind": labels.KINDS, "field": labels.FIELDS}.items():
        if name in columns:
            codes, texts = cells.distinct(columns[name])
            rows[name] = np.array([words.index(text or words[0]) for text in texts])[codes]
    if (rows["kind"] == labels.ATM).all():
        rows.setdefault("delta", rows.unknown())
    if "exercise" in columns:
        rows["american"] = cells.read_each(
            columns["exercise"], lambda text: STYLES.get(text[:1].lower(), np.nan)
        )
    if "morning" in columns:
        rows["morning"] = cells.read_each(columns["morning"], _TRUE.fullmatch, bool)
    if "surface" in columns:  # which of a batch
        codes, texts = cells.distinct(columns["surface"])
        numbers = stack.numbers(cells.as_cells(texts))
        rows["surface"] = (numbers if np.isfinite(numbers).any() else np.arange(len(texts)))[codes]

    blank = pa.repeat("", rows.size)
    symbols = Symbols(columns.get("symbol", blank), with_strikes="strike" not in rows)
    _read_types(rows, columns.get("type", blank), symbols.each("call"), reading)
    if symbols.are_options:
        columns["symbol_expiry"] = cells.as_cells(x.expiry for x in symbols.found).take(
            symbols.codes
        )
        if "strike" not in rows and not reading.said("strike"):
            rows.discard(*names.STRIKES)
            rows["strike"] = symbols.each("strike")
            reading.note("Strikes are taken from the symbols.")
    if not rows.axis:
        raise ask("the table has no strikes that are numbers", "columns={'strike': ...}")
    if "underlying" in columns and cells.is_number(str(columns["underlying"][0])):
        prices = stack.numbers(columns["underlying"])
        if 1 / 5 < typical(prices) / typical(rows["strike"]) < 5:  # and so no numeric ticker
            rows.setdefault("underlying_price", prices)
            del columns["underlying"]
    return rows, underlyings.keep_one(rows, stack, symbols, reading)
