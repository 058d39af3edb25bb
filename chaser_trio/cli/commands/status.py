"""`chaser why` and `chaser status`."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from typing import Annotated

import anyio
import attrs
from cyclopts import Parameter

from chaser_trio import urls
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.terminal import show
from chaser_trio.diagnosis import HINTS
from chaser_trio.errors import SettingsError
from chaser_trio.policy.passes import Pass
from chaser_trio.request import Request
from chaser_trio.settings import fields as configuration
from chaser_trio.state.reader import (
    Counts,
    StateReader,
    UrlRecord,
    ancestors,
    open_reader,
    passes_of,
)
from chaser_trio.stats import changes_in_words, counted

_STATES = ("done", "redirected", "failed", "skipped", "pending")
_RULES = {
    **HINTS,
    "scope": "it is outside the seeds' hosts, or the allowed domains",
    "depth": "it is further from a seed than max_depth",
    "pattern": "an allow or deny pattern keeps it out",
    "action": "with the crawl's credentials, its link looks as if it would change something",
    "logout": "its link looks as if it would end the crawl's session",
    "tool page": "it is an edit form, a history or the like; name it in --allow to get it",
    "trap": "it looks like an endless calendar or path; see --no-trap-guards",
}


@Parameter(name="*")
@attrs.frozen(kw_only=True)
class StateFlags:
    """The flags that name a crawl's state."""

    frontier_db: Annotated[
        str | None,
        Parameter(name="--state", metavar="FILE", help="The crawl's state file, or redis:// URL."),
    ] = None
    job_name: Annotated[
        str | None, Parameter(metavar="NAME", help="Which crawl, if Redis holds several.")
    ] = None

    def read(self, report: Callable[[StateReader], Awaitable[int]]) -> int:
        """Open the state for `report`, and return its exit status."""
        given = attrs.asdict(self, filter=lambda _, value: value is not None)
        settings = configuration.resolve(configuration.check(given, "the command line"), {})
        if not (where := settings.frontier_db):
            raise SettingsError("name the crawl's state with --state FILE")

        async def read() -> int:
            async with open_reader(where, settings.job_name) as reader:
                return await report(reader)

        return anyio.run(read)


def why(
    url: Annotated[str, Parameter(help="The URL to ask about.")],
    /,
    *,
    source: StateFlags | None = None,
) -> int:
    """Tell what became of a URL, and which links led to it.

    Exits with 1 if the crawl has not met it.
    """
    url = Request(seed_url(url)).url
    key, route = urls.canonical(url), urls.route_of(url)

    async def explain(reader: StateReader) -> int:
        # A state of format 1 has a session id in its keys.
        entries = await reader.entries(key) or await reader.entries(urls.canonical_in_session(url))
        entries = [each for each in entries if urls.route_of(each.url) == route] or entries
        if len(passes := await passes_of(reader)) > 1:
            show(f"in pass {passes[-1].number}, begun on {passes[-1].day}:")
        if not entries:
            show(key, "  not seen: it is no seed, and no page crawled so far links to it")
        for entry in entries:
            show(_name(entry), f"  {_outcome(entry)}", *_chain(await ancestors(reader, entry)))
        return 0 if entries else 1

    return (source or StateFlags()).read(explain)


def status(
    *,
    source: StateFlags | None = None,
    limit: Annotated[
        int, Parameter(metavar="N", help="List at most so many hosts, failures and passes.")
    ] = 20,
) -> int:
    """Count a crawl's URLs by outcome and by host, and list the failures and the passes."""
    if limit < 1:
        raise SettingsError("--limit must be at least 1")

    async def report(reader: StateReader) -> int:
        counts, failures = await reader.counts(), await reader.failures(limit)
        show(*_outcomes(counts), "", *_hosts(counts, limit))
        if failures:
            failed = sum(n for (state, _), n in counts.by_outcome.items() if state == "failed")
            show("", "failures", *(f"  {_name(each)}  {_cause(each)}" for each in failures))
            show(*_rest(failed - len(failures)))
        passes = await passes_of(reader)
        if len(passes) > 1 or any(each.changes for each in passes):
            show("", "passes, the latest first", *map(_pass, passes[::-1][:limit]))
            show(*_rest(len(passes) - limit))
        return 0

    return (source or StateFlags()).read(report)


def _name(entry: UrlRecord) -> str:
    """The URL, and what tells this request from a plain GET of it."""
    marks = [mark for mark in entry.key.split()[1:] if mark.isalpha() or "=" in mark]
    marks = [mark for mark in marks if not mark.startswith("route=")]  # the URL shows it
    return f"{entry.url} ({', '.join(marks)})" if marks else entry.url


def _cause(entry: UrlRecord) -> str:
    return ": ".join(filter(None, [entry.reason, entry.detail or _RULES.get(entry.reason)]))


def _outcome(entry: UrlRecord) -> str:
    if entry.state == "redirected":
        return f"redirected{f' ({entry.status})' if entry.status else ''} to {entry.detail}"
    if entry.state == "done" and entry.detail:
        return f"done ({entry.status}): {entry.detail}"
    if cause := _cause(entry):
        return f"{entry.state}: {cause}"
    return f"{entry.state} ({entry.status})" if entry.status else entry.state


def _chain(pages: list[UrlRecord]) -> list[str]:
    if not pages:
        return ["  it is a seed"]
    return ["  reached through, from its seed:"] + [
        f"    {_name(page)}{'  (a redirect)' if page.state == 'redirected' else ''}"
        for page in pages
    ]


def _outcomes(counts: Counts) -> list[str]:
    lines = [counted(sum(counts.by_outcome.values()), "URL")]
    for state in _STATES:
        reasons = Counter({why: n for (each, why), n in counts.by_outcome.items() if each == state})
        listed = ", ".join(f"{why} ({n:,})" for why, n in reasons.most_common() if why)
        lines.append(f"  {state:<10} {reasons.total():>10,}  {listed}".rstrip())
    return lines


def _hosts(counts: Counts, limit: int) -> list[str]:
    hosts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (host, state), number in counts.by_host.items():
        hosts[host][state] = number
    largest = sorted(hosts, key=lambda host: (-hosts[host].total(), host))[:limit]
    rows = [["host", *_STATES]]
    rows += [[host, *(f"{hosts[host][state]:,}" for state in _STATES)] for host in largest]
    width = max(len(row[0]) for row in rows)
    lines = [name.ljust(width) + "".join(cell.rjust(12) for cell in cells) for name, *cells in rows]
    return lines + _rest(len(hosts) - len(largest))


def _pass(record: Pass) -> str:
    start = f"  {record.number:>4}  {record.day}"
    if not record.finished:
        return f"{start}  not finished"
    start += f"  {counted(record.pages, 'page')}, {record.failures:,} failed"
    if record.suspicion:
        return f"{start}; suspect, and withheld: {record.suspicion}"
    return f"{start}; {changes_in_words(record.changes)}" if record.changes else start


def _rest(number: int) -> list[str]:
    return [f"  and {number:,} more; raise --limit to see them"] if number > 0 else []
