"""From a section to the texts that FTS5 indexes, and from an agent's words to a query. No I/O.

A word counts for most where it names something: in a heading, or in a line that is only a signature
or a term. It counts for least in a link, since that speaks of another page.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from chaser_trio.mcp.replies import without_invisible

MAX_WORDS = 24  # of a query; the rest are not looked for
CANDIDATES = 4_000  # scoring is what takes time, so about so many sections are scored

_LINK = re.compile(r"\[((?:\\.|[^\[\]\\]){0,500})\]\((?:\\.|\([^\s()]*\)|[^\s()\\])*+\)")
_TERM = re.compile(r"^ *(?:`([^`\n]+)`|\*\*([^*\n]+)\*\*) *$", re.MULTILINE)
_ARGUMENTS = re.compile(r"\(.*")
# These scripts put no space between words, so each character is indexed, and pairs are looked for.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")
_SEPARATORS = r"\s!-/:-@\[-`{-~\x00-\x1f\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f"
_WORD = re.compile(f"[^{_SEPARATORS}]+")
_STOP_WORDS = frozenset(
    """a an and are as at be by can could do does for from how i if in into is it its me my of on
    or s should so that the their there this to was we what when where which why will with would
    you your""".split()  # noqa: SIM905
)


class Indexed(NamedTuple):
    """A section's words, by where they stand."""

    trail: str
    heading: str
    terms: str
    text: str
    links: str


def indexed(headings: Sequence[str], markdown: str) -> Indexed:
    """Addresses are left out, and so are the arguments in a signature."""
    terms = (_ARGUMENTS.sub("", code) or bold for code, bold in _TERM.findall(markdown))
    texts = (
        "\n".join(headings[:-1]),
        "".join(headings[-1:]),
        "\n".join(terms),
        _LINK.sub(" ", markdown),
        "\n".join(_LINK.findall(markdown)),
    )
    return Indexed(*map(_spaced, texts))


def link_share(markdown: str) -> float:
    """How much of it is links, from 0 to 1."""
    return 1 - len(_LINK.sub("", markdown)) / max(len(markdown), 1)


class SearchTerms(NamedTuple):
    """FTS5 phrases. Each is quoted, so nothing that was typed is an operator."""

    words: list[str]
    runs: list[str]  # the whole text, and pairs of unspaced characters: these count once more

    @classmethod
    def of(cls, text: str) -> "SearchTerms":
        """Words such as "how" and "the" are left out, unless there are no others."""
        typed = _WORD.findall(_spaced(text.lower()))
        stop_words = _STOP_WORDS if set(typed) - _STOP_WORDS else frozenset()
        words = list(dict.fromkeys(each for each in typed if each not in stop_words))[:MAX_WORDS]
        runs = [typed[:MAX_WORDS]] if len(typed) > 1 else []
        runs += [list(two) for two in pairwise(typed[:MAX_WORDS]) if all(map(_UNSPACED.match, two))]
        return cls([f'"{each}"' for each in words], [f'"{" ".join(each)}"' for each in runs])

    @property
    def any(self) -> str:
        """Matches each section that has one of the words."""
        return " OR ".join([*self.words, *self.runs])

    def likeliest(self, counts: Mapping[str, int]) -> str | None:
        """Matches the sections worth scoring, or None for all. `counts` has those of each word.

        They are those with one of the rarer words, or with all of the others.
        """
        rare, room = [], CANDIDATES
        for word in sorted(self.words, key=counts.__getitem__):
            if (room := room - counts[word]) >= 0:
                rare.append(word)
        if not (common := [word for word in self.words if word not in rare]):
            return None
        where = "{heading terms}: " if len(common) == 1 else ""
        return " OR ".join([*rare, f"({where}{' AND '.join(common)})"])


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \1 ", without_invisible(text))
