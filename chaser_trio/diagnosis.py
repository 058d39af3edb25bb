"""What a crawl's last stats say is missing from its result, for the command line and the log.

A run may have seen only the end of its crawl, so these are given the stats `over_the_pass`.
"""

from collections.abc import Mapping

import attrs

from chaser_trio import reasons
from chaser_trio.stats import Stats, by_reason, counted
from chaser_trio.totals import Totals, is_partial, over_the_pass

LOG_EVENT = "incomplete result"

_SECONDS_WORTH_SAVING = 3  # parser processes take about a second to start
_BUSY_SHARE = 0.6
_QUERIES_NAMED = 10
_KNOWN_AND_JUDGED = ("changed", "gone", "unchanged")


def left_out(stats: Stats, *, names_flags: bool = True) -> str | None:
    """All failures and skips by reason, if a URL failed or was skipped unexpectedly."""
    skips = stats.skipped.keys() - set(stats.own_skips)
    unexpected = [name for name in skips if not reasons.about(name).is_routine]
    if not (stats.failed or stats.files_failed or unexpected):
        return None
    counts = "; ".join(
        f"{counted(sum(tally.values()), noun)} {outcome}: {by_reason(tally)}"
        for noun, outcome, tally in (
            ("URL", "failed", stats.failed),
            ("file", "failed", stats.files_failed),
            ("URL", "skipped", stats.skipped),
        )
        if tally
    )
    said = (hint if names_flags else hint.partition("; ")[0] for hint in hints(stats))
    return ". ".join([counts, *said])


def hints(stats: Stats) -> list[str]:
    """Which setting would let in what was skipped."""
    return [f"{name}: {remedy}" for name in stats.skipped if (remedy := reasons.about(name).remedy)]


def idle_cores(stats: Stats, *, processes: int, cores: int) -> str | None:
    """How many processes would help, if callbacks kept those that the crawl had busy."""
    if stats.elapsed < _SECONDS_WORTH_SAVING or processes >= cores:
        return None
    share = stats.callback_seconds / (stats.elapsed * processes)
    if share < _BUSY_SHARE:
        return None
    return (
        f"Callbacks took {min(share, 1):.0%} of the time, on {processes} of {cores} cores. "
        f"--processes {min(cores, 4 * processes)} would spread them over more."
    )


def nothing_fetched(stats: Stats) -> str | None:
    """Why a run that finished brought no page to a callback."""
    if stats.requests_ok or stats.callback_errors or stats.finish_reason != "finished":
        return None
    if stats.recent_failures:
        cause = ": ".join(stats.recent_failures[0])
    elif stats.failed:  # in another run
        cause = by_reason(stats.failed)
    elif stats.skipped:
        cause = ". ".join([f"all was skipped: {by_reason(stats.skipped)}", *hints(stats)])
    elif stats.fetches_ok or stats.files_ok:
        return None  # start_requests did all the work
    else:
        cause = "there is no URL to start from"
    return f"nothing could be fetched: {cause}"


def as_finished(stats: Stats) -> Stats:
    """For judging a run that was meant to stop at a limit."""
    return attrs.evolve(stats, finish_reason="finished")


def has_result(stats: Stats, *, compares: bool) -> bool:
    """Whether an output that got no row in this run is rightly empty.

    It is if there were items, or if pages came and nothing went wrong. With `Changes`, the pass
    must also have been compared and accepted.
    """
    if compares and not stats.changes:
        return False
    went_well = stats.finish_reason in ("finished", "max_pages") and not (
        stats.requests_failed or stats.callback_errors or stats.stage_errors
    )
    came = stats.requests_ok or stats.fetches_ok or stats.files_ok
    return bool(stats.items_scraped or any(stats.changes.values()) or (came and went_well))


def too_many_failures(stats: Stats) -> str | None:
    """That `max_failures` ended the run."""
    if stats.finish_reason != "max_failures":
        return None
    return f"stopped at max_failures, with {counted(stats.requests_failed, 'failed URL')}"


def errors(stats: Stats) -> int:
    """How often the user's code has raised."""
    return stats.callback_errors + stats.stage_errors


def errors_elsewhere(own: Stats, whole: Stats) -> str | None:
    """That this run answers for errors which its log has not shown."""
    if not (count := errors(whole) - errors(own)):
        return None
    return f"{counted(count, 'error')} in callbacks or stages, in an earlier run or another worker"


def mostly_unread(stats: Stats) -> str | None:
    """That a pass which was compared can say nothing of most known items."""
    counts = stats.changes
    kept, seen = counts.get("kept", 0), sum(counts.get(k, 0) for k in _KNOWN_AND_JUDGED)
    has_trouble = counts.get("doubtful") or stats.failed.keys() - reasons.GONE
    if kept > seen and has_trouble and stats.finish_reason == "finished":
        return f"the pages of {kept:,} of the {kept + seen:,} known items could not be read"
    return None


def too_few_items(count: int, min_items: int | None) -> str | None:
    """That a whole crawl has brought fewer than it must."""
    if min_items and count < min_items:
        return f"the crawl gave {counted(count, 'item')}, and min_items is {min_items:,}"
    return None


def no_items(stats: Stats) -> str | None:
    """Pages came but no item did, and no error, filter or stop explains that."""
    was_stopped = stats.pending and stats.finish_reason != "max_pages"  # that one ends a trial run
    explained = stats.items_dropped or errors(stats) or was_stopped
    if stats.requests_ok and not (stats.items_scraped or explained):
        return f"no item came from {counted(stats.requests_ok, 'page')}"
    return None


def empty_fields(stats: Stats) -> list[str]:
    """A line for each field that had no value in any item."""
    return [
        f"the field {name!r} is empty in every item; is its selector stale?"
        for name in stats.empty_fields
    ]


def unmatched_queries(reasons_by_query: Mapping[str, str]) -> list[str]:
    """A line for each of the first few queries that have a reason."""
    lines = [f"{query!r} matched nothing, {why}" for query, why in reasons_by_query.items() if why]
    if (more := len(lines) - _QUERIES_NAMED) > 1:
        lines[_QUERIES_NAMED:] = [f"{more:,} more queries matched nothing"]
    return lines


def unrendered(stats: Stats) -> list[str]:
    """A line for each way in which pages lacked what only the browser brings."""
    lines = {
        f"{counted(stats.empty_shells, 'page')} came as an empty shell, for scripts to fill; "
        '--render auto (render="auto") renders such pages': stats.empty_shells,
        f"scrolling was cut short on {counted(stats.scrolls_cut, 'page')}": stats.scrolls_cut,
    }
    return [line for line, count in lines.items() if count]


def gaps(stats: Stats) -> list[str]:
    """What a run lacks though no URL has failed: fields, links, its pass's end, or the browser."""
    lines = [*empty_fields(stats), *unmatched_queries(stats.unmatched_queries)]
    if stats.changes_due:
        number = stats.pass_number
        lines.append(f"pass {number} is not finished; its changes will come when it finishes")
    return [*lines, *unrendered(stats)]


def problems(own: Stats, totals: Totals, *, expects_items: bool) -> list[str]:
    """What a program's log is told."""
    stats = over_the_pass(own, totals)
    if stats.finish_reason == "already_finished":
        remedies = "use a new frontier_db, recrawl=True or retry_failed=True"
        return [f"this crawl has already finished; {remedies}"]
    found = [
        too_many_failures(own),
        errors_elsewhere(own, stats),
        nothing_fetched(stats) or left_out(stats),
        no_items(stats) if expects_items and not is_partial(totals) else None,
        *gaps(stats),
    ]
    return [problem for problem in found if problem]
