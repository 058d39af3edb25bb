"""A job's passes over its site, and what is compared between them. The functions of a state block.

A job's record names the pass of the state that it works on. The state begins that pass in the next
run, so a kill in between can neither lose a pass nor make two.
"""

import shutil
from pathlib import Path

from chaser_trio.api.failures import has_begun
from chaser_trio.api.models import CrawlRequest
from chaser_trio.pipeline.changes import Changes
from chaser_trio.pipeline.stage import Store
from chaser_trio.policy.passes import Pass
from chaser_trio.state.sqlite import statefile
from chaser_trio.state.sqlite.passes import list_passes

_WHERE_FOUND = ("url", "depth")


class Discard(Store):
    """Takes the changes of a first pass, which would only repeat its items."""

    async def process(self, item: dict[str, object]) -> dict[str, object]:
        """Keep nothing."""
        return item


def comparison(request: CrawlRequest) -> Changes | None:
    """With no key, a page's one item is known by its URL, and any other by all its values."""
    if request.trapper:
        return Changes(request.changes) if request.changes else None
    has_one_item = not (request.each or request.sections or "url" in request.fields)
    ignore = [name for name in _WHERE_FOUND if name not in request.fields]
    return Changes(request.changes or ("url" if has_one_item else None), ignore=ignore)


def latest(state: Path) -> Pass:
    """A state that records none is in its first."""
    if not has_begun(state):
        return Pass()
    with statefile.for_reading(state) as db:
        return next(reversed(list_passes(db)), Pass())


def make_way(state: Path, *, was_cut_short: bool) -> int:
    """Return the number of the state's next pass. After one that cannot finish, it starts anew."""
    if not was_cut_short:
        return latest(state).number + 1
    with statefile.translated(state):
        for path in sorted(state.parent.glob(f"{state.name}*"), reverse=True):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return 1
