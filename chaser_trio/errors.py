"""One tree for errors that end a crawl or refuse an input, and the signals that user code raises.

The text of a `ChaserError` is one line that the command line prints as it is.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chaser_trio.failure import Failure


class ChaserError(Exception):
    """The base of every error that chaser-trio raises on purpose."""


class SettingsError(ChaserError, ValueError):
    """A setting, or an argument that configures a crawl, is unknown or wrong."""


class InvalidRequest(ChaserError, ValueError):
    """A request cannot be sent or stored: its URL, a header, its callback or its `meta`."""


class SelectorError(ChaserError, ValueError):
    """A CSS or XPath query is malformed, or matches nothing where one match is needed."""


class StateError(ChaserError):
    """The crawl's state cannot be opened, read or written."""


class OutputError(ChaserError):
    """A store cannot be opened or written. The crawl stops, and can be resumed."""


class ProxiesExhausted(ChaserError):
    """Every proxy in the pool is dead. The crawl stops, and can be resumed."""


class SuspectPass(ChaserError):
    """A pass differs so much from the last good one that its changes are withheld.

    Below its first line, its text has a line for each selector that is proposed as a mend.
    """


class CrawlIsOver(ChaserError):
    """A crawl that has ended, or is ending, was asked to do more."""

    def __str__(self) -> str:
        return "the crawl is over; with stay_open=True it waits for more seeds"


class FetchFailed(ChaserError):
    """An awaited request brought no response. Uncaught, it fails the page for that reason."""

    failure: "Failure"
    """What an errback would have been given."""

    def __init__(self, failure: "Failure") -> None:
        super().__init__(failure)
        self.failure = failure

    def __str__(self) -> str:
        cause = ": ".join(filter(None, [self.failure.reason, self.failure.detail]))
        return f"cannot fetch {self.failure.url} ({cause})"


class LoginFailed(ChaserError):
    """A login raised, or three in a row brought no good page. The crawl can be resumed."""


class MissingExtra(ChaserError, ImportError):
    """A feature needs a package or a program that is not installed."""


class Skip(Exception):
    """Raise in a hook or a callback to skip this URL for `reason`; in a stage, to drop an item."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = str(reason)


class Retry(Exception):
    """Raise in a hook to send this request again later, within its retry budget."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = str(reason)


class Stop(Exception):
    """Raise in a callback to end the crawl, as `crawl.stop()` does. What it has yielded is kept."""

    def __init__(self, reason: str = "") -> None:
        super().__init__(reason)
        self.reason = str(reason)


def cause_of(error: BaseException) -> str:
    """An error's text, for a message that names the file or the host itself."""
    return str(getattr(error, "strerror", None) or error)


def suggest(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name, or nothing if no name is near."""
    nearest = get_close_matches(wrong, list(known), n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def is_panic(error: BaseException) -> bool:
    """Whether a library's Rust half panicked. That is no `Exception`, and cannot be imported."""
    return type(error).__name__ == "PanicException"
