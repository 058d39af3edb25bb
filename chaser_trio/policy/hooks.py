"""The hooks that configure what a crawl does anyway."""

from collections.abc import Iterable, Mapping

import attrs

from chaser_trio.errors import SettingsError
from chaser_trio.policy.cookies import Cookie


@attrs.frozen
class RateLimitHook:
    """At most `rate` requests a second to each host."""

    rate: float
    """Requests a second to each host. It may be a fraction."""

    def __attrs_post_init__(self) -> None:
        if not self.rate > 0:
            raise SettingsError("the rate of a RateLimitHook must be above 0")


@attrs.frozen(kw_only=True)
class RobotsHook:
    """Read robots.txt as `user_agent`, if not the crawl's own, and again every `ttl` seconds."""

    user_agent: str | None = None
    """The agent whose rules are obeyed; by default the crawl's own."""
    ttl: float = 86_400  # RFC 9309, 2.4
    """Seconds after which robots.txt is read again."""


def _presets(cookies: Mapping[str, str] | Iterable[Cookie]) -> dict[str, str] | tuple[Cookie, ...]:
    return dict(cookies) if isinstance(cookies, Mapping) else tuple(cookies)


@attrs.frozen
class CookieJarHook:
    """Start with these cookies: names and values for the seeds' hosts, or whole `Cookie`s.

    With `enabled=False`, no cookie is kept or sent.
    """

    cookies: dict[str, str] | tuple[Cookie, ...] = attrs.field(
        default=(), converter=_presets, repr=False
    )
    """The cookies to start with."""
    enabled: bool = attrs.field(default=True, kw_only=True)
    """Whether cookies are kept and sent."""
