"""CSS queries, with parsel's `::text` and `::attr()`, on the HTML5 tree.

Lexbor answers the common queries. One that it cannot answer as parsel would, or only slowly, is
taken in steps. What remains is left to XPath.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.errors import SelectorError
from chaser_trio.extract.query.css_syntax import is_native, outline_of, split_at_commas
from chaser_trio.extract.query.steps import Step, is_slow, steps_of

_PSEUDO_ELEMENT = re.compile(r"""::(?:(text)|attr\(\s*["']?([^\s"'()]+)["']?\s*\))$""", re.I)
_ANY_DESCENDANT = re.compile(r"(?:^|(?<=[^\s>+~])\s+)\*?$")
_COMBINATOR = re.compile(r"[\s>+~]")


class Branch(NamedTuple):
    """One member of a comma list: some elements, and what to take from them."""

    elements: str
    text: bool = False
    attribute: str | None = None
    deep: bool = False  # take it from their descendants too


class Query(NamedTuple):
    """A checked query, and what is needed to choose how to answer it."""

    source: str
    branches: tuple[Branch, ...]
    native: str | None  # the elements in Lexbor's terms, if it can answer
    outermost: str  # the first step of each branch that has several
    sideways: bool  # whether a step goes to a sibling
    steps: tuple[tuple[Step, ...], ...] | None  # of each branch, if a `Stepper` can answer
    counts: bool  # whether Lexbor would go through the siblings of each element


def check_css(query: str) -> None:
    """Raise `SelectorError` if the query is malformed."""
    compile_css(query)


@lru_cache(maxsize=1024)
def compile_css(source: str) -> Query:
    """Raise `SelectorError` if the query is malformed."""
    branches = tuple(_branch(part.strip(), source) for part in split_at_commas(source))
    outermost = ",".join(filter(None, map(_first_of_several_steps, branches)))
    sideways = any(re.search("[+~]", outline_of(branch.elements)) for branch in branches)
    native, steps = _for_lexbor(branches), _as_steps(branches)
    query = Query(source, branches, native, outermost, sideways, steps, is_slow(source))
    if query.native is None:
        as_xpath(query, html=True)
    return query


@lru_cache(maxsize=1024)
def as_xpath(query: Query, *, html: bool) -> str:
    """The query for lxml. On HTML, Lexbor still judges each pseudo-class that it knows."""
    from chaser_trio.extract.query.css_to_xpath import TranslationError, translate

    try:
        paths = [translate(b.elements, html=html) + _last_step(b, html) for b in query.branches]
    except (TranslationError, RecursionError, ValueError) as error:
        raise _malformed(query.source, " ".join(str(error).split())) from None
    return " | ".join(paths)


def taken_from(nodes: list[LexborNode], query: Query) -> list[LexborNode] | list[str]:
    """The answer to a query, given the elements that its `native` form or its `steps` match."""
    branch = query.branches[0]
    if branch.text and len(nodes) == 1 and not branch.deep:
        return [text for child in nodes[0].iter(include_text=True) if (text := child.text_content)]
    if branch.text:
        return list(_texts(nodes, branch.deep))
    if (name := branch.attribute) is not None:
        return [attrs.sget(name) for node in nodes if name in (attrs := node.attrs)]
    return nodes


def _texts(nodes: list[LexborNode], deep: bool) -> Iterator[str]:
    """Each text node once and in document order, even where one match holds another."""
    waiting = {node.mem_id for node in nodes}
    matched = frozenset(waiting)
    for node in nodes:
        if node.mem_id not in waiting:
            continue
        for inner in node.traverse(include_text=True):
            if (text := inner.text_content) is None:
                waiting.discard(inner.mem_id)
            elif deep or (inner.parent is not None and inner.parent.mem_id in matched):
                yield text


def _branch(css: str, source: str) -> Branch:
    if not css:
        raise _malformed(source, "a selector is missing")
    if css[0] in ">+~":
        css = f":scope {css}"
    pseudo = _PSEUDO_ELEMENT.search(css)
    elements = css[: pseudo.start()] if pseudo else css
    outline = outline_of(elements)
    if "::" in outline:
        raise _malformed(source, "only ::text or ::attr(name) may end it")
    if re.search(r"""[()\[\]"']""", outline):
        raise _malformed(source, "a bracket or a quote has no partner")
    if not pseudo:
        return Branch(elements)
    if descendants := _ANY_DESCENDANT.search(outline):
        elements = elements[: descendants.start()] or "*"
    elif outline.rstrip()[-1] in ">+~":
        elements += "*"
    return Branch(elements, bool(pseudo[1]), pseudo[2], deep=bool(descendants))


def _first_of_several_steps(branch: Branch) -> str | None:
    if combinator := _COMBINATOR.search(outline_of(branch.elements)):
        return branch.elements[: combinator.start()]
    return branch.elements if branch.deep and branch.attribute and branch.elements != "*" else None


def _as_steps(branches: tuple[Branch, ...]) -> tuple[tuple[Step, ...], ...] | None:
    if len({branch[1:] for branch in branches}) > 1:
        return None
    steps = [steps_of(selector) for selector in _selectors(branches)]
    return tuple(filter(None, steps)) if all(steps) else None


def _selectors(branches: tuple[Branch, ...]) -> list[str]:
    """For all the elements from which something is taken. The branches have one ending."""
    selectors = [branch.elements for branch in branches]
    if branches[0].deep and branches[0].attribute and selectors != ["*"]:
        selectors += [f"{selector} *" for selector in selectors]
    return selectors


def _for_lexbor(branches: tuple[Branch, ...]) -> str | None:
    if len({branch[1:] for branch in branches}) > 1:
        return None
    if not is_native(",".join(branch.elements for branch in branches)):
        return None
    selectors = _selectors(branches)
    # A plain comma list gives an element once for each member that it matches.
    return selectors[0] if len(selectors) == 1 else f":is({','.join(selectors)})"


def _last_step(branch: Branch, html: bool) -> str:
    depth = "/descendant-or-self::*" if branch.deep else ""
    if branch.attribute is not None:
        return f"{depth}/@*[name()='{branch.attribute.lower() if html else branch.attribute}']"
    return f"{depth}/text()" if branch.text else ""


_TOKEN = re.compile(r"<[A-Z]+ (?:('.*') )?at \d+>")  # as cssselect's errors name one


def _malformed(source: str, why: str) -> SelectorError:
    if source.lstrip("(. ").startswith("/"):
        why = "it looks like XPath"
    elif token := _TOKEN.search(why):
        why = f"{token[1]} cannot stand there" if token[1] else "it ends too early"
    return SelectorError(f"{source!r} is not a valid CSS selector: {why}")
