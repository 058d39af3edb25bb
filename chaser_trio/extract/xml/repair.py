"""The one way to read faulty XML as a tree. A fault stays within the element that has it.

A bare `&` or `<` is text, HTML's entities are known, and control characters are dropped. An element
with no end tag ends before the next of its name or, if it holds text, before the next element.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from html import escape
from itertools import pairwise
from urllib.parse import quote

from lxml import etree
from msgspec import Struct

from chaser_trio.extract.xml.tokens import EndTag, StartTag, Token, tokenize

MAX_DEPTH = 250  # libxml2 stops at 256; deeper elements are put side by side

_ALWAYS_EMPTY = frozenset({"br", "hr", "img", "input", "meta", "link", "wbr"})
_POINTERS = frozenset({"href", "src", "url"})
_DECLARED_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)[\w.-]{1,40};")
_EXTERNAL_ENTITY = re.compile(r"<!ENTITY\s++[\w.-]++\s++SYSTEM")
_NOT_BINDABLE = ("", "http://www.w3.org/XML/1998/namespace", "http://www.w3.org/2000/xmlns/")
_NAME_START = "A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u3001-\ud7ff"
_NOT_IN_NAME = re.compile(f"^[^{_NAME_START}]|^$|[^{_NAME_START}0-9.-]")


class _Parser(etree.XMLParser):
    """Each document has its own, which every element can reach."""

    root: etree._Element

    def read(self, text: str) -> etree._Element:
        self.root = etree.fromstring(text.encode(errors="replace"), self)
        return self.root

    @cached_property
    def prefixes(self) -> dict[str, str]:
        declared = [pair for _, pair in etree.iterwalk(self.root, events=("start-ns",))]
        return {str(prefix): str(uri) for prefix, uri in reversed(declared) if prefix and uri}


def parse_xml(text: str) -> etree._Element:
    """The root element. Never fails, and never reads a file or the network for an entity."""
    if not _has_entities_to_expand(text):
        try:
            return _Parser(encoding="utf-8", resolve_entities=False).read(text.lstrip())
        except etree.XMLSyntaxError:
            pass
    # What is left to recover from is a namespace's name that is no URI, and the like.
    return _Parser(encoding="utf-8", recover=True, huge_tree=True).read(repair_xml(text))


def _has_entities_to_expand(text: str) -> bool:
    """Under a DOCTYPE, libxml2 takes any entity for well-formed, and leaves its text out."""
    uses_entities = "<!DOCTYPE" in text and _DECLARED_ENTITY.search(text)
    return bool(uses_entities) and not _EXTERNAL_ENTITY.search(text)


def prefixes_of(element: etree._Element) -> dict[str, str]:
    """Each prefix in the document, as it is bound at this element or else where it first is."""
    parser = element.getroottree().parser
    anywhere = parser.prefixes if isinstance(parser, _Parser) else {}
    return anywhere | {prefix: uri for prefix, uri in element.nsmap.items() if prefix}


def repair_xml(text: str) -> str:
    """The document as well-formed XML, with no declaration, DOCTYPE or comments."""
    tokens = _under_one_root(list(_balanced(list(tokenize([text])))))
    _declare_prefixes([token for token in tokens if isinstance(token, StartTag)])
    return "".join(map(_written, tokens))


class _Open(Struct):
    name: str
    has_end_tag: bool
    is_leaf: bool


def _balanced(tokens: Sequence[Token]) -> Iterator[Token]:
    """An element with no end tag ends before its next namesake or, if it is a leaf, any element."""
    paired = _paired(tokens)
    stack: list[_Open] = []
    for index, token in enumerate(tokens):
        if isinstance(token, str):
            if len(stack) > 1 and not stack[-1].is_leaf and token.strip():
                stack[-1].is_leaf = True
            yield token
        elif isinstance(token, StartTag):
            for _ in range(_ended_by(token, stack)):
                yield EndTag(stack.pop().name)
            is_leaf = token.name.lower() in _ALWAYS_EMPTY or bool(_POINTERS & {*token.attributes})
            stack.append(_Open(token.name, index in paired, is_leaf))
            yield token
        elif index in paired:
            while not stack[-1].has_end_tag:
                yield EndTag(stack.pop().name)
            yield EndTag(stack.pop().name)
    yield from (EndTag(element.name) for element in reversed(stack))


def _paired(tokens: Sequence[Token]) -> set[int]:
    """The places of the start and end tags that have a partner."""
    paired: set[int] = set()
    stack: list[tuple[str, int]] = []
    open_names: Counter[str] = Counter()
    for index, token in enumerate(tokens):
        if isinstance(token, StartTag):
            stack.append((token.name.lower(), index))
            open_names[token.name.lower()] += 1
        elif isinstance(token, EndTag) and open_names[wanted := token.name.lower()]:
            name = None
            while name != wanted:
                name, start = stack.pop()
                open_names[name] -= 1
            paired |= {start, index}
    return paired


def _ended_by(tag: StartTag, stack: Sequence[_Open]) -> int:
    """How many of the innermost open elements end where this one starts."""
    for count, element in enumerate(reversed(stack[-10:]), 1):
        if element.has_end_tag:
            break
        if element.name == tag.name:
            return count
    return int(bool(stack) and stack[-1].is_leaf and not stack[-1].has_end_tag)


def _under_one_root(tokens: Sequence[Token]) -> list[Token]:
    """The root is the first element with children, and takes in the elements that follow it.

    What comes before it is a server's warning, or a DOCTYPE's remains.
    """
    tags = [(index, token) for index, token in enumerate(tokens) if not isinstance(token, str)]
    if not tags:
        return [StartTag("empty", {}), EndTag("empty")]
    parents = (a for a, b in pairwise(tags) if type(a[1]) is type(b[1]) is StartTag)
    first, root = next(parents, tags[0])
    kept: list[Token] = [root]
    depth, floor = 1, 1  # `floor` is the depth of the root's children, which is 0 after its end
    for token in tokens[first + 1 :]:
        if isinstance(token, StartTag):
            depth += 1
            kept += [token] if depth < MAX_DEPTH else [token, EndTag(token.name)]
        elif isinstance(token, EndTag):
            if floor < depth < MAX_DEPTH:
                kept.append(token)
            depth -= 1
            floor = min(floor, depth)
        elif depth:
            kept.append(token)
    return [*kept, EndTag(root.name)]


def _declare_prefixes(tags: Sequence[StartTag]) -> None:
    """Bind every prefix at the root, since a declaration may be missing or out of reach."""
    uris: dict[str, str] = {}
    for tag in tags:
        for name in [tag.name, *tag.attributes]:
            prefix, colon, local = _legal(name).partition(":")
            if prefix == "xmlns" and colon and name in tag.attributes:
                uris[local] = uris.get(local) or tag.attributes[name]
                if tag.attributes[name] in _NOT_BINDABLE:
                    del tag.attributes[name]
            elif colon:
                uris.setdefault(prefix, "")
    for prefix, uri in uris.items():
        if prefix not in ("xml", "xmlns"):
            uri = "" if uri in _NOT_BINDABLE else uri
            tags[0].attributes.setdefault(
                f"xmlns:{prefix}", uri or "urn:undeclared:" + quote(prefix)
            )


def _written(token: Token) -> str:
    if isinstance(token, str):
        return escape(token, quote=False)
    if isinstance(token, EndTag):
        return f"</{_legal(token.name)}>"
    attributes = {_legal(name): escape(value) for name, value in token.attributes.items()}
    for name in attributes:
        if name.startswith("xmlns"):  # lxml writes a name as {uri}local
            attributes[name] = attributes[name].replace("}", "%7D")
    written = "".join(f' {name}="{value}"' for name, value in attributes.items())
    return f"<{_legal(token.name)}{written}>"


@lru_cache(maxsize=1024)
def _legal(name: str) -> str:
    return ":".join(_NOT_IN_NAME.sub("_", part[:200]) for part in name.split(":", 1))
