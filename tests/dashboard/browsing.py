"""Helpers for the tests that drive the page in Chromium."""

import re

import pytest
from harness import DEADLINE_S

playwright = pytest.importorskip("playwright.sync_api", reason="install the browser-test extra")
expect = playwright.expect
expect.set_options(timeout=DEADLINE_S * 1000)

FEW_FRAMES = ("--fps", 10)  # so that the browser keeps up on a busy machine
PHONE = {"width": 360, "height": 700}


def shows(page, **texts):
    for name, text in texts.items():
        expect(page.locator(f"#{name.replace('_', '-')}")).to_contain_text(text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def excuse(page, pattern):
    """Chromium itself reports each request that fails."""
    page.complaints[:] = [text for text in page.complaints if not re.search(pattern, text)]
