"""RFC 9111 for a private cache: hishel's state machine, in terms of requests and responses.

hishel reads the system clock, so freshness does not follow a virtual one. It also reckons age from
`Date` alone, so it is shown the dates as our clock would have written them.
"""

import uuid
from contextlib import suppress
from email.utils import formatdate, mktime_tz, parsedate_tz

import hishel
from msgspec.structs import replace

from chaser_trio.headers import Headers, forbids_storing
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.set_cookie import as_sent

_OPTIONS = hishel.CacheOptions(shared=False)
# What hishel raises for a date or an age beyond any calendar. Such a response is not cached.
_DATE_ERRORS = (ValueError, OverflowError, OSError)
_DATES = ("date", "expires", "last-modified")
_VALIDATORS = {"If-None-Match": "etag", "If-Modified-Since": "last-modified"}


def storable(request: HttpRequest, response: HttpResponse) -> HttpResponse | None:
    """The response as it is to be stored, if it may be."""
    if forbids_storing(request.headers):
        return None
    with suppress(*_DATE_ERRORS):
        state = hishel.CacheMiss(_OPTIONS, _request(request)).next(_response(response))
        if isinstance(state, hishel.StoreAndUse):
            return _with_date_of(response, _with_headers(response, state.response))
    return None


def if_fresh(request: HttpRequest, stored: HttpResponse) -> HttpResponse | None:
    """The stored response with its `Age`, if it can be used without asking."""
    with suppress(*_DATE_ERRORS):
        entry = _entry(request, _on_our_clock(stored))
        state = hishel.IdleClient(_OPTIONS).next(_request(request), [entry])
        if isinstance(state, hishel.FromCache):
            age = {"age": state.entry.response.headers["age"]}
            return replace(stored, headers=stored.headers | age)
    return None


def conditional(request: HttpRequest, stored: HttpResponse) -> HttpRequest:
    """The request with validators. hishel's own would change the case and bytes of fields."""
    fields = {
        condition: as_sent(stored.headers.get_list(validator)[0])
        for condition, validator in _VALIDATORS.items()
        if validator in stored.headers
    }
    return replace(request, headers=request.headers | fields)


def freshened(
    request: HttpRequest, stored: HttpResponse, not_modified: HttpResponse
) -> HttpResponse | None:
    """The stored response, updated by a 304; None if the 304 speaks of another version (4.3.4)."""
    asked = _request(request)
    stored = replace(stored, headers=stored.headers.without(["age"]))
    with suppress(*_DATE_ERRORS):
        asking = hishel.NeedRevalidation(_OPTIONS, asked, asked, [_entry(request, stored)])
        state = asking.next(_response(not_modified))
        if isinstance(state, hishel.NeedToBeUpdated):
            return _with_date_of(not_modified, _with_headers(stored, state.next().entry.response))
    return None


def _on_our_clock(stored: HttpResponse) -> HttpResponse:
    """Shift a response's dates, so that its age is its `Age` plus its time here (4.2.3)."""
    headers = stored.headers
    dates = {name: mktime_tz(date) for name in _DATES if (date := parsedate_tz(headers.get(name)))}
    age = headers.get("age", "").partition(",")[0].strip()
    made_at = int(stored.fetched_at) - (int(age) if age.isdecimal() else 0)
    ahead = max(dates.setdefault("date", made_at) - made_at, 0)
    moved = {name: formatdate(date - ahead, usegmt=True) for name, date in dates.items()}
    return replace(stored, headers=headers | moved)


def _with_date_of(received: HttpResponse, stored: HttpResponse) -> HttpResponse:
    """hishel folds `Age` into `Date`, which would lengthen the time until `Expires`."""
    if "date" not in received.headers:
        return stored
    return replace(stored, headers=stored.headers | {"date": received.headers["date"]})


def _fields(headers: Headers) -> hishel.Headers:
    return hishel.Headers({name: headers.get_list(name) for name in headers})


def _request(request: HttpRequest) -> hishel.Request:
    return hishel.Request(request.method, request.url, _fields(request.headers))


def _response(response: HttpResponse) -> hishel.Response:
    return hishel.Response(response.status, _fields(response.headers))


def _entry(request: HttpRequest, stored: HttpResponse) -> hishel.Entry:
    """The stored request is not kept: the caller has matched `Vary` by its digest."""
    return hishel.Entry(uuid.UUID(int=0), _request(request), _response(stored))


def _with_headers(response: HttpResponse, source: hishel.Response) -> HttpResponse:
    fields = source.headers
    pairs = ((name, value) for name in fields for value in fields.get_list(name) or ())
    return replace(response, headers=Headers(pairs))
