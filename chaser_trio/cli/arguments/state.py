"""The flags that name a state to read."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import anyio
import attrs
from cyclopts import Parameter

from chaser_trio.errors import SettingsError
from chaser_trio.settings import fields as configuration
from chaser_trio.state.reader import StateReader, open_reader


@Parameter(name="*")
@attrs.frozen(kw_only=True)
class StateFlags:
    """The flags that name a crawl's state."""

    frontier_db: Annotated[
        str | None,
        Parameter(name="--state", metavar="FILE", help="The crawl's state file, or redis:// URL."),
    ] = None
    job_name: Annotated[
        str | None, Parameter(metavar="NAME", help="Which crawl, if Redis holds several.")
    ] = None

    def read(self, report: Callable[[StateReader], Awaitable[int]]) -> int:
        """Open the state for `report`, and return its exit status."""
        given = attrs.asdict(self, filter=lambda _, value: value is not None)
        settings = configuration.resolve(configuration.check(given, "the command line"), {})
        if not (where := settings.frontier_db):
            raise SettingsError("name the crawl's state with --state FILE")

        async def read() -> int:
            async with open_reader(where, settings.job_name) as reader:
                return await report(reader)

        return anyio.run(read)
