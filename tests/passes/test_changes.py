"""What a pass reports as new, changed and gone, and when it withholds that."""

import dataclasses
from datetime import date
from decimal import Decimal

import attrs
import pytest

from chaser_trio import (
    Changes,
    CrawlTrapper,
    DuplicateFilter,
    Engine,
    Item,
    JsonlStore,
    Pipeline,
    SettingsError,
    SitemapTrapper,
    Stop,
    SuspectPass,
)
from chaser_trio.testing import FakePage
from tests.passes.shop import BROKEN, Shop, page
from tests.support.sites import A, read_jsonl

pytestmark = pytest.mark.trio

SMALL = {"": page("p1", "p2"), "p1": page(a=1), "p2": page(b=2)}


def listing(count, price=1):
    return {"": page(**{f"s{n}": price for n in range(count)})}


async def test_rows_have_the_fields_and_the_old_values(days):
    await days.run({"": page(a=1, b=2, c=3)})
    assert await days.run({"": page(a=1, b=5, d=4)}) == [
        {"sku": "d", "price": "4", "_change": "new", "_previous": None},
        {"sku": "b", "price": "5", "_change": "changed", "_previous": {"price": "2"}},
        {"sku": "c", "price": "3", "_change": "gone", "_previous": None},
    ]
    counts = "pass 2: 1 new, 1 changed, 1 gone, 1 unchanged, 0 kept because of failures"
    assert counts in str(days.engine.stats)
    assert await days.changes() == []
    assert await days.changes({"": page(a=1, b=5, c=3, d=4)}) == ["new c"]


@pytest.mark.parametrize(
    "edits",
    [
        {"p1": None},
        {"p1": FakePage(status=410)},
        {"": page("p2")},
        {"p1": FakePage.redirect("/", status=301)},
        {"p1": FakePage.redirect("/nowhere", status=301)},
        {"p1": None, "p2": BROKEN},
    ],
)
async def test_an_item_is_gone(days, edits):
    await days.run(SMALL)
    assert await days.changes(edits) == ["gone a"]


@pytest.mark.parametrize(
    "edits",
    [
        {"p1": BROKEN},
        {"p1": FakePage(status=403)},
        {"p1": FakePage(fault="network")},
        {"p1": "<li>the callback raises"},
        {"p1": "<div>" * 30_000},
        {"p1": FakePage.redirect("/maintenance"), "maintenance": BROKEN},
        {"": BROKEN},
        {"robots.txt": "User-agent: *\nDisallow: /p1"},
        {"robots.txt": BROKEN},
    ],
    ids=range(9),
)
async def test_a_failure_is_no_removal_however_long_it_lasts(days, edits):
    await days.run(SMALL)
    assert await days.changes(edits) == await days.changes() == []
    assert days.engine.stats.changes["kept"]
    assert await days.changes(SMALL | {"robots.txt": None}) == []
    assert await days.changes({"p1": None}) == ["gone a"]


async def test_a_page_that_stopped_the_crawl_is_no_removal(days):
    class Wary(Shop):
        def parse(self, response):
            if "captcha" in response.text:
                raise Stop("blocked")
            return super().parse(response)

    await days.run(SMALL, trapper=Wary())
    assert await days.changes({"p1": "captcha"}, trapper=Wary()) == []
    assert days.engine.stats.skipped == {"stopped": 1}
    assert await days.changes(trapper=Wary()) == []


def skus(response):
    return [{"sku": sku} for sku in response.css("li::attr(id)").getall()]


@pytest.mark.parametrize("trapper", [Shop(), CrawlTrapper(start_urls=[A], parse_item=skus)])
async def test_a_page_lies_behind_every_page_that_links_to_it(days, trapper):
    site = {"": page("p1", "shelf"), "shelf": page("p1"), "p1": page(a=1)}
    await days.run(site, trapper=trapper)
    assert await days.changes({"": page("shelf"), "shelf": BROKEN}, trapper=trapper) == []
    assert await days.changes({"shelf": None}, trapper=trapper) == ["gone a"]


async def test_a_page_lies_behind_a_redirect(days):
    await days.run({"": page("old"), "old": FakePage.redirect("/new"), "new": page(a=1)})
    assert await days.changes({"old": BROKEN}) == await days.changes({"": BROKEN}) == []


async def test_pages_lie_behind_a_large_sitemap(days):
    entries = "".join(f"<url><loc>{A}/{n}</loc></url>" for n in range(1000))
    trapper = SitemapTrapper(
        sitemap_urls=[f"{A}/map.xml"], deny_patterns=[r"/\d\d"], parse_item=lambda _: {"sku": "a"}
    )
    await days.run({"map.xml": f"<urlset>{entries}</urlset>", "7": ""}, trapper=trapper)
    assert await days.changes({"map.xml": BROKEN}, trapper=trapper) == []


async def test_an_item_may_have_moved_to_a_listing_that_failed(days):
    await days.run({"": page("more", "p1", a=1, b=2), "more": page(c=3, d=4), "p1": page(e=5)})
    edits = {"": page("more", "p1", a=1), "more": BROKEN, "p1": None}
    assert await days.changes(edits) == ["gone e"]
    assert await days.changes({"more": page(c=3, d=4)}) == ["gone b"]


async def test_a_failed_fetch_or_stage_is_no_removal(days):
    class Stock(Shop):
        async def product(self, response):
            stock = await self.fetch(f"{response.url}.json")
            yield {"sku": response.url[-2:], "left": stock.json()}

    options = {"trapper": Stock(), "pipeline": [lambda i: i | {"x": 1 / i["left"]}, Changes("sku")]}
    await days.run(SMALL | {"p1.json": "1", "p2.json": "1"}, **options)
    assert await days.changes({"p1.json": None, "p2.json": "0"}, **options) == []
    assert await days.changes({"p1.json": "2"}, **options) == ["changed p1"]


