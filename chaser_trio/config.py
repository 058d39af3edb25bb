"""All that is decided before a crawl starts. Every actor reads it, and none changes it."""

import math
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Self, TypeVar
from zlib import crc32

import attrs
from msgspec import Struct
from msgspec.structs import replace

from chaser_trio.errors import SettingsError
from chaser_trio.headers import is_credential
from chaser_trio.policy.hooks import CookieJarHook, RateLimitHook, RobotsHook
from chaser_trio.policy.proxies import ProxyPool
from chaser_trio.policy.rendering import Wanted
from chaser_trio.policy.retry import RetryPolicy
from chaser_trio.policy.robots import product_token
from chaser_trio.policy.scope import Scope
from chaser_trio.policy.throttle import Politeness
from chaser_trio.request import Callback
from chaser_trio.runtime.logs import Log
from chaser_trio.runtime.tasks import Clock, start_clock
from chaser_trio.sessions.login import SessionConfig
from chaser_trio.settings.fields import Settings

if TYPE_CHECKING:
    from chaser_trio.extract.templates.template import Template

T = TypeVar("T")

OTHER_DESCRIPTORS = 32  # for the event loop, the state and the outputs

_product_token = lru_cache(product_token)
_BUILT_IN = (CookieJarHook, ProxyPool, RateLimitHook, RobotsHook)


class Bounds(Struct, frozen=True, kw_only=True):
    """How much a crawl keeps in memory. Tests shrink these, to make small sites act large."""

    pages_ahead: int = 200  # leased and not yet written; at least twice `concurrency`
    bytes_ahead: int = 128 << 20  # of bodies that are delivered and not yet written
    seeds_ahead: int = 10_000
    idle_connections: int = 256  # kept open beyond `concurrency`
    recent_links: int = 100_000
    requests_in_memory: int = 20_000  # about; hosts share it
    changes_per_batch: int = 500
    change_bytes_per_batch: int = 1 << 20  # the row that passes this is the last
    idle_hosts: int = 10_000
    origins_in_memory: int = 10_000  # their robots.txt, and their sites' cookies


class TrapperConfig(Struct, frozen=True, kw_only=True):
    """What actors other than the parser know of one trapper."""

    name: str
    scope: Scope
    handle_statuses: frozenset[int]
    mime_types: Mapping[Callback, Sequence[str]]  # the bodies worth reading, by callback
    method: Callable[[str], Callable[..., Awaitable[object]] | None]  # the trapper's, by its name
    session: SessionConfig | None = None
    wanted: Sequence[Wanted] = ()  # of the pages that it crawls, for `render="auto"`
    template: "Template | None" = None  # that makes its items, if no code of the user's does
    uncounted: Collection[str] = ()  # callbacks whose requests no limit takes for pages


class CrawlConfig(Struct, frozen=True, kw_only=True):
    """What one crawl makes of its settings, its hooks and its trappers."""

    name: str
    settings: Settings
    trappers: tuple[TrapperConfig, ...]
    politeness: Politeness
    retry: RetryPolicy
    robots: RobotsHook
    cookies: CookieJarHook
    proxy_pool: ProxyPool | None
    before_request: tuple[Callable[..., object], ...]
    after_response: tuple[Callable[..., object], ...]
    clock: Clock
    log: Log
    bounds: Bounds = Bounds()
    compares: bool = False  # its pipeline has `Changes`
    key_fields: tuple[Sequence[str], Sequence[str]] | None = None  # its `KeyFields`, if it has any
    text_field: str | None = None  # see `Changes`
    ends_pass: bool = False  # this run only compares what a pass has read so far
    deadline: float = math.inf  # when `max_seconds` is up

    @classmethod
    def make(
        cls,
        settings: Settings,
        trappers: Sequence[TrapperConfig],
        hooks: Sequence[object] = (),
        retry: RetryPolicy | None = None,
    ) -> Self:
        """The hooks that only configure are taken in; the last of a kind holds."""
        name = settings.job_name or "+".join(trapper.name for trapper in trappers)
        retry = retry or RetryPolicy(max_retries=settings.max_retries)
        limit = _last(hooks, RateLimitHook)
        return cls(
            name=name,
            settings=settings,
            trappers=tuple(trappers),
            politeness=Politeness(
                delay=max(settings.download_delay, 1 / limit.rate if limit else 0),
                concurrency=settings.host_concurrency,
                obey_crawl_delay=settings.obey_robots,
                retry=retry,
            ),
            retry=retry,
            robots=_last(hooks, RobotsHook) or RobotsHook(),
            cookies=_last(hooks, CookieJarHook) or CookieJarHook(),
            proxy_pool=_last(hooks, ProxyPool),
            before_request=_methods(hooks, "before_request"),
            after_response=_methods(hooks, "after_response"),
            clock=start_clock(),
            log=Log(crawl=name),
        )

    def within(self, descriptors: int | None) -> Self:
        """With no more connections, busy and idle, than the process may open."""
        if descriptors is None:
            return self
        sockets, settings = max(descriptors - OTHER_DESCRIPTORS, 1), self.settings
        if settings.concurrency > sockets:
            self.log.warning("concurrency is lowered to fit ulimit -n", concurrency=sockets)
            settings = settings.replace(concurrency=sockets)
        idle = min(self.bounds.idle_connections, sockets - settings.concurrency)
        bounds = replace(self.bounds, idle_connections=idle)
        return replace(self, settings=settings, bounds=bounds)

    def started(self, trappers: Sequence[TrapperConfig]) -> Self:
        """As it is from now on: the trappers have opened, and `max_seconds` counts."""
        deadline = self.clock() + (self.settings.max_seconds or math.inf)
        return replace(
            self, trappers=tuple(map(self._with_credentials, trappers)), deadline=deadline
        )

    def _with_credentials(self, trapper: TrapperConfig) -> TrapperConfig:
        settings = self.settings
        has_presets = self.cookies.enabled and (self.cookies.cookies or settings.cookies)
        has_any = trapper.session or has_presets or any(map(is_credential, settings.headers))
        return replace(trapper, scope=attrs.evolve(trapper.scope, has_credentials=bool(has_any)))

    @property
    def pages_ahead(self) -> int:
        """The most pages that are leased and not yet written."""
        return max(self.bounds.pages_ahead, 2 * self.settings.concurrency)

    def user_agent(self, host: str) -> str:
        """Of several, a host always gets the same."""
        agents = self.settings.user_agent
        return agents if isinstance(agents, str) else agents[crc32(host.encode()) % len(agents)]

    def robots_agent(self, host: str) -> str:
        """The name that robots rules are read for."""
        return _product_token(self.robots.user_agent or self.user_agent(host))


def checked_hooks(given: Iterable[object]) -> tuple[object, ...]:
    hooks = tuple(given)
    for hook in hooks:
        if isinstance(hook, type):
            raise SettingsError(f"a hook is an instance: write {hook.__name__}()")
        methods = _methods([hook], "before_request") + _methods([hook], "after_response")
        if not (methods or isinstance(hook, _BUILT_IN)):
            why = "it has no before_request or after_response"
            raise SettingsError(f"{hook!r} is not a hook: {why}")
    return hooks


def _last(hooks: Sequence[object], kind: type[T]) -> T | None:
    return next((hook for hook in reversed(hooks) if isinstance(hook, kind)), None)


def _methods(hooks: Sequence[object], name: str) -> tuple[Callable[..., object], ...]:
    return tuple(getattr(hook, name) for hook in hooks if hasattr(hook, name))
