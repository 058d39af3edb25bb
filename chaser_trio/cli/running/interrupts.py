"""Ctrl-C and SIGTERM, as events that a task can wait for."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

INTERRUPTED = 130
LAST_CLEANUP_SECONDS = 5
FINISHING = "Finishing the pages in progress. Press Ctrl-C again to stop at once."


class Interrupts:
    """The second signal ends the process even if a callback never gives the loop back."""

    def __init__(self, sender: socket.socket, receiver: socket.socket) -> None:
        self._sender, self._receiver = sender, receiver
        self.count = 0

    async def next(self) -> None:
        """Wait for a signal that no earlier call has taken."""
        await anyio.wait_readable(self._receiver)
        self._receiver.recv(1)

    def handle(self, *_: object) -> None:
        """The signal handler."""
        self.count += 1
        self._sender.send(b"!")
        if self.count == 2:
            _exit_after(LAST_CLEANUP_SECONDS)


def _exit_after(seconds: int) -> None:
    """Each timer covers what the other cannot.

    A regular expression keeps every other thread from running, but lets a signal's handler run.
    A call that blocks in a C library does the opposite.
    """
    timer = threading.Timer(seconds, os._exit, [INTERRUPTED])
    timer.daemon = True
    timer.start()
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, lambda *_: os._exit(INTERRUPTED))
        signal.alarm(seconds)


@contextmanager
def catching_interrupts() -> Iterator[Interrupts]:
    sender, receiver = socket.socketpair()
    with sender, receiver:
        interrupts = Interrupts(sender, receiver)
        numbers = (signal.SIGINT, signal.SIGTERM)
        before = {number: signal.signal(number, interrupts.handle) for number in numbers}
        try:
            yield interrupts
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
