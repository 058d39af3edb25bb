"""The frontier store that workers share. The rules are in `lua/`, and run on the server.

Plain methods only note an operation, and the next async call sends all that is noted in one
script. A worker that the server took for dead is "ousted": others have its tickets by now, so it
is granted nothing until it has let go of them all, and no key is ever in its hands twice.
"""

import json
import os
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import count
from typing import Any
from uuid import uuid4

import attrs

from chaser_trio import urls
from chaser_trio.errors import StateError
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.cookies import Cookie, CookieJar
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.plan import Plan
from chaser_trio.policy.politeness import Pace
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.ticket import Ticket
from chaser_trio.state.redis.forms import (
    TEAM_VARIABLE,
    cookie_of,
    flat_outcome,
    flat_ticket,
    text_of,
    ticket_of,
)
from chaser_trio.state.redis.hosts import HostNews
from chaser_trio.state.redis.line import Line, Operation
from chaser_trio.state.redis.server import FORMAT, Server
from chaser_trio.state.store import (
    ITEMS,
    Grant,
    Progress,
    Saved,
    Selection,
    check_callback,
    check_trappers,
)


class RedisStore:
    def __init__(self, plan: Plan, url: str) -> None:
        self._plan, self._clock = plan, plan.clock
        self._server = Server(url)
        self._line = Line(plan, self._server)
        self._hosts = HostNews()
        self._learnt = attrs.evolve(plan.politeness, delay=0)  # each worker adds its own delay
        self._noted: list[Operation] = []
        self._finished: list[Operation] = []  # these wait for `commit`
        self._finished_leases = 0
        self._in_hand: set[str] = set()
        self._ousted = False
        self._skipped: Counter[str] = Counter()
        self._held: deque[str] = deque()  # ids, oldest first
        self._held_ids = count()
        self._run = 0
        # The latest grant holds until this worker or another changes something, or a time comes.
        self._latest = Grant()
        self._stirred = True
        self._has_news = False  # sent since then, so that other workers may need waking
        self._sated = True  # it gave all that was wanted, so there may be more
        self._wake_at = float("inf")

    @asynccontextmanager
    async def open(self, nudge: Callable[[], None]) -> AsyncIterator[Saved]:
        def stir() -> None:
            if not self._stirred:
                self._stirred = True
                nudge()

        async with self._line.open(stir):
            self._check(await self._line.survey())
            yield await self._join()

    def _check(self, survey: Mapping[str, Any]) -> None:
        plan, server = self._plan, self._server
        if survey["eviction"].startswith("allkeys"):  # the others spare keys that never expire
            raise StateError(
                f"{server.name} has maxmemory-policy {survey['eviction']}, which could drop part "
                "of the crawl; set it to noeviction"
            )
        server.check_format(survey["meta"])
        self._check_trappers(survey["meta"])
        for state, _, callbacks in (each.partition(" ") for each in survey["callbacks"]):
            if state == "pending" or plan.settings.retry_failed:
                trapper, *names = json.loads(callbacks)
                for name in names:
                    check_callback(plan, trapper, name, self._where)

    def _check_trappers(self, meta: Mapping[str, str]) -> None:
        if "trappers" in meta:
            check_trappers(self._plan, json.loads(meta["trappers"]), self._where)

    @property
    def _where(self) -> str:
        return f"the job {self._plan.name!r} in {self._server.name}"

    async def _join(self) -> Saved:
        trappers = json.dumps([brief.name for brief in self._plan.briefs])
        joiner = {
            "identity": {"format": FORMAT, "crawl": uuid4().hex, "trappers": trappers},
            "team": os.environ.get(TEAM_VARIABLE, self._line.name),
            "retry_failed": self._plan.settings.retry_failed,
            "quota_per_run": ITEMS,
        }
        joined = await self._ask("join", joiner)
        self._check_trappers(joined["meta"])  # another may have come first since the survey
        while await self._ask("retry_some"):
            pass
        self._run, self._held = joined["run"], deque(sorted(joined["held"]))
        return Saved(
            crawl_id=joined["meta"]["crawl"],
            durable=True,
            resumed=joined["meta"]["resumed"] != "0",
            worker=self._line.name,
            held=[joined["held"][each] for each in self._held],
        )

    async def _ask(self, *operation: Any) -> Any:
        """Send what is noted and then this, whose result is returned."""
        operations, self._noted = [*self._noted, operation], []
        self._has_news |= len(operations) > 1 and operation[0] != "lease"
        answer = await self._line.exchange(operations)
        if answer["ousted"]:
            self._let_go()
        self._skipped.update(answer["skipped"])
        self._hosts.hear(answer["hosts"])
        return answer["result"]

    def _let_go(self) -> None:
        if lost := len(self._in_hand) + len(self._finished):
            self._plan.log.warning("leases lost, so some pages are done again", requests=lost)
        self._ousted = self._stirred = True
        self._finished, self._finished_leases = [], 0
        self._hosts.forget_jars()

    def admit(self, ticket: Ticket) -> None:
        if not (self._noted and self._noted[-1][0] == "admit"):
            self._noted.append(("admit", []))
        self._noted[-1][1].append(flat_ticket(ticket))

    def refuse(self, ticket: Ticket, reason: str) -> None:
        self._noted.append(("refuse", flat_ticket(ticket), Outcome("skipped", reason).reason))

    def seeded(self) -> None:
        self._noted.append(("seeded",))

    async def lease(self, wanted: int) -> Grant:
        if self._ousted and not self._in_hand:
            self._ousted, self._stirred = False, True
        wanted = 0 if self._ousted else wanted
        may_gain = wanted and (self._sated or self._clock() >= self._wake_at)
        if self._noted or self._has_news or self._stirred or may_gain:
            grant = await self._lease(wanted)
        else:
            grant = self._latest
        skipped, self._skipped = self._skipped, Counter()
        wake_in = None if self._wake_at == float("inf") else self._wake_at - self._clock()
        if self._ousted and not self._in_hand:
            wake_in = 0
        return attrs.evolve(grant, wake_in=wake_in, skipped=skipped)

    async def _lease(self, wanted: int) -> Grant:
        asked_at, in_hand = self._clock(), len(self._in_hand)
        has_news = self._has_news or bool(self._noted)
        self._stirred = self._has_news = False
        result = await self._ask("lease", wanted, in_hand, self._finished_leases, has_news)
        tickets = [ticket_of(flat) for flat in result["tickets"]]
        self._hosts.hold_slots(ticket.host for ticket in tickets)
        self._in_hand.update(ticket.key for ticket in tickets)
        self._sated = len(tickets) == wanted
        wake_in = result["wake_in"]
        self._wake_at = float("inf") if wake_in is False else self._clock() + wake_in
        self._latest = Grant(
            pending=result["pending"],
            exhausted=result["exhausted"],
            out_of_pages=result["out_of_pages"],
        )
        return attrs.evolve(
            self._latest,
            tickets=[(ticket, self.pace(ticket.host)) for ticket in tickets],
            send_within=asked_at + self._line.lease_seconds - self._clock(),
        )

    def sent(self, ticket: Ticket, ago: float) -> None:
        self._noted.append(("sent", ticket.key, ticket.host, ago))

    def pace(self, host: str) -> Pace:
        return self._hosts.pace(host)

    def release(self, ticket: Ticket, pace: Pace, *, pause: float, spent: bool) -> None:
        from_version = self._hosts.release(ticket.host, pace)
        terms = (text_of(pace), self._learnt.gap(pace), self._learnt.slots(pace), from_version)
        self._noted.append(("release", ticket.key, ticket.host, pause, spent, *terms))

    def put_back(self, ticket: Ticket, wait: float) -> None:
        self._in_hand.remove(ticket.key)
        self._noted.append(("put_back", ticket.key, ticket.packed(), wait))

    async def land(self, ticket: Ticket, key: str) -> bool:
        return bool(await self._ask("land", ticket.key, key))

    def finish(self, ticket: Ticket, outcome: Outcome) -> None:
        self._in_hand.remove(ticket.key)
        self._stirred |= not self._in_hand  # the crawl may be over, or a suspect may be had
        if not self._ousted:
            packed = outcome.state == "failed" and ticket.packed()
            ending = (flat_outcome(outcome), packed, ticket.landed or False, outcome.is_duplicate)
            self._finished.append(("finish", ticket.key, *ending))
            self._finished_leases += 2 if ticket.landed else 1

    def redirect(self, ticket: Ticket, outcome: Outcome, hop: Ticket) -> None:
        self._in_hand.remove(ticket.key)
        self._noted.append(("redirect", ticket.key, flat_outcome(outcome), flat_ticket(hop)))

    async def robots(self, origin: str) -> RobotsFile | None:
        found = await self._ask("robots", origin)
        return RobotsFile(**json.loads(found)) if found else None

    def await_robots(self, ticket: Ticket, *, probe: bool = False) -> None:
        origin = urls.origin_of(ticket.url)
        self._noted.append(("await_robots", flat_ticket(ticket), origin, self._clock(), probe))

    def put_robots(self, ticket: Ticket, file: RobotsFile) -> None:
        self._in_hand.remove(ticket.key)
        origin = str(ticket.course.robots_for)
        robots = {"file": text_of(file), "expires": file.expires, "readable": not file.reason}
        self._noted.append(("put_robots", ticket.key, origin, urls.host_of(f"{origin}/"), robots))

    async def jar(self, site: str) -> CookieJar:
        if (jar := self._hosts.jar(site)) is None:
            version, cookies = await self._ask("jar", site)
            jar = self._hosts.keep_jar(site, version, CookieJar(map(cookie_of, cookies)))
        return jar

    def put_cookies(self, site: str, changed: Sequence[Cookie]) -> None:
        if changed:
            now = self._clock()
            cookies = {each.id: not each.expired(now) and text_of(each) for each in changed}
            self._noted.append(("put_cookies", site, cookies))
            self._hosts.changed_jar(site)

    async def cookies(self) -> list[Cookie]:
        jars: dict[str, Sequence[str]] = {}
        async for some in self._scan("some_cookies"):
            jars |= some
        stored = (cookie_of(text) for jar in jars.values() for text in jar)
        return [cookie for cookie in stored if not cookie.expired(self._clock())]

    async def claim(self, owner: str, claims: Sequence[Claim]) -> list[list[str]]:
        return [list(earlier) for earlier in await self._ask("claim", owner, claims)]

    def settle_claims(self, owner: str) -> None:
        pass  # a page that is done again has the same owner, and finds its own claims

    async def take(self, quota: str, holder: str, amount: int, limit: int) -> tuple[int, int]:
        taken, left = await self._ask("take", quota, holder, amount, limit)
        return int(taken), int(left)

    async def drop(self, selection: Selection) -> int:
        age = selection.older_than
        before = age is not None and self._clock() - age
        chosen = (selection.seed or False, selection.host or False, before)
        self._has_news = True
        return sum([dropped async for dropped in self._scan("drop_some", *chosen)])

    async def _scan(self, step: str, *arguments: Any) -> AsyncIterator[Any]:
        cursor = None
        while cursor != "0":
            cursor, found = await self._ask(step, cursor or "0", *arguments)
            yield found

    async def commit(self, progress: Progress | None) -> None:
        held = self._change_held(progress) if progress else {}
        self._noted += self._finished
        self._finished, self._finished_leases = [], 0
        if self._noted or held:
            await self._ask("hold", held)

    def _change_held(self, progress: Progress) -> dict[str, str | bool]:
        """The items to hold, and False for those to release, by id."""
        changes: dict[str, str | bool] = {
            f"{self._run:08x} {self._line.name} {next(self._held_ids):012x}": item
            for item in progress.hold
        }
        self._held += changes
        return changes | {self._held.popleft(): False for _ in range(progress.release)}
