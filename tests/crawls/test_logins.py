"""A trapper with a `Session` stays logged in."""

import json
import random
from collections import Counter
from urllib.parse import parse_qs

import anyio
import pytest

from chaser_trio import CrawlTrapper, Engine, JsonlStore, LoginFailed, Request, Session, Trapper
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import A, B, crawl, links, read_jsonl

on_trio = pytest.mark.trio

PASSWORD = "hunter2-secret"
FORM = "<form method=post action=/login><input name=user><input name=pw type=password></form>"


class Club(FakeWeb):
    """Members' pages, behind sessions that last for so many requests."""

    def __init__(self, pages=20, *, lasts=10**6, via=None, closed=(), public=(), **options):
        super().__init__({f"{A}/robots.txt": ""}, default=self._answer_to, **options)
        self.password, self.logins, self.sessions = PASSWORD, [], {}
        self._count, self._lasts, self._via = pages, lasts, via
        self._closed, self._public = closed, public

    def _answer_to(self, visit):
        path = visit.url.removeprefix(A).partition("?")[0]
        token = visit.headers.get("cookie", "").partition("id=")[2].partition(";")[0]
        user, left = self.sessions.get(token, (None, 0))
        if path == "/login":
            return self._log_in(visit) if visit.method == "POST" else self._form(left)
        if path == "/sso":
            return FakePage.redirect("/login?from=sso")
        if path in self._public:
            return "<h1>anyone</h1>" + links(*map(str, range(self._count)))
        if not left or path in self._closed:
            headers = {"Location": self._via or f"/login?next={path}", "Set-Cookie": "id=gone"}
            return FakePage(status=302, headers=headers | {"Cache-Control": "max-age=999"})
        self.sessions[token] = (user, left - 1)
        if path.startswith("/old/"):
            return FakePage.redirect(path.removeprefix("/old"))
        onward = links(*map(str, range(self._count)), "/accounts/logout/") if path == "/" else ""
        return FakePage(f"<h1>{user}</h1>{onward}", headers={"Cache-Control": "max-age=999"})

    def _form(self, is_logged_in):
        return FakePage.redirect("/") if is_logged_in else FORM

    def _log_in(self, visit):
        fields = parse_qs(visit.body.decode())
        self.logins += fields["user"]
        if fields["pw"] != [self.password]:
            return FORM
        self.sessions[token := str(len(self.logins))] = (fields["user"][0], self._lasts)
        return FakePage("Welcome", headers={"Set-Cookie": f"id={token}"})


class Member(CrawlTrapper):
    start_urls = [f"{A}/"]
    user = "ann"
    session = Session(login="log_in")

    async def log_in(self):
        page = await self.fetch("/login")
        await self.fetch(page.submit("form", {"user": self.user, "pw": PASSWORD}))

    def parse_item(self, response):
        return {"url": (response.css("h1::text").get(), response.url.removeprefix(A))}


def pages_of(user, count=20):
    return Counter((user, path) for path in ["/", *(f"/{n}" for n in range(count))])


def written(folder):
    return Counter(tuple(row["url"]) for part in folder.glob("out*l") for row in read_jsonl(part))


@pytest.mark.anyio
async def test_one_login_serves_a_crawl_that_keeps_off_the_logout_link(state):
    found, web, stats = await crawl(Club(), Member(), **state)
    assert (Counter(found), web.logins) == (pages_of("ann"), ["ann"])
    assert stats.skipped == {"logout": 1}


@on_trio
async def test_however_many_requests_notice_at_once_there_is_one_login(autojump_clock):
    web = Club(40, lasts=21, latency=1)
    found, _, stats = await crawl(web, Member(), host_concurrency=16, max_retries=0)
    assert (Counter(found), len(web.logins)) == (pages_of("ann", 40), 2)
    assert (stats.retries, stats.failed) == (0, {})


def shows_the_form(response):
    return bool(response.css("input[type=password]"))


