"""A job's failed and skipped URLs, read from its state. All of it blocks."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pydantic_core import to_json

from chaser_trio.api.models import FailurePage, FailureView
from chaser_trio.api.passes import has_begun
from chaser_trio.state.sqlite.outcomes import FailedUrl, Unfetched, outcomes_in
from chaser_trio.urls import without_password

_ROWS_PER_CHUNK = 1_000


def page(
    state: Path, outcome: Unfetched, reason: str | None, offset: int, limit: int
) -> FailurePage:
    """One page of the list, with the counts by reason. A job that has not begun has none."""
    if not has_begun(state):
        return FailurePage(failures=[], total=0, reasons={})
    with outcomes_in(state) as outcomes:
        reasons = outcomes.reasons(outcome)
        total = sum(reasons.values()) if reason is None else reasons.get(reason, 0)
        found = outcomes.urls(outcome, reason, min(offset, total), limit)
        return FailurePage(failures=list(map(_shown, found)), total=total, reasons=reasons)


def lines(state: Path, outcome: Unfetched, reason: str | None) -> Iterator[list[bytes]]:
    """The whole list, as chunks of lines of JSON."""
    if has_begun(state):
        with outcomes_in(state) as outcomes:
            found = outcomes.urls(outcome, reason)
            while chunk := [to_json(_shown(each)) for each in islice(found, _ROWS_PER_CHUNK)]:
                yield chunk


def _shown(failure: FailedUrl) -> FailureView:
    masked = {k: without_password(v) if isinstance(v, str) else v for k, v in failure.items()}
    return FailureView.model_validate(masked)
