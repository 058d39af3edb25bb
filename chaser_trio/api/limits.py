"""What is left of a job's limits. The engine counts one run, and a job all the runs of its pass."""

from pathlib import Path

from chaser_trio.api.folder import Record
from chaser_trio.settings.fields import Settings
from chaser_trio.state.sqlite.outcomes import outcomes_in
from chaser_trio.stats import Stats

LIMITS = ("max_items", "max_pages", "max_seconds", "max_failures")


def remaining(settings: Settings, record: Record, earlier: Stats, pages: int) -> dict[str, float]:
    """Of each limit that is set, after the earlier runs and their `pages`."""
    used = {
        "max_items": earlier.items_scraped,
        "max_pages": pages,
        "max_seconds": earlier.elapsed,
        "max_failures": 0 if record.retry_failed else earlier.requests_failed,
    }
    return {name: limit - used[name] for name in LIMITS if (limit := getattr(settings, name))}


def pages_used(record: Record, state: Path) -> int:
    """The pages that count towards `max_pages`. Failures that will be retried do not. It blocks."""
    with outcomes_in(state) as outcomes:
        failed = 0 if record.retry_failed else sum(outcomes.reasons("failed").values())
        sitemaps = outcomes.count_sitemaps() if record.pass_request.sitemap else 0
        return outcomes.count_answered() + failed - sitemaps
