"""Drives a notebook in real JupyterLab, on loopback, in headless Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
HEADLESS = {
    "ServerApp": {"allow_root": True, "ip": "127.0.0.1", "open_browser": False},
    "LabApp": {
        "open_browser": False,
        "expose_app_in_browser": True,
        "news_url": None,
        "extension_manager": "readonly",
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    },
}
LAB = Path(sys.executable).with_name("heston-vae"), "lab"


def notebook_of(code):
    kernel = {"name": "python3", "display_name": "Python 3"}
    return nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(code)], metadata={"kernelspec": kernel}
    )


def server_log(folder):
    return (folder / ".jupyter" / "log").read_text()


@contextmanager
def running(notebook, folder, command=LAB):
    """A page on which every cell of `notebook` has been started, once `command` has run in `folder`."""
    token, private = secrets.token_hex(16), folder / ".jupyter"
    private.mkdir()
    (private / "jupyter_lab_config.json").write_text(json.dumps(HEADLESS))
    homes = {name: str(private) for name in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR")}
    with (private / "log").open("w") as log:
        environment = os.environ | homes | {"JUPYTER_TOKEN": token}
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while not list(private.glob("jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, server_log(folder)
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
