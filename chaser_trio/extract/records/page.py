"""What the readers of records are given."""

from collections.abc import Callable
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.metadata import Metadata
from chaser_trio.extract.values.dates import DateReader


class ReadPage(NamedTuple):
    """A parsed HTML page. What not every reader needs is a call."""

    root: LexborNode
    url: str
    resolver: UrlResolver
    language: str | None
    dates: DateReader
    json_ld: Callable[[], list[dict[str, Any]]]
    metadata: Callable[[], Metadata]
