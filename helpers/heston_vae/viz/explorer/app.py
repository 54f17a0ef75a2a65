"""The explorer's layout, and how its controls and its picture follow one scene."""

import io
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.blas import one_blas_thread
from heston_vae.core.checks import Array
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.latent.fit import Fit
from heston_vae.latent.history import Fits
from heston_vae.latent.model import Model
from heston_vae.latent.walks import typical_walk
from heston_vae.pricing.fourier import fourier_surface
from heston_vae.viz import style
from heston_vae.viz.explorer import saving
from heston_vae.viz.explorer.browser import Pointer
from heston_vae.viz.explorer.file_panel import FilePanel
from heston_vae.viz.explorer.heston_panel import HestonPanel
from heston_vae.viz.explorer.latent_map import LatentMap
from heston_vae.viz.explorer.picture import Picture
from heston_vae.viz.explorer.scene import Pin, Scene
from heston_vae.viz.explorer.sliders import LatentSliders, Slider
from heston_vae.viz.explorer.timer import Timer

PAUSE_SECONDS, _FRAME_SECONDS, _DAY_SECONDS = 0.25, 0.04, 0.12
_WALK_STEPS, _SEEN_STEPS = 600, 12
_NEAR_A_FIT = 0.25  # of the prior's scale: the size of a walk, or of a random step, around one
_DEAD = "The kernel has stopped, so this picture is dead. Run its cell again."
_SMALL = {"width": "auto", "flex": "1 0 auto"}


def _button(label: str, action: Callable[[], None]) -> widgets.Button:
    button = widgets.Button(description=label, layout=_SMALL)
    button.on_click(lambda _: action())
    return button


