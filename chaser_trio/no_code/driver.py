"""What `--download`, `--extract` and Markdown change in which links and pages are taken."""

from inspect import isawaitable
from itertools import chain
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from chaser_trio import reasons, urls
from chaser_trio.errors import Skip
from chaser_trio.extract.links.link import Link
from chaser_trio.no_code.file_column import NO_ADDRESS, FileColumn
from chaser_trio.no_code.row_class import WHERE_FOUND
from chaser_trio.no_code.seeds import NoCodeDriver, NoCodeTrapper
from chaser_trio.response import Response
from chaser_trio.trappers.callbacks import Follow, PageContext
from chaser_trio.trappers.driver import driver_for
from chaser_trio.trappers.sitemap import SitemapDriver, SitemapTrapper

if TYPE_CHECKING:
    from chaser_trio.no_code.extraction import Extraction


class RowsTrapper(NoCodeTrapper):
    """Follows no link that `file_column` downloads, and for a list only that to its next page."""

    file_column: FileColumn | None = None
    extraction: "Extraction | None" = None
    drop_copies: bool = False  # of pages with one canonical address and the same rows, keep one
    marks_copies: bool = False  # a pass's comparison also sees the others' rows, and chooses


class SitemapRowsTrapper(RowsTrapper, SitemapTrapper):
    """The same, for the pages of a sitemap."""


class _Driver(NoCodeDriver):
    trapper: RowsTrapper

    async def _crawl(self, response: Response, context: PageContext) -> None:
        await super()._crawl(response, context)
        if count := self._files(response).count(None):
            context.count_skipped(NO_ADDRESS, count)

    async def _filter(self, response: Response, context: PageContext) -> None:
        await super()._filter(response, context)
        # A page with items written has passed before, and would now meet its own claim.
        if (extraction := self.trapper.extraction) and not context.queued.state.written:
            identities = extraction.identities(response)
            names = [f"item {xxh3_128_hexdigest(each.encode())}" for each in identities]
            await self._skip_if_copy(names, response, context)

    async def _emit_results(self, results: Any, response: Response, context: PageContext) -> None:
        if self.trapper.drop_copies and not context.queued.state.written:
            results = list(await results if isawaitable(results) else results)
            if any(row["markdown"] for row in results):
                await self._skip_if_copy([_identity(results, response)], response, context)
        await context.emit(results)

    async def _skip_if_copy(
        self, names: list[str], response: Response, context: PageContext
    ) -> None:
        if not names:
            return
        is_repeat = any(await context.claim([([name], "") for name in names]))
        if self.trapper.marks_copies:
            context.identify([_address(response), *names], is_repeat)
        elif is_repeat:
            raise Skip(reasons.SAME_ITEM)

    async def _follow_links(self, response: Response, context: PageContext) -> None:
        if (extraction := self.trapper.extraction) and extraction.is_of_lists:
            pages = [response.next_page] if response.next_page else []
            if refusal := context.link_refusal(response):
                await context.emit(self._options.follow(pages, refusal=refusal))
            else:
                await self._offer(map(Link, pages), context)
            return
        files = set(self._files(response))

        async def emit_pages(follow: Follow) -> None:
            pages = [url for url in follow.urls if url not in files]
            await context.emit(replace(follow, urls=pages))

        await super()._follow_links(response, replace(context, emit=emit_pages))

    def _files(self, response: Response) -> list[str | None]:
        column = self.trapper.file_column
        return list(chain(*column.urls(response))) if column else []


class _SitemapDriver(_Driver, SitemapDriver):
    trapper: SitemapRowsTrapper


def _address(response: Response) -> str:
    return urls.canonical(response.metadata.canonical or urls.with_route_only(response.url))


def _identity(rows: list[dict[str, Any]], response: Response) -> str:
    """The tag alone proves nothing: some sites name their home page on every page."""
    url = urls.with_route_only(response.url)
    address = _address(response), urls.route_of(url)
    blanks = dict.fromkeys([*WHERE_FOUND, "markdown"])
    content = [(row | blanks, row["markdown"].replace(f"{url}#", "#")) for row in rows]
    return f"rows {xxh3_128_hexdigest(repr((address, content)).encode())}"


driver_for.register(RowsTrapper, _Driver)
driver_for.register(SitemapRowsTrapper, _SitemapDriver)
