"""Stored results: NumPy's .npz, never a pickle, with a JSON header and atomic writes."""

import json
import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from heston_vae.core.checks import MAX_VALUES, Array

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT = "heston-vae"
VERSION = 2
MAX_BYTES = 20 * MAX_VALUES  # the largest batch of surfaces, with its standard errors
_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")

type PathLike = str | os.PathLike[str]


class StoredFileError(ValueError):
    """A file is damaged, or is not what was asked for."""


class NewerFormatError(StoredFileError):
    """A file was written by a later release."""


@contextmanager
def atomic(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is whole.

    As with `open`, a link is followed, and an existing file keeps its permissions.
    """
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():  # a pipe or a device, which cannot be replaced
        with target.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if target.exists():
                _copy_permissions(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except PermissionError as error:
        raise PermissionError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    old.open("ab").close()  # refuses a write-protected file
    for user in (-1, old.stat().st_uid):  # the group alone, then the owner, which only root may set
        with suppress(AttributeError, OSError):  # Windows has neither
            os.chown(new, user, old.stat().st_gid)
    with suppress(OSError):  # some network drives have no modes
        shutil.copymode(old, new)


def write(path: PathLike, kind: str, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, "kind": kind, "arrays": [*arrays], **header}
    )
    with atomic(path) as file:
        np.savez(file, header=np.array(text), **arrays)


def write_csv(path: PathLike, table: "DataFrame") -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    table = table.rename(columns=as_text)
    for place, kind in enumerate(table.dtypes):
        if kind.kind in "OU":
            table.isetitem(place, table.iloc[:, place].map(as_text))
    with atomic(path) as file:
        table.to_csv(file, index=False)


def _whole_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is compared only at a member's end
            raise ValueError(f"{name} is longer than its header says")
    return array


@contextmanager
def read(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The header and arrays of a file. What fails inside the block is blamed on the file."""
    file = Path(path).expanduser().open("rb")
    try:
        with file, zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_BYTES:
                raise ValueError(f"it holds {size:,} bytes, and the limit is {MAX_BYTES:,}")
            header = json.loads(str(_whole_array(archive, "header")))
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            if header["version"] > VERSION:
                raise NewerFormatError(
                    f"{path} has format version {header['version']}, newer than this release's "
                    f"{VERSION}: upgrade heston-vae"
                )
            if header["kind"] != kind:
                raise ValueError(f"it holds a {header['kind']}")
            yield header, {name: _whole_array(archive, name) for name in header["arrays"]}
    except NewerFormatError:
        raise
    except Exception as error:  # zipfile, zlib, NumPy and json raise a dozen kinds between them
        raise StoredFileError(f"{path} is damaged or is not a {FORMAT} {kind}: {error}") from error
