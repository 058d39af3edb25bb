"""Scores each candidate on manuals that come both as PDF and as HTML, which is taken as right.

python -m benchmarks.documents.manuals MANUAL.pdf 'PAGES*.html' [MANUAL.pdf 'PAGES*.html' ...]
"""

import re
import sys
from glob import glob
from pathlib import Path

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from benchmarks.documents.candidates import CANDIDATES, markdown_of

_NUMBER = re.compile(r"^(?:(?:chapter|appendix) )?(?:(?:\d+|[a-z]) )+")


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _texts(pages: list[LexborHTMLParser], css: str) -> list[str]:
    return [_words(element.text()) for page in pages for element in page.css(css)]


def _headings(pages: list[LexborHTMLParser]) -> set[str]:
    return {_NUMBER.sub("", text) for text in _texts(pages, "h1, h2, h3, h4, h5, h6")}


def _listed(pages: list[LexborHTMLParser]) -> set[str]:
    listings = (element.text() for page in pages for element in page.css("pre"))
    return {_words(line) for text in listings for line in text.splitlines()} - {""}


def score(markdown: str, truth: list[LexborHTMLParser]) -> str:
    """F1 of the headings; the share of paragraphs word for word, and of listings' lines as code."""
    read = [LexborHTMLParser(MarkdownIt("commonmark").enable("table").render(markdown))]
    found, wanted = _headings(read), _headings(truth)
    text = " ".join(_texts(read, "body"))
    paragraphs = [each for each in _texts(truth, "p") if each.count(" ") >= 15]
    lines = _listed(truth)
    return (
        f"headings {2 * len(found & wanted) / (len(found) + len(wanted)):.2f}, "
        f"paragraphs {sum(each in text for each in paragraphs) / len(paragraphs):.0%}, "
        f"listings {len(lines & _listed(read)) / len(lines):.0%}"
    )


def main() -> None:
    """Print a line for each manual and candidate."""
    for pdf, pattern in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        truth = [LexborHTMLParser(Path(name).read_text()) for name in glob(pattern)]
        for candidate in CANDIDATES:
            print(Path(pdf).name, candidate, score(markdown_of(candidate, Path(pdf)), truth))


if __name__ == "__main__":
    main()
