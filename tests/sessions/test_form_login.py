"""`--login` goes through a site's forms as a browser does, and knows when it is logged out."""

from urllib.parse import parse_qsl

import anyio
import pytest

from chaser_trio import CrawlTrapper, Engine, JsonlStore, LoginFailed, Session
from chaser_trio.no_code.form_login import FormLogin
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import A, links

pytestmark = pytest.mark.trio

PASSWORD = "hunter2-secret"
NAME, SECRET = "<input name=user>", "<input name=pw type=password>"
SIGN_IN = "<a class=enter href=/login>Sign in</a>"
PAGES = 6


def form(action="/login", fields=NAME + SECRET, button="Log in"):
    return f"<form method=post action='{action}'>{fields}<button>{button}</button></form>"


class Shop(FakeWeb):
    """Strangers get `refusal`. A session lasts for so many pages."""

    def __init__(self, refusal, pages=(), *, login="/login", page="/{}", lasts=4, cookie=""):
        start = {f"{A}/": self._for_members, A + login: self._login} | dict(pages)
        members = {A + page.format(n): self._for_members for n in range(PAGES)}
        super().__init__(members | start)
        self.login, self.logins, self._left = login, [], {}
        self._refusal, self._members, self._lasts, self._cookie = refusal, members, lasts, cookie

    def _login(self, visit):
        return self.let_in(visit) if visit.method == "POST" else form(self.login)

    def let_in(self, visit):
        fields = dict(parse_qsl(visit.body.decode()))
        if fields["pw"] != PASSWORD:
            return form(self.login)
        self.logins.append(fields["user"])
        self._left[cookie := f"session={len(self.logins)}"] = self._lasts
        return FakePage("Welcome", headers={"Set-Cookie": cookie + self._cookie})

    def _for_members(self, visit):
        if not self._left.get(cookie := visit.headers.get("cookie")):
            return self._refusal
        self._left[cookie] -= 1
        html = f"<h1>{self.logins[int(cookie[8:]) - 1]}</h1>{links(*self._members)}"
        return FakePage(html, headers={"Cache-Control": "max-age=9999"})


class Member(CrawlTrapper):
    start_urls = [f"{A}/"]

    def parse_item(self, response):
        return {"seen by": response.css("h1::text").get()}


async def seen_by(web, user="ann", password=PASSWORD, logged_out=None, **settings):
    login = FormLogin(A + web.login, {"user": user, "pw": password})
    member = Member(session=Session(login, logged_out=logged_out))
    rows = await Engine(transport=web, host_concurrency=1, **settings).run(member)
    return [row["seen by"] for row in rows]


ALL = ["ann"] * (PAGES + 1)
ROUTES = {"login": "/index.php?route=login", "page": "/index.php?route=order&id={}"}


@pytest.mark.parametrize(
    ("refusal", "options"),
    [
        (form(), {}),
        (FakePage(form(), status=403), {}),
        (FakePage.redirect("/index.php?route=login&back=order"), ROUTES),
        (FakePage.redirect("/en/Login/;jsessionid=0123456789ABCDEF0123456789ABCDEF?next=/"), {}),
        (FakePage.redirect("/account/sign-in"), {}),
        ('<meta http-equiv=refresh content="0; url=/login">', {}),
    ],
)
async def test_it_logs_in_again_however_the_site_turns_it_away(refusal, options):
    web = Shop(refusal, **options)
    assert (await seen_by(web), web.logins) == (ALL, ["ann"] * 2)


async def test_a_query_may_tell_that_it_is_logged_out():
    web = Shop(f"<h1>anyone</h1>{SIGN_IN}")
    assert await seen_by(web, logged_out="a.enter") == ALL


async def test_a_login_form_that_members_get_too_is_no_sign():
    home = f"<h1>ann</h1>{form()}<a href=/logout>Log out</a>"
    web = Shop(None, {f"{A}/": home})
    assert (await seen_by(web), web.logins) == (["ann"], ["ann"])


async def test_it_logs_in_again_when_its_cookie_runs_out(autojump_clock):
    web = Shop("<h1>anyone</h1>", lasts=99, cookie="; Max-Age=100")
    assert await seen_by(web, download_delay=30) == ALL
    assert len(web.logins) > 1


async def test_a_resume_with_a_cookie_that_ran_out_logs_in(tmp_path, autojump_clock):
    web = Shop("<h1>anyone</h1>", lasts=99, cookie="; Max-Age=100")
    first = await seen_by(web, frontier_db=tmp_path / "s", max_pages=2)
    await anyio.sleep(200)
    assert first + await seen_by(web, frontier_db=tmp_path / "s") == ALL


