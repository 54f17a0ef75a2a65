"""Files, folders and DataFrames become sheets, whose cells are all text."""

import bz2
import csv
import datetime
import gzip
import io
import itertools
import lzma
import os
import re
import statistics
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from heston_vae.core import checks
from heston_vae.core.quotes import MAX_QUOTES
from heston_vae.core.storage import PathLike
from heston_vae.reading.arguments import Reading, listed
from heston_vae.reading.cells import Cells

type Source = PathLike | pd.DataFrame | pd.Series | Iterable[PathLike | pd.DataFrame]
MAX_BYTES, MAX_COLUMNS, MAX_FILES = 300_000_000, 2000, 20_000
TOP_ROWS, _LAST_ROWS = 60, 3  # where a header and a footer are looked for
_SEPARATORS, _UNSPLIT = "\t;,|", re.compile(r"[\t;|]|,.*,")
# Among more encodings than these, a table's few letters are too little to tell them apart.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "gb2312"]
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_TABLE_PATH = re.compile(
    r"(?!(.*/)?[.~_]).*\.(csv|tsv|txt|dat|xls[xmb]?|ods|parquet|pq|gz|bz2|xz|zip)", re.I
)


class Sheet(NamedTuple):
    file: str
    name: str  # in its workbook
    top: list[list[str]]  # the first rows, all of one width
    footer: Callable[[], list[list[str]]]
    column: Callable[[int], Cells]  # whole, by position; converted only if it is asked for
    is_frame: bool = False


def text_of(cell: object) -> str:
    if isinstance(cell, datetime.timedelta | np.timedelta64) and not pd.isna(cell):
        return f"{pd.Timedelta(cell) / pd.Timedelta(days=1):.12f} days"
    return "" if pd.isna(cell) is True else str(cell).strip().removesuffix(" 00:00:00")


def _texts(values: pd.Series) -> Cells:
    if values.dtype.kind in "iuf" or isinstance(values.dtype, pd.StringDtype):
        return pa.chunked_array(pa.array(values).cast(pa.string())).combine_chunks()
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise ValueError(f"the column {values.name!r} must hold numbers, dates or text") from None
    return pa.array([*map(text_of, distinct), ""]).take(codes % (len(distinct) + 1))


def _check_size(rows: int, columns: int) -> None:
    checks.whole("the number of rows", rows, 0, MAX_QUOTES)
    checks.whole("the number of columns", columns, 0, MAX_COLUMNS)
    checks.affordable("the table", (rows, columns))


def _frame_sheet(frame: pd.DataFrame, labels: list[list[str]], file: str, name: str) -> Sheet:
    """`labels` are the rows that stand above the frame's own."""
    _check_size(*frame.shape)

    def rows(part: pd.DataFrame) -> list[list[str]]:
        return [list(map(text_of, row)) for row in part.to_numpy(object)]

    def column(place: int) -> Cells:
        above = pa.array([row[place] for row in labels], pa.string())
        return pa.concat_arrays([above, _texts(frame.iloc[:, place])])

    top = labels + rows(frame.head(TOP_ROWS))
    return Sheet(file, name, top, lambda: rows(frame.tail(_LAST_ROWS)), column, bool(labels))


def _labelled_sheet(frame: pd.DataFrame, file: str) -> Sheet:
    # An index is data if it has a name, or if it labels the rows of a matrix.
    if any(frame.index.names) or not isinstance(frame.index, pd.RangeIndex):
        blanks = ["" if name is None else name for name in frame.index.names]
        frame = frame.reset_index(names=blanks, allow_duplicates=True)
    levels = map(frame.columns.get_level_values, range(frame.columns.nlevels))
    labels = [[re.sub(r"^Unnamed: \w+$", "", text_of(name)) for name in level] for level in levels]
    return _frame_sheet(frame, labels, file, "")


