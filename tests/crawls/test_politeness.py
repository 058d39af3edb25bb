import pytest
import trio

from chaser_trio import Engine, RateLimitHook, Request, RetryPolicy, RobotsHook
from chaser_trio.config import Bounds
from chaser_trio.testing import Actors, FakePage, FakeWeb
from tests.support.sites import A, B, Walker, crawl, links, star

pytestmark = pytest.mark.trio

ROBOTS = f"{A}/robots.txt"


def times(web, host):
    return [visit.time for visit in web.visits if visit.host == host]


async def test_a_day_of_polite_crawling(autojump_clock):
    found, web, stats = await crawl(FakeWeb(star(287), latency=2), download_delay=300)
    assert len(found) == 288
    assert web.gaps("a.example") == pytest.approx([300] * 288, abs=0.01)
    assert stats.elapsed == pytest.approx(86_400, abs=5)


@pytest.mark.parametrize(
    ("robots", "options", "gap"),
    [
        ("User-agent: *\nCrawl-delay: 7", {"download_delay": 2}, 7),
        ("User-agent: *\nCrawl-delay: 1", {"download_delay": 2}, 2),
        ("User-agent: *\nCrawl-delay: 99999", {}, 600),
        ("", {"hooks": [RateLimitHook(rate=4)]}, 0.25),
    ],
)
async def test_the_longest_delay_holds_from_the_first_request_on(
    robots, options, gap, autojump_clock
):
    seeds = [f"{A}/{n}" for n in range(6)]
    _, web, _ = await crawl(star(6) | {ROBOTS: robots}, Walker(start_urls=seeds), **options)
    assert web.gaps("a.example") == pytest.approx([gap] * 6, abs=0.01)


async def test_a_long_wait_is_shown(caplog, autojump_clock):
    await crawl(star(0) | {ROBOTS: "User-agent: *\nCrawl-delay: 45"})
    assert caplog.text.count("long wait") == 1
    assert "seconds=45" in caplog.text


async def test_a_broad_crawl_warns_of_only_its_first_long_waits(caplog, autojump_clock):
    caplog.set_level("INFO", "chaser_trio")
    web = FakeWeb(default=lambda visit: "User-agent: *\nCrawl-delay: 45")
    await crawl(web, Walker(start_urls=[f"https://{n}.example/" for n in range(25)]))
    levels = [record.levelname for record in caplog.records if "long wait" in record.msg]
    assert levels == ["WARNING"] * 10 + ["INFO"] * 15


async def test_concurrency_is_used_in_full_and_never_exceeded(autojump_clock):
    _, web, stats = await crawl(FakeWeb(star(30), latency=1), host_concurrency=3)
    assert web.most_at_once["a.example"] == 3
    assert stats.elapsed == pytest.approx(12, abs=0.1)
    origins = [f"https://{n}.example" for n in range(20)]
    web = FakeWeb(latency=1, default=lambda visit: "")
    _, _, stats = await crawl(web, Walker(start_urls=origins), concurrency=5, obey_robots=False)
    assert stats.elapsed == pytest.approx(4, abs=0.1)


async def test_a_delayed_host_holds_no_share_of_concurrency(autojump_clock):
    web = FakeWeb(star(5) | star(50, B) | {ROBOTS: "User-agent: *\nCrawl-delay: 100"}, latency=1)
    await crawl(web, Walker(start_urls=[A, B]), concurrency=1)
    assert max(times(web, "b.example")) < 54


async def test_a_slow_host_does_not_slow_another(autojump_clock):
    web = FakeWeb(star(40) | star(40, B), latency=lambda url: 20 if url.startswith(A) else 1)
    await crawl(web, Walker(start_urls=[A, B]))
    assert max(times(web, "b.example")) < 12


async def test_live_fetchers_are_capped(autojump_clock):
    live, counts = set(), []

    async def counted(config, transport, rendering, frontier, leases):
        live.add(id(leases))
        await trio.sleep(0.01)
        counts.append(len(live))
        await Actors().fetcher(config, transport, rendering, frontier, leases)
        live.remove(id(leases))

    seeds = [f"https://{n}.example/{page}" for n in range(40) for page in range(2)]
    web = FakeWeb(latency=1, default=lambda visit: "")
    found, _, _ = await crawl(
        web,
        Walker(start_urls=seeds),
        concurrency=2,
        actors=Actors(fetcher=counted, bounds=Bounds(idle_connections=3)),
    )
    assert len(found) == 80
    assert max(counts) <= 5


