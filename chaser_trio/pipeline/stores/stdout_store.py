"""Items as JSON Lines on standard output."""

import errno
import io
import os
import re
import select
import sys
from contextlib import suppress

import anyio

from chaser_trio.errors import OutputError
from chaser_trio.pipeline.stage import Store
from chaser_trio.pipeline.stores.encoding import item_json
from chaser_trio.runtime.tasks import off_loop

# What JSON leaves unescaped and a terminal would obey: DEL, C1 and the bidirectional overrides.
_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_LAST_LINE_SECONDS = 1


class ClosedPipe(OutputError):
    """The reader of standard output has gone, as `head` does once it has enough."""


class StdoutStore(Store):
    """Prints each item as it comes, at least once.

    A full pipe is awaited on the event loop, since a thread stuck on one could not be cancelled.
    """

    def __init__(self) -> None:
        self._unsent = memoryview(b"")

    @property
    def name(self) -> str:
        """What messages call it."""
        return "standard output"

    async def process(self, item: object) -> object:
        """Print the item in UTF-8, whatever the locale, and pass it on."""
        line = _CONTROLS.sub(_escaped, item_json(item).decode()) + "\n"
        try:
            if _can_await_stdout():
                self._unsent = memoryview(line.encode())
                await self._send()
            else:
                await off_loop(_print, line)
        except OSError as error:
            if is_closed_pipe(error):
                raise ClosedPipe("standard output was closed by its reader") from error
            raise OutputError(f"cannot write standard output: {error.strerror}") from error
        return item

    async def close(self) -> None:
        """Try to end a line that a cancellation cut in two."""
        with anyio.move_on_after(_LAST_LINE_SECONDS), suppress(OSError):
            await self._send()
        self._unsent = memoryview(b"")

    async def _send(self) -> None:
        while self._unsent:
            descriptor = sys.stdout.fileno()
            if not select.select([], [descriptor], [], 0)[1]:
                await anyio.wait_writable(descriptor)
            # A pipe that is ready takes this much without blocking.
            self._unsent = self._unsent[os.write(descriptor, self._unsent[: select.PIPE_BUF]) :]


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has gone, which Windows reports as EINVAL."""
    return error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL)


def _escaped(control: re.Match[str]) -> str:
    return f"\\u{ord(control[0]):04x}"


def _can_await_stdout() -> bool:
    """Not on Windows, nor where a notebook or a test has put its own stream in place."""
    return sys.platform != "win32" and sys.stdout is not None and sys.stdout is sys.__stdout__


def _print(line: str) -> None:
    """As bytes where there are any: on Windows, text would go out in the ANSI code page."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.flush()
        sys.stdout.buffer.write(line.encode())
        sys.stdout.buffer.flush()
    else:
        print(line, end="", flush=True)
