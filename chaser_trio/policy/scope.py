"""Where a trapper may go, given where a request came from."""

from collections.abc import Iterable

import attrs
from msgspec import Struct

from chaser_trio import reasons, urls
from chaser_trio.errors import InvalidRequest, SettingsError
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.harm.tool_pages import SITE_MAP, tool_of
from chaser_trio.policy.traps import is_trap, only_repeats
from chaser_trio.runtime.reprs import repr_without
from chaser_trio.settings.fields import Settings

MAX_URL_LENGTH = 8192
ANYWHERE = "*"


class Provenance(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What a request inherits from its seed and from the page that led to it."""

    trapper: int
    seed: str
    hosts: tuple[str, ...]  # the seed's host, and the one that it redirects to
    private: bool | None  # it may reach private addresses; None: only the seed's, until a reply
    authorization: str | None = None  # the seed's
    followed: bool = False  # a link followed automatically, not asked for by the user's code
    guarded: bool = False  # no code asked for it, and its page was fetched with credentials
    twin_of: str = ""  # the seed's page, if it linked only to its host's twin: see `twins.py`
    signature: int = 0  # of the linking page's content
    repeats: int = 0  # pages in a row that had that signature

    __repr__ = repr_without("authorization")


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
    """One trapper's bounds: hosts, depth, traps, harm and private addresses."""

    settings: Settings
    domains: frozenset[str] = attrs.field(converter=_domains)
    has_credentials: bool = False  # in the settings, or from a session
    # Tool pages are left unless this text, or the seed, has their name. With None, none is left.
    named_tools: str | None = None

    def refusal(self, url: str, host: str, depth: int, provenance: Provenance) -> str | None:
        """The rule that keeps a link or a redirect out, if any."""
        if not self.covers(host, provenance):
            return reasons.SCOPE
        if self.is_too_deep(depth):
            return reasons.DEPTH
        if provenance.followed and self.settings.trap_guards and is_trap(url, provenance.repeats):
            return reasons.TRAP
        if reason := self.guard(url, host, provenance):
            return reason
        return (
            reasons.TOOL_PAGE
            if provenance.followed and self._is_unwanted_tool(url, depth, provenance)
            else None
        )

    def link_refusal(self, key: str, page_key: str, provenance: Provenance) -> str | None:
        """The rule that depends on the page that has the link, if it keeps the link out."""
        is_guarded = "&" in key and provenance.followed and self.settings.trap_guards
        is_repeat = is_guarded and only_repeats(key.partition(" ")[0], page_key.partition(" ")[0])
        return reasons.REPEATED_FIELD if is_repeat else None

    def is_too_deep(self, depth: int) -> bool:
        """Whether `max_depth` keeps it out. No other rule looks at the depth."""
        return self.settings.max_depth is not None and depth > self.settings.max_depth

    def guard(self, url: str, host: str, provenance: Provenance) -> str | None:
        """The rules that hold for seeds and robots.txt too."""
        if len(url) > MAX_URL_LENGTH:
            return "url too long"
        if not self.allows_private(host, provenance) and is_private(host):
            return Fault.PRIVATE.value
        return self.harm(url, provenance)

    def harm(self, url: str, provenance: Provenance) -> str | None:
        """Whether a request that no code asked for would log out, or change something."""
        if not (provenance.guarded or (provenance.followed and self.has_credentials)):
            return None
        from chaser_trio.policy.harm.actions import harm_of

        return harm_of(url)

    def allows_private(self, host: str, provenance: Provenance) -> bool:
        """Whether the host may be, or resolve to, a private address."""
        trusted = host == provenance.hosts[0] if provenance.private is None else provenance.private
        return trusted or self.settings.allow_private or host in self.domains

    def _is_unwanted_tool(self, url: str, depth: int, provenance: Provenance) -> bool:
        if self.named_tools is None or not (self.settings.trap_guards and (tool := tool_of(url))):
            return False
        if tool == SITE_MAP and depth <= 1:
            return False
        return tool not in f"{self.named_tools} {provenance.seed}".lower()

    def covers(self, host: str, provenance: Provenance) -> bool:
        """Whether the host is among those that the request may go to."""
        if not self.domains:
            return host in provenance.hosts or not provenance.followed
        while host and host not in self.domains:
            host = host.partition(".")[2]
        return bool(host) or ANYWHERE in self.domains