@on_trio
@pytest.mark.parametrize("seed", range(24))
@pytest.mark.slow
async def test_with_short_sessions_each_account_gets_exactly_its_own_pages(seed, autojump_clock):
    rng = random.Random(seed)
    web = Club(
        lasts=rng.randint(8, 14), via=rng.choice([None, "/sso"]), latency=lambda _: rng.random()
    )
    session = Session("log_in", expired=rng.choice([None, shows_the_form]))
    seeds = [f"{A}/", *(f"{A}/old/{n}" for n in range(0, 20, 3))]
    members = [Member(user=user, session=session, start_urls=seeds) for user in ("ann", "bob")]
    engine = Engine(transport=web, concurrency=rng.choice([1, 4, 16]), max_retries=0)
    items = await engine.run(*members)
    assert Counter(item["url"] for item in items) == pages_of("ann") + pages_of("bob")
    assert engine.stats.failed == {}


@pytest.mark.anyio
async def test_a_resume_keeps_the_session_and_no_password_is_stored_or_logged(
    state, tmp_path, redis, caplog
):
    caplog.set_level("DEBUG", "chaser_trio")
    web, options = Club(), {"cache_dir": tmp_path / "cache", "cache_mode": "replay", **state}
    first, _, stats = await crawl(web, Member(), max_pages=5, **options)
    rest, _, _ = await crawl(web, Member(), **options)
    assert (Counter(first + rest), web.logins) == (pages_of("ann"), ["ann"])
    files = [path for top in (tmp_path, redis.folder) for path in top.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in files)
    assert PASSWORD not in f"{caplog.text} {stats!r}"


@pytest.mark.anyio
@pytest.mark.parametrize("public", [(), ("/", "/0", "/5", "/9", "/14")])
async def test_a_wrong_password_costs_three_logins_and_the_state_resumes(public, state, tmp_path):
    web, options = Club(public=public), {"pipeline": [JsonlStore(tmp_path / "out.jsonl")], **state}
    web.password = "changed"
    with pytest.raises(LoginFailed, match="logged in 3 times and was still turned away"):
        await crawl(web, Member(), **options)
    assert len(web.logins) == 3
    web.password = PASSWORD
    await crawl(web, Member(), **options)
    assert {path for _, path in written(tmp_path)} == {path for _, path in pages_of("ann")}


@on_trio
async def test_a_password_that_changes_in_mid_crawl_stops_it_too(autojump_clock):
    web = Club(lasts=5)

    def change(item):
        web.password = "changed"
        return item

    with pytest.raises(LoginFailed):
        await crawl(web, Member(), pipeline=[change], concurrency=1)
    assert len(web.logins) == 4


@on_trio
@pytest.mark.parametrize("closed", ["/0", "/19"])
async def test_a_page_that_is_closed_to_the_account_fails_alone(closed, autojump_clock):
    found, web, stats = await crawl(Club(closed=[closed], latency=1), Member())
    assert Counter(found) == pages_of("ann") - Counter([("ann", closed)])
    assert (stats.failed, len(web.logins)) == ({"not for this account": 1}, 4)


@on_trio
async def test_a_login_that_raises_is_named_without_its_query():
    class Careless(Member):
        async def log_in(self):
            await self.fetch(f"{B}/nowhere?pw={PASSWORD}")

    with pytest.raises(LoginFailed, match=rf"cannot fetch {B}/nowhere \(HTTP 404\)$") as raised:
        await crawl({}, Careless())
    assert (raised.value.__cause__, raised.value.__suppress_context__) == (None, True)


@on_trio
@pytest.mark.parametrize("mode", ["http", "replay"])
@pytest.mark.parametrize("expired", [None, shows_the_form])
async def test_the_cache_keeps_accounts_apart_and_nothing_that_had_expired(mode, expired, tmp_path):
    def members():
        return [Member(user=user, session=Session("log_in", expired)) for user in ("ann", "bob")]

    web = Club(6, lasts=3, via="/sso")
    await Engine(transport=web, cache_dir=tmp_path, cache_mode=mode).run(*members())
    offline = Engine(transport=FakeWeb(), cache_dir=tmp_path, cache_mode="offline")
    items = await offline.run(*members())
    assert Counter(item["url"] for item in items) == pages_of("ann", 6) + pages_of("bob", 6)


