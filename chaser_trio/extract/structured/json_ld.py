"""JSON-LD, with the usual mistakes of hand-written and templated JSON repaired."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from selectolax.lexbor import LexborNode

from chaser_trio.items.storable import JsonValue

JsonObject = dict[str, Any]

_WRAPPER = re.compile(r"\A[\s/*]*(?:<!--(?=[\s/*]*[{\[])|<!\[CDATA\[)[\s/*]*")
_TOKEN = re.compile(
    r"""
      (?P<comment> //[^\n]*+ | /\*.*?(?:\*/|\Z) | <!--.*?(?:-->|\Z) )
    | (?P<string> "(?:[^"\\]++|\\.)*+"? | '(?:[^'\\\n]++|\\.)*+'(?=\s*+[:,\]}]) )
    | (?P<key> [\w$@]++(?=\s*+:) )
    | [\w.+-]++ | \S
    """,
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"""(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\'|[\\"]""")


def json_ld(root: LexborNode) -> tuple[list[JsonObject], int]:
    """Every object that can be read, with lists and `@graph` opened out, and how many cannot."""
    objects: list[JsonObject] = []
    unreadable = 0
    for script in root.css('script[type*="application/ld+json" i]'):
        block = script.text()
        if (whole := _read(block)) is not None:
            objects += whole
        elif block.strip():
            texts = repaired(block if '"' in block else html.unescape(block))
            parts = [_read(text) for text in texts] or [None]
            objects += [each for part in parts for each in part or ()]
            unreadable += parts.count(None)
    return objects, unreadable


def _read(text: str) -> list[JsonObject] | None:
    try:
        return list(_objects(json.loads(text, strict=False)))  # sites leave raw line breaks in
    except (ValueError, RecursionError):
        return None


def repaired(block: str) -> Iterator[str]:
    """Each outermost object by itself, so that one beyond repair costs no other."""
    tokens: list[str] = []
    depth = 0
    for match in _TOKEN.finditer(_WRAPPER.sub("", block)):
        token = match[0]
        if match["comment"] or token == "," or not (depth or token == "{"):
            continue
        # Commas are put where they belong, whatever the block has too many or too few of.
        if tokens and tokens[-1] not in ("{", "[", ":") and token not in ("}", "]", ":"):
            tokens.append(",")
        if match["string"]:
            token = f'"{_ESCAPE.sub(_escaped, token[1:-1])}"'
        tokens.append(f'"{token}"' if match["key"] else token)
        depth += (token == "{") - (token == "}")
        if not depth:
            yield "".join(tokens)
            tokens = []


def _escaped(match: re.Match[str]) -> str:
    return match[1] or ("'" if match[0] == "\\'" else "\\" + match[0])


def _objects(value: JsonValue) -> Iterator[JsonObject]:
    if isinstance(value, list):
        for member in value:
            yield from _objects(member)
    elif isinstance(value, dict):
        if value.keys() - {"@context", "@graph"}:
            yield value
        yield from _objects(value.get("@graph"))


def types_of(thing: Mapping[str, Any]) -> set[str]:
    """The types of a JSON-LD object, in lower case and without their vocabulary."""
    types = thing.get("@type")
    listed = types if isinstance(types, list) else [types]
    return {re.split("[/:#]", each[-60:])[-1].lower() for each in listed if isinstance(each, str)}
