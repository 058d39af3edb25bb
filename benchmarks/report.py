"""The results as Markdown."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks import chart
from benchmarks.peers import CONTENDERS
from benchmarks.process import BenchmarkError
from benchmarks.race import Figures
from benchmarks.results import RACES, Results, leads, speed

CHART = "benchmarks.svg"
_BEGIN, _END = "<!-- results: begin -->\n", "<!-- results: end -->\n"


def markdown(results: Results) -> str:
    return "\n\n".join(_blocks(results)) + "\n"


def write(results: Results, page: Path) -> None:
    """Write the tables between the markers of `page`, and the chart beside it."""
    picture = ""
    if RACES.keys() & results.keys():
        page.with_name(CHART).write_text(chart.svg(results), "utf-8")
        picture = f"![Pages per CPU second for each contender]({CHART})\n\n"
    _replace_results(page, picture + markdown(results))


def write_headline(results: Results, page: Path) -> None:
    """Write one table of the contenders that ran in every race, if every race was run."""
    if not RACES.keys() <= results.keys():
        return
    races = [results[workload]["runs"] for workload in RACES]
    heads = (f"{title}, {results[workload]['pages']:,} pages" for workload, title in RACES.items())
    rows = (
        [contender.name, *(f"{speed(runs[key]):,.0f}" for runs in races)]
        for key, contender in CONTENDERS.items()
        if all(key in runs for runs in races)
    )
    _replace_results(page, _table(["", *heads], rows) + "\n")


def _replace_results(page: Path, block: str) -> None:
    text = page.read_text("utf-8") if page.exists() else _BEGIN + _END
    before, _, rest = text.partition(_BEGIN)
    _, end, after = rest.partition(_END)
    if not end:
        raise BenchmarkError(f"{page} lacks the line {_BEGIN.strip()} or {_END.strip()}")
    page.write_text(f"{before}{_BEGIN}\n{block}\n{_END}{after}", "utf-8")


def _blocks(results: Results) -> Iterator[str]:
    settings = {setting for figures in results.values() for setting in figures["settings"]}
    yield "\n".join(f"Measured on {setting}." for setting in sorted(settings))
    for workload in (workload for workload in RACES if workload in results):
        yield f"### {RACES[workload]}: {results[workload]['pages']:,} pages"
        yield _race(results[workload]["runs"])
        yield from _leads(results[workload]["runs"])
    if long := results.get("long"):
        few, many = long["short"], long["long"]
        yield "### A long crawl"
        yield (
            f"The shop with {many['pages']:,} pages took {many['peak_mib']:.0f} MiB, and "
            f"{many['cpu_per_page'] / few['cpu_per_page']:.2f} times the CPU for a page that it "
            f"took with {few['pages']:,}."
        )
    if cores := results.get("cores"):
        yield "### Two cores"
        yield (
            f"With two parser processes, `--markdown` on {cores['pages']:,} pages was "
            f"{_spread(cores['speedups'])} as fast as with none. A page cost the main process "
            f"{cores['main_ms']:.1f} ms of CPU and a parser {cores['parser_ms']:.1f} ms, so the "
            f"main process could feed {cores['parser_ms'] / cores['main_ms']:.0f} parsers."
        )
    if queues := [results[name] for name in ("queue", "long-queue") if name in results]:
        yield "### The queue"
        yield _queues(queues)
    if broad := results.get("broad"):
        yield "### Many hosts"
        yield (
            f"{broad['requests']:,} requests to {broad['hosts']:,} hosts with a delay of "
            f"{broad['delay']:g} s took {broad['busy']:.0%} of a core and "
            f"{broad['peak_mib']:.0f} MiB. They reached {broad['share']:.1%} of the allowed rate, "
            f"with a smallest gap of {broad['smallest_gap']:.4f} s and at most "
            f"{broad['open_files']:,} open files."
        )
    if start := results.get("start"):
        ratios = list(map(operator.truediv, start["first_request"], start["imports"]))
        yield "### Start-up"
        yield (
            f"`chaser crawl` sent its first request after {median(start['first_request']):.2f} s, "
            f"which is {_spread(ratios)} the time to import Trio, pydantic and selectolax alone. "
            f"`chaser version` took {median(start['version']):.2f} s."
        )
    if wide := results.get("wide"):
        yield "### A page of many links"
        yield (
            f"A crawl that queued the {wide['links']:,} links of one page took "
            f"{wide['cpu']:.1f} s of CPU and {wide['peak_mib']:.0f} MiB."
        )


def _race(runs: dict[str, list[Figures]]) -> str:
    heads = "Contender", "Pages per CPU second", "Wall time", "Peak memory", "Protocol", "Rounds"
    rows = (
        [
            contender.name,
            f"{speed(runs[key]):,.0f}",
            f"{median(run['wall'] for run in runs[key]):.1f} s",
            f"{max(run['peak_mib'] for run in runs[key]):.0f} MiB",
            runs[key][0]["protocol"],
            str(len(runs[key])),
        ]
        for key, contender in CONTENDERS.items()
        if key in runs
    )
    return _table(heads, rows)


def _leads(runs: dict[str, list[Figures]]) -> Iterator[str]:
    """A column for each of ours and a row for each of the others, if both kinds ran."""
    ran = {each: runs[key] for key, each in CONTENDERS.items() if key in runs}
    ours = [each for each in ran if each.is_ours]
    rows = [
        [other.name, *(_spread(leads(ran[each], ran[other])) for each in ours)]
        for other in ran
        if not other.is_ours
    ]
    if ours and rows:
        yield _table(["Our rate against", *(each.name for each in ours)], rows)


def _spread(ratios: list[float]) -> str:
    extremes = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"{median(ratios):.2f} ×{extremes}"


def _queues(queues: list[Figures]) -> str:
    columns = {
        "Pending URLs": "{pending:,}",
        "Admitted per second": "{rate:,.0f}",
        "Per CPU second": "{cpu_rate:,.0f}",
        "Peak memory": "{peak_mib:,.0f} MiB",
        "State on disk": "{disk_mib:,.0f} MiB",
        "First request on resume": "{first_request:.2f} s",
    }
    rows = ([cell.format_map(queue) for cell in columns.values()] for queue in queues)
    return _table(list(columns), rows)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it reads as well in a terminal."""
    lines = [heads, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
