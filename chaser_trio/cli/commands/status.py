"""`chaser status`."""

from collections import Counter, defaultdict
from itertools import islice
from typing import Annotated

from cyclopts import Parameter
from msgspec import to_builtins

from chaser_trio.cli.arguments.options import AsJson
from chaser_trio.cli.arguments.state import StateFlags
from chaser_trio.cli.display.records import as_data, cause_of, name_of
from chaser_trio.cli.display.terminal import show, show_json
from chaser_trio.errors import SettingsError
from chaser_trio.passes.ledger import passes_of
from chaser_trio.passes.rules import Pass
from chaser_trio.state.reader import Counts, StateReader, UrlRecord
from chaser_trio.stats import by_reason, changes_in_words, counted

_STATES = ("done", "redirected", "failed", "skipped", "pending")


def status(
    *,
    source: StateFlags | None = None,
    limit: Annotated[
        int, Parameter(metavar="N", help="List at most so many hosts, failures and passes.")
    ] = 20,
    json: AsJson = False,
) -> int:
    """Count a crawl's URLs by outcome and by host, and list the failures and the passes."""
    if limit < 1:
        raise SettingsError("--limit must be at least 1")

    async def report(reader: StateReader) -> int:
        counts, failures = await reader.counts(), await reader.failures(limit)
        passes = await passes_of(reader)
        if json:
            show_json(_as_data(counts, failures, passes, limit))
            return 0
        show(*_outcomes(counts), "", *_hosts(counts, limit))
        if failures:
            failed = sum(n for (state, _), n in counts.by_outcome.items() if state == "failed")
            show("", "failures", *(f"  {name_of(each)}  {cause_of(each)}" for each in failures))
            show(*_rest(failed - len(failures)))
        if len(passes) > 1 or any(each.changes for each in passes):
            show("", "passes, the latest first", *map(_pass, passes[::-1][:limit]))
            show(*_rest(len(passes) - limit), *map(str, passes[-1].mends))
        return 0

    return (source or StateFlags()).read(report)


def _as_data(
    counts: Counts, failures: list[UrlRecord], passes: list[Pass], limit: int
) -> dict[str, object]:
    reasons, hosts = {state: _reasons(counts, state) for state in _STATES}, _by_host(counts)
    return {
        "urls": sum(counts.by_outcome.values()),
        **{state: each.total() for state, each in reasons.items()},
        "reasons": {state: dict(reasons[state].most_common()) for state in ("failed", "skipped")},
        "hosts": {
            host: {state: hosts[host][state] for state in _STATES} for host in islice(hosts, limit)
        },
        "failures": list(map(as_data, failures)),
        "passes": to_builtins(passes[::-1][:limit]),
    }


def _reasons(counts: Counts, state: str) -> Counter[str]:
    return Counter({why: n for (each, why), n in counts.by_outcome.items() if each == state})


def _by_host(counts: Counts) -> dict[str, Counter[str]]:
    """The largest first."""
    hosts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (host, state), number in counts.by_host.items():
        hosts[host][state] = number
    return dict(sorted(hosts.items(), key=lambda pair: (-pair[1].total(), pair[0])))


def _outcomes(counts: Counts) -> list[str]:
    lines = [counted(sum(counts.by_outcome.values()), "URL")]
    for state in _STATES:
        reasons = _reasons(counts, state)
        listed = by_reason({why: count for why, count in reasons.items() if why})
        lines.append(f"  {state:<10} {reasons.total():>10,}  {listed}".rstrip())
    return lines


def _hosts(counts: Counts, limit: int) -> list[str]:
    hosts = _by_host(counts)
    largest = list(hosts)[:limit]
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
