"""A job's passes over its site, and what is compared between them. Reading a state blocks.

A job's record names the pass of the state that it works on. The state begins that pass in the next
run, so a kill in between can neither lose a pass nor make two.
"""

import shutil
from pathlib import Path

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


def comparison(request: CrawlRequest, *, ends_pass: bool = False) -> Changes | None:
    """The stage that compares a job's passes, if it has one.

    If the request names no key, the only item of a page is known by its URL, and any other item by
    all its values. With `ends_pass`, the run fetches nothing and compares what has been read.
    """
    stage = _PassEnd if ends_pass else Changes
    if request.trapper:
        return stage(request.changes) if request.changes else None
    has_one_item = not (request.each or request.sections or "url" in request.fields)
    ignore = [name for name in _WHERE_FOUND if name not in request.fields]
    return stage(request.changes or ("url" if has_one_item else None), ignore=ignore)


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

    A pass that stopped at a limit and was not compared is given up. If no earlier one was compared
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
