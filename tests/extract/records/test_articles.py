import json
from datetime import UTC, date, datetime

import pytest

from chaser_trio import Article, Engine, Trapper
from chaser_trio.testing import FakeResponse, FakeWeb

URL = "https://casks.example/oak-and-iron/"
PROSE = f"<p>{'A cooper bends the staves over a fire, and drives the hoops down. ' * 5}</p>" * 4


def page(body, head="", url=URL):
    title = "<title>Oak &amp; iron | Casks</title>"
    return FakeResponse(url, html=f"<html lang=en-GB><head>{title}{head}</head><body>{body}")


def post(byline, head="", after=""):
    logo = "<h1><a href=/>Casks</a></h1>"
    return page(f"{logo}<article><h1>Oak &amp; iron</h1>{byline}{PROSE}</article>{after}", head)


def marked(*objects):
    return f"<script type=application/ld+json>{json.dumps({'@graph': objects})}</script>"


def test_an_article_is_read_from_its_markup():
    head = marked(
        {
            "@type": "BlogPosting",
            "headline": "Oak &amp; iron - Casks",
            "author": [{"@id": "#ann"}, "Bo O&#039;Neil"],
            "datePublished": "2026-03-04T10:00:00Z",
            "dateModified": "2026-05-01",
        },
        {"@type": "Person", "@id": "#ann", "name": "Ann Smith"},
    )
    assert page(PROSE, head + "<meta property=og:site_name content=Casks>").article == Article(
        url=URL,
        title="Oak & iron",
        authors=["Ann Smith", "Bo O'Neil"],
        published=datetime(2026, 3, 4, 10, tzinfo=UTC),
        modified=date(2026, 5, 1),
    )


@pytest.mark.parametrize(
    ("byline", "authors"),
    [
        ("<p>By Ann Smith and Bo Jones on 4 March 2026</p>", ["Ann Smith", "Bo Jones"]),
        ("<p>Written by</p><p>Ann Smith, PhD</p><p>04/03/2026</p>", ["Ann Smith"]),
        ("<p>4 March 2026 · Ann Smith · 5 min read</p>", ["Ann Smith"]),
        ("<p><a rel=author href=/a>ann</a> <time datetime=2026-03-04>Wed</time></p>", ["ann"]),
        ("<p>Published 4 March 2026. Updated 9 May 2026</p>", []),
    ],
)
def test_an_article_with_no_markup_is_read_from_its_byline(byline, authors):
    article = post(byline).article
    assert (article.title, article.authors) == ("Oak & iron", authors)
    assert article.published == date(2026, 3, 4)


def test_the_day_of_a_change_is_not_the_day_of_publication():
    article = post("<p class=date>Updated 9 May 2026</p>").article
    assert (article.published, article.modified) == (None, date(2026, 5, 9))


def test_a_stamp_from_a_rebuild_gives_way_to_the_byline():
    head = marked({"@type": "Article", "datePublished": "2026-09-09"})
    assert post("<p>4 March 2026</p>", head).article.published == date(2026, 3, 4)


@pytest.mark.parametrize(("shortlink", "is_one"), [("/?p=12", True), ("/?p=13", False)])
def test_a_headline_may_lead_to_the_pages_own_shortlink(shortlink, is_one):
    headline = "<h1><a href='/?p=12'>Oak &amp; iron</a></h1>"
    body = f"<article>{headline}<p>By Ann Smith on 4 March 2026</p>{PROSE}</article>"
    assert bool(page(body, f"<link rel=shortlink href='{shortlink}'>").article) == is_one


def test_comments_and_teasers_lend_no_author_or_date():
    others = """<div id=comments><b class=author-name>Reader</b><time>1 May 2026</time></div>
        <article><h2><a href=/x>Hoops</a></h2><a rel=author>Bo</a><time>2 May 2026</time>"""
    article = post("", marked({"@type": "Article"}), others).article
    assert (article.authors, article.published) == ([], None)


@pytest.mark.parametrize(
    ("canonical", "url"),
    [("/oak/", "https://casks.example/oak/"), ("/", URL), ("https://other.example/oak/", URL)],
)
def test_the_url_is_the_canonical_one_unless_that_is_a_mistake(canonical, url):
    assert post("<p>4 March 2026", f"<link rel=canonical href={canonical}>").article.url == url


@pytest.mark.parametrize("text", ["<p>A cooper bends the staves.</p>", PROSE])
@pytest.mark.parametrize(
    ("path", "count"), [("/", 1), ("/tag/oak/", 1), ("/all/", 2), ("/all/", 5)]
)
def test_an_archive_is_no_article(path, count, text):
    entry = (
        "<article><h2><a href=/{0}>Cask {0}</a></h2><p>By Ann Smith, {0} May 2026</p>{1}</article>"
    )
    entries = "".join(entry.format(n + 1, text) for n in range(count))
    head = "<meta property=og:type content=article>"
    assert page(f"<h1>Posts</h1>{entries}", head, f"https://casks.example{path}").article is None


@pytest.mark.anyio
async def test_an_article_is_an_item():
    response = post("<p>4 March 2026, 10:30</p>")
    trapper = Trapper(start_urls=[URL], parse=lambda response: response.article)
    [item] = await Engine(transport=FakeWeb({URL: response.text})).run(trapper)
    assert item.published == datetime(2026, 3, 4, 10, 30, tzinfo=UTC)


def test_a_plain_page_is_no_article():
    assert page(f"<h1>About us</h1>{PROSE}").article is None


def test_a_post_that_was_never_changed_has_no_modified():
    article = post(
        'By Ann Smith <time class="published updated" datetime=2026-03-04></time>'
    ).article
    assert (article.published, article.modified) == (date(2026, 3, 4), None)


@pytest.mark.parametrize("head", ["", marked({"@type": "Article", "datePublished": "2026-03-04"})])
def test_a_day_that_the_text_mentions_is_not_that_of_publication(head):
    text = f"<p>We bought the tun on 3 June 2019.</p>{PROSE}<p><time>4 March 2026</time></p>"
    assert post(text, head).article.published == date(2026, 3, 4)


def test_a_short_post_is_found_under_the_sites_name():
    html = """<title>Cask Notes - Tea</title><h1><a href=/>Cask Notes</a></h1>
        <article><h2>Tea</h2><p>It is hot.<p>By Ann Smith on 4 March 2026</article>"""
    assert FakeResponse(URL, html=html).article.title == "Tea"


def test_a_posts_details_may_stand_in_a_nav_whose_links_lend_none():
    nav = """<nav><li><a href=/x class=author>Bo Jones</a> <time>1 May 2026</time></li>
        <div class=post-authors>Ann Smith</div><li><time>4 March 2026</time></nav>"""
    article = post("", marked({"@type": "Article"}), nav).article
    assert (article.authors, article.published) == (["Ann Smith"], date(2026, 3, 4))


@pytest.mark.parametrize(("path", "is_one"), [("/index5.html", False), ("/oak/index.html", True)])
def test_a_page_whose_headline_leads_to_the_post_is_a_list(path, is_one):
    body = f"<article><h1><a href=/oak/>Oak</a></h1><p>By Ann Smith on 4 March 2026{PROSE}"
    assert bool(page(body, url=f"https://casks.example{path}").article) == is_one
