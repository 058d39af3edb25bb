"""`chaser check`."""

from pathlib import Path
from typing import Annotated

import anyio
import attrs
from cyclopts import Group, Parameter

from chaser_trio.cli.flags import SettingFlags, given_settings
from chaser_trio.cli.options import Files, Process
from chaser_trio.cli.runner import Runner
from chaser_trio.cli.seeds import seed_url
from chaser_trio.cli.terminal import show
from chaser_trio.errors import SettingsError
from chaser_trio.linkcheck import report
from chaser_trio.linkcheck.table import LinkTable
from chaser_trio.linkcheck.trapper import LinkChecker
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Resume
from chaser_trio.settings import resolve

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
        # An output is refused before the crawl. As on a resume, none is emptied without a row.
        anyio.run(report.write, files.stores(), attrs.evolve(resume, resumed=files.overwrite), ())
        status = runner.run()
        stores = attrs.evolve(files, append=not files.overwrite).stores()
        anyio.run(report.write, stores, resume, table.rows())
        if "-" not in files.output:
            for line in report.lines(table):
                show(line)
        return status or int(table.counts().broken > 0)
