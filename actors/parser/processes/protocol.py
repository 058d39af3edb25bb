"""All that the main process and a parser process say to each other, in the order of its life.

A value that came from the user's code is in a field of `bytes`, pickled apart from its message.
So if it cannot be loaded, the receiver still knows which page or question to fail.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from chaser_trio.actors import messages as m
from chaser_trio.config import Bounds
from chaser_trio.policy.hooks import CookieJarHook, RobotsHook
from chaser_trio.settings.fields import Settings

# To a parser process


class Setup(Struct, frozen=True, kw_only=True):
    """The first message: all that the process needs to open its trappers."""

    trappers: bytes
    path: Sequence[str]  # `sys.path`
    argv: Sequence[str]
    files: Mapping[str, str]  # of the modules that the trappers need, by name
    backend: str
    log_levels: Mapping[str, int]
    uses_structlog: bool
    name: str
    settings: Settings
    robots: RobotsHook
    cookies: CookieJarHook
    bounds: Bounds


class Start(Struct, frozen=True):
    """The crawl has started, and `max_seconds` is up after so many."""

    seconds_left: float


class Parse(Struct, frozen=True):
    """Run this page's callback."""

    number: int
    page: bytes


class Answer(Struct, frozen=True):
    """What an actor has answered, or the error to raise in its place."""

    number: int
    value: bytes = b""
    error: BaseException | None = None


ToParser = Setup | Start | Parse | Answer

# To the main process


class Opened(Struct, frozen=True):
    """The trappers have opened."""


class Began(Struct, frozen=True):
    """This page's callback is about to run, so it may be to blame if the process dies."""

    number: int


class Tell(Struct, frozen=True):
    """What was sent to the process's address. An `Asked` gets an `Answer`."""

    message: m.ToFrontier


class Logged(Struct, frozen=True):
    """The attributes of a `LogRecord`."""

    fields: Mapping[str, object]


class LoggedEvent(Struct, frozen=True):
    """A call of a structlog logger."""

    logger: Sequence[object]  # the arguments of `get_logger`
    method: str
    fields: Mapping[str, object]


class Finished(Struct, frozen=True, kw_only=True):
    """The page's `Parsed`. With neither `done` nor an `error`, the page stays pending."""

    number: int
    done: m.PageDone | None = None
    batch: bytes = b""
    error: BaseException | None = None  # the page could not be loaded, or its items pickled
    tallies: Sequence[Mapping[str, int]] = ()  # what each `Tally` has gained


class Crashed(Struct, frozen=True):
    """The process ends with this error, which ends the crawl."""

    error: BaseException


ToMain = Opened | Began | Tell | Logged | LoggedEvent | Finished | Crashed
