"""Each case has the answer that Chromium gives, and a slow test asks Chromium again."""

from urllib.parse import urlencode

import pytest

from chaser_trio import Response, Selector, SelectorError
from tests.support.machine import program
from tests.trappers.crawling import SITE

XHTML = '<html xmlns="http://www.w3.org/1999/xhtml"><head>{}</head><body>{}</body></html>'
A, B, T = "<input name=a>", "<input name=b>", "<input name=t>"

FORMS = {
    f"<div><form>{A}</div>{T}</form>{B}": "a=&t=",
    f"<table><tr><td><form>{A}</td><td>{T}</form></td><td>{B}</table>": "a=&t=",
    f"<table><form><tr><td>{A}</td></tr></form><tr><td>{B}</table>": "a=",
    f"<table><form>{A}<tr><td>{T}</table>{B}": "a=&t=&b=",
    f"<table>{B}<form>{A}</form>{T}</table>": "a=",
    f"<div><form>{A}</div><form>{T}</form><form>{B}</form>": "a=&t=",
    f"<form><div>{A}</form>{T}</div>{B}": "a=&t=",
    f"<div><form></div><!-- </form> --><script>'</form>'</script><p title='</form>'>{T}": "t=",
    f"<div><FORM></div><textarea name=x></form><input></textarea></FORM >{B}": (
        "x=%3C%2Fform%3E%3Cinput%3E"
    ),
    f"<div><form id=f></div><input name=a form=g></form><input name=b form=f>{T}": "b=",
}
PAGES = [
    *(
        (label, XHTML.format(head, '<a href="/1"/><p>one</p>'), ["/1"], "one")
        for label in ("application/xhtml+xml", "application/xml", "text/xml")
        for head in ('<script src="a.js"/>', "<title/>", "<style a='>'/>")
    ),
    (
        "application/xhtml+xml",
        XHTML.format(
            "<script>//<![CDATA[\n'<a href=\"/0\"/>'//]]></script>",
            '<textarea/><iframe/><p><b/><![CDATA[a<b>]]><br></br></p><a href="/1?a&amp;b"/>',
        ),
        ["/1?a&b"],
        "a<b>",
    ),
    (
        "application/xml",
        '<?xml version="1.0"?><!DOCTYPE html [<!ENTITY e "one">]><!-- x -->'
        '<h:html xmlns:h="http://www.w3.org/1999/xhtml"><h:body><h:p>&e;</h:p><h:a href="/1"/>'
        "</h:body></h:html>",
        ["/1"],
        "one",
    ),
    (
        "text/html",
        "<p>one</p><svg><a xlink:href=/1 /><a href=/2 /><use href=/0 /></svg><b href=/0></b>"
        "<div><template shadowrootmode=open><a href=/3></a></template></div>"
        "<template><a href=/0></a></template><iframe src=/0 srcdoc='<a href=/4>'></iframe>",
        ["/1", "/2", "/3", "/4"],
        "one",
    ),
]
LIST = "<ul><li class=ad>a<li class=old>b<li lang=EN>c<li class=x>d<li class=x><b>e</b>f</ul>"
QUERIES = {
    "li:not(.ad, .old)": "cdf",
    "li:not(:not(.ad, .old))": "ab",
    "li:nth-child(2 of .x)": "f",
    "li:is(ul > .ad, .old + *)": "ac",
    "li.x:where(.ad, :has(> b))": "f",
    "ul > :first-of-type": "a",
    "[lang='en' i]": "c",
}
LINKS_IN = """function linksIn(root) { return [...root.querySelectorAll('*')].flatMap(e =>
    e.matches(':any-link') ? [e.href.baseVal ?? e.getAttribute('href')]
    : e.shadowRoot ? linksIn(e.shadowRoot) : e.srcdoc ? linksIn(e.contentDocument) : []) }"""


def response_of(body, label="text/html"):
    return Response(url=f"{SITE}/", headers={"Content-Type": label}, body=body.encode())


@pytest.mark.parametrize("html", FORMS)
def test_a_form_owns_the_controls_up_to_its_end_tag(html):
    assert response_of(html).submit("form").url == f"{SITE}/?{FORMS[html]}"


@pytest.mark.parametrize(("label", "body", "links", "text"), PAGES)
def test_a_page_has_the_links_and_text_that_a_browser_shows(label, body, links, text):
    response = response_of(body, label)
    assert response.link_urls() == [SITE + link for link in links]
    assert response.css("p::text").get() == text


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("rest", ["::text", "::text, img::attr(alt)", ':not(:contains("z"))::text'])
def test_a_selector_means_the_same_in_any_company(query, rest):
    assert "".join(Selector(LIST).css(query + rest).getall()) == QUERIES[query]


@pytest.mark.parametrize("kind", ["html", "xml"])
def test_a_negated_list_may_hold_contains(kind):
    selector = Selector("<ul><li class='ad'>a</li><li>b,:x</li><li>c</li></ul>", type=kind)
    assert selector.css('li:not(.ad, :contains("b,:x"))::text').getall() == ["c"]
    with pytest.raises(SelectorError):
        selector.css('li:not(:contains("b"),)')


def test_the_next_and_previous_pages_are_links():
    response = response_of(
        "<link rel='Next' href=/3><link rel=prev href=/1><link rel=icon href=/i><link rel=next>"
    )
    assert response.link_urls() == [f"{SITE}/3", f"{SITE}/1"]


@pytest.mark.slow
def test_chromium_agrees():
    sync_api = pytest.importorskip("playwright.sync_api")
    with sync_api.sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        served = {}
        tab.route("**/*", lambda route: route.fulfill(**served))

        def ask(script, body, label="text/html"):
            served.update(body=body, content_type=label)
            tab.goto("http://127.0.0.1/")
            return tab.evaluate(script)

        for html, sent in FORMS.items():
            fields = ask("[...new FormData(document.forms[0])]", html)
            assert urlencode([tuple(field) for field in fields]) == sent, html
        for label, body, links, text in PAGES:
            assert ask(f"({LINKS_IN})(document)", body, label) == links, body
            assert tab.evaluate("document.querySelector('p').textContent") == text
        for query, texts in QUERIES.items():
            script = f'[...document.querySelectorAll("{query}")].map(e => e.lastChild.data)'
            assert "".join(ask(script, LIST)) == texts, query
