"""Driving the report's page in Chromium."""

import os
import shutil
from contextlib import contextmanager

CHROMIUM = os.environ.get("ECC_BROWSER") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@contextmanager
def opened(browser, path, width=1280, **options):
    """Opens a page, and fails if its script does, or if it asks for anything."""
    context = browser.new_context(viewport={"width": width, "height": 850}, **options)
    trouble = []

    def note_request(request):
        if not request.url.startswith((path.as_uri(), "data:")):
            trouble.append(request.url)

    page = context.new_page()
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("request", note_request)
    page.goto(path.as_uri())
    assert not trouble, trouble
    yield page
    context.close()
    assert not trouble, trouble
