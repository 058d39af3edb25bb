"""The texts around a page's heading, which is where a shop shows what its product costs.

Only so many are read, so the work is bounded however long the page is.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, squeeze
from chaser_trio.extract.records.products import words
from chaser_trio.extract.text.hidden import UNSEEN_TAGS
from chaser_trio.extract.values.prices import prices_in

TEXTS_BEFORE, TEXTS_AFTER = 30, 280
MAX_TEXT = 400  # characters that are kept of one

_UNREAD = (UNSEEN_TAGS - {"input"}) | {"nav", "noscript", "select", "textarea", "dialog"}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAMING = ("class", "id", "itemprop", "data-testid", "data-test", "data-price-type")
_CARD_REACH = 10  # levels between a card and the price in it
_CARD_ELEMENTS, _CARD_CHARACTERS = 150, 700


class Text(NamedTuple):
    """A text of the page, with single spaces."""

    text: str
    element: LexborNode
    distance: int  # in texts from the heading; negative before it


class Surroundings:
    """`texts` are in the order of the page."""

    def __init__(self, heading: LexborNode, own_path: str) -> None:
        self.heading, self._own_path = heading, own_path
        self._name = heading.text().strip()[:MAX_TEXT] or None
        self._around_heading = {each.mem_id for each in (heading, *ancestors_of(heading))}
        self._is_foreign: dict[int, bool] = {}
        self._is_card: dict[int, bool] = {}
        before = list(islice(_walk(heading, backwards=True), TEXTS_BEFORE))[::-1]
        after = islice(_walk(heading, backwards=False), TEXTS_AFTER)
        self.texts = [Text(*each, n) for n, each in enumerate([*before, *after], -len(before))]

    def wrappers(self, element: LexborNode, levels: int) -> Iterator[LexborNode]:
        """The element and those around it, short of any that holds the heading too."""
        for each in (element, *islice(ancestors_of(element), levels - 1)):
            if each.mem_id in self._around_heading:
                return
            yield each

    def is_foreign(self, element: LexborNode) -> bool:
        """Whether it tells of something else: another product, the basket, the site."""
        if self.is_in_card(element):
            return True
        path, verdict = [], False
        for each in self.wrappers(element, 40):
            if (known := self._is_foreign.get(each.mem_id)) is not None:
                verdict = known
                break
            path.append(each.mem_id)
            if each.tag == "footer" or words.ELSEWHERE_CLASS.search(names_of(each)):
                verdict = True
                break
        self._is_foreign.update(dict.fromkeys(path, verdict))
        return verdict

    def is_in_card(self, element: LexborNode) -> bool:
        """Whether it is in a small box that shows and links to another page, as in a list."""
        for each in self.wrappers(element, _CARD_REACH):
            if (verdict := self._is_card.get(each.mem_id)) is None:
                verdict = self._is_card[each.mem_id] = self._looks_like_card(each)
            if verdict:
                return True
        return False

    def _looks_like_card(self, box: LexborNode) -> bool:
        inside = list(islice(box.traverse(), _CARD_ELEMENTS))
        if len(inside) == _CARD_ELEMENTS:
            return False
        links = [each for each in inside if each.tag == "a" and self._leads_away(each)]
        if not links or len(box.text(strip=True)) > _CARD_CHARACTERS:
            return False
        if any(each.tag == "img" and each.attrs.sget("alt") == self._name for each in inside):
            return False
        pictured = {link.attrs.sget("href") for link in links if link.css_first("img,picture")}
        titled = {link.attrs.sget("href") for link in links[:6] if _is_title(link)}
        if pictured & titled or (box.tag == "a" and (pictured or titled)):
            return True
        is_entry = box.tag in ("a", "li", "tr", "article") and len(links[0].text().strip()) > 8
        has_picture = any(each.tag == "img" for each in inside)
        is_tile = has_picture and len({link.attrs.sget("href") for link in links}) == 1
        return bool(pictured or titled or is_entry or is_tile) and _has_twin(box)

    def _leads_away(self, link: LexborNode) -> bool:
        path = link.attrs.sget("href").partition("#")[0].partition("?")[0].rstrip("/")
        is_own = self._own_path and path.endswith(self._own_path) and "." not in self._own_path
        is_file = path.lower().endswith((".jpg", ".jpeg", ".png", ".webp", ".pdf"))
        return bool(path) and not (is_own or is_file or path.startswith("javascript:"))


def names_of(element: LexborNode) -> str:
    """The words of its class names and the like, in lower case."""
    attributes = element.attributes
    return _words(" ".join([attributes.get(name) or "" for name in _NAMING])[:300])


@lru_cache(maxsize=2048)
def _words(names: str) -> str:
    return " ".join(re.findall("[a-z]+", _CAMEL_HUMP.sub(" ", names).lower()))


def _is_title(link: LexborNode) -> bool:
    for each in (link, link.parent, *islice(link.traverse(), 1, 8)):
        if each and (each.tag in ("h2", "h3", "h4", "h5") or _is_named_title(each)):
            return True
    return False


def _is_named_title(element: LexborNode) -> bool:
    return bool(re.search(r"\b(?:title|name)\b", names_of(element)))


def _has_twin(box: LexborNode) -> bool:
    """Whether a neighbour is built alike, and has a link and a price too."""
    kind = box.tag, box.attrs.sget("class").split()[:1]
    if not kind[1] and box.tag == "div":
        return False
    for step in ("prev", "next"):
        other = getattr(box, step)
        while other is not None and not other.is_element_node:
            other = getattr(other, step)
        if other is not None and (other.tag, other.attrs.sget("class").split()[:1]) == kind:
            is_alike = _outline(other) == _outline(box) and other.css_first("a[href]")
            if is_alike and _has_price(other):
                return True
    return False


def _has_price(box: LexborNode) -> bool:
    text = squeeze(box.text())[:_CARD_CHARACTERS]
    return bool(box.css_first("[class*=price]") or next(prices_in(text), None))


def _outline(box: LexborNode) -> list[str | None]:
    return [each.tag for each in islice(box.traverse(), 3)]


def _walk(start: LexborNode, *, backwards: bool) -> Iterator[tuple[str, LexborNode]]:
    """Each visible text and its element, away from `start`. Going forwards, its own come first."""
    onward, inward = ("prev", "last_child") if backwards else ("next", "first_child")
    node: LexborNode | None = start
    while node is not None:
        inner = None
        if (tag := node.tag) == "-text":
            if text := squeeze(node.text_content or "")[:MAX_TEXT]:
                yield text, node.parent or node
        elif node is start:
            inner = None if backwards else node.first_child
        elif tag and tag not in _UNREAD and node.is_element_node and not _is_hidden(node):
            if tag == "input" and node.attrs.sget("type") in ("submit", "button"):
                yield node.attrs.sget("value")[:MAX_TEXT], node
            inner = getattr(node, inward)
        while inner is None and node is not None:
            inner = getattr(node, onward)
            node = node.parent if inner is None else node
        node = inner


def _is_hidden(element: LexborNode) -> bool:
    attributes = element.attributes
    if "hidden" in attributes or _HIDING_STYLE.search(attributes.get("style") or ""):
        return True
    classes = attributes.get("class") or ""
    may_hide = "hid" in classes or "d-none" in classes
    return bool(
        may_hide
        and words.HIDDEN_CLASS.search(classes)
        and not words.SHOWN_AGAIN_CLASS.search(classes)
    )
