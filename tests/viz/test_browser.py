import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from playwright.sync_api import expect

from lab_driver import CHROMIUM, drag, running, server_log

ROOT = Path(__file__).parents[2]
pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(
        version("ipywidgets").startswith("7."), reason="JupyterLab 4 needs version 8"
    ),
    pytest.mark.skipif(
        not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed"
    ),
]
expect.set_options(timeout=120_000)


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_lab_serves_results_and_pairs_notebooks(tmp_path):
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks", ignore=lambda *_: ["outputs"])
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    command = ["make", "--assume-old=.venv/installed", "CUDA=0", "lab"]
    with running("notebooks/08_explorer.ipynb", tmp_path, command) as page:
        page.get_by_role("button", name="Save CSV").click()
        expect(page.get_by_text("surface_1.csv").first).to_be_visible()
        saved = "outputs/full/explorer/surface_1.csv"  # where `make reproduce` writes too
        download = page.evaluate("path => fetch(path).then(r => r.text())", f"/files/{saved}")
        assert download.startswith("days,") and download == (tmp_path / saved).read_text()

        page.evaluate("""async () => {
            const notebook = jupyterapp.shell.currentWidget;
            notebook.model.cells.get(0).sharedModel.setSource("My own title");
            await notebook.context.save();
        }""")
        assert "# My own title" in (tmp_path / "notebooks" / "08_explorer.py").read_text("utf-8")
    assert "heston_vae.viz.server | extension was successfully loaded" in server_log(tmp_path)


def test_the_picture_follows_a_drag_in_jupyterlab(tmp_path):
    with running("notebooks/08_explorer.ipynb", tmp_path) as page:  # `lab` fills an empty folder
        heston, quick = (
            page.get_by_text("Nearest Heston"),
            page.get_by_text("at-the-money vol").first,
        )
        expect(heston).to_contain_text("no arbitrage")
        figure = page.locator(".bqplot").first
        curve, ticks = figure.locator("path.line").last, figure.locator(".axis .tick")
        expect(figure.locator("path.line")).to_have_count(17)
        before = curve.get_attribute("d"), quick.inner_text(), heston.inner_text()
        assert page.locator(".widget-readout").all_text_contents()[:4] == ["0.00"] * 4
        axes, pixels = ticks.all_text_contents(), figure.screenshot()

        drag(page, page.locator(".noUi-handle").nth(1), -45)
        expect(curve).not_to_have_attribute("d", before[0])  # while the button is still down
        expect(quick).not_to_have_text(before[1])
        page.mouse.up()
        expect(heston).not_to_have_text(before[2], use_inner_text=True)
        assert ticks.all_text_contents() == axes and figure.screenshot() != pixels

        page.get_by_role("button", name="surface", exact=True).click()
        label = figure.locator("text", has_text="days to expiry").locator("..")
        expect(ticks).to_have_count(0)
        place = label.get_attribute("transform")
        drag(page, figure, 80)
        expect(label).not_to_have_attribute("transform", place)
