"""Taking up what a state file holds. All of it blocks."""

from pathlib import Path
from typing import Any
from uuid import uuid4

from chaser_trio.policy.plan import Plan
from chaser_trio.policy.politeness import Pace
from chaser_trio.state.sqlite import statefile
from chaser_trio.state.sqlite.schedule import Schedule
from chaser_trio.state.sqlite.tables import Tables
from chaser_trio.state.store import ITEMS, Saved, check_callback, check_trappers


def begin_run(plan: Plan, tables: Tables, schedule: Schedule, path: Path | None) -> Saved:
    """Refuse a state that does not fit the plan, or else put its hosts in the schedule."""
    meta, names = tables.meta(), [brief.name for brief in plan.briefs]
    check_trappers(plan, meta.get("trappers", names), path)
    retry_failed = plan.settings.retry_failed
    for trapper, *callbacks in tables.callbacks(["pending", *["failed"] * retry_failed]):
        for name in callbacks:
            check_callback(plan, trapper, name, path)
    crawl_id = meta.get("crawl", uuid4().hex)
    tables.put_meta("crawl", crawl_id)
    tables.put_meta("trappers", names)
    tables.begin_run(retry_failed=retry_failed, quota_per_run=ITEMS)
    _load_hosts(tables, schedule, plan.clock(), killed=meta.get("running", False))
    if schedule.pending:
        tables.commit(None)
    return Saved(
        crawl_id=crawl_id,
        durable=path is not None,
        resumed=bool(tables.last_order()),
        path=path,
        stages=tables.stages(),
        held=tables.held(),
    )


def _load_hosts(tables: Tables, schedule: Schedule, now: float, *, killed: bool) -> None:
    for name, (pace, last_sent, paused_until) in tables.records("host"):
        host = schedule.host(name)
        host.pace = Pace(**pace).for_new_run()
        host.last_sent, host.paused_until = min(last_sent, now), paused_until
    for name, pending, best_rank in tables.queues():
        host = schedule.host(name)
        host.behind, host.floor = pending, (best_rank, 0)
        schedule.pending += pending
        if killed:  # its last request may be later than the last commit
            host.last_sent = now
    for host in list(schedule.hosts.values()):
        schedule.reconsider(host, now)


def last_checkpoint(path: Path, stage: str) -> tuple[Any, dict[str, int]]:
    """One stage's state, or None, and the number of URLs in each state. No crawl may be running."""
    with statefile.translated(path), statefile.for_crawling(path) as db:
        tables = Tables(db)
        state, _ = tables.stages().get(stage, (None, False))
        return state, tables.count_by_state()
