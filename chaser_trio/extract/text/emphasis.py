"""The marks of emphasis, written only where CommonMark reads them as such (0.31, section 6.2).

turbohtml falls back on HTML tags for the hard cases. Here those lose their emphasis, and never a
character of their text.
"""

import re
from unicodedata import category

_MARKS = {"b": "**", "i": "*", "del": "~~"}
_TAG = re.compile(r"(</?(?:b|i|del)>)")
_SEAM = re.compile(r"</(b|i|del|code)><\1>")
_ROUNDS = 5  # a mark that goes may spoil its neighbour; no real line needs so many


def emphasised(line: str) -> str:
    """A line of HTML, with marks in `verbatim` elements for its `b`, `i` and `del` tags."""
    if "</" not in line:
        return line
    for _ in range(_ROUNDS):
        parts = _TAG.split(line := _seamless(line))
        if len(parts) == 1:
            return line
        marks = _marks(parts)
        is_settled = all(marks.values())
        for at, mark in marks.items():
            parts[at] = f"<verbatim>{mark}</verbatim>" if is_settled else mark and parts[at]
        line = "".join(parts)
        if is_settled:
            return line
    return _seamless(_TAG.sub("", line))


def _seamless(line: str) -> str:
    """Join neighbours of one kind, whose marks would run together."""
    count = 1
    while count:
        line, count = _SEAM.subn("", line)
    return line


def _marks(parts: list[str]) -> dict[int, str]:
    """The mark for each tag, by its place among the texts. It is empty if none would be read."""
    marks: dict[int, str] = {}
    opened: dict[str, int] = {}
    for end in range(1, len(parts), 2):
        name = parts[end].strip("</>")
        if not parts[end].startswith("</"):
            opened[name] = end
            continue
        start, mark = opened.pop(name), _MARKS[name]
        if name == "i" and (_touches_bold(parts, start) or _touches_bold(parts, end)):
            mark = "_"  # three asterisks in a row can be paired in more than one way
        is_read = _flanks(mark, _beside(parts, start, 1), _beside(parts, start, -1))
        is_read &= _flanks(mark, _beside(parts, end, -1), _beside(parts, end, 1))
        marks[start] = marks[end] = mark if is_read else ""
    return marks


def _touches_bold(parts: list[str], at: int) -> bool:
    return any(
        not parts[at + step] and 0 < at + 2 * step < len(parts) and "b>" in parts[at + 2 * step]
        for step in (-1, 1)
    )


def _beside(parts: list[str], at: int, step: int) -> str:
    """The character next to a tag. Any tag but `br` becomes punctuation, as its bracket is."""
    if not (text := parts[at + step]):
        return "*" if 0 < at + 2 * step < len(parts) else " "
    if step > 0:
        return " " if text.startswith("<br>") else text[0]
    return " " if text.endswith("<br>") else text[-1]


def _flanks(mark: str, inner: str, outer: str) -> bool:
    is_free = outer.isspace() or _is_punctuation(outer)
    return not inner.isspace() and (is_free or not (mark == "_" or _is_punctuation(inner)))


def _is_punctuation(character: str) -> bool:
    return category(character)[0] in "PS"
