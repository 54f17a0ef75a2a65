"""The picture, as a bqplot figure. A redraw sends the browser one small array."""

from collections.abc import Sequence
from typing import Any

import bqplot as bq
import numpy as np
from bqplot.interacts import PanZoom
from matplotlib.colors import to_hex

from heston_vae.core.checks import Array
from heston_vae.core.surface import Surface
from heston_vae.viz import camera, style
from heston_vae.viz.explorer.framing import Framing
from heston_vae.viz.views import Curves

_DEGREES_PER_WIDTH, _RIBS = 180.0, 9
_MOST_QUOTES = 1500


def set_curves(mark: bq.Lines, x: Array, y: Array) -> None:
    """A line is broken where y is NaN. It must end on a point, or the browser logs an error."""
    x, y = np.broadcast_arrays(x, y)
    places = np.arange(y.shape[-1])
    last = np.max(places * np.isfinite(y), axis=-1, keepdims=True, initial=0)
    x, y = (
        np.take_along_axis(one, np.minimum(places, last), -1).astype(np.float32) for one in (x, y)
    )
    y[..., -1:] = np.nan_to_num(y[..., -1:])
    with mark.hold_sync():
        mark.x, mark.y = np.nan_to_num(x), y


def _as_one_line(x: Array, y: Array) -> tuple[Array, Array]:
    """Rows joined by gaps, since the browser pays for each line."""
    gaps = np.full((len(y), 1), np.nan)
    return np.hstack([x, x[:, -1:]]).ravel(), np.hstack([y, gaps]).ravel()


def plain_figure(margin: dict[str, int], height: str, **options: Any) -> bq.Figure:
    """Without the toolbar, whose reset would bring back another view's axes."""
    layout = {"width": "100%", "height": height}
    return bq.Figure(
        fig_margin=margin, padding_y=0, layout=layout, display_toolbar=False, **options
    )


