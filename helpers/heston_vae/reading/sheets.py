"""From a file or a DataFrame to sheets of cells, each with its header found."""

import io
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from heston_vae.core import checks
from heston_vae.core.quotes import MAX_QUOTES
from heston_vae.core.storage import PathLike
from heston_vae.reading import matrix, names
from heston_vae.reading.names import Vocabulary

MAX_BYTES = 300_000_000
MAX_COLUMNS = 2000
_HEADER_WITHIN = 60  # rows


class Sheet(NamedTuple):
    name: str
    title: str  # whatever stands above the header
    header: list[str]
    body: pd.DataFrame  # columns by position


def texts(row: Iterable[object]) -> list[str]:
    return ["" if pd.isna(cell) else str(cell).strip() for cell in row]


def _header_row(rows: list[list[str]], vocabulary: Vocabulary) -> int | None:
    for number, row in enumerate(rows):
        roles = {vocabulary.look_up(cell)[0] for cell in row}
        if roles & {*names.STRIKES} and roles & {*names.VALUES}:
            return number
    widest = max((sum(map(bool, row)) for row in rows), default=0)
    fits = (matrix.is_header(row, vocabulary) and sum(map(bool, row)) >= widest - 1 for row in rows)
    return next((number for number, found in enumerate(fits) if found), None)


def _from_cells(name: str, cells: pd.DataFrame, vocabulary: Vocabulary) -> Sheet | None:
    checks.whole("the number of rows", len(cells), 0, MAX_QUOTES)
    top = [texts(row) for row in cells.head(_HEADER_WITHIN).itertuples(index=False)]
    number = _header_row(top, vocabulary)
    if number is None:
        return None
    title = "\n".join(",".join(row) for row in top[:number])
    return Sheet(name, title, top[number], cells.iloc[number + 1 :].dropna(how="all"))


def _text_cells(path: Path) -> pd.DataFrame:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    checks.whole("the number of rows", text.count("\n"), 0, MAX_QUOTES)
    if not text.strip() or "\0" in text:
        raise ValueError(f"{path} must be an xlsx workbook or a table in UTF-8 text, and not empty")
    lines = [line for line in text[:200_000].splitlines() if line.strip()][:_HEADER_WITHIN]
    # Commas come last, because they are also decimal marks in files that use another separator.
    separator = next((s for s in "\t;|" if 2 * sum(s in line for line in lines) > len(lines)), ",")
    width = max((line.count(separator) + 1 for line in lines), default=1)
    checks.whole("the number of columns", width, 1, MAX_COLUMNS)
    checks.affordable("the table", (width, text.count("\n")))
    options = {"header": None, "names": range(width), "dtype": object, "skipinitialspace": True}
    return pd.read_csv(io.StringIO(text), sep=separator, index_col=False, **options)


def read_cells(source: PathLike | pd.DataFrame) -> dict[str, pd.DataFrame]:
    if isinstance(source, pd.DataFrame):
        # An index is data if it has a name, or if it labels the rows of a matrix.
        labelled = any(source.index.names) or not isinstance(source.index, pd.RangeIndex)
        frame = source.reset_index(allow_duplicates=True) if labelled else source
        header = [" ".join(map(str, n)) if isinstance(n, tuple) else n for n in frame.columns]
        return {"": pd.DataFrame([header, *frame.to_numpy(object)], dtype=object)}
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"source must be a path or a DataFrame, got {type(source).__name__}")
    path = Path(source).expanduser()
    checks.whole("the file's size in bytes", path.stat().st_size, 0, MAX_BYTES)
    if not zipfile.is_zipfile(path):
        return {"": _text_cells(path)}
    with zipfile.ZipFile(path) as archive:
        checks.whole(
            "the workbook's unpacked size",
            sum(f.file_size for f in archive.infolist()),
            0,
            MAX_BYTES,
        )
    return pd.read_excel(path, sheet_name=None, header=None, dtype=object, engine="openpyxl")


def read_sheets(source: PathLike | pd.DataFrame, vocabulary: Vocabulary) -> list[Sheet]:
    try:
        found = read_cells(source)
    except (pd.errors.ParserError, zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"{source} is not a readable CSV or xlsx file: {error}") from error
    sheets = [_from_cells(name, cells, vocabulary) for name, cells in found.items()]
    if not any(sheets):
        first = next((texts(cells.iloc[0]) for cells in found.values() if len(cells)), [])
        raise ValueError(
            f"no header with a strike and a price or vol, and no matrix of vols, was found in the first "
            f"{_HEADER_WITHIN} rows, which start {first!r:.200}. Text must be UTF-8. Name other columns "
            'with columns={"strike": ..., "expiry": ..., "bid": ..., "ask": ...}'
        )
    return [sheet for sheet in sheets if sheet]
