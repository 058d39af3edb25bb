"""What another version reads otherwise is no change. `tests/promises` has a real release's data."""

import sqlite3
from contextlib import closing, suppress

import pytest

from chaser_trio import Changes, FetchFailed, SuspectPass, Trapper
from chaser_trio.passes.same_text import same_text
from chaser_trio.testing import FakePage
from tests.passes.shop import BROKEN, Days, Shop, page
from tests.support.sites import A

pytestmark = pytest.mark.trio


def tagged(body):
    def answer(visit):
        tag = f'"{hash(body)}"'
        is_same = visit.headers.get("if-none-match") == tag
        return FakePage(status=304) if is_same else FakePage(body, headers={"ETag": tag})

    return answer


class NewShop(Shop):
    """Stands for a release that reads prices otherwise."""

    name = "Shop"

    def parse(self, response):
        for each in super().parse(response):
            yield each | {"price": f"{each['price']}.00"} if isinstance(each, dict) else each


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setattr("chaser_trio.actors.pipeline.passes.VERSION", "99")


@pytest.fixture
async def shop(tmp_path):
    days = Days(tmp_path)
    pages = {"": page("p1", "p2"), "p1": page(a=1), "p2": page(b=2)}
    await days.run({path: tagged(body) for path, body in pages.items()})
    return days


async def test_a_change_of_the_users_own_code_is_reported(shop):
    assert await shop.changes(trapper=NewShop()) == ["changed a", "changed b"]


async def test_only_a_page_that_has_changed_gives_a_row_and_the_rest_is_counted(shop, upgrade):
    upgrade()
    assert await shop.changes({"p2": tagged(page(b=3))}, trapper=NewShop()) == ["changed b"]
    assert "1 item not called changed" in str(shop.engine.stats)
    [row] = await shop.run({"p1": tagged(page(a=5))}, trapper=NewShop())
    assert row["_previous"] == {"price": "1.00"}


async def test_a_page_that_fails_in_the_first_pass_is_reread_later(shop, upgrade):
    upgrade()
    working = shop.pages["p2"]
    assert await shop.changes({"p2": BROKEN}, trapper=NewShop()) == []
    assert await shop.changes({"p2": working}, trapper=NewShop()) == []
    assert shop.engine.stats.changes["reread"] == 1


async def test_a_change_that_another_crawl_has_put_in_the_cache_is_reported(shop, upgrade):
    upgrade()
    other = {"frontier_db": shop.state.with_name("other"), "cache_dir": f"{shop.state}-cache"}
    state, shop.state = shop.state, other.pop("frontier_db")
    await shop.run({"p2": tagged(page(b=3))}, **other)
    shop.state = state
    assert await shop.changes() == ["changed b"]


async def test_an_item_that_was_only_kept_is_still_reported_as_gone(tmp_path, upgrade):
    days, second = Days(tmp_path), tagged(page(c=3, d=4))
    await days.run({"": tagged(page("2", a=1, b=2)), "2": second})
    assert await days.changes({"": tagged(page("2", a=1)), "2": BROKEN}) == []
    upgrade()
    assert await days.changes({"2": second}) == ["gone b"]


class Indirect(Trapper):
    start_urls = [f"{A}/"]

    def parse(self, response):
        yield response.follow("/passed", self.passed, meta={"price": response.text})
        yield response.follow("/fetching", self.fetching)

    def passed(self, response):
        yield {"sku": "passed", "price": response.meta["price"]}

    async def fetching(self, response):
        yield {"sku": "fetched", "price": (await self.fetch("/price")).text}


async def test_a_value_from_elsewhere_may_change_while_its_page_does_not(tmp_path, upgrade):
    days = Days(tmp_path)
    pages = dict.fromkeys(("", "passed", "fetching", "price"), tagged("1"))
    await days.run(pages, trapper=Indirect())
    upgrade()
    changes = await days.changes(dict.fromkeys(("", "price"), tagged("2")), trapper=Indirect())
    assert changes == ["changed fetched", "changed passed"]


class Lists(Trapper):
    start_urls = [f"{A}/"]
    unit = ""

    async def parse(self, response):
        size = None
        with suppress(FetchFailed):
            size = (await self.download("/prices.txt")).size
        yield {"sku": "list", "price": f"{size}{self.unit}"}


@pytest.mark.parametrize("serve", [tagged, str])
@pytest.mark.parametrize("is_from_format_2", [False, True])
@pytest.mark.parametrize(("prices", "rows"), [("1", []), ("12", ["changed list"])])
async def test_a_page_that_downloads_is_the_same_if_its_files_are(
    tmp_path, upgrade, serve, is_from_format_2, prices, rows
):
    days, files = Days(tmp_path), {"files_dir": tmp_path / "files"}
    await days.run({"": tagged("<p>Prices"), "prices.txt": serve("1")}, trapper=Lists(), **files)
    if is_from_format_2:
        with closing(sqlite3.connect(days.state)) as db, db:
            older = "json_quote(json_remove(json_extract(value, '$'), '$.since') || '')"
            db.execute(f"UPDATE records SET value = {older} WHERE instr(value, 'sha256')")
    upgrade()
    trapper = Lists(unit=" bytes")
    assert await days.changes({"prices.txt": serve(prices)}, trapper=trapper, **files) == rows