async def test_hosts_that_take_turns_keep_some_of_their_fetchers(autojump_clock):
    started = []

    async def counted(config, transport, rendering, frontier, leases):
        started.append(leases)
        await Actors().fetcher(config, transport, rendering, frontier, leases)

    seeds = [f"https://{n}.example/{page}" for n in range(10) for page in range(9)]
    web = FakeWeb(latency=0.1, default=lambda visit: "")
    actors = Actors(fetcher=counted, bounds=Bounds(idle_connections=6))
    await crawl(web, Walker(start_urls=seeds), concurrency=2, download_delay=4, actors=actors)
    assert len(web.visits) == 100
    assert len(started) <= 50


@pytest.mark.parametrize(("strategy", "order"), [("bfs", "x y xx yy"), ("dfs", "x xx y yy")])
async def test_strategy(strategy, order, autojump_clock):
    pages = {f"{A}/": links("x", "y"), f"{A}/x": links("xx"), f"{A}/y": links("yy")}
    _, web, _ = await crawl(pages, strategy=strategy, download_delay=1)
    assert web.urls[1:] == [f"{A}/{name}" for name in order.split()]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
async def test_robots_rules_are_obeyed_and_the_errback_is_told(mark, autojump_clock):
    rules = f"{mark}User-agent: chaser-trio\nDisallow: /d/\nAllow: /d/ok"
    trapper = Walker()
    pages = {ROBOTS: rules, f"{A}/": links("/d/no", "/d/ok"), f"{A}/d/ok": ""}
    _, web, stats = await crawl(pages, trapper)
    assert web.urls == [f"{A}/", f"{A}/d/ok"]
    assert (stats.skipped, trapper.reasons) == ({"robots.txt": 1}, {f"{A}/d/no": "robots.txt"})


async def test_robots_can_be_ignored_or_read_as_another_agent(autojump_clock):
    pages = star(0) | {ROBOTS: "User-agent: *\nDisallow: /\n\nUser-agent: friend\nAllow: /"}
    assert (await crawl(pages))[0] == []
    assert (await crawl(pages, hooks=[RobotsHook(user_agent="friend")]))[0] == [f"{A}/"]
    found, web, _ = await crawl(pages, obey_robots=False)
    assert (found, len(web.visits)) == ([f"{A}/"], 1)


async def test_robots_is_per_origin_and_fetched_once_each(autojump_clock):
    other = "https://a.example:8443"
    pages = star(9) | star(9, other) | {f"{other}/robots.txt": "User-agent: *\nDisallow: /"}
    found, web, _ = await crawl(pages, Walker(start_urls=[A, other]))
    assert len(found) == 10
    assert len(web.visits) == 12


async def test_robots_redirects_are_followed_even_between_two_waiting_hosts(autojump_clock):
    pages = star(0) | star(0, B)
    pages |= {ROBOTS: FakePage.redirect(f"{B}/a.txt"), f"{B}/a.txt": "User-agent: *\nDisallow: /"}
    pages |= {f"{B}/robots.txt": FakePage.redirect(f"{A}/b.txt"), f"{A}/b.txt": ""}
    found, _, _ = await crawl(pages, Walker(start_urls=[A, B]), host_concurrency=1)
    assert found == [f"{B}/"]


@pytest.mark.parametrize("answer", [FakePage(status=403), FakePage.redirect(ROBOTS)])
async def test_a_robots_file_that_is_not_there_allows(answer, autojump_clock):
    assert (await crawl(star(0) | {ROBOTS: answer}))[0] == [f"{A}/"]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(FakePage(status=500), "robots.txt unavailable"), (FakePage(fault="dns"), "dns")],
)
async def test_an_unreachable_robots_file_is_retried_and_then_named_as_the_cause(
    answer, reason, autojump_clock
):
    _, web, stats = await crawl(star(0) | {ROBOTS: answer})
    assert [visit.url for visit in web.visits] == [ROBOTS] * 4
    assert stats.failed == {reason: 1}
    assert "robots.txt" in stats.recent_failures[0][1]
    assert (await crawl(star(0) | {ROBOTS: [answer, ""]}))[0] == [f"{A}/"]


