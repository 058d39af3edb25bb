from collections import Counter

import pytest

from chaser_trio.errors import ProxiesExhausted, SettingsError
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.proxies import ProxyPool, ProxyRoutes
from chaser_trio.policy.proxy_rotation import ProxyRotation

A, B, C = (f"http://{name}.example:3128" for name in "abc")
HOST = "books.example"


def routes(setting=None, **environ):
    chosen = ProxyRoutes(setting, environ)
    return [chosen.proxy_for(f"{scheme}://{HOST}/") for scheme in ("http", "https")]


def test_the_setting_replaces_the_environment():
    assert routes() == [None, None]
    assert routes(A, HTTPS_PROXY=B, NO_PROXY="*") == [A, A]
    assert routes({"https": A}, HTTP_PROXY=B) == [None, A]


def test_a_variable_that_cannot_be_used_is_an_error_only_for_a_url_that_needs_it():
    environ = {"all_proxy": "socks4://a:1", "https_proxy": A, "no_proxy": "localhost"}
    chosen = ProxyRoutes(None, environ)
    assert [chosen.proxy_for(url) for url in (f"https://{HOST}/", "http://localhost/")] == [A, None]
    with pytest.raises(SettingsError, match="ALL_PROXY is a socks4 proxy"):
        chosen.proxy_for(f"http://{HOST}/")


def test_variables_rank_as_in_curl():
    assert routes(HTTPS_PROXY="a.example:3128/") == [None, A]
    assert routes(https_proxy=A, HTTPS_PROXY=B, ALL_PROXY=C) == [C, A]
    assert routes(http_proxy="", HTTP_PROXY=B) == [None, None]
    assert routes(HTTP_PROXY=A, HTTPS_PROXY=B, ALL_PROXY="socks4://unused:1") == [A, B]


