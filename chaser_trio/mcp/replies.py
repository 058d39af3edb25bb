"""What holds for every reply: it is bounded, and has no character that a person would not see."""

import re
from collections.abc import Iterable

from chaser_trio.errors import ChaserError

MAX_CHARS = 40_000
# A list is measured in bytes, which are nearer to a client's tokens in every script.
LIST_BYTES = 30_000

# Controls, marks of no width or of direction, and the tags and selectors that can spell a whole
# message unseen. The joiners stay, since some scripts need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e01ef]"
)
_CUT = "\n\n[{:,} more characters were cut. Ask for less: one section, or fewer fields.]"


class BadCall(ChaserError):
    """A tool cannot do what it was asked. The text tells the agent what to do next."""


def without_invisible(text: str) -> str:
    """Without the characters that only a program would read."""
    return _INVISIBLE.sub("", text)


def finished(text: str) -> str:
    """The reply as it is sent. Each tool pages its own lists, so a cut here is the last resort."""
    text = without_invisible(text)
    if len(text) <= MAX_CHARS:
        return text
    kept = MAX_CHARS - 2 * len(_CUT)
    return text[:kept] + _CUT.format(len(text) - kept)


def fitting(entries: Iterable[str], room: int = LIST_BYTES) -> list[str]:
    """The first entries that fit in so many bytes, and at least one."""
    taken: list[str] = []
    for entry in entries:
        room -= len(entry.encode(errors="replace")) + 2
        if room < 0 and taken:
            break
        taken.append(entry)
    return taken


def shortened(text: str, length: int) -> str:
    """On one line, with a mark if it is cut."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"
