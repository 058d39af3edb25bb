"""A page that could not be read says nothing about its items."""

import pytest

from chaser_trio import Changes, CrawlTrapper, SettingsError, SitemapTrapper, SuspectPass
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.state.sqlite import statefile
from chaser_trio.testing import FakePage
from tests.passes.shop import BROKEN, page
from tests.support.sites import A, bounded

pytestmark = pytest.mark.trio

MENU = page("", "about")
LISTING = {
    "": MENU + page("2", a=1, b=1, c=1, d=1),
    "2": MENU + page("3", e=1, f=1),
    "3": MENU + page(g=1),
    "about": MENU,
    "login": "<form>",
}
SOMETHING_ELSE = ["", f"{MENU}Back soon", FakePage.redirect("/login"), FakePage.redirect("/")]


@pytest.mark.parametrize("answer", SOMETHING_ELSE)
async def test_a_page_that_answers_with_something_else_for_a_day_loses_no_item(days, answer):
    await days.run(LISTING)
    assert await days.changes({"2": answer}) == []
    assert "3 kept because of failures; 3 items of those on or behind" in str(days.engine.stats)
    assert await days.changes(recrawl=False, retry_failed=True) == []
    assert await days.changes(LISTING) == await days.changes({"2": answer}) == []
    assert await days.changes() == ["gone e", "gone f", "gone g"]


async def test_a_notice_in_the_sites_layout_hides_the_pages_behind_it(days):
    products = {f"p{n}": MENU + page(**{f"s{n}": 1}) for n in range(6)}
    shelves = {"x": MENU + page("p0", "p1"), "y": MENU + page("p2", "p3", "p4", "p5")}
    await days.run({"": MENU + page("x", "y"), "about": MENU} | shelves | products)
    assert await days.changes({"x": MENU}) == []
    assert await days.changes({"x": MENU + page("p1")}) == ["gone s0"]


async def test_a_link_may_have_moved_to_a_shelf_that_failed(days):
    products = {f"p{n}": page(**{f"s{n}": 1}) for n in range(4)}
    await days.run({"": page("p0", "p1", "2"), "2": page("p2", "p3")} | products)
    assert await days.changes({"": page("p0", "2"), "2": BROKEN}) == []
    assert await days.changes({"2": page("p2", "p3")}) == ["gone s1"]


def shop(products, price="price", others=4):
    pages = {f"p{n}": f"<h1>Cup {n}</h1><p class={price}>{n}" for n in range(products)}
    pages |= {f"about{n}": f"<h1>About {n}</h1>" for n in range(others)}
    return pages | {"": "<h1>Shop</h1>" + page(*pages)}


def rows_of_pages(key):
    trapper = no_code_trapper([f"{A}/"], fields={"title": "h1", "price": ".price"})
    return {"trapper": trapper, "pipeline": [Changes(key, ignore=["url"])]}


@pytest.mark.parametrize("key", ["url", "title"])
async def test_a_block_page_is_no_item_and_a_blocked_small_shop_is_suspect(days, key):
    blocked = "<h1>Access denied</h1>"
    await days.run(site := shop(12, others=0), **rows_of_pages(key))
    assert await days.run({"p3": blocked}, **rows_of_pages(key)) == []
    for _ in range(2):
        with pytest.raises(SuspectPass, match=r"13 of 13 known items .* something else"):
            await days.run({"": blocked}, **rows_of_pages(key))
    assert await days.run(site, **rows_of_pages(key)) == []


@pytest.mark.parametrize("products", [30, 12])
async def test_a_lost_field_is_suspect_and_is_recorded(days, products):
    await days.run(shop(products), **rows_of_pages("url"))
    with pytest.raises(SuspectPass, match=f"price is empty in {products} of the {products} "):
        await days.run(shop(products, "cost"), **rows_of_pages("url"))
    assert (await days.passes())[-1].lost_fields == ("price",)
    with statefile.for_reading(days.state) as db:
        [(fields,)] = db.execute("SELECT fields FROM known_items WHERE url = ?", [f"{A}/p7"])
    assert '"price":"7"' in fields


async def test_a_field_that_few_items_had_may_go_only_if_their_pages_have_lost_it(days):
    def run(offer):
        cups = {f"p{n}": f"<h1>Cup {n}</h1>{offer.format(n=n)}" for n in range(4)}
        return days.run(shop(4, others=5) | cups, **rows_of_pages("url"))

    await run("<p class=price>{n}.50")
    with pytest.raises(SuspectPass, match="price is empty in 4 of the 4 "):
        await run("<p class=cost>{n}.50")
    assert len(await run("<p>Sold out")) == 4


