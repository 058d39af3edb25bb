from datetime import date
from decimal import Decimal

import pytest

from chaser_trio.testing import FakeResponse

SITE = "https://shop.example"
MENU = "".join(f"<li><a href=/c/{n}>A long name of category {n}</a></li>" for n in range(30))


def page(content, path="/books/"):
    html = f"""<html lang=en-GB><nav><ul>{MENU}</ul></nav>
        <div class=with-sidebar><div class=sidebar><ul>{MENU}</ul></div>
        <div><h1>Books</h1>{content}</div></div><footer><ul>{MENU}</ul></footer>"""
    return FakeResponse(SITE + path, html=html)


def card(n, price="£5.00", classes="card"):
    return f"""<article class="{classes}"><a href=/b/{n}><img data-src=/i/{n}.jpg></a>
        <h3><a href=/b/{n} title="The Quiet Harbour {n}">The Quiet ...</a></h3>
        <p>by <a href=/author/{n}>Writer {n}</a></p><p>{price}</p>
        <a href="/cart?add={n}">Add to basket</a></article>"""


def urls_of(response):
    return [record["url"].removeprefix(SITE) for record in response.records()]


def test_an_entry_has_its_whole_title_its_price_and_its_image():
    assert page(card(1) + card(2)).records()[0] == {
        "url": f"{SITE}/b/1",
        "title": "The Quiet Harbour 1",
        "text": "The Quiet ... by Writer 1 £5.00 Add to basket",
        "price": Decimal("5.00"),
        "currency": "GBP",
        "image": f"{SITE}/i/1.jpg",
    }


@pytest.mark.parametrize("count", [0, 1, 2, 9])
def test_the_list_is_found_beside_longer_menus_however_short_it_is(count):
    assert urls_of(page("".join(map(card, range(count))))) == [f"/b/{n}" for n in range(count)]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    "entry", ["<li><a href=/b/{}>Act</a>", "<li class=col-md-3>" + card("{0}")]
)
def test_a_last_page_of_bare_links_or_narrow_cells_is_not_lost(entry, count):
    entries = "".join(map(entry.format, range(count)))
    assert urls_of(page(f"<ol>{entries}</ol>")) == [f"/b/{n}" for n in range(count)]


@pytest.mark.parametrize("count", [1, 3])
def test_an_entry_called_owner_and_name_is_about_the_name(count):
    entry = """<div class=item><div class=title><a href=/ann>ann</a> /
        <a href=/ann/oak{0}>oak{0}</a></div><p>Tables of the tides</p></div>"""
    records = page("".join(map(entry.format, range(count)))).records()
    found = [(record["url"], record["title"]) for record in records]
    assert found == [(f"{SITE}/ann/oak{n}", f"oak{n}") for n in range(count)]


def test_the_rows_of_a_grid_and_a_pinned_entry_are_one_list():
    rows = f"<div>{card(0, classes='pinned card')}{card(1)}</div><div>{card(2)}{card(3)}</div>"
    assert urls_of(page(rows)) == ["/b/0", "/b/1", "/b/2", "/b/3"]


@pytest.mark.parametrize(
    "price",
    [
        "<del>£9.00</del> £5.00",
        "<span class=old-price>£4.00</span> £5.00",
        "£5.00 + £2.00 delivery",
        "£5.00 (£1.00 / kg)",
        "£5.00, save £4.00",
        "£5.00 - £8.00",
        "<span class=price><del>9.00</del> 5.00</span>",
        "£5.00 or 4 x £1.25",
    ],
)
def test_the_price_is_what_one_pays_now(price):
    assert page(card(1, price) + card(2)).records()[0]["price"] == 5


def test_all_entries_have_a_field_that_one_has():
    posts = """<div class=post><h2><a href=/1>Gifts under £50</a></h2><p>03/04/2026</p></div>
        <div class=post><h2><a href=/2>What we did on 9 May 2020</a></h2><p>Oak and iron.</div>"""
    first, second = page(posts).records()
    assert list(first) == list(second) == ["url", "title", "text", "date"]
    assert (first["date"], second["date"]) == (date(2026, 4, 3), None)


