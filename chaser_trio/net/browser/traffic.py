"""Answers each request that a page makes, from the crawl's own transport.

This speaks the DevTools protocol, since Playwright's routes see only the first hop of a redirect.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.client import responses
from typing import Any

import attrs
from playwright.async_api import CDPSession, Error
from w3lib.encoding import html_to_unicode

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.headers import Headers
from chaser_trio.net.browser.rules import PageRules, is_redirect, is_renderable, mime_type_of
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError

Fetch = Callable[[HttpRequest], Awaitable[HttpResponse]]

# A reply's body is whole and decoded by now.
_OF_THE_WIRE = ("content-encoding", "content-length", "transfer-encoding")


class Departure(Exception):
    """The page went on to something that is not to be rendered here: a redirect, or a file."""

    def __init__(self, reply: HttpResponse) -> None:
        self.reply = reply

    @classmethod
    def to(cls, url: str) -> "Departure":
        return cls(HttpResponse(status=303, headers=Headers({"Location": url})))


class Traffic:
    def __init__(self, session: CDPSession, rules: PageRules, fetch: Fetch) -> None:
        self._session, self._rules, self._fetch = session, rules, fetch
        self._main_frame: str | None = None
        self._navigations = 0
        self._json_room = rules.call.max_body_bytes
        self.document = rules.document  # the one that the page now shows
        self.fetched_json: list[tuple[str, Any]] = []
        self.interacting = False

    async def answer(self, paused: dict[str, Any]) -> None:
        """Raises `Departure` or `FetchError` when the main frame's request ends the visit."""
        kind = paused["resourceType"].lower()
        reply = None
        if kind == "document" and self._main_frame is None:
            self._main_frame = paused["frameId"]
            headers = self.document.headers.without(["set-cookie"])
            reply = _labelled(attrs.evolve(self.document, headers=headers))
        elif kind == "document" and paused["frameId"] == self._main_frame:
            reply = await self._navigate(paused)
        # What comes before the document is a parting shot of the page that was here last.
        elif self._main_frame and not self._rules.blocks(kind, paused["request"]["url"]):
            with suppress(FetchError, InvalidRequest):
                reply = await self._load(kind, paused["request"])
        await self._give(paused, reply)

    async def _load(self, kind: str, request: dict[str, Any]) -> HttpResponse:
        reply = await self._fetch(call := self._call_for(request))
        wanted = self._rules.options.capture_json and kind in ("xhr", "fetch")
        if wanted and mime_type_of(reply).endswith("json") and len(reply.body) <= self._json_room:
            with suppress(ValueError, RecursionError):
                self.fetched_json.append((call.url, json.loads(reply.body)))
                self._json_room -= len(reply.body)
        return reply

    async def _navigate(self, paused: dict[str, Any]) -> HttpResponse:
        try:
            return await self._next_document(paused["request"])
        except (Departure, FetchError):
            await self._give(paused, None)
            raise

    async def _next_document(self, request: dict[str, Any]) -> HttpResponse:
        url = request["url"] + request.get("urlFragment", "")
        if not self._may_go(request["method"], request["url"]):
            raise Departure.to(url)
        self._navigations += 1
        if self._navigations > self._rules.settings.max_redirects and not self.interacting:
            raise FetchError(Fault.BROWSER, "the page reloads itself without end")
        reply = await self._fetch(self._call_for(request))
        if is_redirect(reply):
            return reply
        if not is_renderable(reply):
            raise Departure(attrs.evolve(reply, url=url))
        self.document = reply
        return _labelled(reply)

    def _may_go(self, method: str, url: str) -> bool:
        """Whatever can pass through the frontier does, unless the user's own code asked for it."""
        start = urls.without_fragment(self._rules.call.url)
        if not url.startswith(urls.origin_of(start) + "/"):
            return False
        return self.interacting or method != "GET" or url == start

    def _call_for(self, request: dict[str, Any]) -> HttpRequest:
        pieces = (b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
        return self._rules.subrequest(
            request["url"], request["method"], request["headers"], b"".join(pieces)
        )

    async def _give(self, paused: dict[str, Any], reply: HttpResponse | None) -> None:
        which = {"requestId": paused["requestId"]}
        if reply:
            with suppress(Error):  # the page has lost interest, or Chromium dislikes the reply
                await self._session.send("Fetch.fulfillRequest", which | _fulfilment(reply))
                return
        with suppress(Error):
            await self._session.send("Fetch.failRequest", which | {"errorReason": "Aborted"})


def _labelled(document: HttpResponse) -> HttpResponse:
    """Chromium reads no charset as Windows-1252, where a plain response is read as UTF-8.

    Any other is left to it, since the page's scripts and forms depend on their document's charset.
    """
    encoding, text = html_to_unicode(document.headers.get("content-type"), document.body)
    return with_text(document, text) if encoding == "utf-8" and "\ufffd" not in text else document


def with_text(document: HttpResponse, text: str) -> HttpResponse:
    label = {"Content-Type": f"{mime_type_of(document)}; charset=utf-8"}
    headers = document.headers.without(_OF_THE_WIRE) | label
    return attrs.evolve(document, headers=headers, body=text.encode("utf-8", "replace"))


def _fulfilment(reply: HttpResponse) -> dict[str, Any]:
    lines = (f"{name}: {value}" for name, value in reply.headers.without(_OF_THE_WIRE).pairs)
    return {
        "responseCode": reply.status,
        "responsePhrase": responses.get(reply.status, "Unknown"),
        "binaryResponseHeaders": b64encode("\0".join(lines).encode("latin-1", "replace")).decode(),
        "body": b64encode(reply.body).decode(),
    }
