"""Refuses a page whose tree would take more than a few seconds to build.

The parser cannot be interrupted, so this is decided beforehand. The estimate costs several times as
much as an ordinary parse, so quicker tests let ordinary pages by, the quickest first.
"""

import re

from chaser_trio.errors import Skip
from chaser_trio.extract.tree_cost import (
    FORMATTING,
    MAX_STEPS,
    VOID,
    attribute_names,
    is_too_costly,
)

# Below these, no nesting and no variety of names can reach MAX_STEPS.
_FEW_TAGS = 25_000
_FEW_BYTES = 1_000_000

# Tags that can cost more than their length. The patterns read lower case.
_LONG_TAG = re.compile(rb"<[^>]{20000,}+")
_CLOSED_SOON = rb">(?:[^<]*+</?(?:span|a|br|img|b|i|em|strong|code)\b[^>]*+>){0,20}?[^<]*+</\1>"
_COPIED_TAG = re.compile(
    rb"<(?:a\s[^>]{1000,}+|body\s[^>]*+|html\s[^>]*+|(%b)[\s/][^<>]*+(?!%b))"
    % ("|".join(sorted(FORMATTING)).encode(), _CLOSED_SOON)
)
_COPYABLE_TAG = re.compile(  # what it rules out first is most of any page
    rb"<(?!/|span|a\s[^>]{0,999}+>)(?:a|body|html|%b)[\s/][^>]*+" % "|".join(FORMATTING).encode()
)
_TAG_NAME = re.compile(rb"<(?:!--.*?(?:-->|\Z)|(/?[a-z][^\s/>]*+)[^>]*+)", re.DOTALL)
_NEVER_OPEN = frozenset({b"", *(name.encode() for name in VOID)})


def check_nesting(html: bytes) -> None:
    """Raise `Skip` if the page, in UTF-8, is too costly."""
    if not _is_ordinary(html) and is_too_costly(html.decode()):
        raise Skip("nesting too deep")


def _is_ordinary(html: bytes) -> bool:
    tags = html.count(b"<")
    if _can_be_copied(len(html), tags):
        return True
    html = html.lower()
    if not (_has_little_formatting(html, tags) or _closes_its_formatting(html, tags)):
        return False
    if _has_crowded_tag(html):
        return False
    if tags <= _FEW_TAGS and len(html) <= _FEW_BYTES:
        return True
    return _is_shallow(html) and _has_few_attribute_names(html)


def _can_be_copied(size: int, tags: int) -> bool:
    """Whether so many bytes of markup are bearable, even if each tag has them all copied."""
    return size <= 100_000 and size * tags <= 20_000_000


def _has_little_formatting(html: bytes, tags: int) -> bool:
    """Of formatting elements that are alike, the parser keeps at most three open."""
    return _can_be_copied(3 * sum(map(len, set(_COPYABLE_TAG.findall(html)))), tags)


def _closes_its_formatting(html: bytes, tags: int) -> bool:
    return _can_be_copied(sum(len(match[0]) for match in _COPIED_TAG.finditer(html)), tags)


def _has_crowded_tag(html: bytes) -> bool:
    has_long_run = any(
        html.find(b">", at, at + 10_000) < 0 for at in range(0, len(html) - 10_000, 10_000)
    )
    return has_long_run and any(len(tag.split()) > 2000 for tag in _LONG_TAG.findall(html))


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
