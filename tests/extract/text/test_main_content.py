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