async def test_only_the_first_500_kib_of_robots_are_read(autojump_clock):
    rules = "User-agent: *\nDisallow: /0\n" + "# padding\n" * 60_000 + "Disallow: /1\n"
    assert (await crawl(star(2) | {ROBOTS: rules}))[0] == [f"{A}/", f"{A}/1"]


async def test_robots_is_refreshed_and_old_rules_outlast_a_failed_refresh(autojump_clock):
    answers = ["", "User-agent: *\nDisallow: /7", FakePage(status=501)]
    found, web, _ = await crawl(
        star(8) | {ROBOTS: answers}, download_delay=100, hooks=[RobotsHook(ttl=250)]
    )
    assert found == [f"{A}/", *(f"{A}/{n}" for n in range(7))]
    assert len(web.visits) - len(web.urls) >= 3


async def test_a_delay_longer_than_the_life_of_robots_still_makes_progress(autojump_clock):
    found, _, _ = await crawl(star(2), download_delay=100, hooks=[RobotsHook(ttl=1)])
    assert len(found) == 3


@pytest.mark.parametrize(
    "trouble",
    [*(FakePage(status=status) for status in (408, 429, 500, 502, 503, 504))]
    + [FakePage(fault=fault) for fault in ("connect", "network", "timeout")],
)
async def test_passing_trouble_is_retried(trouble, autojump_clock):
    found, _, stats = await crawl({f"{A}/": [trouble, trouble, "ok"]})
    assert (found, stats.retries, stats.requests_sent) == ([f"{A}/"], 2, 3)


async def test_waits_double_with_jitter_until_the_budget_is_spent(autojump_clock):
    policy = RetryPolicy(max_retries=4, backoff=10)
    _, web, stats = await crawl({f"{A}/": FakePage(status=500)}, retry=policy, obey_robots=False)
    assert web.gaps("a.example") == pytest.approx([10, 20, 40, 60], rel=0.26)
    assert web.gaps("a.example") != pytest.approx([10, 20, 40, 60], rel=0.001)
    assert stats.failed == {"HTTP 500": 1}


@pytest.mark.parametrize("answer", [FakePage(status=404), FakePage(fault="tls")])
async def test_lasting_trouble_is_not_retried(answer, autojump_clock):
    assert (await crawl({f"{A}/": answer}))[1].urls == [f"{A}/"]


async def test_a_stale_connection_costs_no_retry(autojump_clock):
    stale = FakePage(fault="stale connection")
    assert (await crawl({f"{A}/": [stale, stale, "ok"]}, max_retries=0))[0] == [f"{A}/"]
    assert len((await crawl({f"{A}/": stale}, max_retries=0))[1].urls) == 11


@pytest.mark.parametrize(
    ("trouble", "retry_posts", "sent"),
    [
        (FakePage(fault="timeout"), False, 1),
        (FakePage(fault="stale connection"), False, 1),
        (FakePage(status=500), False, 1),
        (FakePage(status=500), True, 2),
        (FakePage(fault="connect"), False, 2),
        (FakePage(status=429), False, 2),
    ],
)
async def test_a_post_that_may_have_arrived_is_not_sent_again(
    trouble, retry_posts, sent, autojump_clock
):
    trapper = Walker(start_requests=lambda: [Request.from_form(A, {"buy": 1})])
    retry = RetryPolicy(retry_posts=retry_posts)
    assert len((await crawl({f"{A}/": [trouble, "ok"]}, trapper, retry=retry))[1].urls) == sent


@pytest.mark.parametrize(("asked", "waited"), [("120", 120), ("86400", 600)])
async def test_retry_after_pauses_the_whole_host_and_no_other(asked, waited, autojump_clock):
    busy = FakePage(status=503, headers={"Retry-After": asked})
    web = FakeWeb(star(5) | star(5, B) | {f"{A}/0": [busy, "ok"]}, latency=1)
    found, _, _ = await crawl(web, Walker(start_urls=[A, B]), host_concurrency=1)
    assert len(found) == 12
    assert web.gaps("a.example")[2] == pytest.approx(waited + 1, abs=0.1)
    assert max(times(web, "b.example")) < 8


