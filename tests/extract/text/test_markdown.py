"""What a reader sees comes through, once, and means the same."""

from html import escape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from chaser_trio import Response, Selector, SelectorError
from tests.extract.pages import URL, page

SHELF = "https://books.example/shelf/"
SAIL = "```\nif tide:\n    sail()\n```"


def markdown(html, **options):
    return page(html).markdown("body", **options)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>6</sup>", "10^6"),
        ("10<sup> –3</sup>", "10^–3"),
        ("10<sup>.5</sup>", "10^(.5)"),
        ("2<sup>n+1</sup>", "2^(n+1)"),
        ("2<sup>3</sup>4", "2^(3)4"),
        ("2<sup>2<sup>3</sup></sup>", "2^(2^3)"),
        ("<span>10</span><sup><span>6</span></sup>", "10^6"),
        ('1<span style="vertical-align: super">2</span>', "1^2"),
        ("$19<sup>99</sup>", "$19.99"),
        ("$19.<sup>99</sup>", "$19.99"),
        ("$19<sup>.99</sup>", "$19.99"),
        ("<sup>$</sup>19<sup>99</sup>", "$19.99"),
        ("1.299<sup>00</sup> €", "1.299,00 €"),
        ('$<span>19</span><span class="price-cents">99</span>', "$19.99"),
        ("$19.50<sup>12</sup>", "$19.50^12"),
        ("3<sup>1</sup>/<sub>2</sub>", "3 1/2"),
        ("1<sup>st</sup> Acme<sup>®</sup>", "1st Acme®"),
        ("H<sub>2</sub>O", "H2O"),
        ("101<sub>2</sub>", "101_2"),
        ("log<sub>2</sub>8", "log_(2)8"),
        ("20<ins>15</ins>", "20 15"),
        ("<span>1</span><span>5</span>", "15"),
        ("<math><mn>3</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "3 1/2"),
        ("<math><msup><mn>10</mn><mn>6</mn></msup></math>", "10^6"),
    ],
)
def test_a_number_keeps_its_value(html, text):
    assert page(f"<p>{html}</p>").css("p").text() == text
    assert markdown(f"<p>{html}</p>").replace("\\", "") == text


TEX = '<annotation encoding="application/x-tex">x_1^2</annotation>'
MATH = f"<math><semantics><msup><mi>x</mi><mn>2</mn></msup>{TEX}</semantics></math>"


@pytest.mark.parametrize(
    "html",
    [
        f'<span class=katex><span>{MATH}</span><span aria-hidden="true">x2</span></span>',
        f'<span style="display: none">{MATH}</span><img src=x.svg aria-hidden="true" alt=x>',
        f'<mjx-math aria-hidden="true">x2</mjx-math><mjx-assistive-mml>{MATH}</mjx-assistive-mml>',
        '<span class=MathJax_Preview>x2</span><script type="math/tex">x_1^2</script>',
        r'<span class="math notranslate">\(x_1^2\)</span>',
    ],
)
def test_a_formula_comes_once(html):
    assert markdown(f"<p>So <span>{html}</span> holds") == "So $x_1^2$ holds"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<b hidden>no</b>", ""),
        ('<b style="color:red; DISPLAY : none !important">no</b>', ""),
        ('<b style="visibility:hidden">no</b>', ""),
        ("<template>no</template><svg><title>no</title></svg><noscript>no</noscript>", ""),
        ("<span class=sr-only>no</span><i class=material-icons>no</i>", ""),
        ("<dialog>no</dialog>", ""),
        ('<span aria-hidden="true">yes</span>', "yes"),
        ('<span class=sr-only>yes</span><span aria-hidden="true">y</span>', "yes"),
        ('<span>yes</span><span aria-hidden="true">yes</span>', "yes"),
        ("<span hidden=until-found>yes</span>", "yes"),
        ("<a aria-expanded=false aria-controls=q></a><span id=q hidden>yes</span>", "yes"),
    ],
)
def test_what_is_hidden_is_left_out(html, text):
    response = page(f"<div>{html}</div>")
    assert (response.markdown(), response.css("div").text()) == (text, text)


