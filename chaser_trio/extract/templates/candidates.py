"""Selectors that match an element. Whether one matches others too is for the search to find."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, squeeze
from chaser_trio.extract.templates.names import (
    GENERATED,
    Name,
    Topic,
    classes_of,
    cost_of,
    names_of,
    quoted,
)
from chaser_trio.extract.text.nodes import HEADINGS

_POSITION = 9.0
_LEVELS = 12  # of ancestors that may lend a name
_LABEL_TAGS = frozenset({"th", "dt", "label"})
_LISTS = frozenset({"ul", "ol"})
_LABEL = re.compile(r"[^\d:]{2,40}:?")


def candidates(
    element: LexborNode, scope: LexborNode, topic: Topic, *, is_single: bool = True
) -> list[Name]:
    """Queries to put to `scope`. If the element `is_single`, one is certain to match no other."""
    line = _line(element, scope)
    names = [names_of(each, topic) for each in line[:_LEVELS]]
    own = names[0][:6] + _bare(names[0][6:]) + list(_exclusions(element, names[0], topic))
    found = [*own, *_below_ancestors(own, names), *_labelled(line, names, topic)]
    return found + list(_by_position(line, names, 0 if is_single else 1))


def under_headings(element: LexborNode, scope: LexborNode, topic: Topic) -> Iterator[Name]:
    """Queries for a list that only its heading tells from the other lists of an article.

    `h2:contains("Tools") ~ ul li` takes every group below the heading. If other lists follow,
    `ul:not(h2:contains("Tools") ~ h2 ~ *)` ends it at the next heading of that rank.
    """
    inner = names_of(element, topic)[:2]
    for level, block in enumerate(_line(element, scope)[:4]):
        for heading in _headings_over(block):
            if not (label := _heading_label(heading, topic)):
                continue
            says, rank = f":contains({quoted(label.css)})", heading.tag
            group = block.tag if block.tag in _LISTS else names_of(block, topic)[0].css
            steps = [
                Name(label.cost + 0.5, f"{rank}{says} ~ {group}"),
                Name(label.cost + 1.5, f"{rank}{says} ~ {group}:not({rank}{says} ~ {rank} ~ *)"),
            ]
            if rank in ("h2", "h3"):  # an author takes now one, and now the other
                steps.append(Name(label.cost, f":is(h2, h3){says} ~ {group}"))
            for step in steps:
                yield from [_join(step, " ", name) for name in inner] if level else [step]


def _headings_over(block: LexborNode) -> Iterator[LexborNode]:
    """Its subheading, and then the heading of that, among its siblings."""
    rank = "h7"
    for each in islice(_earlier(block), 100):
        if each.tag in HEADINGS and "h1" < each.tag < rank:
            rank = each.tag
            yield each


def _heading_label(heading: LexborNode, topic: Topic) -> Name | None:
    """What other pages will say too: the "Tools" of "Tools for 2 shelves", and no ornament."""
    text = heading.text()
    if word := next(filter(topic.is_named_in, re.findall(r"[^\W\d_]+", text)), None):
        return Name(3.0, word)
    words = re.search(r"[^\W\d][^\d\n:(]*[^\W\d]", text)
    is_label = words and len(text.strip()) <= 40 and words[0].isprintable()
    return Name(6.0, words[0]) if words and is_label else None


def label_of(element: LexborNode) -> str | None:
    """The text before an element, if it is plainly a label, as a table's `th` is."""
    before = next(_earlier(element), None)
    if before is None or not _LABEL.fullmatch(text := squeeze(before.text())):
        return None
    is_plain = before.tag in _LABEL_TAGS or text.endswith(":")
    return text if is_plain or "label" in before.attrs.sget("class").lower() else None


def label_in(element: LexborNode) -> str | None:
    """The "UPC" of an element that says "UPC: 123"."""
    found = re.match(r"\s*([^\d:\n]{2,30}):(?!//)", element.text())
    return found[1].strip() if found and found[1].isprintable() else None


def _line(element: LexborNode, scope: LexborNode) -> list[LexborNode]:
    """The element and its ancestors, up to the scope."""
    if element.mem_id == scope.mem_id:
        return [element]
    return [element, *takewhile(lambda each: each.mem_id != scope.mem_id, ancestors_of(element))]


