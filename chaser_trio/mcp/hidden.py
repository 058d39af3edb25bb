"""Text that a page hides from people, which is where it would put words meant for an agent.

Markdown leaves out what `hidden` or an inline `display:none` hides. Here, whatever the page's own
`<style>` elements or other inline styles hide gets `hidden` too, so the same rules spare closed
tabs. Style sheets in other files are not fetched: they also close whatever a script opens, such as
a FAQ's answers. Only the classes that mean `hidden` in the common frameworks stand in for them.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import tinycss2
from selectolax.lexbor import LexborNode

from chaser_trio.errors import SelectorError
from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.query.selector import element_of
from chaser_trio.extract.text.hidden import Visibility
from chaser_trio.response import Response

Style = Mapping[str, str]

MAX_RULES = 2_000  # of each kind, since each is a query of the whole page
_NEARLY_ALL = 0.9  # a page that hides so much of its text only waits for its scripts

_ZERO = re.compile(r"0*\.?0+[a-z%]*")
_TINY = re.compile(r"0*\.?0+[a-z%]*|(1|0?\.\d+)p[xt]")
_FAR_OFF = re.compile(r"-(\d{4,}|999)(\.\d+)?[a-z]+")
_MAY_HIDE = re.compile(r"none|hidden|opacity|font-size|color|height|width|clip|-\d{3}", re.I)
_HIDING_CLASSES = ":is(.hidden,.d-none,.is-hidden,.invisible,.tw-hidden,.gl-hidden)"
_SHOWING_CLASS = re.compile(  # on some screen, or at some touch
    r"(?:^|\s)d-(?:sm|md|lg|x+l)-(?!none)"
    r"|(?<!print):!?(?:tw-|gl-)?(?:block|inline|flex|grid|table|contents|visible)"
)
_STATE = re.compile(r":(hover|focus(-within|-visible)?|active|target|checked)\b")
_NO_ELEMENT = re.compile(r"::|:(before|after|first-l)")


def mark_hidden(response: Response) -> int:
    """Give `hidden` to the elements that styles hide. Returns how many of them have text."""
    if not response.is_html or not (body := response._root.css_first("body")):
        return 0
    hidden = _hidden_by_rules(response)
    for element in body.css("[style]"):
        text = element.attrs.sget("style")
        style = _style(text) if _MAY_HIDE.search(text) or element.mem_id in hidden else {}
        if _hides(style, element):
            hidden[element.mem_id] = element
        elif _shows(style):
            hidden.pop(element.mem_id, None)
    if not hidden:
        return 0
    most, count = _NEARLY_ALL * len(response.visible_text), 0
    for element in hidden.values():
        length = len(squeeze(element.text()))
        is_the_page = length >= most and any(each.is_element_node for each in element.iter())
        if length and not is_the_page and element.tag not in ("html", "body", "script", "style"):
            element.attrs["hidden"] = ""
            count += 1
    return count


def remove_hidden(response: Response) -> None:
    """Take what is hidden out of the tree, so that no selector finds it."""
    if not response.is_html:
        return
    root = response._root
    visibility = Visibility(root)
    unseen = {each.mem_id for each in root.css("script, style, template, input[type=hidden]")}
    doomed = [
        each
        for each in root.css(":is(body *, script, style)")
        if each.mem_id in unseen or visibility.hides(each, each.tag or "", each.attributes)
    ]
    for element in reversed(doomed):  # what lies within one goes before it
        element.decompose()


def _hidden_by_rules(response: Response) -> dict[int, LexborNode]:
    """An element stays if a rule at least as specific shows it, on some screen or at some touch."""
    sheets = [each for each in response._root.css("style") if _MAY_HIDE.search(each.text())]
    rules = [
        rule
        for each in sheets
        if (media := each.attrs.sget("media").strip().lower()) != "print"
        for rule in _rules(each.text(), always=media in ("", "all", "screen"))
    ]
    hidden: dict[int, tuple[LexborNode, tuple[int, ...]]] = {
        each.mem_id: (each, ())
        for each in response._root.css(_HIDING_CLASSES)
        if not _SHOWING_CLASS.search(each.attrs.sget("class"))
    }
    hiding = [(query, style) for query, style, always in rules if always and _hides(style, None)]
    for query, style in hiding[:MAX_RULES]:
        for element in _matches(response, query):
            if _hides(style, element):
                _, weight = hidden.get(element.mem_id, (element, ()))
                hidden[element.mem_id] = element, max(weight, _specificity(query))
    showing = [query for query, style, _ in rules if _shows(style)] if hidden else []
    for query in showing[:MAX_RULES]:
        for element in _matches(response, _STATE.sub("", query)):
            if element.mem_id in hidden and _specificity(query) >= hidden[element.mem_id][1]:
                del hidden[element.mem_id]
    return {key: element for key, (element, _) in hidden.items()}


def _rules(sheet: Any, *, always: bool, depth: int = 0) -> Iterator[tuple[str, Style, bool]]:
    """Each selector, with its style and whether that holds on every screen."""
    for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True):
        if rule.type == "qualified-rule":
            style = _style(rule.content)
            for is_comma, tokens in groupby(rule.prelude, lambda token: token == ","):
                if not is_comma:
                    yield tinycss2.serialize(tokens).strip(), style, always
        elif rule.type == "at-rule" and rule.content and depth < 3:
            condition = tinycss2.serialize(rule.prelude).strip().lower()
            is_sure = rule.lower_at_keyword == "layer" or condition in ("all", "screen")
            if condition != "print":
                yield from _rules(rule.content, always=always and is_sure, depth=depth + 1)


def _style(block: Any) -> Style:
    return {
        each.lower_name: tinycss2.serialize(each.value).strip().lower()
        for each in tinycss2.parse_blocks_contents(block)
        if each.type == "declaration"
    }


def _hides(style: Style, element: LexborNode | None) -> bool:
    """Without an element: whether it could hide one."""

    def has(pattern: re.Pattern[str], *names: str) -> bool:
        return any(pattern.fullmatch(style.get(name, "")) for name in names)

    fades_in = any(name.startswith(("trans", "animation", "will-change")) for name in style)
    background = style.get("background-color") or style.get("background") or "transparent"
    is_blank = has(_TINY, "font-size") or (
        style.get("color") in ("transparent", background)
        and not any(name.endswith("background-clip") for name in style)
    )
    return (
        style.get("display") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or (has(_ZERO, "opacity") and not fades_in)
        or has(_FAR_OFF, "left", "top", "right", "text-indent", "margin-left")
        or (has(_TINY, "height", "width") and style.get("overflow") == "hidden" and not fades_in)
        # A container often has no size of text, and leaves that to its children.
        or (is_blank and (element is None or _has_own_text(element)))
    )


def _shows(style: Style) -> bool:
    says_so = style.keys() & {"display", "visibility", "opacity"}
    return bool(says_so) and not _hides(style, None)


def _has_own_text(element: LexborNode) -> bool:
    return bool(element.text(deep=False, strip=True))


def _specificity(query: str) -> tuple[int, ...]:
    return query.count("#"), sum(map(query.count, ".[:"))


def _matches(response: Response, query: str) -> list[LexborNode]:
    with suppress(SelectorError):
        if query and not _NO_ELEMENT.search(query):
            return [element for each in response.css(query) if (element := element_of(each))]
    return []
