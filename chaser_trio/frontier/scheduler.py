"""Which host goes next, and with which request, in memory and without I/O.

Every pending request is in the database. A host keeps only the front of its queue here, so memory
does not grow with the queue, and it sits in at most one of two heaps, so no choice scans the hosts.
"""

from collections import OrderedDict
from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from itertools import count

from msgspec import Struct

from chaser_trio.config import Bounds
from chaser_trio.frontier.queued import ROBOTS_RANK, URGENT, QueuedRequest, priority_of
from chaser_trio.policy.throttle import Politeness, ThrottleState

QueueEntry = tuple[int, int, QueuedRequest]  # rank, then order of arrival

LONGEST_FRONT = 1_000


class Host(Struct, eq=False):
    name: str
    throttle: ThrottleState = ThrottleState()
    last_sent: float = 0.0
    paused_until: float = 0.0
    in_flight: int = 0
    sending: str | None = None  # the key of the request whose start the next gap counts from
    awaited: tuple[str, ...] = ()  # origins whose robots.txt is on its way
    front: list[QueueEntry] = []  # a heap
    behind: int = 0  # requests in the database alone
    floor: tuple[int, int] = (0, 0)  # none of those sorts before this, and all in front do
    place: tuple[float, int, "Host"] | None = None  # its live entry in a heap; others are stale

    @property
    def next_is_page(self) -> bool:
        """All other kinds of request come first, and are never in the database alone."""
        return not self.front or self.front[0][2].kind.is_page

    def push(self, entry: QueueEntry, room: int) -> None:
        heappush(self.front, entry)
        if len(self.front) > 2 * room:
            self.front.sort()
            # Only pages are in the database, so the others, which come first, must stay.
            room = max(room, sum(not each[2].kind.is_page for each in self.front))
            if cut := self.front[room:]:
                self.behind += len(cut)
                self.floor = cut[0][:2]
                del self.front[room:]

    def remove(self, keys: set[str]) -> int:
        before = len(self.front)
        self.front = [entry for entry in self.front if entry[2].key not in keys]
        heapify(self.front)
        return before - len(self.front)


class Scheduler:
    def __init__(self, politeness: Politeness, bounds: Bounds) -> None:
        self._politeness, self._bounds = politeness, bounds
        self.hosts: dict[str, Host] = {}
        self.pending = 0
        self._ready: list[tuple[float, int, Host]] = []  # by precedence, then in turn
        self._waiting: list[tuple[float, int, Host]] = []  # by the time they fall due
        self._retries: list[tuple[float, QueueEntry]] = []
        self._retrying: set[str] = set()
        self._idle: OrderedDict[str, Host] = OrderedDict()
        self._turns = count()

    @property
    def room(self) -> int:
        """How long one host's front should be."""
        busy_hosts = max(1, len(self.hosts) - len(self._idle))
        return min(LONGEST_FRONT, self._bounds.requests_in_memory // busy_hosts)

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            self.hosts[name] = Host(name)
        return self.hosts[name]

    def add(self, entry: QueueEntry, now: float) -> None:
        host = self.host(entry[2].host)
        self.pending += 1
        if host.behind and entry[:2] >= host.floor and entry[2].kind.is_page:
            host.behind += 1
        else:
            host.push(entry, self.room)
            self.reconsider(host, now)

    def add_later(self, entry: QueueEntry, due: float) -> None:
        heappush(self._retries, (due, entry))
        self._retrying.add(entry[2].key)
        self.pending += 1

    def is_retrying(self, key: str) -> bool:
        return key in self._retrying

    def remove(self, name: str, pending_keys: Iterable[str], now: float) -> None:
        """Take these requests off a host's queue, wherever in it they are."""
        host, keys = self.host(name), set(pending_keys)
        if retrying := keys & self._retrying:
            self._retries = [each for each in self._retries if each[1][2].key not in retrying]
            heapify(self._retries)
            self._retrying -= retrying
        host.behind -= len(keys) - len(retrying) - host.remove(keys)
        self.pending -= len(keys)
        self.reconsider(host, now)

    def next_host(self, now: float) -> Host | None:
        """The host whose turn it is. Its front may need filling before `take`."""
        while self._retries and self._retries[0][0] <= now:
            entry = heappop(self._retries)[1]
            self._retrying.remove(entry[2].key)
            self.pending -= 1
            self.add(entry, now)
        while (due := _top(self._waiting)) and due[0] <= now:
            self.reconsider(due[2], now)
        ready = _top(self._ready)
        return ready[2] if ready else None

    def take(self, host: Host, now: float) -> QueueEntry:
        entry = heappop(host.front)
        self.pending -= 1
        host.in_flight += 1
        host.place = None
        if self._politeness.gap(host.throttle):
            host.sending = entry[2].key
        self.reconsider(host, now)
        return entry

    def wake_at(self) -> float | None:
        due = _top(self._waiting)
        times = ([due[0]] if due else []) + ([self._retries[0][0]] if self._retries else [])
        return min(times, default=None)

    def reconsider(self, host: Host, now: float) -> None:
        """Put a host where it now belongs, after any change to it."""
        if not (host.front or host.behind):
            host.place = None
            if not (host.in_flight or host.awaited):
                self._rest(host, now)
            return
        self._idle.pop(host.name, None)
        rank = host.front[0][0] if host.front else host.floor[0]
        gated, priority = host.awaited and rank != ROBOTS_RANK, priority_of(rank)
        if gated or host.sending or host.in_flight >= self._politeness.slots(host.throttle):
            host.place = None
            return
        due = self._due(host)
        heap, order = (
            (self._waiting, due) if due > now else (self._ready, _precedence(host, priority))
        )
        if host.place is None or host.place[0] != order:
            host.place = (order, next(self._turns), host)
            heappush(heap, host.place)

    def _due(self, host: Host) -> float:
        return max(host.last_sent + self._politeness.gap(host.throttle), host.paused_until)

    def _rest(self, host: Host, now: float) -> None:
        """Forget the longest idle host, if there is nothing to remember of it."""
        self._idle[host.name] = host
        if len(self._idle) > self._bounds.idle_hosts:
            oldest = next(iter(self._idle.values()))
            if oldest.throttle.worth_keeping or self._due(oldest) > now:
                self._idle.move_to_end(oldest.name)
            else:
                del self._idle[oldest.name], self.hosts[oldest.name]


def _precedence(host: Host, priority: int) -> int:
    """Lower is sooner. Each host gets one slot before any gets a second."""
    is_busy = host.in_flight > 0 and priority != URGENT
    return (is_busy << 42) - (priority << 10) + min(host.in_flight, 1023)


def _top(heap: list[tuple[float, int, Host]]) -> tuple[float, int, Host] | None:
    while heap and heap[0][2].place is not heap[0]:
        heappop(heap)
    return heap[0] if heap else None
