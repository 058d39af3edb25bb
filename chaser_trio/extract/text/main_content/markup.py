"""What a page's markup says of its parts: which is the main one, and which are boilerplate."""

import re
from enum import IntEnum
from functools import lru_cache
from itertools import islice

from chaser_trio.extract.text.main_content.hints import Hints
from chaser_trio.extract.text.main_content.model import shipped_model
from chaser_trio.extract.text.main_content.outline import Outline, Region, names_of
from chaser_trio.extract.text.nodes import HEADINGS, Node

_NEARLY_ALL = 0.8  # of the characters
_SUSPECT = -2  # the weight in the lexicon from which a name speaks against an element
_BOILERPLATE = frozenset({
    "<aside>", "<dialog>", "<footer>", "<form>", "<nav>", "<search>", "ad", "ads", "advert",
    "advertisement", "banner", "breadcrumb", "breadcrumbs", "comments", "complementary", "consent",
    "contentinfo", "cookie", "cookies", "dialog", "footer", "menu", "modal", "nav", "navbar",
    "navfooter", "navheader", "navigation", "newsletter", "pager", "pagination", "popup", "promo",
    "recommended", "related", "share", "sharing", "sidebar", "signup", "social", "subscribe",
    "toolbar",
})  # fmt: skip
_COMMENTS = frozenset({"commentlist", "comments"})
_NOTES = frozenset({
    "<blockquote>", "admonition", "callout", "code", "codeblock", "footnote", "footnotes",
    "note", "warning",
})  # fmt: skip
# Classes that say what is near an element, as `has-sidebar`, or only style it, as `[&_nav]:flex`.
_NO_NAME = re.compile(r"(?<!\S)\S*[:\[/]\S*|(?:(?<![a-z])(?:has|no|with|without)[-_A-Z]|With)\S*")
_SECTIONS = frozenset({"<dt>", "<section>", "refsect", "sect", "section"})
_HAVE_OWN_HEADERS = ("main", "article", "section", "blockquote", "figure")


class Look(IntEnum):
    """How far the markup around a block speaks against it."""

    NEUTRAL = 0
    SUSPECT = 1  # has a name that the model learned to doubt
    BOILERPLATE = 2  # is named as a menu, an advertisement or the like
    COMMENTS = 3  # under an article; in a forum they are the content


def marked_main(outline: Outline) -> Region | None:
    """The `main`, or else the only `article` if it is much of the page."""
    regions = [region for region in outline.regions if region.end > region.start]
    if mains := [region for region in regions if region.landmark == "main"]:
        return max(reversed(mains), key=outline.length_of)
    articles = [region for region in regions if region.landmark == "article"]
    is_sole = len(articles) == 1 and 3 * outline.length_of(articles[0]) > outline.length_of(
        regions[0]
    )
    return articles[0] if is_sole else None


def looks_of(outline: Outline, scope: Region, hints: Hints) -> list[Look]:
    """The look of each region, which is never better than its parent's.

    `scope` is the main part or the whole page. What is around it, or has nearly all its text, is a
    wrapper, whose names say what stands beside it.
    """
    regions, nearly_all = outline.regions, _NEARLY_ALL * outline.length_of(scope)
    looks, is_inner = [Look.NEUTRAL] * len(regions), [False] * len(regions)
    headline = next((at for at, b in enumerate(outline.blocks) if b.region.node.tag == "h1"), 0)
    has_comments = hints.is_article and not hints.is_manual
    may_have_comments = not (hints.is_manual or hints.is_thread)
    for region in regions[1:]:
        number, above = region.number, (region.parent or region).number
        is_inner[number] = is_inner[above] or region.landmark in _HAVE_OWN_HEADERS
        looks[number] = looks[above]
        is_named = region.start > headline + 1 and not _COMMENTS.isdisjoint(region.names)
        if is_named and (has_comments or (may_have_comments and _holds_comments(region))):
            look = Look.COMMENTS
        elif looks[above] >= Look.BOILERPLATE or outline.length_of(region) > nearly_all:
            continue
        elif region.landmark == "header" and not is_inner[above]:
            look = Look.BOILERPLATE
        else:
            look = _look_of(region)
        if look > looks[above] and not region.is_around(scope):
            looks[number] = look
    return looks


def _holds_comments(region: Region) -> bool:
    """A manual's section on comments has their name too, but nothing within it has."""
    return any("comment" in names_of(node) for node in islice(region.node.descendants(), 50))


def _look_of(region: Region) -> Look:
    node, names = region.node, region.names
    look = _look_of_names(names)
    if look == Look.NEUTRAL:
        return look
    if node.tag in HEADINGS:
        return Look.NEUTRAL
    # The id of a section is made from its heading, which may be "Cookies" or "Related work".
    is_section = not _SECTIONS.isdisjoint(names)
    if look == Look.BOILERPLATE or (is_section and "id" in node.attrs):
        classes = _NO_NAME.sub("", (node.attrs.get("class") or "")[:1000])
        attrs = {**node.attrs, "class": classes, "id": None if is_section else node.attrs.get("id")}
        return _look_of_names(names_of(Node(node.tag, attrs, [])))
    return look


@lru_cache(maxsize=4096)
def _look_of_names(names: frozenset[str]) -> Look:
    if not _NOTES.isdisjoint(names):
        return Look.NEUTRAL
    if not _BOILERPLATE.isdisjoint(names) or ("toc" in names and names & {"desktop", "mobile"}):
        return Look.BOILERPLATE
    weights = shipped_model().lexicon.names
    is_suspect = any(weights.get(name, 0) <= _SUSPECT for name in names if name[0] != "<")
    return Look.SUSPECT if is_suspect else Look.NEUTRAL
