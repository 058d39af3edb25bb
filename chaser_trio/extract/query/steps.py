"""CSS answered a step at a time, in time that grows only with the page.

Lexbor counts an element's earlier siblings anew for each `:nth-child` and each `~`, and libxml2
lists all later ones for each `+`. So here Lexbor matches only the plain part of each compound
selector, once for a page, and the places and combinators are worked out from that.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.query.css_syntax import (
    after_bracket,
    is_native,
    outline_of,
    split_at_commas,
    without_literals,
)

_WIDE = 500  # siblings; among fewer, Lexbor's counting is the quicker
_STEP = re.compile(r"\s*([>+~]?)\s*([^\s>+~]+)")
_NTH = re.compile(
    r":nth-(?P<last>last-)?(?P<among>child|of-type)\(\s*(?:(?P<word>odd|even)|(?P<only>\+?\d{1,9})"
    r"|(?P<a>[-+]?\d{0,9})n\s*(?P<b>[-+]\s*\d{1,9})?)\s*\)",
    re.IGNORECASE,
)
_CONTAINS = re.compile(r""":contains\((?:"([^"\\]*)"|'([^'\\]*)'|([^\W\d]\w*))\)""")
_LOGIC = re.compile(r":(is|where|not|has)\((.*)\)", re.DOTALL)
_ENDS_OF_TYPE = {":first-of-type": [False], ":last-of-type": [True], ":only-of-type": [False, True]}
_PSEUDO_CLASS = re.compile(r":[a-zA-Z-]+")
_BACK = {">": ("parent", False), " ": ("parent", True), "+": ("prev", False), "~": ("prev", True)}
_SLOW = re.compile(r":nth-|-of-type|~(?!=)|:has\(\s*\+", re.IGNORECASE)
_MAX_LENGTH = 1_000  # of a selector, which bounds the recursion here


class Step(NamedTuple):
    """A compound selector, and the combinator before it. That of a first step is empty."""

    combinator: str
    plain: str
    tests: tuple["_Test", ...]


class _Place(NamedTuple):
    """`An+B`, among all siblings or those of one type."""

    stride: int
    first: int
    from_end: bool
    by_type: bool


class _Logic(NamedTuple):
    """`:is()`, `:where()`, `:not()` or `:has()`."""

    name: str
    selectors: tuple[tuple[Step, ...], ...]


_Test = _Place | _Logic | str  # a text is that of `:contains()`


def steps_of(css: str) -> tuple[Step, ...] | None:
    """None if the selector is malformed, or has more than Lexbor and this module know."""
    if len(css) > _MAX_LENGTH:
        return None
    steps: list[Step] = []
    outline, end = outline_of(css).rstrip(), 0
    while found := _STEP.match(outline, end):
        end = found.end()
        plain, tests = _parted(css[found.start(2) : end])
        is_scope = not steps and plain == ":scope" and not tests
        if not (is_scope or is_native(plain)) or (found[1] and not steps):
            return None
        steps.append(Step((found[1] or " ") if steps else "", plain, tests))
    return tuple(steps) if steps and end == len(outline) else None


def is_slow(css: str) -> bool:
    """Whether Lexbor would go through the siblings of each element."""
    return bool(_SLOW.search(css))


def _parted(compound: str) -> tuple[str, tuple["_Test", ...]]:
    """What is left for Lexbor, and the tests that are made here."""
    tests: list[_Test] = []
    blanked, outline = without_literals(compound), outline_of(compound)
    for name in reversed(list(_PSEUDO_CLASS.finditer(outline))):
        end = name.end()
        if blanked.startswith("(", end):
            end = after_bracket(blanked, end + 1)
        is_whole = compound[end : end + 1] in ("", ":", ".", "#", "[")
        if is_whole and (own := _tests(compound[name.start() : end])):
            tests += own
            compound = compound[: name.start()] + compound[end:]
    return compound or "*", tuple(tests)


def _tests(pseudo_class: str) -> list["_Test"]:
    if nth := _NTH.fullmatch(pseudo_class):
        return [_Place(*_series(nth), bool(nth["last"]), nth["among"].lower() != "child")]
    if ends := _ENDS_OF_TYPE.get(pseudo_class):
        return [_Place(0, 1, from_end, by_type=True) for from_end in ends]
    if contains := _CONTAINS.fullmatch(pseudo_class):
        return [contains[1] or contains[2] or contains[3] or ""]
    if (logic := _LOGIC.fullmatch(pseudo_class)) and is_slow(pseudo_class):
        start = ":scope " * (logic[1] == "has")
        members = [steps_of(start + each.strip()) for each in split_at_commas(logic[2])]
        if all(members) and ":scope" not in logic[2]:
            return [_Logic(logic[1], tuple(filter(None, members)))]
    return []


