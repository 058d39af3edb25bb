import itertools

import pytest
import trio

from chaser_trio import CrawlTrapper, Engine, Request, SettingsError
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import A, B, Walker, bounded, crawl, links, star

pytestmark = pytest.mark.trio


def follower(**attributes):
    return CrawlTrapper(start_urls=[A], parse_item=lambda page: {"url": page.url}, **attributes)


@pytest.mark.parametrize("limit", [1, 7, 20])
async def test_max_pages_is_exact_with_retries_redirects_and_refusals(limit, autojump_clock):
    pages = star(50) | {
        f"{A}/robots.txt": "User-agent: *\nDisallow: /2$",
        f"{A}/0": [FakePage(status=500), ""],
        f"{A}/1": FakePage.redirect("/moved"),
        f"{A}/moved": "",
    }
    found, _, stats = await crawl(FakeWeb(pages, latency=1), max_pages=limit)
    assert (len(found), stats.finish_reason) == (limit, "max_pages")
    assert stats.pending + stats.skipped.get("robots.txt", 0) == 51 - limit


async def test_a_limit_that_is_just_enough_still_finishes(autojump_clock):
    assert (await crawl(star(2), max_pages=3))[2].finish_reason == "finished"


async def test_max_items_is_exact_and_counts_what_the_stages_let_through(autojump_clock):
    def parse(response):
        yield from ({"url": f"{response.url}#{n}"} for n in range(6))
        yield from response.follow_all("a")

    def even(item):
        return item if int(item["url"][-1]) % 2 == 0 else None

    web = FakeWeb(star(500), latency=1)
    found, _, stats = await crawl(web, Walker(parse=parse), max_items=10, pipeline=[even])
    assert (len(found), stats.items_scraped, stats.finish_reason) == (10, 10, "max_items")
    assert len(web.urls) < 15


async def test_max_seconds_does_not_wait_for_a_slow_page(autojump_clock):
    pages = star(50) | {f"{A}/0": FakePage(latency=25)}
    _, _, stats = await crawl(FakeWeb(pages, latency=1), max_seconds=5.5)
    assert (stats.finish_reason, stats.elapsed) == ("max_seconds", pytest.approx(5.5, abs=0.01))


async def test_max_pages_per_host(autojump_clock):
    pages = star(9) | star(2, B) | {f"{A}/0": FakePage.redirect("/moved"), f"{A}/moved": ""}
    found, _, stats = await crawl(pages, Walker(start_urls=[A, B]), max_pages_per_host=4)
    assert [sum(url.startswith(origin) for url in found) for origin in (A, B)] == [4, 3]
    assert stats.skipped == {"limit": 6}


async def test_a_url_that_was_too_deep_is_admitted_by_a_better_link(autojump_clock):
    pages = {A: links("fast", "slow"), f"{A}/fast": links("mid"), f"{A}/mid": links("x", "deep")}
    pages |= {f"{A}/slow": FakePage(links("x"), latency=9), f"{A}/x": ""}
    found, _, stats = await crawl(pages, max_depth=2)
    assert (found[-1], stats.skipped) == (f"{A}/x", {"depth": 1})


async def test_a_stalled_consumer_stops_the_fetching(autojump_clock):
    web = FakeWeb(star(1000))
    async with Engine(transport=web).open(Walker(start_urls=list(star(1000))[1:])) as running:
        await trio.sleep(30)
        assert 100 < len(web.urls) <= 200
        assert running.stats.limited_by == "backpressure"
        assert (await running.wait()).items_scraped == 1000


async def test_large_bodies_that_wait_withhold_leases(autojump_clock):
    web = FakeWeb(default=lambda visit: "x" * 1000, latency=0.1)
    engine = Engine(transport=web, actors=bounded(bytes_ahead=10_000))
    async with engine.open(Walker(start_urls=[f"{A}/{n}" for n in range(99)])):
        await trio.sleep(30)
        assert 10 <= len(web.urls) <= 14


async def test_seeds_are_pulled_lazily(autojump_clock):
    numbers = itertools.count()
    trapper = Walker(start_urls=(f"{A}/{n}" for n in numbers))
    found, _, _ = await crawl(
        FakeWeb(default=lambda _: "", latency=1),
        trapper,
        max_pages=20,
        actors=bounded(seeds_ahead=100),
    )
    assert len(found) == 20
    assert next(numbers) < 1500


async def test_pause_resume_and_stop(autojump_clock):
    web = FakeWeb(star(99), latency=1)
    async with Engine(transport=web).open(Walker(), stream=False) as running:
        await trio.sleep(3.5)
        await running.pause()
        await trio.sleep(50)
        assert (len(web.urls), running.stats.items_scraped) == (9, 9)
        await running.resume()
        await trio.sleep(0.5)
        await running.stop()
        stats = await running.wait()
    assert (len(web.urls), stats.items_scraped, stats.pending) == (13, 13, 87)


async def test_a_consumer_can_stop_and_add_from_inside_its_loop(autojump_clock):
    found = []
    async with Engine(transport=FakeWeb(star(3)), stay_open=True).open(
        Walker(start_urls=[])
    ) as running:
        await trio.sleep(1000)
        await running.add(f"{A}/0")
        async for item in running:
            found.append(item["url"])
            await (running.add(Request(f"{A}/1")) if len(found) == 1 else running.stop())
    assert found == [f"{A}/0", f"{A}/1"]


