"""Scores each candidate on the checks of olmOCR-Bench's sample, less those of mathematics.

python -m benchmarks.documents.checks FOLDER [--misses]
"""

import argparse
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import regex

from benchmarks.documents.candidates import CANDIDATES, OURS, markdown_of

Check = dict[str, Any]

_MARKS = re.compile(r"</?(?:u|b|i|sup|sub|br)>|\*+|\\(?=[^\w\s])")
_PLAIN = str.maketrans("‘’‚“”„–—‑‒−", "'''\"\"\"-----")
_STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def plain(text: str) -> str:
    """Without emphasis, escapes, typographic quotes and dashes, and line breaks."""
    return " ".join(unicodedata.normalize("NFC", _MARKS.sub("", text)).translate(_PLAIN).split())


def passes(check: Check, markdown: str) -> bool:
    """As the benchmark describes its checks. A file that gave no text passes those of absence."""
    text, slack = plain(markdown), check.get("max_diffs", 0)
    if check["type"] == "table":
        return any(_has_cell(check, rows) for rows in _tables(markdown))
    if check["type"] == "order":
        before, after = (_places(check[name], text, slack) for name in ("before", "after"))
        return bool(before and after) and min(before) < max(after)
    wanted = check["text"]
    if not check.get("case_sensitive", True):
        wanted, text = wanted.lower(), text.lower()
    text = text[: check.get("first_n")][-check.get("last_n", 0) :]
    return bool(_places(wanted, text, slack)) == (check["type"] == "present")


def _places(wanted: str, text: str, slack: int) -> list[int]:
    pattern = f"(?:{regex.escape(plain(wanted))}){{e<={slack}}}"
    return [match.start() for match in regex.finditer(pattern, text)]


def _tables(markdown: str) -> Iterator[list[list[str]]]:
    for is_table, lines in groupby(markdown.splitlines(), lambda line: line.startswith("|")):
        if is_table:
            rows = (line for line in lines if not re.fullmatch(r"[-|: ]+", line))
            yield [list(map(plain, re.split(r"(?<!\\)\|", row)[1:-1])) for row in rows]


def _has_cell(check: Check, rows: list[list[str]]) -> bool:
    cells = {(y, x): cell for y, row in enumerate(rows) for x, cell in enumerate(row)}
    for y, x in (place for place, cell in cells.items() if cell == plain(check["cell"])):
        around = {name: [cells.get((y + dy, x + dx))] for name, (dy, dx) in _STEPS.items()}
        around["top_heading"] = [cells.get((above, x)) for above in range(y)]
        around["left_heading"] = rows[y][:x]
        if all(plain(check[name]) in found for name, found in around.items() if name in check):
            return True
    return False


def score(candidate: str, folder: Path) -> list[tuple[Check, bool]]:
    """Each check, and whether the candidate passes it."""
    lines = (folder / "dataset.jsonl").read_text().splitlines()
    checks = [each for each in map(json.loads, filter(str.strip, lines)) if each["type"] != "math"]
    names = {check["pdf"] for check in checks}
    texts = {name: markdown_of(candidate, folder / "pdfs" / name) for name in names}
    return [(check, passes(check, texts[check["pdf"]])) for check in checks]


def main() -> None:
    """Print a line for each candidate."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()
    for candidate in CANDIDATES:
        results = score(candidate, arguments.folder)
        asked = Counter(check["type"] for check, _ in results)
        passed = Counter(check["type"] for check, is_passed in results if is_passed)
        kinds = ", ".join(f"{kind} {passed[kind]}/{count}" for kind, count in asked.items())
        print(f"{candidate}: {passed.total()} of {asked.total()} ({kinds})")
        if arguments.misses and candidate == OURS:
            print(*(check["id"] for check, is_passed in results if not is_passed))


if __name__ == "__main__":
    main()
