"""The lists that only go with a page about one thing: suggestions, comments, tags and links."""

import re
from collections import Counter
from itertools import accumulate, dropwhile, islice

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.text.main_content.furniture import NAMED_AS_COMMENTS
from chaser_trio.extract.text.nodes import HEADINGS

_SUGGESTIONS = re.compile(
    r"(?:related|recommended|similar)(?: (?:posts?|articles?|products?|items?|stories))?"
    r"|you (?:may|might) also (?:like|enjoy|be interested in)|customers (?:who .*)?also \w+"
    r"|recently viewed(?: \w+)?|products you recently viewed",
    re.IGNORECASE,
)
_COMMENTS = f"{NAMED_AS_COMMENTS}:not(body)"
_LONG_LIST = 8  # entries


def suggestions(root: LexborNode) -> set[int]:
    """The elements under a heading such as "Related posts", which a page about one thing has."""
    found: set[int] = set()
    headings = root.css("h1,h2,h3,h4")
    for heading in islice(dropwhile(lambda each: each.tag != "h1", headings), 1, None):
        if heading.mem_id in found or not _SUGGESTIONS.fullmatch(
            heading.text()[:80].strip(" \t\n:…")
        ):
            continue
        start = heading
        while (
            (parent := start.parent)
            and len([*islice(parent.iter(), 2)]) == 1
            and parent.tag != "body"
        ):
            start = parent
        node = start.next
        while node is not None and not (node.tag in HEADINGS and node.tag <= (heading.tag or "")):
            if node.is_element_node:
                found.update(each.mem_id for each in node.traverse())
                if len(node.css("a[href]")) > 1 and node.tag != "article":
                    break  # it holds the whole list
            node = node.next
    return found


def comments(root: LexborNode) -> set[int]:
    """The elements of the sections for readers' comments."""
    return {each.mem_id for section in root.css(_COMMENTS) for each in section.traverse()}


def is_outweighed(entries: list[LexborNode], root: LexborNode) -> bool:
    """Whether the paragraphs say more than the list, and it is no table or long list among them."""
    first = entries[0]
    if first.tag == "tr":
        return False
    if 2 * sum(map(_mentions_its_link, entries)) > len(entries):
        return True
    inside = {each.mem_id for entry in entries for each in entry.css("p")}
    prose = Counter[int]()  # by the element around
    for each in root.css("p"):
        if each.parent and each.mem_id not in inside:
            prose[each.parent.mem_id] += len(each.text(strip=True))
    around = {each.mem_id for each in ancestors_of(first) if each.tag != "body"}
    is_long = len(entries) >= _LONG_LIST and first.tag in ("article", "div", "li")
    if not prose or (is_long and prose.most_common(1)[0][0] in around):
        return False
    total = prose.total()
    sizes = accumulate(len(entry.text(strip=True)) for entry in entries)
    return all(size < total for size in sizes)


def _mentions_its_link(entry: LexborNode) -> bool:
    """Whether it is a paragraph of prose. One that is an entry starts with its link."""
    link = entry.css_first("a[href]") if entry.tag == "p" else None
    return link is not None and not entry.text(strip=True).startswith(link.text(strip=True))
