"""JupyterLab on the loopback interface, and headless Chromium to look at it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from playwright.sync_api import sync_playwright

from tests.support.external import CHROMIUM

PATIENCE = 300  # seconds; nothing waits this long unless it has failed
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def jupyter_lab(root, home):
    """Yields a function from a notebook in `root` to its address. All state stays in `home`."""
    folders = ["JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"]
    options = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": 0,
        "ServerApp.allow_root": True,
        "ServerApp.root_dir": root,
        "LabApp.open_browser": False,
        "LabApp.expose_app_in_browser": True,
        # These three would reach for the internet.
        "LabApp.news_url": "",
        "LabApp.extension_manager": "readonly",
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    }
    command = [sys.executable, "-m", "jupyterlab", *(f"--{k}={x}" for k, x in options.items())]
    server = subprocess.Popen(command, env={**os.environ, **dict.fromkeys(folders, str(home))})
    try:
        info = _server_info(server, home)
        yield lambda name: f"{info['url']}doc/tree/{name}?token={info['token']}"
    finally:
        server.terminate()
        try:
            server.wait(60)
        finally:
            server.kill()


def _server_info(server, home):
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        for file in home.glob("jpserver-*.json"):
            with suppress(json.JSONDecodeError):  # it is still being written
                return json.loads(file.read_text())
        time.sleep(0.2)
    raise RuntimeError("JupyterLab did not start")


@contextmanager
def browser_page(width=1200, height=1000):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE * 1000)
        yield page
        browser.close()


def run_all_cells(page):
    kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
    page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'")
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")
