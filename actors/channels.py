"""Bounded channels, and the few ways in which actors use them."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Generic, TypeVar

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

from chaser_trio.errors import CrawlIsOver
from chaser_trio.runtime import nursery

T = TypeVar("T")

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
    with suppress(anyio.WouldBlock):
        return channel.receive_nowait()
    if seconds is None:
        return await channel.receive()
    with anyio.move_on_after(seconds):
        return await channel.receive()
    return None


def drain(channel: Receiver[T]) -> Iterator[T]:
    """All that can be had without waiting."""
    with suppress(anyio.WouldBlock, anyio.EndOfStream):
        while True:
            yield channel.receive_nowait()


async def serve(channel: Receiver[T], handle: Callable[[T], Awaitable[None]], most: int) -> None:
    """Handle messages until the channel is closed, up to `most` at once.

    A worker takes message after message, so others are needed only while `handle` waits. That
    spares most messages a task switch.
    """
    slots = anyio.Semaphore(most, fast_acquire=True)

    async def work(first: T) -> None:
        turn_ends = time.monotonic() + TURN_SECONDS
        for message in chain([first], drain(channel)):
            await handle(message)
            if time.monotonic() > turn_ends:
                break
        slots.release()

    async with nursery() as workers:
        await slots.acquire()
        async for first in channel:
            workers.start_soon(work, first)
            del first  # it may be a large page, and the next may be long in coming
            await slots.acquire()


class Answer(Generic[T]):
    """A channel for one reply. It travels with the question, and giving it never blocks."""

    _value: T

    def __init__(self) -> None:
        self._ready = anyio.Event()

    def give(self, value: T) -> None:
        self._value = value
        self._ready.set()

    def abandon(self) -> None:
        self._ready.set()

    async def get(self) -> T:
        await self._ready.wait()
        if not hasattr(self, "_value"):
            raise CrawlIsOver
        return self._value
