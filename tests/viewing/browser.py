"""Drives the Chromium on PATH."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--disable-gpu",
]
DRAWN = "canvas[data-drawn], .js-plotly-plot"


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def started_browser():
    """Chromium refuses to start in its sandbox as root, and only there does it go without."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET, chromium_sandbox=not is_root)
        try:
            yield browser
        finally:
            browser.close()
