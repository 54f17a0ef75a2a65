"""Finding the table in a sheet: its header, its body, and the words around it."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow.compute as pc

from heston_vae.reading import cells, labels, names, symbols
from heston_vae.reading.arguments import Reading, ask, listed
from heston_vae.reading.cells import Cells
from heston_vae.reading.names import Vocabulary
from heston_vae.reading.sources import TOP_ROWS, Sheet

Row = list[str]


class Table(NamedTuple):
    sheet: Sheet
    header: Row
    title_rows: int
    first_row: int
    is_matrix: bool = False

    @property
    def title(self) -> list[Row]:
        return self.sheet.top[: self.title_rows]

    def column(self, place: int) -> Cells:
        return self.sheet.column(place)[self.first_row :]

    @property
    def convention(self) -> str:
        """What a column of that name says of a matrix's labels, as in "spot delta"."""
        places = [n for n, name in enumerate(self.header) if name.lower().endswith("convention")]
        said = self.column(places[0])[:1].to_pylist() if places and self.is_matrix else []
        return "".join(filter(None, said)).lower()

    def check_width(self) -> None:
        """A number in the column after the header's last was split at a separator inside it."""
        beyond = max((place + 1 for place, name in enumerate(self.header) if name), default=0)
        if self.sheet.name or self.sheet.is_frame or beyond == len(self.header):
            return
        spilt = pc.match_substring_regex(self.column(beyond), r"^\s*[-\d][\d.,eE+%]*\s*$")
        if (row := pc.index(spilt, True).as_py()) >= 0:
            line = [self.column(place)[row].as_py() for place in range(beyond + 1)]
            raise ValueError(
                f"the row {line!r:.200} has more cells than the header: a number that holds the "
                'separator must be in quotation marks, as in "1,413.90", and every column must have a name'
            )


def joined(upper: Row, lower: Row) -> Row:
    """Two rows of a header as one. A merged cell stands at the left of the columns that it spans."""
    header, spanning = [], ""
    for above, below in zip(upper, lower, strict=True):
        spanning = above or spanning
        header.append(f"{spanning} {below}".strip() if below else above)
    return header


def _lists_options(header: Row, vocabulary: Vocabulary) -> bool:
    roles = {column.role for column in vocabulary.read(header)}
    if not roles & {*names.VALUES}:
        return False
    is_wide_history = sum(labels.parse(header[n]).is_whole for n in label_places(header)) > 1
    return bool(roles & {*names.STRIKES}) or ("symbol" in roles and not is_wide_history)


def _with_symbols_named(rows: list[Row], vocabulary: Vocabulary) -> Row:
    """The first row, in which a column of option symbols is called so, whatever its name."""
    header, below = rows[0], rows[-1]
    roles = [column.role for column in vocabulary.read(header)]
    if "symbol" in roles or "symbol" in vocabulary.ignored or not {*roles} & {*names.VALUES}:
        return header
    return [
        f"symbol ({name})" if symbols.parse(cell).expiry else name
        for name, cell in zip(header, below, strict=True)
    ]


def _find_list(sheet: Sheet, vocabulary: Vocabulary) -> Table | None:
    for number, row in enumerate(sheet.top):
        if _lists_options(
            row := _with_symbols_named(sheet.top[number : number + 2], vocabulary), vocabulary
        ):
            return Table(sheet, row, number, number + 1)
        if number and not any(map(cells.is_number, row + sheet.top[number - 1])):
            # Bid and Ask under Calls and Puts, with Strike merged over both rows.
            header = [
                below or above for above, below in zip(sheet.top[number - 1], row, strict=True)
            ]
            if _lists_options(header, vocabulary):
                return Table(sheet, header, number, number + 1)
    return None


def label_places(header: Row) -> list[int]:
    return [place for place, text in enumerate(header) if text and labels.parse(text).is_label]


def _repeats(header: Row) -> bool:
    found = [labels.parse(header[place]) for place in label_places(header)]
    return len(set(found)) < len(found) or not any(x.has_strike or x.maturity for x in found)


def _find_matrix(sheet: Sheet) -> Table | None:
    """Labels along the top, after a corner that is blank or a name. They may take several rows."""
    top = sheet.top
    widest = max((sum(map(bool, row)) for row in top), default=0)
    for number, row in enumerate(top[:-1]):
        inside = label_places(row)
        enough = len(inside) > 1 or any(labels.parse(row[place]).kind for place in inside)
        is_wide = any(labels.parse(row[place]).is_whole for place in inside)
        if not enough or (inside[0] == 0 and not is_wide) or sum(map(bool, row)) < widest - 2:
            continue
        first = last = number
        header = row
        while _repeats(header) and last + 2 < len(top):
            if min(label_places(top[last + 1]), default=0) < inside[0]:
                break
            last += 1
            header = joined(header, top[last])
        while _repeats(header) and first and any(top[first - 1][inside[0] :]):
            first -= 1
            header = joined(top[first], header)
        # A corner's name may be in any of those rows, or in one of its own, as pandas writes it.
        last += not any(top[last + 1][inside[0] :])
        for place in range(inside[0]):
            header[place] = next((r[place] for r in top[first : last + 1][::-1] if r[place]), "")
        found = [labels.parse(header[place]) for place in label_places(header)]
        if any(label.has_strike or label.maturity for label in found):
            return Table(sheet, header, first, last + 1, is_matrix=True)
    return None


def _no_header(sheet: Sheet) -> ValueError:
    fullest = max(sheet.top, key=lambda row: sum(map(bool, row)), default=[])
    doubt = (
        f"{sheet.file or 'the table'} has no header with a strike and a price or vol, and no matrix of "
        f"vols, in its first {TOP_ROWS} rows; the widest is {listed(filter(None, fullest), 30)}"
    )
    return ask(doubt, "columns={'strike': ..., 'expiry': ..., 'type': ..., 'bid': ..., 'ask': ...}")


def _check_named_columns(sheets: list[Sheet], vocabulary: Vocabulary) -> None:
    rows = [row for sheet in sheets for row in sheet.top]
    for name in vocabulary.own:
        if not any(names.places_of(name, row) for row in rows):
            fullest = max(rows, key=lambda row: sum(map(bool, row)), default=[])
            garbled = "" if name.isascii() else "; if that is garbled, name its encoding="
            raise ValueError(
                f"columns names {name!r}, but the table has {listed(filter(None, fullest), 60)}{garbled}"
            )


def tables_in(sheets: list[Sheet], vocabulary: Vocabulary, reading: Reading) -> Iterator[Table]:
    """Of one file's sheets. Beside lists of options, what looks like a matrix is a scratch sheet."""
    _check_named_columns(sheets, vocabulary)
    tables = [_find_list(sheet, vocabulary) for sheet in sheets]
    if not any(tables):
        tables = [_find_matrix(sheet) for sheet in sheets]
    if not any(tables):
        raise _no_header(sheets[0])
    for sheet, table in zip(sheets, tables, strict=True):
        if table:
            table.check_width()
            yield table
        else:
            reading.note(
                f"The sheet {sheet.name!r} holds no table like the others, and was left out."
            )
