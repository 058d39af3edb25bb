"""The forms in which things pass to and from the scripts. Lua cannot hold None, so it is False."""

import json
from collections.abc import Sequence
from typing import Any

import attrs

from chaser_trio.policy.cookies import Cookie, site_of
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.politeness import Pace
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.ticket import Ticket, unpack

TEAM_VARIABLE = "_CHASER_TEAM"  # the same in all processes of one `--workers`, for `ops.join`


def flat_ticket(ticket: Ticket) -> Sequence[Any]:
    """As `new_record` in tickets.lua takes it."""
    names = ticket.callbacks()
    return (
        ticket.key,
        ticket.url != ticket.key and ticket.url,
        ticket.host,
        site_of(ticket.host),
        ticket.rank,
        ticket.depth,
        ticket.parent or False,
        ticket.added,
        ticket.packed(),
        bool(names) and json.dumps([ticket.lineage.trapper, *names]),
        bool(ticket.course.robots_for),
    )


def ticket_of(granted: Sequence[Any]) -> Ticket:
    """From what `grant` in tickets.lua gives."""
    key, url, host, rank, depth, parent, added, packed = granted
    return Ticket(
        key, url or key, host, int(rank), depth, parent or None, float(added), *unpack(packed)
    )


def flat_outcome(outcome: Outcome) -> Sequence[Any]:
    return outcome.state, outcome.reason, outcome.status or False, outcome.detail


def text_of(value: Cookie | Pace | RobotsFile) -> str:
    """What the scripts keep, and never look into."""
    return json.dumps(attrs.asdict(value, recurse=False), separators=(",", ":"))


def cookie_of(text: str) -> Cookie:
    return Cookie(**json.loads(text))