class Explorer(widgets.VBox):
    """The widget that `explore` returns. `z` (settable), `surface` and `fit` are what it shows now."""

    def __init__(self, model: Model, scene: Scene, folder: Path) -> None:
        super().__init__()
        self.model, self.folder = model, folder
        self._rng, self._step, self._is_held = np.random.default_rng(0), 0, False
        self._pause, self._player = Timer(self._settle), Timer(self._play_on)

        self.latents = LatentSliders(model.labels, self._slid)
        self.picture = Picture(self._change, self._describe_sliders)
        self.map = LatentMap(model.labels, lambda z: setattr(self, "z", z))
        self.heston, self.file = HestonPanel(self.fit_heston), FilePanel(model, self.go_to)
        self.day = Slider(lambda day: self._show_day(round(day)), step=1, readout=False)
        self.day.style.description_width = "90px"
        self.play = widgets.ToggleButton(layout=_SMALL)
        self.doubt, self.message, self._dates = widgets.HTML(), widgets.HTML(), widgets.VBox()
        self.days_doubt = widgets.HTML()
        self.sliders, self.heston_sliders = self.latents.sliders, self.heston.sliders
        self._lay_out()
        self._begin(scene)
        self.play.observe(lambda _: self._toggle_play(), "value")
        self.tabs.observe(lambda _: self._tab_opened(), "selected_index")

    def _lay_out(self) -> None:
        panels = {
            "Sliders": self.latents,
            "Map": self.map,
            "Heston": self.heston,
            "Your file": self.file,
        }
        self.tabs = widgets.Tab(list(panels.values()))
        for n, title in enumerate(panels):
            self.tabs.set_title(n, title)
        moves = {"Reset": self.reset, "Random": self.randomise, "Pin": self.pin}
        files = {"Save CSV": self.save_csv, "Export GIF": self.export_gif}
        first, second = ([_button(*pair) for pair in row.items()] for row in (moves, files))
        rows = widgets.HBox([*first, self.play]), widgets.HBox(second)
        controls = widgets.VBox(
            [self._dates, self.tabs, *rows, self.message, self.days_doubt]
        ).add_class("hv-controls")
        both = widgets.HBox([self.picture, controls]).add_class("hv-wrap")
        dead = widgets.HTML(
            f'<div class="hv-doubt"><b>{_DEAD}</b></div>', layout={"display": "none"}
        )
        self.children = [
            dead.add_class("hv-dead"),
            self.doubt,
            both,
            self.picture.text,
            Pointer(self._pointed),
        ]
        self.add_class("hv-explorer")

    @property
    def z(self) -> Array:
        return self.scene.z.copy()

    @z.setter
    def z(self, z: ArrayLike) -> None:
        self._change(lambda: self.scene.move_to(z))

    @property
    def surface(self) -> Surface:
        return self.scene.surface

    @property
    def fit(self) -> Fit | None:
        return self.scene.fit

    def go_to(self, start: Fit | Fits | ArrayLike | None) -> None:
        """Another fit, history or code."""
        self._begin(Scene(self.model, start))

    def _begin(self, scene: Scene) -> None:
        self.scene, self.play.value = scene, False
        self.play.description = "Play" if scene.history else "Walk"
        self._dates.children = [self.day] if scene.history else []
        self.day.show(0)  # or a shorter range would move it
        self.day.max = len(scene.history or [0]) - 1
        self.day.show(self.day.max)
        self.picture.begin(scene)
        self._say_which_day()
        self.reset()

    def reset(self) -> None:
        self.play.value, self.message.value, self._step = False, "", 0
        self.scene.reset()
        self.heston.reset()
        self.latents.show(self.scene.z, narrow=True)
        self.picture.reset()
        self._settle()

    @one_blas_thread()
    def _change(self, action: Callable[[], None], is_played: bool = False) -> None:
        """Every move goes through here. One of the user's stops whatever is playing."""
        if not is_played:
            self.play.value = False
        action()
        self.message.value = ""
        self.picture.follow()
        if self.tabs.selected_index == 0:
            self.latents.follow(self.scene.z)
        elif self.tabs.selected_index == 1:
            self.map.show()
        if not self._pause.start(PAUSE_SECONDS):
            self._settle()

    @one_blas_thread()
    def _settle(self) -> None:
        """After a pause: what was too slow for every frame."""
        is_still = not (self._is_held or self.play.value)
        self.picture.settle(may_reframe=is_still)
        self.latents.show(self.scene.z, only_seen=not is_still)
        if is_still:
            self.map.frame(self.scene)

    def _pointed(self, what: str) -> None:
        self._is_held = what != "release"
        if what == "slider":
            for slider in (*self.sliders, *self.heston_sliders.values(), self.day):
                slider.forget_echoes()
        elif what == "release":
            self._pause.start(PAUSE_SECONDS)

    def _slid(self, latent: int, value: float) -> None:
        z = self.z
        z[latent] = value
        self.z = z

    def _describe_sliders(self) -> None:
        framing, steps = self.picture.chart.framing, np.eye(self.model.latent_dims) / 2
        down, up = (
            np.array([framing.curves(self.scene.decode(self.z + step)).y for step in sign * steps])
            for sign in (-1, 1)
        )
        self.latents.describe(up - down, np.ptp(self.picture.chart.limits))

    def _around_the_start(self, codes: Array) -> Array:
        return self.scene.start + _NEAR_A_FIT * codes if self.scene.quotes else codes

    def randomise(self) -> None:
        self.z = self._around_the_start(self._rng.normal(size=self.model.latent_dims))

    def pin(self) -> None:
        self.scene.pins.append(Pin(self.z, self.surface))
        self.message.value = f"{len(self.scene.pins)} pinned"
        self._settle()

    def _tab_opened(self) -> None:
        if self.tabs.children[self.tabs.selected_index or 0] is self.heston:
            self.scene.target = fourier_surface(self.heston.params, self.model.grid)
        self._settle()

    def fit_heston(self) -> None:
        self.scene.target = target = fourier_surface(self.heston.params, self.model.grid)
        fit = self.model.fit(target)
        self.picture.draw_comparisons()
        self.scene.is_plain = True
        self.z = fit.z
        self.message.value = (
            "" if fit.in_range else escape(f"The target is NOT in range: {fit.doubt}")
        )

    def _show_day(self, day: int, is_played: bool = False) -> None:
        def turn() -> None:
            self.scene.show_day(day)
            self.picture.turn_day()

        if self.scene.history:
            self._change(turn, is_played)
            self._say_which_day()

    def _say_which_day(self) -> None:
        fit, quotes = self.fit, self.scene.quotes
        self.day.description = str(quotes.date or round(self.day.value)) if quotes else ""
        doubt = (
            f'<div class="hv-doubt">This fit is doubtful: {escape(fit.doubt)}.</div>'
            if fit and fit.doubt
            else ""
        )
        # In a history, a line that came and went would shake the picture.
        self.doubt.value, self.days_doubt.value = ("", doubt) if self.scene.history else (doubt, "")

    @cached_property
    def _walk(self) -> Array:
        return typical_walk(self.model.latent_dims, _WALK_STEPS, step_size=0.08)

    def _to_be_played(self) -> Sequence[Surface]:
        if history := self.scene.history:
            return [history[n].surface for n in range(0, len(history), 1 + len(history) // 40)]
        return [self.scene.decode(z) for z in self._around_the_start(self._walk[::_SEEN_STEPS])]

    def _toggle_play(self) -> None:
        """The kernel keeps the time, so that no frame can arrive after a stop."""
        self._player.cancel()
        if self.play.value:
            self.picture.reframe(self._to_be_played())
            self._player.start(0)

    def _play_on(self) -> None:
        began, history = time.monotonic(), self.scene.history
        if history:
            self.day.show(day := (round(self.day.value) + 1) % len(history))
            self._show_day(day, is_played=True)
        else:
            self._step += 1
            z = self._around_the_start(self._walk[self._step % _WALK_STEPS])
            self._change(lambda: self.scene.move_to(z), is_played=True)
        took = time.monotonic() - began
        self._player.start(max((_DAY_SECONDS if history else _FRAME_SECONDS) - took, took))

    def save_csv(self) -> None:
        self.message.value = saving.saved(
            self.folder, "surface.csv", partial(saving.write_table, self.scene)
        )

    def export_gif(self) -> None:
        """A loop through the pinned surfaces and the current one."""
        stops = [pin.z for pin in self.scene.pins]
        stops += [] if stops and np.array_equal(stops[-1], self.z) else [self.z]
        if len(stops) < 2:
            self.message.value = "Pin a surface and move the sliders first"
            return
        self.play.value, self.message.value = False, "Making the GIF…"
        self.message.value = saving.saved(
            self.folder,
            "morph.gif",
            lambda path: saving.export_morph(self.picture.chart, self.scene, stops, path),
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The widget, and a still for viewers that cannot run one, such as GitHub."""
        figure, still = Figure(style.INCHES, style.DPI), io.BytesIO()
        drawing, ax = saving.drawing_like(self.picture.chart, self.scene, figure)
        drawing.show(self.surface)
        ax.set_title("A still of the explorer. Run this cell in JupyterLab for its sliders.")
        figure.savefig(still, format="png")
        widget = getattr(super(), "_repr_mimebundle_", dict)(**options)  # ipywidgets 7 has none
        return widget | {"image/png": still.getvalue(), "text/plain": "Explorer"}


def explore(
    model: Model, start: Fit | Fits | ArrayLike | None = None, folder: PathLike = "outputs"
) -> Explorer:
    """Sliders for `model`, from a fit, a history's fits or a code. Saved CSVs and GIFs go to `folder`."""
    checks.instance("model", model, Model)
    return Explorer(model, Scene(model, start), Path(folder).expanduser())
