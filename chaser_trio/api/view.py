"""What clients are told of a job. Any thread may ask."""

from chaser_trio import urls
from chaser_trio.api import passes, schedule
from chaser_trio.api.bottleneck import bottleneck
from chaser_trio.api.folder import Record
from chaser_trio.api.job import Job
from chaser_trio.api.models import JobView, JsonObject
from chaser_trio.api.outcome import counts_of, outcome_of
from chaser_trio.api.problems import problems
from chaser_trio.stats import Stats

_UNDER_WAY = ("pending", "running")


def view_of(job: Job) -> JobView:
    """The latest pass's progress, beside the last good pass's results."""
    record = job.record  # first, so that a job that has ended shows its last counts
    stats, request, key = job.stats(), record.request, passes.key_of(record)
    earlier = record.good if record.good and record.good.number != record.pass_number else None
    latest_changes = job.changes.total if counts_of(record, stats) else None
    return JobView(
        id=job.id,
        name=request.name,
        status=record.status,
        error=record.error,
        created=record.created,
        started=record.started or record.queued,
        ended=record.ended,
        outcome=outcome_of(record, stats)[0],
        next_run=record.due,
        schedule_text=request.schedule and schedule.in_words(request.schedule, request.timezone),
        pass_number=record.pass_number,
        shown_pass=earlier.number if earlier else record.pass_number,
        shown_ended=earlier.ended if earlier else record.ended,
        total=earlier.items if earlier else job.items.total,
        latest_total=job.items.total,
        changes=earlier.changes if earlier else latest_changes,
        key=key,
        key_is_found=key is not None and not record.pass_request.changes,
        bottleneck=bottleneck(stats) if record.status == "running" else None,
        suspect=bool(record.suspicion),
        mends=record.mends,
        mend=_mend(record),
        problems=[] if record.status in _UNDER_WAY else problems(record, stats),
        request=request.shown(),
        stats=_stats(stats, job.paused_seconds),
    )


def matches(job: Job, query: str) -> bool:
    """Whether each word is in the job's id, trapper, URLs, status or outcome."""
    record = job.record
    outcome = outcome_of(record, job.stats())[0] or ""
    seeds = map(urls.without_password, record.request.urls)
    text = " ".join([job.id, record.request.name, record.status, outcome, *seeds]).casefold()
    return all(word in text for word in query.casefold().split())


def _mend(record: Record) -> JsonObject | None:
    if record.request.trapper or not record.mends:
        return None
    selectors = {mend.field: mend.selector for mend in record.mends}
    fields = {name: selectors.get(name, query) for name, query in record.request.fields.items()}
    return {"fields": fields, "each": selectors.get(None, record.request.each)}


def _stats(stats: Stats, paused_seconds: float) -> JsonObject:
    seconds = stats.elapsed - paused_seconds
    return stats.as_dict() | {
        "recent_failures": [
            list(map(urls.without_password, pair)) for pair in stats.recent_failures
        ],
        "requests_per_second": stats.requests_sent / seconds if seconds > 0 else 0.0,
    }
