"""Results that are stored, and reused while the call that made them stays the same."""

import inspect
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from heston_vae.core.fingerprint import fingerprint
from heston_vae.core.progress import note
from heston_vae.core.storage import NewerFormatError, PathLike, StoredFileError


class Storable(Protocol):
    settings: dict[str, Any]

    def save(self, path: PathLike) -> None: ...


Stored = TypeVar("Stored", bound=Storable)


def _file_stamp(argument: Any) -> tuple[int, int] | None:
    """An argument that names a file stands for that file as it is now."""
    with suppress(OSError, ValueError):
        if (
            isinstance(argument, str | os.PathLike)
            and (path := Path(argument).expanduser()).is_file()
        ):
            return path.stat().st_size, path.stat().st_mtime_ns
    return None


def cached(
    stem: PathLike,
    load: Callable[[Path], Stored],
    make: Callable[..., Stored],
    *arguments: Any,
    **options: Any,
) -> Stored:
    """`make(*arguments, **options)`, or the file that the same call left beside `stem`.

    The file's name holds a hash of the arguments and of `make`'s code, so results with other settings
    are kept too. A damaged file is made again. If `make` takes a `checkpoint`, as `train` does, it is
    given one beside that file.
    """
    files = [_file_stamp(argument) for argument in (*arguments, *options.values())]
    key = fingerprint([make, arguments, sorted(options.items()), files])
    path = Path(f"{stem}-{key}.npz").expanduser()
    try:
        found = load(path)
        if found.settings.get("cache_key") == key:
            made = time.strftime("%Y-%m-%d %H:%M", time.localtime(path.stat().st_mtime))
            note(f"Loaded {path.name}, which the same code and settings stored on {made}")
            return found
    except NewerFormatError:
        raise
    except (FileNotFoundError, StoredFileError):
        pass
    if "checkpoint" in inspect.signature(make).parameters:
        options.setdefault("checkpoint", path.with_suffix(".interrupted.npz"))
    result = make(*arguments, **options)
    result.settings["cache_key"] = key
    result.save(path)
    return result
