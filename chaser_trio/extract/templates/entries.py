"""Whether some spots are in one entry of a list, and the selector for all its entries."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.templates.candidates import candidates, label_in, label_of
from chaser_trio.extract.templates.names import Name, Topic, classes_of, names_of
from chaser_trio.extract.templates.search import cheapest, matches
from chaser_trio.extract.templates.spots import Sheet, common_ancestor, is_within

_ENTRY_TAGS = frozenset({"li", "tr", "article", "a"})


class Entries(NamedTuple):
    """A list on a page."""

    each: str
    own: LexborNode  # the entry that has the spots
    others: list[LexborNode]


def entries_around(sheet: Sheet, elements: Sequence[LexborNode]) -> Entries | None:
    """A list is where other elements stand as these do, at the end of a like path from the root."""
    core = common_ancestor(*elements)
    line = _path(sheet.root, core)
    if not line or _is_a_property(elements, line):
        return None
    paths = [_path(core, each) for each in elements]
    twins = [
        twin
        for twin in _follow(sheet.root, line)
        if 2 * sum(bool(_follow(twin, path, is_strict=True)) for path in paths) > len(paths)
        and (any(paths) or _are_alike(twin, core, is_strict=True))
    ]
    others = [twin for twin in twins if twin.mem_id != core.mem_id]
    if not others:
        return None
    shared = {each.mem_id for twin in others for each in ancestors_of(twin)}
    levels = [each for each in line if each.mem_id not in shared]  # the outermost first
    is_marked = any(each.tag in _ENTRY_TAGS or classes_of(each) for each in levels)
    if not (is_marked or any(paths)):
        return None  # one paragraph among others
    found = [
        (Name(name.cost + depth / 2, name.css), level)
        for depth, level in enumerate(levels)
        for name in _selectors(sheet, level, twins, len(levels) - 1 - depth)
    ]
    if not found:
        return None
    (_, each), own = min(found, key=lambda pair: pair[0])
    rest = [entry for entry in matches(sheet, sheet.root, each) if entry.mem_id != own.mem_id]
    return Entries(each, own, rest) if rest else None


def _selectors(
    sheet: Sheet, entry: LexborNode, twins: Sequence[LexborNode], height: int
) -> list[Name]:
    wanted = {[twin, *ancestors_of(twin)][height].mem_id for twin in twins}
    wanted |= _posts_apart(sheet, twins)
    kin = wanted | {each.mem_id for each in _follow(sheet.root, _path(sheet.root, entry))}

    def trial(css: str) -> float | None:
        found = {each.mem_id for each in matches(sheet, sheet.root, css)}
        if entry.mem_id not in found:
            return None
        wrong = len(wanted - found) + len(found - kin) + len(found & kin - wanted) / 2
        return 8 + 30 * wrong / len(wanted) if wrong else 0

    return cheapest(entry_candidates(sheet, entry), trial)


def _posts_apart(sheet: Sheet, twins: Sequence[LexborNode]) -> set[int]:
    """The rest of the page's posts, if the twins are among them. A lead post has its own path."""
    around = {e.mem_id for twin in twins for e in (twin, *ancestors_of(twin)) if e.tag == "article"}
    if len(around) != len(twins):
        return set()
    listed = {post.mem_id for entry in sheet.main_list for post in entry.css("article")[:1]}
    return listed - around if around <= listed else set()


def entry_candidates(sheet: Sheet, entry: LexborNode) -> list[Name]:
    """`article.book` says what an entry is, and will not match the `.book` of some other page."""
    names = candidates(entry, sheet.root, Topic(), is_single=False)
    if first := next((each for each in entry.iter() if each.is_element_node), None):
        inner = names_of(first, Topic())[0]  # `tr:has(td)` leaves out the row of headings
        names += [
            Name(cost + inner.cost, f"{css}:has({inner.css})") for cost, css in sorted(names)[:20]
        ]
    return [
        Name(cost - 0.5 * bool(re.match(r"(article|li|tr)\.", css)), css) for cost, css in names
    ]


def _is_a_property(elements: Sequence[LexborNode], line: Sequence[LexborNode]) -> bool:
    """The page's only headline is in no list, and a table of labelled facts is none."""
    headlines = line[0].parser.css("h1")
    if len(headlines) == 1 and any(is_within(each, headlines[0]) for each in elements):
        return True
    if len(elements) > 1 or not (labelled := next(filter(_label, line[:-4:-1]), None)):
        return False
    labels = [_label(twin) for twin in _follow(line[0], _path(line[0], labelled))]
    return labels.count(_label(labelled)) == 1 and 2 * labels.count(None) < len(labels)


def _label(element: LexborNode) -> str | None:
    return label_of(element) or label_in(element)


def _path(outer: LexborNode, inner: LexborNode) -> list[LexborNode]:
    """The steps down from `outer`, which is not among them."""
    line = [inner, *ancestors_of(inner)]
    return line[: [each.mem_id for each in line].index(outer.mem_id)][::-1]


def _follow(
    start: LexborNode, path: Sequence[LexborNode], *, is_strict: bool = False
) -> list[LexborNode]:
    reached = [start]
    for step in path:
        children = (child for each in reached for child in each.iter())
        reached = [child for child in children if _are_alike(child, step, is_strict=is_strict)]
    return reached


def _are_alike(one: LexborNode, other: LexborNode, *, is_strict: bool) -> bool:
    """Unless `is_strict`, one may lack classes, as the rows that are not `.odd` do."""
    if one.tag != other.tag:
        return False
    ours, theirs = _kinds(one), _kinds(other)
    if ours and theirs:
        return not ours.isdisjoint(theirs)
    return ours == theirs or not is_strict


def _kinds(element: LexborNode) -> set[str]:
    """Its classes, less what tells one row from the next."""
    return {re.sub(r"\d+", "", name) for name in classes_of(element)} - {"odd", "even"}
