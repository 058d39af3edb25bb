"""The ways to name one element in a selector, each with a cost.

A cost says how sorry a person would be to keep the name. `.price` is cheap. `.mt-4` says only how
the element looks, and `.css-1x7fz` will be another after the site's next build.
"""

import re
import unicodedata
from collections.abc import Iterator, Set
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

MEANINGFUL, STYLING, GENERATED = 2.0, 6.0, 14.0

_TELLING_LETTERS = 7  # of a word; with fewer, `product` would name a `producer`
_TAG_COSTS = {"h1": 1.0, "div": 4.5, "span": 4.0, "body": 9.0, "html": 9.0}
_TAG_COSTS |= dict.fromkeys(["h2", "h3", "h4", "time", "address", "title", "main"], 2.0)
_NAMING_ATTRIBUTES = (
    *("itemprop", "property", "name", "rel", "role"),
    *("data-testid", "data-test", "data-test-id", "data-qa", "data-cy", "data-label"),
)
_IDENTIFIER = re.compile(r"-?[^\W\d][\w-]*")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_GENERATED = re.compile(
    r"^(?:css|sc|jsx|svelte|astro|emotion|jss)-|\d{3}|\d[a-zA-Z]+\d|[a-zA-Z]\d+[a-zA-Z]"
    r"|__(?![A-Z]?[a-z-]{4,5}$)[\w-]{5}$|^_|(?:[A-Z][a-z]?){3}[A-Z]|[a-z][A-Z]{2}[a-z][A-Z]|(?i:[b-df-hj-np-tv-xz]{6})"
)
_STYLING = re.compile(
    r"-?(?:[mp][trblxyse]?|[whdz]|col|row|grid|flex|gap|text|font|bg|border|items|justify|align"
    r"|leading|tracking|space|rounded|shadow|max|min|float|pull|has|is|no|u|js|uk|fs|fw|list-none"
    r"|wp-container|overflow|order|self|color|size)(?:-.*)?|.*\d.*|.*-(?:xs|sm|md|lg|xl)(?:-.*)?"
    r"|clearfix|container|wrap(?:per)?|inner|block|inline.*|relative|absolute|hidden|bold|italic"
    r"|left|right|center|small|large|uppercase|active|selected|first|last|odd|even|align\w+"
    r"|checked"
)
# A build tool's "Card_price__x7Fz2" keeps its start from one build to the next.
_STEM = re.compile(r"([A-Za-z][A-Za-z_-]{4,}?(?:__|--|_|-))(?=[\w-]*[\dA-Z])[\w-]{4,10}")


class Name(NamedTuple):
    """A selector, or a step of one."""

    cost: float
    css: str


class Topic(NamedTuple):
    """The words of a field's name, which a good selector has, and of its value, which it lacks."""

    name: Set[str] = frozenset()
    value: Set[str] = frozenset()

    def is_named_in(self, text: str) -> bool:
        """Accents and the ends of long words do not count: `catégories` names a `category`."""
        return any(_stem(ours) in _stems_of(text) for ours in self.name)


@lru_cache(maxsize=4096)
def words_of(text: str) -> frozenset[str]:
    """In lower case and without a plural's s, so that `tags` is near `productTag`."""
    return frozenset(word.lower().removesuffix("s") for word in _WORD.findall(text) if word[2:])


@lru_cache(maxsize=4096)
def _stems_of(text: str) -> frozenset[str]:
    letters = unicodedata.normalize("NFD", text)
    plain = "".join(each for each in letters if not unicodedata.combining(each))
    return frozenset(map(_stem, words_of(text) | words_of(plain)))


def _stem(word: str) -> str:
    return word[:_TELLING_LETTERS]


def names_of(element: LexborNode, topic: Topic) -> list[Name]:
    """The cheapest first."""
    tag = element.tag if _IDENTIFIER.fullmatch(element.tag or "") else "*"
    names = [Name(_TAG_COSTS.get(tag or "", 3.0), tag or "*")]
    for mark in sorted(_marks(element, topic))[:5]:
        names += [mark, Name(mark.cost + 0.4, f"{tag}{mark.css}")]
    return sorted(names)


def classes_of(element: LexborNode) -> list[str]:
    """Those that need no escape in a selector."""
    return [each for each in element.attrs.sget("class").split() if _IDENTIFIER.fullmatch(each)]


def quoted(text: str) -> str:
    """A CSS string."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def cost_of(name: str, topic: Topic) -> float:
    """Of a class, an id or an attribute's value."""
    if _GENERATED.search(name):
        return GENERATED
    cost = STYLING if _STYLING.fullmatch(name) else MEANINGFUL
    if topic.is_named_in(name):
        cost *= 0.6
    elif words_of(name) & topic.value:
        cost += 3  # "category-poetry" is on this page, and not on the next
    return cost + len(name) / 60


def _marks(element: LexborNode, topic: Topic) -> Iterator[Name]:
    attrs = element.attrs
    for name in classes_of(element):
        yield Name(cost := cost_of(name, topic), f".{name}")
        if cost >= STYLING - 1 and (stem := _STEM.fullmatch(name)):
            yield Name(cost_of(stem[1], topic) + 2, f"[class*={quoted(stem[1])}]")
    if _IDENTIFIER.fullmatch(name := attrs.sget("id")):
        numbered = GENERATED if re.search(r"\d", name) else 0
        yield Name(max(cost_of(name, topic) + 0.1, numbered), f"#{name}")
    for attribute in _NAMING_ATTRIBUTES:
        if (value := attrs.sget(attribute)) and value.isprintable() and len(value) < 50:
            written = value if _IDENTIFIER.fullmatch(value) else quoted(value)
            extra = 0 if attribute == "itemprop" else 0.5
            yield Name(cost_of(value, topic) + extra, f"[{attribute}={written}]")
