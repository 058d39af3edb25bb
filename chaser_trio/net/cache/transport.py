"""A cache in front of any transport. A hit never awaits `on_sent`, so it costs no delay."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.net.cache.files import CachedResponse, CacheFiles
from chaser_trio.net.cache.keys import key_of, vary_digest
from chaser_trio.net.transport import Expired, HttpRequest, HttpResponse, Transport
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.redirects import location_of
from chaser_trio.runtime.tasks import cleanup_scope, off_loop, start_clock

Mode = Literal["http", "replay", "offline"]

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE")


class Cache:
    """One crawl's use of a cache folder, which other crawls and processes may share.

    With `revalidate`, only `offline` answers without asking the site.
    """

    def __init__(
        self, folder: Path, mode: Mode, *, revalidate: bool = False, max_bytes: int | None = None
    ) -> None:
        self._files = CacheFiles(folder, max_bytes=None if mode == "offline" else max_bytes)
        self._mode = mode
        self._revalidate = revalidate and mode != "offline"
        self._crawl = secrets.token_hex(8)

    async def __aenter__(self) -> Self:
        self._now = start_clock()
        await off_loop(lambda: self._files.open(read_only=self._mode == "offline"))
        return self

    async def __aexit__(self, *_: object) -> None:
        with cleanup_scope():
            await off_loop(self._files.enforce_limit)

    def wrap(self, inner: Transport) -> Transport:
        """A transport that asks the cache before it asks `inner`."""
        return _CachingTransport(self, inner)

    async def send(self, request: HttpRequest, inner: Transport) -> HttpResponse:
        """Answer from disk if the mode allows it, and else through `inner`."""
        if request.sink and self._mode == "offline":
            raise FetchError(Fault.NOT_CACHED, unsent=True)
        if not request.is_cached:
            return await inner.send(request)
        try:
            return await self._send(request, inner)
        except Expired:
            for url in request.redirected_from:
                await off_loop(self._files.forget, key_of(replace(request, url=url)))
            raise

    async def _send(self, request: HttpRequest, inner: Transport) -> HttpResponse:
        if self._revalidate and request.method in _SAFE_METHODS and not request.browser:
            return await self._by_headers(request, inner)
        if self._revalidate and self._mode == "replay":
            return await self._record(request, inner)
        if self._mode != "http":
            return await self._replay(request, inner)
        if request.browser:
            return await inner.send(request)
        if request.method not in _SAFE_METHODS:
            return await self._write_through(request, inner)
        if request.fresh_for:
            return await self._by_age(request, inner)
        return await self._by_headers(request, inner)

    async def _replay(self, request: HttpRequest, inner: Transport) -> HttpResponse:
        entry, same_cookies = await self._find(request)
        if self._mode == "offline":
            if entry is None:
                raise FetchError(Fault.NOT_CACHED, unsent=True)
            return _hit(request, entry.response)
        # A crawl asks twice only when it expects another answer, as after a login.
        # Likewise a redirect or a refusal may well have been for want of a cookie.
        if entry and entry.crawl != self._crawl and (same_cookies or entry.response.status < 300):
            return _hit(request, entry.response)
        return await self._record(request, inner)

    async def _by_age(self, request: HttpRequest, inner: Transport) -> HttpResponse:
        entry, _ = await self._find(request)
        if entry and self._now() - entry.response.fetched_at < request.fresh_for:
            return _hit(request, _without_cookies(entry.response))
        return await self._record(request, inner)

    async def _by_headers(self, request: HttpRequest, inner: Transport) -> HttpResponse:
        from chaser_trio.net.cache import rules

        entry, _ = await self._find(request)
        if entry is None or entry.vary != vary_digest(request.headers, entry.response.headers):
            response = await inner.send(request)
        elif not self._revalidate and (fresh := rules.if_fresh(request, entry.response)):
            return _hit(request, _without_cookies(fresh))
        else:
            # A 304 says that a 200 would be the same (RFC 9110, 15.4.5), so it confirms no error.
            can_be_confirmed = entry.response.status < 300
            asking = rules.conditional(request, entry.response) if can_be_confirmed else request
            response = await inner.send(asking)
            if response.status == 304 and can_be_confirmed:
                updated = rules.freshened(request, _without_cookies(entry.response), response)
                return await self._not_modified(request, entry, updated)
            if not _is_temporary_failure(response.status):
                await off_loop(self._files.forget, key_of(request))
            if can_be_confirmed and response.body and response.body == entry.response.body:
                response = replace(response, unchanged_since=_first_sent(entry))
        if storable := response if self._mode == "replay" else rules.storable(request, response):
            await self._store(
                request, storable, vary=vary_digest(request.headers, response.headers)
            )
        return response

    async def _not_modified(
        self, request: HttpRequest, entry: CachedResponse, updated: HttpResponse | None
    ) -> HttpResponse:
        if updated is None:
            await off_loop(self._files.forget, key_of(request))
            raise FetchError(Fault.STALE, "a 304 did not match the cached response")
        vary = vary_digest(request.headers, updated.headers)
        updated = replace(updated, fetched_at=self._now(), unchanged_since=_first_sent(entry))
        entry = replace(entry, response=updated, vary=vary, user=request.user)
        await off_loop(self._files.write, key_of(request), entry)
        return _hit(request, updated)

    async def _write_through(self, request: HttpRequest, inner: Transport) -> HttpResponse:
        """What a POST may have changed is forgotten (RFC 9111, 4.4)."""
        response = await inner.send(request)
        if response.status < 400:
            for url in _changed_urls(request.url, response):
                for method in ("GET", "HEAD"):
                    await off_loop(
                        self._files.forget,
                        key_of(HttpRequest(url=url, method=method, account=request.account)),
                    )
        return response

    async def _record(self, request: HttpRequest, inner: Transport) -> HttpResponse:
        response = await inner.send(request)
        await self._store(request, response, vary=None)
        return response

    async def _find(self, request: HttpRequest) -> tuple[CachedResponse | None, bool]:
        if request.is_retry and self._mode != "offline":
            return None, False
        entry, same_cookies = await off_loop(self._files.read, key_of(request))
        if entry is None and request.own_cookies and self._mode == "offline":
            # Caches of format 1 and 2 know such a request only by the names of its cookies.
            by_names = key_of(replace(request, own_cookies=""))
            entry, same_cookies = await off_loop(self._files.read, by_names)
            entry = entry if same_cookies else None
        fits = entry and entry.user in ("", request.user) and _has_enough_body(entry, request)
        return entry if fits else None, same_cookies

    async def _store(
        self, request: HttpRequest, response: HttpResponse, *, vary: str | None
    ) -> None:
        if _is_temporary_failure(response.status):
            return
        truncated = request.truncate and len(response.body) >= request.max_body_bytes
        stamped = replace(response, fetched_at=self._now())
        entry = CachedResponse(
            response=stamped, crawl=self._crawl, truncated=truncated, vary=vary, user=request.user
        )
        await off_loop(self._files.write, key_of(request), entry)


class _CachingTransport(Struct, frozen=True):
    cache: Cache
    inner: Transport

    async def send(self, request: HttpRequest) -> HttpResponse:
        return await self.cache.send(request, self.inner)

    async def aclose(self) -> None:
        await self.inner.aclose()


def _hit(request: HttpRequest, stored: HttpResponse) -> HttpResponse:
    """The stored response as the answer to a request, within that request's limits."""
    if stored.private and not request.allow_private:
        raise FetchError(
            Fault.PRIVATE, "the cached response is from a private address", unsent=True
        )
    if _declines_body(request, stored):
        return replace(stored, body=b"", body_dropped=True, from_cache=True)
    if len(stored.body) > request.max_body_bytes and not request.truncate:
        raise FetchError(Fault.TOO_LARGE, f"the body is over {request.max_body_bytes} bytes")
    return replace(stored, body=stored.body[: request.max_body_bytes], from_cache=True)


def _first_sent(entry: CachedResponse) -> float:
    return entry.response.unchanged_since or entry.response.fetched_at


def _declines_body(request: HttpRequest, response: HttpResponse) -> bool:
    return request.wants_body is not None and not request.wants_body(
        response.status, response.headers
    )


def _has_enough_body(entry: CachedResponse, request: HttpRequest) -> bool:
    if entry.response.body_dropped:
        return _declines_body(request, entry.response)
    return not entry.truncated or (
        request.truncate and request.max_body_bytes <= len(entry.response.body)
    )


def _is_temporary_failure(status: int) -> bool:
    """Such a response is never stored, since it would answer its own retry."""
    return status in (407, 408, 425, 429) or (status >= 500 and status != 501)


def _without_cookies(stored: HttpResponse) -> HttpResponse:
    """Drop `Set-Cookie`, since an old one would overwrite the live session."""
    return replace(stored, headers=stored.headers.without(["set-cookie"]))


def _changed_urls(url: str, response: HttpResponse) -> set[str]:
    changed = {url}
    if "location" in response.headers:
        with suppress(InvalidRequest):
            changed.add(urls.without_fragment(location_of(url, response.headers)))
    return {each for each in changed if each.startswith(f"{urls.origin_of(url)}/")}
