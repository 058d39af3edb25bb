"""The rule of `render="auto"`: what a page may need of the browser, and whether it got that."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.errors import SelectorError, Skip
from chaser_trio.extract.query.selector import Selector, element_of
from chaser_trio.extract.text import shells
from chaser_trio.policy.outcome import Outcome
from chaser_trio.request import NETWORK_IDLE
from chaser_trio.response import Response

_HAS_SCRIPT = re.compile(rb"<script|<\0s\0c\0", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


class Wanted(Struct, frozen=True):
    """A CSS query that the user has for a page, or for each match of `within`."""

    query: str
    within: str | None = None
    is_in: Callable[[Response], object] | None = None  # looks in its place; `query` is then a name


def _has_no_gap(response: Response) -> bool:
    return not shells.count_gaps(response._root)


WHOLE_TEXT = Wanted("some of its text", is_in=_has_no_gap)
"""In place of a query: all that the page says, so any gap in it is missed."""


class Need(Struct, frozen=True):
    """Why a page may need rendering. Pages whose needs are equal are taken to be alike."""

    shape: str  # of its URL
    scripts: tuple[str, ...]  # the address of each, which is empty for one in the page
    is_shell: bool
    is_route: bool
    missing: tuple[Wanted, ...]  # the queries that find nothing

    def __str__(self) -> str:
        if self.is_shell:
            return "it came as an empty shell"
        if self.is_route:
            return "its URL names a route"
        return f"it came without {', '.join(each.query for each in self.missing)}"


def need_of(response: Response, wanted: Sequence[Wanted]) -> Need | None:
    """What rendering may bring to a plain response, of whose page the user has `wanted` queries."""
    with suppress(Skip):  # it cannot be parsed, which its callback will find out
        if not _may_change(response) or response.refresh_url:
            return None
        root, is_route = response._root, bool(urls.route_of(response.request.url))
        if (awaited := response.request.wait_for) and awaited != NETWORK_IDLE:
            wanted = [*wanted, Wanted(awaited)]
        is_shell, missing = shells.is_shell(root), _missing(response, wanted)
        if (is_shell or is_route or missing) and (scripts := shells.active_scripts(root)):
            sources = tuple(each.attrs.sget("src").partition("?")[0] for each in scripts)
            return Need(_shape(response.url), sources, is_shell, is_route, missing)
    return None


def is_ready(need: Need, plain: Response, rendered: Response) -> bool:
    """Whether what was needed has come, so that waiting for more is pointless."""
    with suppress(Skip):
        if need.missing == (WHOLE_TEXT,) and need.is_shell:
            return _has_new_text(plain, rendered)
        if need.missing:
            return _missing(rendered, need.missing) != need.missing
        if need.is_shell:
            return not shells.is_shell(rendered._root) or _has_new_text(plain, rendered)
    return True


def has_gained(need: Need, plain: Response, rendered: Response) -> bool:
    """Whether rendering brought any of what was missing, or anything at all to a shell."""
    with suppress(Skip):
        if WHOLE_TEXT in need.missing and _has_fewer_gaps(plain, rendered):
            return True
        if rendered.status == plain.status and _missing(rendered, need.missing) == need.missing:
            return need.is_shell and _content(rendered) != _content(plain)
    return True


def with_shell_noted(
    outcome: Outcome, response: Response, wanted: Sequence[Wanted], items: Sequence[object]
) -> Outcome:
    """For a crawl that renders only when asked, so that it can say what it has missed."""
    if wanted and WHOLE_TEXT not in wanted and items and _is_filled(items[0]):
        return outcome  # the page gave all that was asked
    with suppress(Skip):
        is_plain = outcome.state == "done" and not response.rendered
        if is_plain and _may_change(response) and _is_missed(response, wanted):
            note = "not rendered, though it is an empty shell; see --render auto"
            return replace(outcome, detail=note, is_shell=True)
    return outcome


def _is_filled(value: object) -> bool:
    """Of a row, or of a value in one."""
    if isinstance(value, str):
        return not shells.is_filler(value)
    if isinstance(value, dict):
        return all(map(_is_filled, value.values()))
    return any(map(_is_filled, value)) if isinstance(value, list) else value is not None


def _is_missed(response: Response, wanted: Sequence[Wanted]) -> bool:
    """Whether it is a shell, and the user is the worse for that. A doubt is not worth a warning."""
    if not shells.is_shell(response._root):
        return False
    missing = _missing(response, queries := [it for it in wanted if it != WHOLE_TEXT])
    if queries and not missing and WHOLE_TEXT not in wanted:
        return False
    has_empty_place = any(_matches(response, it) for it in missing if not it.is_in)
    return has_empty_place or shells.is_plainly_waiting(response._root)


def _has_fewer_gaps(plain: Response, rendered: Response) -> bool:
    return shells.count_gaps(rendered._root) < shells.count_gaps(plain._root)


def _may_change(response: Response) -> bool:
    return response.ok and response.is_html and bool(_HAS_SCRIPT.search(response.body))


def _missing(response: Response, queries: Sequence[Wanted]) -> tuple[Wanted, ...]:
    return tuple(query for query in queries if not _finds(response, query))


def _finds(response: Response, wanted: Wanted) -> bool:
    if wanted.is_in:
        return bool(wanted.is_in(response))
    matches = _matches(response, wanted)
    if wanted.query == response.request.wait_for:
        return bool(matches)  # as in the browser, it need only be there
    texts = (match.text("") if element_of(match) else match.get() for match in matches)
    return not all(map(shells.is_filler, texts))


def _matches(response: Response, wanted: Wanted) -> Sequence[Selector]:
    with suppress(SelectorError):  # `wait_for` may be in Playwright's own dialect
        scope = response.css(wanted.within) if wanted.within else response
        return scope.css(wanted.query)
    return ()


def _has_new_text(plain: Response, rendered: Response) -> bool:
    words = set(plain.visible_text.split())
    new = " ".join(word for word in rendered.visible_text.split() if word not in words)
    return not shells.is_filler(new)


def _content(response: Response) -> tuple[str, set[str]]:
    return response.visible_text, {link.url for link in response.all_links if link.tag != "script"}


def _shape(url: str) -> str:
    """The origin, the first two folders but for numbers, the depth, and the query's names."""
    path, _, query = url.partition("?")
    folders = path.split("/")[3:-1]
    kept = ("*" if level > 1 or _DIGIT.search(it) else it for level, it in enumerate(folders))
    names = sorted({field.partition("=")[0] for field in query.split("&")})
    return f"{'/'.join([urls.origin_of(url), *kept])}/*?{'&'.join(names)}"
