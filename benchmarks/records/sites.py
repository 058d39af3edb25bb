"""The labelled pages, split by site into a part to tune on and a blind part."""

import argparse
import json
import lzma
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from publicsuffixlist import PublicSuffixList

from chaser_trio import Response
from chaser_trio.testing import FakeResponse

DATA = Path(__file__).parents[3] / "shared" / "conformance"

_SUFFIXES = PublicSuffixList()

T = TypeVar("T")
Case = dict[str, Any]


def cases(data: Path, name: str, *, blind: bool) -> Iterator[Case]:
    """Two sites in five are blind, by a hash of their name."""
    with lzma.open(data / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            host = urlsplit(case["url"] or "").hostname or case.get("id", "")
            site = _SUFFIXES.privatesuffix(host) or host
            if (zlib.crc32(site.encode()) % 5 < 2) == blind:
                yield case


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=DATA)
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--blind", action="store_true", help="score the sites that are not tuned on")
    part.add_argument("--misses", action="store_true", help="print each wrong answer")
    return parser.parse_args()


def f1(right: int, given: int, wanted: int) -> float:
    return 2 * right / (given + wanted) if given + wanted else 1.0


class Timer:
    """The CPU time of a reader, beyond the page's tree and the reader's imports."""

    def __init__(self) -> None:
        self._seconds: list[float] = []

    def read(self, case: Case, reader: Callable[[Response], T]) -> T:
        response = FakeResponse(case["url"] or "https://unknown.example/page", html=case["html"])
        if not self._seconds:
            reader(response.replace())
        response.css("html")
        start = time.process_time()
        result = reader(response)
        self._seconds.append(time.process_time() - start)
        return result

    def __str__(self) -> str:
        mean = 1000 * sum(self._seconds) / len(self._seconds)
        return f"{len(self._seconds)} pages, {mean:.1f} ms a page"
