"""`read` and `extract`: one page, a bounded part at a time."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import takewhile
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import unquote

import anyio
from cachetools import TTLCache

from chaser_trio import urls
from chaser_trio.errors import FetchFailed
from chaser_trio.extract.templates.template import Template
from chaser_trio.extract.text.sections import Section
from chaser_trio.extract.text.shells import is_plainly_waiting, is_shell
from chaser_trio.mcp.hidden import mark_hidden, remove_hidden
from chaser_trio.mcp.replies import LIST_BYTES, BadCall, fitting, shortened
from chaser_trio.mcp.web import Web, advice
from chaser_trio.no_code.one_page import read_one_page
from chaser_trio.pipeline.stores.encoding import item_json
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.stats import counted

T = TypeVar("T")
Kind = Literal["product", "article", "records"]

PIECE_CHARS = 16_000
OUTLINE_BYTES = 6_000
PATIENCE_SECONDS = 30  # for a host's turn
LONGEST_SECONDS = 120  # for a whole call
_KEPT_SECONDS, _KEPT_CHARS = 600, 32 << 20  # of pages whose other pieces may be asked for

_SHELL = (
    "Scripts fill this page, and they were not run. Look for another source, or ask the user to "
    "start this server with CHASER_RENDER=auto."
)


class _Page(NamedTuple):
    url: str
    title: str
    sections: list[Section]
    notes: list[str]

    @property
    def size(self) -> int:
        return min(1_000 + sum(len(each.markdown) for each in self.sections), _KEPT_CHARS)


class Reader:
    """Fetches single pages. It keeps each for a while, so that all its pieces are of one text."""

    def __init__(self, web: Web) -> None:
        self._web = web
        self._pages = TTLCache[str, _Page](_KEPT_CHARS, _KEPT_SECONDS, getsizeof=lambda p: p.size)

    async def read(self, url: str, section: str | None, piece: int) -> str:
        """A piece of the page or of one section. Asking for its start fetches it anew."""
        url = self._web.checked(url)
        address, anchor = urls.with_route_only(url), url.partition("#")[2]
        page = self._pages.get(address) if section or piece > 1 else None
        if not page:
            page = self._pages[address] = await self._fetch(address, _page_of)
        chosen = _named(page.sections, section) if section else _at(page.sections, anchor)
        if section and not chosen:
            raise BadCall(f"The page has no section {section[:200]!r}.\n{_outline(page.sections)}")
        if anchor and not chosen and not urls.route_of(url):
            note = f"No section starts at #{anchor[:200]}, so this is the whole text."
            page = page._replace(notes=[*page.notes, note])
        return _piece(page, chosen or page.sections, piece, is_part=bool(chosen))

    async def extract(
        self, url: str, kind: Kind | None, fields: Mapping[str, str], each: str | None, start: int
    ) -> str:
        """The page's rows from `start` on, as JSON."""
        if kind and (fields or each):
            raise BadCall("Give either kind, or fields and each.")
        template = Template(fields, each=each) if fields or each else None
        read = partial(_extracted, kind=kind, template=template, start=start)
        return await self._fetch(self._web.checked(url), read)

    async def _fetch(self, url: str, read: Callable[[Response], T]) -> T:
        host = urls.host_of(url)
        if (wait := await off_loop(self._web.turns.pace.wait_for, host)) > PATIENCE_SECONDS:
            raise BadCall(f"{host} has asked for a pause. Try again in {math.ceil(wait)} seconds.")
        engine = self._web.engine(max_retries=0)  # an agent would rather be told than kept waiting
        with anyio.move_on_after(LONGEST_SECONDS):
            try:
                return await read_one_page(engine, url, read, is_trusted=False)
            except FetchFailed as error:
                cause = urls.without_password(str(error))
                raise BadCall(f"{cause}. {advice(error.failure.reason)}") from None
        raise BadCall(f"Nothing came in {LONGEST_SECONDS} seconds. Try later, or call crawl on it.")


