"""Whether a page's Markdown has given way to a notice within the site's own frame. No I/O.

Such a page has its menus and perhaps its title, so only its text can tell. A copy of a site asks
this, and loses one pass if the page was really rewritten so. A monitor does not, since "Service
unavailable" may be the very news that it waits for.
"""

import re
from collections import Counter
from itertools import pairwise

_MOST_WORDS = 400  # of a notice, with what is left of the frame
_FEWEST_LOST = 20  # words, for a page's shrinking to mean anything
_TARGET = re.compile(r"\]\([^\s()]*+\)")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")  # Chinese and Japanese have no spaces
# Only for a page that is hardly longer than the notice. Others need no word to be known.
_EXCUSE = re.compile(
    r"maintenance|unavailable|not available|temporar|try again|back (soon|shortly)|right back"
    r"|went wrong|wartung|nicht (verfügbar|erreichbar)|indispon|no disponible|mantenimiento"
    r"|manuten[zç]|onderhoud|недоступ|维护|維護|メンテナンス",
    re.IGNORECASE,
)


def is_notice(before: str, now: str) -> bool:
    """It is short, and took the place of a text twice its length, or makes a new excuse."""
    old, new = _phrases(before), _phrases(now)
    if new.total() > _MOST_WORDS:
        return False
    lost, added = (old - new).total(), (new - old).total()
    if _excuses(now) - _excuses(before):
        return lost * 3 > old.total()  # or else it is a banner above the page's own text
    if not added and any(line and not line.startswith("#") for line in now.splitlines()):
        return False  # a part was deleted
    return lost * 2 > old.total() and lost >= max(2 * added, _FEWEST_LOST)


def _phrases(markdown: str) -> Counter[tuple[str, str]]:
    """Each word with the one before it, since any two texts share single words."""
    lines = _TARGET.sub("", markdown).lower().splitlines()
    return Counter(pair for line in lines for pair in pairwise(["", *_WORD.findall(line)]))


def _excuses(markdown: str) -> set[str]:
    return {found[0].lower() for found in _EXCUSE.finditer(_TARGET.sub("", markdown))}
