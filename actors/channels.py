"""Bounded channels, and the few ways in which actors use them."""

from typing import Generic, TypeVar

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

from chaser_trio.errors import ChaserError

T = TypeVar("T")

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
    if seconds is None:
        return await channel.receive()
    with anyio.move_on_after(seconds):
        return await channel.receive()
    return None


def drain(channel: Receiver[T]) -> list[T]:
    """All that can be had without waiting."""
    messages = []
    try:
        while True:
            messages.append(channel.receive_nowait())
    except (anyio.WouldBlock, anyio.EndOfStream):
        return messages


class CrawlIsOver(ChaserError):
    def __init__(self) -> None:
        super().__init__("the crawl is over; with stay_open=True it waits for more seeds")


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
