"""Sliders for a model's latents, with the surface following as they move."""

import asyncio
import io
import time
from collections.abc import Callable
from functools import cached_property
from html import escape
from itertools import count
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from traitlets import Bunch, CFloat

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.params import Heston
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.latent.fit import Fit
from heston_vae.latent.model import Model
from heston_vae.latent.walks import morph, typical_walk
from heston_vae.pricing.fourier import fourier_surface
from heston_vae.viz import style
from heston_vae.viz.gif import export_gif
from heston_vae.viz.live_plot import LivePlot
from heston_vae.viz.plots import plot_surface
from heston_vae.viz.readouts import quick_readout, slow_readout
from heston_vae.viz.views import KINDS, QUANTITIES, View

REACH = 3.0  # of a slider, in standard deviations of the prior
PAUSE_SECONDS = 0.25
_WALK_STEPS = 600
# ipywidgets 7, which Colab has, keeps these two private.
_PLAYING, _REPEAT = (n if hasattr(widgets.Play, n) else f"_{n}" for n in ("playing", "repeat"))
# Low, start and high.
_HESTON_SLIDERS = {
    "v0": (0.005, 0.05, 0.25),
    "kappa": (0.05, 0.5, 4.0),
    "theta": (0.0025, 0.0325, 0.16),
    "sigma": (0.05, 0.3, 1.5),
    "rho": (-0.95, -0.5, 0.95),
}
_SLIDER_LOOK: dict[str, dict[str, str]] = {
    "layout": {"width": "320px"},
    "style": {"description_width": "72px"},
}


class _Slider(widgets.FloatSlider):
    value = CFloat().tag(sync=True, echo_update=False)  # one message fewer for each frame of a drag


def _button(label: str, action: Callable[[], None]) -> widgets.Button:
    button = widgets.Button(description=label, layout={"width": "102px"})
    button.on_click(lambda _: action())
    return button


