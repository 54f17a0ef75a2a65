"""Results that are stored, and reused while the call that made them stays the same."""

import inspect
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from heston_vae.core.fingerprint import fingerprint
from heston_vae.core.progress import note
from heston_vae.core.storage import NewerFormatError, PathLike, StoredFileError


class Storable(Protocol):
    settings: dict[str, Any]

    def save(self, path: PathLike) -> None: ...


def _file_stamps(argument: object) -> list[tuple[str, int, int]]:
    """An argument that names files, or a folder of them, stands for those as they are now."""
    if isinstance(argument, partial):
        return _file_stamps([argument.args, argument.keywords])
    if isinstance(argument, list | tuple | dict):
        items = argument.values() if isinstance(argument, dict) else argument
        return [stamp for item in items for stamp in _file_stamps(item)]
    with suppress(OSError, ValueError):
        if isinstance(argument, str | os.PathLike) and argument:
            path = Path(argument).expanduser()
            files = filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path])
            return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return []


def cached[Stored: Storable](
    stem: PathLike,
    load: Callable[[Path], Stored],
    make: Callable[..., Stored],
    *arguments: object,
    **options: Any,
) -> Stored:
    """`make(*arguments, **options)`, or the file that the same call left beside `stem`.

    The file's name holds a hash of the arguments and of `make`'s code, so results with other settings
    are kept too. A damaged file is made again. If `make` takes a `checkpoint`, as `train` does, it is
    given one beside that file.
    """
    files = _file_stamps([make, arguments, {**options, "checkpoint": None}])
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
