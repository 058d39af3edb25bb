"""A cache in front of any transport. A hit never awaits `on_sent`, so it costs no delay."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

import attrs

from chaser_trio import urls
from chaser_trio.net.cache.files import CacheFiles, Entry
from chaser_trio.net.cache.keys import key_of, vary_digest
from chaser_trio.net.transport import HttpRequest, HttpResponse, Transport
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime import off_loop, start_clock

Mode = Literal["http", "replay", "offline"]

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE")


class Cache:
    """One crawl's use of a cache folder, which other crawls and processes may share."""

    def __init__(self, folder: Path, mode: Mode) -> None:
        self._files = CacheFiles(folder)
        self._mode = mode
        self._crawl = secrets.token_hex(8)

    async def __aenter__(self) -> Self:
        self._now = start_clock()
        await off_loop(lambda: self._files.open(read_only=self._mode == "offline"))
        return self

    async def __aexit__(self, *_: object) -> None:
        """Nothing stays open between calls."""

    def wrap(self, inner: Transport) -> Transport:
        return _CachingTransport(self, inner)

    async def send(self, call: HttpRequest, inner: Transport) -> HttpResponse:
        if self._mode != "http":
            return await self._replay(call, inner)
        if call.browser:
            return await inner.send(call)
        if call.method not in _SAFE_METHODS:
            return await self._write_through(call, inner)
        if call.fresh_for:
            return await self._by_age(call, inner)
        return await self._by_headers(call, inner)

    async def _replay(self, call: HttpRequest, inner: Transport) -> HttpResponse:
        entry, same_cookies = await self._find(call)
        if self._mode == "offline":
            if entry is None:
                raise FetchError(Fault.NOT_CACHED, unsent=True)
            return _hit(call, entry.reply)
        # A crawl asks twice only when it expects another answer, as after a login.
        # Likewise a redirect or a refusal may well have been for want of a cookie.
        if entry and entry.crawl != self._crawl and (same_cookies or entry.reply.status < 300):
            return _hit(call, entry.reply)
        return await self._record(call, inner)

    async def _by_age(self, call: HttpRequest, inner: Transport) -> HttpResponse:
        entry, _ = await self._find(call)
        if entry and self._now() - entry.stored_at < call.fresh_for:
            return _hit(call, _without_cookies(entry.reply))
        return await self._record(call, inner)

    async def _by_headers(self, call: HttpRequest, inner: Transport) -> HttpResponse:
        from chaser_trio.net.cache import rules

        entry, _ = await self._find(call)
        if entry is None or entry.vary != vary_digest(call.headers, entry.reply.headers):
            reply = await inner.send(call)
        elif fresh := rules.if_fresh(call, entry.reply):
            return _hit(call, _without_cookies(fresh))
        else:
            reply = await inner.send(rules.conditional(call, entry.reply))
            if reply.status == 304:
                updated = rules.freshened(call, _without_cookies(entry.reply), reply)
                return await self._not_modified(call, entry, updated)
            if not _is_passing(reply.status):
                await off_loop(self._files.forget, key_of(call))
        if storable := rules.storable(call, reply):
            await self._store(call, storable, vary=vary_digest(call.headers, reply.headers))
        return reply

    async def _not_modified(
        self, call: HttpRequest, entry: Entry, updated: HttpResponse | None
    ) -> HttpResponse:
        if updated is None:
            await off_loop(self._files.forget, key_of(call))
            raise FetchError(Fault.STALE, "a 304 did not match the cached response")
        vary = vary_digest(call.headers, updated.headers)
        entry = attrs.evolve(entry, reply=updated, stored_at=self._now(), vary=vary)
        await off_loop(self._files.write, key_of(call), entry)
        return _hit(call, updated)

    async def _write_through(self, call: HttpRequest, inner: Transport) -> HttpResponse:
        """What a POST may have changed is forgotten (RFC 9111, 4.4)."""
        reply = await inner.send(call)
        if reply.status < 400:
            for url in _changed_urls(call.url, reply):
                for method in ("GET", "HEAD"):
                    await off_loop(self._files.forget, key_of(HttpRequest(url=url, method=method)))
        return reply

    async def _record(self, call: HttpRequest, inner: Transport) -> HttpResponse:
        reply = await inner.send(call)
        await self._store(call, reply, vary=None)
        return reply

    async def _find(self, call: HttpRequest) -> tuple[Entry | None, bool]:
        if call.is_retry and self._mode != "offline":
            return None, False
        entry, same_cookies = await off_loop(self._files.read, key_of(call))
        return entry if entry and _has_enough_body(entry, call) else None, same_cookies

    async def _store(self, call: HttpRequest, reply: HttpResponse, *, vary: str | None) -> None:
        if _is_passing(reply.status):
            return
        truncated = call.truncate and len(reply.body) >= call.max_body_bytes
        entry = Entry(
            reply=reply, stored_at=self._now(), crawl=self._crawl, truncated=truncated, vary=vary
        )
        await off_loop(self._files.write, key_of(call), entry)


@attrs.frozen
class _CachingTransport:
    cache: Cache
    inner: Transport

    async def send(self, call: HttpRequest) -> HttpResponse:
        return await self.cache.send(call, self.inner)

    async def aclose(self) -> None:
        await self.inner.aclose()


def _hit(call: HttpRequest, stored: HttpResponse) -> HttpResponse:
    """Answer as the network would, with the call's guards."""
    if stored.private and not call.allow_private:
        raise FetchError(
            Fault.PRIVATE, "the cached response is from a private address", unsent=True
        )
    if _declines_body(call, stored):
        return attrs.evolve(stored, body=b"", body_dropped=True, from_cache=True)
    if len(stored.body) > call.max_body_bytes and not call.truncate:
        raise FetchError(Fault.TOO_LARGE, f"the body is over {call.max_body_bytes} bytes")
    return attrs.evolve(stored, body=stored.body[: call.max_body_bytes], from_cache=True)


def _declines_body(call: HttpRequest, reply: HttpResponse) -> bool:
    return call.wants_body is not None and not call.wants_body(reply.status, reply.headers)


def _has_enough_body(entry: Entry, call: HttpRequest) -> bool:
    if entry.reply.body_dropped:
        return _declines_body(call, entry.reply)
    return not entry.truncated or (call.truncate and call.max_body_bytes <= len(entry.reply.body))


def _is_passing(status: int) -> bool:
    """Stored, such a failure would answer its own retry."""
    return status in (407, 408, 425, 429) or (status >= 500 and status != 501)


def _without_cookies(stored: HttpResponse) -> HttpResponse:
    """An old `Set-Cookie` would overwrite the live session."""
    return attrs.evolve(stored, headers=stored.headers.without(["set-cookie"]))


def _changed_urls(url: str, reply: HttpResponse) -> set[str]:
    changed = {url}
    with suppress(KeyError, ValueError):
        changed.add(urls.without_fragment((urls.parse(url) + reply.headers["location"]).href))
    return {each for each in changed if each.startswith(f"{urls.origin_of(url)}/")}