class Explorer(widgets.VBox):
    """The widget that `explore` returns. `z` (settable) and `surface` are what it shows now."""

    def __init__(
        self, model: Model, start: Array, folder: Path, decode: Callable[[Array], Surface]
    ) -> None:
        super().__init__()
        self.model, self.start, self.folder = model, start, folder
        self._decode = decode
        self.pins: list[Array] = []
        self._rng = np.random.default_rng(0)
        self._moving_together, self._next_readout = False, 0.0
        self._pause: asyncio.TimerHandle | None = None

        self.plot = LivePlot(model.grid)
        self.sliders = [
            _Slider(description=label, min=-REACH, max=REACH, step=0.01, **_SLIDER_LOOK)
            for label in model.labels
        ]
        self.heston_sliders = {
            name: widgets.FloatSlider(
                value,
                min=low,
                max=high,
                step=0.0025,
                description=name,
                readout_format=".4f",
                **_SLIDER_LOOK,
            )
            for name, (low, value, high) in _HESTON_SLIDERS.items()
        }
        self.kind, self.quantity = (
            widgets.ToggleButtons(
                options=[(name.replace("_", " "), name) for name in options],
                style={"button_width": "auto"},
            )
            for options in (KINDS, QUANTITIES)
        )
        self.player = widgets.Play(max=_WALK_STEPS - 1, interval=50, show_repeat=False)
        self.player.set_trait(_REPEAT, True)
        self.quick, self.slow, self.message = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self._lay_out()
        self.z = start
        self._change_view()

        for slider in self.sliders:
            slider.observe(lambda _: self._redraw(), "value")
        for slider in self.heston_sliders.values():
            slider.observe(self._heston_moved, "value")
        for switch in (self.kind, self.quantity):
            switch.observe(lambda _: self._change_view(), "value")
        self.player.observe(lambda change: self._walk_to(change.new), "value")

    def _lay_out(self) -> None:
        actions = {"Reset": self.reset, "Random": self.randomise, "Pin": self.pin}
        actions |= {"Save CSV": self.save_csv, "Export GIF": self.export_gif}
        buttons = [_button(label, action) for label, action in actions.items()]
        target = widgets.Accordion([widgets.VBox(list(self.heston_sliders.values()))])
        target.set_title(0, "Fit a Heston target")
        target.selected_index = None
        controls = [
            *self.sliders,
            widgets.HBox(buttons[:3]),
            widgets.HBox(buttons[3:]),
            widgets.HBox([widgets.Label("Random walk"), self.player]),
            target,
            self.message,
        ]
        switches = widgets.HBox(
            [self.kind, self.quantity], layout={"justify_content": "space-between"}
        )
        picture = [
            switches,
            self.plot.figure,
            widgets.HTML(self.plot.legend()),
            self.quick,
            self.slow,
        ]
        left = widgets.VBox(controls, layout={"flex": "0 0 360px"})
        self.children = [widgets.HBox([left, widgets.VBox(picture, layout={"flex": "1 1 auto"})])]

    @property
    def z(self) -> Array:
        return np.array([slider.value for slider in self.sliders])

    @z.setter
    def z(self, z: ArrayLike) -> None:
        z = self.model.checked_codes(z)
        self._moving_together = True
        for slider, value in zip(self.sliders, z, strict=True):
            reach = max(
                slider.max, float(np.ceil(abs(value)))
            )  # a fit may lie beyond the usual reach
            slider.min, slider.max, slider.value = -reach, reach, value
        self._moving_together = False
        self._redraw()

    def _redraw(self) -> None:
        if self._moving_together:
            return
        self.surface = self._decode(self.z)
        self.plot.show(self.surface)
        if (
            time.monotonic() > self._next_readout
        ):  # new text makes the browser lay the page out again
            self.quick.value = quick_readout(self.surface)
            self._next_readout = time.monotonic() + PAUSE_SECONDS / 2
        if self._pause:
            self._pause.cancel()
        try:
            self._pause = asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._settle)
        except RuntimeError:  # outside a kernel, nothing is dragged
            self._settle()

    def _settle(self) -> None:
        self.quick.value, self.slow.value = quick_readout(self.surface), slow_readout(self.surface)

    def _change_view(self) -> None:
        """The axes are set here and nowhere else, with room for the sliders' usual travel."""
        view, moves = (
            View(self.kind.value, self.quantity.value),
            2.5 * np.eye(self.model.latent_dims),
        )
        nearby = self.model.decode(
            np.vstack([self.z, self.z + moves[:4] / 2, moves[:4], -moves[:4]])
        )
        self.plot.set_view(view, view.limits(nearby))

    @cached_property
    def _walk(self) -> Array:
        return typical_walk(self.model.latent_dims, _WALK_STEPS, step_size=0.08)

    def _walk_to(self, step: int) -> None:
        if getattr(self.player, _PLAYING):
            self.z = self._walk[step]

    def reset(self) -> None:
        self.player.set_trait(_PLAYING, False)
        self.pins, self.message.value = [], ""
        self.plot.compare_with(None)
        self.z = self.start
        self._change_view()

    def randomise(self) -> None:
        self.z = self._rng.normal(size=self.model.latent_dims)

    def pin(self) -> None:
        self.pins.append(self.z)
        self.plot.compare_with(self.surface)
        self.message.value = f"{len(self.pins)} pinned"

    def _heston_moved(self, change: Bunch) -> None:
        # On first showing a slider, the browser reports its value back with a rounding error.
        if abs(change.new - change.old) > change.owner.step / 2:
            self.fit_heston()

    def fit_heston(self) -> None:
        params = Heston(**{name: slider.value for name, slider in self.heston_sliders.items()})
        target = fourier_surface(params, self.model.grid)
        fit = self.model.fit(target)
        self.plot.compare_with(target)
        self.z, self.message.value = fit.z, escape(repr(fit))

    def save_csv(self) -> None:
        self._write("surface", ".csv", self.surface.to_csv)

    def export_gif(self) -> None:
        """A loop through the pinned surfaces and the current one."""
        stops = [
            *self.pins,
            *([] if self.pins and np.array_equal(self.pins[-1], self.z) else [self.z]),
        ]
        view: Any = {"view": self.kind.value, "quantity": self.quantity.value}
        if len(stops) < 2:
            self.message.value = "Pin a surface and move the sliders first"
        else:
            self._write(
                "morph", ".gif", lambda path: export_gif(self.model, morph(stops), path, **view)
            )

    def _write(self, stem: str, suffix: str, write: Callable[[Path], object]) -> None:
        paths = (self.folder / f"{stem}_{n}{suffix}" for n in count(1))
        try:
            write(path := next(path for path in paths if not path.exists()))
            self.message.value = escape(f"Saved {path}")
        except (OSError, ValueError) as error:
            self.message.value = escape(f"Not saved: {error}")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The widget, and a still for viewers that cannot run one, such as GitHub."""
        figure, still = Figure(style.INCHES, style.DPI), io.BytesIO()
        ax = style.subplots(figure)
        plot_surface(self.surface, self.kind.value, self.quantity.value, ax=ax)
        ax.set_title("A still of the explorer. Run this cell in JupyterLab for its sliders.")
        figure.savefig(still, format="png")
        widget = getattr(super(), "_repr_mimebundle_", dict)(**options)  # ipywidgets 7 has none
        return widget | {"image/png": still.getvalue(), "text/plain": "Explorer"}


def explore(
    model: Model, start: Fit | ArrayLike | None = None, folder: PathLike = "outputs"
) -> Explorer:
    """Sliders for `model`, from a fit or a code `start`. Saved CSVs and GIFs go to `folder`."""
    checks.instance("model", model, Model)
    if isinstance(start, Fit):
        model.check_fit("start", start.model)
    z = (
        np.zeros(model.latent_dims)
        if start is None
        else model.checked_codes(start.z if isinstance(start, Fit) else start, "start")
    )
    if z.ndim > 1:
        raise ValueError(f"start must be one fit or code, got a batch of shape {z.shape[:-1]}")
    decode = start.decode if isinstance(start, Fit) else model.decode
    return Explorer(model, z, Path(folder).expanduser(), decode)
