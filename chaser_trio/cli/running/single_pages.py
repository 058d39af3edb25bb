"""Fetching a page at a time from plain code, with a crawl's robots.txt rules, login and cookies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from uuid import uuid4

import attrs
from anyio.from_thread import BlockingPortal, start_blocking_portal

from chaser_trio.cli.arguments.options import Process
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.logs import logging_to_stderr
from chaser_trio.crawl import Crawl
from chaser_trio.engine import Engine
from chaser_trio.errors import ChaserError, FetchFailed
from chaser_trio.failure import Failure
from chaser_trio.policy.scope import ANYWHERE
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.sessions.session import Session
from chaser_trio.settings.fields import SettingValues, resolve
from chaser_trio.settings.presets import NOT_A_CRAWL
from chaser_trio.trappers.trapper import Trapper


class _Relay(Trapper):
    """Passes each response or failure, whatever its status, out of the crawl's thread."""

    name = "chaser"
    allowed_domains = [ANYWHERE]
    handle_statuses = range(400, 1000)

    def __init__(self, session: Session | None) -> None:
        self.session = session
        self.answers: SimpleQueue[Response | Failure] = SimpleQueue()

    def parse(self, response: Response) -> None:
        self.answers.put(response)

    def on_error(self, failure: Failure) -> None:
        self.answers.put(failure)


@attrs.frozen
class SinglePages:
    """A crawl that runs in another thread, and gets only what it is asked for."""

    engine: Engine
    _portal: BlockingPortal
    _crawl: Crawl
    _relay: _Relay
    _use_browser: bool

    def get(self, target: str | Request) -> Response:
        """The page, whatever its status. Raises `FetchFailed` if none comes."""
        if isinstance(target, str):
            target = Request(seed_url(target), use_browser=self._use_browser)
        mark = uuid4().hex  # tells it from the late answer to a fetch that was interrupted
        request = target.replace(dont_filter=True, meta={**target.meta, "shell": mark})
        self._portal.call(self._crawl.add, request)
        while not self._crawl.stats.finish_reason:
            with suppress(Empty):
                answer = self._relay.answers.get(timeout=0.5)
                if answer.request.meta.pop("shell", None) != mark:
                    continue
                if isinstance(answer, Failure):
                    raise FetchFailed(answer)
                return answer
        raise ChaserError("the engine has stopped; leave the shell to see why")


@contextmanager
def single_pages(
    given: SettingValues, process: Process, session: Session | None
) -> Iterator[SinglePages]:
    """Cookies and the login last until the block ends."""
    settings = NOT_A_CRAWL | given | {"stay_open": True}
    engine, relay = Engine(**settings), _Relay(session)
    with (
        logging_to_stderr(verbose=process.verbose),
        start_blocking_portal(process.backend) as portal,
        portal.wrap_async_context_manager(engine.open(relay, stream=False)) as crawl,
    ):
        yield SinglePages(engine, portal, crawl, relay, resolve(settings, {}).browser)
