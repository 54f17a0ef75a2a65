"""The explorer's files. Each is written to a folder, and offered as a download."""

import base64
from collections.abc import Callable
from html import escape
from itertools import count
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heston_vae.core import storage
from heston_vae.core.checks import Array
from heston_vae.latent import tables
from heston_vae.latent.walks import morph
from heston_vae.viz import style
from heston_vae.viz.drawing import Drawing
from heston_vae.viz.explorer.chart import Chart, bars
from heston_vae.viz.explorer.scene import Scene
from heston_vae.viz.gif import FRAME_SECONDS, INCHES, write_gif

_MOST_FRAMES, _STEPS = 900, 30


def saved(folder: Path, name: str, write: Callable[[Path], object]) -> str:
    """Under the first free number. It returns what to tell the user, as HTML."""
    stem, suffix = name.split(".")
    paths = (folder / f"{stem}_{n}.{suffix}" for n in count(1))
    try:
        write(path := next(path for path in paths if not path.exists()))
        content = base64.b64encode(path.read_bytes()).decode()
    except (OSError, ValueError) as error:
        return escape(f"Not saved: {error}")
    link = f'href="data:application/octet-stream;base64,{content}" download="{path.name}"'
    return f"Saved {escape(str(path))}. <a {link}>Download</a>"


def write_table(scene: Scene, path: Path) -> None:
    """Where there are quotes, at each of them: the model's grid has other expiries."""
    if scene.quotes:
        storage.write_csv(path, tables.by_quote(scene.quotes, scene.quoted_vols()))
    else:
        scene.surface.to_csv(path)


def drawing_like(chart: Chart, scene: Scene, figure: Figure) -> tuple[Drawing, Axes]:
    """On matplotlib, with the axes, camera and quotes that are on the screen."""
    ax, framing = style.subplots(figure), chart.framing
    drawing = Drawing(ax, framing, framing.grid, chart.limits, chart.camera)
    if not chart.camera:
        x, y = bars(framing, scene.quotes)
        ax.vlines(x[:, 0], *y.T, color=style.GREY)
        ax.plot(x[:, 0], y.mean(axis=1), ".", color=style.GREY, markersize=2)
        ax.set_xlim(chart.span)
    return drawing, ax


def export_morph(chart: Chart, scene: Scene, stops: list[Array], path: Path) -> None:
    codes = morph(stops, max(min(_STEPS, _MOST_FRAMES // len(stops)), 1))
    drawing, ax = drawing_like(chart, scene, Figure(INCHES, style.DPI))

    def show(frame: int) -> list[object]:
        drawing.show(scene.decode(codes[frame]))
        return [*drawing.layers[::-1]]

    captions = [f"step {n + 1} of {len(codes)}" for n in range(len(codes))]
    write_gif(ax, show, captions, path, FRAME_SECONDS)
