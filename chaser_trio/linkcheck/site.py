"""Which pages are the site's own, so that their links are checked."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from chaser_trio.policy import twins
from chaser_trio.request import Meta


class Site(Struct, frozen=True):
    """The hosts of the site. Every request but a seed carries them in its `meta`.

    A host's twin is the same name with or without `www.`.
    """

    hosts: Sequence[str]  # with their ports
    twin_of: str = ""  # the page that linked only to its host's twin, if one did

    @classmethod
    def at(cls, *pages: str) -> Self:
        """The site that has these pages."""
        return cls([_host_and_port(page) for page in pages])

    @classmethod
    def of(cls, meta: Meta) -> Self | None:
        """The reverse of `as_meta`."""
        return cls(meta["site"], meta.get("twin_of", "")) if "site" in meta else None

    def as_meta(self) -> Meta:
        """The site, as a request's `meta`."""
        return {"site": self.hosts} | ({"twin_of": self.twin_of} if self.twin_of else {})

    def __contains__(self, url: str) -> bool:
        return _host_and_port(url) in self.hosts

    def with_twin(self, page: str, links: Sequence[str]) -> Self:
        """The site with the page's twin host added, if the page links only to that one."""
        if self.twin_of or page not in self or not twins.links_only_to_twin(page, links):
            return self
        twin = twins.twin_of(_host_and_port(page))
        return self if twin in self.hosts else type(self)([*self.hosts, twin], page)

    def spelling(self, url: str) -> str:
        """The URL under which a link is checked: one for both twins, as in a crawl."""
        if not self.twin_of:
            return url
        return next(iter(twins.on_twin(self.twin_of, [url])), self.twin_of)


def _host_and_port(url: str) -> str:
    return url.split("/", 3)[2]
