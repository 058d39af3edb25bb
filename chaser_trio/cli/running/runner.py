"""One crawl as a process: its logs, progress, signals, summary and exit status."""

import os
import stat
import sys
from collections.abc import Collection
from contextlib import ExitStack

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
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stores.stdout_store import ClosedPipe, StdoutStore
from chaser_trio.runtime.tasks import nursery
from chaser_trio.settings.fields import SettingValues
from chaser_trio.state.store import is_shared
from chaser_trio.stats import Stats
from chaser_trio.trappers.trapper import Trapper


class Runner:
    """Runs one trapper. If `users_fields` are given, no other is warned of for being empty."""

    def __init__(
        self,
        trapper: Trapper,
        flags: SettingValues,
        process: Process,
        pipeline: Pipeline,
        *,
        users_fields: Collection[str] | None = None,
    ) -> None:
        self._trapper, self._process = trapper, process
        self._engine = Engine(pipeline=pipeline, **flags)
        self._settings = settings_for(flags, [trapper])
        self._prints_items = any(isinstance(store, StdoutStore) for store in pipeline.stores)
        self._users_fields = users_fields
        self._crawl: Crawl | None = None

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
            say("error: sys.exit() was called before the crawl had finished")
            return 1
        except ChaserError as error:
            if self._crawl is None or isinstance(error, ValueError | ImportError):
                raise
            self._summarise()
            text = f"error: {error}"
            say(*text.split("\n") if isinstance(error, SuspectPass) else [text])
            return 1
        self._summarise()
        return INTERRUPTED if interrupts.count else self._exit_status()

    def run_in_workers(self, count: int) -> int:
        """Run this command in `count` processes, and return the worst exit status."""
        from chaser_trio.cli.running.workers import run_workers

        if count < 1:
            raise SettingsError("--workers must be at least 1")
        if not is_shared(self._settings.frontier_db or ""):
            raise SettingsError("--workers needs a state that they can share: --state redis://...")
        arguments = _without("--workers", sys.argv[1:])
        if rate := self._settings.max_bytes_per_second:
            share = f"--max-bytes-per-second={max(rate // count, 1)}"
            arguments = [arguments[0], share, *_without("--max-bytes-per-second", arguments[1:])]
        return run_workers(count, arguments, quiet=self._process.quiet)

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

    def _exit_status(self) -> int:
        stats = self._engine.stats
        if problem := diagnosis.too_many_failures(stats):
            say(f"error: {problem}")
            return 1
        problem = diagnosis.nothing_fetched(stats)
        if problem and not anyio.run(self._others_fetched_some):
            say(f"error: {problem}")
            return 1
        return 1 if stats.callback_errors or stats.stage_errors else 0

    async def _others_fetched_some(self) -> bool:
        """An earlier run, or another worker, may have left only failures for this one."""
        if not (where := self._settings.frontier_db):
            return False
        from chaser_trio.state.reader import open_reader

        async with open_reader(where, self._settings.job_name or self._trapper.name) as reader:
            return any(state == "done" for state, _ in (await reader.counts()).by_outcome)


def _stdout_is_pipe() -> bool:
    return stat.S_ISFIFO(os.fstat(1).st_mode)


def _without(flag: str, arguments: list[str]) -> list[str]:
    for place, each in enumerate(arguments):
        if each.partition("=")[0] == flag:
            return arguments[:place] + arguments[place + (1 if "=" in each else 2) :]
    return arguments
