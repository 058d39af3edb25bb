"""One crawl as a process: its logs, progress, signals, summary and exit status."""

import os
import stat
import sys
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import anyio
import attrs

from chaser_trio import diagnosis
from chaser_trio.actors.stalls import checking_blocked_calls
from chaser_trio.cli.arguments.options import Process
from chaser_trio.cli.display import summary
from chaser_trio.cli.display.logs import logging_to_stderr
from chaser_trio.cli.display.progress import progress
from chaser_trio.cli.display.terminal import is_for_people, say
from chaser_trio.cli.running import worker
from chaser_trio.cli.running.interrupts import (
    FINISHING,
    INTERRUPTED,
    Interrupts,
    catching_interrupts,
)
from chaser_trio.cli.running.item_count import ItemCount
from chaser_trio.crawl import Crawl
from chaser_trio.engine import Engine, settings_for
from chaser_trio.errors import ChaserError, SettingsError, SuspectPass
from chaser_trio.pipeline.pipeline import Pipeline, as_pipeline
from chaser_trio.pipeline.stores.stdout_store import ClosedPipe, StdoutStore
from chaser_trio.runtime.tasks import nursery
from chaser_trio.settings.fields import SettingValues
from chaser_trio.state.store import is_shared
from chaser_trio.stats import Stats, counted
from chaser_trio.trappers.extensions import Hook
from chaser_trio.trappers.trapper import Trapper

if TYPE_CHECKING:
    from chaser_trio.cli.running.alerts import Alerts