def test_a_page_that_is_all_in_a_noscript_is_read():
    post = "<p>" + "The tide is out. " * 50
    assert "The tide is out." in page(f"<body><noscript>{post}</noscript>").markdown()


@pytest.mark.parametrize(
    "html",
    [
        """<ul role=tablist><li role=tab>Sail<li role=tab>Row</ul>
        <div><div role=tabpanel>wind</div><div role=tabpanel hidden>oars</div></div>""",
        """<b role=tab aria-controls=b>Row</b><b role=tab aria-controls=a>Sail</b>
        <div id=a>wind</div><div id=b style="display:none">oars</div>""",
        """<p><a data-bs-toggle=tab href=#a>Sail</a><a data-bs-toggle=tab href=#b>Row</a></p>
        <div class=tab-pane id=a>wind</div><div class=tab-pane id=b>oars</div>""",
        """<div><div class=tabbed-labels><label>Sail</label><label>Row</label></div>
        <div><div class=tabbed-block>wind</div><div class=tabbed-block>oars</div></div></div>""",
        "<details><summary>Sail</summary>wind</details><details><summary>Row</summary>oars</details>",
    ],
)
def test_each_closed_panel_stands_under_its_label(html):
    assert page(html).markdown() == "**Sail**\n\nwind\n\n**Row**\n\noars"


@pytest.mark.parametrize(
    "html",
    [
        "<table><tr><td><pre>1\n2</pre><td><div>\n<pre>if tide:\n    sail()\n</pre></div></table>",
        "<table><tr><td>1<td><pre>if tide:</pre><tr><td>2<td><pre>    sail()</pre></table>",
        "<table><tr><td>1<br>2<td><code>if tide:<br>&nbsp;&nbsp;&nbsp;&nbsp;sail()</code></table>",
        """<table><tr><td class=blob-num><td class=blob-code>if tide:</td>
        <tr><td class=blob-num><td class=blob-code>    sail()</td></table>""",
        "<pre><span class=linenos>1</span>if tide:\n<span class=linenos>2</span>    sail()</pre>",
        "<pre><div>if tide:</div><div>    sail()</div><button>Copy</button></pre>",
        "<pre><span class=line>if tide:</span>\n<span class=line>    sail()</span></pre>",
        "<div class=fragment><div class=line>if tide:</div>\n<div class=line>    sail()</div>",
        """<div class=font-mono><div class=flex>
        <span class=w-8>1</span> <span>if tide:</span></div>
        <div class=flex><span class=w-8>2</span><span>    sail()</span></div></div>""",
        """<pre><code><span class=flex><i>1</i><b>if</b> tide:</span>
        <span class=flex><i>2</i>    <b>sail</b>()</span></code></pre>""",
        """<div style="display:grid"><i>9</i><code>if tide:</code>
        <i>10</i><code>    sail()</code></div>""",
        "<div><div><div>1</div><div>2</div></div><pre>if tide:\n    sail()</pre></div>",
        '<div class="font-mono whitespace-pre">if tide:\n    sail()</div>',
        """<div style="font-family: Menlo; white-space: pre"><div>if tide:</div><div>    sail()""",
    ],
)
def test_code_is_a_fence_with_its_lines_and_indents(html):
    assert page(html).markdown() == SAIL


def test_a_file_name_over_numbered_lines_stays_and_the_numbers_go():
    html = """<table><tr><th colspan=2>sail.py<tr><td class=linenos><pre>1\n2</pre>
    <td class=code><pre>if tide:\n    sail()</pre></table>"""
    assert page(html).markdown() == f"sail.py\n\n{SAIL}"


def test_a_table_of_numbered_codes_is_no_listing():
    rows = "<tr><td class=code>1<td><code>EPERM</code><tr><td class=code>2<td><code>ENOENT</code>"
    assert "| 2 | `ENOENT` |" in markdown(f"<table>{rows}</table>")


