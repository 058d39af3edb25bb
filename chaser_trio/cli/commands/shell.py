"""`chaser shell`."""

import code
import sys
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter

from chaser_trio import diagnosis
from chaser_trio.cli.arguments.flags import PageFlags, given_settings
from chaser_trio.cli.arguments.login import LoginFlags
from chaser_trio.cli.arguments.options import Process
from chaser_trio.cli.arguments.pages import SavedFrom, saved_page
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.terminal import say
from chaser_trio.cli.running.single_pages import SinglePages, single_pages
from chaser_trio.errors import ChaserError, FetchFailed
from chaser_trio.request import Request
from chaser_trio.response import Response

_BANNER = """\
fetch(url or request)  get a page; cookies last until you leave
response               the last page, as in response.css("h1::text").get()
Request, engine        for a POST, and for engine.stats"""


def shell(
    page: Annotated[str | None, Parameter(help="A URL or a saved file to open first.")] = None,
    /,
    *,
    url: SavedFrom = None,
    login: LoginFlags | None = None,
    flags: PageFlags | None = None,
    process: Process | None = None,
) -> None:
    """Try selectors at a Python prompt, which has `response` and `fetch(url)`."""
    process, session = process or Process(), (login or LoginFlags()).session()
    first = page and (saved_page(page, url) or seed_url(page))
    with single_pages(given_settings(flags), process, session) as pages:
        prompt = _Prompt(pages)
        if isinstance(first, Response):
            prompt.names["response"] = first
        elif first:
            prompt.fetch(first)
        prompt.run("" if process.quiet else _BANNER)


class _Prompt(code.InteractiveConsole):
    def __init__(self, pages: SinglePages) -> None:
        self._pages, self._said = pages, set[str]()
        self.names: dict[str, object] = {"fetch": self.fetch, "response": None}
        self.names |= {"engine": pages.engine, "Request": Request}
        super().__init__(self.names)

    def fetch(self, target: str | Request) -> Response | None:
        """Get a page, which is then `response`."""
        last, self.names["response"] = self.names["response"], None
        try:
            is_relative = isinstance(target, str) and target.startswith(("/", ".", "?"))
            if is_relative and isinstance(last, Response):
                target = last.urljoin(str(target))
            answer = self._pages.get(target)
        except FetchFailed as error:
            say(f"error: {error.failure.url}: {error.failure.reason}")
            return None
        except ChaserError as error:
            say(f"error: {error}")
            return None
        say(f"{answer.status} {answer.url} ({len(answer.body):,} bytes)")
        self.names["response"] = answer
        return answer

    def runsource(self, source: str, filename: str = "<input>", symbol: str = "single") -> bool:
        """After each statement, say what is known of a query that matched nothing."""
        wants_more = super().runsource(source, filename, symbol)
        if isinstance(response := self.names.get("response"), Response):
            lines = diagnosis.unmatched_queries(response._parsed.misses)
            say(*(f"warning: {line}" for line in lines if line not in self._said))
            self._said.update(lines)
        return wants_more

    def run(self, banner: str) -> None:
        if sys.stdin.isatty():
            with suppress(ImportError):  # Windows has no readline
                import readline
                import rlcompleter

                readline.set_completer(rlcompleter.Completer(self.names).complete)
                readline.parse_and_bind("tab: complete")
        with suppress(SystemExit):
            self.interact(banner, exitmsg="")
