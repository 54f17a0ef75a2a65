"""Hashes of the package's own code, so that nothing made by other code is reused."""

import re
from functools import cache
from hashlib import sha256
from pathlib import Path

PACKAGE = "heston_vae"
_FOLDER = Path(__file__).parents[1]
_IMPORT = re.compile(rb"from (heston_vae[\w.]*) import (\([^)]*\)|.*)")


def read_sources() -> dict[str, bytes]:
    """Each module's text, by its dotted name."""
    return {
        ".".join([PACKAGE, *path.relative_to(_FOLDER).with_suffix("").parts]): path.read_bytes()
        for path in _FOLDER.rglob("[a-z_]*.py")
    }


SOURCES_AT_START = read_sources()  # what is running, even if a file is edited afterwards


@cache
def _imports(text: bytes) -> set[str]:
    """The names that a module imports from the package; some of them are modules."""
    names = set()
    for home, listed in _IMPORT.findall(text):
        names |= {home, *(home + b"." + name for name in re.findall(rb"\w+", listed))}
    return {name.decode() for name in names}


def source_hash(module: str, sources: dict[str, bytes] = SOURCES_AT_START) -> str:
    """Of a module and all that it imports from the package, directly or not; or of the whole package."""
    reached: set[str] = set()
    waiting = set(sources) if module == PACKAGE else {module}
    while waiting:
        name = waiting.pop()
        reached.add(name)
        waiting |= (_imports(sources[name]) & sources.keys()) - reached
    return sha256(b"".join(sources[name] for name in sorted(reached))).hexdigest()
