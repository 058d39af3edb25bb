"""`chaser crawl`."""

import hashlib
import os
from collections.abc import AsyncIterator, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from chaser_trio.cli.arguments.flags import SettingFlags, given_settings, pairs
from chaser_trio.cli.arguments.login import LoginFlags
from chaser_trio.cli.arguments.no_code import WHERE, What, Where
from chaser_trio.cli.arguments.options import Notify, Outputs, Process, Workers
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.terminal import say
from chaser_trio.cli.running.alerts import alerting
from chaser_trio.cli.running.runner import Runner
from chaser_trio.errors import SettingsError, SuspectPass, suggest
from chaser_trio.no_code.row_class import WHERE_FOUND, row_class
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.pipeline.pipeline import Pipeline, joined
from chaser_trio.settings import fields as configuration
from chaser_trio.state.store import is_shared
from chaser_trio.urls import parse, without_password

if TYPE_CHECKING:
    from chaser_trio.no_code.extraction import Extraction
    from chaser_trio.no_code.markdown_folder.store import MarkdownFolder
    from chaser_trio.no_code.markdown_rows import MarkdownRows


def crawl(
    *urls: Annotated[str, Parameter(name="URL", group=WHERE, help="The pages to start from.")],
    where: Where | None = None,
    what: What | None = None,
    login: LoginFlags | None = None,
    outputs: Outputs | None = None,
    notify: Notify = (),
    flags: SettingFlags | None = None,
    process: Process | None = None,
    workers: Workers = None,
) -> int:
    """Crawl sites with no code.

    Follows links on the seeds' hosts, and writes url, status, title and depth
    for each HTML page, to standard output unless there is another output.
    With the practice site running (chaser demo --serve), try:

      chaser crawl http://127.0.0.1:8765/ -o pages.csv --state pages.state
      chaser crawl http://127.0.0.1:8765/ --each article.book --field title=h3
    """
    where, what, outputs = where or Where(), what or What(), outputs or Outputs()
    typed = [_typed_seed(url) for url in urls]
    if not (typed or where.seeds):
        raise SettingsError("give a URL to start from, or --seeds FILE")
    given = given_settings(flags)
    settings = configuration.resolve(given, {})
    if what.scroll or (what.wait_for and settings.render != "auto"):
        given["browser"] = True
    from_pipe = bool(where.seeds and not os.path.isfile(where.seeds))
    markdown, extraction = _markdown_rows(what), _extraction(what)
    fields = pairs(what.field, "--field", "NAME=CSS")
    trapper = no_code_trapper(
        _seeds(typed, where.seeds, from_pipe=from_pipe),
        fields=fields,
        each=what.each,
        allow=where.allow,
        deny=where.deny,
        allowed_domains=_listed(where.domain),
        sitemap=where.sitemap,
        documents=where.documents,
        use_browser=settings.browser,
        wait_for=what.wait_for,
        scroll=what.scroll,
        follow_canonical=what.follow_canonical,
        languages=_listed(what.language),
        drop_near_duplicates=what.drop_near_duplicates,
        markdown=markdown,
        drop_copies=bool(outputs.changes) or what.markdown_dir is None,
        # Which URL of a page comes first may vary, and between passes that would look like news.
        marks_copies=bool(outputs.changes),
        extraction=extraction,
        download=",".join(what.download) if what.download else None,
        with_hashes=bool(outputs.changes),
    )
    trapper.session = (login or LoginFlags()).session()
    if from_pipe and (workers or (is_shared(settings.frontier_db or "") and not settings.job_name)):
        raise SettingsError("seeds from a pipe need --job-name on Redis, and no --workers")
    given["job_name"] = settings.job_name or _job_name(typed, where.seeds)
    names = {name.removesuffix("[]") for name in fields}
    if (columns := extraction.columns if extraction else ()) is not None:
        _check_compared_fields(outputs, {*names, *columns}, what)
    folder = _markdown_folder(what, where, typed, settings.frontier_db)
    mirror = Pipeline([folder] if folder else [])
    ignored = () if extraction else WHERE_FOUND - names
    pipeline = joined(mirror, outputs.pipeline(after=mirror, ignore=ignored))
    for store in pipeline.stores:
        store._expect(row_class(fields, extraction))
    link = without_password(typed[0]) if typed else ""
    subject = parse(link).host if link else str(where.seeds)
    with alerting(notify, settings, subject=subject, link=link) as alerts:
        runner = Runner(
            trapper,
            given,
            process or Process(),
            pipeline,
            hooks=[folder] if folder else [],
            users_fields=names if extraction else None,
            alerts=alerts,
        )
        status = runner.run() if workers is None else runner.run_in_workers(workers)
        if folder:
            is_done, lines = folder.finish(runner.whole(), accept_changes=settings.accept_changes)
            say(*lines)
            if alerts and not (is_done or status):
                alerts.failed(SuspectPass("\n".join(lines).removeprefix("error: ")))
            status = status or int(not is_done)
    stats = runner.whole()
    if extraction and not (stats.items_scraped or runner.is_suspect):
        say(*extraction.warnings())
    if markdown:
        say(*markdown.warnings(saw_all=stats.requests_ok == runner.stats().requests_ok))
    return status


