"""The parser's side of a download."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio.lowlevel

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Places
from chaser_trio.actors.requester import ParserContext, Requester
from chaser_trio.actors.watchdog import Watch
from chaser_trio.errors import CrawlIsOver, FetchFailed, InvalidRequest
from chaser_trio.frontier import kinds
from chaser_trio.frontier.admission import awaited_request
from chaser_trio.frontier.queued import identity
from chaser_trio.item import File
from chaser_trio.request import Request


class FileRequester(Requester):
    """While its page waits for files, however many, another page has its one of the `places`."""

    def __init__(
        self,
        context: ParserContext,
        page: m.Page | None = None,
        watch: Watch | None = None,
        places: Places | None = None,
    ) -> None:
        super().__init__(context, page, watch)
        self._places, self._downloads = places, 0

    async def download(self, request: Request, *, name: str | None = None) -> File:
        """Raises `FetchFailed` for what an errback would get."""
        if request.use_browser or request.method == "HEAD" or "range" in request.headers:
            raise InvalidRequest("a download takes the whole file: no browser, HEAD or Range")
        config, index = self._context.config, self._context.index
        request = request.replace(callback=None, errback=None)
        key = identity(request, index if config.trappers[index].session else 0)
        parent = self._page.queued if self._page else None
        provenance = self._provenance(request, parent)
        queued = awaited_request(config, request, kinds.DOWNLOAD, provenance, parent)
        with self._waiting(), self._lending_place():
            answer = await self._context.frontier.ask(m.Download(queued, key, name))
        if isinstance(answer, File):
            return answer.model_copy(update={"url": request.url})
        if answer:
            raise FetchFailed(answer.failure())
        self.was_stopped = True
        self._scope.cancel()
        await anyio.lowlevel.checkpoint()
        raise CrawlIsOver

    @contextmanager
    def _lending_place(self) -> Iterator[None]:
        if self._places and not self._downloads:
            self._places.give_back()
        self._downloads += 1
        try:
            yield
        finally:
            self._downloads -= 1
            if self._places and not self._downloads:
                self._places.take_now()
