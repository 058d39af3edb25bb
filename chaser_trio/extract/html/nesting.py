"""Refuses a page whose tree would take more than a few seconds to build.

The parser cannot be interrupted, so this is decided beforehand. The estimate costs several times as
much as an ordinary parse, so quicker tests let ordinary pages by, the quickest first.
"""

import re
from collections import Counter
from collections.abc import Iterable

from chaser_trio.errors import Skip
from chaser_trio.extract.html.tree_cost import (
    CHARACTERS_PER_NODE,
    FORMATTING,
    MAX_STEPS,
    VOID,
    attribute_names,
    is_too_costly,
)

# Below these, no nesting and no variety of names can reach MAX_STEPS.
_FEW_TAGS = 25_000
_FEW_BYTES = 1_000_000
_SMALL_PAGE_BYTES = 40_000
_FEW_COPIED_BYTES = 20_000_000  # if every tag of a small page had all of it copied
_FEW_COPIES = 4_000_000  # nodes, if every tag had all the page's formatting copied
_LONG_TAG_BYTES = 1000
_ALIKE_OPEN = 3  # of formatting elements that are alike, the parser keeps no more open

# Any scan of a whole page costs a tenth of its parse. But harm takes thousands of bytes of markup,
# so it shows in the tags that start in 50 of each 1,000 bytes.
_SAMPLE = re.compile(rb"(.{1,50}+[^>]*+>?).{0,950}+", re.DOTALL)
_SAMPLE_SCALE = 20
# Depth shows only where tags can be paired, so its sample has longer pieces.
_PIECE_BYTES = 500
_PIECE_SCALE = 10
_UNSEEN_DEPTH = _PIECE_BYTES * _PIECE_SCALE // len("<div>")  # that fits between two pieces

# Tags whose attributes the parser may copy. Two letters rule out nearly all others, at less cost
# than a list of names. One `a` at most is open, so only the longest counts, if it is long.
_COPYABLE_NAME = re.compile(
    rb"<(?:(?P<anchor>a)|body|html|%b)[\s/]" % "|".join(FORMATTING).encode(), re.I
)
_MAYBE_COPYABLE = re.compile(rb"<[bcefhinstuBCEFHINSTU][\s/imotIMOT][^>]++")
# A dot skips ahead without reading, so this looks at little but the ends of each thousand bytes.
_LONG_RUN = re.compile(rb"(?:.{0,%d}>)*+([^>]*+)" % _LONG_TAG_BYTES, re.DOTALL)
_OPEN_TAG = re.compile(rb"<[a-zA-Z].*", re.DOTALL)
_WORD = re.compile(rb"""[^\s/=<]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""")

# These read lower case.
_CLOSED_SOON = rb">(?:[^<]*+</?(?:span|a|br|img|b|i|em|strong|code)\b[^>]*+>){0,20}?[^<]*+</\1>"
_LEFT_OPEN = re.compile(
    rb"<(?:body\s[^>]*+|html\s[^>]*+|(%b)[\s/][^<>]*+(?!%b))"
    % ("|".join(sorted(FORMATTING)).encode(), _CLOSED_SOON)
)
_TAG_NAME = re.compile(rb"<(?:!--.*?(?:-->|\Z)|(/?[a-z][^\s/>]*+)[^>]*+)", re.DOTALL)
_NEVER_OPEN = frozenset({b"", *(name.encode() for name in VOID)})


def check_nesting(html: bytes) -> None:
    """Raise `Skip` if the page, in UTF-8, is too costly."""
    if not _is_ordinary(html) and is_too_costly(html.decode()):
        raise Skip("nesting too deep")


def _is_ordinary(html: bytes) -> bool:
    if len(html) <= _SMALL_PAGE_BYTES and len(html) * _count_tags(html) <= _FEW_COPIED_BYTES:
        return True
    long_tags = _long_tags(html)
    if any(len(tag) > 20_000 and len(_WORD.findall(tag)) > 2000 for tag in long_tags):
        return False
    sample = b"".join(_SAMPLE.findall(html))
    tags = _SAMPLE_SCALE * sample.count(b"<")
    if tags * _copyable_nodes_by_sample(sample, long_tags) > _FEW_COPIES:
        tags = _count_tags(html)
        if not _has_few_copies(html, tags, long_tags):
            return False
    if tags <= _FEW_TAGS and len(html) <= _FEW_BYTES:
        return True
    is_shallow = tags <= _FEW_TAGS or _seems_shallow(html, tags) or _is_shallow(html)
    return is_shallow and _has_few_attribute_names(html)


