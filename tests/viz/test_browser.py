import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from lab_driver import CHROMIUM, drag, running

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "08_explorer.ipynb"


@pytest.mark.browser
@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed")
def test_the_picture_follows_a_drag_in_jupyterlab(tmp_path):
    shutil.copy(NOTEBOOK, tmp_path)
    expect.set_options(timeout=120_000)
    with running(NOTEBOOK.name, tmp_path) as page:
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
