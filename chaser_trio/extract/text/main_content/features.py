"""What the model is told about each block, as columns of numbers.

The shipped model was trained on exactly these. After any change here or in `outline.py`, train it
again with `python -m benchmarks.main_content.train`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from chaser_trio.extract.text.main_content.hints import Hints
from chaser_trio.extract.text.main_content.outline import Outline, names_of
from chaser_trio.extract.text.nodes import LISTS

Column = Sequence[float]
Columns = dict[str, Column]

_WORD = re.compile(r"[^\W\d]+|[©$€£|»%?]")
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
        self._blocks, self._regions = blocks, regions = outline.blocks, outline.regions
        self._title = set(words_of(hints.title))
        self._hints = hints
        self._words = [words_of(block.text) for block in blocks]
        self._lengths = [len(block.text) for block in blocks]
        self._linked = [min(b.lengths.get("link", 0), len(b.text)) for b in blocks]
        # Only what lies beyond the length of a label counts as prose.
        self._prose = [max(0, n - k - 30) for n, k in zip(self._lengths, self._linked, strict=True)]
        self._all_prose = sum(self._prose) + 1
        self._owners = [block.region.number for block in blocks]
        self.prose_shares = [prose / self._all_prose for prose in self._by_region(self._prose)]
        """Of each region."""
        wider = [0] * len(regions)  # the nearest region around each that has more blocks
        paths = [0] * len(regions)  # equal for regions with the same tags and classes above them
        known: dict[tuple[int, str, str], int] = {}
        for region in regions[1:]:
            parent, node = region.parent or region, region.node
            is_wrapper = (parent.start, parent.end) == (region.start, region.end)
            wider[region.number] = wider[parent.number] if is_wrapper else parent.number
            step = paths[parent.number], node.tag, (node.attrs.get("class") or "")[:6]
            paths[region.number] = known.setdefault(step, len(known) + 1)
        self._paths = [paths[owner] for owner in self._owners]
        self._levels = [[wider[owner] for owner in self._owners]]
        while len(self._levels) < _LEVELS:
            self._levels.append([wider[number] for number in self._levels[-1]])

    def columns(self, lexicon: Lexicon) -> Columns:
        """Each has a number for each block."""
        return self._of_text() | self._of_place() | self._of_regions() | self._of_names(lexicon)

    def _of_text(self) -> Columns:
        blocks, lengths, title = self._blocks, self._lengths, self._title
        texts = [block.text for block in blocks]
        copies = Counter(texts)
        columns: Columns = {
            "kind": [_KINDS.get(block.region.node.tag, 11) for block in blocks],
            "length": lengths,
            "linked": _ratios(self._linked, lengths),
            "controls": _ratios([block.lengths.get("control", 0) for block in blocks], lengths),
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
            "code": sum("code" in block.lengths for block in blocks) / count,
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
        regions, shares = self._regions, self.prose_shares
        linked = _ratios(self._by_region(self._linked), self._by_region(self._lengths))
        sizes = [region.end - region.start for region in regions]
        columns: Columns = {}
        for level, numbers in enumerate(self._levels):
            for name, values in (("prose", shares), ("links", linked), ("blocks", sizes)):
                columns[f"{name} of region {level}"] = [values[number] for number in numbers]
        direct = [0] * len(regions)
        for number, prose in zip(self._levels[0], self._prose, strict=True):
            direct[number] += prose
        densest = regions[direct.index(max(direct))]
        # For each region: the landmarks around it, and the nearest region that has the densest too.
        marks, common = [0] * len(regions), [regions[0]] * len(regions)
        for region in regions[1:]:
            number, above = region.number, (region.parent or region).number
            mark = region.landmark if _CAPTIONS.isdisjoint(region.names) else "caption"
            marks[number] = marks[above] | _BITS.get(mark, 0)
            common[number] = region if region.is_around(densest) else common[above]
        owners = self._owners
        for name, bit in _BITS.items():
            columns[f"in {name}"] = [marks[owner] & bit for owner in owners]
        has_main = any(columns["in main"])
        return columns | {
            "outside main": [has_main and not inside for inside in columns["in main"]],
            "prose of densest": [shares[densest.number]] * len(owners),
            "prose beyond densest": [
                shares[common[owner].number] - shares[densest.number] for owner in owners
            ],
            "blocks beyond densest": [
                sizes[common[owner].number] - sizes[densest.number] for owner in owners
            ],
        }

    def _of_names(self, lexicon: Lexicon) -> Columns:
        known: dict[frozenset[str], tuple[int, int]] = {}

        def extremes(names: frozenset[str]) -> tuple[int, int]:
            if names not in known:
                weights = [lexicon.names.get(name, 0) for name in names]
                known[names] = min(0, *weights), max(0, *weights)
            return known[names]

        count = len(self._regions)
        worst, best, near, total = [0] * count, [0] * count, [0.0] * count, [0] * count
        for region in self._regions[1:]:
            number, above = region.number, (region.parent or region).number
            if region.end > region.start and self.prose_shares[number] < _WHOLE_PAGE:
                low, high = extremes(region.names)
                worst[number], best[number] = min(worst[above], low), max(best[above], high)
                near[number] = near[above] / 2 + low + high
                total[number] = total[above] + low + high
        weights = [[lexicon.words.get(word, 0) for word in words] or [0] for words in self._words]
        means = [sum(each) / len(each) for each in weights]
        last_headings = accumulate(
            (at if block.is_heading else 0 for at, block in enumerate(self._blocks)), max
        )
        of_regions = _ratios(self._by_region(means), self._by_region([1] * len(means)))
        owners = self._owners
        return {
            "worst name": [worst[owner] for owner in owners],
            "best name": [best[owner] for owner in owners],
            "near names": [near[owner] for owner in owners],
            "all names": [total[owner] for owner in owners],
            "inline names": [
                sum(sum(extremes(names_of(n))) for n in b.inline) for b in self._blocks
            ],
            "words": means,
            "first words": [sum(each[:2]) for each in weights],
            "worst word": list(map(min, weights)),
            "words of heading": [means[at] for at in last_headings],
            "words of region": [of_regions[number] for number in self._levels[0]],
            "words that open region": [means[self._regions[n].start] for n in self._levels[1]],
        }

    def _by_region(self, values: Column) -> list[float]:
        sums = [0, *accumulate(values)]
        return [sums[region.end] - sums[region.start] for region in self._regions]

    def _by_path(self, values: Column) -> list[float]:
        sums = dict.fromkeys(self._paths, 0.0)
        for path, value in zip(self._paths, values, strict=True):
            sums[path] += value
        return [sums[path] for path in self._paths]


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
