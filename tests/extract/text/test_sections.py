import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaser_trio import Response, Section, SettingsError
from tests.extract.pages import URL, page


def pieces(html, max_chars):
    return [section.markdown for section in page(html).sections("body", max_chars=max_chars)]


def test_each_section_has_its_trail_and_its_anchor():
    response = page("""<p>Before</p><section id=nets><h1>The <i>nets</i></h1><pre># no heading</pre>
        <h3 id="a b">Deep</h3><blockquote><h2>Quoted</h2></blockquote><h2>Plain</h2>c</section>""")
    assert response.sections("body") == [
        Section(headings=[], url=URL, markdown="Before"),
        Section(
            headings=["The nets"],
            url=f"{URL}#nets",
            markdown="# The *nets*\n\n```\n# no heading\n```",
        ),
        Section(
            headings=["The nets", "Deep"], url=f"{URL}#a%20b", markdown="### Deep\n\n> ## Quoted"
        ),
        Section(headings=["The nets", "Plain"], url=URL, markdown="## Plain\n\nc"),
    ]
    assert response.sections(".stale") == []


@pytest.mark.parametrize(
    "html",
    [
        "<h2><span id=x>A</span></h2>",
        "<h2><a name=x></a>A</h2>",
        "<p>b</p><a name=x></a>\n<h2>A</h2>",
        "<div id=x><div><div><div><h2>A</h2></div></div></div><p>b</div>",
        "<section id=y><span id=z></span><h2>A<a class=headerlink href=#x>¶</a></h2></section>",
        "<h2>A<a href=#x>¶</a></h2>",
    ],
)
def test_an_anchor_is_found_where_generators_put_it(html):
    assert page(f"{html}<p>Text").sections("body")[-1].url == f"{URL}#x"


def test_a_long_section_is_cut_between_blocks_and_then_sentences():
    html = "<h1>A</h1><p>One. Two.</p><p>Three is here. Four is here. Five.</p>"
    assert pieces(html, 20) == ["# A\n\nOne. Two.", "Three is here.", "Four is here. Five."]


def test_a_term_stays_with_its_definition():
    assert pieces("<p>Some words.<dl><dt>Net<dd>A mesh.</dl>", 22) == [
        "Some words.",
        "**Net**\n\nA mesh.",
    ]


def test_each_piece_of_a_listing_is_fenced():
    html = "<pre class=language-c>one\n\n  two\nthree</pre>"
    assert pieces(html, 20) == ["```c\none\n\n  two\n```", "```c\nthree\n```"]


def test_each_piece_of_a_listing_in_a_list_is_fenced():
    html = "<ul><li>Say<pre>one\ntwo\nthree</pre></ul>"
    assert pieces(html, 24) == ["- Say\n  ```\n  one\n  ```", "```\ntwo\n```", "```\nthree\n```"]


def test_each_piece_of_a_table_has_its_header():
    head = "| a | b |\n| --- | --- |\n"
    html = "<table><tr><th>a<th>b<tr><td>1<td>2<tr><td>3<td>4</table>"
    assert pieces(html, 35) == [head + "| 1 | 2 |", head + "| 3 | 4 |"]


SHAPES = [
    "<h2>{}</h2>",
    "<p>{0}. {0}<br>{0}</p>",
    "<pre>{0}\n\n# {0}\n```</pre>",
    "<ol><li>{0}<pre>{0}\n{0}</pre><li><h3>{0}</h3></ol>",
    "<ul><li>{0}<blockquote><pre>{0}\n\n{0}</pre></blockquote></ul>",
    "<table><tr><th>h<th>h<tr><td>{0}<td>{0}<tr><td>{0}<td></table>",
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(SHAPES), st.text("x ", min_size=1, max_size=60)), max_size=6
    ),
    st.integers(1, 200),
)
def test_no_piece_is_too_long_and_nothing_is_lost(parts, max_chars):
    html = "".join(shape.format(text) for shape, text in parts)
    whole = page(html).markdown("body")
    assert "\n\n".join(pieces(html, None)) == whole
    cut = pieces(html, max_chars)
    assert all(0 < len(piece) <= max_chars for piece in cut)
    assert "".join(cut).count("x") == whole.count("x")


@pytest.mark.parametrize("max_chars", [0, -1, "9"])
def test_a_length_that_makes_no_sense_is_refused(max_chars):
    with pytest.raises(SettingsError, match="max_chars is a whole number above 0"):
        page("<p>a").sections(max_chars=max_chars)


def test_a_heading_with_no_text_joins_what_follows():
    sections = page("<h1>A</h1><h2 id=b>B</h2><p>b<h2>C</h2><h2>D</h2><p>d<h2>E</h2>").sections(
        "body"
    )
    assert [(each.headings, each.markdown) for each in sections] == [
        (["A", "B"], "# A\n\n## B\n\nb"),
        (["A", "D"], "## C\n\n## D\n\nd\n\n## E"),
    ]
    assert sections[0].url == f"{URL}#b"
    assert pieces("<h1>A</h1><h2>B</h2>", None) == ["# A\n\n## B"]


def test_a_cut_leaves_no_heading_alone():
    assert pieces("<h1>A</h1><p>One is here. Two is too.", 25) == [
        "# A\n\nOne is here.",
        "Two is too.",
    ]


def test_an_id_is_a_pieces_own_and_lasts_through_edits_elsewhere():
    def ids(html, url=URL):
        response = Response(url=url, body=html.encode())
        return {each.markdown: each.id for each in response.sections("body", max_chars=30)}

    rest = "<h2>B</h2><p>The first piece.<p>The second piece.<h3>Use</h3>b<h3>Use</h3>c"
    before = ids(f"<h1>Nets 1</h1>Old.{rest}")
    after = ids(
        f"<p>New.<h1>Nets 2</h1><p>Longer than it was.<p>By far.<h2>A</h2>a<h3>Use</h3>a{rest}"
    )
    assert len(set(before.values())) == 5
    assert list(before.items())[1:] == list(after.items())[-4:]
    assert set(before.values()).isdisjoint(ids(f"<h1>Nets 1</h1>Old.{rest}", f"{URL}2").values())
