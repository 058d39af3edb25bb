"""`chaser check`."""

from collections.abc import Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated, Any

import anyio
import attrs
from cyclopts import Group, Parameter

from chaser_trio.cli.flags import SettingFlags, given_settings
from chaser_trio.cli.options import Files, Process
from chaser_trio.cli.runner import Runner
from chaser_trio.cli.seeds import seed_url
from chaser_trio.cli.terminal import show
from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.link_table import LinkTable
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Resume
from chaser_trio.settings import resolve
from chaser_trio.stats import counted
from chaser_trio.trappers.check import LinkChecker

SITE = Group("What to check", sort_key=0)


def check(
    url: Annotated[str, Parameter(group=SITE, help="The page to start from.")],
    /,
    *,
    external: Annotated[bool, Parameter(group=SITE, help="Check links to other sites too.")] = True,
    files: Files | None = None,
    flags: SettingFlags | None = None,
    process: Process | None = None,
) -> int:
    """Find a site's broken links, images, scripts and #anchors.

    Prints each with every page that holds it, and exits with 1 if there is any.
    Outputs get rows of url, status, reason, source and text.
    """
    files, checker = files or Files(), LinkChecker(seed_url(url), external=external)
    settings = given_settings(flags)
    state = resolve(settings, {}).frontier_db
    resume = Resume(state_path=Path(state) if state else None)
    if files.append and resume.state_path and resume.state_path.expanduser().exists():
        raise SettingsError("a resumed check writes its whole report again, so use --overwrite")
    with LinkTable() as table:
        runner = Runner(
            checker, settings, process or Process(), Pipeline([table]), has_users_fields=False
        )
        anyio.run(_write, files, resume, ())  # an output is refused before the crawl, not after it
        status = runner.run()
        anyio.run(_write, attrs.evolve(files, append=True, overwrite=False), resume, table.rows())
        if "-" not in files.output:
            _report(table)
        return status or int(table.counts().broken > 0)


async def _write(files: Files, resume: Resume, rows: Iterable[dict[str, Any]]) -> None:
    stores = files.stores()
    async with AsyncExitStack() as stack:
        for store in stores:
            stack.push_async_callback(store.close)
            await store.restore(resume)
            await store.open()
        for row in rows:
            for store in stores:
                await store.begin_page(f"{row['url']} {row['source']}", None)
                await store.process(row)


def _report(table: LinkTable) -> None:
    for broken in table.broken():
        show(f"{broken.url}  {broken.reason}")
        for source, text in broken.sources:
            show(f"    on {source}{text and f'  [{text}]'}" if source else "    the start URL")
    checked, unchecked, broken_urls = table.counts()
    rest = f"; {unchecked:,} could not be checked" if unchecked else ""
    show(f"{counted(broken_urls, 'broken link')} among {counted(checked, 'URL')}{rest}")
