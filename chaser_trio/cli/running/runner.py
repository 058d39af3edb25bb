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
from chaser_trio.crawl import Crawl
from chaser_trio.engine import Engine, settings_for
from chaser_trio.errors import ChaserError, SettingsError, SuspectPass
from chaser_trio.pipeline.pipeline import Pipeline, as_pipeline
from chaser_trio.pipeline.stores.stdout_store import ClosedPipe, StdoutStore
from chaser_trio.runtime.tasks import nursery
from chaser_trio.settings.fields import SettingValues
from chaser_trio.state.store import is_shared
from chaser_trio.stats import Stats, counted
from chaser_trio.totals import Totals, is_partial, over_the_pass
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
        self._is_shared = is_shared(self._settings.frontier_db or "")
        if alerts and self._changes:
            pipeline.stages.append(alerts.witness(self._changes))
        self._engine = Engine(pipeline=pipeline, hooks=hooks, **flags)
        self._prints_items = any(isinstance(store, StdoutStore) for store in pipeline.stores)
        self._users_fields = users_fields
        self._crawl: Crawl | None = None
        self._of_workers: tuple[Stats, Totals] | None = None
        self.is_suspect = False

    def run(self) -> int:
        """Crawl, and return the exit status. A refusal to start is raised."""
        try:
            with (
                catching_interrupts() as interrupts,
                checking_blocked_calls(),
                worker.reporting(lambda: (self.stats(), self._totals())),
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
        status, stats, totals = run_workers(count, arguments, quiet=self._process.quiet)
        self._of_workers = stats, totals
        summary.give(self.stats(), totals, quiet=self._process.quiet, resumable=True)
        if not status and (problem := self._too_few_items()):
            return self._fail(problem)
        if status not in (0, INTERRUPTED):
            self._tell_of_errors_elsewhere()
            if self._alerts:
                whole = self.whole()
                cause = diagnosis.too_many_failures(stats) or diagnosis.nothing_fetched(whole)
                self._alerts.failed(cause or f"a worker failed\n{whole}")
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
            self._crawl._supervisor.gives_verdict = False  # its status says only "interrupted"
            if self._shows_progress():
                say(FINISHING)
            await self._crawl.stop()
            await interrupts.next()
        everything.cancel()

    def _shows_progress(self) -> bool:
        return is_for_people() and not self._process.quiet

    def stats(self) -> Stats:
        """The stats of the crawl so far."""
        stats = self._of_workers[0] if self._of_workers else self._engine.stats
        if self._users_fields is None:
            return stats
        empty = tuple(name for name in stats.empty_fields if name in self._users_fields)
        return attrs.evolve(stats, empty_fields=empty)

    def whole(self) -> Stats:
        """The same with the pass's other runs and workers, which is what its end is judged by."""
        return over_the_pass(self.stats(), self._totals())

    def _totals(self) -> Totals:
        if self._of_workers:
            return self._of_workers[1]
        return self._crawl._supervisor.pass_totals() if self._crawl else {}

    def _summarise(self) -> None:
        if worker.is_worker():
            return
        stats, settings = self.stats(), self._settings
        summary.give(
            stats,
            self._totals(),
            quiet=self._process.quiet,
            resumable=bool(settings.frontier_db),
            advice=summary.advice(stats, processes=settings.processes),
        )

    def _exit_status(self) -> int:
        if problem := self._shortfall():
            return self._fail(problem)
        stats = self.whole()
        if not worker.is_worker():
            self._tell_of_errors_elsewhere()
        errors = diagnosis.errors(stats)
        if errors and self._alerts:
            text = f"{counted(errors, 'error')} in callbacks or stages\n{self.stats()}"
            self._alerts.failed(text)
        elif self._alerts and (problem := diagnosis.mostly_unread(stats)):
            self._alerts.failed(problem)  # or a monitor that sees little would seem a quiet one
        return 1 if errors else 0

    def _shortfall(self) -> str | None:
        return (
            diagnosis.too_many_failures(self.stats())
            or diagnosis.nothing_fetched(self.whole())
            or (None if worker.is_worker() else self._too_few_items())
        )

    def _tell_of_errors_elsewhere(self) -> None:
        if problem := diagnosis.errors_elsewhere(self.stats(), self.whole()):
            say(f"error: {problem}")

    def _fail(self, cause: str | ChaserError) -> int:
        text, self.is_suspect = f"error: {cause}", isinstance(cause, SuspectPass)
        say(*text.split("\n") if self.is_suspect else [text])
        if self._alerts:
            self._alerts.failed(cause)
        return 1

    def _too_few_items(self) -> str | None:
        """A run that stops at a limit is judged too, unless it has a state to go on with."""
        least, state, stats = self._settings.min_items, self._settings.frontier_db, self.whole()
        if not least or (state and stats.finish_reason != "finished"):
            return None
        count = stats.items_scraped
        if self._changes:
            count = sum(stats.changes.get(kind, 0) for kind in ("new", "changed", "unchanged"))
        elif count < least and is_partial(self._totals()):
            say("warning: min_items is not checked, since an older version began this crawl")
            return None
        return diagnosis.too_few_items(count, least)


def _stdout_is_pipe() -> bool:
    return stat.S_ISFIFO(os.fstat(1).st_mode)


def _without(flag: str, arguments: list[str]) -> list[str]:
    for place, each in enumerate(arguments):
        if each.partition("=")[0] == flag:
            return arguments[:place] + arguments[place + (1 if "=" in each else 2) :]
    return arguments
