"""Scores `Response.markdown()` on held-out sites, with trafilatura in the same run.

    pip install trafilatura
    python -m benchmarks.main_content.score [--data FOLDER] [--share FOLDER] [--no-manuals]

A manual whose Debian package is not installed is left out, and named. Without the manuals it
takes under a minute.
"""

import gc
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from cyclopts import run

from benchmarks.main_content import corpus
from benchmarks.main_content.corpus import Page, words
from chaser_trio import Response

PAGES_OF_A_MANUAL = 150

_DESTINATION = r"\((?:<[^<>\n]*>|(?:[^()\s]|\([^()\s]*\))*)\)"
_IMAGE = re.compile(rf"!\[(?:\\.|[^\]\\])*\]{_DESTINATION}")
_TARGET = re.compile(rf"(?<=\]){_DESTINATION}")
_CODE = re.compile(r"(?s)(?<![\\`])(`+)(?!`).*?(?<!`)\1(?!`)")


class Result(NamedTuple):
    page: Page
    words: list[str]
    seconds: float


def ours(page: Page) -> str:
    headers = {"Content-Type": "text/html; charset=utf-8"}
    body = page.html.encode(errors="replace")
    return Response(url=page.url, headers=headers, body=body).markdown()


def theirs(page: Page) -> str:
    import trafilatura

    return trafilatura.extract(page.html, url=page.url) or ""


def words_of(markdown: str) -> list[str]:
    """Without images and the targets of links. What looks like those in code is code."""
    return words(re.sub(f"{_CODE.pattern}|{_IMAGE.pattern}|{_TARGET.pattern}", _if_code, markdown))


def _if_code(match: re.Match[str]) -> str:
    return match[0] if match[1] else " "


def overlap(found: list[str], right: list[str], run_length: int = 1) -> tuple[float, float]:
    """Precision and recall, over bags of runs of so many words."""
    bags = [
        Counter(tuple(each[at : at + run_length]) for at in range(len(each) - run_length + 1))
        for each in (found, right)
    ]
    shared = (bags[0] & bags[1]).total()
    precision, recall = (shared / bag.total() if bag else float(not any(bags)) for bag in bags)
    return precision, recall


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0


def mixed_score(results: list[Result]) -> float:
    return fmean(f1(*overlap(each.words, words(each.page.text))) for each in results)


def articles_score(results: list[Result]) -> float:
    pairs = [overlap(each.words, words(each.page.text), 4) for each in results]
    return f1(*map(fmean, zip(*pairs, strict=True)))


def is_whole(result: Result) -> bool:
    """Whether a manual's page keeps its heading and 90% of its words."""
    has_heading = "".join(words(result.page.heading)) in "".join(result.words)
    return has_heading and overlap(result.words, words(result.page.text))[1] >= 0.9


def whole_share(results: list[Result]) -> float:
    return fmean(map(is_whole, results))


def extracted(pages: Iterable[Page]) -> tuple[list[Result], list[Result]]:
    """Ours and trafilatura's. They take turns, so that both meet the same load on the machine."""
    runs: tuple[list, list] = [], []
    for page in pages:
        for extract, each in zip((ours, theirs), runs, strict=True):
            started = time.process_time()
            each.append((page, extract(page), time.process_time() - started))
    # The words come last, or the garbage collector would go through them on the clock.
    our, their = ([Result(p, words_of(text), seconds) for p, text, seconds in r] for r in runs)
    gc.freeze()
    return our, their


def print_row(name: str, both: Iterable[list[Result]], score: Callable[[list[Result]], float]):
    both = list(both)
    scores = [f"{score(results):.3f}" for results in both]
    our, their = (1000 * fmean(each.seconds for each in results) for results in both)
    times = [f"{our:.1f}", f"{their:.1f}", f"{our / their:.2f}"]
    print("|", " | ".join([name, str(len(both[0])), *scores, *times]), "|", flush=True)


def main(*, data: Path = corpus.DATA, share: Path = corpus.SHARE, manuals: bool = True) -> None:
    """Score the labelled pages in `data`, and the manuals under `share`."""
    extracted([Page("", "", "", "https://warm-up.example/", "<p>Imports are not timed.</p>", "")])
    print("| Pages | Number | Score | trafilatura's | CPU, ms | trafilatura's | Ratio |")
    print("|" + " --- |" * 7)
    mixed = extracted(corpus.labelled_pages(data, "mixed", held_out=True))
    print_row("mixed", mixed, mixed_score)
    for kind in sorted({each.page.kind for each in mixed[0]}):
        of_kind = ([each for each in results if each.page.kind == kind] for results in mixed)
        print_row(f"mixed: {kind}", of_kind, mixed_score)
    articles = extracted(corpus.labelled_pages(data, "articles", held_out=True))
    print_row("articles", articles, articles_score)
    for manual in corpus.HELD_OUT_MANUALS if manuals else ():
        both = extracted(corpus.manual_pages(share, manual, PAGES_OF_A_MANUAL))
        if both[0]:
            print_row(f"{manual.package} ({manual.generator})", both, whole_share)
        else:
            print(f"| {manual.package} is not installed |")


if __name__ == "__main__":
    run(main)
