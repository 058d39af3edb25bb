"""Chooses the main content. The model scores each block, and rules keep text that is in doubt.

The model learned from the pages of publishers and shops, where a list of links or a short line is
seldom content. In an index or a reference it is. So a low score alone drops nothing from the part
that a page marks as main, or from a plain document: the markup must speak against the block too.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import accumulate

from selectolax.lexbor import LexborNode

from chaser_trio.extract.main_content.features import Features, landmark_of
from chaser_trio.extract.main_content.hints import Hints, hints_of
from chaser_trio.extract.main_content.model import shipped_model
from chaser_trio.extract.main_content.outline import Outline, Region, names_of
from chaser_trio.extract.reading.nodes import HEADINGS, Node

# The score above which a block is content. On an article the model is seldom in doubt about the
# text, so what it doubts there is mostly a caption or a teaser.
_LIKELY, _LIKELY_IN_AN_ARTICLE = 0.33, 0.5
_SURE, _UNLIKELY = 0.8, 0.1
_SUSPECT = -2  # the weight in the lexicon from which a name speaks against an element
_SHORT_PAGE = 600  # characters
_NEARLY_ALL, _NEARLY_NOTHING = 0.8, 0.1  # shares of the characters

_FURNITURE = frozenset({
    "<aside>", "<dialog>", "<footer>", "<form>", "<nav>", "<search>", "ad", "ads", "advert",
    "advertisement", "banner", "breadcrumb", "breadcrumbs", "comments", "complementary", "consent",
    "contentinfo", "cookie", "cookies", "dialog", "footer", "menu", "modal", "nav", "navbar",
    "navfooter", "navheader", "navigation", "newsletter", "pager", "pagination", "popup", "promo",
    "recommended", "related", "share", "sharing", "sidebar", "signup", "social", "subscribe",
    "toolbar",
})  # fmt: skip
_NOTES = frozenset({"admonition", "callout", "footnote", "footnotes", "note", "topic", "warning"})
_HAVE_OWN_HEADERS = ("main", "article", "section", "blockquote", "figure")
_SECTIONS = frozenset({"<dt>", "<section>", "refsect", "sect", "section"})


class _Look(IntEnum):
    """How far the markup around a block speaks against it."""

    NEUTRAL = 0
    SUSPECT = 1  # a name that the model learned to doubt
    FURNITURE = 2  # named as such; only a high score keeps it
    CHROME = 3  # the page's navigation or footer; no score keeps it


def keep_main_content(tree: Node, root: LexborNode) -> None:
    """Take all else out of `tree`, the visible tree of the page whose `html` element is `root`."""
    outline, hints = Outline(tree), hints_of(root)
    if outline.blocks:
        scores = shipped_model().scores(Features(outline, hints))
        Choice(outline, hints, scores).apply()


class Choice:
    """`kept` says of each block whether it is content."""

    def __init__(self, outline: Outline, hints: Hints, scores: Sequence[float]) -> None:
        self._outline, self._hints, self._scores = outline, hints, scores
        self._blocks = outline.blocks
        self._offsets = [0, *accumulate(len(block.text) for block in self._blocks)]
        self._main = self._marked_main()
        self._scope = self._main or outline.regions[0]
        self._region_looks = self._judge_regions()
        self._looks = [self._region_looks[block.region.number] for block in self._blocks]
        likely = _LIKELY_IN_AN_ARTICLE if "article" in hints.types else _LIKELY
        needed = likely, likely, _SURE if hints.is_plain else _LIKELY_IN_AN_ARTICLE, 1
        self.kept = [score > needed[look] for score, look in zip(scores, self._looks, strict=True)]
        for at in self._headlines():
            self.kept[at] = True
        for at in list(self._in_doubt()):
            self.kept[at] = True
        for at in reversed(range(len(self._blocks) - 1)):
            self.kept[at] = self.kept[at] or self._heads_content(at)

    def apply(self) -> None:
        """Remove the other blocks from the tree, and the pictures that stand among them."""
        kept_before = [0, *accumulate(self.kept)]
        for at, picture in self._outline.pictures:
            region = picture.region
            is_content = self._region_looks[region.number] < _Look.FURNITURE
            is_in_main = False
            while region.start == region.end and region.parent:
                is_in_main, region = is_in_main or region is self._main, region.parent
            first, end = max(region.start, at - 1), min(region.end, at + 1)
            beside = kept_before[end] - kept_before[first]
            is_outside = self._main and _is_around(region, self._main) and region is not self._main
            if not (is_content and (is_in_main or (beside and not is_outside))):
                picture.remove()
        for block, is_kept in zip(self._blocks, self.kept, strict=True):
            if not is_kept:
                block.remove()

    def _size(self, region: Region) -> int:
        return self._offsets[region.end] - self._offsets[region.start]

    def _marked_main(self) -> Region | None:
        """The `main`, or else the only `article` if it is much of the page."""
        regions = [region for region in self._outline.regions if region.end > region.start]
        if mains := [region for region in regions if landmark_of(region.node) == "main"]:
            return max(reversed(mains), key=self._size)
        articles = [region for region in regions if region.node.tag == "article"]
        is_sole = len(articles) == 1 and 3 * self._size(articles[0]) > self._offsets[-1]
        return articles[0] if is_sole else None

    def _judge_regions(self) -> list[_Look]:
        """The look of each region, which is never better than its parent's."""
        regions = self._outline.regions
        looks, is_inner = [_Look.NEUTRAL] * len(regions), [False] * len(regions)
        for region in regions[1:]:
            number, above = region.number, (region.parent or region).number
            is_inner[number] = is_inner[above] or landmark_of(region.node) in _HAVE_OWN_HEADERS
            looks[number] = looks[above]
            if looks[above] < _Look.CHROME and not _is_around(region, self._scope):
                looks[number] = max(looks[above], self._look_of(region, is_inner[above]))
        return looks

    def _look_of(self, region: Region, is_inner: bool) -> _Look:
        landmark = landmark_of(region.node)
        is_chrome = landmark == "nav" or (landmark == "footer" and not is_inner)
        # What has nearly all the text is a wrapper: its names say what is beside it, or it is a
        # menu that lacks its end tag.
        if self._size(region) > _NEARLY_ALL * self._size(self._scope):
            inside = self._blocks[region.start : region.end]
            if not is_chrome or any(block.region.node.tag == "h1" for block in inside):
                return _Look.NEUTRAL
        if is_chrome:
            return _Look.CHROME
        names, weights = _telling_names(region.node), shipped_model().lexicon.names
        if not _NOTES.isdisjoint(names):
            return _Look.NEUTRAL
        if (landmark == "header" and not is_inner) or not _FURNITURE.isdisjoint(names):
            return _Look.FURNITURE
        is_suspect = any(weights.get(name, 0) <= _SUSPECT for name in names if name[0] != "<")
        return _Look.SUSPECT if is_suspect else _Look.NEUTRAL

    def _headlines(self) -> list[int]:
        """The page's `h1`, which a template often sets far from the text."""
        found = [at for at, block in enumerate(self._blocks) if block.region.node.tag == "h1"]
        main, title = self._main, self._hints.title.lower()
        if any(self.kept[at] for at in found):
            return []
        if inside := [at for at in found if main and main.start <= at < main.end]:
            return [max(inside, key=self._scores.__getitem__)]
        headlines = [
            at
            for at in found
            if self._scores[at] > _UNLIKELY
            or (title.startswith(self._blocks[at].text.lower()) and not self._blocks[at].links)
        ]
        return sorted(headlines, key=self._scores.__getitem__)[-1:]

    def _in_doubt(self) -> Iterator[int]:
        """The blocks that stay whatever their scores."""
        blocks, scope = self._blocks, self._scope
        everything = range(scope.start, scope.end)
        places = [at for at in everything if self._looks[at] < _Look.FURNITURE]
        length = sum(len(blocks[at].text) for at in places)
        found = sum(len(blocks[at].text) for at in places if self.kept[at])
        if not places and not any(self.kept):
            yield from everything
        elif length < _SHORT_PAGE or found < _NEARLY_NOTHING * length:
            yield from places
        elif self._hints.is_plain:
            yield from places if self._main else self._trimmed(places, length)
        elif self._main:
            yield from (at for at in places if self._looks[at] == _Look.NEUTRAL)

    def _trimmed(self, places: list[int], length: int) -> list[int]:
        """Less the menus with no name at the two ends of a page, if they are a small part of it."""
        likely = [n for n, at in enumerate(places) if self.kept[at]]
        start, end = likely[0], likely[-1] + 1
        has_headline = self._blocks[places[start]].is_heading
        before, after = (
            sum(len(self._blocks[at].text) for at in each) < _NEARLY_NOTHING * length
            for each in (places[:start], places[end:])
        )
        inner = range(start if before or has_headline else 0, end if after else len(places))
        return [at for n, at in enumerate(places) if n in inner or self._scores[at] > _UNLIKELY]

    def _heads_content(self, at: int) -> bool:
        block = self._blocks[at]
        is_free = self._looks[at] < _Look.FURNITURE and self._scores[at] > _UNLIKELY
        return block.is_heading and self.kept[at + 1] and is_free


def _is_around(outer: Region, inner: Region) -> bool:
    return outer.number <= inner.number and outer.start <= inner.start and inner.end <= outer.end


def _telling_names(node: Node) -> frozenset[str]:
    """The id of a section is made from its heading, which may be "Cookies" or "Related work"."""
    names = names_of(node)
    if node.attrs.get("id") and (node.tag in HEADINGS or not _SECTIONS.isdisjoint(names)):
        return names_of(Node(node.tag, {**node.attrs, "id": ""}, []))
    return names