async def test_another_user_gets_neither_the_stored_session_nor_the_cached_pages(tmp_path):
    web = Shop(form(), lasts=99)
    stored = {"frontier_db": tmp_path / "s", "cache_dir": tmp_path / "cache"}
    assert set(await seen_by(web, max_pages=3, **stored)) == {"ann"}
    assert set(await seen_by(web, "bob", **stored)) == {"bob"}
    assert set(await seen_by(web, "bob", cache_dir=tmp_path / "cache")) == {"bob"}
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]


async def test_the_password_is_not_posted_to_a_form_to_sign_up():
    both = form("/join", button="Create account") + form("/session")
    web = Shop(form(), {f"{A}/login": both, f"{A}/session": lambda v: web.let_in(v)}, lasts=99)
    assert await seen_by(web) == ALL
    assert f"{A}/join" not in web.urls


async def test_a_page_that_only_signs_up_is_refused():
    web = Shop(form(), {f"{A}/login": form("/join", button="Sign up")})
    with pytest.raises(LoginFailed, match="none to log in"):
        await seen_by(web)


async def test_a_name_then_a_password_then_a_page_that_posts_itself():
    def hidden(visit):
        pairs = parse_qsl(visit.body.decode())
        return "".join(f"<input type=hidden name={name} value={value}>" for name, value in pairs)

    steps = {
        f"{A}/login": form("/name", NAME, "Next"),
        f"{A}/name": lambda visit: form("/password", hidden(visit) + SECRET),
        f"{A}/password": lambda visit: (
            f"<body onload='document.forms[0].submit()'>{form('/back', hidden(visit), 'Go on')}"
        ),
        f"{A}/back": lambda visit: web.let_in(visit),
    }
    web = Shop(form(), steps, lasts=99)
    assert await seen_by(web) == ALL


async def test_a_wrong_password_is_tried_once():
    web = Shop(form())
    with pytest.raises(LoginFailed, match="is the password right"):
        await seen_by(web, password="wrong")
    assert [visit.method for visit in web.visits].count("POST") == 1


async def test_robots_txt_sets_the_pace_of_a_login_and_does_not_forbid_it(autojump_clock):
    robots = FakePage(b"User-agent: *\nDisallow: /login\nCrawl-delay: 5")
    web = Shop(form(), {f"{A}/robots.txt": robots}, lasts=99)
    assert await seen_by(web) == ALL
    assert min(web.gaps("a.example")[1:]) >= 5


async def test_a_form_that_is_refused_points_to_the_password():
    def login(visit):
        return FakePage(form(), status=403 if visit.method == "POST" else 200)

    with pytest.raises(LoginFailed, match="HTTP 403; is the password right"):
        await seen_by(Shop(form(), {f"{A}/login": login}))


@pytest.mark.parametrize(
    ("path", "page", "is_read"),
    [
        ("/orders", FakePage.redirect("/login?next=/orders"), False),
        ("/orders", "<h1>Permission denied</h1><h1>Login</h1>" + form(), False),
        ("/orders", f"<h1>Orders</h1><aside><h1>Login</h1>{form()}</aside>", True),
        ("/", f'<p>Hi<div class="modal fade"><h1>Sign in</h1>{form()}</div>', True),
        ("/", f"<p>Hi<dialog><h1>Sign in</h1>{form()}</dialog>", True),
        ("/", f'<p>Hi<div style="display: none"><h1>Sign in</h1>{form()}</div>', True),
        ("/", f"<h1>Club</h1>{'<p>We row all year. ' * 70}<h1>Login</h1>{form()}", True),
        ("/signin", "<h1>Login</h1>" + form(), True),
    ],
)
async def test_a_forgotten_login_is_named_and_costs_no_output(path, page, is_read, tmp_path):
    (output := tmp_path / "rows.jsonl").write_text(old := '{"order":1}\n')
    web = FakeWeb(
        {A + path: page, f"{A}/login?next=/orders": form() + links("reset")},
        default=lambda _: "<p>Reset",
    )
    engine = Engine(transport=web, pipeline=[JsonlStore(output, if_exists="overwrite")])
    await engine.run(no_code_trapper([A + path]))
    assert engine.stats.skipped == ({} if is_read else {"login page": 1})
    assert (output.read_text() != old) == is_read
