import attrs
import pytest

from chaser_trio import InvalidRequest, Request
from chaser_trio.request import RequestChanges, RequestOptions

URL = "https://books.example/"


def test_a_request_is_normalised():
    request = Request(" HTTPS://Books.Example:443/a/../é ", method="put", body="é")
    assert (request.url, request.method, request.body) == (f"{URL}%C3%A9", "PUT", b"\xc3\xa9")


def test_credentials_move_out_of_the_url_and_out_of_sight():
    request = Request("https://me:p%40ss@books.example/")
    assert (request.url, request.headers["authorization"]) == (URL, "Basic bWU6cEBzcw==")
    assert "bWU6" not in repr(request) + repr(request.headers)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "GET / HTTP/1.1"},
        {"headers": {"X-A": "1\r\nX-B: 2"}},
        {"headers": {"X A": "1"}},
        {"headers": {"X-A": 1}},
        {"body": {"a": 1}},
        {"priority": 1.5},
        {"priority": 10**10},
        {"screenshot": True},
    ],
)
def test_what_cannot_be_sent_is_refused_at_once(options):
    with pytest.raises(InvalidRequest):
        Request(URL, **options)


def test_requests_do_not_share_their_meta():
    request = Request(URL, meta={"a": 1})
    request.replace(priority=1).meta["a"] = 2
    assert request.meta == {"a": 1}


def test_a_form_goes_in_the_body_or_the_query():
    data = {"q": "é &", "n": [1, 2]}
    post = Request.from_form(URL, data, headers={"X-A": "1"})
    assert (post.method, post.body) == ("POST", b"q=%C3%A9+%26&n=1&n=2")
    assert dict(post.headers) == {"content-type": "application/x-www-form-urlencoded", "x-a": "1"}
    get = Request.from_form(f"{URL}?old", data, method="get", encoding="cp1252")
    assert get == Request(f"{URL}?q=%E9+%26&n=1&n=2")


def test_the_typed_options_are_the_fields_of_a_request():
    fields = set(attrs.fields_dict(Request))
    assert RequestChanges.__optional_keys__ == fields
    assert RequestOptions.__optional_keys__ == fields - {"url"}
