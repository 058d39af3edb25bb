"""Refuses a page whose tree would take more than a few seconds to build.

The parser cannot be interrupted, so this is decided beforehand. The estimate costs several times as
much as an ordinary parse, so quicker tests let ordinary pages by, the quickest first.
"""

import re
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
_BYTES_PER_TAG = 4  # or more, on a page whose tags do harm: `<p>x`, `</x>`
_SMALL_PAGE_BYTES = 40_000
_FEW_COPIED_BYTES = 20_000_000  # if every tag of a small page had all of it copied
_FEW_COPIES = 4_000_000  # nodes, if every tag had all the page's formatting copied
_LONG_TAG_BYTES = 1000

# Tags whose attributes the parser may copy. Two letters rule out nearly all others, at less cost
# than a list of names. An `a` counts only if it is long, since one at most is open.
_COPYABLE_NAMES = frozenset(name.encode() for name in (*FORMATTING, "a", "body", "html"))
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
    is_small = len(html) <= _SMALL_PAGE_BYTES
    tags = html.count(b"<") if is_small else len(html) // _BYTES_PER_TAG  # a count costs a scan
    if is_small and tags * len(html) <= _FEW_COPIED_BYTES:
        return True
    long_tags = _long_tags(html)
    if any(len(tag) > 20_000 and len(tag.split()) > 2000 for tag in long_tags):
        return False
    # Of formatting elements that are alike, the parser keeps at most three open.
    formatting = 3 * _copyable_nodes({*_MAYBE_COPYABLE.findall(html), *long_tags})
    if tags > _FEW_TAGS or formatting * tags > _FEW_COPIES:
        tags = html.count(b"<")
    if formatting * tags > _FEW_COPIES:
        left_open = [match[0] for match in _LEFT_OPEN.finditer(html.lower())]
        if _copyable_nodes(left_open + long_tags) * tags > _FEW_COPIES:
            return False
    if tags <= _FEW_TAGS and len(html) <= _FEW_BYTES:
        return True
    html = html.lower()
    return _is_shallow(html) and _has_few_attribute_names(html)


def _long_tags(html: bytes) -> list[bytes]:
    tags = filter(None, map(_OPEN_TAG.search, _LONG_RUN.findall(html)))
    return [tag[0] for tag in tags if len(tag[0]) >= _LONG_TAG_BYTES]


def _copyable_nodes(tags: Iterable[bytes]) -> int:
    """The size of one copy of each of these that can be copied: an element and its attributes."""
    nodes = 0
    for tag in tags:
        words = _WORD.findall(tag)
        if words[0].lower() in _COPYABLE_NAMES:
            nodes += len(words) + len(tag) // CHARACTERS_PER_NODE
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
