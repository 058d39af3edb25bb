"""What a job's record takes from one pass into the next, and what it forgets."""

from chaser_trio.api.catalog import columns
from chaser_trio.api.folder import Record, now
from chaser_trio.api.models import CrawlRequest


def record_of_next_pass(record: Record, *, pass_of_state: int) -> dict[str, object]:
    """The fields to change. A key that was found is kept unless an edit has touched it."""
    old, new = record.pass_request, record.request
    edited = sorted({*record.good.columns} ^ {*columns(new)}) if record.good else []
    keeps_key = _row_kind(old) == _row_kind(new) and not {*edited} & {*(record.found_key or ())}
    return {
        "pass_number": record.pass_number + 1,
        "pass_of_state": pass_of_state,
        "started": now(),
        "edited_columns": edited,
        "found_key": record.found_key if keeps_key else None,
        "paused_seconds": 0.0,
        **dict.fromkeys(("accept_changes", "retry_failed"), False),
        **dict.fromkeys(("net_changes", "before_edit", "told")),
    }


def _row_kind(request: CrawlRequest) -> tuple[object, ...]:
    return request.extract, request.sections, bool(request.each)