async def test_the_end_of_a_sale_is_no_lost_field(days):
    def run(offer):
        cups = "".join(f"<li><h3>Cup {n}</h3>{offer.format(n=n)}" for n in range(3))
        mugs = "".join(f"<li><h3>Mug {n}</h3><b>£2{n}</b>" for n in range(4))
        fields = {"title": "h3", "price": "b", "was": "s", "badge": "i"}
        trapper = no_code_trapper([f"{A}/"], each="li", fields=fields)
        site = {"": f"<nav>Sale</nav><ul>{cups}{mugs}"}
        return days.run(site, trapper=trapper, pipeline=[Changes("title")])

    await run("<s>£1{n}</s><b>£5</b><i>Sale</i>")
    assert len(await run("<b>£1{n}</b>")) == 3


def items(response):
    return [{"sku": li.attrib["id"], "price": li.text()} for li in response.css("li")]


async def test_a_sitemap_that_ends_in_the_middle_has_failed(days):
    whole = "<urlset>" + "".join(f"<url><loc>{A}/{n}</loc></url>" for n in range(6)) + "</urlset>"
    trapper = SitemapTrapper(sitemap_urls=[f"{A}/map.xml"], parse_item=items)
    site = {str(n): page(**{f"s{n}": 1}) for n in range(6)}
    await days.run(site | {"map.xml": whole}, trapper=trapper)
    for _ in range(3):
        assert await days.changes({"map.xml": whole[:120]}, trapper=trapper) == []
        assert days.engine.stats.failed == {"sitemap cut short": 1}


async def test_items_of_pages_that_are_now_avoided_are_not_gone(days):
    tool = "index.php?title=Cups&action=history"
    site = {"": page(tool, "p1"), tool: page(x=1, y=2), "p1": page(a=1)}
    trapper = CrawlTrapper(start_urls=[A], parse_item=items)
    await days.run(site, trapper=trapper, trap_guards=False)
    assert await days.changes(trapper=trapper) == []
    assert "2 items no longer watched" in str(days.engine.stats)
    assert await days.changes({"p1": None}, trapper=trapper) == ["gone a"]


def mugs(*prices):
    return "".join(page(mug=price) for price in prices)


async def moves(days, edits):
    rows = await days.run(edits)
    return [(r["_change"], r["_previous"] and r["_previous"]["price"], r["price"]) for r in rows]


async def test_items_that_share_a_key_are_compared_as_a_group(days, caplog):
    assert len(await days.run({"": mugs(5, 9)})) == 2
    assert "share a key" in caplog.text and "key='sku'" in caplog.text
    assert await moves(days, {"": mugs(5, 8)}) == [("changed", "9", "8")]
    assert await moves(days, {"": mugs(6, 7)}) == [("changed", "5", "6"), ("changed", "8", "7")]
    assert await moves(days, {"": mugs(7, 1, 6)}) == [("new", None, "1")]
    assert await moves(days, {"": mugs(1, 6)}) == [("gone", None, "7")]
    assert await moves(days, {"": mugs(6, 6)}) == [("changed", "1", "6")]
    assert await moves(days, {"": mugs(6, 2)}) == [("changed", "6", "2")]


async def test_a_group_is_paired_by_page_and_keeps_what_was_unread(days):
    await days.run({"": page("p1", "p2"), "p1": mugs(5), "p2": mugs(9)})
    assert await moves(days, {"p1": BROKEN, "p2": mugs(4)}) == [("changed", "9", "4")]
    assert await moves(days, {"p1": mugs(5)}) == []


async def test_no_piece_of_a_page_is_lost_and_an_edit_finds_its_piece(days):
    from chaser_trio.no_code.markdown_rows import MarkdownRows

    def run(*sections):
        text = "".join(f"<h2>{name}</h2><p>{words}</p>" for name, words in sections)
        trapper = no_code_trapper([f"{A}/"], markdown=MarkdownRows(content=["body"], sections=True))
        return days.run({"": text}, trapper=trapper, pipeline=[Changes("url")])

    rules = [(f"Rule {n}", f"A client must send header {n}.") for n in range(5)]
    assert len(await run(*rules)) == 5
    rules[3] = ("Rule 3", "A client must NOT send header 3.")
    new, changed = await run(("Preface", "Read this first."), *rules)
    assert (new["_change"], "Read this first" in new["markdown"]) == ("new", True)
    assert "must send header 3" in changed["_previous"]["markdown"]


async def test_a_key_may_have_several_fields(days):
    def run(edits):
        return days.changes(edits, pipeline=[Changes(("sku", "price"))])

    assert await run({"": mugs(5, 9) + page(cup="")}) == ["new cup", "new mug", "new mug"]
    assert await run({"": mugs(5, 8) + page(cup="")}) == ["gone mug", "new mug"]
    for wrong in ((), ("sku", 1)):
        with pytest.raises(SettingsError, match="tuple of names"):
            Changes(wrong)


