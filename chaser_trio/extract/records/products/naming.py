"""The name of what a page is about, and whether another text names the same."""

import re
from math import sqrt

from selectolax.lexbor import LexborNode

MAX_NAME = 500  # characters that are compared
SAME_NAME = 0.6  # the share of words

_NAMED = ":is(h2,[itemprop=name],[class*=product][class*=title],[class*=product][class*=name])"
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


def heading_of(root: LexborNode, titles: str) -> LexborNode | None:
    """The heading that is most like the page's titles. A site's logo may be an `h1` too."""

    def likeness(element: LexborNode) -> float:
        text = element.text()
        is_link = bool(element.css_first("a[href]")) or (element.parent or element).tag == "a"
        return share(text, titles) * sqrt(min(len(_words(text)), 6)) / (1 + is_link)

    first = [each for each in root.css("h1")[:10] if each.text().strip()]
    best = max(first, key=likeness, default=None)
    if best is None or likeness(best) < 0.8:
        other = max(root.css(_NAMED)[:30], key=likeness, default=None)
        if other and likeness(other) >= 1.2 and share(other.text(), titles) > 0.8:
            return other
    return best


def share(part: str, whole: str) -> float:
    """How many of the words of one text are in another, from 0 to 1."""
    found = _words(part)
    return len(found & _words(whole)) / len(found) if found else 0


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.strip()[: 3 * MAX_NAME].lower()))
