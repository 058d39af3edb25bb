"""RFC 9111 for a private cache: hishel's state machine, in terms of calls and replies.

hishel reads the system clock, so freshness does not follow a virtual one.
"""

import uuid
from contextlib import suppress

import attrs
import hishel

from chaser_trio.headers import Headers
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.set_cookie import as_sent

_OPTIONS = hishel.CacheOptions(shared=False)
# What hishel raises for a date or an age beyond any calendar. Such a reply is not cached.
_ABSURD = (ValueError, OverflowError, OSError)
_VALIDATORS = {"If-None-Match": "etag", "If-Modified-Since": "last-modified"}


def storable(call: HttpRequest, reply: HttpResponse) -> HttpResponse | None:
    """The reply as it is to be stored, if it may be."""
    if "no-store" in call.headers.get("cache-control", "").lower():
        return None
    with suppress(*_ABSURD):
        state = hishel.CacheMiss(_OPTIONS, _request(call)).next(_response(reply))
        if isinstance(state, hishel.StoreAndUse):
            return _with_headers(reply, state.response)
    return None


def if_fresh(call: HttpRequest, stored: HttpResponse) -> HttpResponse | None:
    """The stored reply with its `Age`, if it can be used without asking."""
    with suppress(*_ABSURD):
        state = hishel.IdleClient(_OPTIONS).next(_request(call), [_entry(call, stored)])
        if isinstance(state, hishel.FromCache):
            return _with_headers(stored, state.entry.response)
    return None


def conditional(call: HttpRequest, stored: HttpResponse) -> HttpRequest:
    """hishel's own conditional request would lose the case and the bytes of the fields."""
    fields = {
        condition: as_sent(stored.headers.get_list(validator)[0])
        for condition, validator in _VALIDATORS.items()
        if validator in stored.headers
    }
    return attrs.evolve(call, headers=call.headers | fields)


def freshened(
    call: HttpRequest, stored: HttpResponse, not_modified: HttpResponse
) -> HttpResponse | None:
    """The stored reply, updated by a 304; None if the 304 speaks of another version (4.3.4)."""
    request = _request(call)
    with suppress(*_ABSURD):
        asking = hishel.NeedRevalidation(_OPTIONS, request, request, [_entry(call, stored)])
        state = asking.next(_response(not_modified))
        if isinstance(state, hishel.NeedToBeUpdated):
            return _with_headers(stored, state.next().entry.response)
    return None


def _fields(headers: Headers) -> hishel.Headers:
    return hishel.Headers({name: headers.get_list(name) for name in headers})


def _request(call: HttpRequest) -> hishel.Request:
    return hishel.Request(call.method, call.url, _fields(call.headers))


def _response(reply: HttpResponse) -> hishel.Response:
    return hishel.Response(reply.status, _fields(reply.headers))


def _entry(call: HttpRequest, stored: HttpResponse) -> hishel.Entry:
    """The stored request is not kept: the caller has matched `Vary` by its digest."""
    return hishel.Entry(uuid.UUID(int=0), _request(call), _response(stored))


def _with_headers(reply: HttpResponse, response: hishel.Response) -> HttpResponse:
    fields = response.headers
    pairs = ((name, value) for name in fields for value in fields.get_list(name) or ())
    return attrs.evolve(reply, headers=Headers(pairs))
