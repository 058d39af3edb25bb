"""The one plain value that is told after a pass, and its words. Nothing here has I/O."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from chaser_trio.pipeline.changes import CHANGE, PREVIOUS
from chaser_trio.urls import without_password

EXAMPLES = 5

_VALUE_CHARS, _CAUSE_CHARS = 100, 1_000
_LEAD_CHARS = 20  # of what two long values share, before the place where they part
_FIELDS_SHOWN = 4
_NAMES = ("name", "title")
# Chat services act on these even in plain text: mentions, and links under another label.
_ACTIVE = re.compile(r"(?<!\w)@(?=\w)|<(?=[!@#]|\w+:)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"

Kind = Literal["changes", "suspect", "failed", "broken links"]


class Notice(Struct, frozen=True, kw_only=True):
    """Something about a crawl that its owner should know. A quiet pass has none."""

    kind: Kind
    subject: str  # the crawl's name
    counts: Mapping[str, int] = {}  # of all that `examples` is the start of
    examples: Sequence[str] = ()
    cause: str = ""
    link: str = ""

    @property
    def title(self) -> str:
        """One line."""
        news = {"suspect": "the pass is suspect", "failed": "the pass failed"}
        return _plain(f"{self.subject}: {news.get(self.kind, self._counted)}", 2 * _VALUE_CHARS)

    @property
    def body(self) -> str:
        """Plain text. It stands alone, since some destinations show no title."""
        lines = [_plain(line, _CAUSE_CHARS) for line in self.cause.splitlines()]
        if self._counted:
            lines.append(f"{self._counted}:")
        lines += [f"- {_plain(line, _CAUSE_CHARS)}" for line in self.examples]
        if (more := sum(self.counts.values()) - len(self.examples)) > 0:
            lines.append(f"and {more:,} more")
        return "\n".join([*lines, self.link]).strip()

    @property
    def _counted(self) -> str:
        return ", ".join(f"{count:,} {what}" for what, count in self.counts.items() if count)


def change_in_words(row: Mapping[str, object], key: Sequence[str]) -> str:
    """Like `changed: Lamp (price: 6.75 → 5.50)`."""
    fields = {name: value for name, value in row.items() if name not in (CHANGE, PREVIOUS)}
    filled = [name for name, value in fields.items() if value not in (None, "", [])]
    naming = [name for name in _NAMES if name in filled][:1] or [n for n in key if n in filled]
    naming = naming or filled[:1]
    if isinstance(previous := row.get(PREVIOUS), Mapping):
        details = [f"{name}: {_step(old, fields.get(name))}" for name, old in previous.items()]
    else:
        details = [f"{name}: {_cut(_text(fields[name]))}" for name in filled if name not in naming]
    if len(details) > _FIELDS_SHOWN:
        details[_FIELDS_SHOWN:] = ["…"]
    label = ", ".join(_cut(_text(fields[name])) for name in naming)
    return f"{row[CHANGE]}: {label}" + (f" ({'; '.join(details)})" if details else "")


def _step(old: object, new: object) -> str:
    """Long values are shown from where they part, or both would be cut to the same start."""
    before, after = _text(old), _text(new)
    if max(len(before), len(after)) > _VALUE_CHARS:
        pairs = enumerate(zip(before, after, strict=False))
        same = next((place for place, (a, b) in pairs if a != b), min(len(before), len(after)))
        if (start := same - _LEAD_CHARS) > 0:
            before, after = f"…{before[start:]}", f"…{after[start:]}"
    return f"{_cut(before)} → {_cut(after)}"


def _text(value: object) -> str:
    parts = value if isinstance(value, list) else [] if value is None else [value]
    words = ", ".join(map(str, parts)).split()
    return " ".join(map(without_password, words)) or "nothing"


def _cut(text: str, most: int = _VALUE_CHARS) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _plain(text: str, most: int) -> str:
    line = _cut(" ".join(map(without_password, text.split())), most)
    return _ACTIVE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", "".join(filter(str.isprintable, line)))
