"""The trapper behind `chaser crawl`: a row for each page, or for each match, with no user code."""

from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

from msgspec import Struct

from chaser_trio.errors import SettingsError
from chaser_trio.extract.query.selector import Selector, check_css, element_of
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.rendering import Wanted
from chaser_trio.response import Response
from chaser_trio.trappers.crawl import CrawlTrapper
from chaser_trio.trappers.driver import WANTED, driver_for
from chaser_trio.trappers.trapper import Trapper

if TYPE_CHECKING:
    from chaser_trio.no_code.file_column import FileColumn
    from chaser_trio.no_code.markdown_rows import MarkdownRows

_ALL = "[]"


def no_code_trapper(
    urls: Iterable[str] | AsyncIterable[str],
    *,
    fields: Mapping[str, str] = {},
    each: str | None = None,
    allow: Sequence[str] = (),
    deny: Sequence[str] = (),
    allowed_domains: Sequence[str] = (),
    sitemap: bool = False,
    use_browser: bool = False,
    wait_for: str | None = None,
    scroll: bool = False,
    follow_canonical: bool = False,
    languages: Sequence[str] = (),
    drop_near_duplicates: bool = False,
    markdown: "MarkdownRows | None" = None,
    download: str | None = None,
) -> Trapper:
    """`fields` maps names to CSS queries; a name that ends in `[]` takes all matches.

    `urls` is read as the crawl needs it. All else is checked here, and raises a `ChaserError`.
    """
    rows = _Rows(fields, each, markdown)
    options = {
        "name": "crawl",
        "parse_item": rows.of,
        "allow_patterns": allow,
        "deny_patterns": deny,
        "allowed_domains": allowed_domains,
        "use_browser": use_browser or scroll,
        "wait_for": wait_for,
        "scroll": scroll,
        "follow_canonical": follow_canonical,
        "languages": languages,
        "drop_near_duplicates": drop_near_duplicates,
    }
    kind: type[Trapper] = CrawlTrapper
    if sitemap:
        from chaser_trio.trappers.sitemap import SitemapTrapper

        kind = SitemapTrapper
    if download is not None:
        from chaser_trio.no_code.file_column import (
            DownloadingSitemapTrapper,
            DownloadingTrapper,
            FileColumn,
        )

        if {"files", "files" + _ALL} & fields.keys():
            raise SettingsError("--download makes the field 'files'; give yours another name")
        column = FileColumn(download, each)
        options |= {"file_column": column, "parse_item": partial(rows.with_files, column)}
        kind = DownloadingSitemapTrapper if sitemap else DownloadingTrapper
    trapper = kind(start_urls=urls, **options)
    setattr(trapper, WANTED, _wanted(fields, each, download, markdown))
    driver_for(trapper)  # checks the options
    return trapper


def _wanted(
    fields: Mapping[str, str],
    each: str | None,
    download: str | None,
    markdown: "MarkdownRows | None",
) -> tuple[Wanted, ...]:
    content = [Wanted(", ".join(markdown.content))] if markdown and markdown.content else []
    queries = [Wanted(query, each) for query in (*fields.values(), download) if query]
    return (*(queries or ([Wanted(each)] if each else [])), *content)


class _Rows(Struct, frozen=True):
    fields: Mapping[str, str]
    each: str | None
    markdown: "MarkdownRows | None"

    def __post_init__(self) -> None:
        if self.each is not None:
            check_css(self.each)
        for name, query in self.fields.items():
            if not name.removesuffix(_ALL):
                raise SettingsError(f"the field for {query!r} needs a name")
            if name + _ALL in self.fields:
                raise SettingsError(f"{name!r} and {name + _ALL!r} name the same field")
            check_css(query)
        if self.each and self.markdown and self.markdown.sections:
            raise SettingsError("a row is for --each match or for each of the --sections, not both")

    def of(self, response: Response) -> Iterator[dict[str, JsonValue]]:
        if not response.is_html:
            return
        contents = self.markdown.of(response) if self.markdown else [{}]
        for scope in response.css(self.each) if self.each else [response.selector]:
            columns = {"url": response.url, **self._columns(response, scope)}
            yield from (columns | content for content in contents)

    async def with_files(
        self, column: "FileColumn", response: Response
    ) -> list[dict[str, JsonValue]]:
        paths = await column.paths(response)  # for each match of `each`, or else for the page
        files = iter(paths) if self.each else cycle(paths)
        return [row | {"files": next(files)} for row in self.of(response)]

    def _columns(self, response: Response, scope: Selector) -> dict[str, JsonValue]:
        if self.fields:
            return {
                name.removesuffix(_ALL): _value(scope, query, all_matches=name.endswith(_ALL))
                for name, query in self.fields.items()
            }
        if self.each:
            return {"text": _text(scope)}
        return {
            "status": response.status,
            "title": response.metadata.title,
            "depth": response.depth,
        }


def _value(scope: Selector, query: str, *, all_matches: bool) -> list[str] | str | None:
    """The text of the first match, or of all. White space between tags is no match."""
    texts = (_text(match) for match in scope.css(query) if element_of(match) or match.get().strip())
    return list(texts) if all_matches else next(texts, None)


def _text(match: Selector) -> str:
    return match.text("") if element_of(match) else match.get().strip()
