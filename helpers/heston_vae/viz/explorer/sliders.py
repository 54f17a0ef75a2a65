"""A slider for each latent, beside a sketch of what it does. Those that do little are folded away."""

import math
import time
from collections.abc import Callable
from functools import partial

import ipywidgets as widgets
import numpy as np
from traitlets import Bunch, CFloat

from heston_vae.core.checks import Array
from heston_vae.viz import style

REACH, STEP = 3.0, 0.01  # in standard deviations of the prior
LOOK = {"layout": {"width": "auto", "flex": "1 1 auto"}, "style": {"description_width": "72px"}}
_ALWAYS, _MOST, _NOTICEABLE = 4, 7, 0.015  # the last is of the picture's height
_ECHO_SECONDS, _FRAME_SECONDS = 5.0, 0.1


class Slider(widgets.FloatSlider):
    """The browser rounds what it is shown and reports that back, perhaps late. That is no move."""

    value = CFloat().tag(sync=True, echo_update=False)  # one message fewer for each frame of a drag

    def __init__(self, moved: Callable[[float], None], **options: object) -> None:
        super().__init__(**options, **LOOK)
        self._moved, self._is_showing = moved, False
        self._shown_at: dict[int, float] = {}
        self._shown = self.value
        self.observe(self._changed, "value")

    def show(self, value: float, reach: float | None = None) -> None:
        self._is_showing, self._shown = True, value
        for one in (self.value, value):
            self._shown_at[round(one / self.step)] = time.monotonic()
        # In messages of their own, or the browser would hold the value to the old range.
        if reach:
            self._reach(max(reach, self.max))
        self.value = value
        if reach:
            self._reach(reach)
        self._is_showing = False

    def _reach(self, reach: float) -> None:
        with self.hold_sync():
            self.set_trait("min", -reach)
            self.set_trait("max", reach)

    def forget_echoes(self) -> None:
        self._shown_at.clear()

    def _changed(self, change: Bunch) -> None:
        shown_at = self._shown_at.get(round(change.new / self.step), -math.inf)
        is_from_the_browser = "value" in self._property_lock
        is_echo = (
            time.monotonic() < shown_at + _ECHO_SECONDS
            or abs(change.new - self._shown) <= self.step / 2
        )
        if not (self._is_showing or (is_from_the_browser and is_echo)):
            self._shown = change.new
            self._moved(change.new)


def _sketch(changes: Array, title: str) -> str:
    """How the first, the middle and the last curve move, along their lengths."""
    rows = np.unique(np.linspace(0, len(changes) - 1, 3).astype(int))
    size, lines = np.nanmax(np.abs(changes[rows]), initial=1e-12), []
    for row, colour in zip(
        rows, ("#414487", "#21918c", "#9bc53d") if len(rows) > 1 else [style.BLUE], strict=False
    ):
        y = 13 - 12 * changes[row][np.isfinite(changes[row])] / size
        points = " ".join(
            f"{a:.0f},{b:.1f}" for a, b in zip(np.linspace(0, 48, len(y)), y, strict=True)
        )
        lines.append(f'<polyline points="{points}" fill="none" stroke="{colour}"/>')
    zero = f'<line x2="48" y1="13" y2="13" stroke="{style.GREY}" stroke-dasharray="2"/>'
    return f'<svg width="48" height="26"><title>{title}</title>{zero}{"".join(lines)}</svg>'


class LatentSliders(widgets.VBox):
    def __init__(self, labels: list[str], moved: Callable[[int, float], None]) -> None:
        self.sliders = [
            Slider(
                partial(moved, n),
                description=label,
                min=-REACH,
                max=REACH,
                step=STEP,
            )
            for n, label in enumerate(labels)
        ]
        self._sketches = [
            widgets.HTML(layout={"flex": "0 0 50px", "height": "28px"}) for _ in labels
        ]
        self._rows = [
            widgets.HBox(pair, layout={"flex": "0 0 auto"})
            for pair in zip(self.sliders, self._sketches, strict=True)
        ]
        self._is_folded, self._next_frame = np.zeros(len(labels), bool), 0.0
        self.more = widgets.ToggleButton(layout={"width": "auto", "flex": "0 0 auto"})
        self.more.observe(lambda _: self._fold(), "value")
        super().__init__([*self._rows, self.more])

    def show(self, z: Array, only_seen: bool = False, narrow: bool = False) -> None:
        """A slider widens to hold its value, and takes its usual range again if `narrow`."""
        for slider, value, row in zip(self.sliders, z, self._rows, strict=True):
            is_due = slider.value != value or narrow
            if is_due and not (only_seen and row.layout.display == "none"):
                slider.show(value, max(REACH if narrow else slider.max, math.ceil(abs(value))))

    def follow(self, z: Array) -> None:
        """During a move. Each slider costs a message, so they skip frames."""
        if time.monotonic() > self._next_frame:
            self.show(z, only_seen=True)
            self._next_frame = time.monotonic() + _FRAME_SECONDS

    def describe(self, changes: Array, height: float) -> None:
        """`changes` are those of the curves on show for a step of 1, (latents, curves, points)."""
        sizes = np.sqrt(
            np.nansum(changes**2, axis=(1, 2)) / np.isfinite(changes).sum(axis=(1, 2)).clip(1)
        )
        ranks = np.argsort(np.argsort(-sizes))
        self._is_folded = ((sizes < _NOTICEABLE * height) | (ranks >= _MOST)) & (
            np.arange(len(sizes)) >= _ALWAYS
        )
        for sketch, change, size in zip(self._sketches, changes, sizes, strict=True):
            sketch.value = _sketch(
                change, f"A step of 1 moves the curves by about {size:.2g}, in this shape"
            )
        self._fold()

    def _fold(self) -> None:
        for row, is_folded in zip(self._rows, self._is_folded, strict=True):
            row.layout.display = "none" if is_folded and not self.more.value else None
        count = self._is_folded.sum()
        self.more.description = f"{'Hide' if self.more.value else 'Show'} {count} that do less"
        self.more.layout.display = None if count else "none"