async def test_a_rate_limited_host_gets_fewer_requests_and_more_once_it_recovers(autojump_clock):
    served, refused = [], []

    def two_a_second_for_a_minute(visit):
        if visit.time < 60 and served and visit.time - served[-1] < 0.5:
            refused.append(visit.time)
            return FakePage(status=429)
        served.append(visit.time)
        return ""

    web = FakeWeb(default=two_a_second_for_a_minute, latency=0.02)
    seeds = [f"{A}/{n}" for n in range(400)]
    _, _, stats = await crawl(web, Walker(start_urls=seeds), obey_robots=False)
    assert stats.requests_ok == 400
    assert len(refused) < 0.5 * sum(time < 60 for time in served)
    assert served[-1] - served[-101] < 1


async def test_a_host_that_slows_down_gets_fewer_requests_at_once(autojump_clock):
    def latency(url):
        return 5 if 20 <= int(url.rpartition("/")[2]) < 40 else 0.1

    web = FakeWeb(default=lambda visit: "", latency=latency)
    await crawl(web, Walker(start_urls=[f"{A}/{n}" for n in range(200)]), obey_robots=False)
    started = times(web, "a.example")
    assert started[34] - started[30] == pytest.approx(20, abs=0.1)
    assert started[199] - started[191] == pytest.approx(0.2, abs=0.01)


async def test_a_dead_host_is_parked_probed_and_given_up_at_no_cost_to_others(autojump_clock):
    dead = {f"{A}/{n}": FakePage(fault="connect") for n in range(200)}
    dead[ROBOTS] = ["", FakePage(fault="connect")]
    web = FakeWeb(star(200) | dead | star(20, B), latency=0.1)
    _, _, stats = await crawl(web, Walker(start_urls=[A, B]))
    assert stats.requests_failed == 200
    assert stats.failed["host down"] >= 199
    assert len(times(web, "a.example")) < 25
    assert max(times(web, "b.example")) < 1


async def test_an_outage_shorter_than_the_probing_loses_nothing(autojump_clock):
    web = FakeWeb(default=lambda visit: FakePage(fault="connect") if visit.time < 40 else "")
    seeds = [f"{A}/{n}" for n in range(50)]
    found, _, _ = await crawl(web, Walker(start_urls=seeds), obey_robots=False)
    assert len(found) == 50


async def test_on_stats_is_called_at_each_interval_and_at_the_end(autojump_clock):
    seen = []
    engine = Engine(
        transport=FakeWeb(star(9)), download_delay=10, stats_interval=25.5, on_stats=seen.append
    )
    await engine.run(Walker())
    assert [stats.items_scraped for stats in seen] == [2, 5, 7, 10]
    assert (seen[0].limited_by, seen[0].pending, seen[0].finish_reason) == ("host delay", 8, None)
    assert seen[0].next_request_in == pytest.approx(4.5, abs=0.01)
    assert seen[-1].finish_reason == "finished"


@pytest.mark.parametrize("delay", [0, 0.01])
async def test_hosts_that_hang_leave_a_slot_for_one_that_answers(delay, autojump_clock):
    hanging = [f"https://{n}.example/{page}" for n in range(4) for page in range(20)]
    web = FakeWeb(star(200) | dict.fromkeys(hanging, FakePage(fault="timeout")), latency=0.02)
    await crawl(web, Walker(start_urls=[*hanging, A]), download_delay=delay, max_seconds=40)
    assert len(times(web, "a.example")) == 202
    assert max(times(web, "a.example")) < 5


async def test_one_host_may_have_every_slot(autojump_clock):
    _, _, stats = await crawl(FakeWeb(star(40), latency=1), concurrency=4)
    assert stats.elapsed == pytest.approx(12, abs=0.1)


async def test_a_lack_of_descriptors_costs_no_retry_and_is_warned_of_once(caplog, autojump_clock):
    answers = [FakePage(fault="too many open files", latency=1)] * 30 + ["ok"]
    found, _, stats = await crawl({A: answers}, max_retries=0)
    assert (found, stats.requests_sent) == ([f"{A}/"], 1)
    assert caplog.text.count("ulimit -n") == 1
