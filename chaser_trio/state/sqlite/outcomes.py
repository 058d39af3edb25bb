"""The URLs of a state file that gave no page, as of its last commit. All of it blocks."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypedDict

from chaser_trio import reasons
from chaser_trio.state.sqlite import schema, statefile

Unfetched = Literal["failed", "skipped"]

_IN_STATE = f"{schema.SHOWN_STATE} = ?"


class FailedUrl(TypedDict):
    """A URL that failed or was skipped."""

    url: str
    reason: str
    status: int | None
    detail: str
    source: str | None  # the page that first linked to it; None for a seed
    redirected_from: str | None  # the URL in that link, if it is another


class Outcomes:
    """Queries of one state file."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def reasons(self, state: Unfetched) -> dict[str, int]:
        """How many URLs ended for each reason, the most frequent first."""
        query = f"SELECT reason, count(*) FROM urls WHERE {_IN_STATE} GROUP BY 1 ORDER BY 2 DESC, 1"
        return dict(self._db.execute(query, [state]))

    def urls(
        self, state: Unfetched, reason: str | None, offset: int = 0, limit: int = -1
    ) -> Iterator[FailedUrl]:
        """In the order in which they were found."""
        query = (
            "SELECT coalesce(url, key), reason, status, detail, parent FROM urls "
            f"WHERE {_IN_STATE} AND reason = coalesce(?, reason) ORDER BY id LIMIT ? OFFSET ?"
        )
        rows = self._db.execute(query, [state, reason, limit, offset])
        for url, why, status, detail, parent in rows:
            source, linked = self._link_to(parent)
            yield FailedUrl(
                url=url,
                reason=why,
                status=status,
                detail=detail or "",
                source=source,
                redirected_from=linked,
            )

    def count_answered(self) -> int:
        """Pages that reached their callback, even if it then skipped them."""
        return self._count(
            f"state = 'done' OR (state = 'skipped' AND status AND reason != '{reasons.DUPLICATE}')"
        )

    def count_sitemaps(self) -> int:
        """In a crawl of sitemaps, only those lead to further URLs of depth 0."""
        return self._count("state = 'done' AND key IN (SELECT parent FROM urls WHERE depth = 0)")

    def _count(self, condition: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM urls WHERE {condition}").fetchone()[0])

    def _link_to(self, key: str | None) -> tuple[str | None, str | None]:
        """Go back through any redirects to a page, and the URL to which it links."""
        linked, seen = None, set()
        while key and key not in seen and (row := self._row(key)):
            seen.add(key)
            url, state, key = row
            if state != "redirected":
                return url, linked
            linked = url
        return None, linked

    def _row(self, key: str) -> tuple[str, str, str | None] | None:
        condition, value = schema.with_key(self._db, key)
        query = f"SELECT coalesce(url, key), state, parent FROM urls WHERE {condition}"
        return next(self._db.execute(query, [value]), None)


@contextmanager
def outcomes_in(path: Path) -> Iterator[Outcomes]:
    """Also while a crawl is running."""
    with statefile.for_reading(path) as db:
        yield Outcomes(db)
