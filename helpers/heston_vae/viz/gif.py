"""A latent path as a GIF."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

from heston_vae.core import checks, storage
from heston_vae.core.storage import PathLike
from heston_vae.latent.model import Model
from heston_vae.viz import style
from heston_vae.viz.drawing import Drawing
from heston_vae.viz.views import View

MAX_FRAMES = 3000
INCHES, FRAME_SECONDS = (6.4, 3.8), 0.04


def _palette() -> Image.Image:
    """Few colours keep the file small: greys for text, and the maturity scale at two strengths."""
    greys = np.linspace(0, 1, 6)[:, None] * np.ones(3)
    maturities = style.MATURITY_COLOURS(np.linspace(0, 1, 12))[:, :3]
    colours = np.vstack([greys, maturities, 0.5 + 0.5 * maturities[1::2], to_rgb(style.BLUE)])
    image = Image.new("P", (1, 1))
    image.putpalette(np.round(255 * colours).astype(np.uint8).tobytes())
    return image


def export_gif(
    model: Model,
    latent_path: ArrayLike,
    file: PathLike,
    *,
    view: str = "smiles",
    quantity: str = "vol",
    frame_seconds: float = FRAME_SECONDS,
    captions: Sequence[str] | None = None,
) -> Path:
    """Write a looping GIF with a frame for each row of `latent_path`, and return its path.

    `view` is "smiles", "surface", "term_structure" or "density"; `quantity` is "vol" or
    "total_variance". `captions` gives each frame a title, in place of its number.
    """
    shown = View(view, quantity)
    codes = model.checked_codes(latent_path, "latent_path").reshape(-1, model.latent_dims)
    count = checks.whole("the number of frames", len(codes), 1, MAX_FRAMES)
    captions = [f"step {n + 1} of {count}" for n in range(count)] if captions is None else captions
    if len(captions) != count:
        raise ValueError(
            f"captions must have one text for each of {count} frames, got {len(captions)}"
        )
    surfaces = model.decode(codes)

    figure = Figure(INCHES, style.DPI)
    ax = style.subplots(figure)
    drawing = Drawing(ax, shown, model.grid, shown.limits(surfaces))

    def show(frame: int) -> list[Any]:
        drawing.show(surfaces[frame])
        return drawing.layers[::-1]

    return write_gif(ax, show, captions, file, frame_seconds)


def write_gif(
    ax: Axes,
    show: Callable[[int], list[Any]],
    captions: Sequence[str],
    file: PathLike,
    frame_seconds: float,
) -> Path:
    """`show` sets a frame's artists and returns them; the rest of the figure is drawn once."""
    hundredths = round(100 * float(checks.within("frame_seconds", frame_seconds, 0.02, 60)), 6)
    if hundredths % 1:
        raise ValueError(f"frame_seconds must be a multiple of 0.01 in a GIF, got {frame_seconds}")
    figure: Any = ax.figure
    canvas, title = FigureCanvasAgg(figure), ax.set_title("Ag", size="medium", parse_math=False)
    canvas.draw()  # lays the figure out with room for a title
    figure.set_layout_engine("none")
    title.set_text("")
    canvas.draw()
    background, palette = canvas.copy_from_bbox(figure.bbox), _palette()

    frames = []
    for n, caption in enumerate(captions):
        canvas.restore_region(background)
        title.set_text(caption)
        for artist in (*show(n), title):
            figure.draw_artist(artist)
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        frames.append(picture.quantize(palette=palette, dither=Image.Dither.NONE))

    with storage.atomic(file) as output:
        options: Any = {
            "duration": 10 * int(hundredths),
            "loop": 0,
            "palette": bytes(palette.getpalette() or []),
        }
        frames[0].save(
            output, "GIF", save_all=True, append_images=frames[1:], optimize=False, **options
        )
    return Path(file)
