"""Chooses the main content. The model scores each block, and rules keep text that is in doubt.

The model learned from the pages of publishers and shops, where a list of links or a short line is
seldom content. In an index or a reference it is. So a low score alone drops nothing from the part
that a page marks as main, or from a plain document: the markup must speak against the block too.
"""

from collections.abc import Iterator, Sequence, Set

from selectolax.lexbor import LexborNode

from chaser_trio.extract.text.main_content.features import Features
from chaser_trio.extract.text.main_content.furniture import furniture_of, post_of
from chaser_trio.extract.text.main_content.hints import Hints, hints_of
from chaser_trio.extract.text.main_content.markup import Look, looks_of, marked_main
from chaser_trio.extract.text.main_content.model import shipped_model
from chaser_trio.extract.text.main_content.outline import Block, Outline
from chaser_trio.extract.text.nodes import HEADINGS, Node
from chaser_trio.extract.text.visible import visible_tree

# The score above which a block is content. In an article the model is seldom in doubt about the
# text, so what it doubts there is mostly a caption or a teaser.
_LIKELY, _LIKELY_IN_AN_ARTICLE = 0.33, 0.55
_UNLIKELY, _SURE, _NEVER = 0.1, 0.8, 1.0
_SHORT_PAGE, _SHORT_ARTICLE = 600, 300  # characters
_NEARLY_NOTHING = 0.1  # of the characters


def main_content(root: LexborNode, dropped: Set[int]) -> Node:
    """The visible tree of a page's main content, less the elements with these `mem_id`s."""
    hints, post = hints_of(root), post_of(root)
    tree = visible_tree(root, furniture_of(root, hints, post).union(dropped))
    outline = Outline(tree)
    if not outline.blocks:
        return visible_tree(root, dropped)
    choice = Choice(outline, hints, shipped_model().scores(Features(outline, hints)))
    if post:
        choice.keep_some_of(post)
    choice.apply()
    return tree


