"""The amounts that a reader sees near the heading, and what each of them is."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.records.products import words
from chaser_trio.extract.records.products.surroundings import Surroundings, Text, names_of
from chaser_trio.extract.text.nodes import is_struck
from chaser_trio.extract.values.currencies import SIGNS
from chaser_trio.extract.values.numbers import numerals_in
from chaser_trio.extract.values.prices import Price, amount_of, prices_in

MAX_AMOUNTS = 16  # that are looked into
_MAX_LINE = 120  # a longer text is prose
_MAX_LABEL = 32

_DIGIT = re.compile(r"\d")
_BARE = re.compile(r"\d[\d.,' ]*(?:[.,]-)?")
_WHOLE_UNITS = re.compile(r"(?<![\d.,])\d+(?:[., ]\d{3})*[.,]?\Z")
_CENTS = re.compile(r"[.,]?(€?) ?(\d\d)(?![\d%])( ?\D{0,4})")


class Role(Enum):
    """What an amount is to the page's product."""

    PRICE = auto()
    FORMER = auto()  # struck out, or the maker's list price
    ASIDE = auto()  # shipping, an instalment, a saving, a unit price
    FOREIGN = auto()  # that of another product, or of the basket


class Shown(NamedTuple):
    """An amount on the page. The higher its `weight`, the more it looks like the main price."""

    amount: Decimal
    currency: str | None
    sign: str
    role: Role
    weight: float
    distance: int
    is_regular: bool  # called so, which it is both beside a sale price and alone


def shown_amounts(around: Surroundings, language: str | None, url: str) -> Iterator[Shown]:
    """In the order of the page."""
    texts, count, start = around.texts, 0, 0
    for index, text in enumerate(texts):
        if index < start or len(text.text) > _MAX_LINE or not _DIGIT.search(text.text):
            continue
        line, first, end = _line_at(texts, index, start)
        prices = list(prices_in(line, language, url)) or _unsigned(line, text, around, language)
        if not prices:
            continue
        label = _label(texts[first - 1], text) if first > start else ""
        unit = _label(texts[end], text) if end < len(texts) else ""
        edges = [0, *(edge for each in prices for edge in (each.start, each.end)), len(line)]
        for n, price in enumerate(prices):
            before, after = line[edges[2 * n] : price.start], line[price.end : edges[2 * n + 3]]
            before = before if n or len(before) > 3 else f"{label} {before}"
            if n == len(prices) - 1 and not after and not _names_next(unit, texts[end + 1 :][:1]):
                after = unit
            if price.amount > 0:
                yield _judged(price, before.lower().strip(), after.lower(), text, around)
        start, count = end, count + len(prices)
        if count >= MAX_AMOUNTS and text.distance > 0:
            return


def _line_at(texts: Sequence[Text], index: int, start: int) -> tuple[str, int, int]:
    """A text with its sign and its cents, which are often elements apart; and its range."""
    line, first, end = texts[index].text, index, index + 1
    rest = [each.text for each in texts[end : end + 3] if _are_close(each, texts[index])]
    if _WHOLE_UNITS.search(line):
        marks = 1 if rest[:1] in (["."], [","], ["€"]) else 0
        if cents := _CENTS.fullmatch("".join(rest[: marks + 1])):
            whole = _WHOLE_UNITS.sub(lambda units: re.sub(r"\D", "", units[0]), line)
            line, end = f"{whole}.{cents[2]}{cents[1]}{cents[3]}", end + marks + 1
    if index > start and texts[index - 1].text in SIGNS and line[0].isdigit():
        line, first = f"{texts[index - 1].text} {line}", index - 1
    elif _BARE.fullmatch(line) and end < len(texts) and _starts_with_sign(texts[end].text):
        line, end = f"{line} {texts[end].text}", end + 1
    return line, first, end


def _starts_with_sign(text: str) -> bool:
    return not _DIGIT.search(text) and re.split(r"[ /*]", text)[0] in SIGNS


def _are_close(one: Text, other: Text) -> bool:
    return not _lineage(one.element, 3).isdisjoint(_lineage(other.element, 3))


def _lineage(element: LexborNode | None, levels: int) -> set[int]:
    found: set[int] = set()
    while element is not None and len(found) < levels:
        found.add(element.mem_id)
        element = element.parent
    return found


def _label(neighbour: Text, text: Text) -> str:
    """A short text beside an amount, unless it is the heading or in a paragraph of its own."""
    element = neighbour.element
    is_apart = neighbour.distance == 0 or (element.tag in ("p", "li") and element != text.element)
    is_label = len(neighbour.text) <= _MAX_LABEL and not is_apart and _are_close(neighbour, text)
    return neighbour.text if is_label else ""


def _names_next(label: str, following: Sequence[Text]) -> bool:
    """As `Shipping` does in `$20 Shipping $5`."""
    if label.startswith("/"):
        return False
    return ":" in label or any(
        _DIGIT.search(text[:6]) for text in (label, *(f.text for f in following))
    )


def _unsigned(line: str, text: Text, around: Surroundings, language: str | None) -> list[Price]:
    """A bare number that its element calls a price. A style sheet may draw the sign."""
    if _BARE.fullmatch(line) and any(
        words.PRICE_CLASS.search(names_of(each)) for each in around.wrappers(text.element, 2)
    ):
        amount = amount_of(next(numerals_in(line)), language, None)
        return [Price(amount, None, "", 0, len(line))] if amount else []
    return []


def _judged(price: Price, before: str, after: str, text: Text, around: Surroundings) -> Shown:
    wrappers = list(around.wrappers(text.element, 4))
    names = [names_of(each) for each in wrappers]
    near = " | ".join(names[:3])
    is_current = bool(words.CURRENT.search(before) or words.CURRENT_CLASS.search(near))
    if around.is_foreign(text.element):
        role = Role.FOREIGN
    elif any(map(is_struck, wrappers)) or words.FORMER.search(before[-24:]) or _is_former(names):
        role = Role.FORMER
    elif (
        words.SIDE_AMOUNT_BEFORE.search(before)
        or words.SIDE_AMOUNT_AFTER.match(after)
        or words.SIDE_AMOUNT_CLASS.search(" | ".join(names[:2]))
    ):
        role = Role.ASIDE
    else:
        role = Role.PRICE
    is_regular = bool(words.REGULAR.search(before) or words.REGULAR_CLASS.search(near))
    steps = text.distance if text.distance >= 0 else 8 + text.distance**2
    weight = (
        2 * any(map(words.PRICE_CLASS.search, [*names, before]))
        + 0.5 * is_current
        - 0.5 * is_regular
        - 2 * (not price.sign)
        - any(each.tag in ("button", "label") for each in around.wrappers(text.element, 6))
        - 1.5 * (len(before) + len(after) > 2 * _MAX_LABEL)
        - 1.5 * bool(words.WITHOUT_TAX.search(f"{before[-20:]} {after[:20]}"))
        - steps**0.5 / 3
    )
    return Shown(price.amount, price.currency, price.sign, role, weight, text.distance, is_regular)


def _is_former(names: Sequence[str]) -> bool:
    """The nearest class that says either decides, as a box may be `has-old-price`."""
    for each in names[:3]:
        if words.FORMER_CLASS.search(each) and not re.search(r"\b(?:has|with|no|live)\b", each):
            return True
        if words.CURRENT_CLASS.search(each):
            break
    return False