@pytest.mark.parametrize(
    ("html", "language"),
    [
        ('<div class="highlight-c++ notranslate"><div class=highlight><pre>x</pre>', "c++"),
        ('<div class="language-toml highlight"><pre><code>x</code></pre>', "toml"),
        ("<div class=highlight-default><div><pre><span class=n>x</span></pre>", "python"),
        ("<div class=highlight-none><pre>x</pre>", ""),
        ("<div class=highlight-c><table><tr><td><pre>1</pre><td><pre>x</pre></table>", "c"),
        ("<pre><code data-lang=go>x</code></pre>", "go"),
        ('<pre class="sourceCode haskell">x</pre>', "haskell"),
        ('<pre class="brush: js">x</pre>', "js"),
        ('<pre class="rust example">x</pre>', "rust"),
        ("<div class=lang-de><p>Hallo</p><pre>x</pre></div>", ""),
        ("<pre data-lang='a\"><h1>'>x</pre>", ""),
    ],
)
def test_a_fence_has_its_language(html, language):
    assert markdown(html).endswith(f"```{language}\nx\n```")


@pytest.mark.parametrize(
    "html",
    [
        "<h2>Nets<a class=headerlink href=#nets>¶</a></h2>",
        "<h2><a href=page#nets>#</a> Nets</h2>",
        "<h2>Nets<a class=hash-link href=#nets>&#8203;</a></h2>",
        "<h2><a class=header-anchor href=#nets>Nets</a></h2>",
        "<h2>Nets<span class=mw-editsection>[edit]</span></h2>",
        "<div role=heading aria-level=2>Nets</div>",
    ],
)
def test_a_heading_is_only_its_words(html):
    assert markdown(html) == "## Nets"


@pytest.mark.parametrize(
    "html",
    [
        '<img alt=b src="data:image/gif;base64,R0" data-src=boat.jpg>',
        "<img alt=b src=small.jpg data-lazy-src=boat.jpg>",
        '<img alt=b srcset="small.jpg 400w, boat.jpg 800w, a,b.jpg 600w">',
        '<img alt=b src=blank.gif srcset="boat.jpg">',
        '<picture><source srcset="boat.jpg 2x"><img alt=b></picture>',
        '<img alt=b src="data:,"><noscript><img src=boat.jpg></noscript>',
        '<img alt=b src=boat.jpg><img src=count.gif width=1 height=1><img src="data:,">',
    ],
)
def test_an_image_is_the_real_one(html):
    assert markdown(f"<p>{html}") == f"![b]({SHELF}boat.jpg)"


def test_a_table_has_its_spans_and_headings():
    assert markdown("""<table><caption>Nets</caption>
        <tr><th rowspan=2>Kind<th colspan=2>Size<tr><th>W<th>H
        <tr><td rowspan=2>a|b<td>1<td>2<tr><td colspan=2><p>x<p>y</table>""") == (
        "Nets\n\n| Kind | Size / W | Size / H |\n| --- | --- | --- |\n"
        "| a\\|b | 1 | 2 |\n| a\\|b | x y |  |"
    )


def test_a_table_that_only_arranges_or_has_huge_spans_leaves_its_blocks():
    assert (
        markdown("<table><tr><td><h1>A</h1><p>b<td>c<tr><td>d<td></table>") == "# A\n\nb\n\nc\n\nd"
    )
    assert markdown("<table><tr><th>a<tr><td colspan=999 rowspan=999>b</table>") == "a\n\nb"


def test_the_link_around_a_card_goes_to_each_of_its_lines():
    assert markdown("<a href=n><h3>Nets</h3><p>Strong</p></a>") == (
        f"### [Nets]({SHELF}n)\n\n[Strong]({SHELF}n)"
    )


def test_emphasis_and_spaces_leave_no_html():
    html = "<h1>A&nbsp;1</h1><p><b>Note:&nbsp;</b>x <b>a</b><b>b</b> <i>(c)</i>d snake_case"
    assert markdown("<code>a</code><code>=1</code>") == "`a=1`"
    assert markdown(html) == "# A 1\n\n**Note:** x **ab** (c)d snake_case"


