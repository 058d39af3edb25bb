"""Microdata (HTML Standard, 5), in the shape of JSON-LD."""

import re
from collections.abc import Iterator
from functools import cached_property

from selectolax.lexbor import LexborNode

from chaser_trio.errors import Skip
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.structured.json_ld import JsonObject
from chaser_trio.extract.text.hidden import UNSEEN_TAGS
from chaser_trio.extract.text.prose import text_of
from chaser_trio.items.storable import JsonValue

MAX_NESTING = 64
# With `itemref` and nested properties, a small page can have its elements read any number of times.
READINGS_OF_EACH_ELEMENT = 20
SPARE_READINGS = 100_000
_CHARACTERS_OF_A_READING = 200

_URL_ATTRIBUTES = {
    "a": "href", "area": "href", "link": "href", "audio": "src", "embed": "src", "iframe": "src",
    "img": "src", "source": "src", "track": "src", "video": "src", "object": "data",
}  # fmt: skip
_VALUE_ATTRIBUTES = {"data": "value", "meter": "value", "time": "datetime", "input": "value"}
_TYPE = re.compile(r"(.*[/#])([^/#]+)/?")


def microdata(root: LexborNode, resolver: UrlResolver) -> list[JsonObject]:
    """The items that are no other item's property. Raises `Skip` beyond the limits above."""
    scopes = root.css("[itemscope]")
    if not scopes:
        return []
    reader = _Reader(root, resolver)
    found = {n.mem_id: reader.item(n, ()) for n in scopes if "itemprop" not in n.attrs}
    # Pages also mark an item as the property of one that is not there.
    for node in scopes:
        if node.mem_id not in reader.seen:
            found[node.mem_id] = reader.item(node, ())
    return [found[node.mem_id] for node in scopes if node.mem_id in found]


class _Reader:
    def __init__(self, root: LexborNode, resolver: UrlResolver) -> None:
        self._root, self._resolver = root, resolver
        self._readings = SPARE_READINGS + READINGS_OF_EACH_ELEMENT * _size(root)
        self.seen: set[int] = set()

    def item(self, scope: LexborNode, around: tuple[int, ...], context: str = "") -> JsonObject:
        if len(around) >= MAX_NESTING:
            raise Skip("microdata too large")
        self.seen.add(scope.mem_id)
        around = (*around, scope.mem_id)
        values: dict[str, list[JsonValue]] = {}
        for kind in scope.attrs.sget("itemtype").split():
            if match := _TYPE.fullmatch(kind[:1000]):
                if "@type" not in values and context != (vocabulary := match[1].removesuffix("/")):
                    values["@context"] = [context := vocabulary]
                kind = match[2] if match[1].removesuffix("/") == context else kind
            values.setdefault("@type", []).append(kind)
        if identity := scope.attrs.sget("itemid").strip():
            values["@id"] = [self._resolver.join(identity) or identity]
        for node in self._properties(scope):
            if node.mem_id not in around:
                is_item, before = "itemscope" in node.attrs, self._readings
                value = self.item(node, around, context) if is_item else self._value(node)
                self._spend(len(value) // _CHARACTERS_OF_A_READING if isinstance(value, str) else 0)
                cost = before - self._readings
                for copy, name in enumerate(dict.fromkeys(node.attrs.sget("itemprop").split())):
                    # The value is shared here, but is written out once for each name.
                    self._spend(1 + is_item * len(around) + (cost if copy else 0))
                    values.setdefault(name, []).append(value)
        return {name: each[0] if len(each) == 1 else each for name, each in values.items()}

    def _properties(self, scope: LexborNode) -> Iterator[LexborNode]:
        names = scope.attrs.sget("itemref").split()
        waiting = [*scope.iter(), *filter(None, (self._by_id.get(name) for name in names))][::-1]
        visited: set[int] = set()
        while waiting:
            node = waiting.pop()
            self._spend(1)
            if node.is_element_node and node.mem_id not in visited:
                visited.add(node.mem_id)
                if node.attrs.sget("itemprop").strip():
                    yield node
                if "itemscope" not in node.attrs:
                    waiting += reversed(list(node.iter()))

    def _value(self, node: LexborNode) -> str:
        attrs, tag = node.attrs, node.tag or ""
        if "content" in attrs:  # only `meta` may have it, but schema.org's examples put it anywhere
            return attrs.sget("content").strip()
        if (name := _URL_ATTRIBUTES.get(tag, "")) in attrs:
            return self._resolver.join(attrs.sget(name)) or ""
        if (name := _VALUE_ATTRIBUTES.get(tag, "")) in attrs:
            return attrs.sget(name).strip()
        self._spend(_size(node))
        # A value that is all hidden from the eye is still the value.
        return text_of(node) or " ".join(filter(None, map(text_of, _shown_children(node))))

    def _spend(self, readings: int) -> None:
        self._readings -= readings
        if self._readings < 0:
            raise Skip("microdata too large")

    @cached_property
    def _by_id(self) -> dict[str | None, LexborNode]:
        return {node.id: node for node in reversed(self._root.css("[id]"))}


def _shown_children(node: LexborNode) -> Iterator[LexborNode]:
    return (each for each in node.iter() if each.is_element_node and each.tag not in UNSEEN_TAGS)


def _size(node: LexborNode) -> int:
    return sum(1 for _ in node.traverse())