def keyed(key):
    return {"pipeline": [lambda item: item | {"name": item["sku"].upper()}, Changes(key)]}


@pytest.mark.parametrize("pages", [0, 1])
async def test_the_key_may_change_between_passes_or_within_one(days, pages):
    await days.run(LISTING, **keyed("sku"))
    if pages:
        await days.run(max_pages=pages, **keyed("sku"))
    edits = {"2": MENU + page("3", e=2, f=1), "3": BROKEN}
    assert await days.changes(edits, **keyed("name")) == ["changed e"]
    assert await days.changes(LISTING, **keyed(("name", "sku"))) == ["changed e"]


async def test_a_key_that_cannot_be_carried_over_is_refused(days):
    await days.run(LISTING)
    await days.run(max_pages=1)
    with pytest.raises(SettingsError, match="finish this pass with the key that it began with"):
        await days.run(**keyed("name"))
    with pytest.raises(SuspectPass, match="the key has changed"):
        await days.run(pipeline=[Changes(lambda item: item["sku"].upper())])
    assert await days.changes() == []


async def test_changes_turned_on_within_a_pass_gives_no_false_row(days):
    await days.run(LISTING, pipeline=[], max_pages=1)
    assert await days.changes() == ["new e", "new f", "new g"]
    assert await days.changes() == []
    assert await days.changes({"": LISTING[""] + page(h=1)}) == ["new h"]


async def test_large_changes_are_read_a_few_at_a_time(days, monkeypatch):
    from chaser_trio.passes.ledger import Ledger

    sizes, real = [], Ledger.changes

    def noted(*args):
        sizes.append(len(batch := real(*args)))
        return batch

    monkeypatch.setattr(Ledger, "changes", noted)
    site = {"": page(**{f"s{n}": "x" * 600 for n in range(5)})}
    assert len(await days.run(site, actors=bounded(change_bytes_per_batch=1000))) == 5
    assert sizes == [2, 2, 1, 0]


async def test_a_pass_that_was_left_at_a_limit_is_given_up_and_the_base_stays(days):
    from chaser_trio.api.passes import prepare_next

    await days.run(LISTING)
    await days.run(max_items=1)
    assert prepare_next(days.state, was_cut_short=True) == 3
    assert await days.changes({"3": MENU + page(g=2)}) == ["changed g"]
    assert days.engine.stats.pass_number == 3


async def test_a_suspect_pass_names_the_page_that_answered_with_something_else(days):
    await days.run(LISTING)
    with pytest.raises(SuspectPass, match=f"than before, as at {A}/\\. If the site has a bad day"):
        await days.run({"": "Back soon"})


@pytest.mark.parametrize(("answer", "passes"), [(BROKEN, 3), (MENU, 1)])
async def test_an_item_may_have_moved_to_a_further_page_that_was_never_read(days, answer, passes):
    await days.run(LISTING)
    edits = {"3": MENU + page("page/4", h=1), "page/4": answer}
    assert await days.changes(edits) == ["new h"]
    for _ in range(passes - 1):
        assert await days.changes() == await days.changes(recrawl=False, retry_failed=True) == []
    assert await days.changes({"page/4": page(g=1)}) == []


@pytest.mark.parametrize("links", [("x", "x"), ("x", "y")])
async def test_other_new_pages_that_fail_delay_a_removal_by_one_pass(days, links):
    await days.run({"": page(a=1, b=1), "x": BROKEN, "y": BROKEN})
    assert await days.changes({"": page(links[0], a=1)}) == []
    assert await days.changes({"": page(links[1], a=1)}) == ["gone b"]


async def test_a_page_that_has_always_failed_delays_nothing(days):
    await days.run({"": page("page/2", a=1, b=1), "page/2": BROKEN})
    assert await days.changes({"": page("page/2", a=1)}) == ["gone b"]


async def test_items_that_were_not_watched_are_not_new_on_another_page(days):
    await days.run(LISTING, pipeline=[], max_pages=1)
    await days.run()
    moved = {"": MENU + page("2", a=1, b=1, c=1), "2": MENU + page("3", d=1, e=1, f=1)}
    assert await days.changes(moved) == []
    assert "4 items not called new" in str(days.engine.stats)


@pytest.mark.parametrize("is_from_format_2", [False, True])
async def test_a_key_is_known_again_under_a_new_signature(days, monkeypatch, is_from_format_2):
    def signed(day):
        return {"": page(**{f"{A}/{n}.pdf?Expires={day}&Signature={day}": 1 for n in "ab"})}

    with monkeypatch.context() as patch:
        if is_from_format_2:
            patch.setattr("chaser_trio.passes.rules.unsigned", str)
            patch.setattr("chaser_trio.passes.keys.use_key", lambda *_: None)
        assert len(await days.run(signed(1))) == 2
    assert await days.changes(signed(2)) == []
