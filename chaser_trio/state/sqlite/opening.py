"""Taking up what a state file holds. All of it blocks."""

import sqlite3
from heapq import nlargest
from pathlib import Path
from typing import Any
from uuid import uuid4

from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.hosts import LONG_WAIT_SECONDS, WARNED_WAITS
from chaser_trio.frontier.scheduler import Scheduler
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.state.sqlite import schema, statefile
from chaser_trio.state.sqlite.tables import Tables
from chaser_trio.state.store import Saved, check_callback, check_trappers
from chaser_trio.totals import FROM_THE_START


def check_and_migrate(
    config: CrawlConfig, db: sqlite3.Connection, tables: Tables, path: Path | None
) -> None:
    """Refuse another crawl's state first, since a large file takes minutes."""
    if (trappers := tables.meta().get("trappers")) is not None:
        check_trappers(config, trappers, path)
    if schema.format_of(db) < schema.FORMAT:
        config.log.warning("migrating the state; older versions cannot read it", state=str(path))
        schema.migrate(db)


def begin_run(
    config: CrawlConfig, tables: Tables, scheduler: Scheduler, path: Path | None
) -> Saved:
    """Refuse a state that does not fit the plan, or else put its hosts in the schedule."""
    meta, names = tables.meta(), [trapper.name for trapper in config.trappers]
    was_killed, retry_failed = meta.get("running", False), config.settings.retry_failed
    for trapper, name in sorted(tables.requests.callbacks(["pending", *["failed"] * retry_failed])):
        check_callback(config, trapper, name, path)
    crawl_id = meta.get("crawl", uuid4().hex)
    tables.put_meta("crawl", crawl_id)
    tables.put_meta("trappers", names)
    tables.begin_run()
    if retry_failed:
        tables.requests.retry_failed()
    _load_hosts(config, tables, scheduler, killed=was_killed)
    resumed = bool(tables.requests.last_order())  # a new pass has emptied them
    return Saved(
        crawl_id=crawl_id,
        durable=path is not None,
        resumed=resumed,
        path=path,
        stages=tables.stages(),
        held=tables.held(),
        totals=meta.get("totals", {}) if resumed else {FROM_THE_START: 1},
    )


def _load_hosts(config: CrawlConfig, tables: Tables, scheduler: Scheduler, *, killed: bool) -> None:
    now = config.clock()
    for name, (throttle, last_sent, paused_until) in tables.records("host"):
        host = scheduler.host(name)
        host.throttle = ThrottleState(**throttle).for_new_run()
        ahead = max(last_sent - now, 0)  # the clock has been set back since, by at least so much
        host.last_sent = last_sent - ahead
        host.paused_until = min(paused_until - ahead, now + config.retry.max_wait)
    for name, pending, best_rank in tables.requests.queues():
        host = scheduler.host(name)
        host.behind, host.floor = pending, (best_rank, 0)
        scheduler.pending += pending
        if killed:  # its last request may be later than the last commit
            host.last_sent = now
    for host in list(scheduler.hosts.values()):
        scheduler.reconsider(host, now)
    waiting = (host for host in scheduler.hosts.values() if host.paused_until > now)
    for host in nlargest(WARNED_WAITS, waiting, key=lambda host: host.paused_until):
        if (seconds := host.paused_until - now) >= LONG_WAIT_SECONDS:
            cause = "a pause from the last run"
            config.log.warning("long wait", host=host.name, seconds=round(seconds), cause=cause)


def last_checkpoint(path: Path, stage: str) -> tuple[Any, dict[str, int]]:
    """One stage's state, or None, and the number of URLs in each state. No crawl may be running."""
    with statefile.translated(path), statefile.for_crawling(path) as db:
        tables = Tables(db)
        state, _ = tables.stages().get(stage, (None, False))
        return state, tables.requests.count_by_state()
