import pytest

from benchmarks.main_content import corpus, score
from chaser_trio.extract.text.main_content.model import ZERO_LEAF, Forest
from tests.extract.pages import page
from tests.support.machine import shared
from tests.support.nginx import python_manual

ARTICLE = '<meta property="og:type" content="article">'
FURNITURE = """<div class="cookie-banner"><p>We use cookies to improve your stay, and share them
    with our partners. By going on you agree to all of that.</p></div>
    <header><a href="/">Harbour News</a></header><nav><a href="/a">Weather</a></nav>{}
    <aside><h3>Popular</h3><p>Ten knots that sailors get wrong, and how to tie them.</p></aside>
    <footer><p>Harbour News is published by the pier's own press, on most days.</p></footer>"""


def prose(topic, paragraphs=4):
    sentence = "The {} of part {} were mended on the quay, and the crew waited for the tide. "
    return "".join(f"<p>{sentence.format(topic, n) * 4}</p>" for n in range(paragraphs))


@pytest.mark.parametrize("head", ["", ARTICLE])
@pytest.mark.parametrize("tag", ["main", "article", "div"])
def test_the_heading_and_every_section_stay_and_the_furniture_goes(head, tag):
    content = f"""<{tag}><h1>Nets</h1><section><p>An opening.</p>
        <section><h2>Short</h2>{prose("floats", 1)}</section>
        <section><h2>Long</h2><img src="/n.png">{prose("ropes", 8)}</section></section></{tag}>"""
    response = page(head + FURNITURE.format(content))
    assert response.markdown() == response.markdown(f"body > {tag}:has(h1)")


@pytest.mark.parametrize("text", ["<p>Short.</p>", prose("ropes")])
@pytest.mark.parametrize(
    "shape",
    [
        "<article><header><h1>Nets</h1></header><div class=entry-content>{}</div></article>",
        "<title>Nets | Harbour</title><header><h1>Nets</h1></header><main>{}</main>",
    ],
)
def test_a_heading_set_apart_from_its_text_stays(shape, text):
    assert page(shape.format(text)).markdown().startswith("# Nets\n\n")


@pytest.mark.parametrize("head", ["", ARTICLE])
def test_in_the_marked_main_part_only_plain_furniture_goes(head):
    links = "".join(f'<li><a href="/{n}">Knot {n}</a>' for n in range(30))
    markdown = page(f"""{head}<main><h1>Nets</h1>{prose("ropes")}<ul>{links}</ul><div>Price: 3</div>
        <div class="share-buttons"><a href="/x">Share this</a></div></main>""").markdown()
    assert "Knot 29" in markdown and markdown.endswith("Price: 3")


def test_a_manuals_section_is_not_judged_by_the_id_of_its_heading():
    markdown = page(f"""<div role=main><h1>HTTP</h1>{prose("ropes")}
        <section id=cookies><h2>Cookies</h2><p>See below.</p></section>
        <aside class=footnote>Or not.</aside></div>""").markdown()
    assert markdown.endswith("## Cookies\n\nSee below.\n\nOr not.")


def test_a_name_that_only_mentions_furniture_drops_nothing():
    markdown = page(f"""<main><h1>Nets</h1>{prose("ropes")}
        <h2 class="anchor anchorWithStickyNavbar_LWe7">One</h2><p class="[&_nav]:flex">Two</p>
        <div class=has-sidebar>Three</div>
        <div class=code-toolbar><pre>4</pre><div><button>Copy</button></div></div>""").markdown()
    assert markdown.endswith("## One\n\nTwo\n\nThree\n\n```\n4\n```")


def test_menus_with_no_name_go_from_the_ends_of_a_page():
    menu = (
        "<div>" + " ".join(f'<a href="/{w}">{w}</a>' for w in ("Home", "Shop", "Login")) + "</div>"
    )
    markdown = page(f"{menu}<div><h1>Nets</h1>{prose('ropes')}</div>{menu}").markdown()
    assert markdown.startswith("# Nets") and "Login" not in markdown


def test_comments_go_from_under_an_article_but_a_thread_stays():
    comments = f"<div id=comments>{prose('replies', 30)}</div>"
    assert "replies" not in page(f"{ARTICLE}<h1>Nets</h1>{prose('ropes')}{comments}").markdown()
    assert "replies" in page(f"{ARTICLE}<h1>Nets</h1><p>Which?</p>{comments}").markdown()


@pytest.mark.parametrize(
    "html",
    [
        "<nav>Only words</nav>",
        "<nav><a href=/>Home</a><main>Only words</main>",
        "<form><div class=has-sidebar>Only words</div></form>",
    ],
)
def test_a_page_is_not_lost_to_the_name_of_what_holds_it(html):
    assert "Only words" in page(html).markdown()


def test_a_forest_scores_each_block_by_its_own_leaves():
    trees = [(0, ZERO_LEAF - 100, (1, ZERO_LEAF, ZERO_LEAF + 100)), ZERO_LEAF + 1]
    forest = Forest({"a": [1, 5]}, [("a", 0), ("a", 1)], trees, bias=-0.1, scale=0.1)
    assert forest.probabilities({"a": [1, 5, 6, 0]}) == pytest.approx([0, 0.5, 1, 0], abs=1e-3)


