"""A view as a bqplot figure. A redraw sends the browser one small array, not a picture."""

import bqplot as bq
import numpy as np
from bqplot.interacts import PanZoom
from matplotlib.colors import to_hex

from heston_vae.core.grid import Grid
from heston_vae.core.surface import Surface
from heston_vae.viz import camera, style
from heston_vae.viz.views import Curves, View

_DEGREES_PER_WIDTH = 180.0
_POINTS, _RIBS = 60, 7  # every line costs the browser time in every frame


def _update(mark: bq.Lines, curves: Curves) -> None:
    with mark.hold_sync():
        mark.x, mark.y = curves.x.astype(np.float32), curves.y.astype(np.float32)


def _thinned(curves: Curves) -> Curves:
    """Without the points that are within a few pixels of a neighbour, which only cost time."""
    x = curves.x[0]
    kept = np.unique(np.round(_POINTS * (x - x[:1]) / (np.ptp(x) or 1)), return_index=True)[1]
    return Curves(curves.x[:, kept], curves.y[:, kept], curves.days)


class LivePlot:
    def __init__(self, grid: Grid) -> None:
        self.grid, self.colours = grid, style.maturity_scale(grid.days)
        self.scales = {
            "x": bq.LinearScale(allow_padding=False),
            "y": bq.LinearScale(allow_padding=False),
        }
        self.axes = [
            bq.Axis(scale=self.scales["x"], grid_color="#eeeeee"),
            bq.Axis(
                scale=self.scales["y"],
                grid_color="#eeeeee",
                side="left",
                label_offset="48px",
            ),
        ]
        self.lines = bq.Lines(scales=self.scales, stroke_width=1.6)
        self.ribs = bq.Lines(scales=self.scales, stroke_width=0.6, colors=[style.GREY])
        self.pinned = bq.Lines(scales=self.scales, stroke_width=0.8, colors=[style.ORANGE])
        self.floor = bq.Lines(scales=self.scales, stroke_width=0.6, colors=["#cccccc"])
        self.labels = bq.Label(
            scales=self.scales,
            colors=[style.INK],
            default_size=12,
            font_weight="normal",
            align="middle",
        )
        # Dragging pans two scales that nothing is drawn on, and their shift turns the camera.
        self._turn = {axis: bq.LinearScale(min=0.0, max=1.0, allow_padding=False) for axis in "xy"}
        self._drag = PanZoom(
            scales={axis: [scale] for axis, scale in self._turn.items()}, allow_zoom=False
        )
        for scale in self._turn.values():
            scale.observe(lambda _: self._aim(), "min")
        margin = {"top": 10, "bottom": 45, "left": 70, "right": 15}
        self.figure = bq.Figure(
            fig_margin=margin, padding_y=0, layout={"width": "100%", "height": "430px"}
        )
        self.view, self.limits = View(), (0.0, 1.0)
        self.camera: camera.Camera | None = None
        self._shown: dict[bq.Lines, Surface | None] = {self.lines: None, self.pinned: None}

    def set_view(self, view: View, limits: tuple[float, float]) -> None:
        self.view, self.limits, solid = view, limits, view.kind == "surface"
        ranges = camera.EXTENT if solid else (view.span(self.grid), limits)
        for axis, label, (low, high) in zip(self.axes, view.labels, ranges, strict=True):
            axis.label = label
            with axis.scale.hold_sync():
                axis.scale.min, axis.scale.max = low, high
        self._aim()
        with self.figure.hold_sync():
            self.figure.axes = [] if solid else self.axes
            self.figure.marks = [
                *([self.floor, self.ribs, self.labels] if solid else []),
                self.pinned,
                self.lines,
            ]
            self.figure.interaction = self._drag if solid else None

    def _aim(self) -> None:
        self.camera = None
        if self.view.kind == "surface":
            across, up = (_DEGREES_PER_WIDTH * self._turn[axis].min for axis in "xy")
            azimuth, elevation = camera.Camera.azimuth + across, camera.Camera.elevation + up / 2
            self.camera = camera.Camera(
                self.grid, self.limits, azimuth, float(np.clip(elevation, 0, 80))
            )
            floor, labels = self.camera.frame(self.view.labels[1])
            _update(self.floor, floor)
            with self.labels.hold_sync():
                self.labels.x, self.labels.y, self.labels.text = map(
                    list, zip(*labels, strict=True)
                )
        for mark, surface in self._shown.items():
            self._draw(mark, surface)

    def show(self, surface: Surface) -> None:
        self._draw(self.lines, surface)

    def compare_with(self, surface: Surface | None) -> None:
        self._draw(self.pinned, surface)

    def _draw(self, mark: bq.Lines, surface: Surface | None) -> None:
        self._shown[mark], mark.visible = surface, surface is not None
        if surface is None:
            return
        curves = _thinned(self.view.curves(surface))
        if self.camera:
            curves, ribs = self.camera.wireframe(curves, _RIBS)
            if mark is self.lines:
                _update(self.ribs, ribs)
        if mark is self.lines:
            mark.colors = [
                to_hex(colour) for colour in style.curve_colours(self.colours, curves.days)
            ]
        _update(mark, curves)

    def legend(self) -> str:
        """The maturity colours, as HTML."""
        days = self.grid.days[np.unique(np.linspace(0, len(self.grid.days) - 1, 6).astype(int))]
        keys = (
            f'<span style="color:{to_hex(colour)}">━━</span> {day:.4g}'
            for day, colour in zip(days, style.curve_colours(self.colours, days), strict=True)
        )
        pinned = f'<span style="color:{style.ORANGE}">──</span> pinned or target'
        return f"{style.DAYS_LABEL}: {' &nbsp; '.join([*keys, pinned])}"