class Choice:
    """`kept` says of each block whether it is content."""

    def __init__(self, outline: Outline, hints: Hints, scores: Sequence[float]) -> None:
        self._outline, self._hints, self._scores = outline, hints, scores
        self._blocks = outline.blocks
        self._main = marked_main(outline)
        self._scope = self._main or outline.regions[0]
        self._region_looks = looks_of(outline, self._scope, hints)
        self._looks = [self._look_of(block) for block in self._blocks]
        self._looks_fair = [look < Look.BOILERPLATE for look in self._looks]
        self.kept = self._by_score()
        for at in self._headlines():
            self.kept[at] = True
        for at in list(self._in_doubt()):
            self.kept[at] = True
        for at in reversed(range(len(self._blocks) - 1)):
            self.kept[at] = self.kept[at] or self._heads_content(at)
        for at in reversed(range(self._scope.end, len(self._blocks))):
            if self.kept[at] and self._blocks[at].region.node.tag not in HEADINGS - {"h1"}:
                break
            self.kept[at] = False  # a last heading after the main part, whose menu has gone

    def keep_some_of(self, post: LexborNode) -> None:
        """Keep a post that is too short for the model to believe in."""
        for region in self._outline.regions:
            if region.node.source and region.node.source.mem_id == post.mem_id:
                places = range(region.start, region.end)
                if not any(self.kept[at] for at in places):
                    for at in places:
                        self.kept[at] = self._looks_fair[at]

    def apply(self) -> None:
        """Remove the other blocks from the tree, and the pictures that stand among them."""
        pictures = [(each, self._shows(at, each)) for at, each in self._outline.pictures]
        regions = self._outline.regions
        is_needed = [False] * len(regions)
        choices = [*zip(self._blocks, self.kept, strict=True), *pictures]
        for block, is_kept in choices:
            is_needed[block.region.number] |= is_kept
        for region in reversed(regions):
            if not is_needed[region.number]:
                region.node.tag, region.node.children = "div", []
            elif region.parent:
                is_needed[region.parent.number] = True
        for block, is_kept in choices:
            if not is_kept and is_needed[block.region.number]:
                block.remove()

    def _look_of(self, block: Block) -> Look:
        look = self._region_looks[block.region.number]
        return max(look, Look.BOILERPLATE) if block.is_control else look

    def _shows(self, at: int, picture: Block) -> bool:
        """Whether to keep a picture. An image needs kept text on one side, and a rule on both."""
        region, main = picture.region, self._main
        if self._region_looks[region.number] >= Look.BOILERPLATE:
            return False
        while region.start == region.end and region.parent:
            region = region.parent
        if main and region is not main and region.is_around(main):
            return False
        beside = sum(self.kept[max(region.start, at - 1) : min(region.end, at + 1)])
        return beside > (not picture.images)

    def _by_score(self) -> list[bool]:
        """Whether each block scores high enough. The worse its `Look`, the more it needs."""
        hints, scope = self._hints, self._scope
        likely = _LIKELY_IN_AN_ARTICLE if hints.is_article else _LIKELY
        rest = self._length([at for at, is_fair in enumerate(self._looks_fair) if is_fair])
        inside = {
            Look.NEUTRAL: likely,
            Look.SUSPECT: likely,
            Look.BOILERPLATE: _SURE
            if hints.is_plain or hints.is_article
            else _LIKELY_IN_AN_ARTICLE,
            Look.COMMENTS: _NEVER if rest > _SHORT_ARTICLE else likely,  # or else it is a thread
        }
        outside = inside | {Look.BOILERPLATE: _NEVER} if hints.is_plain else inside
        return [
            score > (inside if scope.start <= at < scope.end else outside)[look]
            for at, (score, look) in enumerate(zip(self._scores, self._looks, strict=True))
        ]

    def _headlines(self) -> list[int]:
        """The page's `h1`, which a template often sets far from the text."""
        found = [at for at, block in enumerate(self._blocks) if block.region.node.tag == "h1"]
        main, title = self._main, self._hints.title.lower()
        inside = [at for at in found if main and main.start <= at < main.end]
        if any(self.kept[at] for at in inside or found):
            return []
        headlines = inside or [
            at
            for at in found
            if self._scores[at] > _UNLIKELY
            or (title.startswith(self._blocks[at].text.lower()) and not self._blocks[at].is_link)
        ]
        return sorted(headlines, key=self._scores.__getitem__)[-1:]

    def _in_doubt(self) -> Iterator[int]:
        """The blocks that stay whatever their scores."""
        everything = range(self._scope.start, self._scope.end)
        places = [at for at in everything if self._looks_fair[at]]
        length = self._length(places)
        found = self._length([at for at in places if self.kept[at]])
        if not places and not any(self.kept):
            yield from everything
        elif length < _SHORT_PAGE or found < _NEARLY_NOTHING * length:
            yield from places
        elif self._hints.is_plain:
            yield from places if self._main else self._trimmed(places)
        elif self._main:
            yield from (at for at in places if self._looks[at] == Look.NEUTRAL)

    def _trimmed(self, places: list[int]) -> list[int]:
        """The places without the unmarked menus at the page's two ends, if those are small."""
        likely = [n for n, at in enumerate(places) if self.kept[at]]
        start, end = likely[0], likely[-1] + 1
        little = _NEARLY_NOTHING * self._length(places)
        if self._length(places[:start]) > little and not self._blocks[places[start]].is_heading:
            start = 0
        if self._length(places[end:]) > little:
            end = len(places)
        ends = (at for at in places[:start] + places[end:] if self._scores[at] > _UNLIKELY)
        return places[start:end] + [at for at in ends if not self._blocks[at].is_link]

    def _length(self, places: list[int]) -> int:
        return sum([len(self._blocks[at].text) for at in places])

    def _heads_content(self, at: int) -> bool:
        if not (self.kept[at + 1] and self._blocks[at].is_heading):
            return False
        return self._looks_fair[at] and self._scores[at] > _UNLIKELY
