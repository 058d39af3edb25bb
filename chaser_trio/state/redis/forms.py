"""How values are passed to and from the Lua scripts. Lua cannot hold None, so it is False."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from msgspec import to_builtins
from msgspec.structs import replace

from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import (
    RANKS_PER_PRIORITY,
    ROBOTS_RANK,
    URGENT,
    AttemptState,
    QueuedRequest,
    unpack,
)
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.cookies import Cookie, site_of
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.throttle import ThrottleState

Answer: TypeAlias = Any  # what a script returns, parsed from JSON

TEAM_VARIABLE = "_CHASER_TEAM"  # the same in all processes of one `--workers`, for `ops.join`


# If two workers die while holding the same page, it may be the cause. From then on a worker gets
# that page by itself. Only deaths with the page alone count further, so no other page is failed.
SUSPECT_DEATHS = 2
FATAL_DEATHS = 4


def script_constants(config: CrawlConfig) -> dict[str, JsonValue]:
    """The numbers that the scripts work with, so that they hold no policy of their own."""
    fatal = Outcome("failed", "worker died", detail=f"{FATAL_DEATHS} workers died on this page")
    return {
        "delay": config.politeness.delay,
        "concurrency": config.politeness.concurrency,
        "max_pages": config.settings.max_pages or False,
        "ranks_per_priority": RANKS_PER_PRIORITY,
        "urgent": URGENT,
        "robots_rank": ROBOTS_RANK,
        "suspect_deaths": SUSPECT_DEATHS,
        "fatal_deaths": FATAL_DEATHS,
        "fatal_outcome": flat_outcome(fatal),
    }


def flat_request(queued: QueuedRequest) -> Sequence[JsonValue]:
    """A request, as `new_record` in requests.lua takes it."""
    names = queued.callbacks()
    return (
        queued.key,
        queued.url != queued.key and queued.url,
        queued.host,
        site_of(queued.host),
        queued.rank,
        queued.depth,
        queued.parent or False,
        queued.added,
        queued.packed(),
        bool(names) and json.dumps([queued.provenance.trapper, *names]),
        not queued.kind.is_page,
        queued.is_asked_for,
    )


def flat_place(queued: QueuedRequest) -> Sequence[JsonValue]:
    """An awaited request's place in its host's queue, without its URL, headers or body."""
    nothing = replace(queued.provenance, seed="", authorization=None)
    bare = replace(queued, url=queued.key, parent=None, details="", provenance=nothing)
    return flat_request(replace(bare, state=AttemptState(kind=queued.kind.name)))


def request_of(granted: Answer) -> QueuedRequest:
    """The request that `grant` in requests.lua gives."""
    key, url, host, rank, depth, parent, added, packed = granted
    return QueuedRequest(
        key, url or key, host, int(rank), depth, parent or None, float(added), *unpack(packed)
    )


def flat_outcome(outcome: Outcome) -> Sequence[JsonValue]:
    """An outcome, as `conclude` in records.lua takes it."""
    return outcome.state, outcome.reason, outcome.status or False, outcome.detail


def text_of(value: Cookie | ThrottleState | RobotsFile) -> str:
    """A value as JSON, which the scripts keep and never parse."""
    return json.dumps(to_builtins(value), separators=(",", ":"))


def cookie_of(text: str) -> Cookie:
    """The reverse of `text_of`, for a cookie."""
    return Cookie(**json.loads(text))


def positions_of(texts: Mapping[str, str]) -> dict[str, JsonValue]:
    """The checkpoints of a worker's parts, by store."""
    return {name: json.loads(text) for name, text in texts.items()}


def shown_state(state: str) -> str:
    """A URL that was refused is shown as skipped."""
    return "skipped" if state == "refused" else state


def tally_of(fields: Mapping[str, Answer]) -> Counter[tuple[str, str]]:
    """A hash that counts URLs, by their shown state and by their reason or host."""
    counts: Counter[tuple[str, str]] = Counter()
    for field, count in fields.items():
        state, _, name = field.partition(" ")
        counts[shown_state(state), name] += int(count)
    return counts
