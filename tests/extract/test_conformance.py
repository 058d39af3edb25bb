"""The public cases for URLs, host names and encodings."""

from base64 import b64decode
from html import escape

from w3lib.encoding import resolve_encoding

from chaser_trio import InvalidRequest, Request, Response, Skip, urls
from tests.support.machine import conformance_cases

# Each is listed in docs/conformance.md.
URL_DEPARTURES = {f"url-{n}" for n in (146, 147, 148, 149, 315)}
HOST_DEPARTURES = {f"idna-{n}" for n in (8, 10, 16, 40, 45, 50, 51, 54, 57)}
ENCODING_DEPARTURES = {"encoding-8": "iso8859-2", "encoding-37": "utf-8", "encoding-38": "utf-8"}
ENCODING_DEPARTURES["encoding-40"] = None


def requested(reference, base=None):
    try:
        return (Response(url=base).follow(reference) if base else Request(reference)).url
    except InvalidRequest:
        return None


def expected_url(case):
    if case["outcome"] != "ok":
        return None
    scheme, _, rest = case["expected"]["href"].partition("//")
    authority, _, path = rest.partition("/")
    return f"{scheme}//{authority.rpartition('@')[2]}/{path}"


def test_requests_have_the_standard_url():
    for case in conformance_cases("url"):
        url = requested(case["input"], case["base"])
        assert (url != expected_url(case)) is (case["id"] in URL_DEPARTURES), case
        if url:
            assert urls.host_of(url) == case["expected"]["hostname"]
            assert urls.origin_of(url) == case["expected"].get("origin", urls.origin_of(url))


def test_links_have_the_standard_url():
    for case in conformance_cases("url"):
        if case["base"] and "\0" not in case["input"]:  # HTML cannot hold a NUL
            body = f'<a href="{escape(case["input"])}">'.encode()
            response, url = Response(url=case["base"], body=body), expected_url(case)
            assert [link.url for link in response.links] == ([url] if url else []), case
            assert response.link_urls() == ([urls.without_fragment(url)] if url else []), case


def test_host_names_are_the_standard_ones():
    departures = {
        case["id"]
        for case in conformance_cases("idna")
        if requested(f"https://{case['input']}/x")
        != (case["expected"] and f"https://{case['expected']}/x")
    }
    assert departures == HOST_DEPARTURES


def encoding_of(case):
    body, headers = b64decode(case["input_b64"]), {"Content-Type": "text/html"}
    try:
        return Response(url="https://books.example/", headers=headers, body=body).encoding
    except Skip:
        return None


def test_encodings_are_the_standard_ones():
    found = [(case, encoding_of(case)) for case in conformance_cases("encoding")]
    wrong = [(case, name) for case, name in found if name != resolve_encoding(case["expected"])]
    # Undeclared ASCII is called UTF-8 and not windows-1252, which is the same text.
    undeclared = [c for c, name in wrong if (c["expected"], name) == ("windows-1252", "utf-8")]
    assert len(undeclared) == 19
    assert all(b64decode(case["input_b64"]).isascii() for case in undeclared)
    assert {c["id"]: name for c, name in wrong if c not in undeclared} == ENCODING_DEPARTURES