async def test_retrying_failures_gives_only_what_they_add(days):
    await days.run(SMALL)
    assert await days.changes({"p1": BROKEN, "p2": page(b=3)}) == ["changed b"]
    assert await days.changes({"p1": None}, recrawl=False, retry_failed=True) == ["gone a"]
    [_, second] = await days.passes()
    assert [second.changes[kind] for kind in ("changed", "gone", "unchanged", "kept")] == [
        1,
        1,
        0,
        0,
    ]


async def test_items_with_one_key_are_the_same_in_any_order(days):
    site = {"": page("p1", "p2"), "p1": page(a=1), "p2": page(a=2)}
    await days.run(site, concurrency=1)
    assert await days.changes({"": page("p2", "p1")}, concurrency=1) == []
    assert await days.changes({"p1": page(a=2), "p2": page(a=1)}) == []
    assert "1 item repeated a key" in str(days.engine.stats)
    await days.run(site)
    for path in ("p1", "p2"):
        assert await days.changes(site | {path: BROKEN}) == await days.changes(site) == []


async def test_an_item_with_no_key_goes_to_the_dead_letter(days, tmp_path):
    pipeline = Pipeline([Changes("price")], dead_letter=tmp_path / "dead.jsonl")
    await days.run({"": page(a=1, b="", c=3)}, pipeline=pipeline)
    assert await days.changes({"": page(a=1, b="")}, pipeline=pipeline) == ["gone c"]
    letters = read_jsonl(tmp_path / "dead.jsonl")
    assert [letter["item"]["sku"] for letter in letters] == ["b", "b"]
    assert "no value for the key 'price'" in letters[0]["error"]


async def test_models_keep_their_types_and_ignored_fields_do_not_count(days):
    class Book(Item):
        sku: str
        price: Decimal
        tags: set[str] = {"x", "y"}
        rating: float = float("nan")
        seen: date

    def run(day, price):
        stages = [
            lambda item: Book(**item, seen=date(2030, 1, day)),
            Changes(lambda book: book.sku, ignore=["seen"]),
        ]
        return days.run({"": page(a=price)}, pipeline=stages)

    await run(1, "1.5")
    assert await run(2, "1.50") == []
    [row] = await run(3, "2.5")
    assert (row["seen"], row["_previous"]) == (date(2030, 1, 3), {"price": Decimal("1.5")})


async def test_dataclasses_and_attrs_classes_are_compared(days):
    offer = attrs.make_class("Offer", ["price"])
    book = dataclasses.make_dataclass("Book", ["sku", "offer"])
    stages = [lambda item: book(item["sku"], offer(item["price"])), Changes("sku")]
    await days.run({"": page(a=1, b=2)}, pipeline=stages)
    assert await days.changes({"": page(a=1, b=3)}, pipeline=stages) == ["changed b"]


async def test_stores_before_get_every_item_and_filters_start_afresh(days, tmp_path):
    stages = [DuplicateFilter(key="sku"), JsonlStore(tmp_path / "{pass}.jsonl"), Changes("sku")]
    await days.run(SMALL, pipeline=stages)
    assert await days.changes({"p1": page(a=7)}, pipeline=stages) == ["changed a"]
    assert len(read_jsonl(tmp_path / "2.jsonl")) == 2


@pytest.mark.parametrize("limit", [{"max_pages": 2}, {"max_items": 1}])
async def test_a_pass_cut_short_gives_its_changes_when_it_finishes(days, limit, caplog):
    site = SMALL | {"p1": page(a=1, c=3, d=4)}
    assert await days.changes(site, **limit) == []
    assert "its changes will come when it finishes" in caplog.text
    assert await days.changes() == ["new a", "new b", "new c", "new d"]
    assert await days.changes({"p1": BROKEN}) == []


async def test_pages_crawled_without_changes_lose_no_item(days):
    await days.run(SMALL)
    await days.run(pipeline=[], max_pages=2)
    assert await days.changes() == []


async def test_a_suspect_pass_is_withheld_and_the_base_stays(days):
    await days.run(listing(20))
    message = f"price is empty in 20 of the 20 items that had it, as at {A}/"
    with pytest.raises(SuspectPass, match=message):
        await days.run(listing(20, price=""))
    with pytest.raises(SuspectPass, match="11 of 20 known items would be gone"):
        await days.run(listing(9))
    assert await days.changes(listing(19)) == ["gone s19"]


async def test_accepting_releases_a_suspect_pass_without_a_new_one(days):
    await days.run(listing(20))
    for recrawl in (True, False):
        with pytest.raises(SuspectPass, match="pass 2"):
            await days.run(listing(0), recrawl=recrawl)
    assert len(await days.changes(accept_changes=True)) == 20
    assert (days.web.visits, days.engine.stats.finish_reason) == ([], "finished")
    assert await days.changes() == []


@pytest.mark.parametrize(("before", "after"), [(20, 10), (12, 3), (4, 1)])
async def test_half_or_a_few_items_gone_are_not_suspect(days, before, after):
    await days.run(listing(before))
    assert len(await days.changes(listing(after))) == before - after


@pytest.mark.parametrize("options", [{"recrawl": True}, {"pipeline": [Changes("sku")]}])
@pytest.mark.parametrize(
    ("state", "message"), [(None, "needs a state"), ("redis://127.0.0.1:1", "a Redis state yet")]
)
async def test_only_a_state_file_will_do(options, state, message):
    with pytest.raises(SettingsError, match=message):
        await Engine(frontier_db=state, **options).run(Shop())
