"""What each reader of a page costs at ten times the size, on several shapes of page.

    python -m benchmarks.readers [--size 600]

A reader whose time grows with the page has a ratio near 10, and a quadratic one near 100.
Up to 500 siblings, CSS is answered in another way, so a smaller size compares two ways.
"""

import gc
import time
from collections.abc import Callable

from cyclopts import run

from chaser_trio import Response

Reader = Callable[[Response], object]

SHORTEST = 0.001  # seconds; less is noise
# What comes once, and what is repeated.
SHAPES = {
    "table": ("<table><tr><th>a<th>b", "<tr><td>{0}<td><a href=/{0}>x</a>"),
    "terms": ("<dl>", "<dt>a{0}<dd>b"),
    "list": ("<ol reversed>", "<li><b>a</b> {0}"),
    "sections": ("<main><h1>T</h1>", "<h2 id=s{0}>A</h2><p>Some words here."),
    "headings": ("", "<h2>A{0}</h2>"),
    "one line": ("<p>", "<b>a:</b><i>b</i><del>{0}</del><sup>2</sup> "),
    "code": ("<div class=font-mono>", "<div class=flex><i>{0}</i><span>a = 1</span></div>"),
    "cards": (
        "",
        "<article itemscope><a itemprop=url href=/{0}>a</a><p class=comments>b</article>",
    ),
    "form": ("<form>", "<input name=a{0} value=1><select name=b><option>1</select>"),
    "feed": ("<rss><channel>", "<item><title>a</title><link>/{0}</link></item>"),
}
QUERIES = [
    "tr:nth-child(n+2) td", "dd:nth-of-type(odd)", ":not(:nth-last-child(1))", "h1 ~ p", "dt + dd",
    'dt:contains("a") + dd', "p ::text", "li:last-child", "a::attr(href), b::text",
    "dt:has(~ p)", "dd:last-of-type", "tr:is(:nth-child(2n), .a) ::attr(href)",
]  # fmt: skip
READERS: dict[str, Reader] = {
    "markdown()": lambda page: page.markdown(),
    "sections()": lambda page: page.sections(max_chars=200),
    "visible_text": lambda page: page.visible_text,
    "table()": lambda page: page.css("table").table(),
    "links": lambda page: page.all_links,
    "microdata": lambda page: page.microdata,
    "feed": lambda page: page.feed,
    "submit()": lambda page: page.css("form") and page.submit("form"),
    "each text()": lambda page: [each.text() for each in page.css("tr,li,dd,article")],
    "each + dd": lambda page: page.css("dt").css("+ dd"),
    "each td:nth-child(2)": lambda page: page.css("tr").css("td:nth-child(2)"),
    "each xpath": lambda page: page.css("dt").xpath("following-sibling::dd[1]"),
    **{query: lambda page, query=query: page.css(query) for query in QUERIES},
}


def seconds(reader: Reader, shape: tuple[str, str], size: int) -> float:
    body = shape[0] + "".join(map(shape[1].format, range(1, size + 1)))
    page = Response(
        url="https://a.example/", headers={"Content-Type": "text/html"}, body=body.encode()
    )
    page.css("html")  # the tree is built here, and the collector's pauses are no reader's fault
    gc.collect()
    gc.disable()
    started = time.process_time()
    reader(page)
    spent = time.process_time() - started
    gc.enable()
    return spent


def main(*, size: int = 600) -> None:
    """Print each reader's worst shape, at `size` repeats and at ten times as many."""
    print("| Reader | Worst shape | Ratio | CPU at the larger size, ms |\n" + "| --- " * 4 + "|")
    for name, reader in READERS.items():
        seconds(reader, SHAPES["table"], 1)  # imports are not timed
        times = {s: [seconds(reader, SHAPES[s], n) for n in (size, 10 * size)] for s in SHAPES}
        ratio, shape = max((b / max(a, SHORTEST), shape) for shape, (a, b) in times.items())
        print(f"| `{name}` | {shape} | {ratio:.0f} | {1000 * times[shape][1]:.0f} |", flush=True)


if __name__ == "__main__":
    run(main)
