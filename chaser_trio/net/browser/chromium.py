"""Chromium's process: finding it, starting it and ending it.

It talks to Playwright's driver over a pipe, and the driver to us over another. When we die, even by
SIGKILL, the driver sees its pipe close, ends Chromium and removes the profile. Either may freeze,
so no wait for them is without a limit, and they are replaced together.
"""

import asyncio
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from playwright.async_api import Browser, Error, Playwright, async_playwright

from chaser_trio.errors import MissingExtra, SettingsError
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime.logs import Log

LAUNCH_SECONDS = 60
CLOSING_SECONDS = 3  # for each step of ending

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
_SANDBOX_NEEDS = "it needs a user who is not root, and a system that allows user namespaces"
_NO_SANDBOX = (
    "Chromium's sandbox cannot start, and pages would run their scripts without it. Allow user "
    "namespaces (in Docker, with a seccomp profile; on Ubuntu, with an AppArmor profile), or "
    "install Chromium's setuid helper (Debian: chromium-sandbox). For sites that you trust, go "
    "without: --no-browser-sandbox, or browser_sandbox=False"
)

_KILL: int = getattr(signal, "SIGKILL", signal.SIGTERM)


class PlaywrightDriver:
    """Playwright's own process."""

    def __init__(self) -> None:
        self._manager = async_playwright()

    async def start(self) -> Playwright:
        """Start it."""
        return await self._manager.start()

    async def stop(self) -> None:
        """Stop it. If it has to be killed, Chromium's profile is left behind."""
        stopping = asyncio.create_task(self._manager.__aexit__())
        if not await _ends_in_time(stopping):
            self.signal(_KILL)
            await _ends_in_time(stopping)

    def signal(self, number: int) -> None:
        """Signal the process through Playwright's private fields, or do nothing if those change."""
        with suppress(AttributeError, OSError):
            os.kill(self._manager._client._transport._proc.pid, number)  # type: ignore[union-attr]


class Chromium:
    """A running browser, with Playwright's driver."""

    def __init__(self, driver: PlaywrightDriver, browser: Browser, pid: int) -> None:
        self._driver, self.browser, self._pid = driver, browser, pid
        self._ending: asyncio.Task[None] | None = None

    @classmethod
    async def launch(cls, path: Path | None, *, headless: bool, sandbox: bool) -> Self:
        """Start the program at `path`, or else the first Chromium that is found."""
        driver = PlaywrightDriver()
        try:
            playwright = await driver.start()
            browser = await playwright.chromium.launch(
                executable_path=_program(playwright, path),
                args=_FLAGS,
                headless=headless,
                chromium_sandbox=sandbox,
                handle_sigint=False,
            )
            devtools = await browser.new_browser_cdp_session()
            processes = (await devtools.send("SystemInfo.getProcessInfo"))["processInfo"]
        except BaseException:
            await driver.stop()
            raise
        return cls(driver, browser, next(it["id"] for it in processes if it["type"] == "browser"))

    @property
    def is_alive(self) -> bool:
        """Whether it can still open pages."""
        return not self._ending and self.browser.is_connected()

    async def end(self) -> None:
        """Close the browser, or kill it. This goes on even if its caller is cancelled."""
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        closing = asyncio.create_task(self._close())
        if not await _ends_in_time(closing):
            with suppress(OSError):
                os.kill(self._pid, _KILL)
            if sys.platform != "win32":
                self._driver.signal(signal.SIGCONT)  # if it was stopped, it can yet clean up
            await _ends_in_time(closing)
            closing.cancel()
        await self._driver.stop()

    async def _close(self) -> None:
        with suppress(Error):
            await self.browser.close()


class Launcher:
    """Starts each Chromium of one crawl. The first that runs settles whether they are sandboxed."""

    def __init__(self, path: Path | None, pool: BrowserPool) -> None:
        self._path, self._pool = path, pool
        self._sandbox: bool | None = None  # until one has run

    async def launch(self) -> Chromium:
        """Start a Chromium. Raises `SettingsError` if none has ever started, else `FetchError`."""
        try:
            if self._sandbox is None:
                return await self._first()
            return await self._start(sandbox=self._sandbox)
        except (Error, TimeoutError) as error:
            detail = f"Chromium did not start: {summary(error) or 'it gave no answer'}"
            if self._sandbox is None:
                raise SettingsError(f"{detail}; {self._advice()}") from error
            raise FetchError(Fault.BROWSER, detail) from None

    async def _first(self) -> Chromium:
        if self._pool.sandbox is not None:
            return await self._start(sandbox=self._pool.sandbox)
        if sys.platform == "linux" and os.geteuid() == 0:  # root cannot have one
            chromium = await self._start(sandbox=False)
            Log().warning("Chromium runs without its sandbox", cause=_SANDBOX_NEEDS)
            return chromium
        try:
            return await self._start(sandbox=True)
        except Error as error:
            # Only if it starts without is the sandbox to blame. This one is given no page.
            await (await self._launch(sandbox=False)).end()
            raise SettingsError(_NO_SANDBOX) from error

    async def _start(self, *, sandbox: bool) -> Chromium:
        chromium = await self._launch(sandbox=sandbox)
        self._sandbox = sandbox
        return chromium

    async def _launch(self, *, sandbox: bool) -> Chromium:
        launch = Chromium.launch(self._path, headless=self._pool.headless, sandbox=sandbox)
        return await asyncio.wait_for(launch, LAUNCH_SECONDS)

    def _advice(self) -> str:
        causes = [
            f"sandbox=True demands its sandbox, and {_SANDBOX_NEEDS}" if self._pool.sandbox else "",
            "" if self._pool.headless else "headless=False needs a display",
        ]
        return "; ".join(filter(None, causes)) or "browser_path can name another"


async def _ends_in_time(task: asyncio.Task[None]) -> bool:
    await asyncio.wait([task], timeout=CLOSING_SECONDS)
    return task.done()


def _program(playwright: Playwright, path: Path | None) -> str:
    if path:
        if found := shutil.which(path):
            return found
        raise SettingsError(f"the setting browser_path: {str(path)!r} is not a program")
    for name in (playwright.chromium.executable_path, *_PROGRAMS):
        if found := shutil.which(name):
            return found
    raise MissingExtra("The browser needs Chromium. Run: playwright install --with-deps chromium")


def summary(error: object) -> str:
    """The first line of an error. Playwright follows that with a log."""
    return str(error).strip().partition("\n")[0]
