"""`chaser crawl --download`: the `files` of each row."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

from msgspec import Struct

from chaser_trio import urls
from chaser_trio.errors import FetchFailed, InvalidRequest
from chaser_trio.extract.query.selector import Selector, check_css, element_of
from chaser_trio.extract.text.images import source_of
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import nursery
from chaser_trio.trappers.waiting import current_downloader

if TYPE_CHECKING:
    from chaser_trio.items.models import File

FILES_AT_ONCE = 32  # of one page
NO_ADDRESS = "no address to download"

_WITH_ADDRESS = "[href], [src], object[data], img"


class FileColumn(Struct, frozen=True):
    """Downloads what the matches of `query` link to or show, on the page or within `each`."""

    query: str
    each: str | None = None
    with_hashes: bool = False  # a file that changes keeps its path, so only its hash can tell

    def __post_init__(self) -> None:
        check_css(self.query)

    def urls(self, response: Response) -> list[list[str | None]]:
        """The URLs of the matches, in a list for each match of `each`, or else in one list.

        None stands for a match with no web address.
        """
        if not response._parsed.has_tree:
            return []
        scopes = response.css(self.each) if self.each else [response.selector]
        return [
            [next(_urls(response, match), None) for match in scope.css(self.query)]
            for scope in scopes
        ]

    def columns(self, files: "list[File | None]") -> dict[str, list[str | None]]:
        """What a row with these files gains."""
        columns = {"files": [file.path if file else None for file in files]}
        if self.with_hashes:
            columns["sha256"] = [file.sha256 if file else None for file in files]
        return columns

    async def files(self, response: Response) -> "list[list[File | None]]":
        """Download the `urls`, with None for one that failed."""
        files: dict[str | None, File] = {}
        found = self.urls(response)
        wanted = dict.fromkeys(filter(None, chain(*found)))
        waiting, downloader = iter(wanted), current_downloader()

        async def work() -> None:
            for url in waiting:
                with suppress(FetchFailed):  # the stats have it
                    files[url] = await downloader.download(Request(url), is_link=True)

        async with nursery() as group:
            for _ in range(min(FILES_AT_ONCE, len(wanted))):
                group.start_soon(work)
        return [[files.get(url) for url in each] for each in found]


def _urls(response: Response, match: Selector) -> Iterator[str]:
    for address in _addresses(match):
        if address and address.strip() and not address.startswith("#"):
            with suppress(InvalidRequest):  # such as `mailto:` and `data:`
                urls.take_authorization(url := urls.parse(response.urljoin(address.strip())))
                yield urls.without_fragment(url.href)


def _addresses(match: Selector) -> Iterator[str | None]:
    """An element with no address of its own, such as a `video`, has that of the first inside it."""
    if (element := element_of(match)) is None:
        yield match.get()
        return
    for node in (element, *element.css(_WITH_ADDRESS)):
        if node.tag == "img":
            yield source_of(node)
        else:
            yield from (node.attributes.get(name) for name in ("href", "src", "data"))
