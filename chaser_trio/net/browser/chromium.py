"""Chromium's process: finding it, starting it and ending it.

It talks to Playwright's driver over a pipe, and the driver to us over another. When we die, even by
SIGKILL, the driver sees its pipe close, ends Chromium and removes the profile.
"""

import asyncio
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from typing import Self

from playwright.async_api import Browser, Error, Playwright, async_playwright

from chaser_trio.errors import MissingExtra, SettingsError

CLOSING_SECONDS = 4

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_FLAGS = (
    # No name or address resolves, so whatever is not intercepted fails.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # the headless shell's name for it
    # Frames stay in their page's process, where their requests are intercepted with its own.
    "--disable-site-isolation-trials",
)


class Chromium:
    """A running browser, with Playwright's driver."""

    def __init__(self, driver: Playwright, browser: Browser, pid: int) -> None:
        self._driver, self.browser, self._pid = driver, browser, pid
        self._ending: asyncio.Task[None] | None = None

    @classmethod
    async def launch(cls, path: Path | None) -> Self:
        """Start the program at `path`, or else the first Chromium that is found."""
        driver = await async_playwright().start()
        try:
            browser = await driver.chromium.launch(
                executable_path=_program(driver, path),
                args=_FLAGS,
                handle_sigint=False,
            )
            session = await browser.new_browser_cdp_session()
            processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
        except BaseException:
            await driver.stop()
            raise
        return cls(driver, browser, next(it["id"] for it in processes if it["type"] == "browser"))

    @property
    def is_alive(self) -> bool:
        """Whether it can still open pages."""
        return not self._ending and self.browser.is_connected()

    async def end(self) -> None:
        """Goes on even if its caller is cancelled."""
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        try:
            with suppress(Error):
                await asyncio.wait_for(self.browser.close(), CLOSING_SECONDS)
        except TimeoutError:
            with suppress(OSError):
                os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        await self._driver.stop()


def _program(driver: Playwright, path: Path | None) -> str:
    if path:
        if found := shutil.which(path):
            return found
        raise SettingsError(f"the setting browser_path: {str(path)!r} is not a program")
    for name in (driver.chromium.executable_path, *_PROGRAMS):
        if found := shutil.which(name):
            return found
    raise MissingExtra("The browser needs Chromium. Run: playwright install --with-deps chromium")


def summary(error: object) -> str:
    """Playwright follows its first line with a log."""
    return str(error).strip().partition("\n")[0]