def _count_tags(html: bytes) -> int:
    """`replace` skips ahead with `memchr`, where `count` reads each byte."""
    return len(html) - len(html.replace(b"<", b""))


def _copyable_nodes_by_sample(sample: bytes, long_tags: list[bytes]) -> int:
    """A tag that is seen once stands for others, unlike it, that were not seen."""
    seen = Counter(_MAYBE_COPYABLE.findall(sample))
    rare = [tag for tag, times in seen.items() if times == 1]
    common = {*seen, *long_tags}.difference(rare)
    return _SAMPLE_SCALE * _copyable_nodes(rare) + _ALIKE_OPEN * _copyable_nodes(common)


def _has_few_copies(html: bytes, tags: int, long_tags: list[bytes]) -> bool:
    distinct = {*_MAYBE_COPYABLE.findall(html), *long_tags}
    if _ALIKE_OPEN * _copyable_nodes(distinct) * tags <= _FEW_COPIES:
        return True
    left_open = [match[0] for match in _LEFT_OPEN.finditer(html.lower())]
    return _copyable_nodes(left_open + long_tags) * tags <= _FEW_COPIES


def _long_tags(html: bytes) -> list[bytes]:
    tags = filter(None, map(_OPEN_TAG.search, _LONG_RUN.findall(html)))
    return [tag[0] for tag in tags if len(tag[0]) >= _LONG_TAG_BYTES]


def _copyable_nodes(tags: Iterable[bytes]) -> int:
    """The size of one copy of each of these that can be copied: an element and its attributes."""
    nodes = anchor = 0
    for tag in tags:
        if name := _COPYABLE_NAME.match(tag):
            size = len(_WORD.findall(tag)) + len(tag) // CHARACTERS_PER_NODE
            if name["anchor"]:
                anchor = max(anchor, size)
            else:
                nodes += size
    return nodes + anchor


def _seems_shallow(html: bytes, tags: int) -> bool:
    """Follows the depth through a sample. Only a piece's first end tags may close earlier ones."""
    still_open: Counter[bytes] = Counter()
    seen: set[bytes] = set()
    deepest = 0
    for at in range(0, len(html), _PIECE_BYTES * _PIECE_SCALE):
        names = _TAG_NAME.findall(html[at : at + _PIECE_BYTES].rpartition(b"<")[0].lower())
        awaited: list[bytes] = []
        for name in names:
            if not name.startswith(b"/"):
                if name not in _NEVER_OPEN:
                    awaited.append(b"/" + name)
            elif awaited and name == awaited[-1]:
                awaited.pop()
            elif not awaited and still_open[name]:
                still_open[name] -= 1
        still_open.update(awaited)
        seen.update(names)
        deepest = max(deepest, still_open.total())
        steps = (_PIECE_SCALE * deepest + _UNSEEN_DEPTH) * tags + (_PIECE_SCALE * len(seen)) ** 2
        if steps > MAX_STEPS:
            return False
    return True


def _is_shallow(html: bytes) -> bool:
    """Overstates the depth, since only an end tag in its exact place counts as closing."""
    names = _TAG_NAME.findall(html.lower())
    awaited = [b"/"]
    steps = len(set(names)) ** 2
    for name in names:
        if name == awaited[-1]:
            awaited.pop()
            continue
        steps += len(awaited)
        if name not in _NEVER_OPEN and not name.startswith(b"/"):
            awaited.append(b"/" + name)
    return steps <= MAX_STEPS


def _has_few_attribute_names(html: bytes) -> bool:
    sample = b">".join(html[at : at + 1000] for at in range(0, len(html), 50_000))
    return len(attribute_names(sample.lower().decode(errors="replace"))) < 1000
