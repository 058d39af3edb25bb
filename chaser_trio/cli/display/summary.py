"""What is said when a crawl has ended."""

import os
import sys
from collections.abc import Sequence

import attrs

from chaser_trio import diagnosis
from chaser_trio.cli.display.terminal import is_for_people, is_json, say, say_event
from chaser_trio.stats import Stats, changes_in_words
from chaser_trio.totals import Totals, is_partial, over_the_pass

SHOWN_FAILURES = 5


def give(
    stats: Stats, totals: Totals, *, quiet: bool, resumable: bool, advice: Sequence[str] = ()
) -> None:
    """On a terminal the summary and the advice, in JSON the stats, and always the warnings."""
    if is_for_people() and not quiet and stats.finish_reason not in (None, "already_finished"):
        say(*summary(stats, resumable=resumable), *advice)
    if is_json() and not quiet:
        say_event("info", {"event": "summary", **stats.as_dict()})
    say(*warnings(stats, totals, quiet=quiet))


def summary(stats: Stats, *, resumable: bool) -> list[str]:
    lines = str(attrs.evolve(stats, empty_fields=())).splitlines()
    lines += [f"  {hint}" for hint in diagnosis.hints(stats)]
    failures = stats.recent_failures[-SHOWN_FAILURES:]
    if failures:
        lines.append("  last failures:" if stats.requests_failed > len(failures) else "  failures:")
        lines += [f"    {url}  {cause}" for url, cause in failures]
    if stats.pending and resumable:
        lines.append("To carry on, run the same command again.")
    elif stats.pending:
        lines.append("To make a crawl resumable, add --state FILE.")
    return lines


def advice(stats: Stats, *, processes: int) -> list[str]:
    """What would make the next run faster."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    line = diagnosis.idle_cores(stats, processes=processes, cores=cores)
    return [line] if line else []


def warnings(own: Stats, totals: Totals, *, quiet: bool = False) -> list[str]:
    """What is always said. Off a terminal, unless `quiet`, one line stands in for the summary."""
    stats = over_the_pass(own, totals)
    is_in_summary = is_for_people() and all(
        getattr(stats, name) == getattr(own, name) for name in ("failed", "files_failed", "skipped")
    )
    problems = [
        None if quiet or is_in_summary else diagnosis.left_out(stats),
        None if is_partial(totals) else diagnosis.no_items(stats),
        *diagnosis.gaps(stats),
    ]
    lines = [f"warning: {problem}" for problem in problems if problem]
    if stats.finish_reason == "already_finished":
        lines.append(
            "This crawl has already finished. Use a new --state to start again, "
            "--recrawl for another pass, or --retry-failed to try its failures again."
        )
    elif stats.changes and not (quiet or sys.stderr.isatty()):
        lines.append(f"pass {stats.pass_number}: {changes_in_words(stats.changes)}")
    return lines
