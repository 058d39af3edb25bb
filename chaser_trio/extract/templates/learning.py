"""From the values that one page shows to the selectors that give them."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.errors import SelectorError, SettingsError, suggest
from chaser_trio.extract.templates import search
from chaser_trio.extract.templates.entries import entries_around
from chaser_trio.extract.templates.fields import ALL
from chaser_trio.extract.templates.likeness import Likeness
from chaser_trio.extract.templates.spots import Sheet, Spot, common_ancestor, is_within

if TYPE_CHECKING:
    from chaser_trio.response import Response

_PEERS = 12  # other entries on which a selector is tried
_ANCHORS = 20


class Lesson(NamedTuple):
    """The arguments of a `Template`, and a line for each choice that the user may want to check."""

    fields: dict[str, str]
    each: str | None
    notes: list[str]


def learn(response: "Response", values: Mapping[str, object]) -> Lesson:
    """See `Template.learn`."""
    typed = {name: _texts(name, value) for name, value in values.items()}
    if not typed:
        raise SettingsError("there is nothing to learn from: give a value that the page shows")
    if not response.is_html:
        raise SelectorError(f"{response.url} is {response.mime_type}, and selectors need HTML")
    sheet = Sheet(response)
    for name, texts in typed.items():
        for text in texts:
            if not sheet.spots(text):
                hint = suggest(text, sheet.texts())
                raise SelectorError(f"cannot find the {name} {text!r} on {response.url}{hint}")
    spots = together({name: sheet.spots(texts[0]) for name, texts in typed.items()})
    chosen = [each[0].element for each in spots.values()]
    entries = None if all(name.endswith(ALL) for name in typed) else entries_around(sheet, chosen)
    if entries and not all(sheet.spots(t, entries.own) for each in typed.values() for t in each):
        entries = None
    scope, peers = (entries.own, entries.others[:_PEERS]) if entries else (sheet.root, [])
    fields, notes = {}, []
    for name, texts in typed.items():
        if name.endswith(ALL):
            found = search.for_all(sheet, scope, name, texts)
        else:
            inside = [spot for spot in spots[name] if is_within(spot.element, scope)]
            found = search.for_one(sheet, scope, name, texts[0], inside, peers=peers)
            if (count := _count_apart(spots[name])) > 1:
                how = "nearest to the other values" if len(typed) > 1 else "likeliest"
                notes.append(f"the {name} {texts[0]!r} stands in {count} places; took the {how}")
        if not found:
            raise SelectorError(f"no selector gives {name} as {texts}, in that order")
        fields[name] = found[0].css
    return Lesson(fields, entries.each if entries else None, notes)


def together(spots: Mapping[str, Sequence[Spot]]) -> dict[str, list[Spot]]:
    """Each field's spots, the best first, now that it counts to be near the other fields."""
    elements: dict[int, LexborNode] = {}

    @cache
    def size(identity: int) -> float:
        return math.log2(2 + len(elements[identity].css("*")))

    def beside(anchor: Spot, spot: Spot) -> Spot:
        around = common_ancestor(anchor.element, spot.element)
        elements[around.mem_id] = around
        return spot._replace(cost=spot.cost + size(around.mem_id))

    def around(anchor: Spot) -> dict[str, list[Spot]]:
        ranked = {
            name: sorted((beside(anchor, spot) for spot in each), key=lambda spot: spot.cost)
            for name, each in spots.items()
            if name != rarest
        }
        return {name: ranked.get(name, [anchor]) for name in spots}

    rarest = min(spots, key=lambda name: len(spots[name]))
    anchors = spots[rarest][:_ANCHORS]
    choices = [around(anchor) for anchor in anchors]
    totals = [sum(each[0].cost for each in choice.values()) for choice in choices]
    ranked = sorted(zip(totals, anchors, strict=True), key=lambda pair: pair[0])
    best = choices[totals.index(min(totals))]
    return best | {rarest: [anchor._replace(cost=total) for total, anchor in ranked]}


def _texts(name: str, value: object) -> list[str]:
    several = value if isinstance(value, list | tuple) else [value]
    texts = ["" if each is None else str(each).strip() for each in several]
    if not (texts and all(texts)):
        raise SettingsError(f"the field {name!r} needs a value that the page shows")
    if texts[1:] and not name.endswith(ALL):
        raise SettingsError(f"the field {name!r} has several values, so name it {name + ALL!r}")
    return texts


def _count_apart(spots: Sequence[Spot]) -> int:
    """In how many spots a reader sees the value. An element and its wrappers are one."""
    seen = [p.element for p in spots if p.likeness <= Likeness.NUMBER and "attr" not in p.ending]
    wrappers = {each.parent.mem_id for each in seen if each.parent}
    return sum(each.mem_id not in wrappers and each.tag != "title" for each in seen)
