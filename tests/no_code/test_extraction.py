import datetime

import pytest

from chaser_trio import ChaserError, CrawlTrapper, Template
from chaser_trio.no_code.extraction import Extraction
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.policy.rendering import has_gained, need_of
from tests.extract.pages import page
from tests.trappers.crawling import SITE, links, run

HOME = f"{SITE}/"


def product(name, price="£5.00", more=""):
    return (
        f"<html lang=en><meta charset=utf-8><title>{name}</title>{more}<h1>{name}</h1>"
        f"<p class=price>{price}</p><p>In stock</p><button>Add to basket</button>"
    )


def listing(*names, more=""):
    entry = "<li><a href=/{0}><img src=/{0}.jpg></a><h3><a href=/{0}>The {0} ware</a></h3><p>£5.00"
    entries = "".join(map(entry.format, names))
    return f"<meta charset=utf-8><h1>All</h1><ul>{entries}</ul>{more}"


def extracting(kind, **options):
    return no_code_trapper([HOME], extraction=Extraction(kind), **options)


@pytest.mark.anyio
async def test_only_products_give_rows_and_fields_add_columns():
    pages = {"/": listing("a", "b", "c"), "/a": product("Cask"), "/b": "<h1>About</h1>"}
    done = await run(extracting("products", fields={"stock": "p + p"}), pages)
    assert [(i["url"], i["price"], i["stock"]) for i in done.items] == [
        (f"{SITE}/a", 5, "In stock")
    ]


@pytest.mark.anyio
async def test_a_product_under_several_urls_gives_one_row():
    canonical = "<link rel=canonical href=/cask>"
    pages = {
        "/": links("/cask", "/sale/cask", "/bung", "/new/bung", "/hoop1", "/hoop2"),
        "/cask": product("Cask", more=canonical),
        "/sale/cask": product("Cask", more=canonical) + "<p>On sale</p>",
        "/bung": product("Bung"),
        "/new/bung": product("Bung"),
        "/hoop1": product("Hoop") + "<p>It is of iron, and was made in the north.</p>",
        "/hoop2": product("Hoop") + "<p>It is of brass, and was made in the south.</p>",
    }
    done = await run(extracting("products"), pages)
    assert sorted(item["name"] for item in done.items) == ["Bung", "Cask", "Hoop", "Hoop"]
    assert done.skipped == {"same item": 2}


@pytest.mark.anyio
async def test_records_follow_only_the_next_page_and_have_their_own_files(tmp_path):
    pages = {
        "/": listing("a", "b", "c", more="<a rel=next href=/?page=2>Next</a>"),
        "/?page=2": listing("d", "e", "f"),
        **{f"/{name}.jpg": name.encode() for name in "abcdef"},
    }
    done = await run(extracting("records", download="img"), pages, files_dir=tmp_path)
    assert [(item["url"][-1], [path[-5:] for path in item["files"]]) for item in done.items] == [
        (name, [f"{name}.jpg"]) for name in "abcdef"
    ]
    assert [path for path in done.fetched if "." not in path] == ["/", "/?page=2"]


@pytest.mark.anyio
async def test_a_crawl_that_finds_nothing_says_what_the_pages_were():
    extraction = Extraction("articles")
    pages = {"/": listing("a", "b", "c"), **{f"/{n}": product(n) for n in "abc"}}
    await run(no_code_trapper([HOME], extraction=extraction), pages)
    [warning] = extraction.warnings()
    assert "no article was found on 4 pages. They seemed to be: 3 products, 1 list." in warning
    assert "--extract products" in warning


@pytest.mark.anyio
async def test_a_page_of_a_list_that_gives_no_row_is_counted():
    pages = {"/": listing(*"abc", more="<a rel=next href=/2>Next</a>"), "/2": "<h1>Closed</h1>"}
    done = await run(extracting("records"), pages)
    assert (len(done.items), done.stats.skipped) == (3, {"page with no list": 1})


def test_a_page_whose_price_a_script_fills_in_needs_the_browser():
    script = "<script src=/prices.js></script>"
    plain, rendered = page(product("Cask", "", script)), page(product("Cask", "£5", script))
    wanted = [Extraction("products").wanted]
    assert has_gained(need_of(plain, wanted), plain, rendered)
    assert need_of(rendered, wanted) is None


