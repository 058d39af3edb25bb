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
Told = TypeVar("Told", contravariant=True)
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


class Withdrawn(Struct, frozen=True):
    """The answer to this question is no longer wanted. It may have been given already."""

    number: int


class _Waiter(Struct):
    answered: anyio.Event = field(default_factory=anyio.Event)
    answer: object = None
    error: BaseException | None = None


class Address(Generic[Told]):
    """The senders' side of an actor, which may be in this process or in another.

    `send` waits only for room. `withdraw` never waits, since a cancelled task calls it.
    """

    def __init__(
        self, send: Callable[[Told | Asked], Awaitable[None]], withdraw: Callable[[Withdrawn], None]
    ) -> None:
        self.send, self._withdraw, self._numbers = send, withdraw, count()
        self._waiters: dict[int, _Waiter] = {}

    async def ask(
        self, question: Question[Answer], wanted: anyio.CancelScope | None = None
    ) -> Answer:
        """Wait for the answer. A cancellation withdraws the question, which may still be acted on.

        Cancelling `wanted` withdraws it too, but the wait goes on, to learn how it ended.
        """
        number = next(self._numbers)
        waiter = self._waiters[number] = _Waiter()
        try:
            await self.send(Asked(number, question))
            if wanted:
                with wanted:
                    await waiter.answered.wait()
                if number in self._waiters:
                    self._withdraw(Withdrawn(number))
            if not waiter.answered.is_set():
                await waiter.answered.wait()
        finally:
            if self._waiters.pop(number, None):
                self._withdraw(Withdrawn(number))
        if waiter.error:
            raise waiter.error
        return cast(Answer, waiter.answer)

    def deliver(self, number: int, answer: object, error: BaseException | None = None) -> None:
        """Give the one who asked its answer, or an error to raise. Only the first counts."""
        if waiter := self._waiters.pop(number, None):
            waiter.answer, waiter.error = answer, error
            waiter.answered.set()

    def close(self) -> None:
        """No more answers will come."""
        for number in list(self._waiters):
            self.deliver(number, None, CrawlIsOver())


class Inbox(Generic[T]):
    """A channel from many senders to one actor. Once it is closed, they get `CrawlIsOver`."""

    def __init__(self, capacity: int) -> None:
        self._sender, self.channel = anyio.create_memory_object_stream[T | Asked | Withdrawn](
            capacity
        )
        self._overflow: list[Withdrawn] = []  # bounded by the questions that were open
        self.address: Address[T] = Address(self._send, self._withdraw)

    async def receive_all(self, seconds: float | None) -> list[T | Asked | Withdrawn]:
        """All the messages that are there, after waiting so long for the first."""
        if (first := await receive_within(self.channel, seconds)) is None:
            return []
        overflow, self._overflow = self._overflow, []
        return [first, *drain(self.channel), *overflow]

    def answer(self, number: int, answer: object) -> None:
        """Never waits: each question has a place for its answer."""
        self.address.deliver(number, answer)

    def offer(self, message: T | Withdrawn) -> bool:
        """Put it in if there is room, and say whether there was."""
        with suppress(anyio.WouldBlock, anyio.ClosedResourceError):
            self._sender.send_nowait(message)
            return True
        return False

    def close(self) -> None:
        """Refuse further messages, and wake those who wait for an answer."""
        self._sender.close()
        self.channel.close()
        self.address.close()

    async def _send(self, message: T | Asked) -> None:
        try:
            await send(self._sender, message)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise CrawlIsOver from None

    def _withdraw(self, message: Withdrawn) -> None:
        if not self.offer(message):
            self._overflow.append(message)


class Latest(Struct, Generic[T]):
    """A channel that holds only its last message, which never changes. Any thread may read it."""

    value: T