@pytest.mark.parametrize(
    ("no_proxy", "address", "is_direct"),
    [
        ("*", HOST, True),
        ("other, Books.example,", f"www.{HOST}:81", True),
        (f".{HOST}", HOST, True),
        (f"*.{HOST}", f"www.{HOST}", True),
        (HOST, f"e{HOST}", False),
        (f"{HOST}:80", HOST, True),
        (f"{HOST}:81", f"{HOST}:81", True),
        (f"{HOST}:81", HOST, False),
        ("10.0.0.0/8", "10.1.2.3:81", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("10.0.0.0/8", HOST, False),
        ("::1", "[::1]:81", True),
        ("localhost.", "localhost:81", True),
        (HOST, f"www.{HOST}.", True),
        (f".{HOST}.:81", f"{HOST}:81", True),
        (".", f"{HOST}.", False),
    ],
)
def test_no_proxy(no_proxy, address, is_direct):
    chosen = ProxyRoutes(None, {"ALL_PROXY": A, "NO_PROXY": no_proxy})
    assert chosen.proxy_for(f"http://{address}/") == (None if is_direct else A)


@pytest.mark.parametrize(
    "wrong", ["ftp://ann:hush@a:1", "http://ann:hush@a:99999", "http://ann:hush", "ann:hu/hush@"]
)
def test_a_wrong_proxy_is_named_without_its_password(wrong):
    with pytest.raises(SettingsError, match="the variable HTTPS_PROXY is") as caught:
        routes(HTTPS_PROXY=wrong)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("ann:p@ss/#%21@a:1", "http://ann:p%40ss%2F%23%21@a:1"),
        ("10.0.0.1:8080:ann:pw", "http://ann:pw@10.0.0.1:8080"),
        ("socks://a:1/", "socks5://a:1"),
        ("SOCKS5://[::1]", "socks5://[::1]:1080"),
    ],
)
def test_proxies_as_users_type_them(typed, url):
    assert ProxyPool([typed, url]).urls == (url,)
    assert "ann" not in repr(ProxyPool([typed]))


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"\ufeff# mine\r\n\r\n a.example:3128\t\r\n{B}/  # slow\r\n{A}\r\n",
        f'\ufeff[\r\n"{A}", "b.example:3128"]',
        '[{"ip": "a.example", "port": 3128, "type": ["https", "http"]},'
        ' {"host": "b.example", "port": "3128", "type": "HTTPS"}]',
    ],
)
def test_files_as_users_save_them(tmp_path, text):
    (tmp_path / "proxies").write_bytes(text.encode())
    assert ProxyPool.from_file(tmp_path / "proxies").urls == (A, B)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"# none\n", "lists no proxies"),
        (b"a:1\n\nproxy\n", "line 3 of"),
        (b'[{"ip": "a"}]', "entry 1 of"),
        (b'[{"ip": "a", "port": 1, "type": ["socks4"]}]', "is a socks4 proxy"),
        (b'[{"ip": "a",]', "line 1 column"),
        (b"{}", "must be a list"),
        ("a:1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    if content:
        (tmp_path / "proxies").write_bytes(content)
    with pytest.raises(SettingsError, match=message):
        ProxyPool.from_file(tmp_path / "proxies")


@pytest.mark.parametrize(
    ("urls", "options"), [([], {}), ([A], {"save_to": "good"}), ([A], {"test_url": HOST})]
)
def test_a_pool_that_cannot_work_is_refused(urls, options):
    with pytest.raises(SettingsError, match="ProxyPool"):
        ProxyPool(urls, **options)


def rotation_of(*urls):
    return ProxyRotation(ProxyPool(urls), urls)


def fetch(rotation, outcome, *, host=HOST, pages=1):
    """Resend as the frontier does. Count the uses of each proxy, and how the pages end."""
    used, ends = Counter(), Counter()
    for _ in range(pages):
        for _ in range(11):
            proxy = rotation.pick(host)
            used[proxy] += 1
            end = outcome(proxy)
            fault, status = (end, None) if isinstance(end, Fault) else (None, end)
            if not rotation.report(proxy, host, fault=fault, status=status):
                break
        ends[end] += 1
    return used, ends


def in_use(rotation):
    return {rotation.pick("new.example") for _ in range(100)}


def test_every_host_sees_every_proxy_in_turn():
    rotation = rotation_of(A, B)
    picks = Counter((host, rotation.pick(host)) for host in ["x", "y"] * 10)
    assert sorted(picks.values()) == [5, 5, 5, 5]


@pytest.mark.parametrize("failure", [Fault.PROXY, 407, Fault.TIMEOUT, 502, 403])
def test_a_proxy_that_always_fails_costs_no_page_and_is_dropped(failure):
    rotation = rotation_of(A, B, C)
    for number in range(30):
        _, ends = fetch(rotation, lambda p: failure if p == A else 200, host=str(number), pages=3)
        assert ends == {200: 3}
    assert in_use(rotation) == {B, C}


def test_a_proxy_that_one_host_blocks_is_avoided_there_and_tried_again_later():
    rotation = rotation_of(A, B, C)
    used, ends = fetch(rotation, lambda proxy: 403 if proxy == A else 200, pages=60)
    assert (used[A], ends, in_use(rotation)) == (1, {200: 60}, {A, B, C})
    assert fetch(rotation, lambda _: 200, pages=200)[0][A] > 10


@pytest.mark.parametrize("failure", [Fault.CONNECT, Fault.TIMEOUT, 502, 403, Fault.PROXY])
@pytest.mark.parametrize("size", [1, 3, 20])
def test_a_dead_or_forbidden_host_does_not_kill_the_pool(failure, size):
    urls = [f"http://proxy.example:{port + 1}" for port in range(size)]
    rotation = rotation_of(*urls)
    fetch(rotation, lambda _: 200, host="alive.example")
    used, ends = fetch(rotation, lambda _: failure, pages=200)
    assert (ends, in_use(rotation)) == ({failure: 200}, set(urls))
    assert used.total() <= 200 + size


@pytest.mark.parametrize("end", [429, 503, 404, 403, Fault.TOO_LARGE])
def test_a_proxy_that_has_worked_is_not_blamed_for_one_bad_page(end):
    rotation = rotation_of(A, B)
    fetch(rotation, lambda _: 200, pages=2)
    assert fetch(rotation, lambda _: end)[0].total() == 1


def test_a_request_to_slow_down_is_never_answered_by_changing_address():
    assert fetch(rotation_of(A, B), lambda proxy: 429 if proxy == A else 200)[1] == {429: 1}


def test_a_proxy_outlives_a_blip_but_the_crawl_stops_when_all_are_dead():
    rotation, ends = rotation_of(A), iter([200, *[Fault.PROXY] * 4, 200])
    assert fetch(rotation, lambda _: next(ends), pages=2)[1] == {200: 2}
    with pytest.raises(ProxiesExhausted):
        fetch(rotation, lambda _: Fault.PROXY)


def test_the_longest_unused_host_is_forgotten():
    rotation = ProxyRotation(ProxyPool([A, B]), [A, B], max_routes=0)
    fetch(rotation, lambda proxy: 403 if proxy == A else 200)
    assert {rotation.pick(HOST), rotation.pick(HOST)} == {B}
    for number in range(100):
        rotation.pick(str(number))
    assert {rotation.pick(HOST), rotation.pick(HOST)} == {A, B}
