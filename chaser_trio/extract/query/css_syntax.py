"""The structure of a CSS selector's text."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

_LITERAL = re.compile(r"""\\[0-9a-fA-F]{1,6} ?|\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def without_literals(css: str) -> str:
    """The selector with strings and escapes blanked out, and its length unchanged."""
    return _LITERAL.sub(_blank, css)


def outline_of(css: str) -> str:
    """The selector with strings, escapes and brackets blanked out, and its length unchanged."""
    css = without_literals(css)
    while (flatter := _BRACKETED.sub(_blank, css)) != css:
        css = flatter
    return css


def split_at_commas(css: str) -> Iterator[str]:
    """The members of a selector list."""
    start = 0
    for part in outline_of(css).split(","):
        yield css[start : start + len(part)]
        start += len(part) + 1


def after_bracket(css: str, start: int) -> int:
    """Where the round bracket that opens just before `start` has closed."""
    depth = 1
    for at in range(start, len(css)):
        depth += (css[at] == "(") - (css[at] == ")")
        if not depth:
            return at + 1
    return len(css)


def is_native(css: str) -> bool:
    """Whether Lexbor can answer it. It would drop `:contains` from inside `:is()` in silence."""
    if re.search(":contains|:scope", without_literals(css), re.IGNORECASE):
        return False
    try:
        LexborHTMLParser("").css(css)
    except (SelectolaxError, UnicodeError):
        return False
    return True


def _blank(match: re.Match[str]) -> str:
    return "_" * len(match[0])
