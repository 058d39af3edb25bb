"""What to fetch, and who gets the answer."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import unquote_plus, urlencode

import attrs
from pydantic_core import to_json

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.headers import TOKEN, Headers
from chaser_trio.items.kinds import plain_record

Callback = Callable[..., Any] | str | None
FormData = Mapping[str, object] | Iterable[tuple[str, object]]  # a value is sent as its `str`
HeaderFields = Mapping[str, str] | Iterable[tuple[str, str]]
Meta = dict[str, Any]  # what a user put in, and takes out as whatever it is

MAX_PRIORITY = 1_000_000_000
NETWORK_IDLE = "networkidle"  # the one value of `wait_for` that is no selector

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


class _CommonOptions(TypedDict, total=False):
    params: FormData | None
    headers: HeaderFields | None
    errback: Callback
    meta: Mapping[str, object] | None
    cb_kwargs: Mapping[str, object] | None
    timeout: float | None
    priority: int
    dont_filter: bool
    use_browser: bool
    wait_for: str | None
    screenshot: bool
    capture_json: bool
    interact: Callback
    scroll: bool | int


class FormOptions(_CommonOptions, total=False):
    """The keyword arguments of `Request` that a form does not decide."""

    callback: Callback


class FollowOptions(_CommonOptions, total=False):
    """Those of `Request`, for functions that take the callback by position too."""

    method: str
    body: bytes | str | None
    json: object


class RequestOptions(FormOptions, FollowOptions, total=False):
    """The keyword arguments of `Request`, for functions that pass them on."""


class RequestChanges(RequestOptions, total=False):
    """What `Request.replace` may change."""

    url: str


def checked_headers(fields: HeaderFields | None) -> Headers:
    """Raises `InvalidRequest` for a field that cannot be sent."""
    headers = Headers(fields)
    for name, value in headers.pairs:
        if not TOKEN.fullmatch(name):
            raise InvalidRequest(f"{name!r} is not a valid header name")
        if not isinstance(value, str) or _CONTROL.search(value):
            raise InvalidRequest(f"the header {name!r} must be text with no line break in it")
    return headers


def _method(name: str) -> str:
    if not TOKEN.fullmatch(name or ""):
        raise InvalidRequest(f"{name!r} is not an HTTP method")
    return name.upper()


def _body(body: bytes | str | None) -> bytes:
    if not isinstance(body, bytes | str | None):
        raise InvalidRequest("a body is bytes or text: use json= or Request.from_form()")
    return body.encode(errors="replace") if isinstance(body, str) else body or b""


def _meta(meta: Mapping[str, object] | None) -> Meta:
    return dict(meta or {})


def _cb_kwargs(arguments: Mapping[str, object] | None) -> Meta:
    if arguments and not all(isinstance(name, str) for name in arguments):
        raise InvalidRequest("the keys of cb_kwargs are the names of arguments")
    return dict(arguments or {})


def _timeout(seconds: float | None) -> float | None:
    if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        raise InvalidRequest(f"a timeout is a number of seconds above 0, not {seconds!r}")
    return seconds


def _with_params(query: str, params: FormData) -> str:
    """Parameters replace those of the same name. The rest of the query stays as it is written."""
    if isinstance(params, str | bytes):
        raise InvalidRequest("params is a dict, or a list of pairs")
    given = list(params.items() if isinstance(params, Mapping) else params)
    pairs = []
    for name, value in given:
        for each in value if isinstance(value, list | tuple | range) else [value]:
            if isinstance(each, Mapping | list | set):
                raise InvalidRequest(f"params[{name!r}] is a value, or a list of plain values")
            if each is not None:
                pairs.append((name, str(each).lower() if isinstance(each, bool) else each))
    names = {str(name) for name, _ in given}
    kept = [part for part in query.split("&") if unquote_plus(part.partition("=")[0]) not in names]
    return "&".join(filter(None, [*kept, urlencode(pairs, errors="replace")]))


def _json_body(value: object) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null", fallback=plain_record)
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"json= cannot be sent: {error}") from None


def _priority(priority: int) -> int:
    if not isinstance(priority, int) or abs(priority) > MAX_PRIORITY:
        raise InvalidRequest(f"a priority is a whole number within ±{MAX_PRIORITY:,}")
    return priority


def _scroll(times: bool | int) -> bool | int:
    if not isinstance(times, int) or times < 0:
        raise InvalidRequest("scroll is True, or how many times to scroll")
    return times


@attrs.frozen(repr=False, slots=False)
class Request:
    """One thing to fetch. A callback is a method of the trapper, or that method's name.

    A `user:password@` in the URL moves into an Authorization header, so that no log shows it.
    `screenshot`, `capture_json` and `interact` need `use_browser`. So does `wait_for`, unless the
    setting `render` is "auto".
    """

    url: str
    """An absolute http or https URL, kept as a browser would normalise it."""
    params: FormData | None = attrs.field(default=None, kw_only=True)
    """Query parameters, which move into `url`. A list repeats its name, and None is left out."""
    json: object = attrs.field(default=None, kw_only=True)
    """A value that moves into `body`, as JSON."""
    method: str = attrs.field(
        default=attrs.Factory(lambda self: "GET" if self.json is None else "POST", takes_self=True),
        converter=_method,
        kw_only=True,
    )
    """The HTTP method, in upper case: by default GET, or POST with `json`."""
    headers: Headers = attrs.field(default=None, converter=checked_headers, kw_only=True)
    """Headers for this request, which replace those of the settings."""
    body: bytes = attrs.field(default=b"", converter=_body, kw_only=True)
    """The body to send. Text is encoded as UTF-8."""
    callback: Callback = None
    """Gets the response; by default the trapper's `parse`."""
    errback: Callback = attrs.field(default=None, kw_only=True)
    """Gets the `Failure` if no response comes; by default the trapper's `on_error`."""
    meta: Meta = attrs.field(default=None, converter=_meta, kw_only=True)
    """Values for the callback, which finds them in `response.meta`."""
    cb_kwargs: Meta = attrs.field(default=None, converter=_cb_kwargs, kw_only=True)
    """Keyword arguments for the callback. They may hold what `meta` may."""
    timeout: float | None = attrs.field(default=None, converter=_timeout, kw_only=True)
    """Seconds for each try of this request, in place of the setting."""
    priority: int = attrs.field(default=0, converter=_priority, kw_only=True)
    """Of the requests that wait for one host, the highest goes first."""
    dont_filter: bool = attrs.field(default=False, kw_only=True)
    """Fetch it even if an equal request was seen before."""
    use_browser: bool = attrs.field(default=False, kw_only=True)
    """Render the page in a real browser."""
    wait_for: str | None = attrs.field(default=None, kw_only=True)
    """A CSS selector that the browser waits for, or "networkidle" for a pause in requests."""
    screenshot: bool = attrs.field(default=False, kw_only=True)
    """Put a PNG of the page in `response.screenshot`."""
    capture_json: bool = attrs.field(default=False, kw_only=True)
    """Put the JSON that the page's scripts load in `response.fetched_json`."""
    interact: Callback = attrs.field(default=None, kw_only=True)
    """Gets Playwright's page, to click or type before the page is read."""
    scroll: bool | int = attrs.field(default=False, converter=_scroll, kw_only=True)
    """Scroll until nothing more comes, or so many times. It implies `use_browser`."""

    def __attrs_post_init__(self) -> None:
        parsed = urls.parse(self.url)
        if authorization := urls.take_authorization(parsed):
            object.__setattr__(self, "headers", self.headers | {"Authorization": authorization})
        if self.params is not None:
            parsed.search = _with_params(parsed.search.removeprefix("?"), self.params)
        if self.json is not None:
            if self.body:
                raise InvalidRequest("a request has json= or body=, and not both")
            labelled = Headers({"Content-Type": "application/json"}) | self.headers
            vars(self).update(body=_json_body(self.json), headers=labelled)
        vars(self).update(url=parsed.href, params=None, json=None)
        if self.scroll:
            object.__setattr__(self, "use_browser", True)
        if (self.screenshot or self.capture_json or self.interact) and not self.use_browser:
            raise InvalidRequest("screenshot, capture_json and interact need use_browser=True")

    @classmethod
    def from_form(
        cls,
        url: str,
        data: FormData,
        *,
        method: str = "POST",
        encoding: str = "utf-8",
        **options: Unpack[FormOptions],
    ) -> Self:
        """Send `data` as a form does: in the body, or as the query of a GET. None is left out."""
        given = data.items() if isinstance(data, Mapping) else data
        pairs = [(name, value) for name, value in given if value is not None]
        form = urlencode(pairs, doseq=True, encoding=encoding, errors="xmlcharrefreplace")
        if method.upper() == "GET":
            target = urls.parse(url)
            target.search = form
            return cls(target.href, **options)
        headers = Headers({"Content-Type": "application/x-www-form-urlencoded"})
        options["headers"] = headers | Headers(options.get("headers"))
        return cls(url, method=method, body=form, **options)

    def replace(self, **changes: Unpack[RequestChanges]) -> Self:
        """A copy with these fields changed, and a `meta` of its own."""
        if changes.get("json") is not None:
            changes.setdefault("body", None)
            changes.setdefault("method", "POST" if self.method == "GET" else self.method)
        return attrs.evolve(self, **changes)

    def __hash__(self) -> int:
        return hash((self.url, self.method, self.body))

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.url}>"


DEFAULTS = attrs.asdict(Request("http://a/"), recurse=False, filter=attrs.filters.exclude("url"))


def plain_request(url: str) -> Request:
    """A GET of a URL that is known to be normalised, at a fraction of the cost of checking it."""
    request = object.__new__(Request)
    vars(request).update(DEFAULTS, url=url, meta={}, cb_kwargs={})
    return request
