"""Given spots and the values that they should give, the simplest selectors that give them.

Learning and mending both come here. Each candidate has a cost for how it reads, and trying it on
the page adds one for how it behaves. The cheapest are tried first, so the search can stop as soon
as no untried one could win.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence

from selectolax.lexbor import LexborNode

from chaser_trio.extract.query.selector import element_of
from chaser_trio.extract.templates.candidates import candidates, under_headings
from chaser_trio.extract.templates.fields import values_of
from chaser_trio.extract.templates.names import Name, Topic, words_of
from chaser_trio.extract.templates.spots import Sheet, Spot

_MOST_SPOTS = 8
_MOST_TRIES = 1500
_FIRST_OF_SEVERAL = 4.5  # it is right only for as long as the order stays
_ALONE_BY_CHANCE = 3.0  # the only `h4` of this page is one of several on the next
_COUNTED_ANYWHERE = 8.0  # the second link of the byline loses to a second link among the tags
_WHOLE_LIST = 8.0  # on a page with more values, it would give them all as one
_LAST_POSITION = re.compile(r":nth-of-type\(\d+\)$")
_ONE_A_PAGE = frozenset({"h1", "title", "main"})
_NAMES_A_LIST = re.compile(r"(?:[Ll]ist|[a-z]{2}[^\Wsu]s)(?![\w-])")
_STRAY = 40.0  # a match that is no entry of the list
_BARE_END = re.compile(r"(?:(?:^| > | )[a-z][a-z\d]*)+$")
_CAPTIONS = 100  # characters of headings and buttons, which a list's own container has too
_MOST_SLACK = 3.0


def cheapest(
    names: Iterable[Name], trial: Callable[[str], float | None], count: int = 1
) -> list[Name]:
    """The best `count`. `trial` gives what a query adds to its cost, or None if it is wrong."""
    costs = {css: cost for cost, css in sorted(names, reverse=True)}
    ordered = sorted(Name(cost, css) for css, cost in costs.items())
    best: list[Name] = []
    for cost, css in ordered[:_MOST_TRIES] + ordered[_MOST_TRIES:][-_MOST_SPOTS:]:
        if len(best) == count and cost >= best[-1].cost:
            break
        if (added := trial(css)) is not None:
            best = sorted([*best, Name(cost + added, css)])[:count]
    return best


def matches(sheet: Sheet, scope: LexborNode, css: str) -> list[LexborNode]:
    """The elements that a query selects."""
    found = map(element_of, sheet.scope(scope).css(css))
    return [each for each in found if each is not None]


def for_one(
    sheet: Sheet,
    scope: LexborNode,
    name: str,
    value: str,
    spots: Sequence[Spot],
    *,
    peers: Sequence[LexborNode] = (),
    count: int = 1,
) -> list[Name]:
    """Queries whose first match is one of the spots. They should match in the `peers` too."""
    topic, spots = Topic(words_of(name), words_of(value)), spots[:_MOST_SPOTS]
    names: list[Name] = []
    meant: dict[str, dict[int, float]] = {}  # for each query, the cost of each spot that has it
    for spot in spots:
        for cost, css in candidates(spot.element, scope, topic):
            names.append(Name(cost + spot.cost, css + spot.ending))
            meant.setdefault(css + spot.ending, {})[spot.element.mem_id] = spot.cost

    def trial(query: str) -> float | None:
        css, costs = query.rpartition("::")[0] or query, meant[query]
        found = matches(sheet, scope, css)
        if not found or found[0].mem_id not in costs:
            return None
        if css != query:
            first = next(values_of(sheet.scope(scope), query), "")
            if sheet.likeness(value, str(first)) is None:
                return None
        added = costs[found[0].mem_id] - min(costs.values())
        if found[1:]:
            are_alike = len({each.text().strip() for each in found[:10]}) == 1 and css == query
            added += 0.5 if are_alike else _FIRST_OF_SEVERAL + min(len(found), 10) / 2
        if css.isalnum() and css not in _ONE_A_PAGE and scope.mem_id == sheet.root.mem_id:
            added += _ALONE_BY_CHANCE
        if (uncounted := _LAST_POSITION.sub("", css)) != css:
            alike = matches(sheet, scope, uncounted)
            added += _COUNTED_ANYWHERE * _has_an_earlier_rival(alike, found[0])
        missed = sum(not matches(sheet, peer, css) for peer in peers)
        return added + (12 * missed / len(peers) if peers else 0)

    return cheapest(names, trial, count)


def _has_an_earlier_rival(alike: Sequence[LexborNode], element: LexborNode) -> bool:
    """Whether the first of its like is in another parent, where the count may be reached too."""
    return bool(alike) and _parent_id(alike[0]) != _parent_id(element)


def _parent_id(element: LexborNode) -> int:
    return (element.parent or element).mem_id


def for_all(
    sheet: Sheet, scope: LexborNode, name: str, values: Sequence[str], *, count: int = 1
) -> list[Name]:
    """Queries that give the values in order: just those if possible, or else more of their kind."""
    topic = Topic(words_of(name), words_of(" ".join(values)))
    spots = [sheet.spots(value, scope) for value in values]
    costs = [{p.element.mem_id: p.cost for p in each if not p.ending} for each in spots]
    seeds = [*min(spots, key=len)[:_MOST_SPOTS], *spots[0][:3], *spots[-1][:3]]
    names = [
        Name(cost, css + spot.ending)
        for spot in seeds
        for cost, css in (
            *candidates(spot.element, scope, topic, is_single=False),
            *under_headings(spot.element, scope, topic),
        )
    ]
    # One who types a long list has probably typed all of it.
    unasked = 3.0 * (len(values) - 1)

    def trial(query: str) -> float | None:
        if "::" in query:
            shown = [str(each) for each in values_of(sheet.scope(scope), query)]
            rest = iter(shown)
            if all(any(sheet.likeness(v, each) is not None for each in rest) for v in values):
                return min(p.cost for p in seeds if p.ending) + unasked * (len(shown) > len(values))
            return None
        found, hits, others = matches(sheet, scope, query), list[LexborNode](), list[LexborNode]()
        for element in found:
            is_next = len(hits) < len(values) and element.mem_id in costs[len(hits)]
            (hits if is_next else others).append(element)
        if len(hits) < len(values):
            return None
        looseness = sum(of[hit.mem_id] for of, hit in zip(costs, hits, strict=True)) / len(hits)
        kinds = {_kind(each) for each in hits}
        strays = sum(_kind(each) not in kinds for each in others[:50])
        extra = (unasked if others else 0) + (_STRAY + strays if strays else 0)
        extra += _WHOLE_LIST * (len(values) == 1 and _holds_a_list(hits[0]))
        return looseness + extra + _slack(sheet, scope, topic, query, found)

    return cheapest(names, trial, count)


def _holds_a_list(element: LexborNode) -> bool:
    """Whether it is a `ul`, `.tags` or `.tag-list` that has its one value in an element."""
    name = f"{element.attrs.sget('class')} {element.attrs.sget('id')}"
    is_named_so = element.tag in ("ul", "ol") or _NAMES_A_LIST.search(name)
    text = element.text(strip=True)
    return bool(is_named_so) and any(each.text(strip=True) == text for each in element.iter())


def _slack(
    sheet: Sheet, scope: LexborNode, topic: Topic, query: str, found: Sequence[LexborNode]
) -> float:
    """`.post li` is right only while the post has no other list.

    So bare tags cost more, the more else there is in the container that they count on,
    unless its name or a label says that it is the field's.
    """
    container = _BARE_END.sub("", query)
    if container == query or ":contains" in container or topic.is_named_in(container):
        return 0
    holders = matches(sheet, scope, container) if container else [scope]
    around, listed = (sum(len("".join(e.text().split())) for e in it) for it in (holders, found))
    return min(max(math.log2((around + 1) / (listed + _CAPTIONS)), 0), _MOST_SLACK)


def _kind(element: LexborNode) -> tuple[str | None, ...]:
    parent = element.parent or element
    around = parent.parent or parent
    return element.tag, parent.tag, parent.attrs.sget("class"), around.tag
