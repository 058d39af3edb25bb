"""The types of what users add to a crawl, through an `Engine` or a `Trapper`."""

from collections.abc import Awaitable
from typing import Protocol, TypeAlias

from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.net.transport import HttpxTransport, Transport
from chaser_trio.pipeline.pipeline import Pipeline, StageList
from chaser_trio.policy.hooks import CookieJarHook, RateLimitHook, RobotsHook
from chaser_trio.policy.proxies import ProxyPool
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.settings.fields import SettingsButBrowser


class RequestHook(Protocol):
    """A hook that sees each request before it is sent."""

    def before_request(self, request: Request, /) -> Request | Awaitable[Request | None] | None:
        """Return a replacement, or None to send this one."""


class ResponseHook(Protocol):
    """A hook that sees each response before its callback does."""

    def after_response(self, response: Response, /) -> Response | Awaitable[Response | None] | None:
        """Return a replacement, or None to keep this one."""


Hook: TypeAlias = (
    RequestHook | ResponseHook | CookieJarHook | ProxyPool | RateLimitHook | RobotsHook
)
"""A built-in hook, or any object with `before_request(request)` or `after_response(response)`."""
UserTransport: TypeAlias = HttpxTransport | Transport
Stages: TypeAlias = Pipeline | StageList


class SettingsWithPool(SettingsButBrowser, total=False):
    """The settings as an engine or a trapper takes them."""

    browser: bool | BrowserPool
