"""A file of quotes, read and fitted without code. The reader's questions become fields."""

import tempfile
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from heston_vae.latent.model import Model
from heston_vae.reading import answers
from heston_vae.viz.explorer.browser import DropZone

_LOOK = {"layout": {"width": "auto"}, "style": {"description_width": "96px"}}


class FilePanel(widgets.VBox):
    """`opened` is given a refined fit, or a history's fits."""

    def __init__(self, model: Model, opened: Callable[[Any], None]) -> None:
        self._model, self._opened = model, opened
        self._file: tuple[str, bytes] | None = None
        self.fields: dict[str, widgets.Combobox] = {}
        self.report, self._form = widgets.HTML(), widgets.VBox()
        self._again = widgets.Button(
            description="Read again", layout={"display": "none", "flex": "0 0 auto"}
        )
        self._again.on_click(lambda _: self.read())
        super().__init__([DropZone(self.receive), self._form, self._again, self.report])

    def receive(self, name: str, content: bytes) -> None:
        self._file, self.fields, self._form.children = (
            (Path(name).name or "quotes", content),
            {},
            [],
        )
        self.read()

    def _options(self) -> dict[str, Any]:
        texts: dict[str, list[str]] = {}
        for label, field in self.fields.items():
            name, _, key = label.partition(" ")
            if text := field.value.strip():
                texts.setdefault(name, []).append(f"{key}={text}" if key else text)
        return {name: answers.value_of(name, typed) for name, typed in texts.items()}

    def read(self) -> None:
        from heston_vae.reading.quotes import read_history

        assert self._file
        name, content = self._file
        self.report.value = f"Reading and fitting {escape(name)}…"
        try:
            options = self._options()
            events = options.pop("events", None)
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, name)).write_bytes(content)
                history = read_history(path, **options)
            fit = self._model.fit(history if len(history) > 1 else history[0], events=events)
            self._opened(
                fit.refine() if len(history) == 1 and self._model.is_arbitrage_free else fit
            )
        except (OSError, ValueError) as error:
            self._say(name, str(error), "hv-doubt")
        else:
            self._say(name, history[-1].report, "hv-report")

    def _say(self, name: str, text: str, look: str) -> None:
        self.report.value = f'<div class="{look}"><b>{escape(name)}</b>: {escape(text)}</div>'
        for label, choices in answers.asked_in(text).items():
            if label not in self.fields:
                hint = " or ".join(choices) or answers.OPTIONS.get(label, "")
                self.fields[label] = widgets.Combobox(
                    description=label, options=choices, placeholder=hint, **_LOOK
                )
        self._form.children = list(self.fields.values())
        self._again.layout.display = None if self.fields else "none"