@pytest.mark.parametrize(
    ("selection", "left"),
    [
        ({"host": "B.example"}, 6),
        ({"seed": A}, 4),
        ({"older_than": 5}, 1),
        ({"host": "b.example", "seed": A}, 9),
    ],
)
async def test_drop(selection, left, autojump_clock):
    engine = Engine(transport=FakeWeb(star(5) | star(3, B)), download_delay=100, obey_robots=False)
    async with engine.open(Walker(start_urls=[A, B]), stream=False) as running:
        await trio.sleep(10)
        await running.add(f"{A}/late")
        assert await running.drop(**selection) == 9 - left
        with pytest.raises(SettingsError):
            await running.drop()
        stats = await running.wait()
    assert (stats.requests_sent, stats.skipped.get("dropped", 0)) == (2 + left, 9 - left)


async def test_guards_on_size_and_time_name_their_outcome(autojump_clock):
    pages = {A: links("big", "slow", "x" * 9000), f"{A}/big": "x" * 20_000}
    pages[f"{A}/slow"] = FakePage(latency=31)
    _, _, stats = await crawl(pages, max_body_bytes=10_000)
    assert (stats.failed, stats.timeouts) == ({"body too large": 1, "timeout": 1}, 4)
    assert stats.skipped == {"url too long": 1}


PRIVATE = [
    "http://127.0.0.1/",
    "http://localhost/",
    "http://10.0.0.1/",
    "http://[::1]/",
    "http://0x7f.1:81/",
]


@pytest.mark.parametrize(
    ("trapper", "options", "reached"),
    [
        ({}, {}, 0),
        ({}, {"allow_private": True}, 6),
        ({"allowed_domains": ["a.example", "localhost", "*"]}, {}, 1),
        ({"start_urls": ["http://192.168.0.9/"]}, {}, 6),
    ],
)
async def test_public_seeds_lead_to_no_private_address(trapper, options, reached, autojump_clock):
    home = links(*PRIVATE, f"{A}/hop")
    pages = {
        A: home,
        "http://192.168.0.9/": home,
        f"{A}/hop": FakePage.redirect("http://10.0.0.2/"),
    }
    pages[f"{A}/robots.txt"] = FakePage.redirect("http://10.0.0.3/")
    _, web, stats = await crawl(pages, Walker(**trapper), **options)
    assert (
        len(set(web.urls) & {*PRIVATE[:4], "http://127.0.0.1:81/", "http://10.0.0.2/"}) == reached
    )
    assert stats.skipped.get("private address", 0) == 6 - reached
    assert ("http://10.0.0.3/" in web.urls) == (reached == 6)


async def test_a_path_that_repeats_itself_is_left_unless_guards_are_off(autojump_clock):
    web = FakeWeb(default=lambda visit: links("a/b/"))
    found, _, stats = await crawl(web, follower())
    assert (len(found), stats.skipped) == (11, {"trap": 1})
    assert len((await crawl(web, follower(), trap_guards=False, max_pages=30))[0]) == 30
    assert len((await crawl(web, Walker(), max_pages=30))[0]) == 30


async def test_filters_that_add_themselves_to_the_query_again_and_again_end(autojump_clock):
    def page(visit):
        joint = "&" if "?" in visit.url else "?"
        return links(f"{visit.url}{joint}f=oak", f"{visit.url}{joint}f=red")

    found, _, stats = await crawl(FakeWeb(default=page), follower(), max_pages=30)
    assert (len(found), stats.skipped) == (5, {"repeated field": 6})
    unguarded = await crawl(FakeWeb(default=page), follower(), max_pages=30, trap_guards=False)
    assert len(unguarded[0]) == 30


async def test_a_pager_that_drags_copies_of_a_field_along_is_followed(autojump_clock):
    def page(visit):
        n = visit.url.count("lang=en") + 1
        return links(f"/?page={n}{'&lang=en' * n}") if n < 15 else "The end"

    found, _, stats = await crawl(FakeWeb(default=page), follower())
    assert (len(found), stats.skipped) == (15, {})


def month(n):
    days = " ".join(map(str, range(1, 29 + n % 4)))
    return f"<h1>{['May', 'June', 'July'][n % 3]} {2030 + n // 12}</h1><p>{days}</p>No events."


@pytest.mark.parametrize(
    ("content", "is_trap"),
    [
        (month, True),
        (lambda n: "No results.", True),
        (lambda n: f"<td>{n * 1.37:.2f}</td>", False),
        (lambda n: f'<img src="/photos/{n + 3000}.jpg">', False),
    ],
)
async def test_a_long_chain_is_a_trap_only_if_its_pages_say_nothing_new(
    content, is_trap, autojump_clock
):
    def page(visit):
        n = int(visit.url.partition("=")[2] or 0)
        return content(n) + (links(f"/?n={n + 1}") if n < 449 else "")

    found, _, stats = await crawl(FakeWeb(default=page), follower())
    assert (len(found) < 450, "trap" in stats.skipped) == (is_trap, is_trap)
