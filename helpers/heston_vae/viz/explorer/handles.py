"""Points on the curves that can be dragged, and pinned by a click."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from heston_vae.viz import style
from heston_vae.viz.explorer.chart import Chart
from heston_vae.viz.explorer.scene import Pin, Point, Scene
from heston_vae.viz.explorer.timer import Latest, Timer

_SMILES, _SHARES = 3, (0.06, 0.3, 0.52, 0.73, 0.94)  # of the way along a curve
_REST_SECONDS = 0.1


class Handles:
    """`change` runs an action on the scene, and shows the result."""

    def __init__(self, chart: Chart, change: Callable[[Callable[[], None]], None]) -> None:
        self._chart, self._change, self.mark = chart, change, chart.handles
        self._latest, self._rest = Latest(), Timer(self._arrive)
        self.points: list[Point] = []
        self.dragged: int | None = None
        self.mark.on_drag_start(self._grab)
        self.mark.on_drag(self._pull)
        self.mark.on_drag_end(self._let_go)

    def _usual_points(self, scene: Scene) -> list[Point]:
        framing, grid = self._chart.framing, self._chart.framing.grid
        if framing.kind == "term_structure":
            return [(float(grid.days[int(share * len(grid.days))]), 0.0) for share in _SHARES]
        points: list[Point] = []
        known = np.isfinite(framing.sampled(scene.surface).vols)
        rows = np.linspace(len(grid.days) // 4, len(grid.days) - 1, _SMILES).round().astype(int)
        for row in np.unique(rows) if framing.kind == "smiles" else []:
            if (k := grid.log_moneyness[known[row]]).size:
                x = framing.x_of(k)
                places = np.searchsorted(x, x[0] + np.ptp(x) * np.array(_SHARES))
                points += [(float(grid.days[row]), one) for one in k[places]]
        return points

    def place(self, scene: Scene) -> None:
        """On the curves as they are now. Points that were pinned stay, where they are in view."""
        self._scene, framing = scene, self._chart.framing
        is_term = framing.kind == "term_structure"
        held = [
            (days, k)
            for days, k in scene.held
            if (k == 0 if is_term else framing.kind == "smiles" and days in framing.grid.days)
        ]
        self.points = list(dict.fromkeys(self._usual_points(scene) + held))
        days, k = np.reshape(self.points, (-1, 2)).T
        y = framing.y_of(scene.surface.at(days, k), days) if self.points else days
        with self.mark.hold_sync():
            self.mark.x, self.mark.y = days if is_term else framing.x_of(k), np.nan_to_num(y)
            self.mark.colors = [
                style.ORANGE if point in scene.held else "white" for point in self.points
            ] or ["white"]
            self.mark.opacities, self.mark.visible = [1.0], bool(self.points)

    def hide(self) -> None:
        """While the curves move, since redrawing these would halve the frame rate."""
        if self.dragged is None:
            self.mark.visible = False

    def _grab(self, _: Any, event: dict[str, Any]) -> None:
        self.dragged, self._has_moved = event["index"], False
        self._origin = Pin(self._scene.z, self._scene.surface)

    def _pull(self, _: Any, event: dict[str, Any]) -> None:
        if self.dragged is None:
            return
        point, y = (
            self.points[self.dragged],
            float(np.clip(event["point"]["y"], *self._chart.limits)),
        )
        if not self._has_moved:
            self._has_moved = True
            self.mark.opacities = [
                float(one == point or one in self._scene.held) for one in self.points
            ]
        vol = max(self._chart.framing.vol_of(y, point[0]), 0.005)
        self._to_the_mouse = partial(self._scene.pull, point, vol, self._origin, self.points)
        self._latest(self._chase)

    def _chase(self) -> None:
        """One step a frame keeps up with a moving mouse. The others wait until it rests."""
        self._change(partial(self._to_the_mouse, steps=1))
        if not self._rest.start(_REST_SECONDS):
            self._arrive()

    def _arrive(self) -> None:
        self._rest.cancel()
        self._change(self._to_the_mouse)

    def _let_go(self, *_: Any) -> None:
        self._latest.flush()
        if self.dragged is not None and self._has_moved:
            self._arrive()
        elif self.dragged is not None:
            self._scene.hold_or_release(self.points[self.dragged])
        self.dragged = None
        self.mark.y = self.mark.y * 1.001  # the browser has moved one by itself
        self.place(self._scene)
