"""What all runs and workers of a pass have counted, so that a kill changes nothing in its verdict.

Totals are numbers by name, such as `{"stage_errors": 1, "filled title": 3}`. A page's share is
committed with the page, so a page that is done again counts once. They only add up, which lets
workers share them, and a store need not know what a name means.

An error fails one run: its own, or the next if that one was killed or interrupted. So a run that
gives its verdict has the store forget what `told` names.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import attrs

from chaser_trio.extract.query import misses
from chaser_trio.policy.outcome import CALLBACK_ERROR, PARSER_DIED, Outcome
from chaser_trio.stats import Stats

Totals = Mapping[str, int]

FROM_THE_START = "from the start"  # absent if a version that kept no totals began the pass
UNJUDGED = "unjudged"  # pages that have ended since a run last finished the crawl

_ERRORS = ("callback_errors", "stage_errors")
_COUNTS = ("requests_ok", "items_scraped", "items_dropped", "empty_shells", "scrolls_cut", *_ERRORS)
_RAISED = (CALLBACK_ERROR, PARSER_DIED)


def of_page(outcome: Outcome, left_out: Mapping[str, int], *, is_scroll_cut: bool) -> Totals:
    """Failures and skips are not among them, if the state has a record: see `with_outcomes`."""
    counts = {f"skipped {reason}": count for reason, count in left_out.items()}
    counts[UNJUDGED], counts["scrolls_cut"] = 1, int(is_scroll_cut)
    if outcome.state == "done":
        counts["requests_ok"], counts["empty_shells"] = 1, int(outcome.is_shell)
    elif outcome.state == "failed":
        counts["callback_errors"] = int(outcome.reason in _RAISED)
    elif outcome.is_users_skip:
        counts[f"own {outcome.reason}"] = 1
    if outcome.is_duplicate:
        counts[f"skipped {outcome.reason}"] = 1 + left_out.get(outcome.reason, 0)
    return counts


def of_failed_file(reason: str) -> Totals:
    """Several pages may wait for a file, so it is counted apart from them."""
    return {f"file {reason}": 1}


def of_selectors(is_empty: Mapping[str, bool], missed: Mapping[str, str]) -> Totals:
    """Of these it matters only whether they are there, so they may be added again."""
    names = [f"{'empty' if empty else 'filled'} {name}" for name, empty in is_empty.items()]
    names += [f"query {reason}\n{query}" for query, reason in missed.items()]
    return dict.fromkeys(names, 1)


def with_outcomes(totals: Totals, outcomes: Mapping[tuple[str, str], int]) -> Totals:
    """With the state's own count of URLs by state and reason, which knows what a retry mended."""
    counts = Counter(totals)
    counts.update({f"{state} {reason}": count for (state, reason), count in outcomes.items()})
    counts["requests_ok"] = sum(named(counts, "done").values())
    still_failed = sum(counts[f"failed {reason}"] for reason in _RAISED)
    counts["callback_errors"] = min(counts["callback_errors"], still_failed)
    return +counts


def told(finish_reason: str | None) -> tuple[str, ...]:
    """The names of what a run has answered for, once it has ended in order."""
    if finish_reason == "already_finished":  # it has said no more than that
        return ()
    return (*_ERRORS, UNJUDGED) if finish_reason == "finished" else _ERRORS


def failed_files(totals: Totals) -> list[str]:
    """The names that `retry_failed` outdates, since those files may come now."""
    return [f"file {reason}" for reason in named(totals, "file")]


def is_partial(totals: Totals) -> bool:
    """Whether some pages were not counted, so that nothing follows from what is missing."""
    return bool(totals) and FROM_THE_START not in totals


def fields(totals: Totals) -> dict[str, bool]:
    """For each field, whether it was empty in every item."""
    empty, filled = sorted(named(totals, "empty")), named(totals, "filled")
    return dict.fromkeys(empty, True) | dict.fromkeys(filled, False)


def empty_fields(totals: Totals) -> tuple[str, ...]:
    """Those that were empty in every item."""
    return tuple(name for name, empty in fields(totals).items() if empty)


def queries(totals: Totals) -> dict[str, str]:
    """See `extract/query/misses.py`."""
    known: dict[str, str] = {}
    for name in sorted(named(totals, "query")):
        reason, _, query = name.partition("\n")
        misses.merge(known, {query: reason})
    return misses.certain(known) if is_partial(totals) else known


def over_the_pass(stats: Stats, totals: Totals) -> Stats:
    """A run's stats, raised to the totals in all that its end is judged by.

    They are never lowered: a run may have seen what was not committed, or belongs to no page.
    """
    failed = _larger(stats.failed, named(totals, "failed"))
    counts: dict[str, Any] = {
        name: max(getattr(stats, name), totals.get(name, 0)) for name in _COUNTS
    }
    return attrs.evolve(
        stats,
        **counts,
        requests_failed=sum(failed.values()),
        failed=failed,
        skipped=_larger(stats.skipped, named(totals, "skipped")),
        own_skips=tuple(sorted({*stats.own_skips, *named(totals, "own")})),
        files_failed=_larger(stats.files_failed, named(totals, "file")),
    )


def named(totals: Totals, kind: str) -> dict[str, int]:
    """Those whose names start with these words, by the rest of the name."""
    start = f"{kind} "
    return {name.removeprefix(start): n for name, n in totals.items() if name.startswith(start)}


def _larger(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return dict(Counter(first) | Counter(second))