@on_trio
async def test_a_page_that_is_turned_away_leaves_no_redirect_in_the_cache(tmp_path):
    web, options = Club(via="/sso"), {"cache_dir": tmp_path}
    web.password = "changed"
    with pytest.raises(LoginFailed):
        await crawl(web, Member(), cache_mode="replay", **options)
    _, _, stats = await crawl({}, Member(), cache_mode="offline", **options)
    assert stats.recent_failures[0][0] == f"{A}/"
    assert stats.failed == {"not in cache": 1}


@pytest.mark.anyio
async def test_a_bearer_token_is_renewed_and_goes_to_the_seeds_origin_alone(state):
    tokens = []

    def api(visit):
        if visit.url == f"{A}/token":
            tokens.append([f"Bearer {len(tokens)}", 3])
            return json.dumps({"token": len(tokens) - 1})
        if not tokens or visit.headers.get("authorization") != tokens[-1][0] or not tokens[-1][1]:
            return FakePage(status=401)
        tokens[-1][1] -= 1
        return json.dumps({"body": visit.body.decode()})

    class Api(Trapper):
        start_urls = [f"{A}/{n}" for n in range(5)]
        handle_statuses = [401]

        async def log_in(self):
            answer = await self.fetch("/token", method="POST")
            return {"Authorization": f"Bearer {answer.json()['token']}"}

        session = Session(log_in)

        async def parse(self, response):
            detail = await self.fetch("/detail", method="POST", body=response.url)
            stranger = await self.fetch(f"{B}/")
            yield {"url": (detail.json()["body"], stranger.status)}

    found, web, _ = await crawl(FakeWeb(default=api), Api(), **state)
    assert sorted(found) == [(f"{A}/{n}", 401) for n in range(5)]
    assert not any("authorization" in v.headers for v in web.visits if v.host == "b.example")


@on_trio
async def test_workers_share_the_session_and_one_of_them_logs_in(redis, tmp_path):
    web, items = Club(40, lasts=25, latency=0.02), []

    async def work():
        engine = Engine(transport=web, frontier_db=redis.url, job_name=tmp_path.name, concurrency=2)
        items.extend(await engine.run(Member()))

    async with anyio.create_task_group() as group:
        for _ in range(2):
            group.start_soon(work)
        while f"{A}/login" not in web.urls:
            await anyio.sleep(0.005)
        group.start_soon(work)  # this one finds a login under way
    assert (Counter(item["url"] for item in items), len(web.logins)) == (pages_of("ann", 40), 2)


@on_trio
async def test_a_session_with_no_login_only_keeps_cookies_apart():
    class Visitor(Trapper):
        session = Session()

        def start_requests(self):
            yield Request(f"{A}/set?{self.name}")

        def parse(self, response):
            return {"url": response.text} if "show" in response.url else response.follow("/show")

    def page(visit):
        if "set" in visit.url:
            return FakePage(headers={"Set-Cookie": visit.url.partition("?")[2] + "=1"})
        return visit.headers.get("cookie")

    engine = Engine(transport=FakeWeb(default=page), cookies={"all": "1"}, obey_robots=False)
    items = await engine.run(Visitor(name="x"), Visitor(name="y"))
    assert sorted(item["url"] for item in items) == ["all=1; x=1", "all=1; y=1"]


@on_trio
async def test_a_session_of_the_users_own_stays_theirs():
    class Own(CrawlTrapper):
        @property
        def session(self):
            raise AssertionError("the engine looked")

    assert (await crawl({A: ""}, Own(start_urls=[A])))[2].requests_ok == 1