def test_the_scorer_counts_neither_targets_nor_images():
    markdown = "[a](http://x/y_(z)) ![b](<c d>) `e[f](g)`"
    assert score.words_of(markdown) == ["a", "e", "f", "g"]
    assert score.overlap(["a", "a", "b", "c"], ["a", "b"]) == (0.5, 1)


def scored(pages):
    return [score.Result(each, score.words_of(score.ours(each)), 0) for each in pages]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("group", "measure", "least"),
    [("mixed", score.mixed_score, 0.81), ("articles", score.articles_score, 0.93)],
)
def test_the_model_fits_the_code_on_held_out_sites(group, measure, least):
    pages = corpus.labelled_pages(shared("conformance/main-content"), group, held_out=True)
    assert measure(scored(pages)) >= least


@pytest.mark.slow
def test_the_python_manual_keeps_its_headings_and_words():
    manual = corpus.Manual("", "Sphinx", "**/*.html", "[role=main]")
    assert score.whole_share(scored(corpus.manual_pages(python_manual(), manual, 60))) >= 0.95


REMARKS = "".join(f"<li class=comment>{prose('replies', 1)}</li>" for _ in range(19))


@pytest.mark.parametrize("head", ["", ARTICLE])
@pytest.mark.parametrize("text", ["<p>Oak and iron.</p>", prose("ropes")], ids=["short", "long"])
@pytest.mark.parametrize(
    "shape",
    [
        "<main><h1>Nets</h1><div class=entry-content>{}</div><div class=wp-block-comments>{}</div>",
        "<article><h1>Nets</h1>{}</article><section id=comments>{}</section>",
        "<article><h1>Nets</h1><div itemprop=articleBody>{}</div><div class=comments>{}</div>",
    ],
)
def test_a_post_of_any_length_stays_and_its_comments_go(shape, text, head):
    html = shape.format(text, f"<h2>19 comments</h2><ol>{REMARKS}</ol>")
    assert page(head + html).markdown() == page(f"<h1>Nets</h1>{text}").markdown("body")


def test_comments_go_from_under_a_text_that_nothing_marks():
    html = f"<h1>Nets</h1>{prose('ropes')}<div id=comments><h2>Replies</h2><ol>{REMARKS}</ol></div>"
    assert "replies" not in page(html).markdown()


def test_a_section_about_comments_stays():
    section = f"<section id=comments><h2>Comments</h2>{prose('hashes', 1)}</section>"
    assert "hashes" in page(f"<article><h1>Syntax</h1>{prose('ropes')}{section}").markdown()


@pytest.mark.parametrize("head", ["", ARTICLE])
@pytest.mark.parametrize("mark", ["role=dialog", "role=alertdialog", "id=CookieNotice"])
def test_a_short_page_is_not_its_cookie_dialog(mark, head):
    html = f"<div {mark}><h1>Privacy</h1>{prose('cookies')}</div><main><p>Closed today.</main>"
    assert page(head + html).markdown() == "Closed today."


def test_a_drawer_in_the_main_part_is_left_to_the_model():
    html = f"<main><h1>Nets</h1><div role=dialog>{prose('ropes')}</div></main>"
    assert "ropes" in page(html).markdown()


def test_a_page_that_is_a_dialog_stays():
    assert page("<div role=dialog><h1>Nets</h1></div><p>Shop").markdown().startswith("# Nets")


def test_what_is_only_for_paper_or_the_keyboard_goes():
    html = """<div role=main><h1>Cask</h1><div id=siteSub>From Casks</div>
        <a class=mw-jump-link href=#head>Zur Navigation</a><a href=#x>Skip to content</a>
        <p>Oak.</p><div class=printfooter>Retrieved from "?oldid=13"</div></div>
        <h2>Navigation menu</h2><nav>Home</nav>"""
    assert page(html).markdown() == "# Cask\n\nOak."


def test_a_block_themes_details_of_a_post_are_not_its_text():
    html = """<body class=single><main><h1>Nets</h1>
        <div class="entry-content wp-block-post-content"><p>Oak and iron.</p></div>
        <div class=wp-block-template-part><p>Posted</p>
        <div class=wp-block-post-date>May 4, 2026</div>
        <p>by</p><div class=wp-block-post-author>Admin</div></div></main>"""
    assert page(html).markdown() == "# Nets\n\nOak and iron."


def test_dokuwikis_notes_about_a_page_are_not_its_text():
    html = """<main id=dokuwiki__content><div class=pageId>casks:oak</div>
        <div id=dw__toc><h3>Table of Contents</h3><ul><li><a href=#oak>Oak</a></ul></div>
        <h1 id=oak>Oak</h1><p>Staves.<div class=docInfo>oak.txt · Last modified: today</div>"""
    assert page(html).markdown() == "# Oak\n\nStaves."
