"""Headless Chromium, found on the PATH."""

import shutil
from contextlib import contextmanager

from support.resources import WAIT, skip_if_quick, unavailable

WAIT_MS = 1000 * WAIT
PHONE = {"viewport": {"width": 340, "height": 700}, "has_touch": True}
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    skip_if_quick("a browser")
    from playwright.sync_api import expect, sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        unavailable("Chromium is not on the PATH")
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS, timeout=WAIT_MS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, home, **options):
    """A page that may load only addresses that begin with `home`, and may raise no error."""
    context = browser.new_context(**options)
    context.set_default_timeout(WAIT_MS)
    page, faults = context.new_page(), []

    def refuse(route):
        faults.append(f"asked for {route.request.url}")
        route.abort()

    context.route(lambda url: not url.startswith(home), refuse)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    try:
        yield page
    finally:
        context.close()
    assert not faults
