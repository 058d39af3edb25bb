"""The parser's side of a download."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Places
from chaser_trio.actors.requester import ParserContext, Requester
from chaser_trio.actors.watchdog import Watch
from chaser_trio.errors import FetchFailed, InvalidRequest
from chaser_trio.frontier import kinds
from chaser_trio.frontier.queued import identity
from chaser_trio.request import Request

if TYPE_CHECKING:
    from chaser_trio.item import File


class FileRequester(Requester):
    """While its page waits for files, however many, another page may have its place."""

    def __init__(
        self,
        context: ParserContext,
        page: m.Page | None = None,
        watch: Watch | None = None,
        places: Places | None = None,
    ) -> None:
        super().__init__(context, page, watch)
        self._places, self._downloads = places, 0

    async def download(self, request: Request, *, name: str | None = None) -> "File":
        """Raises `FetchFailed` for what an errback would get."""
        if request.use_browser or request.method == "HEAD" or "range" in request.headers:
            raise InvalidRequest("a download takes the whole file: no browser, HEAD or Range")
        config, index = self._context.config, self._context.index
        request = request.replace(callback=None, errback=None)
        key = identity(request, index if config.trappers[index].session else 0)
        question = m.Download(self._queued(request, kinds.DOWNLOAD), key, name)
        with self._waiting(), self._lending_place():
            answer = await self._context.frontier.ask(question) or await self._stop()
        if isinstance(answer, m.Page):
            raise FetchFailed(answer.failure())
        return answer.model_copy(update={"url": request.url})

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