class Runner:
    """Runs one trapper. If `users_fields` are given, no other is warned of for being empty."""

    def __init__(
        self,
        trapper: Trapper,
        flags: SettingValues,
        process: Process,
        pipeline: Pipeline,
        *,
        hooks: Iterable[Hook] = (),
        users_fields: Collection[str] | None = None,
        alerts: "Alerts | None" = None,
    ) -> None:
        self._trapper, self._process = trapper, process
        self._settings, self._alerts = settings_for(flags, [trapper]), alerts
        self._changes = pipeline.changes or as_pipeline(trapper.pipeline).changes
        self._is_shared, self._items = is_shared(self._settings.frontier_db or ""), ItemCount()
        if alerts and self._changes:
            pipeline.stages.append(alerts.witness(self._changes))
        if self._settings.min_items and not (self._changes or self._is_shared):
            pipeline.stages.append(self._items)
        self._engine = Engine(pipeline=pipeline, hooks=hooks, **flags)
        self._prints_items = any(isinstance(store, StdoutStore) for store in pipeline.stores)
        self._users_fields = users_fields
        self._crawl: Crawl | None = None
        self.is_suspect = False

    def run(self) -> int:
        """Crawl, and return the exit status. A refusal to start is raised."""
        try:
            with (
                catching_interrupts() as interrupts,
                checking_blocked_calls(),
                worker.reporting(self.stats),
            ):
                anyio.run(self._crawl_to_end, interrupts, backend=self._process.backend)
        except ClosedPipe:
            return 0
        except SystemExit as exit:
            if exit.code:
                raise
            self._summarise()
            return self._fail("sys.exit() was called before the crawl had finished")
        except ChaserError as error:
            if self._crawl is None or isinstance(error, ValueError | ImportError):
                raise
            self._summarise()
            return self._fail(error)
        self._summarise()
        self._warn_of_earlier_failures()
        return INTERRUPTED if interrupts.count else self._exit_status()

    def run_in_workers(self, count: int) -> int:
        """Run this command in `count` processes, and return the worst exit status."""
        from chaser_trio.cli.running.workers import run_workers

        if count < 1:
            raise SettingsError("--workers must be at least 1")
        if not self._is_shared:
            raise SettingsError("--workers needs a state that they can share: --state redis://...")
        arguments = _without("--workers", sys.argv[1:])
        if rate := self._settings.max_bytes_per_second:
            share = f"--max-bytes-per-second={max(rate // count, 1)}"
            arguments = [arguments[0], share, *_without("--max-bytes-per-second", arguments[1:])]
        status, stats = run_workers(count, arguments, quiet=self._process.quiet)
        if not status and (problem := self._too_few_items(stats)):
            return self._fail(problem)
        if self._alerts and status not in (0, INTERRUPTED):
            cause = diagnosis.too_many_failures(stats) or diagnosis.nothing_fetched(stats)
            self._alerts.failed(cause or f"a worker failed\n{stats}")
        return status

    async def _crawl_to_end(self, interrupts: Interrupts) -> None:
        with ExitStack() as display:
            display.enter_context(logging_to_stderr(verbose=self._process.verbose))
            # The reader of a pipe may write to the terminal too, and knows nothing of the line.
            is_shared_line = self._prints_items and _stdout_is_pipe()
            if self._shows_progress() and not is_shared_line:
                display.enter_context(progress(self.stats))
            async with nursery() as group:
                group.start_soon(self._stop_on_signal, interrupts, group.cancel_scope)
                async with self._engine.open(self._trapper, stream=False) as self._crawl:
                    await self._crawl.wait()
                group.cancel_scope.cancel()

    async def _stop_on_signal(self, interrupts: Interrupts, everything: anyio.CancelScope) -> None:
        await interrupts.next()
        if self._crawl:
            if self._shows_progress():
                say(FINISHING)
            await self._crawl.stop()
            await interrupts.next()
        everything.cancel()

    def _shows_progress(self) -> bool:
        return is_for_people() and not self._process.quiet

    def stats(self) -> Stats:
        """The stats of the crawl so far."""
        stats = self._engine.stats
        if self._users_fields is None:
            return stats
        empty = tuple(name for name in stats.empty_fields if name in self._users_fields)
        return attrs.evolve(stats, empty_fields=empty)

    def _summarise(self) -> None:
        if worker.is_worker():
            return
        stats, settings = self.stats(), self._settings
        summary.give(
            stats,
            quiet=self._process.quiet,
            resumable=bool(settings.frontier_db),
            advice=summary.advice(stats, processes=settings.processes),
        )

    def _warn_of_earlier_failures(self) -> None:
        """A run that was killed has told nobody of its own."""
        stats = self.stats()
        if self._process.quiet or stats.finish_reason != "finished" or not stats.has_earlier_items:
            return
        if (count := anyio.run(self._count_urls, "failed") - stats.requests_failed) > 0:
            say(f"warning: {counted(count, 'URL')} failed in earlier runs; see chaser status")

    def _exit_status(self) -> int:
        stats = self._engine.stats
        if problem := diagnosis.too_many_failures(stats):
            return self._fail(problem)
        problem = diagnosis.nothing_fetched(stats)
        if problem and not anyio.run(self._count_urls, "done"):
            return self._fail(problem)
        if not worker.is_worker() and (problem := self._too_few_items(stats)):
            return self._fail(problem)
        errors = stats.callback_errors + stats.stage_errors
        if errors and self._alerts:
            self._alerts.failed(f"{counted(errors, 'error')} in callbacks or stages\n{stats}")
        elif self._alerts and (problem := diagnosis.mostly_unread(stats)):
            self._alerts.failed(problem)  # or a monitor that sees little would seem a quiet one
        return 1 if errors else 0

    def _fail(self, cause: str | ChaserError) -> int:
        text, self.is_suspect = f"error: {cause}", isinstance(cause, SuspectPass)
        say(*text.split("\n") if self.is_suspect else [text])
        if self._alerts:
            self._alerts.failed(cause)
        return 1

    def _too_few_items(self, stats: Stats) -> str | None:
        """A run that stops at a limit is judged too, unless it has a state to go on with."""
        least, state = self._settings.min_items, self._settings.frontier_db
        if not least or (state and stats.finish_reason != "finished"):
            return None
        count = self._items.count
        if self._changes:
            count = sum(stats.changes.get(kind, 0) for kind in ("new", "changed", "unchanged"))
        elif self._is_shared and anyio.run(self._count_urls, "done") <= stats.requests_ok:
            count = stats.items_scraped
        if count is None:
            say("warning: min_items is not checked, since other runs' items were not counted")
            return None
        return diagnosis.too_few_items(count, least)

    async def _count_urls(self, wanted: str) -> int:
        """Those that ended so, in all runs and workers."""
        if not (where := self._settings.frontier_db):
            return 0
        from chaser_trio.state.reader import open_reader

        async with open_reader(where, self._settings.job_name or self._trapper.name) as reader:
            outcomes = (await reader.counts()).by_outcome
        return sum(count for (state, _), count in outcomes.items() if state == wanted)


def _stdout_is_pipe() -> bool:
    return stat.S_ISFIFO(os.fstat(1).st_mode)


def _without(flag: str, arguments: list[str]) -> list[str]:
    for place, each in enumerate(arguments):
        if each.partition("=")[0] == flag:
            return arguments[:place] + arguments[place + (1 if "=" in each else 2) :]
    return arguments
