"""A parser process: the parser's own code, with the main process in place of the other actors.

It closes its trappers and exits when the main process has finished sending.
"""

import ctypes
import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from typing import cast

import anyio
from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Sender, serve
from chaser_trio.actors.parser.loop import Parser, opened_trappers
from chaser_trio.actors.parser.processes import copies, log_relay, protocol
from chaser_trio.actors.parser.processes.connection import ParserEnd
from chaser_trio.actors.parser.processes.pickling import Codec
from chaser_trio.actors.stalls import checking_blocked_calls
from chaser_trio.config import CrawlConfig
from chaser_trio.runtime.logs import Log
from chaser_trio.runtime.tasks import nursery
from chaser_trio.trappers.driver import Driver, driver_for
from chaser_trio.trappers.trapper import Trapper

PR_SET_PDEATHSIG = 1


def main(descriptor: int) -> None:
    """Serve the main process over the inherited socket."""
    _end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if isinstance(sys.stdout, io.TextIOWrapper):  # other processes print there too
        sys.stdout.reconfigure(line_buffering=True, write_through=False)
    connected = socket.socket(fileno=descriptor)
    connected.set_inheritable(False)  # a copy in another process would hide this one's death
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=connected.close)
    main_process = _MainProcess(ParserEnd(connected))
    if (first := main_process.connection.receive_blocking()) is None:
        return
    try:
        setup = cast(protocol.Setup, main_process.codec.loads(first))
        main_process.codec, trappers = copies.unpack(setup)
        with checking_blocked_calls():
            anyio.run(_run, setup, trappers, main_process, backend=setup.backend)
    except BaseException as error:
        main_process.post(protocol.Crashed(error))


def _end_with_parent() -> None:
    """Die with the main process. Only on Linux does that work while a callback keeps the GIL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        return

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


class _MainProcess:
    """Its `address` stands in for those of the other actors."""

    def __init__(self, connection: ParserEnd) -> None:
        self.connection, self.codec = connection, Codec()
        self.address: Address[m.ToFrontier] = Address(self._send, self._tell)

    def post(self, message: protocol.ToMain) -> None:
        self.connection.send(self.codec.dumps(message))

    async def receive(self) -> object:
        frame = await self.connection.receive()
        return frame and self.codec.loads(frame)

    def deliver(self, answer: protocol.Answer) -> None:
        try:
            value = None if answer.error else self.codec.loads(answer.value)
            self.address.deliver(answer.number, value, answer.error)
        except Exception as error:
            self.address.deliver(answer.number, None, error)

    async def _send(self, message: m.ToFrontier) -> None:
        self._tell(message)

    def _tell(self, message: m.ToFrontier) -> None:
        self.post(protocol.Tell(message))


async def _run(setup: protocol.Setup, trappers: Sequence[Trapper], main: _MainProcess) -> None:
    log_relay.forward(setup, main.codec, main.post)
    async with opened_trappers([driver_for(trapper) for trapper in trappers]) as drivers:
        log_relay.forward(setup, main.codec, main.post)  # `open` may have added handlers
        main.post(protocol.Opened())
        if isinstance(start := await main.receive(), protocol.Start):
            await _parse_pages(_config(setup, drivers, start), drivers, main)


def _config(setup: protocol.Setup, drivers: Sequence[Driver], start: protocol.Start) -> CrawlConfig:
    trappers = [driver.config(setup.settings) for driver in drivers]
    config = CrawlConfig.make(setup.settings, trappers, [setup.robots, setup.cookies])
    deadline, log = config.clock() + start.seconds_left, Log(crawl=setup.name)
    return replace(
        config.started(trappers), name=setup.name, log=log, bounds=setup.bounds, deadline=deadline
    )


async def _parse_pages(config: CrawlConfig, drivers: Sequence[Driver], main: _MainProcess) -> None:
    # The main process has the responses.
    parser = Parser(config, drivers, main.address, main.address, keep_responses=False)

    async def parse(job: protocol.Parse) -> None:
        main.post(protocol.Began(job.number))
        finished = await _finished(parser, main.codec, job)
        main.post(replace(finished, tallies=[each.take() for each in main.codec.tallies]))

    sender, jobs = anyio.create_memory_object_stream[protocol.Parse](config.pages_ahead)
    with sender, jobs:
        async with nursery() as group:
            group.start_soon(parser.watchdog.warn_of_slow_calls)
            group.start_soon(serve, jobs, parse, parser.places)
            await _listen(main, sender)
            group.cancel_scope.cancel()


async def _listen(main: _MainProcess, jobs: Sender[protocol.Parse]) -> None:
    while message := await main.receive():
        match message:
            case protocol.Parse():
                jobs.send_nowait(message)
            case protocol.Answer():
                main.deliver(message)


async def _finished(parser: Parser, codec: Codec, job: protocol.Parse) -> protocol.Finished:
    try:
        page = cast(m.Page, codec.loads(job.page))
    except Exception as error:
        return protocol.Finished(number=job.number, error=error)
    if (parsed := await parser.parse(page)) is None:
        return protocol.Finished(number=job.number)
    try:
        batch = codec.dumps(parsed.batch)
    except Exception as error:
        return protocol.Finished(number=job.number, done=parsed.done, error=error)
    return protocol.Finished(number=job.number, done=parsed.done, batch=batch)
