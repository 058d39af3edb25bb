"""What is said when a crawl has ended."""

import attrs

from chaser_trio.stats import Stats, counted

SHOWN_FAILURES = 5


def summary(stats: Stats, *, resumable: bool) -> list[str]:
    lines = str(attrs.evolve(stats, empty_fields=())).splitlines()
    failures = stats.recent_failures[-SHOWN_FAILURES:]
    if failures:
        lines.append("  last failures:" if stats.requests_failed > len(failures) else "  failures:")
        lines += [f"    {url}  {cause}" for url, cause in failures]
    if stats.pending and resumable:
        lines.append("To carry on, run the same command again.")
    elif stats.pending:
        lines.append("To make a crawl resumable, add --state FILE.")
    return lines


def warnings(stats: Stats) -> list[str]:
    lines = [
        f"warning: the field {name!r} is empty in every item; is its selector stale?"
        for name in stats.empty_fields
    ]
    explained = stats.items_dropped or stats.callback_errors or stats.stage_errors
    if stats.requests_ok and not (stats.items_scraped or stats.pending or explained):
        lines.append(f"warning: no item came from {counted(stats.requests_ok, 'page')}")
    if stats.finish_reason == "already_finished":
        lines.append(
            "This crawl has already finished. Use a new --state to start again, "
            "or --retry-failed to try its failures again."
        )
    return lines


def why_nothing_came(stats: Stats) -> str | None:
    if stats.requests_ok or stats.callback_errors or stats.finish_reason != "finished":
        return None
    if stats.recent_failures:
        return ": ".join(stats.recent_failures[0])
    skipped = ", ".join(f"{reason} ({count:,})" for reason, count in stats.skipped.items())
    return f"all was skipped: {skipped}" if skipped else "there is no URL to start from"
