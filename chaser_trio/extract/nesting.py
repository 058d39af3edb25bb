"""Refuses a page whose tree would take more than a few seconds to build.

The parser cannot be interrupted, so this is decided beforehand. The estimate costs several times as
much as an ordinary parse, so quicker tests let ordinary pages by, the quickest first.
"""

import re
from collections import Counter
from collections.abc import Iterable

from chaser_trio.errors import Skip
from chaser_trio.extract.tree_cost import (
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

# Tags whose attributes the parser may copy. Two letters rule out nearly all others, at less cost
# than a list of names. An `a` counts only if it is long, since one at most is open.
_COPYABLE_NAME = re.compile(rb"<(?:a|body|html|%b)[\s/]" % "|".join(FORMATTING).encode(), re.I)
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
    if len(html) <= _SMALL_PAGE_BYTES and len(html) * html.count(b"<") <= _FEW_COPIED_BYTES:
        return True
    long_tags = _long_tags(html)
    if any(len(tag) > 20_000 and len(tag.split()) > 2000 for tag in long_tags):
        return False
    if _sample_is_harmless(html, long_tags):
        return True
    tags = html.count(b"<")
    distinct = {*_MAYBE_COPYABLE.findall(html), *long_tags}
    if _ALIKE_OPEN * _copyable_nodes(distinct) * tags > _FEW_COPIES:
        left_open = [match[0] for match in _LEFT_OPEN.finditer(html.lower())]
        if _copyable_nodes(left_open + long_tags) * tags > _FEW_COPIES:
            return False
    if tags <= _FEW_TAGS and len(html) <= _FEW_BYTES:
        return True
    html = html.lower()
    return _is_shallow(html) and _has_few_attribute_names(html)


def _sample_is_harmless(html: bytes, long_tags: list[bytes]) -> bool:
    if len(html) > _FEW_BYTES:
        return False
    sample = b"".join(_SAMPLE.findall(html))
    tags = _SAMPLE_SCALE * sample.count(b"<")
    if tags > _FEW_TAGS:
        return False
    # A tag that is seen once stands for others, unlike it, that were not seen.
    seen = Counter(_MAYBE_COPYABLE.findall(sample))
    rare = [tag for tag, times in seen.items() if times == 1]
    common = {*seen, *long_tags}.difference(rare)
    nodes = _SAMPLE_SCALE * _copyable_nodes(rare) + _ALIKE_OPEN * _copyable_nodes(common)
    return nodes * tags <= _FEW_COPIES


def _long_tags(html: bytes) -> list[bytes]:
    tags = filter(None, map(_OPEN_TAG.search, _LONG_RUN.findall(html)))
    return [tag[0] for tag in tags if len(tag[0]) >= _LONG_TAG_BYTES]


def _copyable_nodes(tags: Iterable[bytes]) -> int:
    """The size of one copy of each of these that can be copied: an element and its attributes."""
    nodes = 0
    for tag in tags:
        if _COPYABLE_NAME.match(tag):
            nodes += len(_WORD.findall(tag)) + len(tag) // CHARACTERS_PER_NODE
    return nodes


def _is_shallow(html: bytes) -> bool:
    """Overstates the depth, since only an end tag in its exact place counts as closing."""
    names = _TAG_NAME.findall(html)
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
    return len(attribute_names(sample.decode(errors="replace"))) < 1000
