"""The fields of a list's entries."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import Any

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.records.lists.choice import ListEntry, main_list
from chaser_trio.extract.records.page import ReadPage, is_in_a_heading, is_sentence, stamp_of
from chaser_trio.extract.text import images, tables
from chaser_trio.extract.text.nodes import HEADINGS, Node, is_struck, plain_text
from chaser_trio.extract.text.visible import visible_tree
from chaser_trio.extract.values.dates import with_zone
from chaser_trio.extract.values.prices import Price, number_in, prices_in

Record = dict[str, Any]

_OPTIONAL = ("price", "currency", "date", "image")
_TITLE_CLASS = re.compile(r"title|name|headline", re.IGNORECASE)
_DATE_CLASSES = {"date", "posted", "published", "timestamp", "timeago"}
_DIGIT, _WORDS = re.compile(r"\d"), re.compile(r"[^\W\d]{3}")
_NO_TITLE = re.compile(
    r"\W*(?:(?:read|learn|view|see|find out) (?:more|details)|more(?: info\w*)?|details|view|pdf"
    r"|download(?: \w+)?|continue reading.*|reply|(?:click )?here)?\W*",
    re.IGNORECASE,
)
_READ_ON = re.compile(r"\W*(?:read more|continue reading)\b.*", re.IGNORECASE)
_BYLINE_CLASS = re.compile(
    r"(?<![a-z])(?:(?:post|entry)[-_]{1,2}(?:meta|info|date|author|terms)|metadata|byline)(?![a-z])"
)
_NOT_PAID_NOW = re.compile(
    r"(?<![a-z])(?:old|was|strike\w*|compare|original|rrp|msrp|before|crossed|sav\w+"
    r"|shipping|delivery|unit-?price|price-?per|instal+ments?)(?![a-z])",
    re.IGNORECASE,
)
_SAID_BEFORE = re.compile(
    r"\b(?:was|rrp|msrp|uvp|statt|list|save|saving|shipping|delivery|over|\d+ ?x|payments of)"
    r"(?: price)?\W{0,3}$|\+\s?$|^-$",
    re.IGNORECASE,
)
_SAID_AFTER = re.compile(
    r"\s?(?:off\b|shipping|delivery|versand|(?:/|per )\s?\d*\s?(?:k?g|m?l|oz|lb|mo|month)\b)", re.I
)
_BARE_NUMBER = re.compile(r"\d[\d.,]*")
_SHORT = 120  # characters of a line that is about a price or a date, and not prose


def records(page: ReadPage) -> list[Record]:
    """A dict for each entry. All have the same keys."""
    entries = main_list(page)
    rows = [_fields(entry, page) for entry in entries]
    unused = [name for name in _OPTIONAL if all(row[name] is None for row in rows)]
    columns = _columns(entries)
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    # SQL cannot have both `Price` and `price`.
    shadowed = {name.lower() for name in names} - {"url"}
    whole: dict[tuple[object, ...], Record] = {}
    for entry, row in zip(entries, rows, strict=True):
        cells = columns.get(entry.node.mem_id, {})
        record = {k: v for k, v in row.items() if k not in unused and k not in shadowed}
        record |= {f"{n} 2" if n.lower() == "url" else n: cells.get(n) for n in names}
        # A page may hold its list twice, for two sizes of screen.
        whole.setdefault((entry.url or entry.node.mem_id, row["text"]), record)
    return list(whole.values())


def _fields(entry: ListEntry, page: ReadPage) -> Record:
    tree = visible_tree(entry.node)
    nodes, lines = list(tree.descendants()), _lines(tree)
    title = _title(entry, nodes, lines)
    details = _details(lines, title)
    day = _date(nodes, details, page)
    if day:  # a post's summary may mention an amount
        details = [line for line in details if "price" in line.lower() or not is_sentence(line)]
    has_price = any(_prices_in(line, page.language, page.url) for line in details)
    price = _price(_details(_lines(tree, _is_set_aside), title), page) if has_price else None
    bare = _bare_price(nodes, page) if details and not has_price else None
    is_teaser = day and entry.link and is_in_a_heading(entry.link)
    if is_teaser and price is None and bare is None:
        lines = _less_byline(tree, title) or lines
    return {
        "url": entry.url,
        "title": title or None,
        "text": " ".join(lines),
        "price": price.amount if price else bare,
        "currency": price.currency if price else None,
        "date": with_zone(day),
        "image": _image(entry.node, page),
    }


def _title(entry: ListEntry, nodes: list[Node], lines: list[str]) -> str:
    href = entry.link.attrs.sget("href") if entry.link else None
    links = [node for node in nodes if node.tag == "a" and node.attrs.get("href") == href]
    texts = chain((plain_text(node.children) for node in _title_nodes(nodes, links)), lines)
    title = next((text for text in texts if not _NO_TITLE.fullmatch(text[:200])), "")
    if title and not title.endswith(("...", "…")):
        return title
    # It is cut to fit or is a picture, and may be whole in an attribute.
    labels = [link.attrs.get("title") or "" for link in links]
    labels += [node.attrs.get("alt") or "" for node in nodes if node.tag == "img"]
    start = title.rstrip(".… ")
    return next((each for each in map(squeeze, labels) if each and each.startswith(start)), title)


def _title_nodes(nodes: list[Node], links: list[Node]) -> Iterator[Node]:
    """The likeliest first."""
    headings, own = [node for node in nodes if node.tag in HEADINGS], set(links)
    yield from (heading for heading in headings if not own.isdisjoint(heading.elements()))
    yield from headings
    yield from (link for link in links if not link.is_block)
    named = (node for node in nodes if _TITLE_CLASS.search(node.attrs.get("class") or ""))
    yield from (node for node in named if not any(each.is_block for each in node.elements()))


def _less_byline(post: Node, title: str) -> list[str]:
    """Its title and summary, without what a theme writes around them. Empty with no summary."""
    lines = _lines(post, _is_of_the_theme)
    return lines if any(line != title and is_sentence(line) for line in lines) else []


def _is_of_the_theme(node: Node) -> bool:
    if node.tag == "a":
        return bool(_READ_ON.fullmatch(plain_text(node.children)))
    return node.tag == "footer" or bool(_BYLINE_CLASS.search(node.attrs.get("class") or ""))


def _details(lines: list[str], title: str) -> list[str]:
    """The short lines with a number. One in a title, as in "Gifts under $50", is no detail."""
    rests = (line.replace(title, "") if _WORDS.search(title) else line for line in lines)
    return [line for line in rests if len(line) <= _SHORT and _DIGIT.search(line)]


def _price(lines: list[str], page: ReadPage) -> Price | None:
    """The lowest that is no fee or saving: a reduced price is below the former one."""
    found = [
        price
        for line in lines
        for price in _prices_in(line, page.language, page.url)
        if not (_SAID_BEFORE.search(line[: price.start]) or _SAID_AFTER.match(line, price.end))
    ]
    return min(found, key=lambda price: (not price.amount, price.amount), default=None)


@lru_cache(maxsize=256)
def _prices_in(line: str, language: str | None, url: str) -> tuple[Price, ...]:
    """An entry's lines are read twice, and many come again in the next entry."""
    return tuple(prices_in(line, language, url))


