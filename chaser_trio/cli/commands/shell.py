"""`chaser shell`."""

import code
import sys
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Annotated
from uuid import uuid4

from anyio.from_thread import BlockingPortal, start_blocking_portal
from cyclopts import Parameter

from chaser_trio.cli.arguments.flags import SettingFlags, given_settings
from chaser_trio.cli.arguments.options import Process
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.logs import logging_to_stderr
from chaser_trio.cli.display.terminal import say
from chaser_trio.crawl import Crawl
from chaser_trio.engine import Engine
from chaser_trio.errors import ChaserError
from chaser_trio.policy.scope import ANYWHERE
from chaser_trio.request import Request
from chaser_trio.response import Failure, Response
from chaser_trio.settings.fields import SettingValues, resolve
from chaser_trio.trappers.trapper import Trapper

_BANNER = """\
fetch(url or request)  get a page; cookies last until you leave
response               the last page, as in response.css("h1::text").get()
Request, engine        for a POST, and for engine.stats"""
# A project's state and budgets are for its crawls.
_UNBOUNDED = SettingValues(
    frontier_db=None, max_pages=None, max_pages_per_host=None, max_seconds=None
)


def shell(
    url: Annotated[str | None, Parameter(help="A page to fetch first.")] = None,
    /,
    *,
    flags: SettingFlags | None = None,
    process: Process | None = None,
) -> None:
    """Try selectors at a Python prompt, which has `response` and `fetch(url)`."""
    process, url = process or Process(), url and seed_url(url)
    settings = _UNBOUNDED | given_settings(flags) | {"stay_open": True, "processes": 1}
    engine, trapper = Engine(**settings), _ShellTrapper()
    with (
        logging_to_stderr(verbose=process.verbose),
        start_blocking_portal(process.backend) as portal,
        portal.wrap_async_context_manager(engine.open(trapper, stream=False)) as crawl,
    ):
        prompt = _Prompt(portal, crawl, trapper, use_browser=resolve(settings, {}).browser)
        prompt.names |= {"engine": engine, "Request": Request}
        if url:
            prompt.fetch(url)
        prompt.interact("" if process.quiet else _BANNER)


class _ShellTrapper(Trapper):
    """Passes each response or failure, whatever its status, out of the crawl's thread."""

    name = "shell"
    allowed_domains = [ANYWHERE]
    handle_statuses = range(400, 1000)

    def __init__(self) -> None:
        self.answers: SimpleQueue[Response | Failure] = SimpleQueue()

    def parse(self, response: Response) -> None:
        self.answers.put(response)

    def on_error(self, failure: Failure) -> None:
        self.answers.put(failure)


class _Prompt:
    def __init__(
        self, portal: BlockingPortal, crawl: Crawl, trapper: _ShellTrapper, *, use_browser: bool
    ) -> None:
        self._portal, self._crawl, self._trapper = portal, crawl, trapper
        self._use_browser = use_browser
        self.names: dict[str, object] = {"fetch": self.fetch, "response": None}

    def fetch(self, target: str | Request) -> Response | None:
        """Get a page, which is then `response`."""
        last, self.names["response"] = self.names["response"], None
        try:
            if isinstance(target, str):
                if isinstance(last, Response) and target.startswith(("/", ".", "?")):
                    target = last.urljoin(target)
                target = Request(seed_url(target), use_browser=self._use_browser)
            answer = self._answer(target)
        except ChaserError as error:
            say(f"error: {error}")
            return None
        if isinstance(answer, Failure):
            say(f"error: {answer.url}: {answer.reason}")
            return None
        say(f"{answer.status} {answer.url} ({len(answer.body):,} bytes)")
        self.names["response"] = answer
        return answer

    def _answer(self, request: Request) -> Response | Failure:
        """The mark tells it from the late answer to a fetch that was interrupted."""
        mark = uuid4().hex
        request = request.replace(dont_filter=True, meta={**request.meta, "shell": mark})
        self._portal.call(self._crawl.add, request)
        while not self._crawl.stats.finish_reason:
            with suppress(Empty):
                answer = self._trapper.answers.get(timeout=0.5)
                if answer.request.meta.pop("shell", None) == mark:
                    return answer
        raise ChaserError("the engine has stopped; leave the shell to see why")

    def interact(self, banner: str) -> None:
        if sys.stdin.isatty():
            with suppress(ImportError):  # Windows has no readline
                import readline
                import rlcompleter

                readline.set_completer(rlcompleter.Completer(self.names).complete)
                readline.parse_and_bind("tab: complete")
        with suppress(SystemExit):
            code.InteractiveConsole(self.names).interact(banner, exitmsg="")
