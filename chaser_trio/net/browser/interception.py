"""Answers each request that a page makes, from the crawl's own transport.

This speaks the DevTools protocol, since Playwright's routes see only the first hop of a redirect.
"""

import json
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.client import responses
from typing import NotRequired, TypedDict

from msgspec.structs import replace
from playwright.async_api import CDPSession, Error
from w3lib.encoding import html_to_unicode

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.headers import Headers
from chaser_trio.items.storable import JsonValue
from chaser_trio.net.browser.cookie_bytes import set_cookie_into_browser
from chaser_trio.net.browser.rules import PageRules, is_3xx, is_renderable, mime_type_of
from chaser_trio.net.browser.uploads import UnreadableBody, body_of
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError

Fetch = Callable[[HttpRequest], Awaitable[HttpResponse]]

# A response's body is whole and decoded by now.
_FRAMING_FIELDS = ("content-encoding", "content-length", "transfer-encoding")


class _RequestFields(TypedDict):
    url: str
    urlFragment: NotRequired[str]
    method: str
    headers: dict[str, str]
    hasPostData: NotRequired[bool]
    postDataEntries: NotRequired[list[dict[str, str]]]


class PausedRequest(TypedDict):
    """What is read here of DevTools' event `Fetch.requestPaused`."""

    requestId: str
    frameId: str
    resourceType: str
    request: _RequestFields


class NavigatedAway(Exception):
    """The page went on to something that is not to be rendered here: a redirect, or a file."""

    def __init__(self, response: HttpResponse) -> None:
        self.response = response

    @classmethod
    def to(cls, url: str) -> "NavigatedAway":
        """A navigation to `url`, in the form of a redirect."""
        return cls(HttpResponse(status=303, headers=Headers({"Location": url})))


class Interceptor:
    """The requests of one rendering."""

    def __init__(self, session: CDPSession, rules: PageRules, fetch: Fetch) -> None:
        self._session, self._rules, self._fetch = session, rules, fetch
        self._main_frame: str | None = None
        self._navigations = 0
        self._json_bytes_left = rules.request.max_body_bytes
        self.document = rules.document  # the one that the page now shows
        self.fetched_json: list[tuple[str, JsonValue]] = []
        self.interacting = False

    async def answer(self, paused: PausedRequest) -> None:
        """Answer a request. Raises `NavigatedAway`, `Expired` or `FetchError` to end the page."""
        kind = paused["resourceType"].lower()
        response = None
        if kind == "document" and self._main_frame is None:
            self._main_frame = paused["frameId"]
            headers = self.document.headers.without(["set-cookie"])
            response = _with_charset(replace(self.document, headers=headers))
        elif kind == "document" and paused["frameId"] == self._main_frame:
            response = await self._navigate(paused)
        # What comes before the document is a late request of the page that was here last.
        elif self._main_frame and not self._rules.blocks(kind, paused["request"]["url"]):
            response = await self._load(kind, paused["request"])
        await self._fulfil(paused, response)

    async def _load(self, kind: str, fields: _RequestFields) -> HttpResponse | None:
        try:
            response = await self._fetch(request := self._subrequest(fields))
        except InvalidRequest:
            return None
        except FetchError as error:
            if isinstance(error, UnreadableBody) and self.interacting:
                raise
            self._rules.count_if_failed(kind, fields["url"], None)
            return None
        self._rules.check_session(kind, request.url, response)
        self._rules.count_if_failed(kind, request.url, response.status)
        wanted = self._rules.options.capture_json and kind in ("xhr", "fetch")
        if (
            wanted
            and mime_type_of(response).endswith("json")
            and len(response.body) <= self._json_bytes_left
        ):
            with suppress(ValueError, RecursionError):
                self.fetched_json.append((request.url, json.loads(response.body)))
                self._json_bytes_left -= len(response.body)
        return response

    async def _navigate(self, paused: PausedRequest) -> HttpResponse:
        try:
            return await self._next_document(paused["request"])
        except (NavigatedAway, FetchError):
            await self._fulfil(paused, None)
            raise

    async def _next_document(self, fields: _RequestFields) -> HttpResponse:
        url = fields["url"] + fields.get("urlFragment", "")
        if not self._may_navigate(fields["method"], fields["url"]):
            raise NavigatedAway.to(url)
        self._navigations += 1
        if self._navigations > self._rules.settings.max_redirects and not self.interacting:
            raise FetchError(Fault.BROWSER, "the page reloads itself without end")
        response = await self._fetch(self._subrequest(fields))
        if is_3xx(response):
            return response
        if not is_renderable(response):
            raise NavigatedAway(replace(response, url=url))
        self.document = response
        return _with_charset(response)

    def _may_navigate(self, method: str, url: str) -> bool:
        """Whether the page may navigate within this rendering.

        If not, the navigation goes to the frontier as a redirect. Only a reload, a form's POST and
        what `interact` does stay here, and only on the same origin.
        """
        start = urls.without_fragment(self._rules.request.url)
        if not url.startswith(urls.origin_of(start) + "/"):
            return False
        return self.interacting or method != "GET" or url == start

    def _subrequest(self, fields: _RequestFields) -> HttpRequest:
        unread: list[dict[str, str]] = [{}] if fields.get("hasPostData") else []
        body = body_of(fields["url"], fields.get("postDataEntries", unread))
        return self._rules.subrequest(fields["url"], fields["method"], fields["headers"], body)

    async def _fulfil(self, paused: PausedRequest, response: HttpResponse | None) -> None:
        which: dict[str, str | int] = {"requestId": paused["requestId"]}
        if response:
            with suppress(Error):  # the page has lost interest, or Chromium dislikes the response
                await self._session.send("Fetch.fulfillRequest", which | _fulfilment(response))
                return
        with suppress(Error):
            await self._session.send("Fetch.failRequest", which | {"errorReason": "Aborted"})


def _with_charset(document: HttpResponse) -> HttpResponse:
    """Label a document that is UTF-8 as such, or Chromium would read it as Windows-1252.

    Any other encoding is left to Chromium, since a page's scripts and forms depend on it.
    """
    encoding, text = html_to_unicode(document.headers.get("content-type"), document.body)
    return with_text(document, text) if encoding == "utf-8" and "\ufffd" not in text else document


def with_text(document: HttpResponse, text: str) -> HttpResponse:
    """The document with another body, in UTF-8 and labelled so."""
    label = {"Content-Type": f"{mime_type_of(document)}; charset=utf-8"}
    headers = document.headers.without(_FRAMING_FIELDS) | label
    return replace(document, headers=headers, body=text.encode("utf-8", "replace"))


def _fulfilment(response: HttpResponse) -> dict[str, str | int]:
    lines = (
        f"{name}: {set_cookie_into_browser(value) if name.lower() == 'set-cookie' else value}"
        for name, value in response.headers.without(_FRAMING_FIELDS).pairs
    )
    return {
        "responseCode": response.status,
        "responsePhrase": responses.get(response.status, "Unknown"),
        "binaryResponseHeaders": b64encode("\0".join(lines).encode("latin-1", "replace")).decode(),
        "body": b64encode(response.body).decode(),
    }
