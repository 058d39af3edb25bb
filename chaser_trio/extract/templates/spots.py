"""Where a value stands on a page."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import islice
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.errors import InvalidRequest
from chaser_trio.extract.html.tree import ancestors_of, attributes_of, squeeze
from chaser_trio.extract.query.selector import Selector, element_of, selector_of
from chaser_trio.extract.templates.likeness import (
    SHORTEST_START,
    Likeness,
    amounts_of,
    folded,
    is_same_day,
    likeness,
)
from chaser_trio.extract.templates.names import words_of
from chaser_trio.extract.text.nodes import is_struck
from chaser_trio.extract.text.prose import text_of

if TYPE_CHECKING:
    from chaser_trio.response import Response

FORMER = words_of(
    "old was former previous before regular original compare rrp msrp uvp strike strikethrough "
    "struck crossed through"
)

_MOST_SPOTS = 200  # of one value
_NO_TEXT = frozenset({"html", "head", "script", "style", "noscript", "template", "-comment"})
_ADDRESSES = ("href", "src", "data-src", "data-lazy-src", "data-original", "poster")
_NO_VALUES = frozenset({"style", "id", "width", "height", "srcset", "d", "tabindex", "colspan"})
_MARGIN = re.compile(r"bread|crumb|related|sidebar|similar|recommend|sticky|modal|share", re.I)
_MARGIN_TAGS = frozenset({"nav", "aside", "footer", "head", "button", "select"})


class Spot(NamedTuple):
    """An element, and the end of the query that takes the value from it."""

    element: LexborNode
    ending: str  # such as "::attr(href)"; empty for the element's text
    likeness: Likeness
    cost: float  # how unlikely it is that a reader means this spot


class Sheet:
    """A page, made ready to be searched for many values."""

    def __init__(self, response: "Response") -> None:
        root = element_of(response.selector)
        assert root is not None
        self.response, self.root = response, root
        self._found: dict[str, list[Spot]] = {}
        self._shown: dict[int, str] = {}

    def scope(self, element: LexborNode) -> Selector:
        """For queries within an element."""
        return selector_of(element, self.response.selector)

    def spots(self, value: str, within: LexborNode | None = None) -> list[Spot]:
        """The likeliest first."""
        if value not in self._found:
            texts = self._tightest([*self._in_texts(value)]) if folded(value) else []
            found = [*texts, *self._in_attributes(value)] if folded(value) else []
            self._found[value] = sorted(found, key=lambda spot: spot.cost)
        spots = self._found[value]
        if within is not None and within.mem_id != self.root.mem_id:
            spots = [spot for spot in spots if is_within(spot.element, within)]
        return spots[:_MOST_SPOTS]

    def spots_of_date(self, day: date, within: LexborNode) -> list[Spot]:
        """Where it stands in any form that `Selector.date` reads."""
        short = (each for each, raw in self._texts if len(raw) < 60 and str(day.day) in raw)
        return [
            _spot(each, "", Likeness.SAME, 0)
            for each in (*within.css("[datetime]"), *short)
            if is_within(each, within) and is_same_day(self.scope(each).date(), day)
        ]

    def likeness(self, value: str, shown: str) -> Likeness | None:
        """As for texts, but two ways to write one address are alike too."""
        found = likeness(value, shown)
        if found != Likeness.SAME and shown and (address := self.address(value)):
            if address == self._absolute(shown):
                return Likeness.RESPELT
            return None if _is_address(shown) else found
        return found

    def address(self, text: str) -> str | None:
        """The absolute address, if the text looks like one."""
        return self._absolute(text) if _is_address(text) else None

    def _absolute(self, reference: str) -> str | None:
        try:
            return self.response.urljoin(reference)
        except InvalidRequest:
            return None

    def texts(self) -> list[str]:
        """The short texts of the page, for suggesting what was meant."""
        return [squeeze(each.text()) for each, text in self._texts if len(text) < 200]

    @cached_property
    def main_list(self) -> list[LexborNode]:
        """The entries that `Response.records` reads."""
        from chaser_trio.extract.records.lists.choice import main_list
        from chaser_trio.extract.records.page import ReadPage

        return [entry.node for entry in main_list(ReadPage.of(self.response))]

    @cached_property
    def _texts(self) -> list[tuple[LexborNode, str]]:
        elements = (each for each in self.root.traverse() if each.tag not in _NO_TEXT)
        return [(each, text) for each in elements if (text := folded(each.text()))]

    @cached_property
    def _attributes(self) -> list[tuple[LexborNode, str, str, str]]:
        return [
            (element, name, text, folded(text))
            for element in self.root.traverse()
            if element.is_element_node
            for name, text in attributes_of(element).items()
            if text and name not in _NO_VALUES and re.fullmatch(r"[\w-]+", name)
        ]

    def _in_texts(self, value: str) -> Iterator[Spot]:
        """Reading an element as a reader sees it is slow, so its raw text is looked at first."""
        wanted, clue = folded(value), _clue(value)
        longest, start = 3 * len(wanted) + 200, wanted[:SHORTEST_START]
        for element, raw in self._texts:
            if clue not in raw:
                continue
            found = None
            if len(raw) <= longest or (len(start) == SHORTEST_START and raw.startswith(start)):
                if (shown := self._shown.get(element.mem_id)) is None:
                    shown = self._shown[element.mem_id] = text_of(element)
                found = likeness(value, shown)
                if found is not None:
                    # Of several texts that start alike, the shortest is meant.
                    spare = min(len(shown) / len(value) / 20, 2) if found > Likeness.NUMBER else 0
                    yield _spot(element, "", found, spare)
            if (found is None or found > Likeness.RESPELT) and next(element.iter(), None):
                own = (each.text_content or "" for each in element.iter(include_text=True))
                alike = [likeness(value, text.strip()) for text in own if clue in folded(text)]
                best = min((each for each in alike if each is not None), default=None)
                if best is not None and (found is None or best < found):
                    yield _spot(element, "::text", best, 2)

    def _tightest(self, spots: list[Spot]) -> list[Spot]:
        """A card starts with its title and holds its price, and is the spot of neither."""
        shortest: dict[int, int] = {}  # of the texts within an element that show the value
        for spot in spots:
            if spot.likeness != Likeness.START:
                length = 0 if spot.ending else len(self._shown[spot.element.mem_id])
                for each in (spot.element, *ancestors_of(spot.element)):
                    shortest[each.mem_id] = min(length, shortest.get(each.mem_id, length))
        return [
            spot
            for spot in spots
            if spot.ending
            or len(self._shown[identity := spot.element.mem_id]) <= shortest.get(identity, inf)
        ]

    def _in_attributes(self, value: str) -> Iterator[Spot]:
        wanted, is_address = folded(value), _is_address(value)
        tail = wanted.rstrip("/").rpartition("/")[2]
        for element, name, text, raw in self._attributes:
            if is_address and name in _ADDRESSES:
                if tail in raw and (found := self.likeness(value, text.strip())) is not None:
                    yield _spot(element, f"::attr({name})", found, 2)
                    if self.scope(element).url() == self.address(value):
                        yield _spot(element, "::url", Likeness.SAME, 0)
            elif raw == wanted:
                found = Likeness.SAME if text.strip() == value else Likeness.RESPELT
                yield _spot(element, f"::attr({name})", found, 5)


def is_within(element: LexborNode, outer: LexborNode) -> bool:
    """An element is within itself."""
    return any(each.mem_id == outer.mem_id for each in (element, *ancestors_of(element)))


def is_former(element: LexborNode) -> bool:
    """Whether it is marked as what a value used to be, as a price that is struck out."""
    text = element.text().strip()
    is_amount = bool(re.fullmatch(r"\D{0,20}[\d., ]+\D{0,6}", text))
    inside = (each for each in islice(element.traverse(), 10) if each.text().strip() == text)
    for each in (*inside, *islice(ancestors_of(element), 2)):
        if each.is_element_node and (
            is_struck(each)
            or (is_amount and any(map(_names_a_former_price, each.attrs.sget("class").split())))
        ):
            return True
    before = element.prev.prev if element.prev and element.prev.is_empty_text_node else element.prev
    labels = (each for each in (text, before.text() if before else "") if len(each) < 25)
    return is_amount and any(
        FORMER & words_of(label) for label in labels if label is text or not re.search(r"\d", label)
    )


def _names_a_former_price(name: str) -> bool:
    return bool(FORMER & words_of(name)) or {"list", "price"} == words_of(name)


def common_ancestor(first: LexborNode, *others: LexborNode) -> LexborNode:
    """The innermost element that they are all within."""
    line = [first, *ancestors_of(first)]
    for other in others:
        around = {each.mem_id for each in (other, *ancestors_of(other))}
        line = [each for each in line if each.mem_id in around]
    return line[0]


def _spot(element: LexborNode, ending: str, found: Likeness, cost: float) -> Spot:
    line = [each for each in (element, *ancestors_of(element)) if each.is_element_node]
    if any(each.tag in _MARGIN_TAGS for each in line) or any(
        _MARGIN.search(each.attrs.sget("class")) for each in line[:4] if each.tag != "body"
    ):
        cost += 3
    if is_former(element):
        cost += 2
    if not any(map(_is_headline, line)):
        cost += 1
    return Spot(element, ending, found, cost + found)


def _is_headline(element: LexborNode) -> bool:
    marks = element.attrs.sget("role"), element.attrs.sget("aria-level")
    return element.tag == "h1" or marks == ("heading", "1")


def _is_address(text: str) -> bool:
    return bool(re.fullmatch(r"(?:https?://|\.{0,2}/)\S*|\S+/\S+\.\w{2,5}", text))


def _clue(value: str) -> str:
    """Something that is in the raw text of each element that shows the value."""
    if amounts_of(value):
        return next(filter(str.isdigit, value))
    return folded(max(re.findall(r"[^\W\d]+", value) or value.split(), key=len))
