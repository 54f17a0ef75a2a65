"""Tables of any shape, brought to one row for each option and stacked. Cells are still text."""

import itertools
import re
from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heston_vae.core import checks
from heston_vae.reading import cells, names, titles
from heston_vae.reading.arguments import Reading, listed
from heston_vae.reading.cells import Cells, Numbers
from heston_vae.reading.matrix import Matrix
from heston_vae.reading.names import Column, Vocabulary
from heston_vae.reading.sources import Source, sheets_of
from heston_vae.reading.tables import Table, tables_in

type Part = dict[str, Cells]  # by role
MAX_ROWS = 10_000_000
_IN_PERCENT = (*names.VOLS, "rate", "dividend")


class Stack:
    """The cells of all tables by role, and what is known of each part: a table, or one side of it."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self.vocabulary = reading, Vocabulary(reading.columns)
        self._parts: list[Part] = []
        self.sizes: list[int] = []
        self.origins: list[str] = []  # the sheet's name, or else the file's
        self.stated: list[dict[str, str]] = []  # what is said around it
        self.headings: dict[str, str] = {}  # the name of each role's column
        self.has_matrix = self.has_sheets = False

    def add(self, part: Part, table: Table, stated: dict[str, str]) -> None:
        self._parts.append(part)
        self.sizes.append(len(next(iter(part.values()))))
        self.origins.append(table.sheet.name or table.sheet.file)
        self.stated.append(
            {key: text for key, text in stated.items() if key not in self.vocabulary.ignored}
        )
        self.has_matrix |= table.is_matrix
        self.has_sheets |= bool(table.sheet.name)
        checks.whole("the number of rows in all", sum(self.sizes), 0, MAX_ROWS)

    @cached_property
    def columns(self) -> Part:
        def whole(role: str) -> Cells:
            sized = zip(self._parts, self.sizes, strict=True)
            return pa.concat_arrays(
                [part[role] if role in part else pa.repeat("", size) for part, size in sized]
            )

        return {role: whole(role) for role in dict.fromkeys(itertools.chain(*self._parts))}

    @cached_property
    def numbers(self) -> Numbers:
        roles = (*names.NUMERIC, *names.MATURITIES)
        return Numbers(
            [self.columns[role] for role in roles if role in self.columns], self._reading
        )

    @property
    def part_of_row(self) -> checks.Indices:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def only(self, rows: checks.Indices, reading: Reading) -> "Stack":
        """A copy with some of the rows, in order."""
        some = copy(self)
        some.columns = {role: column.take(rows) for role, column in self.columns.items()}
        parts = np.searchsorted(np.cumsum(self.sizes), rows, "right")
        some.sizes, some._reading = np.bincount(parts, minlength=len(self.sizes)).tolist(), reading
        return some

    def around(self, key: str) -> Cells:
        """What is said around each part, as one cell for each."""
        return cells.as_cells(stated.get(key, "") for stated in self.stated)

    def mentions(self, pattern: str) -> bool:
        """In a title, a header or a sheet's name; in lower case, with spaces for punctuation."""
        return any(re.search(pattern, words) for words in {one["words"] for one in self.stated})


def _sides_by_place(table: Table, columns: list[Column]) -> list[Column] | None:
    """For calls beside puts under the same names."""
    simple = [names.simplified(name) for name in table.header]
    is_own = [column.role in (*names.VALUES, "symbol", "delta") for column in columns]
    repeated = [
        n for n, name in enumerate(simple) if name in simple[:n] and columns[n].role in names.VALUES
    ]
    if not repeated:
        return None
    first = simple.index(simple[repeated[0]])
    between = (n for n in range(first, repeated[0]) if columns[n].role in ("strike", "symbol"))
    split = next(between, repeated[0])
    return [
        column._replace(side="left" if n < split else "right") if is_own[n] else column
        for n, column in enumerate(columns)
    ]


def _names_of_halves(table: Table) -> dict[str, str]:
    """From the words above them. Without any, prices will show which half holds the calls."""
    for row in [table.header, *table.title[::-1]]:
        words = list(dict.fromkeys(re.findall("call|put", " ".join(row).lower())))
        if len(words) == 2 and sum(bool(re.search("call|put", cell, re.I)) for cell in row) > 1:
            return dict(zip(("left", "right"), words, strict=True))
    return {}


def _listed_parts(table: Table, vocabulary: Vocabulary) -> Iterator[tuple[dict[str, int], str]]:
    """The places of each side's columns, and the side's name."""
    columns = vocabulary.read(table.header)
    sides = list(dict.fromkeys(c.side for c in columns if c.side and c.role in names.VALUES))
    unsided = [column for column in columns if not column.side and column.role in names.VALUES]
    if len(sides) < 2 and (placed := _sides_by_place(table, columns)):
        for half in ("left", "right"):
            places = names.best_places(table.header, placed, half)
            yield places, _names_of_halves(table).get(half, half)
    elif len(sides) == 2 or (sides and (not unsided or vocabulary.given("price"))):
        for side in sides:
            yield names.best_places(table.header, columns, side), side
    else:
        whose = next((c.side for c in columns if c.role == "delta" and c.side), "")
        by_delta = whose and not any(column.role == "strike" for column in columns)
        side = whose if by_delta else ""
        named = table.sheet.name or table.sheet.file
        words = set(re.findall(r"(?<![a-z])(call|put)s?(?![a-z])", named.lower()))
        places = names.best_places(table.header, columns, side)
        is_named = len(words) == 1 and not {"type", "symbol"} & places.keys()
        yield places, side or (words.pop() if is_named else "")


def _picked(table: Table, places: dict[str, int], stack: Stack) -> Part:
    """A percent sign in a column's name goes to each of its cells."""
    part = {}
    for role, place in places.items():
        column, name = table.column(place), table.header[place]
        if role in _IN_PERCENT and names.says_percent(name):
            column = pc.binary_join_element_wise(column, "%", "")
        part[role] = column
        stack.headings.setdefault(role, name)
    return part


def _add(table: Table, stack: Stack, reading: Reading) -> None:
    stated = titles.stated_around(table)
    if table.is_matrix:
        vols = Matrix(table, stack.vocabulary, reading)
        stack.add(vols.part(_picked(table, vols.beside, stack), stated), table, stated)
        return
    for places, side in _listed_parts(table, stack.vocabulary):
        part = _picked(table, places, stack)
        if not {*names.MATURITIES, "symbol"} & part.keys():
            part["section"] = table.column(0)
        if side:
            part["type"] = pa.repeat(side, len(next(iter(part.values()))))
        stack.add(part, table, stated)


def stacked(source: Source, reading: Reading) -> Stack:
    stack = Stack(reading)
    # A workbook's sheets are judged together, and any other sheet alone.
    for _, sheets in itertools.groupby(
        sheets_of(source, reading), lambda s: s.file if s.name else object()
    ):
        for table in tables_in(list(sheets), stack.vocabulary, reading):
            _add(table, stack, reading)
    if not sum(stack.sizes):
        raise ValueError("the table must have rows under its header, and has none")
    if len(origins := dict.fromkeys(filter(None, stack.origins))) > 1:
        reading.note(f"These were stacked: {listed(origins)}.")
    if roles := [f"{name!r} as {role.replace('_', ' ')}" for role, name in stack.headings.items()]:
        reading.note(f"Columns were read: {', '.join(roles)}.")
    return stack
