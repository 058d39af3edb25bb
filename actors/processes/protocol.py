"""All that the main process and a parser process say to each other, in the order of its life.

A value that came from the user's code is in a field of `bytes`, pickled apart from its message.
So if it cannot be loaded, the receiver still knows which page or question to fail.
"""

from collections.abc import Mapping, Sequence

import attrs

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Question
from chaser_trio.config import Bounds
from chaser_trio.policy.hooks import RobotsHook
from chaser_trio.settings import Settings

# To a parser process


@attrs.frozen(kw_only=True)
class Setup:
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
    bounds: Bounds


@attrs.frozen
class Start:
    """The crawl has started, and `max_seconds` is up after so many."""

    seconds_left: float


@attrs.frozen
class Parse:
    """Run this page's callback."""

    number: int
    page: bytes


@attrs.frozen
class Answer:
    """What the frontier has answered, or the error to raise in its place."""

    number: int
    value: bytes = b""
    error: BaseException | None = None


ToParser = Setup | Start | Parse | Answer

# To the main process


@attrs.frozen
class Opened:
    """The trappers have opened."""


@attrs.frozen
class Began:
    """This page's callback is about to run, so it may be to blame if the process dies."""

    number: int


@attrs.frozen
class Tell:
    """For the frontier."""

    message: m.ToFrontier


@attrs.frozen
class Ask:
    """For the frontier, which answers under the same number."""

    number: int
    question: Question[object]


@attrs.frozen
class Withdraw:
    """The code that asked has been cancelled."""

    number: int


@attrs.frozen
class Logged:
    """The attributes of a `LogRecord`."""

    fields: Mapping[str, object]


@attrs.frozen
class LoggedEvent:
    """A call of a structlog logger."""

    logger: Sequence[object]  # the arguments of `get_logger`
    method: str
    fields: Mapping[str, object]


@attrs.frozen(kw_only=True)
class Finished:
    """The page's `Parsed`. With neither `done` nor an `error`, the page stays pending."""

    number: int
    done: m.PageDone | None = None
    batch: bytes = b""
    error: BaseException | None = None  # the page could not be loaded, or its items pickled
    tallies: Sequence[Mapping[str, int]] = ()  # what each `Tally` has gained


@attrs.frozen
class Crashed:
    """The process ends with this error, which ends the crawl."""

    error: BaseException


ToMain = Opened | Began | Tell | Ask | Withdraw | Logged | LoggedEvent | Finished | Crashed
