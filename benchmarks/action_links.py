"""How many links of real pages a crawl with credentials would leave.

python -m benchmarks.action_links ../shared/conformance/main-content/mixed.jsonl.xz [--list]
"""

import json
import lzma
import sys
from collections import Counter
from collections.abc import Iterator

from chaser_trio import Response, reasons
from chaser_trio.policy.harm import actions
from chaser_trio.policy.harm.guard import LinkGuard
from chaser_trio.policy.harm.tool_pages import tool_of


def judged_links(path: str) -> Iterator[tuple[str, str]]:
    """The distinct links of each page, each with the reason to leave it, or "followed"."""
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            headers = {"content-type": "text/html; charset=utf-8"}
            url = case["url"] or "https://unknown.example/"
            page = Response(url=url, body=case["html"].encode(), headers=headers)
            guard = LinkGuard(actions.harm_of, actions.marked_links(page.links))
            for link in page.link_urls():
                yield (
                    guard.refusal(link) or (reasons.TOOL_PAGE if tool_of(link) else "followed"),
                    link,
                )


if __name__ == "__main__":
    links = list(judged_links(sys.argv[1]))
    if "--list" in sys.argv:
        print(*sorted({" ".join(each) for each in links if each[0] != "followed"}), sep="\n")
    for reason, count in Counter(reason for reason, _ in links).most_common():
        print(f"{reason}: {count:,} ({count / len(links):.2%})")
