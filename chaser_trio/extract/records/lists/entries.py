"""The fields of a list's entries."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.records.lists.choice import Entry, main_list
from chaser_trio.extract.records.page import Page
from chaser_trio.extract.text import images, tables
from chaser_trio.extract.text.nodes import HEADINGS, Child, Node, plain_text
from chaser_trio.extract.text.visible import visible_tree
from chaser_trio.extract.values.prices import Price, prices_in

Record = dict[str, Any]

_OPTIONAL = ("price", "currency", "date", "image")
_TITLE_CLASS = re.compile(r"title|name|headline", re.IGNORECASE)
_DATE_CLASS = re.compile(r"date|time|posted|publish|\bage\b", re.IGNORECASE)
_NO_TITLE = re.compile(
    r"\W*(?:(?:read|learn|view|see|find out) (?:more|details)|more(?: info\w*)?|details|view|pdf"
    r"|download(?: \w+)?|continue reading.*|(?:click )?here)?\W*",
    re.IGNORECASE,
)
_NOT_PAID_NOW = re.compile(
    r"(?<![a-z])(?:old|was|strike\w*|compare|original|rrp|msrp|before|crossed|line-through|sav\w+"
    r"|shipping|delivery|unit-?price|price-?per|instal+ments?)(?![a-z])",
    re.IGNORECASE,
)
_SAID_BEFORE = re.compile(
    r"\b(?:was|rrp|msrp|uvp|statt|list|save|saving|shipping|delivery|over|\d+ ?x|payments of)"
    r"(?: price)?\W{0,3}$|[+-]\s?$",
    re.IGNORECASE,
)
_SAID_AFTER = re.compile(
    r"\s?(?:off\b|shipping|delivery|versand|(?:/|per )\s?\d*\s?(?:k?g|m?l|oz|lb|mo|month)\b)", re.I
)
_SHORT = 120  # characters of a line that is about a price or a date, and not prose


def records(page: Page) -> list[Record]:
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


def _fields(entry: Entry, page: Page) -> Record:
    tree = visible_tree(entry.node)
    nodes, text = list(tree.descendants()), plain_text(tree.children)
    title = _title(entry, nodes)
    price = _price(tree, page, title)
    return {
        "url": entry.url,
        "title": title or None,
        "text": text,
        "price": price.amount if price else None,
        "currency": price.currency if price else None,
        "date": _date(tree, nodes, page, title),
        "image": _image(entry.node, page),
    }


def _title(entry: Entry, nodes: list[Node]) -> str:
    href = entry.link.attrs.sget("href") if entry.link else None
    links = [node for node in nodes if node.tag == "a" and node.attrs.get("href") == href]
    headings = [node for node in nodes if node.tag in HEADINGS]
    linked = [h for h in headings if any(link in links for link in h.elements())]
    named = [node for node in nodes if _TITLE_CLASS.search(node.attrs.get("class") or "")]
    plain_links = [link for link in links if not link.is_block]
    texts = (
        plain_text(node.children)
        for node in (
            *linked,
            *headings,
            *plain_links,
            *[n for n in named if not n.is_block],
            *named,
        )
    )
    title = next((text for text in texts if not _NO_TITLE.fullmatch(text[:200])), "")
    labels = [link.attrs.get("title") or "" for link in links]
    labels += [node.attrs.get("alt") or "" for node in nodes if node.tag == "img"]
    if title.endswith(("...", "…")):  # cut to fit, and whole in an attribute
        start = title.rstrip(".… ")
        return next((each for each in map(squeeze, labels) if each.startswith(start)), title)
    lines = (line for line in _lines(nodes[:1]) if not _NO_TITLE.fullmatch(line[:200]))
    return title or next(lines, "") or squeeze(next(filter(None, labels), ""))


def _price(tree: Node, page: Page, title: str) -> Price | None:
    """The lowest that is neither struck out nor a fee: a reduced price is below the former one."""
    found = []
    for line in _lines(tree.children, without=_NOT_PAID_NOW):
        line = line.replace(title, "") if len(title) > 15 else line
        if len(line) > _SHORT or not any(map(str.isdigit, line)):
            continue
        for price in prices_in(line, page.language, page.url):
            is_other = _SAID_BEFORE.search(line[: price.start].rstrip("$€£"))
            if not (is_other or _SAID_AFTER.match(line, price.end)):
                found.append(price)
    return min(found, key=lambda price: (not price.amount, price.amount), default=None)


def _date(tree: Node, nodes: list[Node], page: Page, title: str) -> date | None:
    for node in nodes:
        if node.tag == "time" and (day := page.dates.absolute(node.attrs.get("datetime") or "")):
            return day
    for line in _lines(tree.children):
        if len(line) <= _SHORT and line != title and (day := page.dates.absolute(line)):
            return day
    for node in reversed(nodes):
        if node.tag == "time" or _DATE_CLASS.search(node.attrs.get("class") or ""):
            return page.dates.read(plain_text(node.children))
    return None


def _image(entry: LexborNode, page: Page) -> str | None:
    for image in entry.css("img"):
        width = image.attrs.sget("width")
        is_icon = len(width) < 3 and width.isdecimal() and 1 < int(width) < 33
        if not is_icon and (source := images.source_of(image)):
            return page.resolver.web_url(source)
    return None


def _columns(entries: list[Entry]) -> dict[int, dict[str, str]]:
    """The cells of each row of a table with headings, by the row's `mem_id`."""
    bodies = (entry.node.parent for entry in entries if entry.node.tag == "tr")
    found = {body.parent.mem_id: body.parent for body in bodies if body and body.parent}
    columns: dict[int, dict[str, str]] = {}
    for element in found.values():
        for table in visible_tree(element, keep_tables=True).elements():
            columns |= tables.records_by_row(table)
    return columns


def _lines(children: list[Child] | list[Node], without: re.Pattern[str] | None = None) -> list[str]:
    """The text, cut at each block. `without` leaves out what is struck out or has such a class."""
    return [line for line in map(squeeze, "".join(_texts(children, without)).split("\0")) if line]


def _texts(children: list[Child] | list[Node], without: re.Pattern[str] | None) -> Iterator[str]:
    for child in children:
        if isinstance(child, str):
            yield child
        elif without and _is_set_aside(child, without):
            yield "\0"
        elif child.is_block or child.tag == "br":
            yield from ("\0", *_texts(child.children, without), "\0")
        else:
            yield from _texts(child.children, without)


def _is_set_aside(node: Node, classes: re.Pattern[str]) -> bool:
    if node.tag in ("del", "s", "strike"):
        return True
    written = f"{node.attrs.get('class') or ''} {node.attrs.get('style') or ''}"[:300]
    # The class of a whole card, such as `free-shipping`, says nothing of its price.
    return bool(classes.search(written)) and not any(c.is_block for c in node.elements())
