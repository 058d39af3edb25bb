"""A worker's care for the parts that other workers have left of its outputs.

The shared state has each part's position, committed together with the pages before it. So any
worker that can see a dead worker's part can cut it back, as a resume would. A part of a worker that
never joined this crawl is an earlier crawl's, and `if_exists` decides about it.

The supervisor calls this before the actors start and after they have ended.
"""

import os
from collections.abc import Mapping

import attrs

from chaser_trio.errors import OutputError, cause_of
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import InUse, must_overwrite, warn_of_old_data
from chaser_trio.runtime.logs import Log
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.store import Saved, SharedStore


class PartKeeper:
    """Made once the worker has joined, and used for one run."""

    def __init__(self, state: SharedStore, pipeline: Pipeline, saved: Saved) -> None:
        self._state, self._stores = state, pipeline.parted()
        self._me = str(saved.worker)
        self._start = Resume(crawl_id=saved.crawl_id, durable=True, resumed=saved.resumed)
        self._parts = {name: store._parts(saved.crawl_id) for name, store in self._stores.items()}
        self._to_replace: dict[str, list[str]] = {}  # workers, by store

    async def before_run(self) -> None:
        """Refuse an earlier crawl's parts, or note them. Then finish what dead workers left."""
        for name, store in self._stores.items():
            if store.if_exists != "append" and (strangers := await self._strangers(name)):
                must_overwrite(self._parts[name].name_of(strangers[0]), Resume(), store.if_exists)
                self._to_replace[name] = strangers
        await self._finish_others(is_last_chance=False)

    async def after_run(self, *, succeeded: bool) -> None:
        """Once this worker's stores are closed."""
        await self._state.mark_finished(self._me, list(self._stores))
        await self._finish_others(is_last_chance=True)
        for name, strangers in self._to_replace.items():
            parts = self._parts[name]
            if succeeded or set(await off_loop(parts.with_data)) - set(strangers):
                for worker in strangers:
                    await off_loop(self._remove, name, worker)
            elif not await self._state.has_other_workers():
                warn_of_old_data(self._stores[name].name)

    async def _strangers(self, name: str) -> list[str]:
        """The files are listed first: a worker has joined by the time its part is there."""
        try:
            found = await off_loop(self._parts[name].with_data)
        except OSError as error:
            raise OutputError(f"cannot write {name}: {cause_of(error)}") from error
        return await self._state.strangers(found)

    def _remove(self, name: str, worker: str) -> None:
        try:
            self._parts[name].remove(worker)
        except InUse:
            pass  # by another worker that is removing it, or by the crawl that still writes it
        except OSError as error:
            part = self._parts[name].name_of(worker)
            raise OutputError(f"cannot remove {part}: {cause_of(error)}") from error

    async def _finish_others(self, *, is_last_chance: bool) -> None:
        for name, parts in self._parts.items():
            for worker in await off_loop(parts.unfinished):
                if worker != self._me:
                    await self._finish(name, worker, is_last_chance=is_last_chance)

    async def _finish(self, name: str, worker: str, *, is_last_chance: bool) -> None:
        parts, left = self._parts[name], await self._state.left_by(worker)
        path = parts.name_of(worker)
        if left is None:
            if is_last_chance and not await off_loop(parts.is_held, worker):
                Log().warning("a killed worker's part is finished only by the next run", path=path)
            return
        if (known_as := _name_among(left.positions, name)) is None:
            return
        resume = attrs.evolve(
            self._start, worker=worker, state=left.positions[known_as], closed=left.closed
        )
        try:
            await off_loop(parts.finish, resume)
        except InUse:
            if is_last_chance and not left.closed:
                Log().warning(
                    "a frozen worker's part may double rows of other parts; "
                    "wake that worker, or kill it and run the command again",
                    path=path,
                )
            return
        except (OutputError, OSError) as error:
            Log().warning("cannot finish a dead worker's part", path=path, error=cause_of(error))
            return
        await self._state.mark_finished(worker, [known_as])


def _name_among(positions: Mapping[str, JsonValue], name: str) -> str | None:
    """The other worker may have seen the same folder under another path."""
    alike = (each for each in positions if os.path.basename(each) == os.path.basename(name))
    return name if name in positions else next(alike, None)
