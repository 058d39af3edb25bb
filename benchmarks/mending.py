"""Mend selectors after real redesigns, and after generated ones.

python -m benchmarks.mending [generated] [wordpress] [mediawiki] [--list]

On a real site, a template is learnt in one design and reads some pages. It is mended on those pages
in another design, and is then judged on pages that the mend has not seen.
"""

import random
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import redesigns
from tests.support.themes import Designs, mediawiki_skins, wordpress_themes

GENERATED = 300


def generated() -> Iterator[str]:
    for seed in range(1000, 1000 + GENERATED):  # lower seeds are for tuning
        outcomes = redesigns.outcome_of(redesigns.Redesign(random.Random(seed)))
        if "--list" in sys.argv and {"wrong", "missed"} & {*outcomes.values()}:
            print(seed, outcomes)
        yield from outcomes.values()


def real(sites: list[Designs], *, breaks_all: bool) -> Iterator[str]:
    for site in sites:
        for old, new in permutations(site.pages, 2):
            template, mends, outcomes = site.redesign(old, new, breaks_all=breaks_all)
            if "--list" in sys.argv:
                print(f"{old} to {new}: {template}", *mends, outcomes, sep="\n  ")
            yield from outcomes.values()


def report(name: str, outcomes: Iterator[str]) -> None:
    print(name, dict(Counter(outcomes).most_common()))


if __name__ == "__main__":
    apps = {"wordpress": wordpress_themes, "mediawiki": mediawiki_skins}
    for name in [each for each in sys.argv[1:] if each != "--list"] or ["generated", *apps]:
        if name == "generated":
            report(name, generated())
            continue
        with TemporaryDirectory() as folder:
            sites = apps[name](Path(folder))
        report(name, real(sites, breaks_all=False))
        report(f"{name}, with every selector broken", real(sites, breaks_all=True))
