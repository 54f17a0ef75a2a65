"""Stored results: NumPy's .npz, never a pickle, with a JSON header and atomic writes."""

import json
import os
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from heston_vae import __version__
from heston_vae.core.checks import MAX_VALUES

FORMAT = "heston-vae"
VERSION = 1
MAX_BYTES = 20 * MAX_VALUES  # the largest batch of surfaces, with its standard errors

PathLike: TypeAlias = str | os.PathLike[str]


class StoredFileError(ValueError):
    """A file is damaged, or is not what was asked for."""


class NewerFormatError(StoredFileError):
    """A file was written by a later release."""


@contextmanager
def atomic(path: PathLike) -> Iterator[Any]:
    """A binary file that takes the place of `path` only once it is whole."""
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write(path: PathLike, kind: str, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, "kind": kind, "arrays": [*arrays], **header}
    )
    with atomic(path) as file:
        np.savez(file, header=np.array(text), allow_pickle=False, **arrays)


@contextmanager
def read(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The header and arrays of a file. What fails inside the block is blamed on the file."""
    file = Path(path).expanduser().open("rb")
    try:
        with file, np.lib.npyio.NpzFile(file) as archive:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if size > MAX_BYTES:
                raise ValueError(f"it holds {size:,} bytes, and the limit is {MAX_BYTES:,}")
            header = json.loads(str(archive["header"]))
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            if header["version"] > VERSION:
                raise NewerFormatError(
                    f"{path} has format version {header['version']}, newer than this release's "
                    f"{VERSION}: upgrade heston-vae"
                )
            if header["kind"] != kind:
                raise ValueError(f"it holds a {header['kind']}")
            yield header, {name: archive[name] for name in header["arrays"]}
    except NewerFormatError:
        raise
    except Exception as error:  # zipfile, zlib, NumPy and json raise a dozen kinds between them
        raise StoredFileError(f"{path} is damaged or is not a {FORMAT} {kind}: {error}") from error


class Storable(Protocol):
    settings: dict[str, Any]

    def save(self, path: PathLike) -> None: ...


Stored = TypeVar("Stored", bound=Storable)


def fingerprint(value: Any) -> str:
    """A short hash of settings: JSON values, arrays, and objects such as a Grid or a Surface."""

    def describe(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return [item.shape, item.dtype.str, sha256(item.tobytes()).hexdigest()]
        if hasattr(item, "to_numpy"):  # a table
            return [list(item), item.to_numpy(float)]
        return vars(item) if hasattr(item, "__dict__") else str(item)

    return sha256(json.dumps(value, sort_keys=True, default=describe).encode()).hexdigest()[:16]


def cached(
    stem: PathLike,
    load: Callable[[Path], Stored],
    make: Callable[..., Stored],
    *arguments: Any,
    **options: Any,
) -> Stored:
    """`make(*arguments, **options)`, or the file that the same call left beside `stem`.

    The file's name holds a hash of the call, so results with other settings are kept too. A damaged
    file is made again, and work cut short by an interrupt is not stored.
    """
    key = fingerprint([__version__, make.__name__, arguments, options])
    path = Path(f"{stem}-{key}.npz")
    try:
        found = load(path)
        if found.settings.get("cache_key") == key:
            return found
    except NewerFormatError:
        raise
    except (FileNotFoundError, StoredFileError):
        pass
    result = make(*arguments, **options)
    if not result.settings.get("interrupted"):
        result.settings["cache_key"] = key
        result.save(path)
    return result