@pytest.mark.parametrize(("kind", "options"), [("product", {}), ("products", {"each": "li"})])
def test_mistakes_are_refused_at_once(kind, options):
    with pytest.raises(ChaserError, match="--extract"):
        extracting(kind, **options)


def test_a_field_may_end_in_a_type():
    fields = {"n": "b::number", "d": "i::date", "u[]": "a::url", "own": "::attr(data-n)::number"}
    html = "<html lang=de><p data-n=7><b>1.299 €</b><i>4. März 2026</i><a href=/x>x</a>"
    assert Template(fields, each="p").rows(page(html)) == [
        {"n": 1299, "d": datetime.date(2026, 3, 4), "u": ["https://books.example/x"], "own": 7}
    ]
    assert Template({"u": "::url"}, each="a").rows(page(html)) == [{"u": "https://books.example/x"}]


@pytest.mark.anyio
async def test_a_crawl_counts_the_values_that_stay_ambiguous():
    trapper = no_code_trapper([HOME], fields={"n": "b::number", "d": "i::date"})
    done = await run(trapper, {"/": "<b>1,299</b><i>03/04/2026</i>"})
    assert done.items == [{"url": HOME, "n": None, "d": None}]
    assert done.skipped == {"ambiguous number": 1, "ambiguous or partial date": 1}


@pytest.mark.anyio
async def test_articles_with_and_without_a_time_share_one_type():
    post = """<script type=application/ld+json>{{"@type": "BlogPosting", "headline": "Oak {0}",
        "author": "Ann Smith", "datePublished": "{0}"}}</script><article><h1>Oak {0}</h1><p>{1}"""
    days = {"/a": "2026-03-04", "/b": "2026-03-05T06:00Z"}
    pages = {path: post.format(day, "Oak and iron. " * 80) for path, day in days.items()}
    done = await run(extracting("articles"), {"/": links(*days), **pages})
    assert sorted(item["published"].isoformat() for item in done.items) == [
        "2026-03-04T00:00:00+00:00",
        "2026-03-05T06:00:00+00:00",
    ]


@pytest.mark.anyio
async def test_what_a_shop_does_not_tell_is_no_stale_selector():
    trapper = CrawlTrapper(start_urls=[HOME], parse_item=lambda response: response.product)
    done = await run(trapper, {"/": product("Cask")})
    assert (done.items[0].gtin, done.stats.empty_fields) == (None, ())


@pytest.mark.anyio
async def test_an_article_under_several_urls_gives_one_row():
    def post(word, head=""):
        byline = "<h1>Oak</h1><p>By Ann Smith on 4 March 2026</p>"
        return f"{head}<body class=single-post><article>{byline}<p>{f'Oak and {word}. ' * 80}"

    canonical = "<link rel=canonical href=/oak>"
    pages = {"/oak": post("iron", canonical), "/amp/oak": post("iron hoops", canonical)}
    pages |= {"/salt": post("salt"), "/new/salt": post("salt")}
    done = await run(extracting("articles"), {"/": links(*pages), **pages})
    assert sorted(item["url"].rpartition("/")[2] for item in done.items) == ["oak", "salt"]
    assert done.skipped == {"same item": 2}


@pytest.mark.anyio
@pytest.mark.parametrize("name", ["price", "price[]"])
@pytest.mark.parametrize(("price", "shells"), [("£5", 0), ("Loading...", 1), ("", 1)])
async def test_a_shell_is_missed_only_if_a_field_is_not_filled(name, price, shells):
    pages = {
        "/": f"<meta charset=utf-8><p>{price}</p><div id=app></div><script src=/a.js></script>"
    }
    done = await run(no_code_trapper([HOME], fields={name: "p"}), pages)
    assert done.stats.empty_shells == shells


@pytest.mark.anyio
async def test_a_spare_copy_of_jquery_makes_no_empty_shell():
    spare = """<script>window.jQuery || document.write('<script src=/j.js><\\/script>')</script>"""
    extraction = Extraction("products")
    pages = {"/": f"<h1>Basket</h1><div id=messages></div><p>It is empty.</p>{spare}"}
    done = await run(no_code_trapper([HOME], extraction=extraction), pages)
    assert done.stats.empty_shells == 0
    assert "1 other page" in extraction.warnings()[0]
