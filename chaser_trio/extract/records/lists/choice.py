"""Which of a page's repeated things are the entries of its main list.

A template writes each entry's link at the same path, so links are grouped by path. A link's entry
is the largest element around it that has no other link of its group. The group whose entries say
the most wins: a menu has many links, but few words for each, and stands among the furniture.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from heapq import nlargest
from itertools import chain, filterfalse, islice
from statistics import fmean
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio import urls
from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.records.articles.article import has_article
from chaser_trio.extract.records.lists import lesser
from chaser_trio.extract.records.lists.places import MIN_WEIGHT, Slot, Slots
from chaser_trio.extract.records.page import ReadPage
from chaser_trio.extract.text.nodes import HEADINGS

_GROUPS_WEIGHED = 12
_MIN_SCORE = 1.0
_FULL_ENTRY = 250  # characters; more do not make it more of an entry
_FULL_TITLE = 30
_ENTRY_CLASS = re.compile(r"(?:item|card|product|post|result|entry|teaser)$", re.IGNORECASE)
_SIDE_LINK = re.compile(
    r"/(?:tags?|author|users?|members?|category)/|[?&](?:add[-_]to|action=|filter)"
    r"|/(?:cart|share|login|search)\b|#\w*(?:comment|review|respond)",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(r"\.(?:pdf|docx?|xlsx?)\b", re.IGNORECASE)
_MONEY = re.compile(r"[$€£¥₹]\s?\d|\d\s?[€₽]")


class ListEntry(NamedTuple):
    """An element of the list, and its own link if it has one."""

    node: LexborNode
    link: LexborNode | None = None
    url: str | None = None


class _Link(NamedTuple):
    place: Slot
    url: str


_Group = dict[Slot, _Link]  # by the place of the entry


def main_list(page: ReadPage) -> list[ListEntry]:
    """The entries, in the order of the page. What only goes with an article is no list."""
    is_article = cache(lambda: has_article(page))
    passed_over = lesser.suggestions(page.root)
    if (comments := lesser.comments(page.root)) and is_article():
        passed_over |= comments
    entries = _Chooser(page, passed_over).entries()
    nodes = [entry.node for entry in entries]
    return [] if nodes and lesser.is_outweighed(nodes, page.root) and is_article() else entries


class _Chooser:
    def __init__(self, page: ReadPage, passed_over: set[int]) -> None:
        self._page = page
        self._places = Slots(page.root)
        self._passed_over = passed_over
        self._links = list(self._outgoing())
        self._sizes: dict[Slot, float] = {}

    def entries(self) -> list[ListEntry]:
        by_path = defaultdict(list)
        for link in self._links:
            by_path[link.place.path].append(link)
        likely = nlargest(_GROUPS_WEIGHED, by_path.values(), key=_promise)
        groups = filterfalse(_is_the_page, map(_with_entries, likely))
        scored = [(self._score(group), group) for group in groups]
        fit = (pair for pair in scored if pair[0] >= _MIN_SCORE or _is_plainly_a_list(pair[1]))
        score, best = max(fit, key=lambda pair: pair[0], default=(0, {}))
        others = chain(self._tables(), self._twins() if score < _MIN_SCORE else ())
        unlinked = (pair for pair in others if pair[1][0].node.mem_id not in self._passed_over)
        rows_score, rows = max(unlinked, key=lambda pair: pair[0], default=(0, []))
        if rows_score > max(score, _MIN_SCORE):
            return self._with_first_links(rows)
        return list(self._with_unlinked(self._whole(best))) if best else []

    def _outgoing(self) -> Iterator[_Link]:
        here = urls.without_fragment(self._page.url)
        for node in self._page.root.css("a[href]"):
            href = node.attrs.sget("href")
            if node.mem_id in self._passed_over:
                continue
            if not href.startswith("#") and (place := self._places.of(node)).weight > MIN_WEIGHT:
                url = self._page.resolver.web_url(href)
                if url and urls.without_fragment(url) != here and not _is_owner(node, href):
                    yield _Link(place, url)

    def _score(self, group: _Group) -> float:
        worth = {link.url: self._size(at) * _as_title(link, at) for at, link in group.items()}
        if len(worth) == 1:  # as on a list's last page
            [(at, link), *_] = group.items()
            return worth[link.url] * (1 if _is_item(at) and _is_headline(link.place) else 0.2)
        return sum(worth.values()) / math.pow(len(worth), 0.2)

    def _size(self, place: Slot) -> float:
        """From 0 for an empty element to 4 for one with a paragraph, a picture and a price."""
        if place not in self._sizes:
            text = squeeze(place.node.text(separator=" ")[:4000])
            size = 2.5 * (min(len(text), _FULL_ENTRY) / _FULL_ENTRY) ** 0.7
            if len(text) > 3:
                size += 0.5 * bool(place.node.css_first("img")) + bool(_MONEY.search(text[:400]))
            self._sizes[place] = size
        return self._sizes[place]

    def _whole(self, best: _Group) -> _Group:
        """With the entries that differ only by a class, as a pinned post or a second section."""
        first = next(iter(best.values())).place
        shapes = {at.tags for at in best}
        lists = {at.parent for at in best}
        known = {link.url for link in best.values()}
        owners = {link: at for at, link in best.items()}
        inside: dict[Slot, bool] = dict.fromkeys(best, True)
        owners |= self._lead(best)
        whole: _Group = {}
        for link in self._links:
            if link in owners:
                whole[owners[link]] = link
            elif link.place.tags == first.tags and link.url not in known:
                at = next((p for p in _upwards(link.place) if p.tags in shapes), None)
                if at is None or at in inside or link.place.weight < first.weight:
                    continue
                if at.parent in lists or (first.kind and link.place.kind == first.kind):
                    whole.setdefault(at, link)
        return whole

    def _lead(self, best: _Group) -> dict[_Link, Slot]:
        """The one post that stands apart from a list of posts, as the newest often does."""
        first, own = next(iter(best.items()))
        if not first.node.css_first("article"):
            return {}
        known, apart = {link.url for link in best.values()}, dict[Slot, _Link]()
        for link in self._links:
            parent, is_new = link.place.parent, link.url not in known
            if is_new and parent and parent.tag in HEADINGS and parent.weight >= own.place.weight:
                at = next((p for p in islice(_upwards(parent), 4) if p.tag == "article"), None)
                if at and best.keys().isdisjoint(_upwards(at)):
                    apart.setdefault(at, link)
        if len(apart) != 1:
            return {}
        [(at, link)] = apart.items()
        return {} if any(at in _upwards(entry) for entry in best) else {link: at}

    def _with_unlinked(self, group: _Group) -> Iterator[ListEntry]:
        """With the siblings that lack only the link, as a ware that is sold out may."""
        seen = {at.node.mem_id for at in group}
        for at, link in group.items():
            yield from reversed(list(self._unlinked_beside(at, "prev", seen)))
            yield ListEntry(at.node, link.place.node, link.url)
            yield from self._unlinked_beside(at, "next", seen)

    def _unlinked_beside(self, entry: Slot, side: str, seen: set[int]) -> Iterator[ListEntry]:
        if entry.tag == "a" or not (entry.kind or entry.tag in ("article", "li", "tr")):
            return
        node = entry.node
        while (node := getattr(node, side)) is not None and node.mem_id not in seen:
            seen.add(node.mem_id)
            if node.tag == entry.tag and node.css_first("a[href]") is None:
                place = self._places.of(node)
                is_alike = place.path == entry.path and _parts(node) == _parts(entry.node)
                if is_alike and place.weight >= entry.weight and node.text(strip=True):
                    yield ListEntry(node)

    def _tables(self) -> Iterator[tuple[float, list[Slot]]]:
        """Tables with headings, whose rows need no links."""
        for body in self._page.root.css("tbody"):
            table = body.parent
            if table is None or body.css_first("table") or not table.css_first("th + th"):
                continue
            if rows := [row for row in body.iter() if row.tag == "tr" and row.css_first("td")]:
                places = [self._places.of(row) for row in rows]
                yield 0.7 * places[0].weight + self._unlinked_score(places), places

    def _twins(self) -> Iterator[tuple[float, list[Slot]]]:
        """Siblings with the same class and the same parts, such as quotations or reviews."""
        families = defaultdict(list)
        for node in self._page.root.css(":is(div,li,article,blockquote)[class]"):
            if node.parent:
                families[node.parent.mem_id, node.attrs.sget("class")].append(node)
        for nodes in nlargest(_GROUPS_WEIGHED, families.values(), key=len):
            starts = {tuple(part.tag for part in islice(node.iter(), 2)) for node in nodes}
            if len(nodes) > 1 and len(starts) == 1 and len(starts.pop()) == 2:
                places = [self._places.of(node) for node in nodes]
                yield self._unlinked_score(places), places

    def _unlinked_score(self, places: list[Slot]) -> float:
        size = fmean(map(self._size, places[:20]))
        return 0.4 * max(size, 1) * math.pow(len(places), 0.8) * places[0].weight

    def _with_first_links(self, rows: list[Slot]) -> list[ListEntry]:
        links = {link.place.node.mem_id: link.url for link in self._links}
        entries = []
        for row in rows:
            link = next((a for a in row.node.css("a[href]") if a.mem_id in links), None)
            entries.append(ListEntry(row.node, link, links[link.mem_id] if link else None))
        return entries


def _is_owner(link: LexborNode, href: str) -> bool:
    """Whether it is the first of "owner / name", and only leads up to the entry's own link."""
    slash = link.next
    if slash is None or not slash.is_text_node or (slash.text_content or "").strip() != "/":
        return False
    name = slash.next
    if name is None or name.tag != "a":
        return False
    return name.attrs.sget("href").startswith(href.rstrip("/") + "/")


