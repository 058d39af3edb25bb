"""The practice site, beyond what the manual's examples show of it."""

import re
import signal

import httpx
import pytest

from chaser_trio.cli.practice.server import practice_site
from tests.support.cli import chaser, started


@pytest.fixture
def site():
    with (
        practice_site() as url,
        httpx.Client(base_url=url, trust_env=False, verify=False) as client,
    ):
        yield client


def log_in(site, password="secret"):
    csrf = re.search(r'name="csrf" value="(\w+)"', site.get("/login").text)[1]
    return site.post("/login", data={"csrf": csrf, "username": "ann", "password": password})


def test_a_login_needs_its_token_and_its_password(site):
    assert site.post("/login", data={"username": "ann", "password": "secret"}).status_code == 403
    assert "is wrong" in log_in(site, "guess").text
    assert site.get("/members/").headers["location"] == "/login"
    assert site.get("/api/orders").status_code == 401


def test_a_session_ends_after_ten_requests_or_a_logout(site):
    log_in(site)
    assert [site.get("/members/").status_code for _ in range(11)] == [200] * 10 + [302]
    log_in(site)
    cookie = {"Cookie": f"session={site.cookies['session']}"}
    site.get("/logout")
    assert site.get("/members/", headers=cookie).status_code == 302


def test_the_next_day_changes_three_books_and_the_day_after_undoes_it(site):
    tags = {n: site.get(f"/book/{n}").headers.get("etag", '"none"') for n in (1, 2, 11, 13)}
    for expected in ([304, 200, 404, 200], [304, 304, 304, 404]):
        site.post("/next-day")
        again = [site.get(f"/book/{n}", headers={"If-None-Match": tag}) for n, tag in tags.items()]
        assert [each.status_code for each in again] == expected


def test_a_file_can_be_resumed(site):
    whole = site.get("/samples/1.txt")

    def get(range, tag=whole.headers["etag"]):
        got = site.get("/samples/1.txt", headers={"Range": f"bytes={range}", "If-Range": tag})
        return got.status_code, got.content

    assert get("100-") == (206, whole.content[100:])
    assert get("1-2") == (206, whole.content[1:3])
    assert get("100-", '"older"') == (200, whole.content)
    assert get(f"{len(whole.content)}-") == (416, b"")


def test_what_is_searched_for_stays_text(site):
    assert "Search: &lt;b&gt;$title" in site.get("/search", params={"q": "<b>$title"}).text


@pytest.mark.parametrize("body", [b"{", b"[1]", b"\xff"])
def test_a_bad_body_is_a_400(site, body):
    headers = {"Content-Type": "application/json"}
    assert site.post("/api/token", content=body, headers=headers).status_code == 400


@pytest.mark.slow
def test_it_stays_up_until_ctrl_c_and_names_a_taken_port():
    with started("demo", "--serve", "--port", 0) as server:
        url, port = re.search(r"(http://127.0.0.1:(\d+)/)", server.stderr.readline()).groups()
        suggested = chaser(*server.stderr.readline().split()[1:])
        assert [item["url"] for item in suggested.items].count(url) == 4
        second = chaser("demo", "--serve", "--port", port)
        assert second.status == 2
        assert f"cannot listen on port {port}: it is in use" in second.err
        server.send_signal(signal.SIGINT)
        assert (server.wait(30), server.stderr.read()) == (0, "")


@pytest.mark.slow
def test_serving_refuses_the_flags_of_a_crawl():
    refused = chaser("demo", "--serve", "--port", 0, "--max-pages", 3)
    assert (refused.status, "--serve crawls nothing" in refused.err) == (2, True)
