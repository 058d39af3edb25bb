"""What `CrawlTrapper.documents` adds to a crawl."""

import anyio

from chaser_trio.extract.documents import conversion, kinds
from chaser_trio.response import Response
from chaser_trio.trappers.callbacks import PageContext

AT_ONCE = 2  # so that one slow file does not hold up the rest, and memory stays bounded


class Documents:
    """Converts the documents of one crawl, a few at a time."""

    def __init__(self) -> None:
        conversion.check_installed()
        self._turns = anyio.CapacityLimiter(AT_ONCE)

    async def convert(self, response: Response, context: PageContext) -> None:
        """Leaves any other response alone. Raises `Skip` for a document that cannot be read."""
        if response.ok and not response.body_dropped and kinds.is_document(response._parsed):
            with context.waiting():
                async with self._turns:
                    await conversion.convert(response._parsed)
