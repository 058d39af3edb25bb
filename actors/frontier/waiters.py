"""The frontier's side of requests that the user's code waits for."""

from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Inbox
from chaser_trio.frontier.queued import QueuedRequest, awaited_key


class Waiters:
    """Such a request has no record in the state: after a kill, its page asks for it again."""

    def __init__(self, inbox: Inbox[m.ToFrontier], worker: str | None) -> None:
        self._inbox, self._worker = inbox, worker
        self._numbers: dict[str, int] = {}  # of the questions, by their requests' keys

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, number: int, queued: QueuedRequest) -> QueuedRequest:
        """Give the request a key of its own, under which its answer finds its way back."""
        key = awaited_key(self._worker, number)
        self._numbers[key] = number
        return replace(queued, key=key)

    def has_left(self, queued: QueuedRequest) -> bool:
        """Whether the code that waited for the request has been cancelled."""
        number = self._numbers.get(queued.key)
        return queued.kind.is_awaited and (number is None or not self._inbox.is_waiting(number))

    def answer(self, page: m.Page) -> None:
        """Hand over the response, or the failure."""
        if (number := self._numbers.pop(page.queued.key, None)) is not None:
            self._inbox.answer(number, page)

    def turn_away(self) -> None:
        """The crawl is stopping."""
        for number in self._numbers.values():
            self._inbox.answer(number, None)
