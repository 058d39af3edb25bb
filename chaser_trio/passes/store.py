"""A crawl's state file: the SQLite store, with the ledger of its passes in each transaction."""

import sqlite3
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from chaser_trio.config import CrawlConfig
from chaser_trio.errors import SettingsError, SuspectPass
from chaser_trio.passes.at_hand import PagesAtHand
from chaser_trio.passes.ledger import Ledger
from chaser_trio.passes.outputs import name_outputs
from chaser_trio.passes.rules import Change, Pass
from chaser_trio.passes.sightings import key_fields
from chaser_trio.pipeline.changes import Changes
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.response import Response
from chaser_trio.settings.fields import Settings
from chaser_trio.state.sqlite.store import SqliteStore
from chaser_trio.state.store import Progress, Saved, is_shared


def comparing(config: CrawlConfig, changes: Changes | None) -> CrawlConfig:
    """With what the state and the frontier must know of the pipeline's `Changes`."""
    if config.settings.recrawl or changes:
        _check_state(config.settings)
    if not changes:
        return config
    key, text, ends_pass = key_fields(changes), changes._text_field, changes._ends_pass
    return replace(config, compares=True, key_fields=key, text_field=text, ends_pass=ends_pass)


def _check_state(settings: Settings) -> None:
    what = "recrawl" if settings.recrawl else "Changes (--changes)"
    if not (where := settings.frontier_db):
        raise SettingsError(f"{what} needs a state to keep the last pass in: frontier_db (--state)")
    if is_shared(where):
        raise SettingsError(f"{what} cannot use a Redis state yet: keep the state in a file")


def enter_pass(config: CrawlConfig, pipeline: Pipeline, saved: Saved) -> CrawlConfig:
    """A later pass revalidates and names its outputs, also in a run without `recrawl`."""
    settings = config.settings
    if settings.recrawl or saved.pass_number > 1:
        settings = settings.replace(recrawl=True, cache_dir=_cache_dir(config, saved.path))
    if settings.recrawl or config.compares:
        name_outputs(pipeline, saved)
    return replace(config, settings=settings)


def _cache_dir(config: CrawlConfig, state: Path | None) -> Path:
    return config.settings.cache_dir or Path(f"{state}-cache")


class PassStore(SqliteStore):
    """Opening it carries on with the latest pass, or begins the next."""

    def __init__(self, config: CrawlConfig, path: Path | None) -> None:
        super().__init__(config, path)
        self._at_hand = PagesAtHand(config, _cache_dir(config, path))

    def note_page(self, url: str, response: Response) -> None:
        """A page is on its way to its callback."""
        if self._config.compares:
            self._at_hand.uncached.offer(url, response)

    async def end_pass(self, ignore: Collection[str]) -> Pass:
        """No page is left. Queue the pass's changes, unless it is suspect or has ended before."""
        return await self._db.ask(self._ledger.end, ignore)

    async def changes(self, count: int, after: int) -> list[Change]:
        """Up to `count` from the queue, and fewer if they are large, after its first `after`."""
        return await self._db.ask(self._ledger.changes, count, after)

    async def commit(self, progress: Progress | None) -> None:
        """A suspect pass raises at the commit that closes the run, and releases no held item."""
        if progress and progress.closed and self._config.compares:
            latest = await self._db.ask(self._ledger.latest)
            if latest.suspicion:
                await super().commit(replace(progress, release=0))
                advice = await self._db.ask(self._propose_mends)
                raise SuspectPass(
                    f"pass {latest.number} is suspect, so its changes are withheld: "
                    f"{latest.suspicion}. If the site has a bad day, run again later. "
                    "Otherwise mend the crawl; or, if the site has really changed so, "
                    "add --accept-changes (accept_changes=True)"
                    + "".join(f"\n{line}" for line in advice)
                )
        await super().commit(progress)
        is_end = progress and progress.closed and self._config.compares
        if is_end and await self._db.ask(self._ledger.has_broken_callbacks):
            for line in await self._db.ask(self._propose_mends):
                self._config.log.warning("a selector may be stale", advice=line)

    def _propose_mends(self) -> list[str]:
        from chaser_trio.passes.mends import NO_PAGES

        mends = self._ledger.propose_mends()
        return [NO_PAGES] if mends is None else list(map(str, mends))

    def _begin_run(self, db: sqlite3.Connection) -> Saved:
        config = self._config
        ledger = self._ledger = Ledger(db, config, self._at_hand)
        ledger.begin_run(was_killed=self._tables.meta().get("running", False))
        saved, latest = super()._begin_run(db), ledger.latest()
        is_open = bool(latest.suspicion) or not latest.finished
        return replace(
            saved,
            has_work=is_open and (config.compares or config.settings.recrawl),
            pass_number=latest.number,
            pass_day=latest.day,
            earlier_stages=ledger.earlier_stages(),
        )

    def _commit(self, progress: Progress | None) -> None:
        self._ledger.note(progress)
        super()._commit(progress)