class Stepper:
    """Answers steps on one page, and keeps what each compound selector matches."""

    def __init__(self, root: LexborNode) -> None:
        self._root = root
        self._matches: dict[tuple[str, tuple[_Test, ...]], dict[int, LexborNode]] = {}

    @cached_property
    def is_wide(self) -> bool:
        """Whether some element has very many children."""
        parents = (node.parent for node in self._root.traverse())
        return max(Counter(each.mem_id for each in parents if each).values(), default=0) > _WIDE

    def select(
        self, selectors: tuple[tuple[Step, ...], ...], scope: LexborNode
    ) -> list[LexborNode]:
        """What any of the selectors matches, starting at or within `scope`, in document order."""
        found: dict[int, LexborNode] = {}
        for steps in selectors:
            nodes = [scope]
            for step in steps:
                if step.plain != ":scope":
                    matches = self._matching(step)
                    nodes = [n for n in _reached(nodes, step.combinator) if n.mem_id in matches]
            found.update((node.mem_id, node) for node in nodes)
        order = sorted(found, key=self._order.__getitem__) if len(found) > 1 else found
        return [found[identity] for identity in order]

    @cached_property
    def _order(self) -> dict[int, int]:
        return {node.mem_id: at for at, node in enumerate(self._root.traverse())}

    def _matching(self, step: Step) -> dict[int, LexborNode]:
        if step[1:] not in self._matches:
            nodes = self._root.css(step.plain)
            for test in step.tests:
                nodes = list(self._passing(nodes, test))
            self._matches[step[1:]] = {node.mem_id: node for node in nodes}
        return self._matches[step[1:]]

    def _passing(self, nodes: list[LexborNode], test: _Test) -> Iterator[LexborNode]:
        if isinstance(test, str):
            return (node for node in nodes if test in node.text())
        if isinstance(test, _Place):
            return _placed(nodes, test)
        if test.name == "has":
            found = [node for steps in test.selectors for node in self._starts(steps)]
        else:
            found = self.select(test.selectors, self._root)
        identities = {node.mem_id for node in found}
        return (node for node in nodes if (node.mem_id in identities) != (test.name == "not"))

    def _starts(self, steps: tuple[Step, ...]) -> list[LexborNode]:
        """The elements from which a relative selector leads to some match."""
        nodes = list(self._matching(steps[-1]).values())
        for step in reversed(steps[1:]):
            matches = self._matching(step)
            nodes = list(
                _walked([n for n in nodes if n.mem_id in matches], *_BACK[step.combinator])
            )
        return nodes


def _placed(nodes: list[LexborNode], place: _Place) -> Iterator[LexborNode]:
    places: dict[int, int] = {}
    for node in nodes:
        if node.mem_id not in places:
            places.update(_places(node, place.from_end, place.by_type))
        way, stride = places[node.mem_id] - place.first, place.stride
        if way % stride == 0 and way // stride >= 0 if stride else way == 0:
            yield node


def _series(nth: re.Match[str]) -> tuple[int, int]:
    """The A and the B of `An+B`."""
    if nth["word"]:
        return 2, int(nth["word"].lower() == "odd")
    if nth["only"]:
        return 0, int(nth["only"])
    stride = nth["a"] if nth["a"].strip("+-") else f"{nth['a']}1"
    return int(stride), int("".join((nth["b"] or "0").split()))


def _places(node: LexborNode, from_end: bool, by_type: bool) -> Iterator[tuple[int, int]]:
    """The `mem_id` and the place of the element and of each of its siblings."""
    siblings = [each for each in node.parent.iter() if each.is_element_node] if node.parent else []
    counts: Counter[str | None] = Counter()
    for sibling in (siblings or [node])[:: -1 if from_end else 1]:
        counts[kind := sibling.tag if by_type else None] += 1
        yield sibling.mem_id, counts[kind]


def _walked(nodes: list[LexborNode], way: str, goes_on: bool) -> Iterator[LexborNode]:
    """The nearest element that way from each node, or all of them. Each comes once."""
    seen: set[int] = set()
    for node in nodes:
        while (other := getattr(node, way)) is not None and other.mem_id not in seen:
            seen.add((node := other).mem_id)
            if node.is_element_node:
                yield node
                if not goes_on:
                    break


def _reached(nodes: list[LexborNode], combinator: str) -> Iterator[LexborNode]:
    """Each node that the combinator leads to, once."""
    if combinator in ("+", "~"):
        yield from _walked(nodes, "next", combinator == "~")
        return
    seen: set[int] = set()
    for node in nodes:
        if combinator == ">":
            yield from node.iter()
        elif node.mem_id not in seen:
            inside = node.traverse()
            if combinator:
                next(inside)
            for each in inside:
                if each.mem_id not in seen:
                    seen.add(each.mem_id)
                    yield each
