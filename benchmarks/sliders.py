"""The explorer in real JupyterLab: frames a second during a drag, and time from mouse to pixels."""

import io
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
import numpy as np
from PIL import Image

from timing import ROOT, SHARED, table

sys.path.insert(0, str(ROOT / "tests" / "viz"))
from lab_driver import drag, notebook_of, running

ON_A_FIT = """
import heston_vae as hv
model = hv.load_model("market")
hv.explore(model, start=model.fit(hv.read_quotes({quotes})).refine())
"""
# The same smiles in the other libraries that were considered.
BARE = """
import io, ipywidgets, heston_vae as hv
model, slider = hv.load_model(), ipywidgets.FloatSlider(min=-3, max=3, step=0.01)
{setup}
slider.observe(lambda change: draw(model.decode([0, change.new, 0, 0])), "value")
draw(model.decode([0, 0, 0, 0]))
ipywidgets.VBox([ipywidgets.FloatSlider(), slider, picture])
"""
PLOTLY = """
import plotly.graph_objects as go
picture = go.FigureWidget([go.Scatter(x=model.grid.log_moneyness, mode="lines") for _ in model.grid.days])
picture.update_layout(yaxis_range=[0.1, 0.35], showlegend=False)
def draw(surface):
    picture.plotly_restyle({"y": list(surface.vols)})
"""
MATPLOTLIB = """
from matplotlib.figure import Figure
figure, picture = Figure((8, 4.3), 90), ipywidgets.Image()
lines = figure.subplots().plot(model.grid.log_moneyness, model.sample(1).vols[0].T)
def draw(surface):
    for line, vols in zip(lines, surface.vols):
        line.set_ydata(vols)
    figure.savefig(png := io.BytesIO(), format="png", pil_kwargs={"compress_level": 1})
    picture.value = png.getvalue()
"""
# Notes when the mouse moved, and when each frame in which a curve changed had been painted.
WATCH = """() => {
    window.moves = []; window.paints = [];
    let waiting = false;
    window.addEventListener("mousemove", () => moves.push(performance.now()), true);
    new MutationObserver(() => {
        if (waiting) return;
        waiting = true;
        requestAnimationFrame(() => { waiting = false; setTimeout(() => paints.push(performance.now())); });
    }).observe(document.querySelector(".jp-OutputArea"), {subtree: true, attributeFilter: ["d", "src"]});
}"""
# Playwright waits for a frame after each move, so the drag comes from the page, at a mouse's 125 Hz.
SWEEP = """async ([x, y]) => {
    for (const start = performance.now(); performance.now() < start + 4000; ) {
        const swing = Math.cos((performance.now() - start) / 300);
        const place = {clientX: x + 50 * swing, clientY: y - 25 * swing};
        const move = new MouseEvent("mousemove", {...place, buttons: 1, bubbles: true, view: window});
        document.body.dispatchEvent(move);
        await new Promise(resume => setTimeout(resume, 8));
    }
}"""


@contextmanager
def opened(code):
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(notebook_of(code), Path(folder) / "01_sliders.ipynb")
        with running("01_sliders.ipynb", Path(folder)) as page:
            page.locator(".noUi-handle").nth(1).wait_for()
            time.sleep(3)
            page.evaluate(WATCH)
            yield page


def measure(page, handle=".noUi-handle"):
    x, y = drag(page, page.locator(handle).nth(1), 0)
    delays = []
    for step in range(1, 26):
        page.evaluate("moves.length = paints.length = 0")
        page.mouse.move(x + 2 * step, y - step)
        time.sleep(0.2)
        delays.append(page.evaluate("paints[0] - moves[0]"))
    page.evaluate("moves.length = paints.length = 0")
    page.evaluate(SWEEP, [x, y])
    time.sleep(1)
    moves, paints = page.evaluate("[moves, paints]")
    page.mouse.move(x, y)
    page.mouse.up()
    rate = 1000 * len(paints) / (paints[-1] - moves[0])
    return f"{rate:.0f}", f"{np.nanmedian(delays):.0f} ms", f"{paints[-1] - moves[-1]:.0f} ms"


def rows():
    for name in ("heston", "market"):
        with opened(f"import heston_vae as hv\nhv.explore(hv.load_model({name!r}))") as page:
            for view in ("smiles", "surface", "term structure", "density")[
                : 4 if name == "heston" else 2
            ]:
                page.get_by_role("button", name=view, exact=True).click()
                time.sleep(1)
                yield f"Explorer, {name} model, {view}", *measure(page)
    with opened(
        ON_A_FIT.format(quotes=repr(str(SHARED / "chains" / "spx_2026-08-13.csv.gz")))
    ) as page:
        yield "Explorer, refined SPX, a slider", *measure(page)
        page.get_by_role("button", name="Reset", exact=True).click()
        time.sleep(2)
        yield "Explorer, refined SPX, a point of a smile", *measure(page, ".hv-picture .dot")
    for name, setup in {"Plotly": PLOTLY, "Matplotlib image": MATPLOTLIB}.items():
        with opened(BARE.format(setup=setup)) as page:
            yield f"{name}, smiles with no readouts", *measure(page)


def main():
    table(("Picture", "Frames a second", "Mouse to pixels", "Lag when a drag stops"), rows())


def screenshot():
    """The README's GIF: a point of the synthetic chain's smile is pinned, and another is pulled."""
    with opened(ON_A_FIT.format(quotes="hv.example_chain()")) as page:
        dots, frames = page.locator(".hv-picture .dot"), []

        def film(pause):
            time.sleep(pause)
            frames.append(
                Image.open(io.BytesIO(page.locator(".hv-explorer").screenshot())).convert("RGB")
            )

        film(0)
        dots.nth(13).click()
        film(1)
        x, y = drag(page, dots.nth(10), 0)
        for angle in np.linspace(0, 2 * np.pi, 25)[1:]:
            page.mouse.move(x, y - 45 * np.sin(angle))
            film(0.3)
    palette = frames[8].quantize(128)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [900, 600] + [90] * (len(rest) - 1)
    first.save(
        ROOT / "figures" / "explorer.gif",
        save_all=True,
        append_images=rest,
        duration=durations,
        loop=0,
    )
