"""Headings, paragraphs, lists and listings, from a page's runs in reading order."""

import re
from collections.abc import Iterator, Sequence, Set
from html import escape
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio.extract.documents.pdf.runs import HYPHEN, Run, key_of
from chaser_trio.extract.documents.pdf.tables import PdfTable

LARGER = 1.15  # than the body's text, for a heading

_MARKER = re.compile(r"(?:[•◦▪▫■□●○‣⁃∙·\ue000-\uf8ff] ?|[-–*] |(\d{1,3})[.)] )(?=\S)")
_BROKEN_WORD = re.compile(rf"(\w*){HYPHEN} ?(\w*)")
_BROKEN_PATH = re.compile(r"(/[^\s/]*/)\n(?=[a-z\d][\w-]*[./]\w)")
_LEADER = re.compile(r"(?: ?\.){5,}")
_LABEL = re.compile(r"(?:[^\W\d]{0,10}\d{1,8}|[a-z]\d{0,6}|[ivx]+|appendix[a-z]?|part[ivx]+)?")
_UNSPACED = re.compile("(?<=[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff])")
_MAX_HEADING_CHARS = 200
_MAX_HEADING_LINE = 90
_WORDY = re.compile(r"[^\W\d]{2}")


class Bookmark(NamedTuple):
    """An entry of the file's outline."""

    level: int
    title: str


class Style(Struct, frozen=True):
    """What holds for the whole document."""

    body_size: float
    heading_sizes: Sequence[float]  # the largest first
    is_outlined: bool  # its bookmarks name the headings, so their looks need not
    leading: float  # from line to line of a paragraph, in sizes of its font
    compounds: Set[str]  # words that have a hyphen even where no line ends
    has_listings: bool  # not so if it is all typewritten


class _Block(Struct):
    kind: Literal["heading", "text", "item", "listing"]
    lines: list[Run]
    level: int = 0


def page_html(parts: Sequence[Run | PdfTable], bookmarks: Sequence[Bookmark], style: Style) -> str:
    """`bookmarks` are those that point to this page."""
    lines = _lines(parts, style)
    html: list[str] = []
    lists: list[tuple[float, str]] = []  # those that are open: where their markers are, and the tag
    for block in _blocks(lines, _bookmarked(lines, bookmarks), style):
        if isinstance(block, _Block) and block.kind == "item":
            html += _item(block, lists, style)
            continue
        while lists:
            html.append(f"</{lists.pop()[1]}>")
        html.append(_table(block) if isinstance(block, PdfTable) else _html(block, style))
    return "".join([*html, *(f"</{tag}>" for _, tag in reversed(lists))])


def _lines(parts: Sequence[Run | PdfTable], style: Style) -> list[Run | PdfTable]:
    """Runs that follow each other on one line are joined, in a listing with their gap."""
    lines: list[Run | PdfTable] = []
    for part in parts:
        last = lines[-1] if lines else None
        if not (isinstance(part, Run) and isinstance(last, Run) and last.is_beside(part)):
            lines.append(part)
            continue
        is_fixed = last.is_fixed and part.is_fixed
        gap = _columns(part.left - last.right, last) if is_fixed and style.has_listings else 1
        lines[-1] = replace(
            max(last, part, key=lambda run: len(run.text)),
            text=last.text + " " * max(gap, 1) + part.text,
            left=min(last.left, part.left),
            right=max(last.right, part.right),
            is_fixed=is_fixed,
        )
    return lines


def _columns(points: float, line: Run) -> int:
    width = max((line.right - line.left) / len(line.text), line.size / 3)
    return min(round(points / width), 120)


def _bookmarked(
    lines: Sequence[Run | PdfTable], bookmarks: Sequence[Bookmark]
) -> dict[int, _Block]:
    """The heading to which each line belongs. On the page it may have a number, and wrap."""
    runs = {at: line for at, line in enumerate(lines) if isinstance(line, Run)}
    keys = {at: key_of(line.text) for at, line in runs.items()}
    headings: dict[int, _Block] = {}
    for level, title in bookmarks:
        wanted, matches = key_of(title), []
        for start in keys:
            seen = ""
            for at in range(start, start + 3):
                if at not in keys or at in headings or not (wanted and keys[at]):
                    break
                if (runs[at].size, runs[at].is_bold) != (runs[start].size, runs[start].is_bold):
                    break
                seen += keys[at]
                longer, shorter = sorted((seen, wanted), key=len, reverse=True)
                if longer.endswith(shorter) and _LABEL.fullmatch(longer[: -len(shorter)]):
                    look = runs[at].size, runs[at].is_bold, at - start, -start
                    matches.append((look, range(start, at + 1)))
                    break
        if matches:
            _, span = max(matches, key=lambda match: match[0])
            block = _Block("heading", [runs[at] for at in span], min(level + 1, 6))
            headings |= dict.fromkeys(span, block)
    return headings


def _blocks(
    lines: Sequence[Run | PdfTable], headings: dict[int, _Block], style: Style
) -> list[_Block | PdfTable]:
    blocks: list[_Block | PdfTable] = []
    for at, line in enumerate(lines):
        last = blocks[-1] if blocks else None
        if isinstance(line, PdfTable):
            blocks.append(line)
        elif at in headings:
            blocks += [] if last is headings[at] else [headings[at]]
        elif isinstance(last, _Block) and at - 1 not in headings and _goes_on(last, line, style):
            last.lines.append(line)
        else:
            blocks.append(_opened_by(line, style))
    return blocks


