"""`--notify` for one run. What is not delivered waits beside the state, for the next run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from xxhash import xxh3_64_hexdigest

from chaser_trio.alerts.notice import EXAMPLES, Notice
from chaser_trio.alerts.outbox import Outbox
from chaser_trio.alerts.witness import Witness
from chaser_trio.cli.display.terminal import say
from chaser_trio.cli.running import worker
from chaser_trio.errors import ChaserError, SuspectPass
from chaser_trio.pipeline.changes import Changes
from chaser_trio.policy.outcome import describe
from chaser_trio.runtime.disk import make_folder, replace_file
from chaser_trio.settings.fields import Settings
from chaser_trio.state.sqlite.statefile import translated
from chaser_trio.state.store import is_shared
from chaser_trio.stats import counted

if TYPE_CHECKING:
    from chaser_trio.alerts.destination import Destination


def destinations_of(addresses: Sequence[str]) -> list["Destination"]:
    """Apprise is needed only if there is an address."""
    if not addresses:
        return []
    from chaser_trio.alerts.destination import destinations

    return destinations(addresses)


class Alerts:
    """Puts the notices of a crawl called `subject` in an outbox. `link` leads to its site."""

    def __init__(self, outbox: Outbox, folder: Path, subject: str, link: str) -> None:
        self._outbox, self._folder, self._subject, self._link = outbox, folder, subject, link

    def witness(self, changes: Changes) -> Witness:
        """A stage for the end of a pipeline that has these."""
        return Witness(self._outbox, changes._names, subject=self._subject, link=self._link)

    def failed(self, cause: str | BaseException) -> None:
        """The pass has failed, or is suspect."""
        self._outbox.put(
            Notice(
                kind="suspect" if isinstance(cause, SuspectPass) else "failed",
                subject=self._subject,
                cause=str(cause),
                link=self._link,
            )
        )

    def broken_links(self, findings: Iterable[tuple[str, str]], *, is_whole: bool) -> None:
        """Tell of those, each a URL and a line about it, that the last check did not have.

        A check that `is_whole` also forgets those that are mended, so that they can break again.
        """
        memory = self._folder / "broken-links"
        with translated(memory):
            known = set(memory.read_text().split()) if memory.exists() else set()
            found = {xxh3_64_hexdigest(url.encode()): line for url, line in findings}
            if new := [line for digest, line in found.items() if digest not in known]:
                notice = Notice(
                    kind="broken links",
                    subject=self._subject,
                    counts={"new broken link" + "s" * (len(new) > 1): len(new)},
                    examples=new[:EXAMPLES],
                    link=self._link,
                )
                self._outbox.put(notice)
            make_folder(self._folder, durable=True)
            replace_file(memory, "\n".join(found if is_whole else {*found, *known}).encode())


@contextmanager
def alerting(
    addresses: Sequence[str], settings: Settings, *, subject: str, link: str = ""
) -> Iterator[Alerts | None]:
    """Deliver at the end of the block. Of several workers, only the command itself tells."""
    if not addresses or worker.is_worker():
        yield None
        return
    destinations, state = destinations_of(addresses), settings.frontier_db
    is_kept = bool(state and not is_shared(state))
    with TemporaryDirectory() as temporary:
        folder = Path(f"{state}-alerts" if is_kept else temporary).expanduser()
        outbox = Outbox(folder, destinations)
        alerts = Alerts(outbox, folder, subject, link)
        try:
            yield alerts
        except Exception as error:
            alerts.failed(str(error) if isinstance(error, ChaserError) else describe(error))
            _deliver(outbox, is_kept=is_kept)
            raise
        _deliver(outbox, is_kept=is_kept)


def _deliver(outbox: Outbox, *, is_kept: bool) -> None:
    for destination in outbox.destinations:
        if why := outbox.deliver(destination):
            alerts = counted(len(outbox.waiting_for(destination)), "alert")
            then = "; the next run will try again" if is_kept else ""
            say(f"warning: {alerts} did not reach {destination.name}: {why}{then}")
