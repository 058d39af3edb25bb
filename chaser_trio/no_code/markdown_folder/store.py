"""The store, and hook, that takes a crawl's pages into a folder of Markdown."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from chaser_trio import reasons, urls
from chaser_trio.errors import InvalidRequest, OutputError, cause_of
from chaser_trio.extract.text.wiki_views import has_no_content
from chaser_trio.no_code.markdown_folder.doubts import find_doubts
from chaser_trio.no_code.markdown_folder.files import MarkdownFiles
from chaser_trio.no_code.markdown_folder.layout import key_of
from chaser_trio.no_code.markdown_folder.manifest import NAME, Manifest, MirroredPage, RequestEnd
from chaser_trio.pipeline.stage import Resume, Store
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.stats import Stats, counted

_FEWEST_SUSPECT = 3  # pages lost at once, if they are also most of the folder


class MarkdownFolder(Store):
    """Joins the `markdown` of each page's rows. A new page gets its file at the next checkpoint.

    All else waits for `finish`, when it is known which links have a file and whether the pass can
    be believed. It must be a hook of the crawl too, since a store is not told how a request ended.
    """

    wants_responses = True

    def __init__(self, folder: str, *, one_site: bool, by_sitemap: bool) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._one_site, self._by_sitemap = one_site, by_sitemap
        self._manifest: Manifest | None = None
        self._pages: list[tuple[MirroredPage, dict[object, str]]] = []
        self._texts: dict[object, str] = {}  # of the latest page, by section
        self._answers: dict[str, RequestEnd] = {}

    def before_request(self, request: Request) -> None:
        """Note that a page was asked for, in case nothing answers."""
        if urlsplit(request.url).path != "/robots.txt":
            self._answers[key_of(request.url)] = RequestEnd()

    def after_response(self, response: Response) -> None:
        """Note its status, and where it redirects to."""
        target = response.refresh_url
        status = 404 if response.ok and has_no_content(response) else response.status
        if 300 <= response.status < 400 and (location := response.headers.get("location")):
            with suppress(InvalidRequest):
                target = urls.parse(response.urljoin(location)).href
        self._answers[key_of(response.url)] = RequestEnd(status, target and key_of(target))

    async def restore(self, resume: Resume) -> None:
        """Take the folder. A page that comes again replaces itself, so nothing is undone."""

        def enter() -> None:
            with self._translated():
                self._folder.mkdir(parents=True, exist_ok=True)
                self._manifest = Manifest(self._folder)
                self._manifest.enter_pass(f"{resume.crawl_id} {resume.pass_number}")

        await off_loop(enter)

    async def begin_page(self, key: str, response: Response | None) -> None:
        """Keep what the page's rows will not say."""
        self._texts = {}
        if response and response.ok and not response.body_dropped:
            found = [each.url for each in response.links] if response.rendered else []
            links = json.dumps(sorted({key_of(url) for url in (*response.link_urls(), *found)}))
            url, title = urls.with_route_only(response.url), response.metadata.title or ""
            canonical = key_of(response.metadata.canonical or url)
            page = MirroredPage(key_of(url), url, title, "", links, response.depth == 0, canonical)
            self._pages.append((page, self._texts))

    async def process(self, item: Mapping[str, Any]) -> object:
        """Rows with the same `id`, or with none, have the same Markdown."""
        if "markdown" in item:
            self._texts[item.get("id") if "headings" in item else None] = item["markdown"]
        return item

    async def checkpoint(self) -> None:
        """Record the pages so far, and write those that are new."""
        pages = [_completed(page, texts) for page, texts in self._pages if any(texts.values())]
        answers, self._answers, self._pages = self._answers, {}, []

        def note(manifest: Manifest) -> None:
            with self._translated():
                self._files(manifest).write(manifest.note(pages, answers))

        if self._manifest and (pages or answers):
            await off_loop(note, self._manifest)

    async def close(self) -> None:
        """Let go of the folder."""
        if self._manifest:
            self._manifest.close()
            self._manifest = None

    def finish(self, stats: Stats, *, accept_changes: bool) -> tuple[bool, list[str]]:
        """After the run: whether the folder is up to date, and what to tell the user. It blocks."""
        if not (self._folder / NAME).exists():
            return True, []
        is_finished = stats.finish_reason in ("finished", "already_finished")
        if self._by_sitemap:  # only a link speaks for a page that was not asked for
            is_finished &= all(reasons.about(each).is_unwanted for each in stats.skipped)
        with self._translated(), closing(Manifest(self._folder)) as manifest:
            gone = partial(manifest.gone, is_finished=is_finished, by_sitemap=self._by_sitemap)
            found = find_doubts(manifest.db)
            # A run that stops early removes less, but must not put a notice in a page's place.
            at_risk = gone(is_finished=is_finished or not self._by_sitemap)
            at_risk |= {each.key for each in found if each.is_stand_in}
            lost, known = len(at_risk), manifest.count()
            if lost >= _FEWEST_SUSPECT and 2 * lost > known and not accept_changes:
                return False, [
                    f"error: {lost:,} of the {known:,} pages in {self._folder} would be lost, so "
                    "none is changed. If the site has really changed so, add --accept-changes"
                ]
            doubts = [] if accept_changes else manifest.doubt(found)
            to_remove = gone(doubts)
            is_holding_back = bool(doubts) and to_remove != gone()
            manifest.accept(to_remove, doubts)
            files = self._files(manifest)
            files.write_all()
        lines = []
        if doubted := [each.url for each in doubts if each.is_stand_in or is_holding_back]:
            lines.append(
                f"warning: {counted(len(doubted), 'page')} answered with something else, so old "
                f"files stay until the next pass finds the same: {_first_few(doubted)}"
            )
        if files.edited:
            count = counted(len(files.edited), "edited file")
            lines.append(
                f"warning: left {count} alone in {self._folder}: {_first_few(files.edited)}"
            )
        return True, lines

    def _files(self, manifest: Manifest) -> MarkdownFiles:
        return MarkdownFiles(self._folder, manifest, one_site=self._one_site)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise OutputError(f"{self._folder} is in use by another crawl") from None
            raise OutputError(f"cannot write to {self._folder}: {cause_of(error)}") from error


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:5]) + ", ..." * (len(names) > 5)


def _completed(page: MirroredPage, texts: Mapping[object, str]) -> MirroredPage:
    """A document with no title has that of its first heading, or else its file's name."""
    markdown = "\n\n".join(texts.values())
    heading = markdown.partition("\n")[0].lstrip("# ") if markdown.startswith("#") else ""
    name = unquote(urlsplit(page.url).path.rpartition("/")[2])
    return page._replace(markdown=markdown, title=page.title or heading or name)
