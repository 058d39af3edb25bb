import json
from datetime import datetime

import attrs
import pytest

from chaser_trio.errors import SettingsError
from chaser_trio.policy.cookies import MAX_COOKIES_PER_SITE, Cookie, CookieJar, site_of
from chaser_trio.policy.set_cookie import parse_date
from chaser_trio.urls import parse
from tests.support.machine import conformance_cases

URL = "https://www.books.example/"
NOW = 1_700_000_000.0


def sent(*values, origin=URL, to=URL, later=0):
    jar = CookieJar()
    jar.receive(origin, values, NOW)
    return jar.header(to, NOW + later)


def test_every_public_cookie_case_passes():
    cases = conformance_cases("cookies")
    assert len(cases) == 141
    for case in cases:
        jar, now = CookieJar(), datetime.fromisoformat(case["now"]).timestamp()
        values = [value.encode().decode("latin-1") for value in case["set_cookie"]]
        jar.receive(parse(case["set_url"]).href, values, now)
        expected = "; ".join(f"{name}={value}" for name, value in case["expected"])
        assert jar.header(parse(case["request_url"]).href, now) == expected, case["id"]


def test_every_public_date_case_passes():
    cases = conformance_cases("cookie-dates")
    assert len(cases) == 45
    for case in cases:
        expected = case["expected"] and datetime.fromisoformat(case["expected"]).timestamp()
        assert parse_date(case["input"]) == expected, case["id"]


@pytest.mark.parametrize(
    ("host", "site"),
    [
        ("www.shop.co.uk", "shop.co.uk"),
        ("a.b.github.io", "b.github.io"),
        ("www.books.example", "books.example"),
        *[(host, host) for host in ("co.uk", "localhost", "127.0.0.1", "[::1]")],
    ],
)
def test_a_site_is_a_registrable_domain(host, site):
    assert site_of(host) == site


@pytest.mark.parametrize(
    ("origin", "attributes", "to", "is_sent"),
    [
        ("http://shop.co.uk/", "", "http://www.shop.co.uk/", False),
        ("http://shop.co.uk/", "Domain=.Shop.co.uk", "http://www.shop.co.uk:81/", True),
        ("http://shop.co.uk/", "Domain=co.uk", "http://shop.co.uk/", False),
        ("http://a.github.io/", "Domain=github.io", "http://a.github.io/", False),
        ("http://127.0.0.1/", "Domain=0.0.1", "http://127.0.0.1/", False),
        ("http://localhost/", "Domain=localhost", "http://localhost/", True),
        ("http://[::1]:81/", "", "http://[::1]/", True),
        (URL, "Domain=www.books.example:443", URL, False),
        (URL, "Secure", "http://www.books.example/", False),
        (f"{URL}a/b?c=/d/e", "", f"{URL}a?x", True),
        (URL, "Path=/a", f"{URL}ab", False),
    ],
)
def test_a_cookie_goes_only_where_it_belongs(origin, attributes, to, is_sent):
    assert sent(f"a=1; {attributes}", origin=origin, to=to) == ("a=1" if is_sent else "")


def test_max_age_beats_expires_and_is_capped():
    value = "a=1; Max-Age=10; Expires=Fri, 01 Jan 2100 00:00:00 GMT"
    assert (sent(value, later=9), sent(value, later=10)) == ("a=1", "")
    forever = f"a=1; Max-Age={'9' * 999}"
    assert [sent(forever, later=days * 86_400) for days in (399, 400)] == ["a=1", ""]


@pytest.mark.parametrize("raw", [b"a=caf\xc3\xa9", b"\xe9=\xff\xa0", b'a="x, y"'])
def test_the_bytes_that_came_go_back_after_being_stored(raw):
    [cookie] = CookieJar().receive(URL, [raw.decode("latin-1")], NOW)
    jar = CookieJar([Cookie(**json.loads(json.dumps(attrs.asdict(cookie))))])
    assert jar.header(URL, NOW).encode("utf-8", "surrogateescape") == raw
    assert cookie.id.isascii()


def test_order_survives_being_stored_in_any_order():
    jar = CookieJar()
    jar.receive(URL, ["c=1", "a=1", "b=1"], NOW)
    jar.receive(URL, ["d=1", "c=2"], NOW - 60)
    rows = json.loads(json.dumps([attrs.asdict(cookie) for cookie in jar.live(NOW)]))
    reloaded = CookieJar(Cookie(**row) for row in reversed(rows))
    assert reloaded.header(URL, NOW) == "c=2; a=1; b=1; d=1"


