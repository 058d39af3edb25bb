"""The parser's side of a download."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Places
from chaser_trio.actors.parser.requester import ParserContext, Requester
from chaser_trio.actors.watchdog import Watch
from chaser_trio.errors import FetchFailed, InvalidRequest
from chaser_trio.failure import Failure
from chaser_trio.frontier import kinds
from chaser_trio.frontier.admission import Links
from chaser_trio.frontier.keys import identity
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.policy.file_links import tokenless, unsigned
from chaser_trio.request import Request

if TYPE_CHECKING:
    from chaser_trio.items.models import File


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
        self._places, self._waits = places, 0
        self._page_url = page.request.url if page else ""
        self._keys_by_link: defaultdict[str, dict[str, int]] = defaultdict(dict)

    async def download(
        self, request: Request, *, name: str | None = None, is_link: bool = False
    ) -> "File":
        """Raises `FetchFailed` for what an errback would get. No code asked for a link."""
        if request.use_browser or request.method == "HEAD" or "range" in request.headers:
            raise InvalidRequest("a download takes the whole file: no browser, HEAD or Range")
        config, index = self._context.config, self._context.index
        request = request.replace(callback=None, errback=None)
        key = identity(request, index if config.trappers[index].session else 0)
        queued = self._queued(request, kinds.DOWNLOAD)
        if is_link and self.guard:
            if harm := self.guard.refusal(request.url):
                await self._context.frontier.send(m.Discovered([self._refused(queued, harm)]))
                raise FetchFailed(
                    Failure(request=request, url=request.url, reason=harm, skipped=True)
                )
            queued = replace(queued, provenance=replace(queued.provenance, guarded=True))
        question, answer = m.Download(queued, key, name, *self._spots_of(key)), None
        try:
            with self.standing_aside():
                answer = await self._context.downloads.ask(question) or await self._stop()
        finally:  # a callback may give up waiting
            self._depend_on(answer.unchanged_since if isinstance(answer, m.Downloaded) else None)
        if isinstance(answer, m.Page):
            raise FetchFailed(answer.failure())
        return answer.file.model_copy(update={"url": request.url})

    def _spots_of(self, key: str) -> tuple[str, str]:
        """Links of one page that differ only in their tokens are told apart by their order.

        Not so by their folders: `/HASH/photo.jpg` is how many a list names each entry's picture.
        """
        if (link := tokenless(key)) == key or unsigned(key) != key:
            return "", ""
        keys = self._keys_by_link[link]
        number, place = keys.setdefault(key, len(keys)), f"to {link} on {self._page_url}"
        return f"link {number} {place}", f"link 1 {place}" if "/*/" in link else ""

    @staticmethod
    def _refused(queued: QueuedRequest, reason: str) -> Links:
        """It is recorded as a link that was left, so that it is counted and can be asked about."""
        parent, depth, provenance = queued.parent or "", queued.depth, queued.provenance
        return Links(
            urls=[queued.url], parent=parent, depth=depth, provenance=provenance, refusal=reason
        )

    @contextmanager
    def standing_aside(self) -> Iterator[None]:
        """Around a long wait, which is not the callback's slowness."""
        if self._places and not self._waits:
            self._places.give_back()
        self._waits += 1
        try:
            with self._waiting():
                yield
        finally:
            self._waits -= 1
            if self._places and not self._waits:
                self._places.take_now()
