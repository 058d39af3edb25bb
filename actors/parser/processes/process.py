"""The main process's side of one parser process, from its start to its exit.

One task at a time reads from it: in `open`, then in `serve`, and last in `close`.
"""

import math
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import cast

import anyio
from msgspec import Struct, field

import chaser_trio
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Asked, Withdrawn
from chaser_trio.actors.parser.processes import log_relay, protocol
from chaser_trio.actors.parser.processes.connection import MainEnd
from chaser_trio.actors.parser.processes.pickling import Codec
from chaser_trio.errors import ChaserError
from chaser_trio.runtime.tasks import CLEANUP_SECONDS, nursery

Ask = Callable[[object], Awaitable[object]]

TICK_SECONDS = 0.05
MAX_QUEUED_SECONDS = 0.25  # of work that waits in a process; the rest may still go to any
MAX_QUEUED_PAGES = 48
UNBATCHED_SECONDS = 1  # after a question, since more are likely to follow

# Our package comes first and the program's folders last, where a user's `queue.py` hides nothing.
_PROGRAM = """\
import gc, sys
gc.disable()  # imports make many objects and no garbage
_, descriptor, root, *folders = sys.argv
sys.path[:] = [root, *sys.path, *folders]
from chaser_trio.actors.parser.processes.child import main
gc.freeze()
gc.enable()
main(int(descriptor))
"""


class Died(Exception):
    """The process died before it had finished the page."""

    def __init__(self, how: str, *, had_begun: bool) -> None:
        super().__init__(how)
        self.had_begun = had_begun


class _Job(Struct):
    ended: anyio.Event = field(default_factory=anyio.Event)
    finished: protocol.Finished | None = None


