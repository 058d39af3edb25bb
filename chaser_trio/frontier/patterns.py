"""Which allow patterns have let in no link. A mistyped one loses pages with nothing else amiss."""

import re

from chaser_trio import reasons
from chaser_trio.policy.url_rules import UrlRules
from chaser_trio.stats import counted


class PatternUse:
    """Watches one trapper's patterns judge the new links that are in its scope."""

    def __init__(self, rules: UrlRules, seed: str) -> None:
        self._unused: list[re.Pattern[str]] = list(rules.allow)
        self._seed, self._let_in, self._left_out = seed, 0, 0

    def note(self, url: str, refusal: str | None) -> None:
        """Count a link, with the reason for which it was refused, if any."""
        if refusal == reasons.PATTERN:
            self._left_out += 1
        elif not refusal and self._unused:
            self._let_in += 1
            self._unused = [each for each in self._unused if not each.search(url)]

    def warning(self) -> str | None:
        """For the end of a crawl. Beside others, a pattern may be there for the seed alone."""
        unused = [it.pattern for it in self._unused if not (self._let_in and it.search(self._seed))]
        if not (unused and self._left_out):
            return None
        return (
            f"no link was let in by {' or '.join(map(repr, unused))}, and the patterns left out "
            f"{counted(self._left_out, 'link')}; is --allow right?"
        )
