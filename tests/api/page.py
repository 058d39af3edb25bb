"""Driving the live view in Chromium."""

import os
from pathlib import Path

from playwright.sync_api import expect

expect.set_options(timeout=30_000)

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 860}

_SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, select, summary")]
    .map((each) => [each.textContent, each.getBoundingClientRect()])
    .filter(([, box]) => box.width && Math.min(box.width, box.height) < 43.5)"""
_OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll("dialog[open]")]
    .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.id)"""


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).and_(page.locator(":not([aria-busy] *)")).click()


def fits_both_widths(page, name):
    """Check the layout, and save pictures of it in the folder that `SCREENSHOTS` names, if any."""
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        if folder := os.environ.get("SCREENSHOTS"):
            is_whole = not page.locator("dialog[open]").count()
            page.screenshot(path=Path(folder, f"{name}-{size['width']}.png"), full_page=is_whole)
        assert page.evaluate(_OVERFLOWING) == []
        assert size is DESKTOP or page.evaluate(_SMALL_TARGETS) == []
