"""The real fetcher, with the test as its frontier and a fake web as its network."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import anyio
import pytest
from msgspec.structs import replace

from chaser_trio import Skip, Trapper
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Inbox
from chaser_trio.actors.fetcher.loop import run_fetcher
from chaser_trio.actors.fetcher.rendering import TRIALS, AutoRendering
from chaser_trio.config import CrawlConfig
from chaser_trio.net.network import Network
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.sessions.login import Login, SessionConfig
from chaser_trio.settings.fields import Settings
from chaser_trio.testing import FakePage, FakeWeb
from chaser_trio.testing.responses import plain_seed
from chaser_trio.trappers.driver import driver_for

pytestmark = pytest.mark.trio

SITE = "https://shop.example"
SHELL = "<div id=app></div><script src=/app.js></script>"


class Web(FakeWeb):
    """Its browser takes a second, and adds `brings` to the document; with None, it crashes."""

    def __init__(self, page, *, brings="", latency=0):
        super().__init__(default=lambda visit: page, latency=latency)
        self.brings, self.rendered, self.closed = brings, 0, False

    async def send(self, request):
        if not request.browser:
            return await super().send(request)
        self.rendered += 1
        await anyio.sleep(1)
        if self.brings is None:
            raise FetchError(Fault.BROWSER)
        document = request.browser.document
        return replace(document, body=document.body + self.brings.encode(), rendering=1)

    async def aclose(self):
        self.closed = True


def config_with(*, hooks=(), session=None, **values):
    settings = Settings(**values)
    trapper = replace(driver_for(Trapper()).config(settings), session=session)
    return CrawlConfig.make(settings, [trapper], hooks)


def lease(path="/", **fields):
    return m.Lease(queued=plain_seed(SITE + path), **fields)


@asynccontextmanager
async def fetcher(config, transport, rendering=None):
    inbox = Inbox(1)
    sender, leases = anyio.create_memory_object_stream(100)
    rendering = rendering or AutoRendering(config)
    try:
        with leases, anyio.fail_after(1000):
            async with anyio.create_task_group() as group:
                group.start_soon(run_fetcher, config, transport, rendering, inbox.address, leases)
                with sender:
                    yield SimpleNamespace(
                        hand=sender.send_nowait,
                        hear=inbox.channel.receive,
                        cancel=group.cancel_scope.cancel,
                    )
        assert await inbox.receive_all(0) == []
    finally:
        inbox.close()


async def results(config, transport, *leases, rendering=None):
    """In the order in which they came."""
    async with fetcher(config, transport, rendering) as running:
        for each in leases:
            running.hand(each)
        return [(await running.hear()).result for _ in leases]


async def test_leases_are_sent_at_once_and_each_gets_one_result(autojump_clock):
    web = Web("<p>", latency=lambda url: 9 - int(url[-1]))
    found = await results(config_with(), web, *(lease(f"/{n}") for n in range(4)))
    assert [each.response.url[-1] for each in found] == list("3210")
    assert [each.attempt.took for each in found] == [6, 7, 8, 9]
    assert (web.most_at_once["shop.example"], web.closed) == (4, True)


async def test_a_paced_lease_is_reported_as_it_starts_and_cookies_go_both_ways(autojump_clock):
    web = Web(FakePage(headers={"Set-Cookie": "b=2"}), latency=5)
    async with fetcher(config_with(), web) as running:
        running.hand(lease(paced=True, cookie_header="a=1", proxy="http://proxy.example"))
        assert isinstance(await running.hear(), m.Sent)
        assert anyio.current_time() == 0
        assert list((await running.hear()).set_cookies) == ["b=2"]
    [visit] = web.visits
    assert (visit.headers["cookie"], visit.proxy) == ("a=1", "http://proxy.example")


@pytest.mark.parametrize(
    ("page", "status", "fault"),
    [
        (FakePage.redirect("/next"), 302, None),
        (FakePage(status=503), 503, None),
        (FakePage(fault="connect"), None, Fault.CONNECT),
        (FakePage(fault="timeout"), None, Fault.TIMEOUT),
    ],
)
async def test_it_neither_follows_nor_retries(autojump_clock, page, status, fault):
    [result] = await results(config_with(), web := Web(page), lease())
    assert (result.attempt.status, result.attempt.fault, len(web.visits)) == (status, fault, 1)


async def test_a_late_lease_and_one_that_a_hook_moves_to_another_origin_go_back_unsent(
    autojump_clock,
):
    def move(request):
        return request.replace(url="https://other.example/") if "move" in request.url else None

    config, web = config_with(hooks=[SimpleNamespace(before_request=move)]), Web("<p>")
    found = await results(config, web, lease("/move"), lease(send_by=config.clock() - 1))
    assert {each.request.url for each in found} == {"https://other.example/", f"{SITE}/"}
    assert [(each.response, each.error) for each in found] == [(None, None)] * 2
    assert web.visits == []


@pytest.mark.parametrize("step", ["before_request", "after_response"])
@pytest.mark.parametrize("error", [Skip("no"), ValueError("a bug")])
async def test_what_a_hook_raises_is_the_result_of_that_lease_alone(autojump_clock, step, error):
    def hook(subject):
        if subject.url.endswith("/bad"):
            raise error

    config = config_with(hooks=[SimpleNamespace(**{step: hook})])
    found = await results(config, Web("<p>"), lease("/bad"), lease("/good"))
    assert {each.request.url[-4:]: each.error for each in found} == {"/bad": error, "good": None}


@pytest.mark.parametrize(("page", "expired"), [("Please log in", True), ("Hello", False)])
async def test_an_answer_under_an_expired_session_is_withheld(autojump_clock, page, expired):
    config = config_with(session=SessionConfig(login=None, expired=lambda it: "log in" in it.text))
    session = m.SessionLease("shop", Login(number=3), {}, True, True)
    async with Network(config.settings, transport=Web(page)) as network:
        [result] = await results(config, network.transport(), lease(session=session))
    assert (result.attempt.expired, result.response is None) == (expired, expired)
    assert (result.login, result.attempt.status) == (3, 200)


async def test_when_cancelled_it_gives_no_result_and_closes_its_transport(autojump_clock):
    async with fetcher(config_with(), web := Web("<p>", latency=9)) as running:
        running.hand(lease())
        await anyio.sleep(1)
        running.cancel()
    assert (len(web.visits), web.closed) == (1, True)


async def test_a_shell_is_fetched_once_and_rendered_under_its_one_lease(autojump_clock):
    web = Web(SHELL, brings="<p>Dune", latency=2)
    [result] = await results(config_with(render="auto", timeout=2.5), web, lease())
    assert (result.response.visible_text, len(web.visits)) == ("Dune", 1)
    assert (result.attempt.took, result.response.elapsed) == (2, pytest.approx(3))
    assert result.attempt.note == "rendered, since it came as an empty shell"


async def test_pages_wait_for_the_trials_whose_evidence_outlives_the_fetcher(autojump_clock):
    config, web = config_with(render="auto"), Web(SHELL)
    rendering, leases = AutoRendering(config), [lease(f"/{n}") for n in range(5)]
    first = await results(config, web, *leases, rendering=rendering)
    second = await results(config, web, *leases, rendering=rendering)
    assert web.rendered == sum(each.attempt.rendered for each in first) == TRIALS
    assert all(each.attempt.passed_over for each in second)


async def test_a_trial_that_fails_lets_the_next_page_try(autojump_clock):
    config, web = config_with(render="auto"), Web(SHELL, brings=None)
    found = await results(config, web, *(lease(f"/{n}") for n in range(5)))
    assert [(each.attempt.fault, each.response) for each in found] == [(Fault.BROWSER, None)] * 5
