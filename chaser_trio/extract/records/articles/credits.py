"""Who wrote a page, and when."""

from datetime import date
from functools import cached_property

from chaser_trio.extract.records.articles.authors import authors_of
from chaser_trio.extract.records.articles.sources import Sources
from chaser_trio.extract.records.articles.times import published_of


class Credits:
    """Each is slow to find and seldom decides a page's kind, so it is looked for on first use."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    @cached_property
    def authors(self) -> list[str]:
        return authors_of(self._sources)

    @cached_property
    def published(self) -> date | None:
        return published_of(self._sources)