@pytest.mark.parametrize(
    "text",
    ["&lt;script&gt;x&lt;/script&gt;", "# a", "1. a", "[a](b)", "*a* __b__ _c_", "```", "&amp;lt;"],
)
def test_text_stays_text(text):
    rendered = MarkdownIt().render(markdown(f"<p>{text}</p><p><b>a</b></p>"))
    assert rendered == f"<p>{text}</p>\n<p><strong>a</strong></p>\n"


def test_links_and_images_can_be_left_out_and_scripts_are_no_links():
    html = '<p><a href=a>A</a> <img src=b alt=B> <a href=" JavaScript:x()">C</a>'
    assert markdown(html, links=False) == f"A ![B]({SHELF}b) C"
    assert markdown(html, images=False) == f"[A]({SHELF}a) C"


def test_css_gives_exactly_those_elements_once_and_less_what_is_dropped():
    response = page("<nav>N</nav><div>a<div>b<i>c</i></div></div><aside><div>d</div></aside>")
    assert response.markdown("nav, div", drop="i, aside") == "N\n\na\n\nb"
    assert response.markdown(drop="i") == "a\n\nb"
    assert response.markdown() == "a\n\nb*c*"
    assert response.markdown(".stale") == ""
    with pytest.raises(SelectorError):
        response.markdown(drop="a[")


def test_a_selector_gives_its_first_match():
    response = page("<base href=/x/><p> One\n<a href=a>A</a></p><p hidden>Two<br>2</p>")
    assert response.css("p").markdown() == "One [A](https://books.example/x/a)"
    assert [each.text() for each in response.css("p")] == ["One A", "Two 2"]
    assert response.css("p::text").text() == "One"
    nothing = response.css("h1")
    assert (nothing.text(), nothing.text("-"), nothing.markdown()) == (None, "-", "")
    assert Selector("<a href=a>A</a>").markdown() == "[A](a)"


def test_xml_has_text_too():
    selector = Selector("<r><n><a>1</a><b>2</b></n><m>E<i>mma</i></m></r>", type="xml")
    assert (selector.css("n").text(), selector.css("m").text()) == ("1 2", "Emma")


def test_a_body_that_is_not_html_has_no_markdown():
    assert Response(url=URL, body=b"%PDF-1.4").markdown() == ""


@pytest.mark.parametrize("opening", ["<div>", "<ul><li>", "<blockquote>", "<table><td>", "<sup>"])
def test_no_depth_loses_a_word(opening):
    response = page(f"{opening} word " * 1200)
    assert response.markdown().count("word") == response.visible_text.count("word") == 1200
    assert max(map(len, response.markdown().split())) < 5000


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ("<li><input type=checkbox disabled checked> Sail", "- [x] Sail"),
        ("<li>\n <p><input type=checkbox disabled>Row</p>", "- [ ] Row"),
        ("<li><label><input type=checkbox disabled checked><span></span></label> Go", "- [x] Go"),
        ("<li>Trip<ul><li><input type=checkbox disabled> Pack</ul>", "- Trip\n  - [ ] Pack"),
        ("<li><input type=checkbox checked><label>Menu</label>", "- Menu"),
    ],
)
def test_a_task_list_keeps_its_ticks(items, expected):
    assert markdown(f"<ul>{items}</ul>") == expected


def rows(*lines):
    row = "<div class=flex><span>{}</span><span>{}</span></div>"
    return f"<div>{''.join(row.format(*each) for each in enumerate(lines, 1))}</div>"


def test_numbered_rows_with_no_style_are_code_only_if_they_read_as_code():
    assert markdown(rows("casks = 12", "", "fill(casks)")) == "```\ncasks = 12\n\nfill(casks)\n```"
    unselectable = rows("n = 1", "go", "stop").replace(
        "flex><span>", "flex><span class=select-none>"
    )
    assert markdown(unselectable) == "```\nn = 1\ngo\nstop\n```"
    assert markdown(rows("Boil water", "Add tea")) == "1 Boil water\n\n2 Add tea"


