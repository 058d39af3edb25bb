"""Where a trapper may go."""

from collections.abc import Iterable

import attrs

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest, SettingsError
from chaser_trio.frontier.queued import Provenance, QueuedRequest
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.faults import Fault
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

    def refusal(self, url: str, host: str, depth: int, provenance: Provenance) -> str | None:
        """The rule that keeps a link or a redirect out, if any."""
        if not self._covers(host, provenance):
            return "scope"
        if self.settings.max_depth is not None and depth > self.settings.max_depth:
            return "depth"
        if provenance.followed and self.settings.trap_guards and is_trap(url, provenance.repeats):
            return "trap"
        return self.guard(url, host, provenance)

    def guard(self, url: str, host: str, provenance: Provenance) -> str | None:
        """The rules that hold for seeds and robots.txt too."""
        if len(url) > MAX_URL_LENGTH:
            return "url too long"
        if not self.allows_private(host, provenance) and is_private(host):
            return Fault.PRIVATE.value
        return None

    def allows_private(self, host: str, provenance: Provenance) -> bool:
        trusted = host == provenance.hosts[0] if provenance.private is None else provenance.private
        return trusted or self.settings.allow_private or host in self.domains

    def _covers(self, host: str, provenance: Provenance) -> bool:
        if not self.domains:
            return host in provenance.hosts or not provenance.followed
        while host and host not in self.domains:
            host = host.partition(".")[2]
        return bool(host) or ANYWHERE in self.domains


def after_reply(queued: QueuedRequest, from_private: bool) -> QueuedRequest:
    """Settle what a seed's descendants may do, now that it is known where the seed lives."""
    provenance = queued.provenance
    if provenance.private is None:
        provenance = attrs.evolve(provenance, private=from_private)
    if queued.depth == 0 and not provenance.followed:
        provenance = attrs.evolve(
            provenance, hosts=tuple(dict.fromkeys((provenance.hosts[0], queued.host)))
        )
    return (
        queued if provenance is queued.provenance else attrs.evolve(queued, provenance=provenance)
    )