def _bare(names: list[Name]) -> list[Name]:
    return [name for name in names if name.css.isalnum()]


def _join(outer: Name, combinator: str, inner: Name) -> Name:
    return Name(
        outer.cost + inner.cost * 0.6 + 0.1 * len(combinator), outer.css + combinator + inner.css
    )


def _below_ancestors(own: list[Name], names: list[list[Name]]) -> Iterator[Name]:
    parents = names[1][:2] + _bare(names[1][2:]) if names[1:] else []
    pairs = [_join(parent, " > ", name) for parent in parents for name in own[:2] + _bare(own[2:])]
    for level, outer_names in enumerate(names[1:], 1):
        for cost, css in outer_names[:4] + _bare(outer_names[4:]):
            outer = Name(cost + level * 0.05, css)
            yield from (_join(outer, " ", name) for name in own)
            if level == 1:
                yield from (_join(outer, " > ", name) for name in own)
            else:
                yield from (_join(outer, " ", pair) for pair in pairs)
            if level == 2:
                yield from (_join(outer, " > ", pair) for pair in pairs)


def _exclusions(element: LexborNode, names: list[Name], topic: Topic) -> Iterator[Name]:
    """`.price:not(.old)`, and `li:not(.heading)`."""
    own = set(classes_of(element))
    siblings = islice(element.parent.iter(), 50) if element.parent else ()
    others = {name for each in siblings if each.tag == element.tag for name in classes_of(each)}
    for cost, other in sorted((cost_of(each, Topic()), each) for each in others - own)[:3]:
        yield Name(names[0].cost + cost + 1, f"{names[0].css}:not(.{other})")


def _labelled(line: list[LexborNode], names: list[list[Name]], topic: Topic) -> Iterator[Name]:
    """`th:contains("UPC") + td`, and `li:contains("UPC")` where the label is inside."""
    for level, element in enumerate(line[:4]):
        steps = []
        before = next(_earlier(element), None)
        if before is not None and _LABEL.fullmatch(text := squeeze(before.text())):
            is_named = topic.is_named_in(text)
            cost = len(text) / 10 + (2.5 if label_of(element) else 6.0 if is_named else 10.0)
            if text in before.text() and text.isprintable():
                label = f"{before.tag}:contains({quoted(text.rstrip(': '))})"
                steps.append(Name(cost, f"{label} + {element.tag}"))
                if before.tag in HEADINGS or element.tag in _LISTS:  # more groups may follow
                    steps.append(Name(cost - 0.5, f"{label} ~ {element.tag}"))
        if level < 2 and (inner := label_in(element)):
            name = names[level][0]
            steps.append(Name(name.cost + 2.5, f"{name.css}:contains({quoted(inner)})"))
        for step in steps:
            whole = [_join(step, " ", name) for name in names[0][:2]] if level else [step]
            yield from whole
            for outer in sorted(each[0] for each in names[level + 1 :])[:2]:
                yield from (_join(outer, " ", Name(it.cost * 1.5, it.css)) for it in whole)


def _by_position(line: list[LexborNode], names: list[list[Name]], lowest: int) -> Iterator[Name]:
    """Below the level `lowest`, elements are not counted, since their siblings are wanted too."""
    path: list[str] = []
    for level, element in enumerate(line):
        place = 1 + sum(each.tag == element.tag for each in _earlier(element))
        tag = element.tag if (element.tag or "").isalnum() else None
        step = f"{tag}:nth-of-type({place})" if tag and level >= lowest else tag or "*"
        if lowest <= level < 3:
            inner = f" {names[0][0].css}" if level else ""
            counted = Name(_POSITION + level, step + inner)
            yield counted
            for outer in sorted(each[0] for each in names[level + 1 :])[:3]:
                yield Name(outer.cost + counted.cost, f"{outer.css} {counted.css}")
        path.insert(0, step)
        for outer in names[level + 1][:2] if level + 1 < len(names) else ():
            yield Name(outer.cost + _POSITION + 2 * level + 1, " > ".join([outer.css, *path]))
    yield Name(4 * GENERATED, " > ".join(path))


def _earlier(element: LexborNode) -> Iterator[LexborNode]:
    """The elements before it in its parent, the nearest first."""
    sibling = element.prev
    while sibling is not None:
        if sibling.is_element_node:
            yield sibling
        sibling = sibling.prev
