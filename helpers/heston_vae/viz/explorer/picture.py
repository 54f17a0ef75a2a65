"""The chart with its switches, handles, legend and readout, kept in step with a scene."""

import time
from collections.abc import Callable, Sequence

import ipywidgets as widgets
import numpy as np

from heston_vae.core.surface import Surface
from heston_vae.viz.explorer.chart import Chart, bars
from heston_vae.viz.explorer.framing import ACROSS, Framing, expiries, framed
from heston_vae.viz.explorer.handles import Handles
from heston_vae.viz.explorer.readout import readout
from heston_vae.viz.explorer.scene import Scene
from heston_vae.viz.views import KINDS, QUANTITIES

_READOUT_SECONDS = 0.25  # new text makes the browser lay the page out again
_ROOM, _LEAST_ROOM = 0.18, 0.12  # to drag into: of the curves' range, and of their top
_TOO_SMALL = 0.35  # of the height that they would be given


def _switch(options: Sequence[str]) -> widgets.ToggleButtons:
    named = [(name.replace("_", " "), name) for name in options]
    return widgets.ToggleButtons(options=named, style={"button_width": "auto"})


class Picture(widgets.VBox):
    """`change` runs an action on the scene. `viewed` is called when another view has been chosen."""

    def __init__(
        self, change: Callable[[Callable[[], None]], None], viewed: Callable[[], None]
    ) -> None:
        self.chart, self._viewed, self._next_readout = Chart(), viewed, 0.0
        self.handles = Handles(self.chart, change)
        self.kind, self.quantity, self.across = (
            _switch(KINDS),
            _switch(list(QUANTITIES)),
            _switch(ACROSS),
        )
        self.expiry = widgets.Dropdown(layout={"width": "auto"})
        self.legend, self.text, self._is_listing = widgets.HTML(), widgets.HTML(), False
        switches = [self.kind, self.quantity, self.expiry, self.across]
        for switch in switches:
            switch.observe(lambda _: self._choose_view(), "value")
        super().__init__(
            [widgets.HBox(switches).add_class("hv-wrap"), self.chart.figure, self.legend]
        )
        self.add_class("hv-picture")

    def begin(self, scene: Scene) -> None:
        self.scene = scene
        self._list_expiries(None)

    def _list_expiries(self, wanted: float | None) -> None:
        """In a history, the one nearest to that which was on show stays chosen."""
        days, quotes = expiries(self.scene), self.scene.quotes
        labels = [f"{day:.4g} days" for day in days]
        if quotes and quotes.time is not None:
            labels = [
                f"{date:%Y-%m-%d}, {text}"
                for date, text in zip(quotes.expiries(days), labels, strict=True)
            ]
        self._is_listing = True
        self.expiry.options = [("all expiries", 0.0), *zip(labels, days.tolist(), strict=True)]
        self.expiry.value = days[np.abs(days - wanted).argmin()] if wanted else 0.0
        self._is_listing = False

    def reset(self) -> None:
        self._choose_view()
        self.chart.face_forward()

    def _framing(self) -> Framing:
        return framed(
            self.scene,
            self.kind.value,
            self.quantity.value,
            self.expiry.value or None,
            self.across.value,
        )

    def _choose_view(self) -> None:
        if self._is_listing:
            return
        is_smiles = self.kind.value == "smiles"
        self.quantity.disabled = self.kind.value == "density"
        self.expiry.layout.display = None if is_smiles else "none"
        self.across.layout.display = None if is_smiles and self.expiry.value else "none"
        self.reframe(framing=self._framing())
        self.settle(may_reframe=False)
        self._viewed()

    def _extent(self, framing: Framing, more: Sequence[Surface] = ()) -> tuple[float, float]:
        """Of all that is drawn."""
        scene = self.scene
        surfaces = [
            scene.surface,
            *(pin.surface for pin in scene.pins),
            *filter(None, [scene.target]),
            *more,
        ]
        y = [framing.curves(one).y.ravel() for one in surfaces] + [
            bars(framing, scene.quotes)[1].mean(axis=1)
        ]
        known = (values := np.concatenate(y))[np.isfinite(values)]
        return (known.min(), known.max()) if known.size else (0.0, 1.0)

    def _limits(self, framing: Framing, more: Sequence[Surface] = ()) -> tuple[float, float]:
        low, high = self._extent(framing, more)
        room = max(_ROOM * (high - low), _LEAST_ROOM * high, 1e-9)
        from_zero = framing.kind == "density" or framing.quantity == "total_variance"
        return 0.0 if from_zero else max(low - room, 0.0), high + room

    def reframe(self, more: Sequence[Surface] = (), framing: Framing | None = None) -> None:
        """Axes that hold what is drawn, and `more` surfaces."""
        framing = framing or self.chart.framing
        self._draw_on(framing, framing.span(framing.grid), self._limits(framing, more))

    def turn_day(self) -> None:
        """Another day's expiries and quotes, on the same axes."""
        self._list_expiries(self.expiry.value)
        framing = self._framing()
        span = self.chart.span if framing.across is None else framing.span(framing.grid)
        self._draw_on(framing, span, self.chart.limits)
        self._is_on_old_axes = True

    def _draw_on(
        self, framing: Framing, span: tuple[float, float], limits: tuple[float, float]
    ) -> None:
        fit, grid, self._is_on_old_axes = self.scene.fit, framing.grid, False
        self.chart.frame(framing, span, limits, self.scene.surface)
        self.chart.draw_quotes(self.scene.quotes)
        has_band = framing.across is not None and fit and fit.model.is_arbitrage_free
        self.chart.draw_band(
            fit.bands(at=(grid.days[0], grid.log_moneyness), n=40) if fit and has_band else None
        )
        self.draw_comparisons()

    def draw_comparisons(self) -> None:
        self.chart.draw(self.chart.pinned, [pin.surface for pin in self.scene.pins])
        self.chart.draw(self.chart.target, list(filter(None, [self.scene.target])))

    def follow(self) -> None:
        """One frame."""
        self.handles.hide()
        self.chart.draw(self.chart.lines, [self.scene.surface])
        if time.monotonic() > self._next_readout:
            self._write()

    def _write(self) -> None:
        self.text.value, self.legend.value = readout(self.scene), self.chart.legend()
        self._next_readout = time.monotonic() + _READOUT_SECONDS

    def settle(self, may_reframe: bool) -> None:
        """The axes change only at rest, and only if the curves have left them or shrunk in them."""
        (bottom, top), framing = self.chart.limits, self.chart.framing
        (low, high), wanted = self._extent(framing), np.ptp(self._limits(framing))
        is_unsuited = max(low, 0) < bottom or high > top or wanted < _TOO_SMALL * (top - bottom)
        is_by_delta = framing.across is not None and self.across.value == "delta"
        if may_reframe and is_by_delta:  # a strike's delta has moved with its vol
            framing = self._framing()
        if may_reframe and (is_unsuited or self._is_on_old_axes):
            self.reframe(framing=framing)
        elif framing is not self.chart.framing:
            self._draw_on(framing, framing.span(framing.grid), self.chart.limits)
        self.draw_comparisons()
        if self.handles.dragged is None:
            self.handles.place(self.scene)
        self._write()
