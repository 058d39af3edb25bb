"""CSS that is answered in steps means what Lexbor would make of it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaser_trio import Selector
from chaser_trio.extract.html.tree import parse_html
from chaser_trio.extract.query.selector import matches_in
from chaser_trio.extract.query.steps import Stepper, steps_of

ROOT = parse_html(
    "<div><p>a</p><!-- b --><p class=x><b></b> <i></i><b class=x></b></p><b></b>"
    "<div class=x><p></p><div><b></b><p title='a > b:nth-child(2)'></p></div><p></p></div></div>"
)
COMPOUNDS = st.tuples(
    st.sampled_from(["*", "p", "b", "div", ".x", "[title='a > b:nth-child(2)']"]),
    st.sampled_from(["", ":first-child", ":nth-child({})", ":nth-last-child({})"])
    | st.sampled_from([":nth-of-type({}).x", ":nth-last-of-type({})", ":not(:nth-child({}))"])
    | st.sampled_from([":last-of-type", ":only-of-type[class]", ":is(:nth-child({}), i)"])
    | st.sampled_from([":has(+ b)", ":has(~ div > p)", ":has(b:nth-child({}))"]),
    st.sampled_from(["2", "odd", "even", "n+2", "-n + 2", "2n-1", "-2n+3", "0n+1", "n"]),
).map(lambda parts: parts[0] + parts[1].format(parts[2]))
STEPS = st.tuples(st.sampled_from([" ", ">", " + ", "~"]), COMPOUNDS).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(STEPS, max_size=3))
def test_steps_find_what_lexbor_finds(steps):
    css = "body" + "".join([" *", *steps])
    found = Stepper(ROOT).select((steps_of(css),), ROOT)
    assert [each.mem_id for each in found] == [each.mem_id for each in ROOT.css(css)]


@pytest.mark.parametrize("ending", ["", "::text", " ::text", "::attr(id)", " ::attr(id)"])
@pytest.mark.parametrize("css", ["ul", "li", "li li", "b", "b, li", "li + li", "> li", "table"])
def test_matches_taken_one_by_one_are_those_of_the_whole_query(css, ending):
    page = Selector("<ul><li><ul id=1><li id=2>in<b id=3>ner</b></ul>outer<li id=4>last</ul><b>x")
    for scope in [page, *page.css("ul")]:
        one_by_one = [each.get() for each in matches_in(scope, css + ending)]
        assert one_by_one == scope.css(css + ending).getall()


@pytest.mark.parametrize(
    ("scope", "query", "count"),
    [
        ("dl", "dt:nth-child(n+2)", 299),
        ("dl", "dt:first-child ~ dd::text", 300),
        ("dl", 'dt:contains("a") + dd', 300),
        ("dt", "+ dd", 300),
    ],
)
def test_a_long_list_is_left_to_neither_of_the_slow_engines(monkeypatch, scope, query, count):
    scopes = Selector(f"<dl>{'<dt>a<dd>b' * 300}").css(scope)
    calls, select = [], Stepper.select
    monkeypatch.setattr(Stepper, "select", lambda *given: calls.append(1) or select(*given))
    assert len(scopes.css(query)) == count
    assert len(calls) == len(scopes)
