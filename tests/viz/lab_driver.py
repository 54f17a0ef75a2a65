"""Drives a notebook in real JupyterLab, on loopback, in headless Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def running(notebook, folder):
    """A page on which every cell of `notebook`, which is in `folder`, has been started."""
    token, private = secrets.token_hex(16), folder / ".jupyter"
    settings = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    settings += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    settings += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    homes = {name: str(private) for name in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR")}
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *settings],
        cwd=folder,
        env=os.environ | homes | {"JUPYTER_TOKEN": token},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + 120
        while not list(private.glob("jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.2)
        time.sleep(0.5)
        address = json.loads(next(private.glob("jpserver-*.json")).read_text())["url"]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
            page = browser.new_page(viewport={"width": 1300, "height": 1250})
            page.set_default_timeout(120_000)
            page.route(lambda url: not url.startswith(address), lambda route: route.abort())
            page.goto(f"{address}doc/tree/{notebook}?token={token}")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
            )
            page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            yield page
            browser.close()
    finally:
        server.terminate()
        server.wait()


def drag(page, element, across, down=0, steps=10):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + across, y + down, steps=steps)
    return x, y