class Chart:
    def __init__(self) -> None:
        self.scales = scales = {
            axis: bq.LinearScale(min=0.0, max=1.0, allow_padding=False) for axis in "xy"
        }
        self.axes = [
            bq.Axis(scale=scales["x"]),
            bq.Axis(scale=scales["y"], side="left", label_offset="44px"),
        ]

        def lines(width: float, colour: str, **more: Any) -> bq.Lines:
            return bq.Lines(scales=scales, stroke_width=width, colors=[colour], **more)

        self.lines, self.ribs, self.floor = (
            lines(1.8, style.BLUE),
            lines(0.6, style.GREY),
            lines(0.5, style.GREY),
        )
        self.pinned, self.target = (
            lines(0.9, style.ORANGE),
            lines(1.2, style.GREEN, line_style="dashed"),
        )
        self.quotes = lines(2.0, "#8a8a8a")
        self.band = lines(
            0,
            style.BLUE,
            fill="inside",
            close_path=True,
            fill_opacities=[0.2],
            fill_colors=[style.BLUE],
        )
        self.labels = bq.Label(scales=scales, default_size=12, font_weight="normal", align="middle")
        self.handles = bq.Scatter(
            scales=scales, enable_move=True, restrict_y=True, default_size=70, stroke=style.BLUE
        )
        # Dragging pans two scales that nothing is drawn on, and their shift turns the camera.
        self._turn = {axis: bq.LinearScale(min=0.0, max=1.0, allow_padding=False) for axis in "xy"}
        self._drag = PanZoom(
            scales={axis: [scale] for axis, scale in self._turn.items()}, allow_zoom=False
        )
        for scale in self._turn.values():
            scale.observe(lambda _: self._aim(), "min")
        self.figure = plain_figure(
            {"top": 10, "bottom": 45, "left": 62, "right": 15}, "min(430px, 48vh)"
        )
        self.camera: camera.Camera | None = None
        self._shown: dict[bq.Lines, Sequence[Surface]] = {}

    def frame(
        self,
        framing: Framing,
        span: tuple[float, float],
        limits: tuple[float, float],
        surface: Surface,
    ) -> None:
        """The axes are set here and nowhere else."""
        self.framing, self.span, self.limits = framing, span, limits
        self._shown, is_solid = {self.lines: [surface]}, framing.kind == "surface"
        for axis, label, ends in zip(
            self.axes, framing.labels, camera.EXTENT if is_solid else (span, limits), strict=True
        ):
            axis.label = label
            with axis.scale.hold_sync():
                axis.scale.min, axis.scale.max = map(float, ends)
        self._aim()
        under = [self.floor, self.ribs, self.labels] if is_solid else [self.band, self.quotes]
        with self.figure.hold_sync():
            self.figure.axes = [] if is_solid else self.axes
            self.figure.marks = [
                *under,
                self.pinned,
                self.target,
                self.lines,
                *[self.handles] * (not is_solid),
            ]
            self.figure.interaction = self._drag if is_solid else None

    def face_forward(self) -> None:
        for scale in self._turn.values():
            with scale.hold_sync():
                scale.min, scale.max = 0.0, 1.0

    def _aim(self) -> None:
        self.camera = None
        if self.framing.kind == "surface":
            across, up = (_DEGREES_PER_WIDTH * self._turn[axis].min for axis in "xy")
            elevation = float(np.clip(camera.Camera.elevation + up / 2, 0, 80))
            self.camera = camera.Camera(
                self.framing.grid, self.limits, camera.Camera.azimuth + across, elevation
            )
            floor, labels = self.camera.frame(self.framing.labels[1])
            set_curves(self.floor, *_as_one_line(floor.x, floor.y))
            with self.labels.hold_sync():
                self.labels.x, self.labels.y, self.labels.text = map(
                    list, zip(*labels, strict=True)
                )
        for mark, surfaces in self._shown.items():
            self.draw(mark, surfaces)

    def _curves(self, surface: Surface) -> tuple[Curves, Curves | None]:
        curves = self.framing.curves(surface)
        return self.camera.wireframe(curves, _RIBS) if self.camera else (curves, None)

    def draw(self, mark: bq.Lines, surfaces: Sequence[Surface]) -> None:
        """`lines` takes one surface; `pinned` and `target` any number."""
        self._shown[mark], mark.visible = surfaces, bool(surfaces)
        if mark is self.lines:
            curves, ribs = self._curves(surfaces[0])
            self.colours = self._colours(curves.days)
            mark.colors = list(self.colours.values())
            set_curves(mark, curves.x, curves.y)
            if ribs:
                set_curves(self.ribs, *_as_one_line(ribs.x, ribs.y))
        elif surfaces:
            x, y, _ = map(
                np.concatenate, zip(*(self._curves(one)[0] for one in surfaces), strict=True)
            )
            set_curves(mark, *_as_one_line(x, y))

    def _colours(self, days: Array) -> dict[float, str]:
        """In order of maturity, and none so dark that it is lost in the dark theme."""
        shades = style.MATURITY_COLOURS(np.linspace(0.2, 1, len(days)))
        return dict(zip(days, map(to_hex, shades) if len(days) > 1 else [style.BLUE], strict=True))

    def draw_quotes(self, quotes: Any) -> None:
        x, y = bars(self.framing, quotes)
        least = np.ptp(self.limits) / 300 * np.array([-1, 1])  # or a tight quote would not be seen
        self.quotes.visible = bool(len(x))
        set_curves(self.quotes, *_as_one_line(x, y + least))

    def draw_band(self, band: tuple[Array, Array] | None) -> None:
        """Low and high vols along the one smile on show."""
        self.band.visible = band is not None
        if band:
            x, days = self.framing.x_of(self.framing.grid.log_moneyness), self.framing.grid.days
            set_curves(
                self.band,
                np.append(x, x[::-1]),
                self.framing.y_of(np.append(band[0], band[1][::-1]), days),
            )

    def legend(self) -> str:
        """As HTML."""
        days = [day for day in self.colours if np.isfinite(day)]
        days = days[:: -(-len(days) // 8) or 1]
        keys = [(self.colours[day], "━━", f"{day:.4g}") for day in days]
        others = (
            {self.quotes: ("┃", "bid to ask"), self.band: ("▇", "90% band")}
            if not self.camera
            else {}
        )
        others |= {self.pinned: ("──", "pinned"), self.target: ("╌╌", "target")}
        keys += [(mark.colors[0], *key) for mark, key in others.items() if mark.visible]
        spans = (
            f'<span><span style="color:{colour}">{sign}</span> {text}</span>'
            for colour, sign, text in keys
        )
        return f'<div class="hv-legend">{"days: " * bool(days)}{"".join(spans)}</div>'


def bars(framing: Framing, quotes: Any) -> tuple[Array, Array]:
    """From each bid to its ask, on the smiles that are drawn: x and y, both (quotes, 2)."""
    if quotes is None or framing.kind != "smiles":
        return np.empty((0, 2)), np.empty((0, 2))
    days, k, grid = quotes.column("days"), quotes.column("log_moneyness"), framing.grid
    row = np.searchsorted(grid.days, days).clip(max=len(grid.days) - 1)
    drawn = np.where(framing.mask, grid.log_moneyness, np.nan)
    low, high = np.nanmin(drawn, axis=1)[row], np.nanmax(drawn, axis=1)[row]
    shown = np.flatnonzero((grid.days[row] == days) & (k >= low) & (k <= high))
    shown = shown[:: 1 + len(shown) // _MOST_QUOTES]
    y = framing.y_of(np.column_stack(quotes.bids_and_asks())[shown], days[shown, None])
    return np.repeat(framing.x_of(k[shown])[:, None], 2, axis=1), y
