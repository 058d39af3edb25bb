"""Which items of a page have the text that they had, however it is marked up or cut. No I/O."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from itertools import accumulate

from chaser_trio.passes.rules import previous_values

Items = Mapping[int, Mapping[str, object]]  # their fields, in the page's order

_PROSE = re.compile(r"\A# |\n|.{80}")  # in a short value, every sign may matter
_MARKUP = re.compile(r"^[ \t>]*(```.*|#+ |([-+*] +|\d+\\?[.)] +)+|[-|: ]{3,}$)|[\s*_~`|\\]")
_HEADING = re.compile(r"#+ .*")
_NOT_SHOWN = re.compile(r"!\[.*?\]\(.*?\)|\]\(.*?\)|[\W_]")  # images, links' targets and signs
_SHORTEST_PASSAGE = 40  # letters; a label such as "Out of stock" may well stand elsewhere too


def same_text(known: Items, seen: Items, page_text: Callable[[], str]) -> tuple[set[int], set[int]]:
    """The known items and the seen ones that say the same.

    The known texts are looked for in the seen ones, laid end to end. A seen item is not news if
    all of its text is found so, and one of the items that had it agrees in the other fields.
    A passage that is no longer in any item does not count if the page still shows it.
    """
    if not (name := _prose_field([*known.values(), *seen.values()])):
        return set(), set()
    ids, texts = list(seen), [_joined(_lines(fields.get(name))) for fields in seen.values()]
    ends = list(accumulate(map(len, texts)))
    rest = bytearray(b"".join(texts))
    sources: defaultdict[int, list[int]] = defaultdict(list)
    lines = {line for fields in seen.values() for line in _lines(fields.get(name))}
    shown, left_out = cache(lambda: _NOT_SHOWN.sub("", page_text())), set()
    for old in sorted(known, key=lambda old: -len(str(known[old].get(name)))):
        if (text := _joined(had := _lines(known[old].get(name)))) not in rest:
            text = _joined(_less_left_out(had, lines, shown))
            if not text and str(known[old][name]).startswith("#"):  # a section, and no entry
                left_out.add(old)
        if text and (start := rest.find(text)) >= 0:
            rest[start : (end := start + len(text))] = bytes(len(text))
            for place in range(bisect_right(ends, start), bisect_left(ends, end) + 1):
                sources[place].append(old)
    same = {
        place
        for place, olds in sources.items()
        if not any(rest[ends[place] - len(texts[place]) : ends[place]])
        and not all(previous_values(known[old], seen[ids[place]], [name]) for old in olds)
    }
    in_news = {old for place in sources.keys() - same for old in sources[place]}
    same_olds = {old for place in same for old in sources[place]} - in_news
    joined = {  # a heading that stood alone, and now leads another section
        old
        for place, olds in sources.items()
        for old in olds
        if _HEADING.fullmatch(str(known[old][name]))
        and previous_values(known[old], seen[ids[place]], [name])
        and len(texts[place]) > len(_joined(_lines(known[old][name])))
    }
    return same_olds | left_out | joined, {ids[place] for place in same}


def still_shown(known: Iterable[Mapping[str, object]], page_text: str) -> str:
    """The lines of the known items that are in a page's text. They can stand for it above."""
    shown = _NOT_SHOWN.sub("", page_text)
    lines = {line for fields in known for value in fields.values() for line in _lines(value)}
    return " ".join(sorted(it for line in lines if (it := _NOT_SHOWN.sub("", line)) in shown))


def _less_left_out(lines: list[str], now: Collection[str], shown: Callable[[], str]) -> list[str]:
    lost = [_NOT_SHOWN.sub("", line) for line in lines if line not in now]
    is_left_out = sum(map(len, lost)) >= _SHORTEST_PASSAGE and all(it in shown() for it in lost)
    return [line for line in lines if line in now] if is_left_out else lines


def _prose_field(items: Iterable[Mapping[str, object]]) -> str | None:
    """The one with the longest text, unless all are short."""
    texts = [
        (len(value), name)
        for fields in items
        for name, value in fields.items()
        if isinstance(value, str) and _PROSE.search(value)
    ]
    return max(texts)[1] if texts else None


def _lines(prose: object) -> list[str]:
    """Without their markup and spaces."""
    return [_MARKUP.sub("", line) for line in prose.splitlines()] if isinstance(prose, str) else []


def _joined(lines: Iterable[str]) -> bytes:
    return "".join(lines).encode(errors="replace")
