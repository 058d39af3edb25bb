"""With no code to fill it in, a login page in place of a seed is a dead end, and not a result."""

from chaser_trio import reasons
from chaser_trio.errors import Skip
from chaser_trio.response import Response
from chaser_trio.sessions.login import is_login_instead
from chaser_trio.trappers.callbacks import PageContext
from chaser_trio.trappers.crawl import CrawlDriver, CrawlTrapper
from chaser_trio.trappers.driver import driver_for


class NoCodeTrapper(CrawlTrapper):
    """Takes neither rows nor links from such a page."""


class NoCodeDriver(CrawlDriver):
    """The engine's side of a `NoCodeTrapper`."""

    async def _crawl(self, response: Response, context: PageContext) -> None:
        if response.depth == 0 and is_login_instead(response):
            await self._filters.record_unfiltered(context)
            raise Skip(reasons.LOGIN_PAGE)
        await super()._crawl(response, context)


driver_for.register(NoCodeTrapper, NoCodeDriver)
