"""What is missing from a job's result and why, in sentences for someone at the live view."""

from collections.abc import Iterator

from chaser_trio import diagnosis, reasons
from chaser_trio.api.folder import Record
from chaser_trio.passes.rules import DOUBTFUL, GROUPED
from chaser_trio.stats import Stats, counted
from chaser_trio.urls import without_password


def problems(record: Record, stats: Stats) -> list[str]:
    """The problems of a job that has stopped. While it runs, the next page may solve them."""
    return [*_of_the_crawl(record.request.each, stats), *_of_the_changes(record, stats)]


def _of_the_changes(record: Record, stats: Stats) -> Iterator[str]:
    if record.suspicion:
        yield _sentence(f"the changes are withheld, since they look wrong: {record.suspicion}")
    is_expected = record.request.changes or record.pass_number > 1
    if is_expected and record.status == "finished" and stats.finish_reason != "finished":
        if stats.changes_due:
            yield "It stopped at a limit, and was not compared."
        elif stats.changes:
            yield "It stopped at a limit, so only what it read is compared, and no item is gone."
    elif record.pass_number > 1 and record.pass_of_state == 1:
        yield "The pass before stopped at a limit, so there is none to compare this one with."
    if not record.suspicion and (doubtful := stats.changes.get(DOUBTFUL)):
        yield (
            f"Pages answered with something else than before, so {counted(doubtful, 'item')} "
            "went unseen. If the next pass finds the same, they are gone."
        )
    if grouped := stats.changes.get(GROUPED):
        key = " and ".join(map(repr, record.request.key_names or ["url"]))
        yield f"{grouped:,} items that differ share their {key}, so they are compared as groups."


def _of_the_crawl(each: str | None, stats: Stats) -> list[str]:
    if nothing := diagnosis.nothing_fetched(stats):
        advice = (reasons.about(name).advice for name in [*stats.failed, *stats.skipped])
        return [_sentence(nothing), *filter(None, advice)]
    found = [diagnosis.left_out(stats), *diagnosis.empty_fields(stats)]
    found += diagnosis.unmatched_queries(stats.unmatched_queries)
    if stats.empty_shells:
        shells = counted(stats.empty_shells, "page")
        found.append(f"{shells} came empty, for scripts to fill. Automatic rendering runs those")
    if no_items := diagnosis.no_items(stats):
        found.append(f"{no_items}: nothing matches {each!r}" if each else no_items)
    if stats.stage_errors:
        errors = counted(stats.stage_errors, "item")
        found.append(f"{errors} had no key to be compared by, or failed in a stage: see the log")
    return [_sentence(problem) for problem in found if problem]


def _sentence(text: str) -> str:
    text = " ".join(map(without_password, text.split(" ")))
    return text[0].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
