"""XHTML, respelled so that the HTML parser builds the tree that a browser's XML parser would.

Only what the two read differently is touched, so HTML under an XHTML label is still read.
"""

import re
from html import escape, unescape

from chaser_trio.extract.html.tree_cost import VOID

_PREFIX = re.compile(r"""<([\w.-]++:)html\s""")
_SUBSET = re.compile(r"(<!DOCTYPE[^<>\[]*+)\[[^\]]*+\]")
_ENTITY = re.compile(r"""<!ENTITY\s++([\w.-]++)\s++(["'])([^"']{0,200}+)\2""")
_REFERENCE = re.compile(r"&([\w.-]{1,40}+);")
_CDATA = r"<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
_ATTRIBUTES = r"""(?:[^<>"'/]++|"[^<"]*+"|'[^<']*+'|/(?!>))*+"""
_MARKUP = re.compile(
    rf"""<!--.*?(?:-->|\Z) | {_CDATA}
    | (?P<opening><(?P<raw>script|style)\b{_ATTRIBUTES}>)(?P<code>.*?)(?=</(?P=raw)|\Z)
    | (?P<empty><(?P<name>[a-zA-Z][\w:.-]*+){_ATTRIBUTES})/>
    | (?P<void></br\s*+>)""",
    re.VERBOSE | re.DOTALL,
)
_IN_CODE = re.compile(f"{_CDATA}|&(?:amp|lt|gt|quot|apos);", re.DOTALL)


def as_html(xhtml: str) -> str:
    """Close `<script/>` and its like, and open CDATA sections."""
    if prefix := _PREFIX.search(xhtml, 0, 2000):
        xhtml = xhtml.replace(f"<{prefix[1]}", "<").replace(f"</{prefix[1]}", "</")
    if subset := _SUBSET.search(xhtml, 0, 20_000):
        entities = {name: value for name, _, value in _ENTITY.findall(subset[0])}
        rest = _REFERENCE.sub(lambda use: entities.get(use[1], use[0]), xhtml[subset.end() :])
        xhtml = xhtml[: subset.end(1)] + rest
    return _MARKUP.sub(_respelled, xhtml)


def _respelled(markup: re.Match[str]) -> str:
    if markup["cdata"] is not None:
        return escape(markup["cdata"], quote=False)
    if markup["opening"]:
        return markup["opening"] + _IN_CODE.sub(_as_code, markup["code"])
    if markup["empty"] and markup["name"] not in VOID:
        return f"{markup['empty']}></{markup['name']}>"
    return "" if markup["void"] else markup[0]


def _as_code(escaped: re.Match[str]) -> str:
    return unescape(escaped[0]) if escaped["cdata"] is None else escaped["cdata"]
