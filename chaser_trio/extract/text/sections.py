"""Markdown cut at its headings, and further to a length, with nothing lost."""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote

import attrs
from selectolax.lexbor import LexborNode

from chaser_trio.errors import SettingsError
from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.text.hidden import is_permalink
from chaser_trio.extract.text.markdown import WrittenMarkdown

_HEADING = re.compile(r"(#{1,6}) ")
_LIST_MARKER = re.compile(r"[-*+] |\d+[.)] ")
_FENCE = re.compile(rf"((?:[ >]|{_LIST_MARKER.pattern})*+)(`{{3,}})[^`]*")
_LABEL = re.compile(r"`[^`]+`|\*\*[^*]+\*\*")
_TABLE_RULE = re.compile(r"[ >]*\|(?: --- \|)+")
# Where a text that is too long is cut, by preference. Each pattern captures what lies in the cut.
_CUTS = (
    re.compile(r"(\n)"),
    re.compile(r"((?<=[^\d\s][.!?]) +(?![^\[\]]{0,200}\]\()|(?<=[。！？]))"),
    re.compile(r"( +)(?![^\[\]]{0,200}\]\()"),
    re.compile(r"( +)"),
)
_SAFE_IN_FRAGMENT = "!#$%&'()*+,/:;=?@[]^{|}"


@attrs.frozen(kw_only=True)
class Section:
    """A heading and the text up to the next heading, or a piece of that text."""

    id: str = attrs.field(default="", eq=False)
    """Tells it from every other piece of any page, and lasts through edits of other sections."""
    headings: list[str] = attrs.field(hash=False)
    """The headings that lead to it, from the top of the page."""
    url: str
    """The page's URL, with the heading's anchor, or for a PDF with the page on which it starts."""
    markdown: str
    """The section as Markdown."""


def check_max_chars(max_chars: int | None, name: str = "max_chars") -> None:
    """Raises `SettingsError` unless it is None or a positive whole number."""
    if max_chars is not None and not (isinstance(max_chars, int) and max_chars > 0):
        raise SettingsError(f"{name} is a whole number above 0, not {max_chars!r}")


def sections_of(document: WrittenMarkdown, url: str, max_chars: int | None) -> list[Section]:
    """`url` is the page's, without a fragment."""
    groups = _groups(document)
    # The page's title leads to every section, so it tells none from another, and may be edited.
    has_title = sum(1 in group.trail and len(group.trail) == 1 for group in groups) == 1
    sections = []
    seen: Counter[tuple[str, ...]] = Counter()
    for group in groups:
        path = tuple("" if has_title and n == 1 else text for n, text in group.trail.items())
        group.name = (url, path, seen[path])
        seen[path] += 1
    for group in _without_bare_headings(groups):
        anchor = group.source and quote(_anchor(group.source), _SAFE_IN_FRAGMENT)
        pieces = _pieces(group.blocks, max_chars or len(document.markdown))
        for number, (line, piece) in enumerate(pieces):
            if passed := bisect_right(document.landmarks, line, key=lambda mark: mark.line):
                anchor = document.landmarks[passed - 1].anchor
            name = json.dumps([group.name, number]).encode()
            section = Section(
                id=blake2b(name, digest_size=10).hexdigest(),
                headings=list(group.trail.values()),
                url=f"{url}#{anchor}" if anchor else url,
                markdown=piece,
            )
            sections.append(section)
    return sections


@attrs.define
class _Group:
    """A heading and the blocks up to the next. `trail` has the headings to it, by level."""

    trail: dict[int, str]
    source: LexborNode | None
    blocks: list["_Block"]
    name: object = None


def _groups(document: WrittenMarkdown) -> list[_Group]:
    headings = iter(document.headings)
    groups = [_Group({}, None, [])]
    for block in _blocks(document.markdown):
        if (marks := _HEADING.match(block.lines[0])) and (heading := next(headings, None)):
            level = len(marks[1])
            trail = {above: text for above, text in groups[-1].trail.items() if above < level}
            groups.append(_Group(trail | {level: heading.text}, heading.source, []))
        groups[-1].blocks.append(block)
    return groups


def _without_bare_headings(groups: list[_Group]) -> list[_Group]:
    """A heading with no text joins what follows or, at the end of the page, what came before."""
    joined: list[_Group] = []
    bare: list[_Group] = []
    for group in (each for each in groups if each.blocks):
        if all(map(_is_heading, group.blocks)):
            bare.append(group)
        else:
            group.blocks[:0] = [block for each in bare for block in each.blocks]
            joined.append(group)
            bare = []
    if bare and not joined:
        joined.append(bare.pop(0))
    for group in bare:
        joined[-1].blocks += group.blocks
    return joined


def _is_heading(block: "_Block") -> bool:
    return len(block.lines) == 1 and bool(_HEADING.match(block.lines[0]))


def _anchor(heading: LexborNode) -> str:
    """Its permalink's, or the id of the heading, of a mark by it or of the element it opens."""
    inside = list(islice(heading.traverse(), 20))
    for link in inside:
        if (href := link.attrs.sget("href")).startswith("#") and href[1:] and is_permalink(link):
            return href[1:]
    if name := next(filter(None, map(_name, inside)), ""):
        return name
    for node in (heading, *islice(ancestors_of(heading), 4)):
        if not node.is_element_node or node.tag in ("body", "main"):
            break
        if name := _name(node):
            return name
        before = node.prev
        for _ in range(6):
            if before is None or before.text().strip():
                break
            if before.tag in ("a", "span") and (name := _name(before)):
                return name
            before = before.prev
        if before is not None:
            break
    return ""


