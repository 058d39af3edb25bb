"""What is missing from a job's result and why, in sentences for someone at the live view."""

from collections.abc import Iterator

import attrs

from chaser_trio import diagnosis, reasons
from chaser_trio.api.folder import Record
from chaser_trio.api.models import CrawlRequest
from chaser_trio.api.outcome import shortfall
from chaser_trio.passes.rules import DOUBTFUL, GROUPED
from chaser_trio.stats import Stats, counted
from chaser_trio.urls import without_password


def problems(record: Record, stats: Stats) -> list[str]:
    """The problems of a job that has stopped. While it runs, the next page may solve them."""
    return [*of_the_crawl(record.pass_request, stats), *_of_the_changes(record, stats)]


def _of_the_changes(record: Record, stats: Stats) -> Iterator[str]:
    if record.suspicion:
        yield sentence(f"the changes are withheld, since they look wrong: {record.suspicion}")
        return
    if record.status == "finished" and stats.requests_ok and (cause := shortfall(record, stats)):
        yield sentence(cause)
    is_expected = record.pass_request.changes or record.pass_number > 1
    if is_expected and record.status == "finished" and stats.finish_reason != "finished":
        if stats.changes_due:
            yield "It stopped at a limit, and was not compared."
        elif stats.changes:
            yield "It stopped at a limit, so only what it read is compared, and no item is gone."
    elif record.pass_number > 1 and record.pass_of_state == 1:
        yield "No earlier pass came to its end, so there is none to compare this one with."
    if doubtful := stats.changes.get(DOUBTFUL):
        yield (
            f"{counted(doubtful, 'item')} went unseen, since pages showed something else, such as "
            "a maintenance notice. If the next pass finds the same, they count as gone."
        )
    if not record.found_key and (grouped := stats.changes.get(GROUPED)):
        key = " and ".join(map(repr, record.pass_request.key_names or ["url"]))
        yield (
            f"{grouped:,} different items have the same {key} as another, so each is compared "
            "with the one that was most like it."
        )


def of_the_crawl(request: CrawlRequest, stats: Stats) -> list[str]:
    """What is wrong with the pages and items of a crawl, whatever it is compared with."""
    if nothing := diagnosis.nothing_fetched(stats):
        advice = (reasons.about(name).advice for name in [*stats.failed, *stats.skipped])
        return [sentence(nothing), *filter(None, advice)]
    if request.extract:  # few sites give all that a product or an article can have
        own = tuple(name for name in stats.empty_fields if {name, f"{name}[]"} & {*request.fields})
        stats = attrs.evolve(stats, empty_fields=own)
    found = [diagnosis.left_out(stats, names_flags=False), *diagnosis.empty_fields(stats)]
    found += diagnosis.unmatched_queries(stats.unmatched_queries)
    if stats.empty_shells:
        shells = counted(stats.empty_shells, "page")
        found.append(f"{shells} came empty, for scripts to fill. Automatic rendering runs those")
    if stats.scrolls_cut:
        found.append(f"scrolling was cut short on {counted(stats.scrolls_cut, 'page')}")
    if no_items := diagnosis.no_items(stats):
        if request.extract:
            noun = "lists" if request.extract == "records" else request.extract
            no_items += f": no {noun} were found there"
        found.append(f"{no_items}: nothing matches {request.each!r}" if request.each else no_items)
    if stats.stage_errors:
        errors = counted(stats.stage_errors, "item")
        found.append(
            f"{errors} had no value to be known by, or raised an error: see the server's log"
        )
    return [sentence(problem) for problem in found if problem]


def sentence(text: str) -> str:
    """With a capital and a full stop, and no password."""
    text = " ".join(map(without_password, text.split(" ")))
    return text[0].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