def _extraction(what: What) -> "Extraction | None":
    if what.extract is None:
        return None
    from chaser_trio.no_code.extraction import Extraction

    return Extraction(what.extract)


def _markdown_folder(
    what: What, where: Where, seeds: list[str], state: str | None
) -> "MarkdownFolder | None":
    if what.markdown_dir is None:
        return None
    if is_shared(state or ""):
        raise SettingsError("--markdown-dir cannot use a Redis state: keep the state in a file")
    from chaser_trio.no_code.markdown_folder.store import MarkdownFolder

    one_site = len({parse(url).host for url in seeds}) == 1 and not (where.seeds or where.domain)
    return MarkdownFolder(what.markdown_dir, one_site=one_site, by_sitemap=where.sitemap)


def _markdown_rows(what: What) -> "MarkdownRows | None":
    """Each flag that shapes the Markdown implies `--markdown`."""
    is_asked = what.markdown or what.markdown_dir is not None
    if is_asked or what.content or what.drop or what.sections or what.max_chars is not None:
        from chaser_trio.no_code.markdown_rows import MarkdownRows

        return MarkdownRows(
            content=what.content, drop=what.drop, sections=what.sections, max_chars=what.max_chars
        )
    return None


def _check_compared_fields(outputs: Outputs, fields: set[str], what: What) -> None:
    """A misspelt name would otherwise show only after the whole crawl."""
    known = {"url", "markdown", "headings", *(fields or ("status", "title", "depth", "text"))}
    known |= {"id"} if what.sections else set()
    known |= {"files", "sha256"} if what.download else set()
    for name in (*outputs.changes, *outputs.ignore_field):
        if name not in known:
            hint = suggest(name, known) or f"; add it with --field {name}=CSS"
            raise SettingsError(f"the rows have no field {name!r}{hint}")


def _seeds(
    typed: list[str], file: str | None, *, from_pipe: bool
) -> Iterator[str] | AsyncIterator[str]:
    if not file:
        return iter(typed)
    from chaser_trio.cli.arguments.seed_files import read_seeds, without_blocking

    seeds = chain(typed, read_seeds(file))
    return without_blocking(seeds) if from_pipe else seeds


def _typed_seed(text: str) -> str:
    if os.path.isfile(text):
        raise SettingsError(f"{text} is a file; to crawl the URLs in it, use --seeds {text}")
    return seed_url(text)


def _listed(values: tuple[str, ...]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def _job_name(urls: list[str], seeds_file: str | None) -> str:
    """The same wherever the seeds are the same, whatever the file that holds them is called."""
    digest = hashlib.sha256(" ".join(sorted(urls)).encode())
    if seeds_file and os.path.isfile(seeds_file):
        with open(seeds_file, "rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return f"{parse(min(urls)).hostname if urls else 'seeds'}-{digest.hexdigest()[:8]}"
