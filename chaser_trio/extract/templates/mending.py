"""From the last good pass's items and today's pages to the selectors that give those items again.

It is learning with many examples. A few items suggest selectors, and each is then tried on all the
items. One that gives the known value for most of them is right, whatever it looks like. One that
only stands where the value used to be is not.

If a page has several items, each must first be paired with its entry. That goes by the *anchor*,
which is the field that best tells them apart, such as a title.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.templates import known, search
from chaser_trio.extract.templates.entries import entry_candidates
from chaser_trio.extract.templates.fields import ALL, css_of, values_of
from chaser_trio.extract.templates.likeness import Likeness, amounts_of, folded
from chaser_trio.extract.templates.mend import Mend
from chaser_trio.extract.templates.names import Name, words_of
from chaser_trio.extract.templates.spots import FORMER, Sheet, Spot, is_former
from chaser_trio.extract.templates.template import Template

if TYPE_CHECKING:
    from chaser_trio.response import Response

MOST_ITEMS = 200

_FEWEST_RIGHT = 3
_SEEDS = 4  # items that suggest selectors
_SUGGESTIONS = 6  # by each of them
_ENTRY_LEVELS = 7  # of elements around an anchor, which may be the entry
_ALL_WRONG = 300.0  # added to a selector's cost, so that to be right counts before to read well
_UNSEEN = 100.0  # for an attribute, which may be stale, where the old query took what a reader sees
_SYNTAX = words_of("div span class contains not nth type data itemprop attr text")

Fields = Mapping[str, object]


class _Item(NamedTuple):
    sheet: Sheet
    fields: Fields
    scope: LexborNode | None  # its entry or its page; None if its entry is not found


def mends_for(
    pages: Iterable[tuple["Response", Sequence[Fields]]],
    template: Template | None,
    lost: Collection[str] = (),
) -> list[Mend]:
    """Each page comes with the items that it used to give, which may be none.

    The `template` made them. If the user's code did, name the fields that it has `lost`.
    """
    sheets = [(Sheet(response), items) for response, items in pages if response.is_html]
    every = (_Item(sheet, fields, sheet.root) for sheet, items in sheets for fields in items)
    items = list(islice(every, MOST_ITEMS))
    mender = _Mender(items, {sheet: len(each) for sheet, each in sheets}, template)
    return list(mender.mends(lost)) if items else []


class _Mender:
    def __init__(
        self, items: list[_Item], counts: Mapping[Sheet, int], template: Template | None
    ) -> None:
        self._items, self._counts, self._template = items, counts, template
        self._is_parsed = template is None
        if template is None:
            names = (name for item in items for name in item.fields)
            self._queries: dict[str, str | None] = dict.fromkeys(names)
        else:
            fields = template.fields or ({"text": "*"} if template.each else {})
            self._queries = {name.removesuffix(ALL): query for name, query in fields.items()}

    def mends(self, lost: Collection[str]) -> Iterator[Mend]:
        items, template = self._items, self._template
        if template.each if template else len(items) > len({item.sheet for item in items}):
            if not (anchor := self._anchor()) or not (each := self._each(anchor)):
                return
            items = self._paired(each, anchor)
            found = sum(item.scope is not None for item in items)
            if not _is_most(found, len(items)):
                return
            entries = Mend(field=None, selector=each, right=found, tried=len(items))
        else:
            entries = None
        names = [name.removesuffix(ALL) for name in template.fields] if template else lost
        mends = [self._field(name, items) for name in self._queries if name in names]
        if entries and (entries.selector != template.each if template else any(mends)):
            yield entries
        yield from filter(None, mends)

    # Entries

    def _anchor(self) -> str | None:
        """Words tell items apart better than numbers do, which a neighbour may have too."""

        def merit(name: str) -> tuple[bool, bool, int]:
            items = self._with(name, self._items)
            values = Counter((item.sheet, str(item.fields[name])) for item in items)
            found = sum(
                values[item.sheet, str(value := item.fields[name])] == 1
                and not isinstance(value, list | tuple)
                and bool(known.spots_of(item.sheet, value, item.sheet.root))
                for item in items
            )
            texts = [item.fields[name] for item in items]
            are_words = all(isinstance(text, str) and not amounts_of(text) for text in texts)
            return 2 * found > len(self._items), are_words, found

        merits = {name: merit(name) for name in self._queries}
        best = max(merits, key=merits.__getitem__, default=None)
        return best if best and merits[best][0] else None

    def _each(self, anchor: str) -> str | None:
        """The simplest selector with a match for each item, which holds all its values."""
        items = self._with(anchor, self._items)
        holders = [{name: _holders(item, name) for name in self._queries} for item in items]
        most = sum(bool(ids) for each in holders for ids in each.values())

        def trial(css: str) -> float | None:
            found = {
                sheet: {each.mem_id: at for at, each in enumerate(matches)}
                for sheet in self._counts
                for matches in [search.matches(sheet, sheet.root, css)]
            }
            held, taken = 0, set[int]()
            for item, ids in zip(items, holders, strict=True):
                places = found[item.sheet]
                # Of two entries that hold as much of an item, the earlier is its own.
                free = sorted((places.keys() & ids[anchor]) - taken, key=places.__getitem__)
                choices = {entry: sum(entry in each for each in ids.values()) for entry in free}
                if choices:
                    taken.add(entry := max(choices, key=choices.__getitem__))
                    held += choices[entry]
            if not _is_most(len(taken), len(items)):
                return None
            others = sum(max(len(found[sheet]) - count, 0) for sheet, count in self._counts.items())
            return _ALL_WRONG * (1 - held / most + others / sum(self._counts.values()))

        names = [
            Name(cost + level / 10, css)
            for item in _spread(items)
            for spot in known.spots_of(item.sheet, item.fields[anchor], item.sheet.root)[:3]
            for level, entry in enumerate(_around(spot.element))
            for cost, css in sorted(entry_candidates(item.sheet, entry))[:40]
        ]
        if self._template and self._template.each:
            names.append(Name(-3, self._template.each))  # one that still works is left alone
        return next((name.css for name in search.cheapest(names, trial)), None)

    def _paired(self, each: str, anchor: str) -> list[_Item]:
        """An entry may name other items too, so only one query's answer counts as its own."""
        entries = {sheet: search.matches(sheet, sheet.root, each) for sheet in self._counts}

        def paired(query: str) -> list[_Item]:
            waiting: dict[tuple[Sheet, str], list[LexborNode]] = {}
            for sheet, found in entries.items():
                for entry in found:
                    shown = next(values_of(sheet.scope(entry), query), "")
                    waiting.setdefault((sheet, _key(sheet, shown)), []).append(entry)
            queues = [
                waiting.get((item.sheet, _key(item.sheet, item.fields.get(anchor))), [])
                for item in self._items
            ]
            return [
                item._replace(scope=queue.pop(0) if queue else None)
                for item, queue in zip(self._items, queues, strict=True)
            ]

        def trial(query: str) -> float:
            return _ALL_WRONG * sum(item.scope is None for item in paired(query)) / len(self._items)

        seeds = [
            item._replace(scope=entry)
            for item in _spread(self._with(anchor, self._items))
            for holders in [_holders(item, anchor)]
            for entry in entries[item.sheet]
            if entry.mem_id in holders
        ]
        names = self._suggestions(anchor, seeds[: 3 * _SEEDS])
        names += [Name(-3, query)] if (query := self._queries[anchor]) else []
        best = search.cheapest(names, trial)
        return paired(best[0].css) if best else []

    # Fields

    def _field(self, name: str, everything: Sequence[_Item]) -> Mend | None:
        items, old = self._with(name, everything), self._queries[name]
        if not items or (old and 2 * len(self._right(name, old, items)) > len(items)):
            return None
        blank = [item for item in everything if item.fields.get(name) in (None, [])]
        wants_former = FORMER & words_of(f"{name} {old}")

        def trial(query: str) -> float | None:
            right = self._right(name, query, items)
            if not (
                _is_most(len(right), len(items)) and self._is_no_chance(name, query, items, right)
            ):
                return None
            if not wants_former and any(_is_former(items[at], query) for at in right):
                return None
            loose = sum(each != Likeness.SAME for each in right.values()) / 10
            filled = sum(
                bool(i.scope and known.first_match(i.sheet, i.scope, query)) for i in blank
            )
            return _ALL_WRONG * (len(items) - len(right) + loose + filled / 2) / len(items)

        found = [item for item in items if item.scope and self._spots(name, item)]
        if not (best := search.cheapest(self._suggestions(name, _spread(found)), trial)):
            return None
        right = self._right(name, best[0].css, items)
        return Mend(
            field=name + ALL * isinstance(items[0].fields[name], list | tuple),
            selector=best[0].css,
            right=len(right),
            tried=len(items),
            is_exact=self._is_parsed or all(each == Likeness.SAME for each in right.values()),
        )

    def _suggestions(self, name: str, seeds: Iterable[_Item]) -> list[Name]:
        """The best few for each seed. They keep the old query's `::number` or the like."""
        old, names = self._queries[name] or "", list[Name]()
        for item in seeds:
            assert item.scope is not None
            sheet, scope, value = item.sheet, item.scope, item.fields[name]
            if isinstance(value, list | tuple):
                if all(sheet.spots(each, scope) for each in value):
                    names += search.for_all(sheet, scope, name, value, count=_SUGGESTIONS)
                continue
            for spot in self._spots(name, item)[:_SUGGESTIONS]:
                names += search.for_one(sheet, scope, name, str(value), [spot], count=_SUGGESTIONS)
        conversion = "" if css_of(old) == old else "::" + old.rpartition("::")[2].strip()
        unseen = 0 if "::attr" in old else _UNSEEN
        return [
            Name(cost + unseen * ("::attr" in css), css_of(css) + conversion if conversion else css)
            for cost, css in names
            if not (self._is_parsed and css != css_of(css))  # `Response.css` has no `::url`
        ]

    def _spots(self, name: str, item: _Item) -> list[Spot]:
        assert item.scope is not None
        return known.spots_of(item.sheet, item.fields[name], item.scope)

    def _right(self, name: str, query: str, items: Sequence[_Item]) -> dict[int, Likeness]:
        """The items, by their index, whose known value the query gives."""
        found = (
            None
            if scope is None
            else known.agreement(sheet, scope, query, fields[name], is_parsed=self._is_parsed)
            for sheet, fields, scope in items
        )
        return {at: likeness for at, likeness in enumerate(found) if likeness is not None}

    def _is_no_chance(
        self, name: str, query: str, items: Sequence[_Item], right: Collection[int]
    ) -> bool:
        """A page's footer has the usual value too. Only the other values tell it from the field.

        If there are none, the selector must at least be named as the field or its old query is.
        """
        values = [str(item.fields[name]) for item in items]
        [(usual, _)] = Counter(values).most_common(1)
        others = [at for at, value in enumerate(values) if value != usual]
        if others and 2 * sum(at in right for at in others) > len(others):
            return True
        is_named = words_of(query.partition("::")[0]) & words_of(
            f"{name} {self._queries[name] or ''}"
        )
        return len(others) < 2 and bool(is_named - _SYNTAX)

    @staticmethod
    def _with(name: str, items: Sequence[_Item]) -> list[_Item]:
        return [item for item in items if known.can_be_shown(item.fields.get(name))]


