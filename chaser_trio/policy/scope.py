"""Where a trapper may go."""

from collections.abc import Iterable

import attrs

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest, SettingsError
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.ticket import Lineage, Ticket
from chaser_trio.policy.traps import is_trap
from chaser_trio.settings import Settings

MAX_URL_LENGTH = 8192
ANYWHERE = "*"


def _domains(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(_domain, [names] if isinstance(names, str) else names))


def _domain(name: str) -> str:
    if name == ANYWHERE:
        return name
    try:
        return urls.parse(name if "://" in name else f"http://{name.lstrip('*.')}").hostname
    except InvalidRequest:
        raise SettingsError(f"{name!r} in allowed_domains is not a host name") from None


@attrs.frozen
class Scope:
    settings: Settings
    domains: frozenset[str] = attrs.field(converter=_domains)

    def refusal(self, url: str, host: str, depth: int, lineage: Lineage) -> str | None:
        """The rule that keeps a link or a redirect out, if any."""
        if not self._covers(host, lineage):
            return "scope"
        if self.settings.max_depth is not None and depth > self.settings.max_depth:
            return "depth"
        if lineage.followed and self.settings.trap_guards and is_trap(url, lineage.barren):
            return "trap"
        return self.guard(url, host, lineage)

    def guard(self, url: str, host: str, lineage: Lineage) -> str | None:
        """The rules that hold for seeds and robots.txt too."""
        if len(url) > MAX_URL_LENGTH:
            return "url too long"
        if not self.allows_private(host, lineage) and is_private(host):
            return Fault.PRIVATE.value
        return None

    def allows_private(self, host: str, lineage: Lineage) -> bool:
        trusted = host == lineage.hosts[0] if lineage.private is None else lineage.private
        return trusted or self.settings.allow_private or host in self.domains

    def _covers(self, host: str, lineage: Lineage) -> bool:
        if not self.domains:
            return host in lineage.hosts or not lineage.followed
        while host and host not in self.domains:
            host = host.partition(".")[2]
        return bool(host) or ANYWHERE in self.domains


def after_reply(ticket: Ticket, from_private: bool) -> Ticket:
    """Settle what a seed's descendants may do, now that it is known where the seed lives."""
    lineage = ticket.lineage
    if lineage.private is None:
        lineage = attrs.evolve(lineage, private=from_private)
    if ticket.depth == 0 and not lineage.followed:
        lineage = attrs.evolve(lineage, hosts=tuple(dict.fromkeys((lineage.hosts[0], ticket.host))))
    return ticket if lineage is ticket.lineage else attrs.evolve(ticket, lineage=lineage)