def _bare_price(nodes: list[Node], page: ReadPage) -> Decimal | None:
    """A number with no currency, in an element whose class says that it is the price."""
    for node in nodes:
        if "price" in _class_words(node) and not _is_set_aside(node):
            text = " ".join(_lines(node, _is_set_aside))
            return number_in(text, page.language) if _BARE_NUMBER.fullmatch(text) else None
    return None


def _date(nodes: list[Node], lines: list[str], page: ReadPage) -> date | None:
    stamps = [stamp_of(node) for node in nodes if node.tag in ("time", "abbr")]
    lines = sorted(lines, key=is_sentence)
    if day := next(filter(None, map(page.dates.absolute, (*stamps, *lines))), None):
        return day
    for node in reversed(nodes):
        if node.tag == "time" or not _DATE_CLASSES.isdisjoint(_class_words(node)):
            return page.dates.read(plain_text(node.children))
    return None


def _class_words(node: Node) -> list[str]:
    return (node.attrs.get("class") or "").replace("-", " ").replace("_", " ").split()


def _image(entry: LexborNode, page: ReadPage) -> str | None:
    for image in entry.css("img"):
        width = image.attrs.sget("width")
        is_icon = len(width) < 3 and width.isdecimal() and 1 < int(width) < 33
        if not is_icon and (source := images.source_of(image)):
            return page.resolver.web_url(source)
    return None


def _columns(entries: list[ListEntry]) -> dict[int, dict[str, str]]:
    """The cells of each row of a table with headings, by the row's `mem_id`."""
    bodies = (entry.node.parent for entry in entries if entry.node.tag == "tr")
    found = {body.parent.mem_id: body.parent for body in bodies if body and body.parent}
    columns: dict[int, dict[str, str]] = {}
    for element in found.values():
        for table in visible_tree(element, keep_tables=True).elements():
            columns |= tables.records_by_row(table)
    return columns


def _lines(tree: Node, is_left_out: Callable[[Node], bool] | None = None) -> list[str]:
    """The text, cut at each block."""
    parts: list[str] = []

    def gather(node: Node) -> None:
        for child in node.children:
            if isinstance(child, str):
                parts.append(child)
            elif is_left_out and is_left_out(child):
                parts.append("\0")
            else:
                gap = "\0" if child.is_block or child.tag == "br" else ""
                parts.append(gap)
                gather(child)
                parts.append(gap)

    gather(tree)
    return list(filter(None, map(str.strip, squeeze("".join(parts)).split("\0"))))


def _is_set_aside(node: Node) -> bool:
    """Whether it holds a former price or a fee."""
    if is_struck(node):
        return True
    # The class of a whole card, such as `free-shipping`, says nothing of its price.
    classes = node.attrs.get("class")
    return bool(classes and _is_not_paid(classes[:300])) and not any(
        child.is_block for child in node.elements()
    )


@lru_cache(maxsize=2048)
def _is_not_paid(classes: str) -> bool:
    return bool(_NOT_PAID_NOW.search(classes))
