"""The stage that makes a notice of the changes that pass through a pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from chaser_trio.alerts.notice import EXAMPLES, Notice, change_in_words
from chaser_trio.alerts.outbox import Outbox, new_id
from chaser_trio.passes.rules import CHANGED, GONE, NEW
from chaser_trio.pipeline.changes import CHANGE
from chaser_trio.pipeline.stage import Resume, StatefulStage
from chaser_trio.runtime.tasks import off_loop


class _Seen(msgspec.Struct):
    id: str = msgspec.field(default_factory=new_id)
    counts: dict[str, int] = msgspec.field(default_factory=lambda: {NEW: 0, CHANGED: 0, GONE: 0})
    examples: list[str] = []


class Witness(StatefulStage):
    """It comes after `Changes`. Its notice is in the outbox before a row of it is committed."""

    def __init__(self, outbox: Outbox, key: Sequence[str], *, subject: str, link: str) -> None:
        self._outbox, self._key, self._subject, self._link = outbox, key, subject, link
        self._seen, self._is_first_pass = _Seen(), True

    def restore(self, resume: Resume) -> None:
        """After a kill, carry on with the same notice."""
        self._is_first_pass = resume.pass_number == 1
        if resume.state and not resume.closed:
            self._seen = msgspec.convert(resume.state, _Seen)

    def process(self, item: Any) -> object:
        """In a first pass all is new, which is no news."""
        seen = self._seen
        kind = item.get(CHANGE) if isinstance(item, Mapping) else None
        if kind in seen.counts and not self._is_first_pass:
            seen.counts[kind] += 1
            if len(seen.examples) < EXAMPLES:
                seen.examples.append(change_in_words(item, self._key))
        return item

    async def checkpoint(self) -> object:
        """Bring the notice up to date."""
        seen = self._seen
        if seen.examples:
            notice = Notice(
                kind="changes",
                subject=self._subject,
                counts=seen.counts,
                examples=seen.examples,
                link=self._link,
            )
            await off_loop(self._outbox.put, notice, seen.id)
        return msgspec.to_builtins(seen)