class ParserProcess:
    """A new interpreter, never a fork. `close` must be awaited, whatever else has happened."""

    def __init__(self, codec: Codec) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = _spawn(theirs)
            except OSError as error:
                ours.close()
                raise ChaserError(f"cannot start a parser process: {error}") from None
        self._codec, self._connection = codec, MainEnd(ours)
        self._numbers = count()
        self._jobs: dict[int, _Job] = {}
        self._queued: set[int] = set()  # the jobs that have not begun
        self._questions: dict[int, anyio.CancelScope] = {}
        self._seconds_a_page, self._asked_at = MAX_QUEUED_SECONDS, -math.inf
        self.is_serving = self.has_begun_a_page = False

    @property
    def load(self) -> int:
        """How many pages it has."""
        return len(self._jobs)

    @property
    def has_room(self) -> bool:
        """Whether it should get another page. It is always allowed one that waits."""
        most = min(MAX_QUEUED_SECONDS / self._seconds_a_page, MAX_QUEUED_PAGES)
        return self.is_serving and len(self._queued) < most

    @property
    def how_it_ended(self) -> str:
        """Such as `SIGSEGV` or `exit status 1`."""
        status = self._process.returncode
        with suppress(ValueError):
            return signal.Signals(-status).name
        return f"exit status {status}"

    async def open(self, setup: protocol.Setup) -> bool:
        """Wait until its trappers have opened, and raise what they raise. False if it has died."""
        await self._connection.send(Codec().dumps(setup))
        if await self._receive():
            return True
        await self.close()
        return False

    async def serve(
        self,
        seconds_left: float,
        frontier: Address[m.ToFrontier],
        ask: Ask,
        on_room: Callable[[], None],
    ) -> None:
        """Relay its messages until it dies. Then each `parse` under way raises `Died`."""
        await self._send(protocol.Start(seconds_left))
        self.is_serving = True
        on_room()
        async with nursery() as questions:
            while message := await self._receive():
                match message:
                    case protocol.Began(number):
                        self._queued.discard(number)
                        self.has_begun_a_page = True
                    case protocol.Finished(number=number) if job := self._jobs.get(number):
                        job.finished = message
                        job.ended.set()
                    case protocol.Tell(Asked() as asked):
                        scope = self._questions[asked.number] = anyio.CancelScope()
                        questions.start_soon(self._relay, asked, ask, scope)
                    case protocol.Tell(Withdrawn(number)):
                        if number in self._questions:
                            self._questions[number].cancel()
                    case protocol.Tell(told):
                        await frontier.send(told)
                self._observe(message)
                on_room()
                if self._connection.is_drained:
                    await self._wait_to_batch_results()
            self.is_serving = False
            questions.cancel_scope.cancel()
        await self.close()
        for job in self._jobs.values():
            job.ended.set()

    async def parse(self, page: bytes) -> protocol.Finished:
        """Have it parse a pickled page, while it `is_serving`. Raises `Died`."""
        number = next(self._numbers)
        job = self._jobs[number] = _Job()
        self._queued.add(number)
        try:
            await self._send(protocol.Parse(number, page))
            await job.ended.wait()
        finally:
            del self._jobs[number]
        if job.finished is None:
            raise Died(self.how_it_ended, had_begun=number not in self._queued)
        return job.finished

    def kill(self) -> None:
        """Kill it, without closing its trappers."""
        self._process.kill()

    async def close(self) -> bool:
        """Let it close its trappers, and raise what they raise. False if it had to be killed."""
        if self._process.returncode is not None:
            self._connection.close()
            return True
        self._connection.finish()
        try:
            with anyio.move_on_after(CLEANUP_SECONDS + 1, shield=True) as deadline:
                while await self._receive():
                    pass
                while self._process.poll() is None:
                    await anyio.sleep(0.005)
        finally:
            self._process.kill()
            self._process.wait()
            self._connection.close()
        return not deadline.cancelled_caught

    def _observe(self, message: protocol.ToMain) -> None:
        match message:
            case protocol.Finished(done=m.PageDone(seconds=seconds)):
                self._seconds_a_page = 0.8 * self._seconds_a_page + 0.2 * max(seconds, 1e-6)
            case protocol.Tell(Asked()):
                self._asked_at = time.monotonic()

    async def _wait_to_batch_results(self) -> None:
        """Pages that end together cost the main process less than they do one by one.

        So it reads nothing until the next tick, which all processes share, if this one has work
        to last until well after that, and its callbacks do not wait for answers.
        """
        now, work = time.monotonic(), len(self._queued) * self._seconds_a_page
        if work > 2 * TICK_SECONDS and now > self._asked_at + UNBATCHED_SECONDS:
            await anyio.sleep(TICK_SECONDS - now % TICK_SECONDS)

    async def _relay(self, asked: Asked, ask: Ask, scope: anyio.CancelScope) -> None:
        with scope:
            try:
                answer = protocol.Answer(asked.number, self._codec.dumps(await ask(asked.question)))
            except Exception as error:
                answer = protocol.Answer(asked.number, error=error)
        del self._questions[asked.number]
        if not scope.cancel_called:
            await self._send(answer)

    async def _send(self, message: protocol.ToParser) -> None:
        await self._connection.send(self._codec.dumps(message))

    async def _receive(self) -> protocol.ToMain | None:
        """The next message, or None at the end. Logs are shown here, and errors raised."""
        while frame := await self._connection.receive():
            match message := cast(protocol.ToMain, self._codec.loads(frame)):
                case protocol.Logged() | protocol.LoggedEvent():
                    log_relay.show(message)
                case protocol.Crashed(error):
                    raise error
                case _:
                    return message
        return None


def _spawn(theirs: socket.socket) -> subprocess.Popen[bytes]:
    """Start a process in a session of its own, since Ctrl-C is for the main process to act on.

    It does not use AnyIO, because Trio spawns from a thread, and Linux would send the parent-death
    signal when that thread ends.
    """
    theirs.set_inheritable(True)
    root = Path(chaser_trio.__file__).parent.parent
    command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, [theirs.fileno(), root, *sys.path])]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, close_fds=False, start_new_session=True
    )
