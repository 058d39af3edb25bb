"""`chaser check`."""

import os
import re
from pathlib import Path
from typing import Annotated

import anyio
import attrs
from cyclopts import Group, Parameter

from chaser_trio.cli.arguments.flags import SettingFlags, given_settings
from chaser_trio.cli.arguments.login import LoginFlags
from chaser_trio.cli.arguments.options import Files, Notify, Process
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.terminal import say, show
from chaser_trio.cli.running.alerts import alerting
from chaser_trio.cli.running.runner import Runner
from chaser_trio.errors import InvalidRequest, SettingsError
from chaser_trio.linkcheck.folder import PAGE_ENDINGS, StaticSite
from chaser_trio.linkcheck.report import Report, write
from chaser_trio.linkcheck.table import LinkTable
from chaser_trio.linkcheck.trapper import LinkChecker
from chaser_trio.net.network import Network
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Resume
from chaser_trio.settings.fields import Settings, resolve
from chaser_trio.urls import without_password

SITE = Group("What to check", sort_key=0)
VERDICT = Group("What to report", sort_key=1)

_STATUSES = re.compile(r"\s*([1-9]\d\d)(?:\s*-\s*([1-9]\d\d))?\s*", re.ASCII)


@Parameter(name="*", group=SITE, negative=(), show_default=False)
@attrs.frozen(kw_only=True)
class Reach:
    """The flags that say which URLs are checked."""

    external: Annotated[
        bool, Parameter(negative="--no-external", help="Check links to other sites too.")
    ] = True
    deny: Annotated[
        tuple[str, ...], Parameter(metavar="REGEX", help="Request no URL that matches one.")
    ] = ()
    sitemap: Annotated[bool, Parameter(help="Also check what the site's sitemaps list.")] = False
    base_path: Annotated[
        str, Parameter(metavar="PATH", help="Where on its host a folder is published, as /docs/.")
    ] = ""


@Parameter(name="*", group=VERDICT, negative=(), show_default=False)
@attrs.frozen(kw_only=True)
class CheckResult:
    """The flags that say what counts as a finding."""

    accept: Annotated[
        tuple[str, ...],
        Parameter(metavar="STATUS", help="Take these for sound: 403, or 401,500-599; repeatable."),
    ] = ()
    strict: Annotated[bool, Parameter(help="Fail on what could not be checked.")] = False
    redirects: Annotated[bool, Parameter(help="Also list links that have moved for good.")] = False

    def accepted(self) -> set[int]:
        """The statuses of `accept`."""
        statuses: set[int] = set()
        for text in (part for each in self.accept for part in each.split(",")):
            match = _STATUSES.fullmatch(text)
            if not (span := match and range(int(match[1]), int(match[2] or match[1]) + 1)):
                raise SettingsError(f"--accept takes a status such as 403 or 500-599, not {text!r}")
            statuses.update(span)
        return {status for status in statuses if status >= 400}  # redirects are still followed


def check(
    url: Annotated[
        str, Parameter(group=SITE, help="The page to start from, or a folder of built HTML.")
    ],
    /,
    *,
    reach: Reach | None = None,
    verdict: CheckResult | None = None,
    login: LoginFlags | None = None,
    files: Files | None = None,
    notify: Notify = (),
    flags: SettingFlags | None = None,
    process: Process | None = None,
) -> int:
    """Find a site's broken links, images, scripts, styles and #anchors.

    Prints each with every page that holds it, and exits with 1 if there is any.
    Outputs get rows of url, status, reason, source and text.
    """
    reach, verdict, files = reach or Reach(), verdict or CheckResult(), files or Files()
    given = given_settings(flags)
    settings = resolve(given, {})
    if "://" in reach.base_path:
        raise SettingsError("--base-path takes only the path of a URL, such as /docs/")
    folder, start_urls = _start(url, settings, reach.base_path)
    if reach.base_path and not folder:
        raise SettingsError("--base-path is for a folder: a site's URL has its path already")
    if folder and reach.sitemap:
        raise SettingsError("--sitemap is for a site: every page of a folder is checked anyway")
    checker = LinkChecker(
        *start_urls,
        external=reach.external,
        deny=reach.deny,
        accept=verdict.accepted(),
        sitemap=reach.sitemap,
    )
    checker.transport, checker.session = folder, (login or LoginFlags()).session()
    resume = Resume(state_path=Path(settings.frontier_db) if settings.frontier_db else None)
    if files.append and resume.state_path and resume.state_path.expanduser().exists():
        raise SettingsError("a resumed check writes its whole report again, so use --overwrite")
    link = "" if folder else without_password(start_urls[0])
    with LinkTable() as table, alerting(notify, settings, subject=url, link=link) as alerts:
        runner = Runner(
            checker, given, process or Process(), Pipeline([table]), users_fields=(), alerts=alerts
        )
        anyio.run(write, files.stores(), resume, ())  # to refuse an output before the crawl
        status = runner.run()
        report = Report(table, verdict.strict, verdict.redirects, folder.name_of if folder else str)
        stores = attrs.evolve(files, append=not files.overwrite).stores()
        anyio.run(write, stores, resume, report.rows(), not status)
        tell, lines = (say, report.warnings()) if "-" in files.output else (show, report.lines())
        for line in lines:
            tell(line)
        if alerts:
            is_whole = not status and runner.stats().finish_reason == "finished"
            alerts.broken_links(report.failures(), is_whole=is_whole)
        return status or int(report.fails)


def _start(target: str, settings: Settings, base_path: str) -> tuple[StaticSite | None, list[str]]:
    """A name such as example.com is a host, even if a folder has it too."""
    path = Path(os.path.expanduser(target))
    if os.path.isfile(path) and path.name.lower().endswith(PAGE_ENDINGS):
        folder = StaticSite(path.parent, Network(settings), base_path)
        return folder, [folder.url_of(path)]
    try:
        return None, [seed_url(target)]
    except InvalidRequest as error:
        if "://" in target:
            raise
        if not (target and os.path.isdir(path)):
            raise SettingsError(f"{error}, nor a folder") from None
    folder = StaticSite(path, Network(settings), base_path)
    return folder, folder.pages()
