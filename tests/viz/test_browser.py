import os
import re
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import heston_vae as hv
from lab_driver import CHROMIUM, drag, notebook_of, running, server_log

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
    for name in (".python-version", "Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    command = ["make", "--assume-old=.venv/installed", "CUDA=0", "lab"]
    with running("notebooks/08_explorer.ipynb", tmp_path, command) as page:
        page.get_by_role("button", name="Save CSV").first.click()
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


def open_on(code, folder):
    folder.joinpath("01_explorer.ipynb").write_text(nbformat.writes(notebook_of(code)))
    return running("01_explorer.ipynb", folder)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def saved_vols(page, column="vol"):
    """From the download that the explorer offers."""
    expect(page.get_by_text("Download")).to_have_count(0)
    button(page, "Save CSV").first.click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    return pd.read_csv(download.value.path())[column]


def test_the_heston_model_in_jupyterlab(tmp_path, model):
    with running("notebooks/08_explorer.ipynb", tmp_path) as page:  # `lab` fills an empty folder
        explorer = page.locator(".hv-explorer").first
        text, figure = explorer.locator(".hv-readout"), explorer.locator(".bqplot").first
        expect(text).to_contain_text("no arbitrage")
        curve, ticks = figure.locator("path.line").last, figure.locator(".axis .tick")
        expect(figure.locator(".dot")).to_have_count(15)
        before, axes = (curve.get_attribute("d"), text.inner_text()), ticks.all_text_contents()

        drag(page, explorer.locator(".noUi-handle").nth(0), 80)
        expect(curve).not_to_have_attribute("d", before[0])  # while the button is still down
        expect(text).not_to_have_text(before[1], use_inner_text=True)
        page.wait_for_timeout(700)
        assert ticks.all_text_contents() == axes
        page.mouse.up()

        for _ in range(4):
            button(explorer, "Walk").click()
            expect(text).not_to_have_text(before[1], use_inner_text=True)
            page.wait_for_timeout(300)
            button(explorer, "Reset").click()
            page.wait_for_timeout(800)
            expect(text).to_have_text(before[1], use_inner_text=True)
            expect(explorer.locator(".widget-readout").first).to_have_text("0.00")
        np.testing.assert_allclose(saved_vols(page), model.decode(np.zeros(4)).vols.ravel())

        explorer.get_by_text("Heston", exact=True).click()
        expect(text).to_contain_text("Target: RMSE")
        button(explorer, "density").click()
        expect(button(explorer, "total variance")).to_be_disabled()
        button(explorer, "surface").click()
        label = figure.locator("text", has_text="days to expiry")
        expect(ticks).to_have_count(0)
        place = label.locator("..").get_attribute("transform")
        drag(page, figure, 80)
        page.mouse.up()
        expect(label.locator("..")).not_to_have_attribute("transform", place)
        button(explorer, "Reset").click()
        expect(label.locator("..")).to_have_attribute("transform", place)

        page.evaluate(
            "jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
        )
        expect(label).to_have_css("fill", re.compile(r"255, 255, 255"))
        page.set_viewport_size({"width": 800, "height": 900})
        page.wait_for_timeout(500)
        chart, tabs = figure.bounding_box(), explorer.locator(".widget-tab").bounding_box()
        assert chart["width"] > 400 and tabs["y"] + tabs["height"] - chart["y"] < 800
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect(explorer.get_by_text("this picture is dead")).to_be_visible()


DROP = """([zone, name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def test_a_dropped_file_is_fitted_and_pulled_on(tmp_path, market):
    chain = hv.example_chain()
    with open_on('import heston_vae as hv\nhv.explore(hv.load_model("market"))', tmp_path) as page:
        errors, text = [], page.locator(".hv-readout")
        page.on(
            "console", lambda message: "attribute" in message.text and errors.append(message.text)
        )
        page.get_by_text("Your file").click()
        zone = page.locator(".hv-drop").element_handle()
        page.evaluate(DROP, [zone, "chain.csv", chain.drop(columns="date").to_csv(index=False)])
        page.get_by_label("date", exact=True).fill("2026-03-02")
        button(page, "Read again").click()
        expect(text).to_contain_text("100.0% inside the spread")
        fitted = market.fit(hv.read_quotes(chain)).refine().vols
        page.get_by_text("Sliders", exact=True).click()
        np.testing.assert_allclose(saved_vols(page, "fitted_vol"), fitted, rtol=1e-6)

        page.locator(".hv-picture select").select_option(index=6)
        dots = page.locator(".hv-picture .dot")
        expect(dots).to_have_count(5)
        expect(page.locator(".hv-legend")).to_contain_text("90% band")
        page.wait_for_timeout(500)
        heights = [dot.bounding_box()["y"] for dot in dots.all()]
        dots.nth(3).click()
        expect(dots.nth(3)).to_have_css("fill", "rgb(217, 99, 30)")
        drag(page, dots.nth(1), 0, -20)
        page.mouse.up()
        expect(text).not_to_contain_text("100.0% inside")
        page.wait_for_timeout(1000)
        moves = np.subtract(heights, [dot.bounding_box()["y"] for dot in dots.all()])
        assert abs(moves[1] - 20) < 4 and abs(moves[3]) < 4 and moves[0] > 5
        expect(text).to_contain_text("no arbitrage")

        page.get_by_text("Map", exact=True).click()
        page.wait_for_timeout(1000)
        before = text.inner_text()
        drag(page, page.locator(".hv-controls .dot").last, 15)
        page.mouse.up()
        expect(text).not_to_have_text(before, use_inner_text=True)

        page.get_by_text("Your file").click()
        page.evaluate(DROP, [zone, "days.csv", hv.example_history(5).to_csv(index=False)])
        button(page, "Play").click()
        expect(page.locator(".widget-label", has_text="2026-02-2")).to_be_visible()
        assert errors == []
