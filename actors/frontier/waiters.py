"""The frontier's side of questions that wait: for a request to end, or for a moment to come."""

from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Inbox
from chaser_trio.frontier.keys import awaited_key
from chaser_trio.frontier.queued import QueuedRequest


class Waiters:
    """An awaited request has no record in the state: after a kill, its page asks for it again."""

    def __init__(self, inbox: Inbox[m.ToFrontier], worker: str | None) -> None:
        self._inbox, self._worker = inbox, worker
        self._numbers: dict[str, int] = {}  # of the questions, by their requests' keys
        self._wanted: set[str] = set()  # those keys whose questions still stand
        self._until: dict[str, list[int]] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, number: int, queued: QueuedRequest) -> QueuedRequest:
        """Give the request a key of its own, under which its answer finds its way back."""
        key = awaited_key(self._worker, number)
        self._numbers[key] = number
        self._wanted.add(key)
        return replace(queued, key=key)

    def withdraw(self, number: int) -> None:
        """Its request still ends with an answer, but is not sent again."""
        self._wanted.discard(awaited_key(self._worker, number))

    def has_left(self, queued: QueuedRequest) -> bool:
        """Whether it was awaited, and its question has been withdrawn or turned away."""
        return queued.kind.is_awaited and queued.key not in self._wanted

    def answer(self, page: m.Page) -> None:
        """Hand over the response, or the failure."""
        self._wanted.discard(page.queued.key)
        if (number := self._numbers.pop(page.queued.key, None)) is not None:
            self._inbox.answer(number, page)

    def hold_until(self, number: int, moment: str) -> None:
        """Keep the question until that moment is announced."""
        self._until.setdefault(moment, []).append(number)

    def announce(self, moment: str) -> None:
        """Answer those who waited for it."""
        for number in self._until.pop(moment, ()):
            self._inbox.answer(number, None)

    def turn_away(self) -> None:
        """The crawl is stopping."""
        self.announce("stopping")
        self._wanted.clear()
        for number in self._numbers.values():
            self._inbox.answer(number, None)