def _is_most(right: int, tried: int) -> bool:
    """Two in three, which leaves room for the real changes of a few days."""
    return right >= _FEWEST_RIGHT and 3 * right >= 2 * tried


def _spread(items: Sequence[_Item]) -> Sequence[_Item]:
    """A few from all over, since the first may be odd, or may have changed."""
    return items[:: max(len(items) // _SEEDS, 1)][: _SEEDS + 1]


def _around(element: LexborNode) -> list[LexborNode]:
    line = (element, *islice(ancestors_of(element), _ENTRY_LEVELS))
    return [each for each in line if each.is_element_node and each.tag != "html"]


def _holders(item: _Item, name: str) -> set[int]:
    """The elements within which the item's value stands."""
    if not known.can_be_shown(value := item.fields.get(name)):
        return set()
    spots = known.spots_of(item.sheet, value, item.sheet.root)
    return {each.mem_id for spot in spots for each in (spot.element, *ancestors_of(spot.element))}


def _key(sheet: Sheet, value: object) -> str:
    """The same for the ways to write one anchor."""
    if amounts := amounts_of(text := str(value)):
        return str(min(amounts).normalize())
    return sheet.address(text) or folded(text)


def _is_former(item: _Item, query: str) -> bool:
    element = item.scope and known.first_match(item.sheet, item.scope, query)
    return bool(element and is_former(element))
