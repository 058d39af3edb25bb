"""`--render auto` against `--browser` on a site with a Vue app, and its rule on real pages.

python -m benchmarks.render_auto

The app runs on Debian's libjs-vue. The real pages are parsed, never rendered.
"""

import argparse
import json
import lzma
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.main_content.corpus import DATA
from benchmarks.process import BenchmarkError
from chaser_trio import Response
from chaser_trio.policy.rendering import need_of
from tests.net.browser.shop import FIELDS, stock_shop
from tests.net.browser.site import serving

_EMPTIED_SCRIPT = re.compile(r"(<script\b[^>]*>)(?=\s*</script)", re.IGNORECASE)


def time_crawl(static: int, routes: int, *flags: str) -> str:
    """One whole command, whose rows are checked."""
    with serving() as site:
        expected = stock_shop(site, static=static, routes=routes)
        command = [sys.executable, "-m", "chaser_trio", "crawl", site.url, *FIELDS, *flags]
        started = time.monotonic()
        output = subprocess.run(command, capture_output=True, check=True).stdout
        seconds = time.monotonic() - started
        rows = [json.loads(line) for line in output.splitlines()]
        if sorted(rows, key=str) != sorted(expected, key=str):
            raise BenchmarkError(f"{' '.join(flags)} gave wrong rows")
        in_vain = len(site.asked("/counter.js"))
        return f"{' '.join(flags)}: {len(rows)} rows, {seconds:.1f} s, {in_vain} static rendered"


def judge_real_pages(path: Path) -> None:
    """Their scripts were emptied, so each is taken to write to the page: the worst case."""
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines]
    shells = full = 0
    for case in cases:
        html = _EMPTIED_SCRIPT.sub(r"\1document.write()", case["html"])
        headers = {"Content-Type": "text/html; charset=utf-8"}
        body = html.encode(errors="replace")
        response = Response(url="https://a.example/", headers=headers, body=body)
        if not need_of(response, ()):
            continue
        words = set(re.findall(r"\w+", case["text"].lower()))
        shown = words.intersection(re.findall(r"\w+", response.visible_text.lower()))
        shells += 1
        full += bool(words) and len(shown) >= 0.9 * len(words)
        print(f"  {case['id']}: a shell, with {len(shown)} of its {len(words)} words")
    print(f"of {len(cases):,} pages, {shells} would be rendered; {full} of those have full text")


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=200, help="of which a tenth are the app's")
    parser.add_argument("--only", choices=["site", "real"])
    arguments = parser.parse_args()
    if arguments.only != "real":
        routes = arguments.pages // 10
        for flags in (["--render", "auto"], ["--browser"]):
            print(time_crawl(arguments.pages - routes, routes, *flags), flush=True)
    if arguments.only != "site":
        judge_real_pages(DATA / "mixed.jsonl.xz")


if __name__ == "__main__":
    main()
