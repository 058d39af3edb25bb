"""An immutable picture of one run of a crawl."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

import attrs

LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, float("inf"))
RECENT_FAILURES = 20
BUSIEST_HOSTS = 10

_GAUGES = (
    "pass_number",
    "pending",
    "in_flight",
    "file_bytes_per_second",
    "latency_p50",
    "latency_p95",
    "latency_p99",
)
_TALLIES = (
    "errors_by_status",
    "failed",
    "skipped",
    "fetches_failed",
    "files_failed",
    "busiest_hosts",
)


@attrs.frozen(kw_only=True)
class Stats:
    """A snapshot of a crawl. Counts are for this run, and leave out robots.txt."""

    requests_sent: int = 0
    """Tries on the network, redirect hops and retries included."""
    requests_ok: int = 0
    """Pages that reached their callback."""
    requests_failed: int = 0
    """URLs given up."""
    retries: int = 0
    """Tries that were followed by another."""
    timeouts: int = 0
    """Tries that timed out."""
    request_errors: int = 0
    """Tries that ended in another fault, or in a status of 400 or more."""
    cache_hits: int = 0
    """Responses that came from the cache."""
    rendered: int = 0
    """Responses that the browser made."""
    renderings_spared: int = 0
    """Pages that `render="auto"` did not render, since that added nothing to similar pages."""
    empty_shells: int = 0
    """Pages that were not rendered, though they have little but scripts."""
    scrolls_cut: int = 0
    """Pages whose scrolling did not bring all: see `Response.scroll_cut`."""
    duplicates: int = 0
    """Requests of your own that were not sent, since an equal one had been made before."""
    items_scraped: int = 0
    """Items that passed all stages."""
    items_dropped: int = 0
    """Items that a stage dropped."""
    callback_errors: int = 0
    """URLs that failed because a callback, an errback or a hook raised."""
    stage_errors: int = 0
    """Items at which a stage raised."""
    bytes_downloaded: int = 0
    """Bytes of bodies, after decompression."""
    errors_by_status: Mapping[int, int] = attrs.field(factory=dict)
    """Tries that ended in a status of 400 or more, by status."""
    failed: Mapping[str, int] = attrs.field(factory=dict)
    """URLs that failed, by reason."""
    skipped: Mapping[str, int] = attrs.field(factory=dict)
    """URLs that were skipped, by reason."""
    own_skips: tuple[str, ...] = ()
    """The reasons in `skipped` that your own code gave, by raising `Skip`."""
    fetches_ok: int = 0
    """Calls of `fetch` that brought a response. They are not counted as pages."""
    fetches_failed: Mapping[str, int] = attrs.field(factory=dict)
    """Calls of `fetch` that failed, by reason."""
    files_ok: int = 0
    """Downloads that brought a file, or found it unchanged."""
    files_failed: Mapping[str, int] = attrs.field(factory=dict)
    """Downloads that failed, by reason."""
    file_bytes: int = 0
    """The part of `bytes_downloaded` that went to files, finished or not."""
    file_bytes_per_second: float = 0.0
    """How fast `file_bytes` has grown in the last three seconds."""
    recent_failures: tuple[tuple[str, str], ...] = ()
    """URL and cause, the latest last."""
    busiest_hosts: Mapping[str, int] = attrs.field(factory=dict)
    """The ten hosts with the most tries, and their numbers."""
    empty_fields: tuple[str, ...] = ()
    """Fields that were empty in every item so far, with those of the pass's other runs."""
    unmatched_queries: Mapping[str, str] = attrs.field(factory=dict)
    """Queries of `follow_all` that gave no link so far, and any that lack a `tbody`; with why."""
    pass_number: int = 1
    """Which pass over the state this run belongs to."""
    changes: Mapping[str, int] = attrs.field(factory=dict)
    """Once `Changes` has compared the pass: new, changed, gone, unchanged, kept and duplicates.

    If there are any, also doubtful (among the kept), avoided, grouped (they share a key), reread
    (only an upgrade made them differ), copies (another URL of their page gave them), and joined
    (among the unchanged: an earlier pass may have had them, where it was not compared).
    """
    changes_due: bool = False
    """Whether `Changes` has yet to give this pass's rows."""
    pending: int = 0
    """Requests that wait in the frontier."""
    in_flight: int = 0
    """Requests that are being fetched."""
    limited_by: str | None = None
    """What holds back the next request."""
    next_request_in: float | None = None
    """Seconds until the next request, when a delay holds it back."""
    channels: Mapping[str, float] = attrs.field(factory=dict)
    """How full each actor's inbox is, from 0 to 1."""
    elapsed: float = 0.0
    """Seconds since the run began."""
    callback_seconds: float = 0.0
    """Seconds for which callbacks ran, in all processes, without the time that they awaited."""
    latency_p50: float = 0.0
    """The median of the latest thousand tries, in seconds."""
    latency_p95: float = 0.0
    """The 95th percentile of the latest thousand tries, in seconds."""
    latency_p99: float = 0.0
    """The 99th percentile of the latest thousand tries, in seconds."""
    latency_sum: float = 0.0
    """Seconds that all tries took together."""
    latency_counts: tuple[int, ...] = (0,) * len(LATENCY_BUCKETS)
    """How many tries fell in each bucket of the latency histogram."""
    finish_reason: str | None = None
    """None while the crawl runs, and then why it ended."""

    @property
    def requests_per_second(self) -> float:
        """`requests_sent` over the whole of `elapsed`."""
        return self.requests_sent / self.elapsed if self.elapsed else 0.0

    def as_dict(self) -> dict[str, Any]:
        """All fields and `requests_per_second`, as values that `json.dumps` takes."""
        return attrs.asdict(self) | {"requests_per_second": self.requests_per_second}

    def __str__(self) -> str:
        state = (self.finish_reason or "running").replace("_", " ")
        lines = [
            f"{state}: {counted(self.requests_ok, 'page')}, {counted(self.items_scraped, 'item')} "
            f"in {self.elapsed:.1f} s ({self.requests_per_second:.1f} requests/s)"
        ]
        lines += [f"  {label}: {text}" for label, text in self._remarks().items() if text]
        return "\n".join(lines)

    def _remarks(self) -> dict[str, object]:
        return {
            "pending": self.pending,
            "from the cache": self.cache_hits,
            "fetched for callbacks": self.fetches_ok,
            "files": self.files_ok and f"{self.files_ok:,} ({in_bytes(self.file_bytes)} received)",
            "rendered": self.rendered,
            "not rendered, as that added nothing to similar pages": self.renderings_spared,
            "retries": self.retries,
            "duplicate requests": self.duplicates,
            "items dropped": self.items_dropped,
            "stage errors": self.stage_errors,
            f"pass {self.pass_number}": self.changes and changes_in_words(self.changes),
            "failed": by_reason(self.failed),
            "failed for callbacks": by_reason(self.fetches_failed),
            "failed files": by_reason(self.files_failed),
            "skipped": by_reason(self.skipped),
            "empty in every item (a stale selector?)": ", ".join(self.empty_fields),
        }


