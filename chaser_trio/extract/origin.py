"""What a response knows of its page that the markup does not say."""

from collections.abc import Mapping
from typing import NamedTuple


class Origin(NamedTuple):
    """`left_out` is the response's own count of what could not be read."""

    url: str
    encoding: str
    headers: Mapping[str, str]
    fetched_at: float
    left_out: dict[str, int]
    misses: dict[str, str]  # see `query/misses.py`

    @property
    def written_at(self) -> float:
        """When the page said "today". A page that is fetched again unchanged says nothing new."""
        from chaser_trio.extract.xml.dates import parse_date

        modified = parse_date(self.headers.get("last-modified", ""))
        is_plausible = modified and _FIRST_PLAUSIBLE < modified.timestamp() < self.fetched_at
        return modified.timestamp() if modified and is_plausible else self.fetched_at


_FIRST_PLAUSIBLE = 631_152_000  # 1990: reproducible builds date their files 1970 or 1980
