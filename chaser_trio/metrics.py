"""Prometheus metrics. They are read from snapshots at each scrape, so a crawl pays nothing."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import accumulate

from msgspec import Struct

from chaser_trio.runtime.extras import needs_extra
from chaser_trio.stats import LATENCY_BUCKETS, Stats, combined

with needs_extra("metrics", "ChaserMetrics"):
    from prometheus_client import CollectorRegistry, Metric, generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
    from prometheus_client.utils import floatToGoString

__all__ = ["ChaserMetrics"]

Read = Callable[[], Stats]


class ChaserMetrics:
    """For `Engine(metrics=...)`. Without a `registry` to join, it makes one of its own."""

    def __init__(self, *, registry: CollectorRegistry | None = None) -> None:
        # An entry is replaced and never changed, since a scrape may come from another thread.
        self._jobs: dict[str, tuple[Stats, tuple[Read, ...]]] = {}
        self.registry = registry or CollectorRegistry()
        self.registry.register(self)

    def watch(self, job: str, read: Read) -> None:
        """Add a run to a job's series. The engine calls this."""
        ended, runs = self._jobs.get(job, (Stats(), ()))
        running = []
        for run in runs:
            if (stats := run()).finish_reason:
                ended = combined(ended, stats)
            else:
                running.append(run)
        self._jobs[job] = (ended, (*running, read))

    def forget(self, job: str) -> None:
        """Drop a job's series."""
        self._jobs.pop(job, None)

    def render(self) -> bytes:
        """The registry in Prometheus's text format."""
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        """Every series as of now. The registry calls this at each scrape."""
        jobs = {
            job: reduce(combined, (run() for run in runs), ended)
            for job, (ended, runs) in self._jobs.copy().items()
        }
        yield from (series.family(jobs) for series in _SERIES)
        yield _durations(jobs)


class _Series(Struct, frozen=True):
    kind: type[CounterMetricFamily | GaugeMetricFamily]
    name: str
    help: str
    read: Callable[[Stats], float | Mapping[str, float] | Mapping[int, int]]
    label: str | None = None  # what the keys are, if `read` gives a mapping

    def family(self, jobs: Mapping[str, Stats]) -> Metric:
        family = self.kind(self.name, self.help, labels=["job", *filter(None, [self.label])])
        for job, stats in jobs.items():
            value = self.read(stats)
            if isinstance(value, Mapping):
                for key, each in value.items():
                    family.add_metric([job, str(key)], each)
            else:
                family.add_metric([job], value)
        return family


def _results(stats: Stats) -> dict[str, float]:
    ok = stats.requests_sent - stats.timeouts - stats.request_errors
    return {"ok": ok, "timeout": stats.timeouts, "error": stats.request_errors}


_SERIES = (
    _Series(
        CounterMetricFamily, "chaser_requests_total", "Tries on the network.", _results, "result"
    ),
    _Series(
        CounterMetricFamily,
        "chaser_items_scraped_total",
        "Items that passed the whole pipeline.",
        lambda stats: stats.items_scraped,
    ),
    _Series(
        CounterMetricFamily,
        "chaser_bytes_downloaded_total",
        "Bytes of bodies, after decompression.",
        lambda stats: stats.bytes_downloaded,
    ),
    _Series(
        CounterMetricFamily,
        "chaser_http_errors_total",
        "Answers with a status of 400 or more.",
        lambda stats: stats.errors_by_status,
        "status_code",
    ),
    _Series(
        GaugeMetricFamily,
        "chaser_frontier_queue_size",
        "Requests that wait in the frontier.",
        lambda stats: stats.pending,
    ),
    _Series(
        GaugeMetricFamily,
        "chaser_channel_fill_ratio",
        "How full the channel into an actor is, from 0 to 1.",
        lambda stats: stats.channels,
        "channel",
    ),
    _Series(
        GaugeMetricFamily,
        "chaser_request_duration_seconds_p99",
        "The 99th percentile of the latest thousand tries.",
        lambda stats: stats.latency_p99,
    ),
)


def _durations(jobs: Mapping[str, Stats]) -> Metric:
    family = HistogramMetricFamily(
        "chaser_request_duration_seconds", "How long a try took, body included.", labels=["job"]
    )
    for job, stats in jobs.items():
        bounds, counts = map(floatToGoString, LATENCY_BUCKETS), accumulate(stats.latency_counts)
        family.add_metric([job], list(zip(bounds, counts, strict=True)), stats.latency_sum)
    return family
