"""The `chaser` command in a process of its own, as a user runs it."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import contextmanager
from dataclasses import dataclass

COMMAND = [sys.executable, "-m", "chaser_trio"]


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    @property
    def items(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


def environment(extra=None):
    """With no setting and no proxy of the developer's own."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.upper().startswith("CHASER_") or name.upper().endswith("_PROXY"))
    }
    return inherited | {"TERM": "xterm"} | (extra or {})


@contextmanager
def started(*arguments, env=None, **options):
    """The running command, with pipes for its output. It is killed when the block ends."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(
        command, env=environment(env), encoding="utf-8", **pipes | options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def chaser(*arguments, input="", timeout=120, **options):
    """Run the command to its end."""
    with started(*arguments, stdin=subprocess.PIPE, **options) as process:
        out, err = process.communicate(input, timeout)
        return Result(process.returncode, out, err)


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor = process, descriptor
        self._received = b""

    @property
    def raw(self):
        return self._received.decode(errors="replace")

    @property
    def lines(self):
        """What is left on the screen, where only whole lines are ever erased."""
        text = re.sub(r"\r\n[^\n]*\x1b\[1A", "", self.raw)  # a new line, and back up
        lines = (line.rpartition("\x1b[2K")[2] for line in text.split("\r\n"))
        plain = (re.sub(r"\x1b\[[?\d;]*[a-zA-Z]|\r", "", line) for line in lines)
        return [line for line in plain if line]

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def expect(self, pattern, seconds=60):
        deadline = time.monotonic() + seconds
        while not re.search(pattern, self.raw):
            assert self._read(deadline), f"it ended without {pattern!r}:\n{self.raw}"

    def wait(self, seconds=60):
        deadline = time.monotonic() + seconds
        while self._read(deadline):
            pass
        return self.process.wait(seconds)

    def _read(self, deadline):
        ready, _, _ = select.select([self._descriptor], [], [], max(0, deadline - time.monotonic()))
        assert ready, f"gave up waiting; so far:\n{self.raw}"
        try:
            data = os.read(self._descriptor, 65536)
        except OSError:  # how Linux says that the other side has closed
            return False
        self._received += data
        return bool(data)


@contextmanager
def on_terminal(*arguments, **options):
    """The running command on a pseudo-terminal of its own, where typing "\\x03" is Ctrl-C."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 100, 0, 0))
    options = {"stdin": theirs, "stdout": theirs, "stderr": theirs} | options
    try:
        with started(
            *arguments,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(theirs, termios.TIOCSCTTY, 0),
            **options,
        ) as process:
            os.close(theirs)
            yield Terminal(process, ours)
    finally:
        os.close(ours)
