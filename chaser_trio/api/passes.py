"""A job's passes over its site, and what is compared between them. Reading a state blocks.

A job's record names the pass of the state that it works on. The state begins that pass in the next
run, so a kill in between can neither lose a pass nor make two.
"""

import json
import shutil
from pathlib import Path

from chaser_trio.api.folder import Record
from chaser_trio.api.identity import find_key
from chaser_trio.api.items import Rows
from chaser_trio.api.models import CrawlRequest
from chaser_trio.passes.ledger import give_up_pass, list_passes
from chaser_trio.passes.rules import Pass
from chaser_trio.pipeline.changes import Changes
from chaser_trio.pipeline.stage import Store
from chaser_trio.state.sqlite import statefile

_WHERE_FOUND = ("url", "depth", "id")
_EMPTY_STATE_BYTES = 4096  # SQLite's first page


class Discard(Store):
    """Takes the changes of a first pass, which would only repeat its items."""


class _PassEnd(Changes):
    _ends_pass = True


def comparison(record: Record, *, ends_pass: bool = False) -> Changes | None:
    """The stage that compares a job's passes, if it has one.

    With `ends_pass`, the run fetches nothing and compares what has been read.
    """
    if (key := key_of(record)) is None:
        return None
    ignore = [*uncompared(record.pass_request), *record.edited_columns]
    return (_PassEnd if ends_pass else Changes)(key or None, ignore=ignore)


def key_of(record: Record) -> list[str] | None:
    """The fields by which items are known. Empty for all their values, and None if not compared."""
    request = record.pass_request
    if request.changes or request.trapper:
        return request.key_names or None
    return plain_key(request) if record.found_key is None else record.found_key


def plain_key(request: CrawlRequest) -> list[str]:
    """The key that a request names or implies. That of a list's entries has to be found."""
    if request.changes:
        return request.key_names
    if request.sections:
        return ["id"]
    is_list = request.each or request.extract == "records"
    return [] if is_list or "url" in request.fields else ["url"]


def uncompared(request: CrawlRequest) -> list[str]:
    """The fields that say only where an item was found."""
    if request.trapper or request.extract:
        return ["url"] if request.extract == "records" else []
    return [name for name in _WHERE_FOUND if name not in request.fields]


def key_found_in(items: Rows, record: Record) -> list[str] | None:
    """The record's `found_key` after a good pass. One that has been found stays."""
    request = record.pass_request
    if key_of(record) != []:
        return record.found_key
    return plain_key(request) or find_key(map(json.loads, items.lines()), uncompared(request))


def has_begun(state: Path) -> bool:
    """Whether the state has its tables. A crawl makes the file a moment before them."""
    return state.exists() and state.stat().st_size > _EMPTY_STATE_BYTES


def latest(state: Path) -> Pass:
    """The state's latest pass. One that records none is in its first."""
    if not has_begun(state):
        return Pass()
    with statefile.for_reading(state) as db:
        return next(reversed(list_passes(db)), Pass())


def prepare_next(state: Path, *, was_cut_short: bool) -> int:
    """The number of the state's next pass.

    A pass that was stopped and not compared is given up. If no earlier one was compared
    either, the state is deleted, and the numbers start again at 1.
    """
    last = latest(state)
    if last.finished or not was_cut_short:
        return last.number + 1
    if last.number > 1:
        with statefile.translated(state), statefile.for_crawling(state) as db:
            if give_up_pass(db):
                return last.number + 1
    with statefile.translated(state):
        for path in sorted(state.parent.glob(f"{state.name}*"), reverse=True):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return 1
