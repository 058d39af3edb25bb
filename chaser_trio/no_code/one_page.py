"""One page, fetched as a crawl would fetch it: for `chaser read`, and for an agent's tools."""

from collections.abc import Callable
from typing import TypeVar

from chaser_trio.engine import Engine
from chaser_trio.errors import ChaserError, FetchFailed, Skip
from chaser_trio.failure import Failure
from chaser_trio.policy.rendering import WHOLE_TEXT
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.sessions.session import Session
from chaser_trio.trappers.crawl import CrawlTrapper
from chaser_trio.trappers.driver import UNTRUSTED, WANTED

T = TypeVar("T")


async def read_one_page(
    engine: Engine,
    url: str,
    read: Callable[[Response], T],
    *,
    session: Session | None = None,
    use_browser: bool = False,
    documents: bool = True,
    is_trusted: bool = True,
) -> T:
    """What `read` makes of the page. Raises `FetchFailed` if none comes, or none that can be read.

    A URL that is not trusted reaches a private address only if the engine's settings allow that.
    """
    results: list[T] = []
    errors: list[Exception] = []

    def parse_item(response: Response) -> None:
        try:
            results.append(read(response))
        except Skip:
            raise
        except Exception as error:  # the caller's to handle, and no page's failure
            errors.append(error)

    def on_error(failure: Failure) -> None:
        errors.append(FetchFailed(failure))

    trapper = CrawlTrapper(
        name="read",
        start_urls=[url],
        follow_links=False,
        documents=documents,
        use_browser=use_browser,
        parse_item=parse_item,
        on_error=on_error,
    )
    trapper.session = session
    setattr(trapper, WANTED, (WHOLE_TEXT,))
    if not is_trusted:
        setattr(trapper, UNTRUSTED, True)
    await engine.run(trapper, collect=False)
    if results:
        return results[0]
    if errors:
        raise errors[0]
    if reason := next(iter({**engine.stats.failed, **engine.stats.skipped}), None):
        raise FetchFailed(Failure(request=Request(url), url=url, reason=reason, skipped=True))
    raise ChaserError(f"{url} was not fetched: the crawl ended with {engine.stats.finish_reason}")
