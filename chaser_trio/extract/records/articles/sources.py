"""The places where a page speaks of its article: its JSON-LD, its meta tags and its byline."""

import html
import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, squeeze
from chaser_trio.extract.metadata import meta_tags
from chaser_trio.extract.records.page import ReadPage
from chaser_trio.extract.structured.json_ld import types_of
from chaser_trio.extract.text.hidden import UNSEEN_TAGS
from chaser_trio.extract.text.nodes import BLOCKS
from chaser_trio.extract.text.prose import text_of

_ARTICLE_TYPE = re.compile(r"\w*article|\w*blogposting|report|review", re.IGNORECASE)
_ELSEWHERE = re.compile(
    r"(?<![\w-])comments?(?![a-z])|related|recommend|(?<![\w-])(?:sidebar|widget-area)(?![\w-])"
    r"|latest|recent|popular|site-footer|post-template",
    re.IGNORECASE,
)
_LINES_AFTER, _LINES_BEFORE, _STEPS = 30, 5, 600
_WORD = re.compile(r"\w+")


class Sources:
    """Each is worked out on first use."""

    def __init__(self, page: ReadPage) -> None:
        self.page = page
        self.tags = meta_tags(page.root)
        self.objects = page.json_ld()
        self._matches = cache(page.root.css)
        self._elsewhere: dict[int, bool] = {}

    # What is marked up

    @cached_property
    def marked(self) -> list[dict[str, Any]]:
        """The JSON-LD objects that are articles."""
        inner = (each.get("mainEntity") for each in self.objects)
        objects = [*self.objects, *(each for each in inner if isinstance(each, dict))]
        return [each for each in objects if any(map(_ARTICLE_TYPE.fullmatch, types_of(each)))]

    def stated(self, name: str) -> list[Any]:
        """The values of a property in JSON-LD: the article's, and then those of the page."""
        pages = (each for each in self.objects if {"webpage", "recipe"} & types_of(each))
        return [each[name] for each in (*self.marked, *pages) if each.get(name)][:5]

    @cached_property
    def site_name(self) -> str:
        sites = (each.get("name") for each in self.objects if "website" in types_of(each))
        return self.tags.get("og:site_name") or next((n for n in sites if isinstance(n, str)), "")

    @cached_property
    def _logo(self) -> str:
        """The words of a first heading that leads home."""
        heading = self.page.root.css_first("h1")
        return heading.text(separator=" ")[:500] if heading and self._leads_home(heading) else ""

    @cached_property
    def window_title(self) -> str:
        title = self.page.root.css_first("title")
        return squeeze(title.text()) if title else ""

    @cached_property
    def titles(self) -> list[str]:
        """What the markup calls the page. Any may have the site's name in it."""
        found = [*self.stated("headline")[:1], self.tags.get("og:title"), self.window_title]
        return [each[:500] for each in found if each and isinstance(each, str)]

    # What is seen

    @cached_property
    def headline(self) -> LexborNode | None:
        """The heading that shares the most words with those titles. An `h1` need share none."""
        titles = [set(_WORD.findall(html.unescape(title).lower())) for title in self.titles]
        site = set(_WORD.findall((self.site_name or self._logo).lower()))
        best, best_score = None, 0.2
        for heading in (*self.page.root.css("h1")[:10], *self.page.root.css("h2,h3")[:10]):
            words = set(_WORD.findall(heading.text(separator=" ")[:500].lower()))
            if not words or words == site or self._leads_home(heading):
                continue
            likeness = max((len(words & t) / len(words | (t - site)) for t in titles), default=0)
            score = likeness + 0.21 if heading.tag == "h1" else likeness - 0.35
            if score > best_score:
                best, best_score = heading, score
        return best

    @cached_property
    def headline_text(self) -> str:
        return text_of(self.headline) if self.headline else ""

    def is_like_a_title(self, text: str) -> bool:
        """Whether a third of its words are in what the markup calls the page."""
        words = set(_WORD.findall(text.lower()))
        return 3 * len(words & set(_WORD.findall(" ".join(self.titles).lower()))) >= len(words)

    @cached_property
    def byline(self) -> list[str]:
        """The short lines just after the headline, and then those just before it."""
        if self.headline is None:
            return []
        after = islice(_lines_from(self.headline, "next", "first_child"), _LINES_AFTER)
        before = islice(_lines_from(self.headline, "prev", "last_child"), _LINES_BEFORE)
        lines, prose = [], 0
        for line in after:
            if len(line) < 160:
                lines.append(line)
            elif (prose := prose + 1) > 2:
                break
        return lines + [line for line in before if len(line) < 160]

    def own(self, query: str) -> Iterator[LexborNode]:
        """The first matches that belong to neither a comment nor the teaser of another article."""
        matches = self._matches(query)[:40]
        return (node for node in matches if not (self._is_elsewhere(node) or _is_in_a_menu(node)))

    def is_about_another(self, element: LexborNode) -> bool:
        """Whether the first heading of an element links to another page, as a teaser's does."""
        heading = element.css_first("h1,h2,h3,h4")
        url = self.target_of(heading) if heading else None
        is_away = url is not None and urlsplit(url)[2:4] != urlsplit(self.page.url)[2:4]
        return is_away and element.mem_id not in self.around_headline

    def target_of(self, heading: LexborNode) -> str | None:
        """Where a heading leads, by the link in it or around it."""
        link = heading.css_first("a[href]") or heading.parent
        href = link.attrs.sget("href") if link else ""
        return self.page.resolver.web_url(href) if href else None

    @cached_property
    def around_headline(self) -> set[int]:
        """The `mem_id`s of its ancestors."""
        return {node.mem_id for node in ancestors_of(self.headline)} if self.headline else set()

    def _is_elsewhere(self, element: LexborNode) -> bool:
        path, verdict = [], False
        for node in (element, *islice(ancestors_of(element), 30)):
            if node.mem_id in self._elsewhere:
                verdict = self._elsewhere[node.mem_id]
                break
            if node.mem_id in self.around_headline or node.tag in ("body", "html"):
                break
            path.append(node.mem_id)
            names = f"{node.attrs.sget('class')[:200]} {node.id or ''}"
            is_teaser = node.tag in ("article", "li") and self.is_about_another(node)
            if verdict := bool(is_teaser or _ELSEWHERE.search(names)):
                break
        self._elsewhere.update(dict.fromkeys(path, verdict))
        return verdict

    def _leads_home(self, heading: LexborNode) -> bool:
        return self.target_of(heading) == self.page.resolver.join("/")


def _is_in_a_menu(element: LexborNode) -> bool:
    """Some themes put a post's own details in a `nav`. What belongs to a link there is not such."""
    line = [element, *islice(ancestors_of(element), 30)]
    tags = [each.tag for each in line]
    if "nav" not in tags:
        return False
    item = next((each for each in line[: tags.index("nav")] if each.tag in ("a", "li")), element)
    return item.css_first("a[href]") is not None


def _lines_from(start: LexborNode, onward: str, inward: str) -> Iterator[str]:
    """The lines of text on one side of an element, nearest first, for a limited number of steps."""
    node: LexborNode | None = start
    parts: list[str] = []
    entering = False
    for _ in range(_STEPS):
        if node is None:
            break
        tag = node.tag
        if tag == "-text":
            parts.append(node.text_content or "")
        elif tag in BLOCKS or tag == "br":
            if line := squeeze(" ".join(parts if onward == "next" else parts[::-1])):
                yield line.replace(" ,", ",")
            parts = []
        is_open = entering and tag not in UNSEEN_TAGS and tag not in ("nav", "figcaption")
        if is_open and (child := getattr(node, inward)):
            node = child
        elif beside := getattr(node, onward):
            node, entering = beside, True
        else:
            node, entering = node.parent, False
