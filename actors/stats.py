"""Stats: folds the other actors' events into counters, and publishes a copy after each turn."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Self, TypeVar

import anyio
from msgspec import Struct, field
from msgspec.structs import astuple

from chaser_trio import totals
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Latest, Receiver, drain
from chaser_trio.config import CrawlConfig
from chaser_trio.extract.query import misses
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import CALLBACK_ERROR, PARSER_DIED, Outcome
from chaser_trio.runtime.tasks import call, nursery
from chaser_trio.stats import BUSIEST_HOSTS, LATENCY_BUCKETS, RECENT_FAILURES, Stats

COUNTED_HOSTS = 2_000
LATENCIES = 1_000
RATE_SECONDS = 3

Key = TypeVar("Key")


def _tally() -> dict[Key, int]:
    return defaultdict(int)


class Counters(Struct):
    """Cheap to copy. The percentiles and rankings of `Stats` are worked out only on demand."""

    started: float
    ended: tuple[float, str] | None = None
    gauges: m.Gauges = m.Gauges()
    pass_state: m.PassState = m.PassState()
    channels: Mapping[str, float] = {}
    own_skips: frozenset[str] = frozenset()
    empty_fields: tuple[str, ...] = ()
    totals: Mapping[str, int] = {}  # of the pass, if this run may not be all of it
    misses: dict[str, str] = field(default_factory=dict)
    latency_sum: float = 0.0
    callback_seconds: float = 0.0
    counts: dict[str, int] = field(default_factory=_tally)  # by the name of a field of `Stats`
    statuses: dict[int, int] = field(default_factory=_tally)
    failed: dict[str, int] = field(default_factory=_tally)
    skipped: dict[str, int] = field(default_factory=_tally)
    fetches_failed: dict[str, int] = field(default_factory=_tally)
    files_failed: dict[str, int] = field(default_factory=_tally)
    received: deque[tuple[float, int]] = field(default_factory=deque)  # lately: when, file bytes
    hosts: dict[str, int] = field(default_factory=_tally)
    failures: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=RECENT_FAILURES))
    latencies: deque[float] = field(default_factory=lambda: deque(maxlen=LATENCIES))
    latency_counts: list[int] = field(default_factory=lambda: [0] * len(LATENCY_BUCKETS))

    def copy(self) -> Self:
        """One that later events leave alone."""
        values = astuple(self)
        return type(self)(*(each.copy() if hasattr(each, "copy") else each for each in values))

    def fold(self, event: m.Event) -> None:
        """Count one event."""
        match event:
            case m.Tried():
                self._tried(event)
            case m.Ended():
                self._url_ended(event)
            case m.Written():
                self.counts["items_scraped"] += event.scraped
                self.counts["items_dropped"] += event.dropped
                self.counts["stage_errors"] += event.stage_errors
                self.empty_fields = event.empty_fields
            case m.Counted(counts):
                self.totals, self.misses = counts, totals.queries(counts)
                self.empty_fields = totals.empty_fields(counts)
            case m.Gauges():
                self.gauges = event
            case m.PassState():
                self.pass_state = event
            case m.Answered(outcome) if outcome.state == "done":
                self.counts["fetches_ok"] += 1
            case m.Answered(outcome):
                self.fetches_failed[outcome.reason] += 1
            case m.Receiving():
                self._receiving(event)
            case m.FileEnded(_, outcome) if outcome.state == "done":
                self.counts["files_ok"] += 1
            case m.FileEnded(url, outcome):
                self.files_failed[outcome.reason] += 1
                self._note_failure(url, outcome)
            case m.Skipped():
                self.counts["duplicates"] += event.duplicates
                for reason, count in event.by_reason.items():
                    self.skipped[reason] += count

    def _tried(self, event: m.Tried) -> None:
        counts, attempt = self.counts, event.attempt
        counts["retries"] += event.retried
        counts["cache_hits"] += attempt.from_cache
        if attempt.rendered or attempt.passed_over:
            counts["rendered" if attempt.rendered else "renderings_spared"] += 1
            counts["scrolls_cut"] += bool(attempt.scroll_cut)
        if not attempt.used_network:
            return
        counts["requests_sent"] += 1
        counts["bytes_downloaded"] += 0 if attempt.from_cache else attempt.size
        if attempt.status and attempt.status >= 400:
            self.statuses[attempt.status] += 1
            counts["request_errors"] += 1
        elif attempt.fault:
            counts["timeouts" if attempt.fault is Fault.TIMEOUT else "request_errors"] += 1
        self.latencies.append(attempt.took)
        self.latency_sum += attempt.took
        self.latency_counts[bisect_left(LATENCY_BUCKETS, attempt.took)] += 1
        self.hosts[event.host] += 1
        if len(self.hosts) > COUNTED_HOSTS:
            self.hosts = defaultdict(int, Counter(self.hosts).most_common(COUNTED_HOSTS // 2))

    def _url_ended(self, event: m.Ended) -> None:
        outcome = event.outcome
        self.callback_seconds += event.callback_seconds
        misses.merge(self.misses, event.misses)
        if outcome.state == "done":
            self.counts["requests_ok"] += 1
            self.counts["empty_shells"] += outcome.is_shell
        elif outcome.state == "skipped":
            self.skipped[outcome.reason] += 1
            if outcome.is_users_skip and outcome.reason not in self.own_skips:
                self.own_skips |= {outcome.reason}
        else:
            self.failed[outcome.reason] += 1
            self.counts["requests_failed"] += 1
            self.counts["callback_errors"] += outcome.reason in (CALLBACK_ERROR, PARSER_DIED)
            self._note_failure(event.url, outcome)

    def _note_failure(self, url: str, outcome: Outcome) -> None:
        cause = f"{outcome.reason}: {outcome.detail}" if outcome.detail else outcome.reason
        self.failures.append((url, cause))

    def _receiving(self, event: m.Receiving) -> None:
        self.counts["bytes_downloaded"] += event.count
        self.counts["file_bytes"] += event.count
        self.received.append((event.at, event.count))
        while self.received[0][0] < event.at - RATE_SECONDS:
            self.received.popleft()

    def _file_rate(self, now: float) -> float:
        recent = sum(count for at, count in self.received if at > now - RATE_SECONDS)
        return (
            recent / min(RATE_SECONDS, now - self.started) if recent and now > self.started else 0
        )

    def snapshot(self, now: float) -> Stats:
        """The public form."""
        now, reason = self.ended or (now, None)
        gauges = m.Gauges(pending=self.gauges.pending) if reason else self.gauges
        latencies, next_at = sorted(self.latencies) or [0.0], gauges.next_request_at
        return Stats(
            **self.counts,
            errors_by_status=dict(self.statuses),
            failed=dict(self.failed),
            skipped={reason: count for reason, count in self.skipped.items() if count > 0},
            fetches_failed=dict(self.fetches_failed),
            files_failed=dict(self.files_failed),
            file_bytes_per_second=0 if reason else self._file_rate(now),
            own_skips=tuple(sorted(self.own_skips)),
            recent_failures=tuple(self.failures),
            busiest_hosts=dict(Counter(self.hosts).most_common(BUSIEST_HOSTS)),
            empty_fields=self.empty_fields,
            unmatched_queries={query: why for query, why in self.misses.items() if why},
            pending=gauges.pending,
            in_flight=gauges.in_flight,
            limited_by=gauges.limited_by,
            next_request_in=None if next_at is None else max(next_at - now, 0),
            channels=dict(self.channels),
            elapsed=now - self.started,
            callback_seconds=self.callback_seconds,
            latency_p50=latencies[len(latencies) // 2],
            latency_p95=latencies[len(latencies) * 95 // 100],
            latency_p99=latencies[len(latencies) * 99 // 100],
            latency_sum=self.latency_sum,
            latency_counts=tuple(self.latency_counts),
            finish_reason=reason,
            pass_number=self.pass_state.pass_number,
            changes=dict(self.pass_state.changes),
            changes_due=self.pass_state.changes_due,
        )


async def run_stats(
    config: CrawlConfig,
    published: Latest[Counters],
    fill_levels: Callable[[], Mapping[str, float]],
    on_stats: Callable[[Stats], object] | None,
    events: Receiver[m.Events],
) -> None:
    """Report at each interval, and once more when `events` is closed.

    Reports run in a task of their own, so a slow or raising `on_stats` never holds up the crawl.
    """
    counters = published.value.copy()

    async def report() -> None:
        stats = counters.snapshot(config.clock())
        config.log.info(
            "stats", pages=stats.requests_ok, items=stats.items_scraped, pending=stats.pending
        )
        try:
            if on_stats:
                await call(on_stats, stats)
        except Exception as error:
            config.log.error("on_stats error", exc_info=error)

    async def report_at_intervals() -> None:
        while True:
            await anyio.sleep(config.settings.stats_interval)
            await report()

    async with nursery() as group:
        group.start_soon(report_at_intervals)
        async for first in events:
            for event in chain(first, *drain(events)):
                counters.fold(event)
            counters.channels = fill_levels()
            published.value = counters.copy()
        group.cancel_scope.cancel()
    counters.ended = (config.clock(), counters.gauges.finish_reason or "finished")
    published.value = counters
    await report()