def _first_rows(head: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    return list(itertools.islice(filter(None, rows), TOP_ROWS))


def _likely_separator(head: str) -> str:
    """The one that leaves the most cells whole. A cell may keep one comma, as its decimal mark."""

    def whole_cells(separator: str) -> int:
        rows = (row for row in _first_rows(head, separator) if len(row) > 1)
        return sum(not _UNSPLIT.search(cell) for row in rows for cell in row)

    counts = {mark: whole_cells(mark) for mark in _SEPARATORS if mark in head}
    best = max(counts, key=counts.__getitem__, default=" ")
    is_spaced = counts.get(best, 0) < min(head.strip().count("\n"), TOP_ROWS) and " " in head
    return " " if is_spaced else best


def _text_sheet(data: bytes, file: str, reading: Reading) -> Sheet:
    encodings = [reading.encoding] if reading.encoding else _ENCODINGS
    decoded = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded).lstrip("\ufeff")):
        raise ValueError("it must be a workbook, Parquet, or text; if text, name its encoding=")
    head = "".join(text[:200_000].lstrip("\r\n").splitlines(keepends=True)[: 4 * TOP_ROWS])
    separator = reading.separator or _likely_separator(head)
    if not (isinstance(separator, str) and separator in (*_SEPARATORS, *" :~^")):
        raise ValueError(f"separator must be one mark, such as ';' or '\\t', got {separator!r}")
    if separator == " ":
        head, text = (re.sub(r"(?m)^ +| +(?= |\r?$)", "", part) for part in (head, text))
    elif f'{separator} "' in head:
        head, text = (part.replace(f'{separator} "', f'{separator}"') for part in (head, text))
    top = _first_rows(head, separator)
    if not any(map(any, top)):
        raise ValueError("it must hold a table, and is empty")
    if not text.isascii():
        reading.note(f"The text was read as {decoded.encoding}.")

    # Arrow reads the rows of the usual width. Titles and short rows are put back in their places.
    usual = statistics.mode(map(len, reversed(top)))
    _check_size(text.count("\n"), max(map(len, top)))
    ragged: dict[int, list[str]] = {}

    def keep(row: Any) -> str:
        ragged[row.number - 1] = _first_rows(row.text, separator)[0]
        return "skip"

    names = [str(place) for place in range(usual)]
    table = arrow_csv.read_csv(
        pa.py_buffer(text.encode() + b"\n"),
        arrow_csv.ReadOptions(use_threads=False, column_names=names, block_size=2**30),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=keep
        ),
        arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )
    if any(row[-1].count("\n") > 1 for row in ragged.values()):
        raise ValueError("a quotation mark is opened and never closed")
    width = max([usual, *map(len, ragged.values())])
    _check_size(len(table) + len(ragged), width)
    is_ragged = np.isin(np.arange(len(table) + len(ragged)), list(ragged))
    order = np.where(is_ragged, len(table) + is_ragged.cumsum(), (~is_ragged).cumsum()) - 1

    def column(place: int) -> Cells:
        cells = table[place].combine_chunks() if place < usual else pa.repeat("", len(table))
        odd = pa.array([row[place] if place < len(row) else "" for row in ragged.values()], "str")
        return pa.concat_arrays([cells, odd]).take(order) if ragged else cells

    def footer() -> list[list[str]]:
        return _first_rows("\n".join(text[-2000:].split("\n")[1:][-_LAST_ROWS:]), separator)

    padded = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in top]
    return Sheet(file, "", padded, footer, column)


def _workbook_sheets(data: bytes, file: str, reading: Reading) -> list[Sheet]:
    with warnings.catch_warnings(), pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
        warnings.filterwarnings("ignore", "The default load_merged_cells")  # calamine's, to pandas
        names, given, found = book.sheet_names, reading.sheet, []
        wanted = [given] if isinstance(given, str | int) else names if given is None else given
        for name in wanted:
            name = names[name] if isinstance(name, int) and 0 <= name < len(names) else name
            if name not in names:
                raise ValueError(f"sheet must be one of {listed(names, 30)}, got {name!r}")
            cells = pd.read_excel(book, name, header=None, dtype=object, keep_default_na=False)
            found.append(_frame_sheet(cells, [], file, str(name)))
    return found


def _limited(stream: IO[bytes]) -> bytes:
    with stream:
        parts = itertools.islice(iter(lambda: stream.read(MAX_BYTES // 10), b""), 11)
        data = b"".join(parts)
    checks.whole("the unpacked size in bytes", len(data), 0, MAX_BYTES)
    return data


def _sheets_in(data: bytes, file: str, reading: Reading, packed: bool = False) -> Iterator[Sheet]:
    """The first bytes say what a file is; its name is often wrong."""
    for magic, unpack in _UNPACKERS.items():
        if data.startswith(magic):
            data = _limited(unpack(io.BytesIO(data)))
    if data.startswith(b"PK\3\4"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(member.file_size for member in archive.infolist())
        checks.whole("the unpacked size in bytes", size, 0, MAX_BYTES)
        if packed or {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            yield from _workbook_sheets(data, file, reading)
            return
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        for member in _tables_among(files) if len(files) > 1 else files:
            yield from _sheets_in(archive.read(member), member, reading, packed=True)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        yield from _workbook_sheets(data, file, reading)
    elif data.startswith(b"PAR1"):
        from pyarrow import parquet

        metadata = parquet.read_metadata(pa.BufferReader(data))
        _check_size(metadata.num_rows, metadata.num_columns)
        yield _labelled_sheet(pd.read_parquet(io.BytesIO(data)), file)
    else:
        yield _text_sheet(data, file, reading)


def _tables_among(files: Iterable[str]) -> list[str]:
    found = sorted(file for file in files if _TABLE_PATH.fullmatch(file))
    checks.whole("the number of tables in a folder or archive", len(found), 1, MAX_FILES)
    return found


def _file_sheets(path: Path, name: str, reading: Reading) -> Iterator[Sheet]:
    checks.whole("the file's size in bytes", path.stat().st_size, 0, MAX_BYTES)
    data = path.read_bytes()
    try:
        yield from _sheets_in(data, name, reading)
    except MemoryError:
        raise
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise ValueError(f"{name} cannot be read: {error}") from error


def sheets_of(source: Source, reading: Reading) -> Iterator[Sheet]:
    if isinstance(source, pd.DataFrame | pd.Series):
        yield _labelled_sheet(pd.DataFrame(source), "")
    elif isinstance(source, list | tuple | Iterator) and not isinstance(source, io.IOBase):
        for part in source:
            yield from sheets_of(part, reading)
    elif not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise ValueError(f"source must be a path or a DataFrame, or a list of them; got {kind}")
    elif (path := Path(source).expanduser()).is_dir():
        files = (file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        for file in _tables_among(itertools.islice(files, 5 * MAX_FILES)):
            yield from _file_sheets(path / file, file, reading)
    else:
        yield from _file_sheets(path, path.name, reading)
