"""Drives the Chromium on this machine, for the tests of the console."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
# Without a graphics card, Chromium would otherwise emulate one.
_OPTIONS = ["--disable-quic", "--disable-gpu"]


@asynccontextmanager
async def chromium():
    """A browser. Without one the test is skipped, or in CI fails."""
    path = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if not path:
        lack = "Chromium is not installed"
        if os.environ.get("BIDPROOF_REQUIRE_CHROMIUM"):
            pytest.fail(lack)
        pytest.skip(lack)
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=_OPTIONS)
        try:
            yield browser
        finally:
            await browser.close()


async def login_link(market, url, name=None):
    return f"{url}/console/login?token={await market.client.tokens.issue(name, once=True)}"
