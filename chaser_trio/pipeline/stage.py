"""The kinds of stage. The pipeline actor is the only caller of their methods.

Stages before the first `StatefulStage` run on several pages at once. That one and all after it run
in the writer, which sees one page's items together and takes checkpoints between pages.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs

from chaser_trio.items.kinds import ItemLike
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.claims import MakeClaims
from chaser_trio.runtime.tasks import plain_or_async

if TYPE_CHECKING:
    from chaser_trio.response import Response


class Stage:
    """A step that items pass through. Any object with `process` will do, and so will a function.

    A subclass may write each method as a plain or an async one.
    """

    @plain_or_async
    async def open(self) -> None:
        """Called once before the first item."""

    @plain_or_async
    async def process(self, item: Any) -> object:
        """Return the item, a replacement, or None to drop it.

        `Skip` drops it too, and an `OutputError` stops the crawl. Any other error sends the item
        to the dead letter.
        """
        return item

    @plain_or_async
    async def close(self) -> None:
        """Called once at the end, also after an error or a cancellation."""


class ClaimingStage(Stage):
    """A filter whose memory is the frontier's store, so that it resumes and spans workers.

    The pipeline calls `drop_claimed` with a page's items, in place of `process`.
    """

    async def drop_claimed(
        self, items: Sequence[ItemLike], claim: MakeClaims, name: str
    ) -> list[ItemLike | Exception | None]:
        """Return, for each item, itself, None to drop it, or the exception that it caused.

        `name` tells this stage from others of its class, for use in bucket names.
        """
        raise NotImplementedError


@attrs.frozen(kw_only=True)
class Resume:
    """Where a stateful stage left off."""

    state: Any = None
    """What the stage's last committed `checkpoint()` returned, or None if there was none."""
    closed: bool = False
    """Whether that checkpoint was the last of its run, so that nothing came after it."""
    crawl_id: str = ""
    """Names the crawl. It is the same in every run on one state, and in every worker."""
    durable: bool = False
    """Whether the crawl has a state to resume from, so that checkpoints must reach the disk."""
    state_path: Path | None = None
    """The state file, beside which a store saves a tail that it cuts off."""
    worker: str | None = None
    """The worker's name, if several share the crawl."""
    resumed: bool = False
    """Whether the crawl began in an earlier run, perhaps without this stage."""
    pass_number: int = 1
    """The pass. In a later one, a store gets its last state, and other stages get none."""
    _begins_pass: bool = False  # the state is from an earlier one


class StatefulStage(Stage):
    """A stage with a memory that must agree with the frontier's after a kill.

    The order of calls is `restore`, `open`, and then, if any page comes, a checkpoint before the
    first page, more between pages and one after the last; then `close`.
    """

    keeps_own_state = False
    """Set it to True if the stage needs no `resume.state`, which Redis workers do not get."""

    @property
    def name(self) -> str:
        """The name under which the state keeps its checkpoint. For a store, where it writes.

        If that is an absolute path, the store keeps its state when both are moved together.
        """
        return type(self).__qualname__

    @plain_or_async
    async def restore(self, resume: Resume) -> None:
        """Go back to `resume.state`, undoing whatever came after it."""

    @plain_or_async
    async def checkpoint(self) -> object:
        """Make everything so far last, and return the state to resume from, as JSON values."""

    @plain_or_async
    async def committed(self) -> None:
        """The frontier has committed the latest checkpoint: no resume goes back before it."""


class Store(StatefulStage):
    """A stage that keeps items. With one in the pipeline, `Engine.run` does not collect them."""

    wants_responses = False
    """Set it to True to get each page's response in `begin_page`."""
    _spans_passes = True  # a later pass adds to it; otherwise that starts with no state

    @plain_or_async
    async def begin_page(self, key: str, response: "Response | None") -> None:
        """Called before each page's items, if any. `key` is the same when a page is done again.

        `response` is given if `wants_responses` is true and the page reached its callback.
        """

    def _expect(self, item_class: type) -> None:
        """Rows will come that have the fields of this class, though they may be dicts."""

    def _join_series(self, series: str, earlier: Iterable[JsonValue]) -> None:
        """It writes one file of several. `earlier` has other stages' checkpoints, of any pass."""

    async def _end_run(self, *, succeeded: bool) -> None:
        """Called between the last checkpoint and `close`, but not after an error."""

    def _renamed(self, rename: Callable[[str], str]) -> Self:
        """A copy that writes to `rename` of its path or table. Only built-in stores have one."""
        return self
