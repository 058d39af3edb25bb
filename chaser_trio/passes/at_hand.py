"""The pages that a pass has read, as far as they can be had again with no request. It blocks."""

from contextlib import suppress
from pathlib import Path

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import Skip
from chaser_trio.passes.rules import LostValue
from chaser_trio.passes.uncached import UncachedPages
from chaser_trio.response import Response


def text_of(page: Response | None) -> str:
    """What a reader sees of it. Empty if it is no HTML."""
    return html.selector.text() if (html := _if_html(page)) else ""


def _if_html(page: Response | None) -> Response | None:
    with suppress(Skip):  # too deep to parse
        if page and page.ok and page.is_html and page.selector:
            return page
    return None


class PagesAtHand:
    """They come from the cache, or from those that this run has held in memory."""

    def __init__(self, config: CrawlConfig, cache_dir: Path) -> None:
        self._config, self._cache_dir = config, cache_dir
        self.uncached = UncachedPages()

    def trapper_of(self, callback: str) -> int | None:
        """The place of a stored callback's trapper among those of this run, if it is there."""
        index = callback.partition(" ")[0]
        return int(index) if index.isdigit() and int(index) < len(self._config.trappers) else None

    def html(self, url: str, trapper: int) -> Response | None:
        """None if it is not at hand, or is no HTML that can be parsed."""
        return _if_html(self.uncached.get(url) or self._cached(url, trapper))

    def text(self, url: str, callback: str) -> str:
        """What a reader sees of the page. Empty if it is not at hand."""
        trapper = self.trapper_of(callback)
        return text_of(None if trapper is None else self.html(url, trapper))

    def is_shown(self, lost: LostValue) -> bool:
        """Whether the value still stands on its item's page."""
        from chaser_trio.extract.templates import known
        from chaser_trio.extract.templates.spots import Sheet

        trapper = self.trapper_of(lost.source.callback)
        if trapper is None or not known.can_be_shown(lost.value):
            return False
        if not (page := self.html(lost.source.url, trapper)):
            return False
        sheet = Sheet(page)
        return bool(known.spots_of(sheet, lost.value, sheet.root))

    def _cached(self, url: str, index: int) -> Response | None:
        from chaser_trio.net.cache.files import CacheFiles
        from chaser_trio.net.cache.keys import Key, key_of
        from chaser_trio.net.transport import HttpRequest

        trapper = self._config.trappers[index]
        account = f"{index} {trapper.name}" if trapper.session else ""
        request = key_of(HttpRequest(url=urls.without_fragment(url), account=account)).request
        newest_variant = Key(request, fields="", cookie_names="")
        entry, _ = CacheFiles(self._cache_dir).read(newest_variant)
        if entry is None:
            return None
        stored = entry.response
        return Response(
            url=url,
            status=stored.status,
            headers=stored.headers,
            body=stored.body,
            fetched_at=stored.fetched_at,
            unchanged_since=stored.unchanged_since,
        )