def test_a_row_of_a_table_has_its_columns_and_needs_no_link():
    rows = """<tr><td><a href=/a.pdf>Act on casks</a><td rowspan=2>2020<td>£5
        <tr><td>Act on hoops<td>£6"""
    first, second = page(f"<table><tr><th>Act<th>Year<th>Price{rows}</table>").records()
    assert (first["url"], first["Act"], first["Year"]) == (f"{SITE}/a.pdf", "Act on casks", "2020")
    assert (second["url"], second["Year"], second["Price"]) == (None, "2020", "£6")
    assert "price" not in second  # SQL would take it for `Price`


def test_entries_that_share_a_link_or_have_none_are_all_there():
    def quotes(link):
        words = "The world as we have made it is a process of our thinking, number"
        block = "<div class=quote><span>{} {}</span><small>by Ann {}</small></div>"
        return page("".join(block.format(words, n, link.format(n // 2)) for n in range(6)))

    assert len(quotes("<a href=/about/{}>(about)</a>").records()) == 6
    assert [record["url"] for record in quotes("").records()] == [None] * 6


def test_an_entry_that_lacks_its_link_keeps_its_place():
    titles = [f"<a href=/{n}>Act on casks {n}</a>" if n % 4 else f"Lost act {n}" for n in range(12)]
    rows = "".join(f"<li><h3>{title}</h3><p>Of oak and iron.</p>" for title in titles)
    records = page(f"<ul>{rows}<li>Advertisement</ul>").records()
    assert [record["title"].split()[-1] for record in records] == list(map(str, range(12)))


def test_what_is_not_html_has_no_list():
    response = FakeResponse(body=b"{}", headers={"Content-Type": "application/json"})
    assert (response.records(), response.next_page, response.article) == ([], None, None)


@pytest.mark.parametrize(
    ("path", "pager", "expected"),
    [
        ("/books/", "<link rel=next href=?after=x7>", "/books/?after=x7"),
        ("/books/", "<a href=page-2.html>next</a>", "/books/page-2.html"),
        ("/", "<li class=next><a href=/all/page-2.html>next</a>", "/all/page-2.html"),
        ("/b?p=2", "<a href=?p=1>1</a> <b>2</b> <a href=?p=3>3</a> <a href=?p=4>4</a>", "/b?p=3"),
        ("/b", "<a href=?seite=2>Nächste Seite</a>", "/b?seite=2"),
        ("/b", "<a href=?page=2>›</a> <a href=?page=9>»</a>", "/b?page=2"),
        ("/page/2/", "<a href=/page/3/>« Older</a><a class=next href=/>Newer</a>", "/page/3/"),
        ("/b?p=3", "<a href=?p=1>1</a> <a href=?p=2>2</a> <b>3</b> <a href=#>Next</a>", None),
        ("/b?p=3", "<a href=?p=3>Next</a>", None),
        ("/b", "<a href=//other.example/b?page=2>Next</a>", None),
        ("/oak/", "<a rel=next href=/iron/>Iron</a>", None),
        ("/post-1/", "<a rel=next href=/post-2/>Next post</a>", None),
        ("/forum/", "<p class=pager><a href=/t/9?page=2>2</a> <a href=/t/9?page=3>3</a>", None),
    ],
)
def test_the_next_page(path, pager, expected):
    assert page(pager, path).next_page == (expected and SITE + expected)


@pytest.mark.parametrize(
    "heading", ["<h2>Related posts</h2>", "<div><h2>You may also like…</h2></div>"]
)
def test_suggestions_are_not_the_pages_list(heading):
    suggested = f"{heading}<div>{''.join(map(card, range(5)))}</div>"
    found = page(f"<div>{card(8)}{card(9)}</div>{suggested}").records()
    assert [row["url"] for row in found] == [f"{SITE}/b/8", f"{SITE}/b/9"]
    assert FakeResponse(SITE, html=f"<h1>A book</h1><p>Its story.</p>{suggested}").records() == []


def test_a_page_about_one_thing_is_not_its_own_entry():
    html = "<article><h1>Bung</h1><p>£3.00</p><p><a href=/reviews/add>Write a review</a></article>"
    assert FakeResponse(SITE, html=html).records() == []


SUMMARY = "A cooper bends the staves over a fire."
PROSE = f"<p>{' '.join([SUMMARY] * 30)}</p>"


def teaser(n, before="", after="", summary=SUMMARY):
    return f"<article><h2><a href=/p/{n}>Cask {n}</a></h2>{before}<p>{summary}</p>{after}</article>"


COMMENTS = "".join(f"<li class=comment><a href=//r{n}.example>Bo</a>{PROSE}" for n in range(9))


def post(more):
    byline = "<h1>Oak</h1><p>By Ann Smith on 4 March 2026</p>"
    return FakeResponse(f"{SITE}/oak/", html=f"<main><article>{byline}{PROSE}{more}</article>")


@pytest.mark.parametrize(
    "more",
    [
        f"<ol class=comment-list>{COMMENTS}",
        f"<div class=wp-block-comments><ol>{COMMENTS}",
        "<ul><li><a href=/t/oak>Oak</a><li><a href=/t/iron>Iron</a></ul>",
        "".join(f"<p>See <a href=/p/{n}>cask {n}</a>. {SUMMARY * 9}</p>" for n in range(9)),
    ],
    ids=["comments", "a block theme's comments", "tags", "paragraphs"],
)
def test_what_goes_with_a_post_is_no_list(more):
    assert post(more).records() == []


def test_a_table_or_a_long_list_in_a_post_is_one():
    assert len(post("<table><tr><th>Cask<th>Year" + "<tr><td>Tun<td>1999" * 3).records()) == 3
    links = "".join(f"<li><a href=/f/{n}.pdf>Form {n}</a>" for n in range(8))
    assert len(post(f"<ul>{links}</ul>").records()) == 8


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_post_that_is_featured_above_the_list_is_its_first_entry(count):
    rest = "".join(f"<li>{teaser(n)}" for n in range(1, count))
    html = f"<aside id=featured>{teaser(0)}</aside><ol>{rest}</ol><aside>{teaser(9)}</aside>"
    assert urls_of(page(html)) == [f"/p/{n}" for n in range(count)]


def test_a_posts_entry_is_the_same_under_two_themes():
    stamp = "2026-03-04T10:30:00Z"
    old = f"<div class=post-info><abbr title={stamp}>4 March 2026</abbr> In Wood</div>"
    new = f"<footer><time datetime={stamp}>Wed</time> By Ann</footer>"
    before = page("".join(teaser(n, old, f"<a href=/p/{n}>Read more</a>") for n in range(3)))
    after = page("".join(teaser(n, after=new) for n in range(3)))
    assert before.records() == after.records()
    assert after.records()[0]["text"] == f"Cask 0 {SUMMARY}"


def test_what_a_summary_mentions_is_not_the_posts_price_or_date():
    entry = {"after": "<p>4 March 2026</p>", "summary": "A tun cost £12.50 on 3 June 2019."}
    first, _ = page(teaser(1, **entry) + teaser(2, **entry)).records()
    assert (first["date"], first.get("price")) == (date(2026, 3, 4), None)


def test_a_post_called_next_steps_is_not_the_next_page():
    entry = "<h2><a href=/?p=31>Next steps</a></h2>"
    assert page(f"{entry}<a href=/index2.html>›</a>", "/").next_page == f"{SITE}/index2.html"
    assert page(entry, "/").next_page is None


def test_paragraphs_that_start_with_their_links_are_entries():
    acts = "".join(f"<p><a href=/{n}.pdf>Act {n}</a> {SUMMARY * 9}</p>" for n in range(9))
    assert len(post(acts).records()) == 9