def _page_of(response: Response) -> _Page:
    notes = []
    if hidden := mark_hidden(response):
        notes.append(f"The text of {counted(hidden, 'hidden element')} is left out.")
    if _waits_for_scripts(response):
        notes.append(_SHELL)
    sections = response.sections(max_chars=PIECE_CHARS // 2)
    if not sections:
        notes.append("The page has no text to read.")
    notes += [f"Left out: {reason} ({count:,})." for reason, count in response.left_out.items()]
    return _Page(response.url, shortened(response.metadata.title or "", 300), sections, notes)


def _waits_for_scripts(response: Response) -> bool:
    is_plain = response.is_html and not response.rendered
    return is_plain and is_shell(response._root) and is_plainly_waiting(response._root)


def _named(sections: Sequence[Section], name: str) -> list[Section]:
    """Those under a heading, which may be written as the outline shows it; or else at an anchor."""
    wanted = _label(name.strip().lstrip("#")).casefold()
    under = [s for s in sections if any(_label(each).casefold() == wanted for each in s.headings)]
    return under or _at(sections, name.strip().removeprefix("#"))


def _at(sections: Sequence[Section], anchor: str) -> list[Section]:
    for place, first in enumerate(sections):
        if anchor and unquote(first.url.partition("#")[2]) == unquote(anchor):
            return list(takewhile(partial(_belongs, first), sections[place:]))
    return []


def _belongs(first: Section, other: Section) -> bool:
    is_below = first.headings and other.headings[:-1][: len(first.headings)] == first.headings
    return other.url == first.url or bool(is_below)


def _label(heading: str) -> str:
    return shortened(heading, 120)


def _pieces(sections: Sequence[Section]) -> list[list[Section]]:
    pieces: list[list[Section]] = [[]]
    length = 0
    for section in sections:
        length += len(section.markdown) + 2
        if length > PIECE_CHARS:
            pieces.append([])
            length = len(section.markdown)
        pieces[-1].append(section)
    return pieces


def _piece(page: _Page, sections: Sequence[Section], number: int, *, is_part: bool) -> str:
    pieces, what = _pieces(sections), "section" if is_part else "page"
    if number > len(pieces):
        raise BadCall(f"The {what} ends with piece {len(pieces)}. Ask for that or an earlier one.")
    head = [f"URL: {urls.without_password(page.url)}", page.title and f"Title: {page.title}"]
    notes = list(page.notes)
    if is_part and len(sections) < len(page.sections):
        notes.append("For the whole page, call read with no section, and no # in the URL.")
    if len(pieces) > 1:
        notes.append(f"This is piece {number} of {len(pieces)} of the {what}.")
    if number < len(pieces):
        left = sum(len(each.markdown) for piece in pieces[number:] for each in piece)
        notes.append(f"{left:,} characters follow: repeat this call with piece={number + 1}.")
    parts = [
        "\n".join(filter(None, head)),
        *(each.markdown for each in pieces[number - 1]),
        f"---\n{' '.join(notes)}" if notes else "",
        _outline(sections) if number == 1 < len(pieces) else "",
    ]
    return "\n\n".join(filter(None, parts))


def _outline(sections: Sequence[Section]) -> str:
    """If it is long, its deepest levels go first."""
    trails: dict[tuple[str, ...], int] = {}
    for number, piece in enumerate(_pieces(sections), 1):
        for section in piece:
            for depth in range(len(section.headings)):
                trails.setdefault(tuple(section.headings[: depth + 1]), number)
    if not trails:
        return "It has no headings."
    top = min(len(each.headings) for each in sections if each.headings)
    for depth in range(max(map(len, trails)), top - 1, -1):
        lines = [
            f"{'  ' * (len(trail) - 1)}- {_label(trail[-1])} (piece {number})"
            for trail, number in trails.items()
            if len(trail) <= depth
        ]
        if len(shown := fitting(lines, OUTLINE_BYTES)) == len(lines) or depth <= top + 1:
            break
    if more := len(trails) - len(shown):
        shown.append(f"{counted(more, 'more heading')} will be found in their sections and pieces.")
    return "\n".join(["Outline. For one section, call read with its heading as section:", *shown])


def _extracted(
    response: Response, *, kind: Kind | None, template: Template | None, start: int
) -> str:
    if not response.is_html:
        raise BadCall("This is a document, and only pages have rows. Call read for its text.")
    mark_hidden(response)
    reply: dict[str, object] = {"url": urls.without_password(response.url)}
    if template:
        remove_hidden(response)
        rows = template.rows(response)
    else:
        reply["kind"], rows = _found(response, kind)
    texts = [item_json(_cut(row)).decode() for row in rows[start : start + LIST_BYTES // 10]]
    shown = fitting(texts)
    notes = [_SHELL] if _waits_for_scripts(response) else []
    if unmatched := _unmatched(template, rows):
        notes.append(f"Nothing visible matches {unmatched}. Call read to see what the page has.")
    if (end := start + len(shown)) < len(rows):
        notes.append(f"{counted(len(rows) - end, 'row')} left out: repeat this with start={end}.")
    reply |= {"total": len(rows), "rows": list(map(json.loads, shown))}
    if (reply.get("kind") == "records" or (template and template.each)) and response.next_page:
        reply["next_page"] = response.next_page
    if notes:
        reply["note"] = " ".join(notes)
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def _found(response: Response, kind: Kind | None) -> tuple[Kind, list[dict[str, Any]]]:
    readers: dict[Kind, Callable[[], list[dict[str, Any]]]] = {
        "product": lambda: [asdict(response.product)] if response.product else [],
        "article": lambda: [asdict(response.article)] if response.article else [],
        "records": response.records,
    }
    for name in [kind] if kind else readers:
        if rows := readers[name]():
            return name, rows
    others = "".join(f"kind={name!r}, or " for name, read in readers.items() if kind and read())
    raise BadCall(
        f"The page has no {kind or 'product, article or records'}. "
        f"Try {others}fields with CSS selectors; or call read for its text."
    )


def _unmatched(template: Template | None, rows: Sequence[Mapping[str, object]]) -> str:
    if not template:
        return ""
    if not rows:
        return repr(template.each)
    return ", ".join(
        repr(query)
        for name, query in template.fields.items()
        if all(row[name.removesuffix("[]")] in (None, []) for row in rows)
    )


def _cut(row: Mapping[str, object]) -> dict[str, object]:
    """A row that would fill a reply alone gives each of its fields an equal share."""
    if len(item_json(row)) <= LIST_BYTES:
        return dict(row)
    room = LIST_BYTES // len(row)
    return {name: _cut_value(value, room) for name, value in row.items()}


def _cut_value(value: object, room: int) -> object:
    if isinstance(value, str) and len(value) > (length := room // 3):
        return f"{value[:length]} [{len(value) - length:,} more characters: call read for them]"
    if isinstance(value, list):
        entries = [_cut_value(each, room) for each in value[:room]]
        count = len(fitting((item_json({"": each}).decode() for each in entries), room))
        more = [f"[{len(value) - count:,} more: use each, for a row of every match]"]
        return entries[:count] + (more if count < len(value) else [])
    return value
