"""Learn selectors on one page of a site, and read another with them.

python -m benchmarks.learning ../shared/conformance/records/examples.jsonl.xz tuning [--list]

A hash of the host puts each site in the part `tuning` or `blind`. Look only at the first.
"""

import hashlib
import json
import lzma
import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from chaser_trio import ChaserError, Response, Template


def sites(path: str, part: str) -> Iterator[dict[str, Any]]:
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        for site in map(json.loads, lines):
            host = (urlsplit(site["url"]).hostname or "").removeprefix("www.")
            if ("tuning", "blind")[hashlib.sha256(host.encode()).digest()[0] % 2] == part:
                yield site


def score(site: dict[str, Any]) -> tuple[dict[str, bool], float, object]:
    """Which fields of the second page are right, the seconds of learning, and what was learnt."""
    headers = {"content-type": "text/html; charset=utf-8"}
    first, second = (
        Response(url=site["url"], body=site[page]["html"].encode(), headers=headers)
        for page in ("first", "second")
    )
    values = {"title": site["first"]["title"], "ingredients[]": site["first"]["ingredients"]}
    started = time.process_time()
    try:
        template = Template.learn(first, values)
    except ChaserError as error:
        return {}, time.process_time() - started, error
    seconds = time.process_time() - started
    row = next(iter(template.rows(second)), {})
    right = {name: _bare(value) == _bare(site["second"][name]) for name, value in row.items()}
    return right, seconds, template


def _bare(value: str | list[str] | None) -> object:
    return (
        [_bare(each) for each in value]
        if isinstance(value, list)
        else "".join((value or "").split())
    )


if __name__ == "__main__":
    tally, times = Counter[str](), []
    for site in sites(*sys.argv[1:3]):
        right, seconds, learnt = score(site)
        tally.update(name for name in right if right[name])
        times.append(seconds)
        if "--list" in sys.argv:
            print(site["url"], [name for name in right if not right[name]], learnt)
    for name in ("title", "ingredients"):
        print(f"{name}: {tally[name]} of {len(times)} ({tally[name] / len(times):.0%})")
    print(f"seconds of CPU to learn: mean {sum(times) / len(times):.2f}, most {max(times):.2f}")