def _is_item(place: Slot) -> bool:
    return place.tag in ("article", "li") or bool(_ENTRY_CLASS.search(place.kind))


def _is_the_page(group: _Group) -> bool:
    """A lone entry that has the page's heading is what the page is about, with some link in it."""
    at, link = next(iter(group.items()))
    heading = at.node.css_first("h1") if len(group) == 1 else None
    return heading is not None and not (heading.css_first("a[href]") or _is_headline(link.place))


def _is_plainly_a_list(group: _Group) -> bool:
    """Items in the content are a list, however few and short they are."""
    at, link = next(iter(group.items()))
    is_in_item = any(map(_is_item, islice(_upwards(link.place), 8)))
    return link.place.weight == 1 and (is_in_item or at.tag == "tr" or _is_headline(link.place))


def _parts(element: LexborNode) -> list[str | None]:
    return [part.tag for part in islice(element.iter(), 20) if part.tag != "a"]


def _promise(links: list[_Link]) -> float:
    """A cheap guess at a group's score."""
    place = links[0].place
    return place.weight * len({link.url for link in links}) * (4 if _is_headline(place) else 1)


def _with_entries(links: list[_Link]) -> _Group:
    """All the links are equally deep, so they climb in step until they meet."""
    if len({link.url for link in links}) == 1:
        around = list(_upwards(links[0].place))[1:8]
        entry = next(filter(_is_item, around), links[0].place)
        while (cell := entry.parent) and cell.is_narrow and len(_parts(cell.node)) == 1:
            entry = cell  # a grid's cell is narrow, but no side column
        return {entry: links[0]}
    done: _Group = {}
    climbing = {link.place: link for link in links}
    blocked: set[Slot] = set()
    while True:
        children = defaultdict(list)
        for place in climbing:
            children[place.parent].append(place)
        blocked = {place.parent for place in blocked if place.parent}
        above: _Group = {}
        for parent, places in children.items():
            assert parent is not None
            if parent in blocked or len({climbing[place].url for place in places}) > 1:
                done.update((place, climbing[place]) for place in places)
                blocked.add(parent)
            else:
                above[parent] = climbing[places[0]]
        if len(above) <= len(done) / 2:  # the only entry in a grid's last row is not that row
            return done | climbing
        climbing = above


def _as_title(link: _Link, entry: Slot) -> float:
    """How much a link looks like the one that its entry is about."""
    node = link.place.node
    length = len(squeeze(node.text()[:400]))
    worth = 0.6 + 0.4 * min(length, _FULL_TITLE) / _FULL_TITLE
    if _is_headline(link.place):
        worth += 0.5
    if _DOCUMENT.search(link.url):
        worth += 0.4
    elif _SIDE_LINK.search(link.url):
        worth *= 0.4
    before = node.prev
    if before and before.is_text_node and len((before.text_content or "").strip()) > 25:
        worth *= 0.3  # within a sentence
    elif entry is link.place and before and (before.text_content or "").strip() in (",", "|"):
        worth *= 0.3  # one of several names or tags
    if entry.parent and entry.parent.is_narrow:
        worth *= 0.4
    return worth * link.place.weight


def _is_headline(link: Slot) -> bool:
    parent = link.parent
    if parent and (parent.tag in HEADINGS or "title" in f"{parent.kind} {link.kind}".lower()):
        return True
    return link.node.css_first("h2,h3,h4") is not None


def _upwards(place: Slot | None) -> Iterable[Slot]:
    while place:
        yield place
        place = place.parent