def _name(node: LexborNode) -> str:
    return node.id or (node.attrs.sget("name") if node.tag == "a" else "")


class _Block(NamedTuple):
    """Lines that belong together, and the line breaks before them."""

    gap: str
    lines: list[str]
    is_fence: bool
    line: int  # where it starts in the whole


class _Part(NamedTuple):
    """What is not cut further. A run of parts of one listing or table stands in its `frame`."""

    gap: str
    text: str
    frame: tuple[str, str] | None = None


def _blocks(markdown: str) -> Iterator[_Block]:
    block: _Block | None = None
    closing, gap = "", "\n"
    for number, line in enumerate(markdown.split("\n")):
        if block and closing:
            block.lines.append(line)
            closing = "" if line.lstrip(" >") == closing else closing
        elif not line.strip():
            gap += "\n"
        else:
            fence = _FENCE.fullmatch(line)
            if block is None or block.is_fence or fence or gap != "\n" or _HEADING.match(line):
                if block:
                    yield block
                block = _Block(gap, [], bool(fence), number)
            block.lines.append(line)
            closing, gap = fence[2] if fence else "", "\n"
    if block:
        yield block


def _pieces(blocks: list[_Block], limit: int) -> Iterator[tuple[int, str]]:
    """Each with the line of the block in which it starts."""
    texts: list[str] = []
    length, frame, first_line = 0, None, 0
    for line, part in _all_parts(blocks, limit):
        opening, closing = part.frame or ("", "")
        goes_on = frame is not None and part.frame is frame
        start = part.gap if goes_on else (frame[1] if frame else "") + part.gap + opening
        if texts and length + len(start) + len(part.text) + len(closing) > limit:
            yield first_line, _dedented("".join(texts) + (frame[1] if frame else ""))
            texts, length = [], 0
        first_line = first_line if texts else line
        texts.append((start if texts else opening) + part.text)
        length, frame = length + len(texts[-1]), part.frame
    if texts:
        yield first_line, _dedented("".join(texts) + (frame[1] if frame else ""))


def _all_parts(blocks: list[_Block], limit: int) -> Iterator[tuple[int, _Part]]:
    """The block under the headings is cut to fit beside them, unless they take half a piece."""
    taken = 0
    for block in _with_labels(blocks, limit):
        if _is_heading(block):
            parts = _parts(block, limit)
            taken += len(block.lines[0]) + len("\n\n")
        else:
            parts = _parts(block, limit - taken if 2 * taken <= limit else limit)
            taken = 0
        yield from ((block.line, part) for part in parts)


def _with_labels(blocks: list[_Block], limit: int) -> list[_Block]:
    """A signature, a term or a tab's label joins the block that it opens, if the two fit."""
    joined: list[_Block] = []
    for block in blocks:
        last = joined[-1] if joined else None
        if last and len(last.lines) == 1 and _LABEL.fullmatch(last.lines[0]):
            text = last.lines[0] + block.gap + "\n".join(block.lines)
            if len(text) <= limit:
                joined[-1] = last._replace(lines=text.split("\n"), is_fence=False)
                continue
        joined.append(block)
    return joined


def _parts(block: _Block, limit: int) -> Iterator[_Part]:
    lines, text = block.lines, "\n".join(block.lines)
    if len(text) <= limit:
        yield _Part(block.gap, text)
        return
    rule = next((at for at, line in enumerate(lines) if _TABLE_RULE.fullmatch(line)), 0)
    if block.is_fence:
        frame, rows = (lines[0] + "\n", "\n" + lines[-1]), lines[1:-1]
    elif rule:
        frame, rows = ("\n".join(lines[: rule + 1]) + "\n", ""), lines[rule + 1 :]
    if not (block.is_fence or rule) or not rows or (room := limit - len("".join(frame))) < 1:
        yield from _cut(_Part(block.gap, text), limit)
        return
    if rule and len(rows[0]) > room:
        yield _Part(block.gap, frame[0].rstrip())
    gap = block.gap
    for row in rows:
        if block.is_fence or len(row) <= room:
            for at in range(0, len(row) or 1, room):
                yield _Part(gap, row[at : at + room], frame)
                gap = "\n"
        else:  # no piece can hold this row under its header
            yield from _cut(_Part("\n\n", row), limit)
            gap = "\n\n"


def _cut(part: _Part, limit: int, level: int = 0) -> Iterator[_Part]:
    if len(part.text) <= limit:
        yield part
    elif level == len(_CUTS):
        for at in range(0, len(part.text), limit):
            yield _Part("" if at else part.gap, part.text[at : at + limit])
    else:
        pieces = [part.gap, *_CUTS[level].split(part.text)]
        for gap, text in zip(pieces[::2], pieces[1::2], strict=True):
            yield from _cut(_Part(gap, text), limit, level + 1) if text else ()


def _dedented(piece: str) -> str:
    """A piece that starts within a list item would otherwise be read as indented code."""
    indent = len(piece) - len(piece.lstrip(" "))
    return (re.sub(rf"(?m)^ {{1,{indent}}}", "", piece) if indent else piece).rstrip()
