"""The service's alerts. Each destination has a task of its own, so no job or other waits for it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup
from msgspec.structs import replace

from chaser_trio.alerts.notice import Notice
from chaser_trio.alerts.outbox import Outbox
from chaser_trio.api.models import DestinationView
from chaser_trio.errors import StateError
from chaser_trio.runtime.logs import Log
from chaser_trio.runtime.tasks import off_loop

if TYPE_CHECKING:
    from chaser_trio.alerts.destination import Destination

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 2, 900


class Courier:
    """Delivers the outbox in `folder`. `site` is the address at which people open the service."""

    def __init__(self, folder: Path, destinations: Sequence["Destination"], site: str) -> None:
        self._outbox, self._site = Outbox(folder, destinations), site.rstrip("/")
        self._problems: dict[str, str | None] = {}
        self._news: dict[str, anyio.Event] = {}

    def start(self, group: TaskGroup) -> None:
        """Deliver until the group is cancelled, first what an earlier server has left."""
        for destination in self._outbox.destinations:
            group.start_soon(self._serve, destination)

    async def post(self, job: str, notice: Notice) -> None:
        """Return once the notice is on disk."""
        if self._outbox.destinations:
            await off_loop(self._outbox.put, replace(notice, link=f"{self._site}/#{job}"))
            for news in self._news.values():
                news.set()

    def views(self) -> list[DestinationView]:
        """This blocks."""
        return [
            DestinationView(
                name=each.name,
                waiting=len(self._outbox.waiting_for(each)),
                problem=self._problems.get(each.id),
            )
            for each in self._outbox.destinations
        ]

    async def _serve(self, destination: "Destination") -> None:
        wait = FIRST_WAIT_SECONDS
        while True:
            news = self._news[destination.id] = anyio.Event()
            try:
                why = await anyio.to_thread.run_sync(
                    self._outbox.deliver, destination, abandon_on_cancel=True
                )
            except StateError as error:
                why = str(error)
            if why and not self._problems.get(destination.id):
                Log().warning(
                    "alerts wait, and will be tried again", to=destination.name, cause=why
                )
            self._problems[destination.id] = why and f"Alerts are not getting through: {why}."
            with anyio.move_on_after(wait if why else math.inf):
                await news.wait()
            wait = min(wait * 2, LONGEST_WAIT_SECONDS) if why else FIRST_WAIT_SECONDS
