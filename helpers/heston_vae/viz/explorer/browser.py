"""The two things that only the browser knows: a dropped file, and whether a button is held down."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
from traitlets import Int

from heston_vae.reading.sources import MAX_BYTES

_HERE = Path(__file__).parent


class DropZone(anywidget.AnyWidget):
    """A file comes in parts, since a server takes no message of over 10 MB."""

    _esm = (_HERE / "drop_zone.js").read_text("utf-8")
    limit = Int(MAX_BYTES).tag(sync=True)

    def __init__(self, receive: Callable[[str, bytes], None]) -> None:
        super().__init__()
        self._receive, self._parts = receive, list[bytes]()
        self.on_msg(self._take)

    def _take(self, _: Any, part: dict[str, Any], buffers: list[memoryview]) -> None:
        self._parts = [*self._parts[: part["number"]], *map(bytes, buffers)]
        if part["is_last"]:
            content, self._parts = b"".join(self._parts), []
            self._receive(part["name"], content)


class Pointer(anywidget.AnyWidget):
    """Reports presses and releases within the explorer. It also carries the style sheet."""

    _esm = (_HERE / "pointer.js").read_text("utf-8")
    _css = (_HERE / "explorer.css").read_text("utf-8")

    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__()
        self.on_msg(lambda _, event, __: report(event["what"]))