async def test_a_file_that_is_back_is_a_change(tmp_path, upgrade):
    days, options = Days(tmp_path), {"files_dir": tmp_path / "files", "trapper": Lists()}
    await days.run({"": tagged("<p>Prices"), "prices.txt": tagged("1")}, **options)
    assert await days.changes({"prices.txt": None}, **options) == ["changed list"]
    upgrade()
    assert await days.changes({"prices.txt": tagged("1")}, **options) == ["changed list"]


class Posts(Trapper):
    start_urls = [f"{A}/"]
    query = "p"

    def parse(self, response):
        yield from response.follow_all("a")
        if lines := [each.text() for each in response.css(self.query)]:
            yield {"sku": response.url.removeprefix(f"{A}/"), "text": "\n".join(lines)}


@pytest.mark.parametrize("first_run", [None, 4])
async def test_a_passage_is_looked_for_on_every_page_that_is_not_stored(
    tmp_path, upgrade, monkeypatch, first_run
):
    def post(name, comment=SHOWN):
        html = f"<p class=own>Post {name}<p class=own>Its text<p>{comment}"
        return FakePage(html, headers={"Cache-Control": "no-store"})

    monkeypatch.setattr("chaser_trio.passes.uncached.MOST_PAGES", 2)
    days = Days(tmp_path)
    await days.run({"": page(*"abcde")} | {name: post(name) for name in "abcde"}, trapper=Posts())
    upgrade()
    days.pages["b"] = post("b", comment="")
    if first_run:
        await days.run(trapper=Posts(query=".own"), max_pages=first_run)
    assert await days.changes(trapper=Posts(query=".own")) == ["changed b"]


class Blind(Shop):
    name = "Shop"

    def product(self, response):
        return []


async def test_a_callback_that_gives_nothing_leaves_the_base_as_it_was(tmp_path, upgrade):
    days, paths = Days(tmp_path), [f"p{n}" for n in range(5)]
    await days.run({"": page(*paths)} | {p: tagged(page("", **{p: 1})) for p in paths})
    upgrade()
    with pytest.raises(SuspectPass):
        await days.run(trapper=Blind())
    assert await days.changes() == []


async def test_a_copy_of_the_items_gets_every_difference(tmp_path, upgrade):
    days, stage = Days(tmp_path), Changes("sku")
    stage._feeds_a_copy = True
    await days.run({"": tagged(page(a=1))}, pipeline=[stage])
    upgrade()
    assert await days.changes(trapper=NewShop(), pipeline=[stage]) == ["changed a"]


@pytest.mark.parametrize(
    ("known", "seen", "same"),
    [
        (["1. a\n2. *b*"], ["3. a\n\n9. b"], ({0}, {0})),
        (["a\nb"], ["```py\na\nb\n```"], ({0}, {0})),
        (["# A", "## B\nc", "d\ne"], ["# A\n\n## B\nc", "d\nf"], ({0, 1}, {0})),
        (["a\nb c"], ["a\nb", "c"], ({0}, {0, 1})),
        (["a\nb"], ["a\nb c"], (set(), set())),
        (["a\nb c"], ["a\nb"], (set(), set())),
        (["a\n5\nb\n6"], ["a\n6\nb\n5"], (set(), set())),
        (["a\n$5"], ["a\n€5"], (set(), set())),
        (["a\n5"], ["a\n-5"], (set(), set())),
        (["4*"], ["4"], (set(), set())),
    ],
)
async def test_texts_are_the_same_but_for_markup_and_cuts(known, seen, same):
    items = [{n: {"text": text} for n, text in enumerate(texts)} for texts in (known, seen)]
    assert same_text(*items, page_text=str) == same


async def test_the_same_text_does_not_hide_another_fields_change():
    known, seen = ({0: {"text": "a\nb", "price": price}} for price in (5, 6))
    assert same_text(known, seen, page_text=str) == (set(), set())


async def test_a_heading_that_joins_a_changed_section_is_not_gone():
    known = {0: {"text": "# A", "path": ["A"]}, 1: {"text": "## B\nc", "path": ["A", "B"]}}
    seen = {0: {"text": "# A\n## B\nd", "path": ["A", "B"]}}
    assert same_text(known, seen, page_text=str) == ({0}, set())


COMMENT = "Thank you, [Ann](https://a.example/ann), this is just how I will do it from now on."
SHOWN = "Out of stock. Comments Thank you, Ann, this is just how I will do it from now on."


@pytest.mark.parametrize(
    ("known", "shown", "same"),
    [
        ([f"a\nb\n## Comments\n{COMMENT}"], SHOWN, ({0}, {0})),
        (["a\nb", f"## Comments\n{COMMENT}"], SHOWN, ({0, 1}, {0})),
        ([f"a\nb\n## Comments\n{COMMENT}"], "Comments", (set(), set())),
        (["a\nb", COMMENT], SHOWN, ({0}, {0})),
        (["a\nOut of stock\nb"], SHOWN, (set(), set())),
    ],
)
async def test_a_passage_that_the_page_still_shows_was_only_left_out(known, shown, same):
    items = {n: {"text": text} for n, text in enumerate(known)}
    assert same_text(items, {0: {"text": "a\nb"}}, lambda: shown) == same
