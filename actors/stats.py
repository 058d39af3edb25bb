"""Stats: folds the other actors' events into counters, from which snapshots are taken."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Any

import anyio

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Receiver, drain
from chaser_trio.config import CrawlConfig
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import CALLBACK_ERROR
from chaser_trio.runtime import Clock, call, nursery
from chaser_trio.stats import BUSIEST_HOSTS, LATENCY_BUCKETS, RECENT_FAILURES, Stats

_COUNTED_HOSTS = 2_000


class Scoreboard:
    """Only the stats actor folds into it. A snapshot is made when asked for, from any thread."""

    def __init__(self, clock: Clock, channels: Mapping[str, Receiver[Any]]) -> None:
        self._clock, self._channels = clock, channels
        self._started = clock()
        self._ended: tuple[float, str] | None = None
        self._counts: Counter[str] = Counter()
        self._statuses: Counter[int] = Counter()
        self._reasons: dict[str, Counter[str]] = {"failed": Counter(), "skipped": Counter()}
        self._hosts: Counter[str] = Counter()
        self._failures: deque[tuple[str, str]] = deque(maxlen=RECENT_FAILURES)
        self._latencies: deque[float] = deque(maxlen=1_000)
        self._latency_counts = [0] * len(LATENCY_BUCKETS)
        self._latency_sum = 0.0
        self._empty_fields: tuple[str, ...] = ()
        self._gauges = m.Gauges()

    def fold(self, events: m.Events) -> None:
        for event in events:
            match event:
                case m.Gauges():
                    self._gauges = event
                case m.Tried():
                    self._tried(event)
                case m.Ended():
                    self._url_ended(event)
                case m.Written():
                    self._counts["items_scraped"] += event.scraped
                    self._counts["items_dropped"] += event.dropped
                    self._counts["stage_errors"] += event.stage_errors
                    self._empty_fields = event.empty_fields
                case m.Skipped():
                    self._reasons["skipped"].update(event.by_reason)

    def end(self, reason: str | None = None) -> None:
        """Stop the clock. A `reason` overrides the frontier's."""
        self._ended = (self._clock(), reason or self._gauges.finish_reason or "finished")

    def _tried(self, event: m.Tried) -> None:
        counts, attempt = self._counts, event.attempt
        counts["retries"] += event.retried
        counts["cache_hits"] += attempt.from_cache
        if not attempt.used_network:
            return
        counts["requests_sent"] += 1
        counts["bytes_downloaded"] += 0 if attempt.from_cache else attempt.size
        if attempt.status and attempt.status >= 400:
            self._statuses[attempt.status] += 1
            counts["request_errors"] += 1
        elif attempt.fault:
            counts["timeouts" if attempt.fault is Fault.TIMEOUT else "request_errors"] += 1
        self._latencies.append(attempt.took)
        self._latency_sum += attempt.took
        self._latency_counts[bisect_left(LATENCY_BUCKETS, attempt.took)] += 1
        self._hosts[event.host] += 1
        if len(self._hosts) > _COUNTED_HOSTS:
            self._hosts = Counter(dict(self._hosts.most_common(_COUNTED_HOSTS // 2)))

    def _url_ended(self, event: m.Ended) -> None:
        outcome = event.outcome
        if outcome.state == "done":
            self._counts["requests_ok"] += 1
            return
        self._reasons[outcome.state][outcome.reason] += 1
        if outcome.state == "failed":
            self._counts["requests_failed"] += 1
            self._counts["callback_errors"] += outcome.reason == CALLBACK_ERROR
            cause = f"{outcome.reason}: {outcome.detail}" if outcome.detail else outcome.reason
            self._failures.append((event.url, cause))

    def snapshot(self) -> Stats:
        now, reason = self._ended or (self._clock(), None)
        gauges = m.Gauges(pending=self._gauges.pending) if reason else self._gauges
        latencies = sorted(self._latencies.copy()) or [0.0]
        counts: dict[str, Any] = dict(self._counts)
        next_at = gauges.next_request_at
        return Stats(
            **counts,
            errors_by_status=dict(self._statuses),
            failed=dict(self._reasons["failed"]),
            skipped={why: n for why, n in dict(self._reasons["skipped"]).items() if n > 0},
            recent_failures=tuple(self._failures),
            busiest_hosts=dict(self._hosts.copy().most_common(BUSIEST_HOSTS)),
            empty_fields=self._empty_fields,
            pending=gauges.pending,
            in_flight=gauges.in_flight,
            limited_by=gauges.limited_by,
            next_request_in=None if next_at is None else max(next_at - now, 0),
            channels={name: _fill(channel) for name, channel in self._channels.items()},
            elapsed=now - self._started,
            latency_p50=latencies[len(latencies) // 2],
            latency_p95=latencies[len(latencies) * 95 // 100],
            latency_p99=latencies[len(latencies) * 99 // 100],
            latency_sum=self._latency_sum,
            latency_counts=tuple(self._latency_counts),
            finish_reason=reason,
        )


def _fill(channel: Receiver[Any]) -> float:
    statistics = channel.statistics()
    return statistics.current_buffer_used / statistics.max_buffer_size


async def run_stats(
    config: CrawlConfig,
    board: Scoreboard,
    on_stats: Callable[[Stats], Any] | None,
    events: Receiver[m.Events],
) -> None:
    """Report at each interval, and once more when `events` is closed.

    Reports run in a task of their own, so a slow or raising `on_stats` never holds up the crawl.
    """

    async def report() -> None:
        stats = board.snapshot()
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
            for batch in (first, *drain(events)):
                board.fold(batch)
        group.cancel_scope.cancel()
    board.end()
    await report()