def test_only_changes_are_returned_and_a_deleted_cookie_has_expired():
    jar = CookieJar()
    [added] = jar.receive(URL, ["a=0", "a=1"], NOW)
    assert jar.receive(URL, ["a=1", "other=; Max-Age=0"], NOW + 1) == []
    [gone] = jar.receive(URL, ["a=; Max-Age=0"], NOW + 2)
    assert (added.value, gone.id, gone.expired(NOW), jar.live(NOW)) == ("1", added.id, True, [])


def test_a_flood_of_cookies_evicts_the_oldest_but_not_the_login():
    jar = CookieJar()
    jar.receive(URL, ["id=1; HttpOnly", *(f"c{n}=1" for n in range(MAX_COOKIES_PER_SITE - 1))], NOW)
    evicted, added = jar.receive(URL, ["new=1"], NOW)
    assert (evicted.name, evicted.expired(NOW), added.name) == ("c0", True, "new")
    assert len(jar.live(NOW)) == MAX_COOKIES_PER_SITE


def test_a_cookie_over_the_size_limit_is_ignored():
    assert sent(f"a={'x' * 4095}", f"b={'x' * 4096}") == f"a={'x' * 4095}"


def test_a_preset_with_a_leading_dot_covers_subdomains_and_hides_its_value():
    jar, cookie = CookieJar(), Cookie("id", "hush", domain=".Books.example")
    assert jar.put(cookie, NOW) == [cookie]
    assert jar.header(URL, NOW) == "id=hush"
    assert "hush" not in repr(cookie)


@pytest.mark.parametrize(
    ("value", "domain"), [("hush\n", "a.example"), ("hush; b=2", "a.example"), ("hush", URL)]
)
def test_a_preset_that_could_not_be_sent_is_refused(value, domain):
    with pytest.raises(SettingsError, match="the cookie 'id'") as caught:
        Cookie("id", value, domain=domain)
    assert "hush" not in str(caught.value)


HTTP = URL.replace("https", "http")
TWIN = "Domain=www.books.example"


def test_a_host_only_cookie_and_its_domain_twin_are_two_cookies():
    assert sent(f"sid=old; {TWIN}", "sid=new") == "sid=old; sid=new"
    assert sent(f"sid=old; {TWIN}", "sid=new", f"sid=; {TWIN}; Max-Age=0") == "sid=new"
    assert sent(f"sid=old; {TWIN}", "sid=new", "sid=; Max-Age=0") == "sid=old"


@pytest.mark.parametrize(
    ("forged", "header"),
    [
        ("sid=x; Path=/a", "sid=1"),
        ("sid=x; Path=/a; Secure", "sid=1"),
        ("sid=; Path=/a; Max-Age=0", "sid=1"),
        ("sid=x; Path=/a/b", "sid=1"),
        ("sid=x; Path=/a; Domain=books.example", "sid=1"),
        ("other=x; Secure", "sid=1"),
        ("sid=x; Path=/", "sid=1; sid=x"),
        ("other=x", "sid=1; other=x"),
    ],
)
def test_an_http_response_leaves_secure_cookies_alone(forged, header):
    jar = CookieJar()
    jar.receive(URL, ["sid=1; Secure; Path=/a"], NOW)
    jar.receive(HTTP, [forged], NOW)
    assert jar.header(f"{URL}a/b", NOW) == header


def test_a_secure_cookie_outlasts_a_flood_and_guards_its_name_until_it_expires():
    jar = CookieJar()
    jar.receive(URL, ["sid=1; Secure; Max-Age=5"], NOW)
    jar.receive(HTTP, [*(f"c{n}=1; HttpOnly" for n in range(200)), "sid=x"], NOW)
    assert jar.header(URL, NOW).startswith("sid=1;")
    jar.receive(HTTP, ["sid=x"], NOW + 5)
    assert "sid=x" in jar.header(URL, NOW + 5)


@pytest.mark.parametrize(
    ("value", "is_kept"),
    [
        ("__Secure-a=1; Secure", True),
        ("__SECURE-a=1", False),
        ("__Host-a=1; Secure; Path=/", True),
        ("__Host-a=1; Path=/", False),
        ("__host-a=1; Secure", False),
        (f"__Host-a=1; Secure; Path=/; {TWIN}", False),
    ],
)
def test_a_prefixed_name_must_come_with_what_it_promises(value, is_kept):
    assert bool(sent(value)) is is_kept
