"""The trapper behind `chaser crawl`: a row for each page, or for each match, with no user code."""

from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from chaser_trio.errors import SettingsError
from chaser_trio.extract.templates.fields import ALL, css_of
from chaser_trio.extract.templates.template import Template
from chaser_trio.no_code.row_class import WHERE_FOUND
from chaser_trio.no_code.seeds import NoCodeTrapper
from chaser_trio.policy.rendering import WHOLE_TEXT, Wanted
from chaser_trio.response import Response
from chaser_trio.trappers.driver import TEMPLATE, WANTED, driver_for
from chaser_trio.trappers.trapper import Trapper

if TYPE_CHECKING:
    from chaser_trio.no_code.extraction import Extraction
    from chaser_trio.no_code.file_column import FileColumn
    from chaser_trio.no_code.markdown_rows import MarkdownRows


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
    documents: bool = False,
    markdown: "MarkdownRows | None" = None,
    drop_copies: bool = False,
    marks_copies: bool = False,
    download: str | None = None,
    with_hashes: bool = False,
    extraction: "Extraction | None" = None,
) -> Trapper:
    """`fields` maps names to CSS queries; a name that ends in `[]` takes all matches.

    With `drop_copies`, the first of a page's URLs gives its Markdown rows, as with `extraction` it
    gives its product or article. With `marks_copies` too, `Changes` sees those of all, and chooses.

    `urls` is read as the crawl needs it. All else is checked here, and raises a `ChaserError`.
    """
    rows = _Rows(Template(fields, each=each), markdown, extraction)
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
        "documents": documents,
    }
    kind: type[Trapper] = NoCodeTrapper
    if sitemap:
        from chaser_trio.trappers.sitemap import SitemapTrapper

        kind = SitemapTrapper
    if download is not None:
        from chaser_trio.no_code.file_column import FileColumn

        column = FileColumn(download, each, with_hashes)
        for name in column.columns([]):
            if {name, name + ALL} & fields.keys():
                raise SettingsError(f"--download makes the field {name!r}; give yours another name")
        options |= {"file_column": column, "parse_item": partial(rows.with_files, column)}
    if not markdown or extraction or WHERE_FOUND & {name.removesuffix(ALL) for name in fields}:
        drop_copies = False  # `--extract` has its own rule, and such a field would not be compared
    if download is not None or extraction or drop_copies:
        from chaser_trio.no_code.driver import RowsTrapper, SitemapRowsTrapper

        options |= {"extraction": extraction, "drop_copies": drop_copies}
        options["marks_copies"] = marks_copies
        kind = SitemapRowsTrapper if sitemap else RowsTrapper
    trapper = kind(start_urls=urls, **options)
    setattr(trapper, TEMPLATE, rows.template)
    wanted = _wanted(fields, each, download, markdown)
    setattr(trapper, WANTED, (*wanted, extraction.wanted) if extraction else wanted)
    driver_for(trapper)  # checks the options
    return trapper


def _wanted(
    fields: Mapping[str, str],
    each: str | None,
    download: str | None,
    markdown: "MarkdownRows | None",
) -> tuple[Wanted, ...]:
    content = [Wanted(", ".join(markdown.content))] if markdown and markdown.content else []
    content += [WHOLE_TEXT] if markdown else []
    queries = [Wanted(css_of(query), each) for query in (*fields.values(), download) if query]
    return (*(queries or ([Wanted(each)] if each else [])), *content)


class _Rows(Struct, frozen=True):
    template: Template
    markdown: "MarkdownRows | None"
    extraction: "Extraction | None"

    def __post_init__(self) -> None:
        if self.extraction and self.template.each:
            raise SettingsError("--extract finds the rows by itself, so it takes no --each")
        if self.extraction and self.extraction.is_of_lists and self.markdown:
            raise SettingsError("Markdown is of a page, and --extract records gives entries")
        if self.template.each and self.markdown and self.markdown.sections:
            raise SettingsError("a row is for --each match or for each of the --sections, not both")

    def of(self, response: Response) -> Iterator[dict[str, Any]]:
        found = self._columns(response) if response._parsed.has_tree else []
        contents = self.markdown.of(response) if self.markdown and found else [{}]
        for columns in found:
            own_id = {"id": columns["id"]} if "id" in columns else {}  # and not the section's
            yield from ({"url": response.url, **columns, **each, **own_id} for each in contents)

    async def with_files(self, column: "FileColumn", response: Response) -> list[dict[str, Any]]:
        if not (rows := list(self.of(response))):
            return []
        files = await column.files(response)  # for each match of `each`, or else for the page
        if self.extraction and self.extraction.is_of_lists:
            saved = dict(zip(column.urls(response)[0], files[0], strict=True))
            owned = ({row["url"]: None, row.get("image"): None} for row in rows)
            files = [[saved[url] for url in own if url and url in saved] for own in owned]
        of_rows = iter(files) if self.template.each else cycle(files)
        return [row | column.columns(next(of_rows)) for row in rows]

    def _columns(self, response: Response) -> list[dict[str, Any]]:
        if self.extraction:
            rows = self.extraction.rows(response)
            added = self.template.rows(response)[0] if rows and self.template.fields else {}
            return [row | added for row in rows]
        if self.template.fields or self.template.each:
            return self.template.rows(response)
        title = response.metadata.title
        return [{"status": response.status, "title": title, "depth": response.depth}]