def test_numbers_that_are_code_stay():
    lines = "<span class=line><span class=mi>1</span> a</span>\n<span class=line><span>2</span> b"
    assert markdown(f"<pre>{lines}</span></pre>") == "```\n1 a\n2 b\n```"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<del>12&nbsp;€</del><ins>9 €</ins>", "~~12 €~~ 9 €"),
        ("<s>$12</s>$9", "~~$12~~ $9"),
        ("9 €<s>12 €</s>", "9 € ~~12 €~~"),
        ("<span class=line-through>$12</span><span>$9</span>", "~~$12~~ $9"),
        ('<span style="text-decoration: line-through">12</span>9', "~~12~~ 9"),
        ("<del>red</del><ins>blue</ins>", "~~red~~ blue"),
        ("(<del>12</del>), colo<del>u</del>r", "(~~12~~), colo~~u~~r"),
        ("<del><p>Sold out</p></del>", "~~Sold out~~"),
        ("<ruby>漢<rp>(</rp><rt>かん</rt><rp>)</rp>字<rt>じ</rt></ruby>です", "漢字です"),
    ],
)
def test_what_is_struck_or_set_above_does_not_run_into_the_text(html, expected):
    assert markdown(f"<div>{html}</div>") == expected
    assert page(f"<div>{html}</div>").css("div").text() == expected.replace("~", "")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<ol><li>a<li value=7>b<li>c</ol>", "- 1\\. a\n- 7\\. b\n- 8\\. c"),
        ("<ol reversed><li>a<li>b<li>c</ol>", "- 3\\. a\n- 2\\. b\n- 1\\. c"),
        ("<ol reversed start=' 10'><li>a<li>b</ol>", "- 10\\. a\n- 9\\. b"),
        ("<ol><li>a<li></li><li hidden>x<li>c</ol>", "- 1\\. a\n- 3\\. c"),
        ("<ol><li value=7>a<li>b</ol>", "7. a\n8. b"),
        ("<ol type=i start=4><li>a<li type=A>b</ol>", "- iv. a\n- E. b"),
    ],
)
def test_a_list_has_the_numbers_on_the_page(html, expected):
    assert markdown(html) == page(html).markdown() == expected


def test_neighbours_keep_their_emphasis():
    rendered = MarkdownIt().render(markdown("<b>Note:</b><i>see</i> <b><i>this</i></b>"))
    assert rendered == "<p><strong>Note:</strong><em>see</em> <strong><em>this</em></strong></p>\n"


INLINE = st.recursive(
    st.text("ab é.:(*_~`\\[]!<&€\u0301", min_size=1, max_size=3).map(escape) | st.just("<br>"),
    lambda inner: st.builds(
        lambda tag, parts: f"<{tag}>{''.join(parts)}</{tag.split()[0]}>",
        st.sampled_from(["b", "i", "em", "del", "code", "span", "a href=x"]),
        st.lists(inner, max_size=3),
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@example("<a href=x><code>a]: b</code></a>")
@example("a<b><br>b</b>")
@given(st.lists(INLINE, max_size=4).map("".join))
def test_a_commonmark_parser_gives_the_text_back(html):
    rendered = MarkdownIt().enable("strikethrough").render(markdown(f"<p>{html}</p>"))
    given_back, written = ("".join(page(f"<p>{e}").visible_text.split()) for e in (rendered, html))
    assert given_back == written


@pytest.mark.parametrize(
    ("classes", "is_shown"),
    [
        ("raw-content tw-hidden", False),
        ("ui small modal", False),
        ("ui modal active", True),
        ("ui modal-form", True),
        ("raw-content", True),
    ],
)
def test_a_comments_source_and_a_closed_dialog_are_left_out(classes, is_shown):
    assert ("Rope" in markdown(f"<p>Nets</p><div class='{classes}'>Rope</div>")) == is_shown
