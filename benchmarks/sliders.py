"""The explorer in real JupyterLab: frames a second during a drag, and time from mouse to pixels."""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
import numpy as np

from timing import ROOT, table

sys.path.insert(0, str(ROOT / "tests" / "viz"))
from lab_driver import drag, running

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
    document.addEventListener("mousemove", () => moves.push(performance.now()), true);
    new MutationObserver(() => {
        if (waiting) return;
        waiting = true;
        requestAnimationFrame(() => { waiting = false; setTimeout(() => paints.push(performance.now())); });
    }).observe(document.querySelector(".jp-OutputArea"), {subtree: true, attributeFilter: ["d", "src"]});
}"""
# Playwright waits for a frame after each move, so the drag comes from the page, at a mouse's 125 Hz.
SWEEP = """async ([x, y]) => {
    for (const start = performance.now(); performance.now() < start + 4000; ) {
        const clientX = x + 50 * Math.cos((performance.now() - start) / 300);
        const move = new MouseEvent("mousemove", {clientX, clientY: y, buttons: 1, bubbles: true});
        document.body.dispatchEvent(move);
        await new Promise(resume => setTimeout(resume, 8));
    }
}"""


@contextmanager
def opened(code):
    with tempfile.TemporaryDirectory() as folder:
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, Path(folder) / "01_sliders.ipynb")
        with running("01_sliders.ipynb", Path(folder)) as page:
            page.locator(".noUi-handle").nth(1).wait_for()
            time.sleep(3)
            page.evaluate(WATCH)
            yield page


def measure(page):
    x, y = drag(page, page.locator(".noUi-handle").nth(1), 0)
    delays = []
    for step in range(1, 26):
        page.evaluate("moves.length = paints.length = 0")
        page.mouse.move(x + 2 * step, y)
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
    for name, setup in {"Plotly": PLOTLY, "Matplotlib image": MATPLOTLIB}.items():
        with opened(BARE.format(setup=setup)) as page:
            yield f"{name}, smiles with no readouts", *measure(page)


def main():
    table(("Picture", "Frames a second", "Mouse to pixels", "Lag when a drag stops"), rows())


def screenshot():
    with opened("import heston_vae as hv\nhv.explore(hv.load_model())") as page:
        page.get_by_role("button", name="Pin", exact=True).click()
        drag(page, page.locator(".noUi-handle").nth(1), -40)
        page.mouse.up()
        page.get_by_text("Fit a Heston target").first.click()
        time.sleep(2)
        page.locator(".jp-OutputArea-output > .widget-vbox").screenshot(
            path=ROOT / "figures" / "explorer.png"
        )
