"""File descriptors for sockets. Running out of them is the fault of no host and of no URL.

The system gives out the lowest free descriptor, so a new socket's number tells how full the table
is, whoever filled it. Sockets leave the top of the table to files, imports and name look-ups.
"""

import errno
import socket
import sys
from weakref import WeakSet

import anyio

from chaser_trio.net.sockets.stream import Stream
from chaser_trio.policy.faults import Fault, FetchError

MAX_RESERVED = 64
MIN_SOCKETS = 4  # so many may come out of the reserve, or a program full of files could not crawl

_POLL_SECONDS = 0.02
_EXHAUSTED = {errno.EMFILE, errno.ENFILE, getattr(errno, "WSAEMFILE", errno.EMFILE)}


class OutOfDescriptors(FetchError):
    """The request was not sent, and can be once other requests have ended."""

    def __init__(self) -> None:
        detail = "too many open files: raise ulimit -n, or lower concurrency"
        super().__init__(Fault.DESCRIPTORS, detail, unsent=True)


def socket_limit() -> int | None:
    """How many descriptors the process may hold and still open a socket; None for no limit."""
    if sys.platform == "win32":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return None if limit == resource.RLIM_INFINITY else limit - min(limit // 4, MAX_RESERVED)


def is_exhaustion(error: BaseException) -> bool:
    """Whether the error says that the process or the system has no descriptor left."""
    return isinstance(error, OSError) and error.errno in _EXHAUSTED


def are_exhausted() -> bool:
    """Whether no descriptor is left at this moment."""
    try:
        socket.socket().close()
    except OSError as error:
        return is_exhaustion(error)
    return False


class Sockets:
    """The sockets of all hosts. When descriptors are short, idle connections give theirs up."""

    def __init__(self, *, max_wait: float) -> None:
        self._max_wait = max_wait
        self._made: WeakSet[Stream] = WeakSet()
        self._idle: dict[Stream, None] = {}  # the longest idle first

    async def open(self, family: socket.AddressFamily, *, private: bool) -> Stream:
        """A stream that is yet to connect. Raises `OutOfDescriptors`, or another `OSError`."""
        deadline = anyio.current_time() + self._max_wait
        while not (sock := self._new_socket(family)):
            await self.make_room(deadline)
        self._made.add(stream := Stream(sock, private=private))
        return stream

    async def make_room(self, deadline: float) -> None:
        """Close an idle connection or wait a moment. Past the deadline, give up."""
        if self._idle:
            self.close(next(iter(self._idle)))
        elif anyio.current_time() < deadline:
            await anyio.sleep(_POLL_SECONDS)
        else:
            raise OutOfDescriptors

    def mark_idle(self, stream: Stream) -> None:
        """Let the stream be closed for another's sake."""
        self._idle[stream] = None

    def mark_busy(self, stream: Stream) -> None:
        """Undo `mark_idle`."""
        self._idle.pop(stream, None)

    def close(self, stream: Stream) -> None:
        """Close a stream, idle or not."""
        self.mark_busy(stream)
        stream.close()

    def _new_socket(self, family: socket.AddressFamily) -> socket.socket | None:
        try:
            sock = socket.socket(family)
        except OSError as error:
            if is_exhaustion(error):
                return None
            raise
        limit = socket_limit()
        is_reserved = limit is not None and sock.fileno() >= limit
        if is_reserved and sum(not stream.closed for stream in self._made) >= MIN_SOCKETS:
            sock.close()
            return None
        return sock
