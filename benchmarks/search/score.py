"""Search Python's manual as an agent would, and count how often the right page is in the top three.

python -m benchmarks.search.score FOLDER tuning [--list] [--speed]

FOLDER keeps the index between runs. The queries are entries of the manual's own general index, and
the model-labelled questions in `questions.tsv`. A hash puts each in the part `tuning` or `blind`.
Look only at the first. `--speed` times the questions on 100,000 sections: copies of the manual's.
"""

import hashlib
import json
import re
import sqlite3
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path

from chaser_trio import Response
from chaser_trio.mcp.crawls import section_rows
from chaser_trio.mcp.index import SectionIndex

MANUAL = Path("/usr/share/doc/python3.11/html").resolve()
SITE = "http://manual.example/"
ENTRIES = 500  # of each part
KINDS = r"\b(in module|class in|built-in \w+|C \w+|(class |static )?method|attribute)\b"
MANY = 100_000

Labels = dict[str, set[str]]  # the right pages of each query


def page(path: Path) -> Response:
    url = SITE + path.relative_to(MANUAL).as_posix()
    return Response(url=url, headers={"content-type": "text/html"}, body=path.read_bytes())


def manual_index(folder: Path) -> SectionIndex:
    """Every page is in it. So are those of the general index, which are never a right answer."""
    index = SectionIndex(folder / "manual.db")
    if not index.count():
        index.write(
            row for path in sorted(MANUAL.rglob("*.html")) for row in section_rows(page(path))
        )
    return index


def index_entries() -> Labels:
    """An entry and its subentry, less Sphinx's words for the kind of thing, such as "in module"."""
    labels: Labels = defaultdict(set)
    for item in page(MANUAL / "genindex-all.html")._root.css("table.genindextable li"):
        links = [each for each in item.iter() if each.tag == "a"]
        text = links[0].text() if links else ""
        if (parent := item.parent.parent).tag == "li":
            first = parent.text().strip().split("\n")[0].partition(", [1]")[0]
            text = f"{re.sub(r' [(].*[)]$', '', first)} {text}"
        text = re.sub(r" \(.*\)", lambda found: re.sub(KINDS, "", found[0]), text)
        if links and (words := re.findall(r"[\w.-]*[^\W_][\w.-]*", text)):
            labels[" ".join(words)] |= {each.attrs["href"].partition("#")[0] for each in links}
    return labels


def questions() -> Labels:
    lines = Path(__file__).with_name("questions.tsv").read_text().splitlines()
    return {query: set(pages.split()) for query, pages in (line.split("\t") for line in lines)}


def part_of(labels: Labels, part: str) -> Labels:
    digests = sorted((hashlib.sha256(query.encode()).digest(), query) for query in labels)
    chosen = [query for digest, query in digests if ("tuning", "blind")[digest[-1] % 2] == part]
    return {query: labels[query] for query in chosen[:ENTRIES]}


def misses(index: SectionIndex, labels: Labels) -> Iterator[str]:
    for query, right in labels.items():
        found = [hit.url.removeprefix(SITE).partition("#")[0] for hit in index.search(query, 3)]
        if right.isdisjoint(found):
            yield f"{query}: {' '.join(found)}, not {' '.join(right)}"


def speed(folder: Path, manual: SectionIndex) -> str:
    index = SectionIndex(folder / "many.db")
    if not index.count():
        with closing(sqlite3.connect(manual.path)) as db:
            sections = db.execute("SELECT url, headings, markdown FROM sections").fetchall()
        rows = (
            {"id": f"{copy} {place}", "url": url, "headings": json.loads(trail), "markdown": text}
            for copy in count()
            for place, (url, trail, text) in enumerate(sections)
        )
        index.write(islice(rows, MANY))
    times = []
    for query in (*questions(), "python", "function object value", "the"):
        started = time.process_time()
        index.search(query, 5)
        times.append(1000 * (time.process_time() - started))
    median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    return f"CPU in ms: median {median:.0f}, 95th percentile {high:.0f}, longest {max(times):.0f}"


def main(folder: str, part: str, *flags: str) -> None:
    Path(folder).mkdir(exist_ok=True)
    index = manual_index(Path(folder))
    print(f"{index.count():,} sections")
    for name, labels in (("index entries", index_entries()), ("questions", questions())):
        labels = part_of(labels, part)
        missed = list(misses(index, labels))
        print(f"{name}: {1 - len(missed) / len(labels):.1%} of {len(labels)}")
        if "--list" in flags:
            print(*missed, sep="\n")
    if "--speed" in flags:
        print(f"{MANY:,} sections, {speed(Path(folder), index)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
