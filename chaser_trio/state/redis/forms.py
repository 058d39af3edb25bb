"""The forms in which things pass to and from the scripts. Lua cannot hold None, so it is False."""

import json
from collections.abc import Sequence
from typing import Any

import attrs

from chaser_trio.frontier.queued import QueuedRequest, unpack
from chaser_trio.policy.cookies import Cookie, site_of
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.throttle import ThrottleState

TEAM_VARIABLE = "_CHASER_TEAM"  # the same in all processes of one `--workers`, for `ops.join`


def flat_request(queued: QueuedRequest) -> Sequence[Any]:
    """As `new_record` in tickets.lua takes it."""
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
        bool(queued.state.robots_for),
    )


def request_of(granted: Sequence[Any]) -> QueuedRequest:
    """From what `grant` in tickets.lua gives."""
    key, url, host, rank, depth, parent, added, packed = granted
    return QueuedRequest(
        key, url or key, host, int(rank), depth, parent or None, float(added), *unpack(packed)
    )


def flat_outcome(outcome: Outcome) -> Sequence[Any]:
    return outcome.state, outcome.reason, outcome.status or False, outcome.detail


def text_of(value: Cookie | ThrottleState | RobotsFile) -> str:
    """What the scripts keep, and never look into."""
    return json.dumps(attrs.asdict(value, recurse=False), separators=(",", ":"))


def cookie_of(text: str) -> Cookie:
    return Cookie(**json.loads(text))
