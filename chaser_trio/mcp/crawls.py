"""Starting, resuming and refreshing named crawls.

A crawl runs in the server that holds its lock. If that server ends, the plan still says that a pass
is due, and the next server that is asked about the crawl carries on with it.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from anyio.abc import TaskGroup
from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.errors import ChaserError, SuspectPass, suggest
from chaser_trio.mcp.folder import CrawlFolder, Plan
from chaser_trio.mcp.hidden import mark_hidden
from chaser_trio.mcp.index import SECTION_CHARS
from chaser_trio.mcp.replies import BadCall, shortened
from chaser_trio.mcp.web import Web
from chaser_trio.policy.outcome import describe
from chaser_trio.policy.rendering import WHOLE_TEXT
from chaser_trio.response import Response
from chaser_trio.runtime.logs import Log
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.trappers.crawl import CrawlTrapper
from chaser_trio.trappers.driver import UNTRUSTED, WANTED

MAX_RUNNING = 8  # in one server


class Crawls:
    """The named crawls of a data folder, as one server sees them. They run in `tasks`."""

    def __init__(self, data: Path, web: Web, tasks: TaskGroup) -> None:
        self.data, self._web, self._tasks = data, web, tasks
        self._running: set[str] = set()

    async def start(self, name: str, url: str | None, options: Mapping[str, Any]) -> str:
        """Begin the pass that is due, or else the next. `options` change fields of the plan."""
        folder = CrawlFolder(self.data, name)
        url = self._web.checked(url or (await self._plan_of(folder)).url)
        if len(self._running) >= MAX_RUNNING:
            raise BadCall(f"{MAX_RUNNING} crawls are under way. Call status, and wait for one.")
        options = {**options, "allow_private": self._web.allow_private}
        with ExitStack() as held:
            if not (lock := await off_loop(folder.lock)):
                return (
                    f"The crawl {folder.name!r} is running already, with the arguments that it "
                    "was started with. Call status to follow it, and change them once it is over."
                )
            held.enter_context(closing(lock))
            plan = await off_loop(_next_plan, folder, url, options)
            self._begin(folder, plan, held)
        return (
            f"The crawl {folder.name!r} is running: pass {plan.pass_number} from "
            f"{urls.without_password(url)}, up to {plan.max_pages:,} pages. Call status to follow "
            "it. You can call search meanwhile."
        )

    async def find(self, name: str) -> CrawlFolder:
        """The crawl of that name. If its server has ended, this one carries on with it."""
        folder = CrawlFolder(self.data, name)
        if self._is_ours_to_resume(await self._plan_of(folder)):
            with ExitStack() as held:
                if not await off_loop(folder.is_locked) and (lock := await off_loop(folder.lock)):
                    held.enter_context(closing(lock))
                    if self._is_ours_to_resume(plan := await self._plan_of(folder)):
                        self._begin(folder, plan, held)
        return folder

    def _is_ours_to_resume(self, plan: Plan) -> bool:
        """A server with other rights would fail the crawl's pages, or reach too far for it."""
        has_room = len(self._running) < MAX_RUNNING
        return not plan.ended and has_room and plan.allow_private == self._web.allow_private

    async def _plan_of(self, folder: CrawlFolder) -> Plan:
        if plan := await off_loop(folder.plan):
            return plan
        names = [each.name for each in await off_loop(CrawlFolder.all_in, self.data)]
        hint = suggest(folder.name, names) or "."
        raise BadCall(
            f"There is no crawl {folder.name!r}{hint} Call crawl with a url to make it, or status "
            "with no name for a list."
        )

    def _begin(self, folder: CrawlFolder, plan: Plan, held: ExitStack) -> None:
        self._running.add(folder.name)
        held.callback(self._running.discard, folder.name)
        self._tasks.start_soon(self._run, folder, plan, held.pop_all())

    async def _run(self, folder: CrawlFolder, plan: Plan, held: ExitStack) -> None:
        """What goes wrong fails this crawl, and not the server."""
        with held:
            try:
                plan = replace(plan, empty_shells=await self._crawl(folder, plan))
            except Exception as error:
                is_ours = isinstance(error, ChaserError)
                cause = urls.without_password(str(error) if is_ours else describe(error))
                Log().error("crawl failed", cause=cause, exc_info=None if is_ours else error)
                plan = replace(plan, error=shortened(cause, 500))
            with suppress(ChaserError):  # it then stays due, and is tried again
                now = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
                await off_loop(folder.save, replace(plan, ended=now))

    async def _crawl(self, folder: CrawlFolder, plan: Plan) -> int:
        latest = await off_loop(folder.latest_pass)
        engine = self._web.engine(
            folder.index.stages(),
            frontier_db=folder.state,
            job_name=folder.name,
            cache_dir=f"{folder.state}-cache",
            recrawl=not latest or latest.number < plan.pass_number or not latest.finished,
            accept_changes=plan.accept_changes,
            # Unlike `max_pages`, it counts over all runs of a pass, and lets the pass end.
            max_pages_per_host=plan.max_pages,
        )
        trapper = CrawlTrapper(
            name="mcp",
            start_urls=[plan.url],
            allow_patterns=[re.escape(text) for text in plan.include],
            deny_patterns=[re.escape(text) for text in plan.exclude],
            documents=True,
            parse_item=section_rows,
        )
        setattr(trapper, UNTRUSTED, True)
        setattr(trapper, WANTED, (WHOLE_TEXT,))
        with suppress(SuspectPass):  # the state records it
            await engine.run(trapper, collect=False)
        return engine.stats.empty_shells


def section_rows(response: Response) -> Iterator[dict[str, object]]:
    """What is indexed of a page."""
    mark_hidden(response)
    for each in response.sections(max_chars=SECTION_CHARS):
        yield {"id": each.id, "url": each.url, "headings": each.headings, "markdown": each.markdown}


def _next_plan(folder: CrawlFolder, url: str, options: Mapping[str, Any]) -> Plan:
    """Save it. A name that has brought nothing starts afresh, and may be given another URL."""
    plan = folder.plan()
    if plan and folder.index.count():
        if urls.canonical(plan.url) != urls.canonical(url):
            raise BadCall(
                f"{folder.name!r} is the crawl of {urls.without_password(plan.url)}. Use another "
                "name, or leave out url to refresh that one."
            )
    else:
        folder.forget_state()
        plan = plan if plan and plan.url == url else Plan(url=url)
    plan = replace(plan, **options, ended=None, error=None)
    latest = folder.latest_pass()
    is_over = latest and latest.finished and not (latest.suspicion and plan.accept_changes)
    plan = replace(plan, pass_number=latest.number + bool(is_over) if latest else 1)
    folder.save(plan)
    return plan
