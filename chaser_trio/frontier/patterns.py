"""Which allow patterns have let in no link. A mistyped one loses pages with nothing else amiss.

No one run or worker need see all links, so what each learns goes into the totals of the pass.
"""

import re
from collections.abc import Iterator

from chaser_trio import reasons
from chaser_trio.policy.url_rules import UrlRules
from chaser_trio.stats import counted
from chaser_trio.totals import Totals, named


class PatternUse:
    """Watches one trapper's patterns judge the new links that are in its scope."""

    def __init__(self, trapper: int, rules: UrlRules, seed: str) -> None:
        self._trapper, self._all, self._seed = trapper, rules.allow, seed
        self._unused: list[re.Pattern[str]] = list(rules.allow)
        self._left_out = 0

    def note(self, url: str, refusal: str | None) -> None:
        """Count a link, with the reason for which it was refused, if any."""
        if refusal == reasons.PATTERN:
            self._left_out += 1
        elif not refusal and self._unused:
            self._unused = [each for each in self._unused if not each.search(url)]

    def take_counts(self) -> Totals:
        """How each pattern has fared, and how many links were left out since the last call."""
        counts = {f"allow {self._trapper} {self._fate(it)} {it.pattern}": 1 for it in self._all}
        counts[f"left-out {self._trapper}"], self._left_out = self._left_out, 0
        return counts

    def _fate(self, pattern: re.Pattern[str]) -> str:
        if pattern not in self._unused:
            return "used"
        return "seed" if pattern.search(self._seed) else "unused"


def pattern_warnings(totals: Totals) -> Iterator[str]:
    """For the end of a crawl. Beside others, a pattern may be there for the seed alone."""
    for trapper, left_out in named(totals, "left-out").items():
        used, of_seed, unused = (
            named(totals, f"allow {trapper} {fate}").keys() for fate in ("used", "seed", "unused")
        )
        useless = sorted(unused - used - of_seed if used else unused | of_seed)
        # Two runs may both have met a link, which the state has only once.
        count = min(left_out, named(totals, "skipped").get(reasons.PATTERN, left_out))
        if useless and count:
            yield (
                f"no link was let in by {' or '.join(map(repr, useless))}, and the patterns left "
                f"out {counted(count, 'link')}; is --allow right?"
            )
