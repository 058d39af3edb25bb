"""Precision and recall of `drop_near_duplicates`, on edited copies of the Python manual's pages.

    python benchmarks/near_duplicates.py [FOLDER]

One crawl sees every original. For each kind of edit it is resumed with a copy of every fifth page.
A dropped copy is a hit, and a dropped original is a false alarm.
"""

import random
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import trio
from selectolax.lexbor import LexborHTMLParser

from chaser_trio import CrawlTrapper, Engine
from chaser_trio.testing import FakeWeb

Edit = Callable[[str, random.Random], str]

MANUAL = "/usr/share/doc/python3.11/html"
MAIN = "[role=main]"


def replace_words(share: float, html: str, chance: random.Random) -> str:
    def replace(word: re.Match[str]) -> str:
        return f"w{chance.randrange(10**6)}" if chance.random() < share else word[0]

    tree = LexborHTMLParser(html)
    for node in list(tree.css_first(MAIN).traverse(include_text=True)):
        if node.is_text_node and (new := re.sub(r"\w+", replace, node.text())) != node.text():
            node.replace_with(new)
    return tree.html


def add_a_date(html: str, chance: random.Random) -> str:
    tree = LexborHTMLParser(html)
    stamp = f" Updated on {chance.randint(1, 28)} May, read {chance.randrange(10**5)} times. "
    tree.css_first(MAIN).insert_child(stamp)
    return tree.html


def change_the_template(html: str, chance: random.Random) -> str:
    main = LexborHTMLParser(html).css_first(MAIN).inner_html
    return f"<title>A mirror</title><nav>Home, shop, about us</nav>{main}<footer>Imprint</footer>"


EDITS: dict[str, Edit] = {
    "another title and template": change_the_template,
    "a line with a date added": add_a_date,
    "1% of words replaced": partial(replace_words, 0.01),
    "2% of words replaced": partial(replace_words, 0.02),
    "5% of words replaced": partial(replace_words, 0.05),
    "20% of words replaced": partial(replace_words, 0.20),
}


def dropped(pages: dict[str, str], state: Path | None = None) -> set[str]:
    trapper = CrawlTrapper(
        start_urls=list(pages),
        follow_links=False,
        drop_near_duplicates=True,
        parse_item=lambda response: {"url": response.url},
    )
    kept = trio.run(Engine(transport=FakeWeb(pages), frontier_db=state).run, trapper)
    return pages.keys() - {item["url"] for item in kept}


def without_landmarks(html: str) -> str:
    """The page as a site of anonymous divs would have it, so that its menus count as text."""
    return re.sub(r"""\s(?:role|class|id)="[^"]*\"""", "", re.sub(r"(</?)nav\b", r"\1div", html))


def main(folder: Path, scratch: Path) -> None:
    originals = {
        f"https://manual.example/{path.relative_to(folder)}": html
        for path in sorted(folder.rglob("*.html"))
        if 'role="main"' in (html := path.read_text(encoding="utf-8"))
    }
    sample = list(originals.items())[::5]
    false_alarms = dropped(originals, scratch / "originals")
    print(f"{len(originals)} originals, {len(false_alarms)} dropped; {len(sample)} copies a row\n")
    print("| Copy | Recall | Precision |\n| --- | --- | --- |")
    for name, edit in EDITS.items():
        chance = random.Random(0)
        copies = {f"{url}?copy": edit(html, chance) for url, html in sample}
        hits = len(dropped(copies, shutil.copy(scratch / "originals", scratch / name)))
        precision = f"{hits / (hits + len(false_alarms)):.1%}" if hits else "nothing dropped"
        print(f"| {name} | {hits / len(copies):.1%} | {precision} |", flush=True)
    bare = dropped({url: without_landmarks(html) for url, html in originals.items()})
    print(f"\noriginals dropped when no markup names the menus: {len(bare)}", *sorted(bare))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else MANUAL), Path(temporary))
