"""Two latents as a map: the prior, the pins, a history's path, and the current point to drag."""

from collections.abc import Callable

import bqplot as bq
import ipywidgets as widgets
import numpy as np

from heston_vae.core.checks import Array
from heston_vae.viz import style
from heston_vae.viz.explorer.chart import plain_figure, set_curves
from heston_vae.viz.explorer.scene import Scene
from heston_vae.viz.explorer.sliders import REACH
from heston_vae.viz.explorer.timer import Latest

_ANGLES, _RADII = np.linspace(0, 2 * np.pi, 49), np.array([[1], [2]])


class LatentMap(widgets.VBox):
    def __init__(self, labels: list[str], moved: Callable[[Array], None]) -> None:
        self._moved, self._latest, self.is_dragged = moved, Latest(), False
        options = [(label, n) for n, label in enumerate(labels)]
        self.choices = [
            widgets.Dropdown(
                options=options,
                value=min(n, len(labels) - 1),
                description=name,
                style={"description_width": "auto"},
                layout={"width": "48%"},
            )
            for n, name in enumerate(("across", "up"))
        ]
        self._scales = scales = {axis: bq.LinearScale(allow_padding=False) for axis in "xy"}
        prior = bq.Lines(scales=scales, colors=[style.GREY], stroke_width=0.8, line_style="dashed")
        set_curves(prior, _RADII * np.cos(_ANGLES), _RADII * np.sin(_ANGLES))
        self.path = bq.Lines(scales=scales, colors=[style.GREEN], stroke_width=0.7)
        self.pins = bq.Scatter(scales=scales, colors=[style.ORANGE], default_size=50)
        self.point = bq.Scatter(
            scales=scales, colors=[style.BLUE], default_size=170, enable_move=True
        )
        self.point.on_drag(lambda _, event: self._pull(event["point"]))
        self.point.on_drag_end(lambda *_: setattr(self, "is_dragged", False))
        axes = [
            bq.Axis(scale=scales["x"], grid_lines="none"),
            bq.Axis(scale=scales["y"], side="left", grid_lines="none"),
        ]
        margin, marks = (
            {"top": 5, "bottom": 25, "left": 35, "right": 10},
            [prior, self.path, self.pins, self.point],
        )
        figure = plain_figure(margin, "min(290px, 27vh)", axes=axes, marks=marks)
        for choice in self.choices:
            choice.observe(lambda _: self.frame(self._scene), "value")
        note = widgets.HTML(
            "<small>The rings are 1 and 2 standard deviations of the prior.</small>"
        )
        super().__init__([widgets.HBox(self.choices), figure, note])
        self.add_class("hv-map")

    @property
    def _latents(self) -> list[int]:
        return [choice.value for choice in self.choices]

    def frame(self, scene: Scene) -> None:
        self._scene, dims = scene, scene.model.latent_dims
        path = scene.history.z if scene.history else np.empty((0, dims))
        pins = np.reshape([pin.z for pin in scene.pins], (-1, dims))
        reach = np.abs(np.vstack([path, pins, scene.z])).max(axis=0)[self._latents]
        for scale, end in zip(
            self._scales.values(), np.maximum(np.ceil(reach + 0.2), REACH), strict=True
        ):
            scale.min, scale.max = -end, end
        set_curves(self.path, *path[:, self._latents].T)
        with self.pins.hold_sync():
            self.pins.x, self.pins.y = pins[:, self._latents].T
        self.show()

    def show(self) -> None:
        if not self.is_dragged:
            with self.point.hold_sync():
                self.point.x, self.point.y = self._scene.z[self._latents, None]

    def _pull(self, point: dict[str, float]) -> None:
        self.is_dragged, z = True, self._scene.z.copy()
        z[self._latents] = [
            np.clip(point[axis], scale.min, scale.max) for axis, scale in self._scales.items()
        ]
        self._latest(lambda: self._moved(z))
