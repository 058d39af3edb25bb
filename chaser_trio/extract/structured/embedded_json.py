"""The values that a page's scripts carry, read without running any."""

import json
import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborNode

from chaser_trio.extract.structured.json_ld import repaired

MAX_DEPTH = 500  # of a literal

_JSON_TYPE = re.compile(r"(?:application|text)/(?!ld\+)(?:[\w.-]+\+)?json\b")
_SCRIPT_TYPE = re.compile(r"(?:module|(?:application|text)/(?:x-)?(?:java|ecma)script\b.*)?")
_STRING = r"""(?:"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')"""
_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
# Strings and comments are matched too, so that what is inside them is passed over.
_ASSIGNMENT = re.compile(
    rf"""{_STRING}|{_COMMENT}|["'][^\n]*+"""
    rf"|(?<![=!<>+*-])=\s*+(?:(?P<literal>(?=[{{\[]))|JSON\.parse\(\s*+(?P<text>{_STRING}))",
    re.DOTALL,
)
# A literal has only these. Anything else, such as a call or a variable, would have to be run.
_PART = re.compile(
    rf"""(?:\s++|{_COMMENT})*+(?:
        (?P<open>[{{\[]) | (?P<close>[}}\]]) | (?P<alias>undefined\b|![01]\b) | [,:] | {_STRING}
        | [\w$]++(?=\s*+:) | -?\d[\d.eE+-]*+ | (?:true|false|null)\b
    )""",
    re.DOTALL | re.VERBOSE,
)
_ALIASES = {"undefined": "null", "!0": "true", "!1": "false"}
_HEX_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|.)", re.DOTALL)


def embedded_json(root: LexborNode) -> tuple[list[Any], int]:
    """Each object or list that is not empty, in order; and how many JSON blocks cannot be read."""
    values: list[Any] = []
    unreadable = 0
    for script in root.css("script"):
        kind, text = script.attrs.sget("type").strip().lower(), script.text().strip()
        if _SCRIPT_TYPE.fullmatch(kind):
            values += _assigned(text)
        elif text and _JSON_TYPE.match(kind):
            value = _parsed(text.removeprefix("<!--").removesuffix("-->"))
            unreadable += value is None and text != "null"
            values.append(value)
    return [value for value in values if value and isinstance(value, dict | list)], unreadable


def _assigned(script: str) -> Iterator[Any]:
    position = 0
    while match := _ASSIGNMENT.search(script, position):
        position = match.end()
        if match["text"]:
            text = _value_of(match["text"])
            yield _parsed(text) if isinstance(text, str) else None
        elif match["literal"] is not None:
            literal, position = _literal_at(script, position)
            yield literal and (_parsed(literal) or _value_of(literal))


def _literal_at(script: str, position: int) -> tuple[str | None, int]:
    """Its text, or None if it has code in it or nests too deep; and where to read on."""
    parts, depth = [], 0
    while depth <= MAX_DEPTH and (part := _PART.match(script, position)):
        position = part.end()
        parts.append(_ALIASES[part["alias"]] if part["alias"] else part[0])
        depth += bool(part["open"]) - bool(part["close"])
        if not depth:
            return "".join(parts), position
    return None, position


def _value_of(literal: str) -> Any:
    """Of JavaScript that is not JSON, for its quotes, bare keys, escapes or last commas."""
    plain = _HEX_ESCAPE.sub(lambda each: rf"\u00{each[1]}" if each[1] else each[0], literal)
    holder = _parsed(next(repaired(f'{{"value":{plain}}}'), ""))
    return holder and holder.get("value")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
