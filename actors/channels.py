"""Bounded channels, and the few ways in which actors use them."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import chain, count
from typing import Generic, TypeVar, cast

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from msgspec import Struct, field

from chaser_trio.errors import CrawlIsOver
from chaser_trio.runtime.tasks import nursery

T = TypeVar("T")
Answer = TypeVar("Answer")

TURN_SECONDS = 0.02  # how long one worker goes on without giving way

Sender = MemoryObjectSendStream
Receiver = MemoryObjectReceiveStream


async def send(channel: Sender[T], message: T) -> None:
    """Send, and give way to other tasks only if the channel is full."""
    try:
        channel.send_nowait(message)
    except anyio.WouldBlock:
        await channel.send(message)


async def receive_within(channel: Receiver[T], seconds: float | None) -> T | None:
    """The next message, or None when the time is up. Raises `EndOfStream` once it is closed."""
    try:
        return channel.receive_nowait()
    except anyio.WouldBlock:
        pass
    with anyio.move_on_after(seconds):
        return await channel.receive()
    return None


def drain(channel: Receiver[T]) -> Iterator[T]:
    """All that can be had without waiting."""
    with suppress(anyio.WouldBlock, anyio.EndOfStream):
        while True:
            yield channel.receive_nowait()


class Places:
    """How many messages `serve` may handle at once."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._freed: anyio.Event | None = None

    @property
    def are_overdrawn(self) -> bool:
        """Whether handlers that had lent their places have come back to find none."""
        return self._free < 0

    async def take(self) -> None:
        """Wait for one. Only one task may."""
        while self._free <= 0:
            self._freed = anyio.Event()
            await self._freed.wait()
        self._free -= 1

    def take_now(self) -> None:
        """Take one even if none is free."""
        self._free -= 1

    def give_back(self) -> None:
        """The reverse of `take`."""
        self._free += 1
        if self._freed:
            self._freed.set()


async def serve(
    channel: Receiver[T], handle: Callable[[T], Awaitable[None]], most: int | Places
) -> None:
    """Handle messages until the channel is closed, up to `most` at once.

    A worker takes message after message, so others are needed only while `handle` waits. That
    spares most messages a task switch.
    """
    places = Places(most) if isinstance(most, int) else most

    async def work(first: T) -> None:
        turn_ends = time.monotonic() + TURN_SECONDS
        for message in chain([first], drain(channel)):
            await handle(message)
            if time.monotonic() > turn_ends or places.are_overdrawn:
                break
        places.give_back()

    async with nursery() as workers:
        await places.take()
        async for first in channel:
            workers.start_soon(work, first)
            del first  # it may be a large page, and the next may be long in coming
            await places.take()


class Question(Struct, Generic[Answer], frozen=True):
    """A message whose sender waits for an `Answer`."""


class Asked(Struct, frozen=True):
    """A question on its way. Its answer goes back under the same number."""

    number: int
    question: object


class _Waiter(Struct):
    answered: anyio.Event = field(default_factory=anyio.Event)
    answers: list[object] = []  # none, if the inbox was closed first


class Address(Generic[T]):
    """The senders' end of an `Inbox`. Both methods raise `CrawlIsOver` once that is closed."""

    def __init__(self, channel: Sender[T | Asked], waiters: dict[int, _Waiter]) -> None:
        self._channel, self._waiters, self._numbers = channel, waiters, count()

    async def send(self, message: T | Asked) -> None:
        """Wait only if the inbox is full."""
        try:
            await send(self._channel, message)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise CrawlIsOver from None

    def offer(self, message: T) -> None:
        """Send it if there is room."""
        with suppress(anyio.WouldBlock, anyio.ClosedResourceError):
            self._channel.send_nowait(message)

    async def ask(self, question: Question[Answer]) -> Answer:
        """Wait for the answer. After a cancellation, the question may still be acted on."""
        number = next(self._numbers)
        waiter = self._waiters[number] = _Waiter()
        try:
            await self.send(Asked(number, question))
            await waiter.answered.wait()
        finally:
            del self._waiters[number]
        if not waiter.answers:
            raise CrawlIsOver
        return cast(Answer, waiter.answers[0])


class Inbox(Generic[T]):
    """A channel from many senders to one actor, with a way back for answers."""

    def __init__(self, capacity: int) -> None:
        self._sender, self.channel = anyio.create_memory_object_stream[T | Asked](capacity)
        self._waiters: dict[int, _Waiter] = {}
        self.address: Address[T] = Address(self._sender, self._waiters)

    async def receive_all(self, seconds: float | None) -> list[T | Asked]:
        """All the messages that are there, after waiting so long for the first."""
        first = await receive_within(self.channel, seconds)
        return [] if first is None else [first, *drain(self.channel)]

    def is_waiting(self, number: int) -> bool:
        """False once the one who asked has been cancelled."""
        return number in self._waiters

    def answer(self, number: int, answer: object) -> None:
        """Never waits: each question has a place for its answer."""
        if waiter := self._waiters.get(number):
            waiter.answers.append(answer)
            waiter.answered.set()

    def close(self) -> None:
        """Refuse further messages, and wake those who wait for an answer."""
        self._sender.close()
        self.channel.close()
        for waiter in self._waiters.values():
            waiter.answered.set()


class Latest(Struct, Generic[T]):
    """A channel that holds only its last message, which never changes. Any thread may read it."""

    value: T
