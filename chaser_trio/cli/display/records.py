"""What a state knows of a URL, in words."""

from chaser_trio import reasons
from chaser_trio.state.reader import UrlRecord


def name_of(entry: UrlRecord) -> str:
    """The URL, and what tells this request from a plain GET of it."""
    marks = [mark for mark in entry.key.split()[1:] if mark.isalpha() or "=" in mark]
    marks = [mark for mark in marks if not mark.startswith("route=")]  # the URL shows it
    return f"{entry.url} ({', '.join(marks)})" if marks else entry.url


def cause_of(entry: UrlRecord) -> str:
    """Why it failed or was skipped."""
    about = reasons.about(entry.reason)
    return ": ".join(filter(None, [entry.reason, entry.detail or about.rule or about.remedy]))


def as_data(entry: UrlRecord) -> dict[str, object]:
    """For `--json`."""
    names = ("url", "state", "reason", "status", "detail", "depth")
    return {name: getattr(entry, name) for name in names}
