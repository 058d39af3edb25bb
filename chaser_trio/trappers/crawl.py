"""A trapper that follows every link in scope."""

from collections.abc import Mapping, Sequence
from typing import Any

from chaser_trio.errors import Skip
from chaser_trio.request import Callback, Request
from chaser_trio.response import Response
from chaser_trio.trappers.callbacks import Follow, Visit
from chaser_trio.trappers.trapper import Trapper


class CrawlTrapper(Trapper):
    """Follows links on the seeds' hosts, or in `allowed_domains`, and calls `parse_item`."""

    mime_types: Sequence[str] = ("text/html", "application/xhtml+xml")
    use_browser = False
    allow_patterns: Sequence[str] = ()
    deny_patterns: Sequence[str] = ()
    wait_for: str | None = None
    follow_canonical = False
    languages: Sequence[str] = ()
    drop_near_duplicates = False

    def _checked(self) -> Trapper:
        return self

    def parse_item(self, response: Response) -> Any:
        """Called for each page, the start pages included."""

    def parse(self, response: Response) -> Any:
        return self.parse_item(response)

    def _seed(self, url: str) -> Request:
        return Request(url, use_browser=self.use_browser)

    def _mime_types(self) -> Mapping[Callback, Sequence[str]]:
        return {None: self.mime_types}

    async def _handle(self, response: Response, visit: Visit) -> None:
        if response.request.callback:
            await super()._handle(response, visit)
            return
        if response.body_dropped:
            raise Skip("mime type")
        agent = visit.robots_agent
        if not (agent and response.forbids_following(agent)):
            options = {"use_browser": True} if self.use_browser else {}
            await visit.emit(Follow(response.link_urls(), options=options))
        await visit.emit(self.parse(response))
