"""What the model is told about each block, as columns of numbers.

The shipped model was trained on exactly these. After any change here or in `outline.py`, train it
again with `python -m benchmarks.main_content.train`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain, repeat
from typing import NamedTuple

from chaser_trio.extract.text.main_content.hints import Hints
from chaser_trio.extract.text.main_content.outline import Outline, Region, names_of
from chaser_trio.extract.text.nodes import LISTS

Column = Sequence[float]
Columns = dict[str, Column]

_WORD = re.compile(r"[a-z]++[^\W\d]*+|[^\W\d]++|[©$€£|»%?]")  # ASCII is the quickest to tell
_FIRST_CHARACTERS = 100
_LEVELS = 4
_KINDS = {"h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 4, "h6": 4, "p": 6, "pre": 7, "table": 8}
_KINDS |= dict.fromkeys(LISTS, 9) | {"li": 10, "nav": 12}
_LANDMARKS = ("main", "article", "aside", "footer", "form", "figure", "blockquote", "li", "caption")
_CAPTIONS = frozenset({"<figcaption>", "caption", "credit"})
_BITS = {name: 1 << number for number, name in enumerate(_LANDMARKS)}
# An element with more of the page's prose than this is the page, whatever it is called.
_WHOLE_PAGE = 0.9


class Lexicon(NamedTuple):
    """How far each name of an element, and each word of a text, speaks for content or against."""

    names: Mapping[str, int]
    words: Mapping[str, int]


def words_of(text: str) -> list[str]:
    """The first words of a text, as the lexicon has them."""
    return _WORD.findall(text[:_FIRST_CHARACTERS].lower())


class Features:
    """The columns of one page."""

    def __init__(self, outline: Outline, hints: Hints) -> None:
        self._blocks = blocks = outline.blocks
        self._root = root = outline.regions[0]
        self._regions = [region for region in outline.regions[1:] if region.end > region.start]
        self._title = set(words_of(hints.title))
        self._hints = hints
        self._words = [words_of(block.text) for block in blocks]
        self._lengths = [len(block.text) for block in blocks]
        self._linked = [block.in_links for block in blocks]
        # Only what lies beyond the length of a label counts as prose.
        self._prose = [max(0, n - k - 30) for n, k in zip(self._lengths, self._linked, strict=True)]
        self._all_prose = sum(self._prose) + 1
        self._owners = [block.region for block in blocks]
        self._shares = {
            region: prose / self._all_prose
            for region, prose in _sums(self._prose, [root, *self._regions]).items()
        }
        self.parts = [region for region in self._regions if self._shares[region] < _WHOLE_PAGE]
        """The regions whose names say something of their blocks, in order."""
        wider = {root: root}  # the nearest region around each that has more blocks
        paths = {root: 0}  # equal for regions with the same tags and classes above them
        known: dict[tuple[int, str, str], int] = {}
        for region in self._regions:
            parent, node = region.parent or root, region.node
            is_wrapper = parent.start == region.start and parent.end == region.end
            wider[region] = wider[parent] if is_wrapper else parent
            step = paths[parent], node.tag, (node.attrs.get("class") or "")[:6]
            paths[region] = known.setdefault(step, len(known) + 1)
        self._paths = [paths[owner] for owner in self._owners]
        self._levels = [[wider[owner] for owner in self._owners]]
        while len(self._levels) < _LEVELS:
            self._levels.append([wider[region] for region in self._levels[-1]])

    def columns(self, lexicon: Lexicon) -> Columns:
        """Each has a number for each block."""
        learned = self._of_names(lexicon.names) | self._of_words(lexicon.words)
        return self._of_text() | self._of_place() | self._of_regions() | learned

    def _of_text(self) -> Columns:
        blocks, lengths, title = self._blocks, self._lengths, self._title
        texts = [block.text for block in blocks]
        copies = Counter(texts)
        columns: Columns = {
            "kind": [_KINDS.get(block.region.node.tag, 11) for block in blocks],
            "length": lengths,
            "linked": _ratios(self._linked, lengths),
            "controls": _ratios([block.in_controls for block in blocks], lengths),
            "stops": [text.count(". ") + text.count(", ") + text.count("。") for text in texts],
            "is a sentence": [text[-1] in '.!?。”"' for text in texts],
            "is cut short": [text.endswith(("...", "…", "…]", "...]")) for text in texts],
            "word length": [len(text) / (text.count(" ") + 1) for text in texts],
            "copies": [copies[text] for text in texts],
            "of title": [len(title.intersection(w)) / (len(w) + 1) for w in self._words],
        }
        for step in (-1, 1):
            columns[f"length {step:+}"] = _shifted(lengths, step)
            columns[f"kind {step:+}"] = _shifted(columns["kind"], step)
        return columns

    def _of_place(self) -> Columns:
        blocks, count = self._blocks, len(self._blocks)
        before = [prose / self._all_prose for prose in accumulate(self._prose)]
        headline = next((at for at, b in enumerate(blocks) if b.region.node.tag == "h1"), 0)
        of_page = {
            "prose": self._all_prose,
            "blocks": count,
            "links": sum(self._linked) / sum(self._lengths),
            "prices": sum("$" in block.text[:12] for block in blocks) / count,
            "code": sum(block.has_code for block in blocks) / count,
            "plainness": self._hints.is_plain,
            "article": self._hints.is_article,
            "product": self._hints.is_product,
        }
        opening = self._hints.description[:40]
        lead = next((at for at, b in enumerate(blocks) if opening and opening in b.text), None)
        return {
            "place": [at / count for at in range(count)],
            "prose before": before,
            "blocks from headline": range(-headline, count - headline),
            "prose from headline": [each - before[headline] for each in before],
            "blocks from lead": [-1000] * count if lead is None else range(-lead, count - lead),
            "prose to -5": _windows(self._prose, -5),
            "prose to +5": _windows(self._prose, 5),
            "prose of path": [each / self._all_prose for each in self._by_path(self._prose)],
            "blocks of path": self._by_path([1] * count),
            **{f"{name} of page": [value] * count for name, value in of_page.items()},
        }

    def _of_regions(self) -> Columns:
        root, shares, owners = self._root, self._shares, self._owners
        groups = set(chain(*self._levels))
        linked, lengths = _sums(self._linked, groups), _sums(self._lengths, groups)
        links = {region: linked[region] / lengths[region] for region in groups}
        columns: Columns = {}
        for level, regions in enumerate(self._levels):
            columns[f"prose of region {level}"] = [shares[region] for region in regions]
            columns[f"links of region {level}"] = [links[region] for region in regions]
            columns[f"blocks of region {level}"] = [region.end - region.start for region in regions]
        direct = dict.fromkeys(shares, 0)
        for region, prose in zip(self._levels[0], self._prose, strict=True):
            direct[region] += prose
        densest = max(direct, key=direct.__getitem__)
        # For each region: the landmarks around it, and the nearest region that has the densest too.
        marks, common = {root: 0}, {root: root}
        for region in self._regions:
            parent = region.parent or root
            mark = region.landmark if _CAPTIONS.isdisjoint(region.names) else "caption"
            marks[region] = marks[parent] | _BITS.get(mark, 0)
            common[region] = region if region.is_around(densest) else common[parent]
        landmarks, shared = [marks[owner] for owner in owners], [common[owner] for owner in owners]
        for name, bit in _BITS.items():
            columns[f"in {name}"] = [each & bit for each in landmarks]
        has_main = any(columns["in main"])
        share, size = shares[densest], densest.end - densest.start
        return columns | {
            "outside main": [has_main and not inside for inside in columns["in main"]],
            "prose of densest": [share] * len(owners),
            "prose beyond densest": [shares[region] - share for region in shared],
            "blocks beyond densest": [region.end - region.start - size for region in shared],
        }

    def _of_names(self, weights: Mapping[str, int]) -> Columns:
        @cache
        def extremes(names: frozenset[str]) -> tuple[int, int]:
            ranked = sorted([0, *map(weights.get, names, repeat(0))])
            return ranked[0], ranked[-1]

        unnamed = 0, 0, 0.0, 0
        rows: dict[Region | None, tuple[int, int, float, int]] = {}
        for region in self.parts:
            worst, best, near, total = rows.get(region.parent, unnamed)
            low, high = extremes(region.names)
            rows[region] = (
                min(worst, low),
                max(best, high),
                near / 2 + low + high,
                total + low + high,
            )
        titles = "worst name", "best name", "near names", "all names"
        columns = zip(*map(rows.get, self._owners, repeat(unnamed)), strict=True)
        inline = [0] * len(self._blocks)
        for at, block in enumerate(self._blocks):
            for node in block.inline:
                inline[at] += sum(extremes(names_of(node)))
        return {**dict(zip(titles, columns, strict=True)), "inline names": inline}

    def _of_words(self, weights: Mapping[str, int]) -> Columns:
        found = [[*map(weights.get, words, repeat(0))] or [0] for words in self._words]
        means = [sum(each) / len(each) for each in found]
        last_headings = accumulate(
            (at if block.is_heading else 0 for at, block in enumerate(self._blocks)), max
        )
        sums = _sums(means, set(self._levels[0]))
        return {
            "words": means,
            "first words": [sum(each[:2]) for each in found],
            "worst word": list(map(min, found)),
            "words of heading": [means[at] for at in last_headings],
            "words of region": [sums[each] / (each.end - each.start) for each in self._levels[0]],
            "words that open region": [means[region.start] for region in self._levels[1]],
        }

    def _by_path(self, values: Column) -> list[float]:
        sums = dict.fromkeys(self._paths, 0.0)
        for path, value in zip(self._paths, values, strict=True):
            sums[path] += value
        return [sums[path] for path in self._paths]


def _sums(values: Column, regions: Iterable[Region]) -> dict[Region, float]:
    """For each region, the sum of its blocks' values."""
    sums = [0, *accumulate(values)]
    return {region: sums[region.end] - sums[region.start] for region in regions}


def _ratios(parts: Iterable[float], wholes: Iterable[float]) -> list[float]:
    return [part / whole if whole else 0 for part, whole in zip(parts, wholes, strict=True)]


def _shifted(values: Column, step: int) -> Column:
    """For each place, the value `step` places on, or 0 beyond the ends."""
    padding = [0] * abs(step)
    return [*values, *padding][step:] if step > 0 else [*padding, *values][: len(values)]


def _windows(values: Column, step: int) -> Column:
    """For each place, the sum of the `step` values after it or, if that is negative, before it."""
    if step > 0:
        return _windows(values[::-1], -step)[::-1]
    sums = [0, *accumulate(values)][:-1]
    return [here - there for here, there in zip(sums, _shifted(sums, step), strict=True)]
