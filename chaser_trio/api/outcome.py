"""How a job's pass has turned out, and what is told of it. Only a good one goes on show."""

import json
from itertools import islice

from chaser_trio import diagnosis
from chaser_trio.alerts.notice import EXAMPLES, Notice, change_in_words
from chaser_trio.api import passes
from chaser_trio.api.folder import Record
from chaser_trio.api.items import Rows
from chaser_trio.api.models import Outcome
from chaser_trio.api.results import KINDS_OF_CHANGE
from chaser_trio.stats import Stats


def outcome_of(record: Record, stats: Stats) -> tuple[Outcome | None, str | None]:
    """The outcome of the latest pass, or None while it is under way; and what went wrong."""
    if record.status in ("cancelled", "failed"):
        return record.status, record.error
    if record.status != "finished":
        return None, None
    if record.suspicion:
        return "suspect", record.suspicion
    cause = (
        diagnosis.nothing_fetched(diagnosis.as_finished(stats))
        or diagnosis.too_many_failures(stats)
        or shortfall(record, stats)
    )
    return ("failed", cause) if cause else ("good", None)


def shortfall(record: Record, stats: Stats) -> str | None:
    """That a pass which fetched pages still brought too little to stand for the site."""
    too_few = diagnosis.too_few_items(stats.items_scraped, record.min_items)
    return diagnosis.mostly_unread(stats) or too_few


def counts_of(record: Record, stats: Stats) -> dict[str, int] | None:
    """How many items are new, changed and gone, once a later pass has ended and was compared."""
    counts = {kind: stats.changes.get(kind, 0) for kind in KINDS_OF_CHANGE}
    is_compared = record.ended and record.pass_of_state > 1 and stats.changes
    # "Nothing has changed" would be false comfort from a pass that read no page.
    return counts if is_compared and (stats.requests_ok or any(counts.values())) else None


def notice_of(record: Record, stats: Stats, changes: Rows) -> Notice | None:
    """None for a pass that is quiet or cancelled, and for the first good one. This blocks."""
    outcome, cause = outcome_of(record, stats)
    counts = counts_of(record, stats) or {}
    has_news = any(counts.values())
    if outcome in (None, "cancelled") or (outcome == "good" and not (has_news and record.good)):
        return None
    key = passes.key_of(record) or ()
    rows = map(json.loads, islice(changes.lines(), EXAMPLES if has_news else 0))
    advice = ["Selectors that would mend it are proposed on its page."] if record.mends else []
    return Notice(
        kind="changes" if outcome == "good" else "suspect" if outcome == "suspect" else "failed",
        subject=record.request.name,
        counts=counts,
        examples=[change_in_words(row, key) for row in rows],
        cause="\n".join([cause, *advice]) if cause else "",
    )