def combined(earlier: Stats, later: Stats) -> Stats:
    """Two runs as one: the counts of both, and the gauges of the later."""
    counts: dict[str, Any] = {
        field.name: getattr(earlier, field.name) + getattr(later, field.name)
        for field in attrs.fields(Stats)
        if field.type in (int, float) and field.name not in _GAUGES
    }
    for name in _TALLIES:
        tally = Counter(getattr(earlier, name)) + Counter(getattr(later, name))
        counts[name] = dict(tally.most_common(BUSIEST_HOSTS if name == "busiest_hosts" else None))
    # A run that has ended knows of the earlier ones' queries, and which have matched since.
    still_unmatched = {} if later.finish_reason else earlier.unmatched_queries
    return attrs.evolve(
        later,
        **counts,
        own_skips=tuple(sorted({*earlier.own_skips, *later.own_skips})),
        latency_counts=tuple(map(add, earlier.latency_counts, later.latency_counts)),
        recent_failures=(earlier.recent_failures + later.recent_failures)[-RECENT_FAILURES:],
        empty_fields=_empty_in_both(earlier, later),
        unmatched_queries={**still_unmatched, **later.unmatched_queries},
    )


def side_by_side(runs: Sequence[Stats]) -> Stats:
    """Workers' runs as one. Their times do not add up, and the gauges are those of the last."""
    reasons = [each.finish_reason for each in runs if each.finish_reason]
    return attrs.evolve(
        reduce(combined, runs, Stats()),
        elapsed=max((each.elapsed for each in runs), default=0.0),
        finish_reason=min(reasons, key=lambda reason: reason == "already_finished", default=None),
    )


def _empty_in_both(earlier: Stats, later: Stats) -> tuple[str, ...]:
    if not (earlier.items_scraped and later.items_scraped):
        return earlier.empty_fields or later.empty_fields
    return tuple(name for name in later.empty_fields if name in earlier.empty_fields)


def counted(number: int, noun: str) -> str:
    """Like `1 page` or `1,200 pages`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_bytes(count: float) -> str:
    """Like `512 B` or `1.5 GB`."""
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} B"


def by_reason(counts: Mapping[str, int]) -> str:
    """Like `scope (12), depth (3)`, the most frequent first."""
    ranked = sorted(counts.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{reason} ({count:,})" for reason, count in ranked)


def changes_in_words(changes: Mapping[str, int]) -> str:
    """Like `1 new, 2 changed, 0 gone, 9 unchanged, 0 kept because of failures`."""
    counts = [f"{changes[kind]:,} {kind}" for kind in ("new", "changed", "gone", "unchanged")]
    remarks = {
        "doubtful": "{} of those on or behind pages that answered with something else",
        "avoided": "{} no longer watched, on pages skipped as actions or tools",
        "joined": "{} not called new, since a part of an earlier pass was not compared",
        "duplicates": "{} repeated a key",
        "copies": "{} left out, as copies from a page's other URL",
        "reread": "{} not called changed, since only this version's way of reading differs",
    }
    said = [
        text.format(counted(changes[kind], "item"))
        for kind, text in remarks.items()
        if changes.get(kind)
    ]
    return "; ".join([f"{', '.join(counts)}, {changes['kept']:,} kept because of failures", *said])