def _opened_by(line: Run, style: Style) -> _Block:
    is_large = line.size in style.heading_sizes and not style.is_outlined
    if is_large and len(line.text) < _MAX_HEADING_LINE and _WORDY.search(line.text):
        return _Block("heading", [line], min(style.heading_sizes.index(line.size) + 1, 6))
    if line.is_fixed and style.has_listings:
        return _Block("listing", [line])
    return _Block("item" if _MARKER.match(line.text) else "text", [line])


def _goes_on(block: _Block, line: Run, style: Style) -> bool:
    last, kind = block.lines[-1], _opened_by(line, style).kind
    step = (line.y - last.y) / last.size
    if abs(line.size - last.size) > 0.12 * last.size and not line.text[0].islower():
        return False
    if block.kind == "listing":
        return kind == "listing" and 0 < step < 3
    if last.text.endswith(HYPHEN):
        return True
    if block.kind == "heading" or kind == "heading":
        return kind == block.kind and 0 < step < 1.6
    right = max(line.right, *(each.right for each in block.lines))
    first_word = (line.right - line.left) * (len(line.text.split()[0]) + 1) / len(line.text)
    is_full = right - last.right < first_word + 2 * last.size
    has_ended = last.text.endswith((".", ":", "!", "?"))
    if kind == "item" and (block.kind == "item" or has_ended or not is_full or step > 1.5):
        return False
    if step < 0:  # the top of the next column
        return is_full and not has_ended and line.text[0].islower()
    is_indented = line.left - last.left > 0.8 * last.size
    is_hanging = block.kind == "item" and len(block.lines) == 1
    if is_indented and not is_hanging and (has_ended or kind == "listing"):
        return False
    if kind == "item" and line.left < last.left + 1 and not last.text[-1].isalpha():
        return False
    return step < 1.15 * style.leading and is_full and (line.is_bold or not last.is_bold)


def _text(block: _Block, style: Style) -> str:
    def mended(match: re.Match[str]) -> str:
        start, end = match.groups()
        is_compound = f"{start}-{end}".lower() in style.compounds
        is_broken = end.islower() or (start + end).isupper()
        return start + end if is_broken and not is_compound else f"{start}-{end}"

    lines = "\n".join(line.text for line in block.lines)
    text = _BROKEN_WORD.sub(mended, _BROKEN_PATH.sub(r"\1", lines).replace("\n", " "))
    return _LEADER.sub(" …", _UNSPACED.sub("", text)).replace("‘‘", "“").replace("’’", "”")


def _html(block: _Block, style: Style) -> str:
    if block.kind == "listing":
        return f"<pre>{escape(''.join(_listing(block.lines)).replace(HYPHEN, '-'))}</pre>"
    text = _text(block, style)
    if text.strip() == "…":  # a dotted rule
        return ""
    if block.kind == "heading" and len(text) <= _MAX_HEADING_CHARS and "…" not in text:
        return f"<h{block.level}>{escape(text)}</h{block.level}>"
    is_bold = all(line.is_bold for line in block.lines)
    is_phrase = len(text) < _MAX_HEADING_LINE and text[-1].isalnum() and "…" not in text
    is_small = block.lines[0].size < 0.95 * style.body_size
    if is_bold and is_phrase and _WORDY.search(text) and not (style.is_outlined or is_small):
        level = min(len(style.heading_sizes) + 1, 6)
        return f"<h{level}>{escape(text)}</h{level}>"
    return f"<p><b>{escape(text)}</b></p>" if is_bold else f"<p>{escape(text)}</p>"


def _listing(lines: Sequence[Run]) -> Iterator[str]:
    margin = min(line.left for line in lines)
    for before, line in pairwise([lines[0], *lines]):
        if line is not before:
            yield "\n\n" if line.y - before.y > 1.9 * line.size else "\n"
        yield " " * _columns(line.left - margin, line) + line.text


def _item(block: _Block, lists: list[tuple[float, str]], style: Style) -> Iterator[str]:
    """Closes and opens `lists` to reach the item's depth."""
    text, left = _text(block, style), block.lines[0].left
    marker = _MARKER.match(text)
    number = marker[1] if marker else None
    tag, slack = "ol" if number else "ul", 0.7 * block.lines[0].size
    while lists and (left < lists[-1][0] - slack or _replaces(lists[-1], left, tag, slack)):
        yield f"</{lists.pop()[1]}>"
    if not lists or left > lists[-1][0] + slack:
        lists.append((left, tag))
        yield f"<ol start={number}>" if number else "<ul>"
    value = f" value={number}" if number else ""
    yield f"<li{value}>{escape(text[marker.end() if marker else 0 :])}"


def _replaces(open_list: tuple[float, str], left: float, tag: str, slack: float) -> bool:
    """An item of another kind at the same depth, or one in the next column, starts a new list."""
    indent = left - open_list[0]
    return indent > 12 * slack or (indent <= slack and tag != open_list[1])


def _table(table: PdfTable) -> str:
    rows = (
        "<tr>" + "".join(f"<{'td' if at else 'th'}>{escape(cell)}" for cell in row)
        for at, row in enumerate(table.rows)
    )
    return f"<table>{''.join(rows)}</table>"
